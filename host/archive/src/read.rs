//! Windows, anchors and the list of series.

use bulkhead_model::{Table, Values, Window};

use crate::Error;
use crate::cell::{Cell, cells, damaged, split};
use crate::error::Result;
use crate::layout::View;
use crate::transaction::{Key, Transaction};

pub(crate) const ANCHORS: &str =
    "series JOIN samples ON samples.series = series.id AND starts = anchor_starts AND ends = anchor_ends";
const ROWS_PER_PAGE: i64 = 8192;

/// Stops a read as soon as its answer is too large.
pub(crate) struct Budget {
    limit: usize,
    spent: usize,
}

impl Budget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, spent: 0 }
    }

    pub(crate) fn spend(&mut self, bytes: usize) -> Result<()> {
        self.spent += bytes;
        if self.spent > self.limit { Err(Error::TooLarge(self.limit)) } else { Ok(()) }
    }
}

impl Transaction<'_> {
    /// The rows of `table`, which is `samples` or a rollup's, that [`Window::select`] would choose.
    pub(crate) fn window(
        &mut self,
        table: &str,
        view: &View,
        series: &str,
        window: Window,
        max_bytes: usize,
    ) -> Result<Option<Table>> {
        let Some(series) = self.find_series(series)? else { return Ok(None) };
        if window.is_empty() {
            return Ok(Some(Table::headers(&view.schema)));
        }
        let leading = format!(
            "SELECT starts, ends FROM {table} WHERE series = ? AND starts <= ? ORDER BY starts DESC, ends DESC LIMIT 1"
        );
        let (start, end) = match self.sql.row(&leading, cells![series.id, window.start.0])? {
            Some([start, end]) if start.int()? < window.start.0 => (start.int()?, end.int()?),
            _ => (window.start.0, i64::MIN),
        };
        // A server sends all that was asked for, even after the budget has stopped the reading.
        let enough = (max_bytes / size_of::<i64>() + 1) as i64;
        let rows = format!(
            "{table} WHERE series = ? AND (starts, ends) >= (?, ?) AND starts <= ? ORDER BY starts, ends LIMIT ?"
        );
        self.table(view, &rows, cells![series.id, start, end, window.end.0, enough], max_bytes).map(Some)
    }

    /// The rows of `series` that come after `last` and start by `end`, as many as make a page.
    pub(crate) fn page(&mut self, series: &str, last: Key, end: i64) -> Result<Table> {
        let id = self.find_series(series)?.map_or(-1, |series| series.id);
        let rows = "samples WHERE series = ? AND (starts, ends) > (?, ?) AND starts <= ? ORDER BY starts, ends LIMIT ?";
        self.table(&self.layout.series_view(), rows, cells![id, last.start, last.end, end, ROWS_PER_PAGE], usize::MAX)
    }

    pub(crate) fn anchor(&mut self, series: &str) -> Result<Option<Table>> {
        let Some(series) = self.find_series(series)? else { return Ok(None) };
        let row = format!("{ANCHORS} WHERE series.id = ?");
        self.table(&self.layout.series_view(), &row, cells![series.id], usize::MAX).map(Some)
    }

    /// Sorted here, as [`Self::series_names`] is, because the databases collate text differently.
    pub(crate) fn anchors(&mut self, max_bytes: usize) -> Result<Table> {
        let rows = format!("{ANCHORS} JOIN writers ON writers.id = writer");
        let anchors = self.table(&self.layout.anchors_view(), &rows, &[], max_bytes)?;
        let Some(Values::String(names)) = anchors.columns().first().map(|column| &column.values) else {
            return Err(damaged());
        };
        let mut order = Vec::from_iter(0..names.len());
        order.sort_unstable_by_key(|&row| names.get(row));
        Ok(anchors.take(&order))
    }

    pub(crate) fn series_names(&mut self, max_bytes: usize) -> Result<Vec<String>> {
        let mut names = Vec::new();
        let mut budget = Budget::new(max_bytes);
        self.sql.query("SELECT name FROM series", &[], &mut |row| {
            let ([name], _) = split(row)?;
            budget.spend(size_of::<String>() + name.text()?.len())?;
            names.push(name.text()?.to_owned());
            Ok(())
        })?;
        names.sort_unstable();
        Ok(names)
    }

    fn table(&mut self, view: &View, from: &str, parameters: &[Cell<'_>], max_bytes: usize) -> Result<Table> {
        let mut columns = Table::headers(&view.schema).into_columns();
        let mut budget = Budget::new(max_bytes);
        self.sql.query(&format!("SELECT {} FROM {from}", view.sql.join(", ")), parameters, &mut |row| {
            row.iter().zip(&mut columns).try_for_each(|(cell, column)| budget.spend(cell.push_to(column)?))
        })?;
        Table::new(columns).map_err(|_| damaged())
    }
}
