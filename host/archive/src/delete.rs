//! Removes a series, or its rows in a span, and keeps its anchor and rollups true.

use bulkhead_model::Window;

use crate::Error;
use crate::cell::{Cell, cells, damaged};
use crate::error::Result;
use crate::rollup::table_name;
use crate::transaction::{Key, Series, Transaction};

const ROWS: &str = "samples WHERE series = ? AND starts >= ? AND starts <= ?";

/// What deleting a span takes from one series.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Deletion {
    /// The rows that start in it.
    pub rows: i64,
    /// The rollup buckets that lie wholly in it. Those that only overlap it are computed again.
    pub buckets: i64,
    /// Whether that is all of the series, which then goes too.
    pub is_whole: bool,
}

impl Transaction<'_> {
    /// What [`Self::delete`] would do.
    pub(crate) fn preview_deletion(&mut self, name: &str, span: Window) -> Result<Deletion> {
        let Some(series) = self.find_series(name)? else { return Ok(Deletion::default()) };
        let rows = self.count(ROWS, cells![series.id, span.start.0, span.end.0])?;
        let is_whole = self.sql.int("SELECT row_count FROM series WHERE id = ?", cells![series.id])? == Some(rows);
        let mut buckets = 0;
        for rollup in &self.layout.rollups {
            let table = table_name(&rollup.name);
            buckets += self.count(&buckets_in(&table), cells![series.id, span.start.0, span.end.0])?;
            // A series cannot be without a row, and these could not be computed again.
            let expired = format!("{table} WHERE series = ? AND starts < ? AND (starts < ? OR ends - 1 > ?)");
            if is_whole
                && self.count(&expired, cells![series.id, rollup.grid.floor(self.horizon), span.start.0, span.end.0])?
                    > 0
            {
                return Err(Error::Refused(format!(
                    "that would take the last row of {name:?}, and with it the buckets of its expired rows; \
                     spare its newest row, or delete the whole series"
                )));
            }
        }
        Ok(Deletion { rows, buckets, is_whole })
    }

    pub(crate) fn delete(&mut self, name: &str, span: Window) -> Result<Deletion> {
        let deletion = self.preview_deletion(name, span)?;
        let Some(series) = self.find_series(name)? else { return Ok(deletion) };
        self.sql.execute(&format!("DELETE FROM {ROWS}"), cells![series.id, span.start.0, span.end.0])?;
        if deletion.is_whole {
            self.forget(series)?;
            return Ok(deletion);
        }
        let anchor = if (span.start.0..=span.end.0).contains(&series.anchor.start) {
            self.newest_row(series)?
        } else {
            series.anchor
        };
        let update = "UPDATE series SET anchor_starts = ?, anchor_ends = ?, row_count = row_count - ? WHERE id = ?";
        self.sql.execute(update, cells![anchor.start, anchor.end, deletion.rows, series.id])?;

        // The bucket of the next row may have been weighted by one that is gone.
        let next = self
            .sql
            .int("SELECT MIN(starts) FROM samples WHERE series = ? AND starts > ?", cells![series.id, span.end.0])?;
        let affected = Window { end: next.map_or(span.end, bulkhead_model::Ticks), ..span };
        for rollup in &self.layout.rollups {
            let buckets = buckets_in(&table_name(&rollup.name));
            self.sql.execute(&format!("DELETE FROM {buckets}"), cells![series.id, span.start.0, span.end.0])?;
            self.recompute(rollup, Series { anchor, ..series }, affected)?;
        }
        Ok(deletion)
    }

    /// Its id may be given to another series, so nothing of it may stay.
    fn forget(&mut self, series: Series) -> Result<()> {
        let rollups = self.layout.rollups.iter().map(|rollup| table_name(&rollup.name));
        for table in rollups.chain(["watermarks".into(), "stale".into()]) {
            self.sql.execute(&format!("DELETE FROM {table} WHERE series = ?"), cells![series.id])?;
        }
        self.sql.execute("DELETE FROM series WHERE id = ?", cells![series.id]).map(drop)
    }

    fn newest_row(&mut self, series: Series) -> Result<Key> {
        let newest = "SELECT starts, ends FROM samples WHERE series = ? ORDER BY ends DESC, starts DESC LIMIT 1";
        let [start, end] = self.sql.row(newest, cells![series.id])?.ok_or_else(damaged)?;
        Ok(Key { start: start.int()?, end: end.int()? })
    }

    fn count(&mut self, rows: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        Ok(self.sql.int(&format!("SELECT COUNT(*) FROM {rows}"), parameters)?.unwrap_or(0))
    }
}

fn buckets_in(table: &str) -> String {
    format!("{table} WHERE series = ? AND starts >= ? AND ends - 1 <= ?")
}
