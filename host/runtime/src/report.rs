//! How one connector is doing, as commands and the console see it.

use std::collections::{BTreeMap, VecDeque};

use bulkhead_model::{Severity, Ticks};
use bulkhead_sandbox::{Denial, Digest, Fault, Manifest};
use serde::Serialize;

use crate::{config::Name, config::Origin, deploy::LoadError};

/// A connector at a glance.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The connector's name.
    pub name: Name,
    /// How it is doing.
    pub state: ConnectorState,
    /// The running plugin's own version.
    pub version: Option<String>,
    /// The running plugin's SHA-256.
    pub digest: Option<Digest>,
    /// Where the running plugin came from.
    pub origin: Option<Origin>,
    /// What is wrong now, or else the latest failure.
    pub last_error: Option<String>,
    /// Why what is configured does not run.
    #[serde(skip)]
    pub load_error: Option<LoadError>,
    /// Why the latest `describe` failed, if it did.
    pub describe_error: Option<String>,
    /// The needs whose source is down, each with why and since when.
    pub outages: BTreeMap<String, Dated<String>>,
    /// Why a restart would not know of the running version.
    pub save_error: Option<String>,
    /// That polls have lately run late, and the fix.
    pub late_polls: Option<String>,
    /// That a feed has lately fallen behind or lacks part of its source, and the fix.
    pub feed_problem: Option<String>,
    /// How the code in use differs from the configured plugin, or from what a serving host runs.
    pub notice: Option<String>,
    /// The first few warnings and errors among its notes on its source.
    pub warnings: Vec<String>,
    /// The gravest of all its notes, if there is one.
    pub gravest_note: Option<Severity>,
    /// What the running plugin says of itself.
    pub manifest: Option<Manifest>,
    /// Range calls from Atlas.
    pub calls: u64,
    /// Rows sent in their replies.
    pub rows: u64,
    /// Failed calls and callbacks.
    pub failures: u64,
    /// Values from its source that could not be used.
    pub dropped: u64,
    /// Replies that the guard mended.
    pub repairs: u64,
    /// How often each capability was used.
    pub used: BTreeMap<String, u64>,
    /// Newest first.
    pub recent_failures: VecDeque<Dated<Failure>>,
    /// Newest first.
    pub recent_denials: VecDeque<Dated<Denial>>,
    /// Loads, refusals and outages, newest first.
    pub history: VecDeque<Dated<String>>,
}

impl Report {
    /// The gravest thing that is wrong now.
    pub(crate) fn problem(&self) -> Option<String> {
        let outage = self.outages.first_key_value().map(|(need, why)| format!("{need} is down: {}", why.what));
        let load_error = self.load_error.as_ref().map(ToString::to_string);
        let lateness = self.feed_problem.clone().or(self.late_polls.clone());
        load_error.or(self.describe_error.clone()).or(outage).or(self.save_error.clone()).or(lateness)
    }
}

/// How a connector is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConnectorState {
    /// Calls wait until it has loaded.
    #[default]
    Loading,
    /// It runs as configured.
    Serving,
    /// It serves, but a source is down, polls or feeds run late, or it is on its last good version or catalog.
    Degraded,
    /// It serves, and new code waits for the operator's approval.
    Held,
    /// Most of its bindings time out, so calls get the failure answer for a while.
    Paused,
    /// It cannot be loaded.
    Failed,
}

impl ConnectorState {
    pub(crate) const ALL: [Self; 6] =
        [Self::Loading, Self::Serving, Self::Degraded, Self::Held, Self::Paused, Self::Failed];
}

impl std::fmt::Display for ConnectorState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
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
