//! Gives a source that has no history one: records its values in an archive, and serves their history, rollups and
//! live values.
//!
//! The archive must be raw and have a column named `Value`. `Quality` and a string column named `Text`, for what
//! `Value` cannot hold, are optional. What cannot be stored is [reported](crate::report) with its series and the fix.
//!
//! ```
//! use bulkhead_sdk::recorder::{Reading, Recorder};
//! use bulkhead_sdk::{prelude::*, testing::Harness};
//!
//! #[derive(serde::Deserialize)]
//! struct Heartbeat {
//!     /// For the need `archive.store`.
//!     #[serde(skip)]
//!     recorder: Recorder,
//! }
//!
//! impl Connector for Heartbeat {
//!     fn describe(&self, catalog: &mut Catalog) -> Result<()> {
//!         self.recorder.describe(catalog)
//!     }
//!
//!     fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
//!         self.recorder.get_range(request, reply)
//!     }
//!
//!     fn start(&mut self) -> Result<()> {
//!         self.recorder.start()?;
//!         Feed::timer(std::time::Duration::from_secs(1)).map(drop)
//!     }
//!
//!     fn subscribe(&mut self, subscription: Subscription, target: &Target) -> Result<()> {
//!         self.recorder.subscribe(subscription, &target.path)
//!     }
//!
//!     fn unsubscribe(&mut self, subscription: Subscription) {
//!         self.recorder.unsubscribe(subscription);
//!     }
//!
//!     fn on_event(&mut self, _: Feed, _: Event) -> Result<()> {
//!         self.recorder.add("beats", Reading::new(bulkhead_sdk::now(), 1.0, GOOD));
//!         self.recorder.commit()
//!     }
//! }
//!
//! let mut harness = Harness::<Heartbeat>::new("{}").with_archive("store", Schema::series(Kind::Double));
//! harness.describe()?;
//! harness.subscribe("beats")?;
//! harness.deliver(&Event::Tick)?;
//! assert_eq!(harness.get_range("beats", Window::ALL)?.len(), 1);
//! assert_eq!(harness.take_emitted().len(), 1);
//! # Ok::<(), Error>(())
//! ```

mod clashes;
mod columns;
mod labels;
mod live;
mod reading;
mod replays;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use clashes::Clashes;
use columns::{Columns, Row};
use labels::Labels;
use live::LiveValues;
pub use reading::{Reading, Role};
use replays::Replays;

use crate::archive::{Archive, Written};
use crate::prelude::*;
use crate::{read::quality, report};

/// The column of a reading's value.
pub const VALUE: &str = "Value";
/// The column of its OPC quality.
pub const QUALITY: &str = "Quality";
/// The string column that takes what [`VALUE`] cannot hold.
pub const TEXT: &str = "Text";
/// Rollups are served at `$rollups/NAME/SERIES`.
pub const ROLLUPS: &str = "$rollups/";
/// The longest name of a series, in bytes.
pub const MAX_NAME_BYTES: usize = 1000;

/// How far a source's clock may run ahead of the host's before its times are doubted.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(300);
/// Past this, what was added is committed without waiting to be asked.
const COMMIT_BYTES: usize = 16 << 20;
/// Past this, while commits fail, readings are dropped.
const MAX_PENDING_BYTES: usize = 64 << 20;

/// Records readings and serves them. Each method belongs in the [`Connector`]'s method of the same name, and
/// [`add`](Self::add) and [`commit`](Self::commit) in `on_event`.
pub struct Recorder {
    archive: Archive<'static>,
    columns: Columns,
    is_recording: bool,
    pending: Pending,
    /// Whether the last commit failed.
    is_stuck: bool,
    live: LiveValues,
    replays: Replays,
    clashes: Clashes,
    labels: Labels,
    /// The clock, as it was last read. Reading it for each value would cost more than the rest of `add`.
    now: Ticks,
}

/// What the next commit stores.
#[derive(Default)]
struct Pending {
    /// By series, in the order of their arrival.
    rows: BTreeMap<String, Vec<Row>>,
    checkpoints: BTreeMap<String, Vec<u8>>,
    bytes: usize,
}

/// A recorder for the need `archive.store`.
impl Default for Recorder {
    fn default() -> Self {
        Self::new(Archive::granted("store"))
    }
}

impl Recorder {
    /// A recorder into `archive`. This asks nothing of the host.
    pub fn new(archive: Archive<'static>) -> Self {
        Self {
            archive,
            columns: Columns::default(),
            is_recording: false,
            pending: Pending::default(),
            is_stuck: false,
            live: LiveValues::default(),
            replays: Replays::default(),
            clashes: Clashes::default(),
            labels: Labels::default(),
            now: Ticks::MIN,
        }
    }

    /// The archive that it records into.
    pub fn archive(&self) -> Archive<'static> {
        self.archive
    }

    /// The archive's columns, if it can take readings.
    pub fn schema(&self) -> Result<Schema> {
        Ok(Columns::new(self.archive.definition()?.series)?.schema)
    }

    /// Declares each series as a pushed path, and its rollups below [`ROLLUPS`].
    pub fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        if self.schema()?.kind_of(QUALITY).is_none() {
            let note = "the archive cannot mark stale or doubtful values; add Quality = \"int\" to its `columns`";
            catalog.note(Severity::Warning, note);
        }
        labels::declare(self.archive)?;
        self.archive.declare(catalog, "", ROLLUPS)
    }

    /// Answers for a path that [`Self::describe`] declared.
    pub fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        reply.write(self.archive.answer(request, "", ROLLUPS)?);
        Ok(())
    }

    /// A window of `series` as `Timestamp`, a `Value` of this `kind` and `Quality`, for a connector that declares its
    /// own paths. A series with no readings yet has no rows.
    pub fn history(&self, series: &str, window: Window, kind: Kind) -> Result<Table> {
        match self.archive.rows(series, window) {
            Err(Error::NotServed) => Ok(Table::headers(&Schema::series(kind))),
            rows => columns::as_series(&rows?, kind),
        }
    }

    /// Gets ready to record.
    pub fn start(&mut self) -> Result<()> {
        let definition = self.archive.definition()?;
        self.columns = Columns::new(definition.series)?;
        self.is_recording = definition.recording;
        Ok(())
    }

    /// Sends the current value of `series`, and each later one. One that has had none yet is accepted.
    pub fn subscribe(&mut self, subscription: Subscription, series: &str) -> Result<()> {
        self.live.subscribe(subscription, series, self.archive, &self.columns)
    }

    /// Stops sending values to `subscription`.
    pub fn unsubscribe(&mut self, subscription: Subscription) {
        self.live.unsubscribe(subscription);
    }

    /// Tells subscribers that the source is lost, and refuses new ones until [`Self::resume`]. Return what this gives
    /// from `on_event`, so that the operator is told too.
    pub fn interrupt(&mut self, reason: &str) -> Result<()> {
        self.live.interrupt(reason)?;
        Err(Error::source(reason))
    }

    /// Says that the source is back.
    pub fn resume(&mut self) {
        self.live.resume();
    }

    /// Has the next commit store a reading. Of two in one series with the same time, the later one wins.
    ///
    /// One that is dated over five minutes ahead is reported, counts as uncertain, and hides no later reading.
    pub fn add(&mut self, series: &str, mut reading: Reading) {
        if series.is_empty() || series.len() > MAX_NAME_BYTES || series.contains('\0') {
            let problem = format!("a series' name must have 1 to {MAX_NAME_BYTES} bytes and no NUL; rename it");
            return report(series, &problem, 1);
        }
        if self.pending.bytes > MAX_PENDING_BYTES {
            return report(series, "too much is waiting for the archive, which takes no writes; mend that", 1);
        }
        if self.is_ahead(reading.time) {
            let problem = format!(
                "its time {} lies ahead of this host's clock, so it is marked as uncertain; check the source's clock, \
                and `timezone` if it gives local times",
                reading.time
            );
            report(series, &problem, 0);
            reading.quality = quality::doubted(reading.quality);
        }
        let Some(row) = self.columns.row(series, reading) else { return };
        self.clashes.check(series, &row);
        self.pending.bytes += row.memory_size();
        match self.pending.rows.get_mut(series) {
            Some(rows) => rows.push(row),
            None => {
                self.pending.bytes += series.len() + self.columns.overhead();
                self.pending.rows.insert(series.into(), vec![row]);
            }
        }
        if self.pending.bytes > COMMIT_BYTES && !self.is_stuck {
            // The caller's own commit meets the same error.
            _ = self.commit();
        }
    }

    /// Has the next commit store the unit and description of `series`, which the next `describe` then gives it.
    pub fn label(&mut self, series: &str, unit: Option<&str>, description: Option<&str>) {
        if (unit.is_some() || description.is_some())
            && series.len() <= MAX_NAME_BYTES
            && let Some((key, value)) = self.labels.change(series, unit, description)
        {
            self.checkpoint(&key, value.as_bytes());
        }
    }

    /// Has the next commit set one of the connector's [checkpoints](Archive::checkpoints).
    pub fn checkpoint(&mut self, key: &str, value: &[u8]) {
        self.pending.checkpoints.insert(key.into(), value.into());
    }

    /// Stores what was added, and then sends the new current values to their subscribers.
    ///
    /// After an error that may pass, the readings are kept for the next commit, so do not add them again.
    pub fn commit(&mut self) -> Result<()> {
        let written = self.store();
        self.is_stuck = written.is_err();
        if let Err(Error::Plugin(reason)) = &written {
            // It would fail in the same way each time, and hold up every later reading.
            for (series, rows) in std::mem::take(&mut self.pending).rows {
                report(&series, reason, rows.len() as u64);
            }
        }
        let changed = written?.changed_anchors;
        let now = crate::now();
        for (series, rows) in std::mem::take(&mut self.pending).rows {
            let is_changed = changed.binary_search(&series).is_ok();
            self.live.publish(series, rows, is_changed, now, &self.columns)?;
        }
        Ok(())
    }

    fn is_ahead(&mut self, time: Ticks) -> bool {
        if time > self.now + CLOCK_TOLERANCE {
            self.now = crate::now();
        }
        time > self.now + CLOCK_TOLERANCE
    }

    fn store(&mut self) -> Result<Written> {
        self.replays.settle(&mut self.pending, self.archive, &self.columns)?;
        if !self.is_recording {
            return Ok(Written::default());
        }
        let mut batch = self.archive.batch();
        for (series, rows) in &self.pending.rows {
            if rows.iter().any(|row| row.role == Role::Historical) {
                self.live.remember_current(series, self.archive, &self.columns)?;
            }
            let stored = self.columns.table(rows.iter().filter(|row| row.role != Role::Transient))?;
            if !stored.is_empty() {
                batch.add(series, None, stored)?;
            }
        }
        for (key, value) in &self.pending.checkpoints {
            batch.checkpoint(key, Some(value))?;
        }
        let written = batch.commit()?;
        if written.expired > 0 {
            self.report_expired(written.expired);
        }
        Ok(written)
    }

    /// The archive gives only their number, but the oldest reading is surely among them.
    fn report_expired(&self, count: u64) {
        let times = self.pending.rows.iter().flat_map(|(series, rows)| rows.iter().map(move |row| (row.time, series)));
        if let Some((time, series)) = times.min() {
            let problem =
                format!("its time {time} is older than the archive keeps; check the source's clock, or `retention`");
            report(series, &problem, count);
        }
    }
}
