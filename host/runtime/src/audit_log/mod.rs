//! `audit.jsonl` in the state folder: what ran, who approved it, what it used and what it was denied.
//!
//! Guests' calls only add to counts in memory. A thread of its own writes them, so a slow disk holds up no call.

mod files;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, path::PathBuf, thread};

use bulkhead_sandbox::{Denial, Digest};
pub use files::{Activity, summarize};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::config::{Name, Origin};
use crate::deploy::Identity;

const TICK: Duration = Duration::from_millis(200);
/// After writing denials or use, the log lets this long pass before it writes more of them.
const DENIAL_PERIOD: Duration = Duration::from_secs(10);
const USE_PERIOD: Duration = Duration::from_secs(60);
/// A guest can vary what it tries, so in each period only this many of its rules are kept apart.
const MAX_RULES: usize = 20;

#[derive(Deserialize, Serialize)]
struct Line {
    time: String,
    connector: String,
    #[serde(flatten)]
    event: Event,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Event {
    Loaded(Code),
    Restored(Code),
    Refused {
        reason: String,
    },
    Held {
        reason: String,
    },
    Approved {
        sha256: Digest,
        change: String,
    },
    Withdrawn {
        sha256: Digest,
    },
    Denied {
        #[serde(flatten)]
        denial: Denial,
        count: u64,
    },
    Used {
        counts: BTreeMap<String, u64>,
    },
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Code {
    plugin: String,
    version: String,
    origin: String,
    sha256: Digest,
    signer: Option<String>,
    needs: Vec<String>,
}

impl Code {
    pub(crate) fn new(origin: &Origin, Identity { digest, manifest, signer, .. }: &Identity) -> Self {
        Self {
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            origin: origin.to_string(),
            sha256: *digest,
            signer: signer.as_ref().map(|signer| signer.name.clone()),
            needs: manifest.needs.all().map(|(capability, name, _)| format!("{capability}.{name}")).collect(),
        }
    }
}

pub(crate) struct AuditLog {
    /// Locked for a whole write, which keeps lines in order.
    state_dir: Mutex<PathBuf>,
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
    pub(crate) fn start(state_dir: PathBuf) -> std::io::Result<Arc<Self>> {
        let (state_dir, lines) = (state_dir.into(), Mutex::default());
        let log = Arc::new(Self { state_dir, lines, denials: Counts::new(), used: Counts::new() });
        let weak = Arc::downgrade(&log);
        thread::Builder::new().name("audit-log".into()).spawn(move || {
            while weak.upgrade().map(|log| log.write(false)).is_some() {
                thread::sleep(TICK);
            }
        })?;
        Ok(log)
    }

    pub(crate) fn record(&self, connector: &Name, event: Event) {
        let time = bulkhead_sandbox::now().to_string();
        self.lines.lock().push(Line { time, connector: connector.to_string(), event });
    }

    pub(crate) fn denied(&self, connector: &Name, denial: Denial) {
        let mut denials = self.denials.lock();
        tally(denials.by_connector.entry(connector.clone()).or_default(), denial, 1, MAX_RULES);
    }

    pub(crate) fn used(&self, connector: &Name, capability: &str) {
        *self.used.lock().by_connector.entry(connector.clone()).or_default().entry(capability.into()).or_default() += 1;
    }

    /// Writes what is due or, if the host is `stopping`, all that there is.
    pub(crate) fn write(&self, stopping: bool) {
        let state_dir = self.state_dir.lock();
        let denials = self.denials.lock().take(DENIAL_PERIOD, stopping);
        for (connector, counts) in denials {
            counts.into_iter().for_each(|(denial, count)| self.record(&connector, Event::Denied { denial, count }));
        }
        let used = self.used.lock().take(USE_PERIOD, stopping);
        used.into_iter().for_each(|(connector, counts)| self.record(&connector, Event::Used { counts }));
        let lines = mem::take(&mut *self.lines.lock());
        if let Err(error) = files::append(&state_dir, &lines) {
            tracing::error!("{} lines of the audit log are lost: {error}; check {}", lines.len(), state_dir.display());
        }
    }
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
        let (log, name) = (AuditLog::start(state.path().into()).unwrap(), Name::try_from("mill".to_owned()).unwrap());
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
