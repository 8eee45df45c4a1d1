//! What is known of how one connector is doing. Everything that happens to it is logged, counted and kept here.

use std::collections::{HashSet, VecDeque};
use std::{sync::Arc, time::Duration};

use bulkhead_model::{Note, Severity};
use bulkhead_net::{Throttle, excerpt};
use bulkhead_sandbox::{Blame, Denial, Fault, FaultKind, Flow, Manifest, Observer};
use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, gauge::Gauge, histogram::Histogram};
use tokio::time::Instant;
use tracing::Level;

use crate::audit_log::{AuditLog, Event};
use crate::config::{Name, Origin};
use crate::deploy::{Identity, LoadError};
use crate::read_ahead;
use crate::repeats::Repeats;
use crate::{Answer, Dated, Failure, Outcome, Progress, Report, metrics::Metrics};

/// Each report carries these, and the console asks for one every second.
const SHOWN_WARNINGS: usize = 10;
/// Entries in each list of recent things.
pub(crate) const RECENT: usize = 20;
/// How long after a late poll the connector counts as degraded.
const LATE_POLL_MEMORY: Duration = Duration::from_secs(15);
/// The same for a feed, which renews its problem every second. This bridges a restart of the live instance.
const FEED_PROBLEM_MEMORY: Duration = Duration::from_secs(5);

fn remember<T>(list: &mut VecDeque<Dated<T>>, what: T) {
    list.truncate(RECENT - 1);
    list.push_front(Dated { time: bulkhead_sandbox::now(), what });
}

pub(crate) struct Health {
    name: Name,
    report: Mutex<Report>,
    last_late_poll: Mutex<Option<(Instant, String)>>,
    last_feed_problem: Mutex<Option<(Instant, String)>>,
    repeats: Mutex<Repeats>,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) interrupted_paths: Gauge,
    up: Gauge,
    calls: Counter,
    rows: Counter,
    dropped: Counter,
    call_seconds: Histogram,
    guest_lines: Throttle,
    problem_lines: Throttle,
    progress: Option<Progress>,
    audit_log: Option<Arc<AuditLog>>,
}

impl Health {
    pub(crate) fn new(
        name: Name,
        metrics: Arc<Metrics>,
        progress: Option<Progress>,
        audit_log: Option<Arc<AuditLog>>,
    ) -> Self {
        let labels = vec![("connector", name.to_string())];
        let report = Report { name: name.clone(), ..Report::default() };
        Self {
            calls: metrics.calls.get_or_create_owned(&labels),
            rows: metrics.rows.get_or_create_owned(&labels),
            dropped: metrics.dropped_values.get_or_create_owned(&labels),
            call_seconds: metrics.call_seconds.get_or_create_owned(&labels),
            interrupted_paths: metrics.interrupted_paths.get_or_create_owned(&labels),
            up: metrics.up.get_or_create_owned(&labels),
            report: Mutex::new(report),
            last_late_poll: Mutex::default(),
            last_feed_problem: Mutex::default(),
            repeats: Mutex::default(),
            guest_lines: Throttle::new(200),
            problem_lines: Throttle::new(20),
            name,
            metrics,
            progress,
            audit_log,
        }
    }

    fn labels<const N: usize>(&self, more: [(&'static str, &str); N]) -> Vec<(&'static str, String)> {
        [("connector", &*self.name)].into_iter().chain(more).map(|(key, value)| (key, value.into())).collect()
    }

    pub(crate) fn read_ahead_counters(&self) -> read_ahead::Counters {
        let counter = |result| self.metrics.read_ahead.get_or_create_owned(&self.labels([("result", result)]));
        read_ahead::Counters { hits: counter("hit"), waste: counter("waste") }
    }

    /// All but the state, which the entry knows.
    pub(crate) fn report(&self) -> Report {
        let mut report = self.report.lock().clone();
        let late_poll = self.last_late_poll.lock().clone();
        report.late_polls = late_poll.filter(|(time, _)| time.elapsed() < LATE_POLL_MEMORY).map(|(_, problem)| problem);
        let feed_problem = self.last_feed_problem.lock().clone();
        report.feed_problem =
            feed_problem.filter(|(time, _)| time.elapsed() < FEED_PROBLEM_MEMORY).map(|(_, problem)| problem);
        let failure = report.recent_failures.front().map(|failure| failure.what.fault.to_string());
        let last_error = report.problem().or(failure);
        Report { last_error, calls: self.calls.get(), rows: self.rows.get(), dropped: self.dropped.get(), ..report }
    }

    pub(crate) fn answered(&self, path: &str, answer: &Answer, took: Duration) {
        self.calls.inc();
        self.rows.inc_by(answer.rows.len() as u64);
        self.call_seconds.observe(took.as_secs_f64());
        match &answer.outcome {
            Outcome::NotServed => {}
            Outcome::Failed(fault) => self.failed(path, fault),
            Outcome::Served(repairs) => {
                let made = [("order", repairs.reordered), ("surplus", repairs.surplus_rows > 0)];
                for (kind, _) in made.into_iter().filter(|(_, made)| *made) {
                    self.metrics.repairs.get_or_create(&self.labels([("kind", kind)])).inc();
                    self.report.lock().repairs += 1;
                }
            }
        }
    }

    pub(crate) fn failed(&self, path: &str, fault: &Fault) {
        let (path, cause, kind) = (excerpt(path), fault.blame.to_string(), fault.kind.to_string());
        if let Some(suppressed) = self.problem_lines.admit() {
            tracing::warn!(connector = %self.name, path, %cause, %kind, suppressed, "{fault}");
        }
        self.metrics.failures.get_or_create(&self.labels([("cause", &cause), ("kind", &kind)])).inc();
        let mut report = self.report.lock();
        report.failures += 1;
        remember(&mut report.recent_failures, Failure { path, fault: fault.clone() });
    }

    /// Records which code runs, if any.
    pub(crate) fn running(&self, code: Option<(&Origin, &Identity)>) {
        let (origin, plugin) = code.unzip();
        let mut report = self.report.lock();
        report.origin = origin.cloned();
        let needs = |manifest: &Manifest| -> Vec<_> {
            manifest.needs.all().map(|(capability, name, _)| format!("{capability}.{name}")).collect()
        };
        let kept = plugin.map(|plugin| needs(&plugin.manifest)).unwrap_or_default();
        for need in report.manifest.iter().flat_map(needs).filter(|need| !kept.contains(need)).collect::<Vec<_>>() {
            self.metrics.source_up.remove(&self.labels([("need", &need)]));
            report.outages.remove(&need);
        }
        self.up.set((plugin.is_some() && report.outages.is_empty()).into());
        report.digest = plugin.map(|plugin| plugin.digest);
        report.manifest = plugin.map(|plugin| plugin.manifest.clone());
        report.version = plugin.map(|plugin| plugin.manifest.version.clone());
    }

    pub(crate) fn audit(&self, event: Event) {
        if let Some(log) = &self.audit_log {
            log.record(&self.name, event);
        }
    }

    /// Adds to the reload history. `result` is a metric label.
    pub(crate) fn changed(&self, result: &str, what: String) {
        match result {
            "loaded" => tracing::info!(connector = %self.name, "{what}"),
            _ => tracing::warn!(connector = %self.name, "{what}"),
        }
        self.metrics.reloads.get_or_create(&self.labels([("result", result)])).inc();
        remember(&mut self.report.lock().history, what);
    }

    /// Records why what is configured does not run, or that it does. A repeated reason is reported once.
    pub(crate) fn set_load_error(&self, error: Option<LoadError>) {
        let previous = std::mem::replace(&mut self.report.lock().load_error, error.clone());
        if let Some(error) = error.filter(|error| previous.as_ref() != Some(error)) {
            let reason = error.to_string();
            self.changed(if error.is_held() { "held" } else { "refused" }, reason.clone());
            if !error.backtrace().is_empty() {
                tracing::warn!(connector = %self.name, backtrace = ?error.backtrace(), "where it failed");
            }
            if let Some(log) = &self.audit_log {
                let reason = log.without_secrets(reason);
                log.record(
                    &self.name,
                    if error.is_held() { Event::Held { reason } } else { Event::Refused { reason } },
                );
            }
        }
    }

    pub(crate) fn load_error(&self) -> Option<LoadError> {
        self.report.lock().load_error.clone()
    }

    /// Logs the connector's new complaints about its source.
    pub(crate) fn noted(&self, before: &[Note], now: &[Note]) {
        let warnings = now.iter().filter(|note| note.severity > Severity::Info);
        let mut warnings: Vec<_> = warnings.collect();
        warnings.sort_by_key(|note| std::cmp::Reverse(note.severity));
        let mut report = self.report.lock();
        report.gravest_note = now.iter().map(|note| note.severity).max();
        report.warnings = warnings.iter().take(SHOWN_WARNINGS).map(|note| note.text.clone()).collect();
        drop(report);
        let before: HashSet<_> = before.iter().map(|note| &note.text).collect();
        for note in now.iter().filter(|note| note.severity > Severity::Info && !before.contains(&note.text)) {
            if let Some(suppressed) = self.guest_lines.admit() {
                tracing::warn!(connector = %self.name, suppressed, "{}", note.text);
            }
        }
    }

    pub(crate) fn described(&self, fault: Option<&Fault>) {
        self.report.lock().describe_error = fault.map(Fault::to_string);
        if let Some(fault) = fault {
            self.failed("describe", fault);
        }
    }

    /// Records why the running version could not be saved, or that it is. A repeated reason is reported once.
    pub(crate) fn saved(&self, error: Option<String>) {
        let previous = std::mem::replace(&mut self.report.lock().save_error, error.clone());
        if let Some(error) = error.filter(|_| previous.is_none()) {
            self.failed("save", &Fault::new(Blame::Host, FaultKind::Reported, &error));
            remember(&mut self.report.lock().history, error);
        }
    }

    /// Adds denials that are older than all that it has.
    pub(crate) fn recall_denials(&self, earlier: VecDeque<Dated<Denial>>) {
        let denials = &mut self.report.lock().recent_denials;
        denials.extend(earlier);
        denials.truncate(RECENT);
    }

    pub(crate) fn notice(&self, notice: Option<String>) {
        self.report.lock().notice = notice;
    }

    /// Records why the source of `need` is down, or that it is up. Returns whether that is news.
    pub(crate) fn source(&self, need: &str, outage: Option<String>) -> bool {
        self.metrics.source_up.get_or_create(&self.labels([("need", need)])).set(outage.is_none().into());
        let mut report = self.report.lock();
        let news = match (outage.as_deref().map(excerpt), report.outages.remove(need)) {
            (None, None) => return false,
            (Some(what), Some(Dated { time, .. })) => {
                report.outages.insert(need.into(), Dated { time, what });
                return false;
            }
            (Some(what), None) => {
                let news = format!("{need} is down: {what}");
                tracing::warn!(connector = %self.name, "{news}");
                report.outages.insert(need.into(), Dated { time: bulkhead_sandbox::now(), what });
                news
            }
            (None, Some(Dated { time, .. })) => {
                let news = format!("{need} is up again, after an outage since {time:.0}");
                tracing::info!(connector = %self.name, "{news}");
                news
            }
        };
        remember(&mut report.history, news);
        self.up.set((report.digest.is_some() && report.outages.is_empty()).into());
        true
    }

    /// Why a source is down, if one is.
    pub(crate) fn outage(&self) -> Option<Fault> {
        let report = self.report.lock();
        let (need, why) = report.outages.first_key_value()?;
        Some(Fault::new(Blame::Source, FaultKind::Reported, format_args!("{need} is down: {}", why.what)))
    }

    /// Why the index may be behind its source, if it may.
    pub(crate) fn staleness(&self) -> Option<Fault> {
        let describe_error = self.report.lock().describe_error.clone();
        describe_error.map(|error| Fault::new(Blame::Source, FaultKind::Reported, error)).or_else(|| self.outage())
    }

    pub(crate) fn polled_late(&self, by: Duration) {
        let problem = format!(
            "polls run {by:.0?} late, so live values lag; raise poll_interval or limits.concurrency, or subscribe to less"
        );
        if let Some(suppressed) = self.problem_lines.admit() {
            tracing::warn!(connector = %self.name, suppressed, "{problem}");
        }
        self.metrics.late_polls.get_or_create(&self.labels([])).inc();
        *self.last_late_poll.lock() = Some((Instant::now(), problem));
    }
}

impl Observer for Health {
    fn log(&self, level: Level, line: &str) {
        if level > tracing::level_filters::LevelFilter::current() {
            return;
        }
        let Some(suppressed) = self.guest_lines.admit() else { return };
        let connector = &*self.name;
        match level {
            Level::ERROR => tracing::error!(target: "guest", connector, suppressed, "{line}"),
            Level::WARN => tracing::warn!(target: "guest", connector, suppressed, "{line}"),
            Level::INFO => tracing::info!(target: "guest", connector, suppressed, "{line}"),
            _ => tracing::debug!(target: "guest", connector, suppressed, "{line}"),
        }
    }

    fn progress(&self, task: &str, done: u64, total: u64) {
        if let Some(progress) = &self.progress {
            progress(&format!("{}: {task}", self.name), done, total);
        }
    }

    fn reported(&self, subject: &str, problem: &str, dropped: u64) {
        self.dropped.inc_by(dropped);
        let Some(dropped) = self.repeats.lock().admit(subject, problem, dropped, Instant::now()) else { return };
        if let Some(suppressed) = self.guest_lines.admit() {
            let dropped = Some(dropped).filter(|&count| count > 0);
            tracing::warn!(connector = %self.name, dropped, suppressed, "{subject}: {problem}");
        }
        let fault = Fault::new(Blame::Source, FaultKind::Reported, format_args!("{subject}: {problem}"));
        remember(&mut self.report.lock().recent_failures, Failure { path: subject.into(), fault });
    }

    fn flowed(&self, need: &str, Flow { handled, backlog, lag, problem }: Flow) {
        let labels = self.labels([("need", need)]);
        self.metrics.feed_messages.get_or_create(&labels).inc_by(handled);
        self.metrics.feed_backlog.get_or_create(&labels).set(backlog as i64);
        self.metrics.feed_lag.get_or_create(&labels).set(lag.as_secs_f64());
        if let Some(problem) = problem.as_deref().map(excerpt) {
            self.reported(need, &problem, 0);
            *self.last_feed_problem.lock() = Some((Instant::now(), format!("{need}: {problem}")));
        }
    }

    fn used(&self, capability: &str) {
        *self.report.lock().used.entry(capability.into()).or_default() += 1;
        if let Some(log) = &self.audit_log {
            log.used(&self.name, capability);
        }
    }

    fn received(&self, _bytes: usize) {}

    fn denied(&self, denial: Denial) {
        let Denial { capability, phase, rule } = &denial;
        if let Some(suppressed) = self.problem_lines.admit() {
            tracing::warn!(connector = %self.name, capability, %phase, suppressed, "denied: {rule}");
        }
        // The guest may choose what follows the dot, so that stays out of the label.
        let family = capability.split('.').next().unwrap_or_default();
        self.metrics.denials.get_or_create(&self.labels([("capability", family)])).inc();
        if let Some(log) = &self.audit_log {
            log.denied(&self.name, denial.clone());
        }
        remember(&mut self.report.lock().recent_denials, denial);
    }
}
