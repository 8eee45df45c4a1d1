//! `audit.jsonl` in the state folder: what ran, what changed, who approved it, what it used and what it was denied.
//!
//! Guests' calls only add to counts in memory. A thread of its own writes them, so a slow disk holds up no call.

mod chain;
mod changes;
mod event;
mod files;
mod secrets;
mod summary;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{io, mem, path::Path, thread};

use bulkhead_sandbox::Denial;
pub use chain::{Entry, Seal, read};
use changes::InForce;
use event::Line;
pub(crate) use event::{Code, Difference, Event, Succession};
use files::Writer;
use parking_lot::Mutex;
pub(crate) use summary::recent_denials;
pub use summary::{Activity, summarize};

use crate::config::{ConfigFile, Name};

const TICK: Duration = Duration::from_millis(200);
/// After writing denials or use, the log lets this long pass before it writes more of them.
const DENIAL_PERIOD: Duration = Duration::from_secs(10);
const USE_PERIOD: Duration = Duration::from_secs(60);
/// A guest can vary what it tries, so in each period only this many of its rules are kept apart.
const MAX_RULES: usize = 20;

pub(crate) struct AuditLog {
    /// Locked for a whole write, which keeps lines in order.
    writer: Mutex<Writer>,
    in_force: Mutex<InForce>,
    has_stopped: AtomicBool,
    lines: Mutex<Vec<Line>>,
    denials: Mutex<Counts<Denial>>,
    used: Mutex<Counts<String>>,
}

struct Counts<K> {
    by_connector: BTreeMap<Name, BTreeMap<K, u64>>,
    not_before: Instant,
}

impl<K> Counts<K> {
    fn new() -> Mutex<Self> {
        Mutex::new(Self { by_connector: BTreeMap::new(), not_before: Instant::now() })
    }

    fn take(&mut self, period: Duration, even_if_early: bool) -> BTreeMap<Name, BTreeMap<K, u64>> {
        if self.by_connector.is_empty() || (Instant::now() < self.not_before && !even_if_early) {
            return BTreeMap::new();
        }
        self.not_before = Instant::now() + period;
        mem::take(&mut self.by_connector)
    }
}

impl AuditLog {
    pub(crate) fn start(state_dir: &Path) -> io::Result<Arc<Self>> {
        let log = Arc::new(Self {
            writer: Writer::new(state_dir).into(),
            in_force: InForce::last(state_dir).into(),
            has_stopped: false.into(),
            lines: Mutex::default(),
            denials: Counts::new(),
            used: Counts::new(),
        });
        log.record("", Event::Started { version: env!("CARGO_PKG_VERSION").into() });
        let weak = Arc::downgrade(&log);
        thread::Builder::new().name("audit-log".into()).spawn(move || {
            while weak.upgrade().map(|log| log.write(false)).is_some() {
                thread::sleep(TICK);
            }
        })?;
        Ok(log)
    }

    pub(crate) fn record(&self, connector: &str, event: Event) {
        self.lines.lock().push(Line::now(connector, event));
    }

    /// `text`, without what the log would hide of the configuration.
    pub(crate) fn without_secrets(&self, text: String) -> String {
        self.in_force.lock().without_secrets(text)
    }

    /// Records how `file` differs from the configuration that was in force, in this process or the last.
    pub(crate) fn configured(&self, file: &ConfigFile) {
        let mut in_force = self.in_force.lock();
        for (connector, difference) in in_force.change_to(file) {
            self.record(&connector, Event::Changed(difference));
        }
    }

    pub(crate) fn denied(&self, connector: &Name, denial: Denial) {
        let mut denials = self.denials.lock();
        tally(denials.by_connector.entry(connector.clone()).or_default(), denial, 1, MAX_RULES);
    }

    pub(crate) fn used(&self, connector: &Name, capability: &str) {
        *self.used.lock().by_connector.entry(connector.clone()).or_default().entry(capability.into()).or_default() += 1;
    }

    /// Writes all that there is, and the stop.
    pub(crate) fn stop(&self) {
        self.write(true);
        if !self.has_stopped.swap(true, Ordering::Relaxed) {
            self.record("", Event::Stopped);
            self.write(true);
        }
    }

    /// Writes what is due or, if the host is `stopping`, all that there is.
    fn write(&self, stopping: bool) {
        let mut writer = self.writer.lock();
        let denials = self.denials.lock().take(DENIAL_PERIOD, stopping);
        for (connector, counts) in denials {
            counts.into_iter().for_each(|(denial, count)| self.record(&connector, Event::Denied { denial, count }));
        }
        let used = self.used.lock().take(USE_PERIOD, stopping);
        used.into_iter().for_each(|(connector, counts)| self.record(&connector, Event::Used { counts }));
        // The configuration is saved after its lines, so that a crash between the two repeats them and loses none.
        let unsaved = self.in_force.lock().take_unsaved();
        let lines = mem::take(&mut *self.lines.lock());
        let folder = writer.state_dir.clone();
        if let Err(error) = writer.append(&lines) {
            tracing::error!("{} lines of the audit log are lost: {error}; check {}", lines.len(), folder.display());
        } else if let Some(Err(error)) = unsaved.map(|text| InForce::save(&folder, &text)) {
            tracing::error!("the next start will log the last changes again: {error}; check {}", folder.display());
        }
    }
}

/// Records what a command has done to an archive. This works beside a serving host.
pub fn archive_changed(state_dir: &Path, archive: &str, change: String) -> io::Result<()> {
    crate::state_dir::create_private_dir(state_dir)?;
    Writer::new(state_dir).append(&[Line::now("", Event::ArchiveChanged { archive: archive.into(), change })])
}

/// Counts a denial. Past `most` different ones, new ones are counted by their kind of capability alone.
fn tally(counts: &mut BTreeMap<Denial, u64>, mut denial: Denial, count: u64, most: usize) {
    if counts.len() >= most && !counts.contains_key(&denial) {
        denial.capability.truncate(denial.capability.find('.').unwrap_or(denial.capability.len()));
        denial.rule = "other rules".into();
    }
    let total = counts.entry(denial).or_default();
    *total = total.saturating_add(count);
}

#[cfg(test)]
mod tests {
    use bulkhead_sandbox::Phase;

    use super::*;

    #[test]
    fn a_flood_of_denials_takes_few_lines_and_loses_no_count() {
        let state = tempfile::tempdir().unwrap();
        let (log, name) = (AuditLog::start(state.path()).unwrap(), Name::try_from("mill".to_owned()).unwrap());
        for attempt in 0..10_000 {
            let (capability, rule) = (format!("files.{attempt}"), format!("not file {attempt}"));
            log.denied(&name, Denial { capability, phase: Phase::Live, rule });
            log.used(&name, "index");
        }
        log.write(true);
        assert!(std::fs::read_to_string(state.path().join("audit.jsonl")).unwrap().lines().count() < 10 * MAX_RULES);
        let activity = &summarize(state.path()).unwrap()["mill"];
        assert_eq!((activity.denied.values().sum::<u64>(), activity.used["index"]), (10_000, 10_000));
    }
}
