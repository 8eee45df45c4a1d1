//! The host's store of series, for sources that have no history, or whose data arrives late, twice and out of order.
//!
//! Every phase may read it, and only the live callbacks may write it. An [`Error::Source`] may pass, as when the disk
//! is full. An [`Error::Plugin`] would come again.
//!
//! ```
//! use bulkhead_sdk::{archive::Archive, prelude::*, testing::Harness};
//!
//! #[derive(serde::Deserialize)]
//! struct Heartbeat {}
//!
//! const STORE: Archive = Archive::granted("store");
//!
//! impl Connector for Heartbeat {
//!     fn describe(&self, catalog: &mut Catalog) -> Result<()> {
//!         catalog.path("beats", STORE.definition()?.series).pushed = true;
//!         Ok(())
//!     }
//!
//!     fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
//!         reply.write(STORE.rows("beats", request.window)?);
//!         Ok(())
//!     }
//!
//!     fn start(&mut self) -> Result<()> {
//!         Feed::timer(std::time::Duration::from_secs(1)).map(drop)
//!     }
//!
//!     fn on_event(&mut self, _: Feed, _: Event) -> Result<()> {
//!         let mut batch = STORE.batch();
//!         batch.add("beats", None, Layout::SERIES.table([(bulkhead_sdk::now(), 1.0, GOOD)]))?;
//!         batch.commit().map(drop)
//!     }
//! }
//!
//! let mut harness = Harness::<Heartbeat>::new("{}").with_archive("store", Schema::series(Kind::Double));
//! harness.describe()?;
//! harness.deliver(&Event::Tick)?;
//! assert_eq!(harness.get_range("beats", Window::ALL)?.len(), 1);
//! # Ok::<(), Error>(())
//! ```

#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(target_arch = "wasm32")]
mod wasm;

use std::collections::BTreeMap;

#[cfg(not(target_arch = "wasm32"))]
use native as host;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use native::StandIn;
#[cfg(target_arch = "wasm32")]
use wasm as host;

use crate::model::{Catalog, Request, Schema, Severity, Table, Window};
use crate::{Error, Result, note_unlisted};

/// The column of a row's instant, or of its window's start.
pub const TIMESTAMP: &str = "Timestamp";
/// In a time-range archive, the column of the first instant after a row's window.
pub const WINDOW_END: &str = "WindowEnd";
/// In a time-range archive, the column that the host sets once a row has been replaced.
pub const WAS_UPDATED: &str = "WasUpdated";

const SERIES: &str = "Series";
/// Any further series are still served, through the templates.
const MAX_LISTED_SERIES: usize = 10_000;
/// How soon a new series is in the catalog.
const LISTING_INTERVAL: std::time::Duration = std::time::Duration::from_secs(30);

/// A granted archive. A read of a series that it lacks gives [`Error::NotServed`].
#[derive(Clone, Copy, Debug)]
pub struct Archive<'a>(&'a str);

/// What the operator has configured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The columns of a series and of its anchor.
    pub series: Schema,
    /// The columns of each rollup.
    pub rollups: BTreeMap<String, Schema>,
    /// The columns of [`Archive::anchors`].
    pub anchors: Schema,
    /// False in a host that only inspects, such as `bulkhead query`, which takes no writes.
    pub recording: bool,
}

/// Rows and checkpoints that commit as one, within one callback. Dropping it discards it.
///
/// An archive has one batch at a time, so finish one before starting the next.
#[must_use = "nothing is stored until `commit`"]
pub struct Batch<'a>(&'a str);

/// What became of a batch's rows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Written {
    /// Rows that were new, or won against an earlier one.
    pub stored: u64,
    /// Rows that lost against an earlier one.
    pub outranked: u64,
    /// Rows with a missing bound, or an empty or inverted window.
    pub skipped: u64,
    /// Rows older than the retention.
    pub expired: u64,
    /// Rollup buckets left stale, because their rows changed beyond the retroactive reach.
    pub stale_buckets: u64,
    /// The series whose newest row is another now.
    pub changed_anchors: Vec<String>,
}

enum Query<'a> {
    Rows(&'a str, Window),
    Buckets(&'a str, &'a str, Window),
    Anchor(&'a str),
    Anchors,
}

impl<'a> Archive<'a> {
    /// The archive granted for the need `archive.NAME` of the manifest.
    pub const fn granted(name: &'a str) -> Self {
        Self(name)
    }

    /// Its columns and rollups. This answers even while the archive is out of reach.
    pub fn definition(self) -> Result<Definition> {
        host::definition(self.0)
    }

    /// The rows of `series` that start in `window`, and the leading row, oldest first: just what `get_range` owes.
    pub fn rows(self, series: &str, window: Window) -> Result<Table> {
        host::read(self.0, Query::Rows(series, window))
    }

    /// As [`Self::rows`], for the buckets of a rollup.
    pub fn buckets(self, rollup: &str, series: &str, window: Window) -> Result<Table> {
        host::read(self.0, Query::Buckets(rollup, series, window))
    }

    /// The newest row of `series`, which is its current value, if it has any.
    pub fn anchor(self, series: &str) -> Result<Option<Table>> {
        match host::read(self.0, Query::Anchor(series)) {
            Err(Error::NotServed) => Ok(None),
            found => found.map(Some),
        }
    }

    /// One row for each series, by name.
    pub fn anchors(self) -> Result<Table> {
        host::read(self.0, Query::Anchors)
    }

    /// The names of the series, sorted.
    pub fn series(self) -> Result<Vec<String>> {
        host::series(self.0)
    }

    /// This connector's checkpoints whose keys start with `prefix`. No other connector sees them.
    pub fn checkpoints(self, prefix: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        host::checkpoints(self.0, prefix).map(BTreeMap::from_iter)
    }

    /// Declares `{prefix}SERIES` as pushed, and `{rollups}NAME/SERIES` for each rollup: a template for any series, and
    /// a path for each that the archive holds now. [`Self::answer`] serves them.
    pub fn declare(self, catalog: &mut Catalog, prefix: &str, rollups: &str) -> Result<()> {
        let definition = self.definition()?;
        let mut families = vec![(prefix.to_owned(), definition.series, true)];
        families
            .extend(definition.rollups.into_iter().map(|(name, schema)| (format!("{rollups}{name}/"), schema, false)));
        // The templates serve without the list, and an archive that is out of reach may be back for the next call.
        let mut known = self.series().unwrap_or_else(|error| {
            note_unlisted(catalog, "", Severity::Warning, format!("the archive's series cannot be listed: {error}"));
            Vec::new()
        });
        if known.len() > MAX_LISTED_SERIES {
            let count = format!("the archive has {} series, of which {MAX_LISTED_SERIES} are listed", known.len());
            note_unlisted(catalog, "", Severity::Info, count + "; its template and `bulkhead archive export` have all");
            known.truncate(MAX_LISTED_SERIES);
        }
        for (prefix, schema, pushed) in families {
            catalog.template(&format!("{prefix}[{SERIES}:path]"), schema.clone())?.pushed = pushed;
            known.iter().for_each(|series| catalog.path(format!("{prefix}{series}"), schema.clone()).pushed = pushed);
        }
        if known.is_empty() && !definition.recording {
            catalog.note(Severity::Warning, "the archive is empty; `bulkhead run` fills it");
        }
        catalog.refresh = Some(LISTING_INTERVAL);
        Ok(())
    }

    /// The rows of a path that [`Self::declare`] declared with the same `prefix` and `rollups`.
    pub fn answer(self, request: &Request, prefix: &str, rollups: &str) -> Result<Table> {
        let path = &request.target.path;
        match path.strip_prefix(rollups).and_then(|rest| rest.split_once('/')) {
            Some((rollup, series)) if self.definition()?.rollups.contains_key(rollup) => {
                self.buckets(rollup, series, request.window)
            }
            _ => self.rows(path.strip_prefix(prefix).ok_or(Error::NotServed)?, request.window),
        }
    }

    /// Starts a write.
    pub fn batch(self) -> Batch<'a> {
        Batch(self.0)
    }
}

impl Batch<'_> {
    /// Adds rows in any order: [`TIMESTAMP`], [`WINDOW_END`] if the archive has it, and any of the declared columns.
    pub fn add(&mut self, series: &str, parent: Option<&str>, rows: Table) -> Result<()> {
        host::add(self.0, series, parent, rows)
    }

    /// Sets a checkpoint, or with `None` removes it. A key may take 1 KiB and a value 64 KiB.
    pub fn checkpoint(&mut self, key: &str, value: Option<&[u8]>) -> Result<()> {
        host::set_checkpoint(self.0, key, value)
    }

    /// Stores all of it or none. When this returns, it is on disk.
    pub fn commit(self) -> Result<Written> {
        host::commit(self.0)
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        host::discard(self.0);
    }
}
