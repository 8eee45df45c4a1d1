//! What is known of how one connector is doing. Everything that happens to it is logged, counted and kept here.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::{sync::Arc, time::Duration};

use bulkhead_model::{Note, Severity, Ticks};
use bulkhead_net::excerpt;
use bulkhead_sandbox::{Denial, Digest, Fault, Manifest, Observer};
use parking_lot::Mutex;
use prometheus_client::metrics::{counter::Counter, histogram::Histogram};
use serde::Serialize;
use tracing::Level;

use crate::audit_log::{AuditLog, Event};
use crate::config::Name;
use crate::deploy::LoadError;
use crate::{Answer, Outcome, Progress, metrics::Metrics, throttle::Throttle};

/// Entries in each list of recent things.
const RECENT: usize = 20;

/// A connector at a glance.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The connector's name.
    pub name: Name,
    /// How it is doing.
    pub state: ConnectorState,
    /// The running plugin's own version.
    pub version: Option<String>,
    /// The running plugin's SHA-256.
    pub digest: Option<Digest>,
    /// Why what is configured does not run, or else the latest failure.
    pub last_error: Option<String>,
    /// Why what is configured does not run.
    #[serde(skip)]
    pub load_error: Option<LoadError>,
    /// Why the latest `describe` failed, if it did.
    pub describe_error: Option<String>,
    /// What the running plugin says of itself.
    pub manifest: Option<Manifest>,
    /// Range calls from Atlas.
    pub calls: u64,
    /// Rows sent in their replies.
    pub rows: u64,
    /// Failed calls and callbacks.
    pub failures: u64,
    /// Replies that the guard mended.
    pub repairs: u64,
    /// How often each capability was used.
    pub used: BTreeMap<String, u64>,
    /// Newest first.
    pub recent_failures: VecDeque<Dated<Failure>>,
    /// Newest first.
    pub recent_denials: VecDeque<Dated<Denial>>,
    /// Loads and refusals, newest first.
    pub history: VecDeque<Dated<String>>,
}

/// How a connector is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConnectorState {
    /// Calls wait until it has loaded.
    Loading,
    /// It runs as configured.
    Serving,
    /// It serves, but with its last good version or catalog.
    Degraded,
    /// It serves, and new code waits for the operator's approval.
    Held,
    /// Most of its bindings fail, so calls get the failure answer for a while.
    Paused,
    /// It cannot be loaded.
    Failed,
}

/// Something, and when it happened.
#[derive(Clone, Debug, Serialize)]
pub struct Dated<T> {
    /// In RFC 3339.
    #[serde(serialize_with = "as_text")]
    pub time: Ticks,
    /// What happened.
    pub what: T,
}

fn as_text<S: serde::Serializer>(time: &Ticks, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

/// A call or callback that failed.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// The binding path, or the name of the phase.
    pub path: String,
    /// Why.
    #[serde(flatten)]
    pub fault: Fault,
}

fn remember<T>(list: &mut VecDeque<Dated<T>>, what: T) {
    list.truncate(RECENT - 1);
    list.push_front(Dated { time: bulkhead_sandbox::now(), what });
}

pub(crate) struct Health {
    name: Name,
    report: Mutex<Report>,
    metrics: Arc<Metrics>,
    calls: Counter,
    rows: Counter,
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
        let report = Report {
            name: name.clone(),
            state: ConnectorState::Loading,
            version: None,
            digest: None,
            last_error: None,
            load_error: None,
            describe_error: None,
            manifest: None,
            calls: 0,
            rows: 0,
            failures: 0,
            repairs: 0,
            used: BTreeMap::new(),
            recent_failures: VecDeque::new(),
            recent_denials: VecDeque::new(),
            history: VecDeque::new(),
        };
        Self {
            calls: metrics.calls.get_or_create_owned(&labels),
            rows: metrics.rows.get_or_create_owned(&labels),
            call_seconds: metrics.call_seconds.get_or_create_owned(&labels),
            report: Mutex::new(report),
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

    /// All but the state, which the entry knows.
    pub(crate) fn report(&self) -> Report {
        let report = self.report.lock().clone();
        let failure = report.recent_failures.front().map(|failure| failure.what.fault.to_string());
        let last_error =
            report.load_error.as_ref().map(ToString::to_string).or(report.describe_error.clone()).or(failure);
        Report { last_error, calls: self.calls.get(), rows: self.rows.get(), ..report }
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
    pub(crate) fn running(&self, plugin: Option<&crate::deploy::Identity>) {
        self.metrics.up.get_or_create(&self.labels([])).set(plugin.is_some().into());
        let mut report = self.report.lock();
        report.digest = plugin.map(|plugin| plugin.digest);
        report.manifest = plugin.map(|plugin| plugin.manifest.clone());
        report.version = plugin.map(|plugin| plugin.manifest.version.clone());
    }

    pub(crate) fn audit(&self, event: Event) {
        self.audit_log.as_ref().inspect(|log| log.record(&self.name, event));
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
    pub(crate) fn load_error(&self, error: Option<LoadError>) {
        let previous = std::mem::replace(&mut self.report.lock().load_error, error.clone());
        if let Some(error) = error.filter(|error| previous.as_ref() != Some(error)) {
            let reason = error.to_string();
            self.changed(if error.is_held() { "held" } else { "refused" }, reason.clone());
            self.audit(if error.is_held() { Event::Held { reason } } else { Event::Refused { reason } });
        }
    }

    /// Logs the connector's new complaints about its source.
    pub(crate) fn noted(&self, before: &[Note], now: &[Note]) {
        let before: HashSet<_> = before.iter().map(|note| &note.text).collect();
        for note in now.iter().filter(|note| note.severity > Severity::Info && !before.contains(&note.text)) {
            if let Some(suppressed) = self.guest_lines.admit() {
                tracing::warn!(connector = %self.name, suppressed, "{}", note.text);
            }
        }
    }

    pub(crate) fn described(&self, fault: Option<&Fault>) {
        self.report.lock().describe_error = fault.map(Fault::to_string);
        fault.inspect(|fault| self.failed("describe", fault));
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

    fn used(&self, capability: &str) {
        *self.report.lock().used.entry(capability.into()).or_default() += 1;
        self.audit_log.as_ref().inspect(|log| log.used(&self.name, capability));
    }

    fn denied(&self, denial: Denial) {
        let Denial { capability, phase, rule } = &denial;
        if let Some(suppressed) = self.problem_lines.admit() {
            tracing::warn!(connector = %self.name, capability, %phase, suppressed, "denied: {rule}");
        }
        // The guest may choose what follows the dot, so that stays out of the label.
        let family = capability.split('.').next().unwrap_or_default();
        self.metrics.denials.get_or_create(&self.labels([("capability", family)])).inc();
        self.audit_log.as_ref().inspect(|log| log.denied(&self.name, denial.clone()));
        remember(&mut self.report.lock().recent_denials, denial);
    }
}
