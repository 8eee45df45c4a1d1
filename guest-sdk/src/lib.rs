//! Write a Timebase Atlas connector that runs in Bulkhead's WebAssembly sandbox.
//!
//! A connector says what it serves, and reads a window of it. The host does the rest of Atlas's protocol.
//!
//! ```
//! use bulkhead_sdk::prelude::*;
//!
//! /// The fields are the connector's `settings`.
//! #[derive(serde::Deserialize)]
//! struct Clock {
//!     interval: Period,
//! }
//!
//! impl Connector for Clock {
//!     fn describe(&self, catalog: &mut Catalog) -> Result<()> {
//!         catalog.path("seconds", Layout::<Sample<i64>>::SERIES);
//!         Ok(())
//!     }
//!
//!     fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
//!         let times = request.window.every(self.interval.get());
//!         reply.rows(Layout::SERIES).extend(times.map(|time| (time, time.unix_seconds(), GOOD)));
//!         Ok(())
//!     }
//! }
//!
//! bulkhead_sdk::export!(Clock);
//!
//! // The harness runs it natively, with no WebAssembly.
//! let mut harness = bulkhead_sdk::testing::Harness::<Clock>::new(r#"{ "interval": "1m" }"#);
//! harness.describe()?;
//! let window = Window { start: "2026-03-01T00:00:30Z".parse()?, end: "2026-03-01T00:10:00Z".parse()? };
//! assert_eq!(harness.get_range("seconds", window)?.len(), 11);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod archive;
mod connector;
pub mod files;
pub mod http;
pub mod index;
mod layout;
pub mod live;
mod look_back;
pub mod mqtt;
pub mod opcua;
pub mod recorder;
mod reply;
mod series_key;
mod span_source;
mod splitter;
pub mod sql;
#[doc(hidden)]
pub mod sys;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod time;

pub use bulkhead_model::read::quality::{BAD, GOOD, UNCERTAIN};
pub use bulkhead_model::{self as model, Error, read};
pub use connector::Connector;
pub use layout::{Cell, Layout, Row, Sample};
pub use log;
pub use look_back::LookBack;
pub use reply::{Reply, RowWriter};
pub use series_key::SeriesKey;
pub use span_source::SpanSource;
pub use splitter::{Piece, Splitter};

/// The result of a connector's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What most connectors use.
pub mod prelude {
    pub use crate::live::{Event, Feed, Subscription};
    pub use crate::model::{Catalog, Column, Kind, Period, Request, Schema, Severity, Table, Target, Ticks, Window};
    pub use crate::{BAD, Connector, Error, GOOD, Layout, Reply, Result, Sample, UNCERTAIN};
}

/// The time. In `get_range` it stands still at the start of the call.
pub fn now() -> model::Ticks {
    sys::now()
}

/// Whether a need of the manifest, such as `archive.store`, is granted. Only one with `optional = true` may not be.
pub fn is_granted(need: &str) -> bool {
    sys::is_granted(need)
}

/// Gives a path or template of the catalog a unit and a description, which `bulkhead paths` and the console show.
/// Only `describe` may.
pub fn label(path: &str, unit: Option<&str>, description: Option<&str>) {
    if unit.is_some() || description.is_some() {
        sys::label(path, unit, description);
    }
}

/// Adds a remark that is only about `path` and the paths below it, so that `bulkhead query` shows it with no others.
/// Only `describe` may.
pub fn note_on(catalog: &mut model::Catalog, path: &str, severity: model::Severity, text: impl Into<String>) {
    let text = text.into();
    if severity > model::Severity::Info {
        sys::scope_note(&text, path);
    }
    catalog.note(severity, text);
}

/// Adds a remark that says why the catalog leaves out some paths that start with `prefix`. `bulkhead query` and the API
/// then refuse a pattern that could match them, since its answer would pass for whole. Only `describe` may.
pub fn note_unlisted(catalog: &mut model::Catalog, prefix: &str, severity: model::Severity, text: impl Into<String>) {
    let text = text.into();
    sys::declare_unlisted(prefix, &text);
    catalog.note(severity, text);
}

/// States that a leading row is searched for only this far before a window, as with [`LookBack`]. `bulkhead paths` shows
/// it, and `bulkhead check` holds the connector to it. Only `describe` may.
pub fn declare_reach(reach: std::time::Duration) {
    sys::declare_reach(reach.as_secs());
}

/// Suggests how often the host should poll paths that are not pushed, for a source that changes seldom or rations its
/// requests. The operator's `poll_interval` overrides it. Only `describe` may.
pub fn suggest_poll_interval(interval: std::time::Duration) {
    sys::suggest_poll_interval(interval.as_millis().try_into().unwrap_or(u64::MAX));
}

/// Tells the operator how far a long `describe` has come, in any unit.
pub fn progress(task: &str, done: u64, total: u64) {
    sys::progress(task, done, total);
}

/// Tells the operator that `subject`, such as a topic or a series, has a `problem` that cost `dropped` values.
///
/// Say what mends it. Call this each time: the host counts them all, and logs a repeated problem once a minute.
pub fn report(subject: &str, problem: &str, dropped: u64) {
    sys::report(subject, problem, dropped);
}
