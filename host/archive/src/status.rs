//! What `bulkhead archive status` shows.

use std::collections::BTreeMap;

use bulkhead_model::Ticks;
use jiff::Timestamp;
use serde::Serialize;

use crate::cell::{Cell, cells, damaged, split};
use crate::error::Result;
use crate::header::Header;
use crate::read::ANCHORS;
use crate::rollup::Rollup;
use crate::transaction::Transaction;
use crate::{ArchiveKind, State};

/// An archive at one moment. Instants serialise as RFC 3339.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// Its name in the configuration.
    pub name: String,
    /// Raw or time-range.
    pub kind: ArchiveKind,
    /// Whether it takes reads and writes.
    pub state: State,
    /// Why it has failed, if it has.
    pub failure: Option<String>,
    /// The version of the stored format.
    pub format: i64,
    /// How many series it has.
    pub series: i64,
    /// How many rows they have together.
    pub rows: i64,
    /// Rows before this have expired.
    pub retained_from: Option<Timestamp>,
    /// When each connector last wrote.
    pub writers: BTreeMap<String, Timestamp>,
    /// Its rollups, by name.
    pub rollups: BTreeMap<String, RollupStatus>,
}

/// How far a rollup has got.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RollupStatus {
    /// The end of the newest bucket computed for any series.
    pub watermark: Option<Timestamp>,
    /// The buckets that wait for `recompute` or `rewind`, if any do.
    pub stale: Option<Stale>,
}

/// Buckets whose rows changed beyond the retroactive reach.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stale {
    /// How many, over all series.
    pub buckets: i64,
    /// The start of the first.
    pub from: Timestamp,
    /// The end of the last.
    pub to: Timestamp,
}

/// What the metrics show of an archive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Measures {
    /// On disk.
    pub bytes: i64,
    /// Of all series together.
    pub rows: i64,
    /// By connector, the end of the newest row that it wrote and that is still a series' newest, up to the present.
    pub newest: Vec<(String, Ticks)>,
}

impl Status {
    /// Of an archive that is configured, and that no host has opened yet.
    pub fn before_creation(name: &str, kind: ArchiveKind) -> Self {
        Self {
            name: name.into(),
            kind,
            state: State::Created,
            failure: None,
            format: 0,
            series: 0,
            rows: 0,
            retained_from: None,
            writers: BTreeMap::new(),
            rollups: BTreeMap::new(),
        }
    }
}

impl Transaction<'_> {
    pub(crate) fn status(&mut self, header: Header) -> Result<Status> {
        let mut status = Status {
            state: header.state,
            failure: header.failure,
            format: header.format,
            retained_from: (header.horizon > 0).then(|| instant(header.horizon)),
            ..Status::before_creation(&self.layout.name, self.layout.kind)
        };
        if header.format == 0 {
            return Ok(status);
        }
        let totals = "SELECT COUNT(*), CAST(COALESCE(SUM(row_count), 0) AS BIGINT) FROM series";
        let [series, rows] = self.sql.row(totals, &[])?.ok_or_else(damaged)?;
        status.series = series.int()?;
        status.rows = rows.int()?;
        status.writers.extend(self.sql.all("SELECT name, last_write FROM writers", &[], |row| {
            let ([name, time], _) = split(row)?;
            Ok((name.text()?.to_owned(), instant(time.int()?)))
        })?);
        for rollup in &self.layout.rollups {
            status.rollups.insert(rollup.name.clone(), self.rollup_status(rollup)?);
        }
        Ok(status)
    }

    pub(crate) fn measures(&mut self) -> Result<Measures> {
        let size = self.sql.size();
        let newest = format!(
            "SELECT writers.name, MAX(ends) FROM {ANCHORS} JOIN writers ON writers.id = writer WHERE starts <= ? GROUP BY writers.name"
        );
        Ok(Measures {
            bytes: self.sql.int(size, &[])?.unwrap_or(0),
            rows: self.sql.int("SELECT CAST(SUM(row_count) AS BIGINT) FROM series", &[])?.unwrap_or(0),
            newest: self.sql.all(&newest, cells![self.now], |row| {
                let ([name, time], _) = split(row)?;
                Ok((name.text()?.to_owned(), Ticks(time.int()?)))
            })?,
        })
    }

    fn rollup_status(&mut self, rollup: &Rollup) -> Result<RollupStatus> {
        let name = cells![rollup.name.as_str()];
        let watermark = self.sql.int("SELECT MAX(watermark) FROM watermarks WHERE rollup = ?", name)?.map(instant);
        let stale = match self.sql.row("SELECT COUNT(*), MIN(starts), MAX(starts) FROM stale WHERE rollup = ?", name)? {
            Some([Cell::Int(buckets), Cell::Int(first), Cell::Int(last)]) => {
                Some(Stale { buckets, from: instant(first), to: instant(rollup.grid.containing(last).end) })
            }
            _ => None,
        };
        Ok(RollupStatus { watermark, stale })
    }
}

fn instant(ticks: i64) -> Timestamp {
    Ticks(ticks).to_timestamp()
}
