//! The seam between the archive's logic and a database.
//!
//! Statements are written in the SQL that SQLite and PostgreSQL share, with `?` for each parameter. Calls block.

mod pool;
mod postgres;
mod sqlite;

use std::time::Duration;

pub(crate) use self::pool::{Database, Pool, blocking};
use crate::cell::{Cell, damaged};
use crate::error::Result;

/// How long a writer waits for one in another process.
const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) type Row = [Cell<'static>];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// Sees one snapshot, and waits for nobody.
    Read,
    /// Excludes every other writer of the archive, in whichever process, so what it has read stays true.
    Write,
}

pub(crate) trait Connection: Send {
    fn begin(&mut self, access: Access) -> Result<()>;

    /// Ends the transaction, if the database has not already.
    fn rollback(&mut self) -> Result<()>;

    /// Whether it may be kept open between transactions.
    fn is_reusable(&self) -> bool {
        true
    }

    /// Runs statements that have no parameters and are not worth preparing.
    fn script(&mut self, sql: &str) -> Result<()>;

    /// Gives the number of rows changed.
    fn execute(&mut self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64>;

    /// Streams the rows to `each`.
    fn query(&mut self, sql: &str, parameters: &[Cell<'_>], each: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()>;

    /// What follows `CREATE TABLE (…)` to keep rows in the order of their key, where the database can.
    fn clustered(&self) -> &'static str;

    /// A query for the names of the archive's tables, in a column called `name`.
    fn tables(&self) -> &'static str;

    /// A query for the bytes that the archive takes on disk.
    fn size(&self) -> &'static str;
}

/// A connection inside a transaction.
pub(crate) type Sql = dyn Connection;

impl Sql {
    /// Every row, of a query that has few.
    pub(crate) fn all<T>(
        &mut self,
        sql: &str,
        parameters: &[Cell<'_>],
        read: impl Fn(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.query(sql, parameters, &mut |row| {
            rows.push(read(row)?);
            Ok(())
        })?;
        Ok(rows)
    }

    /// The row of a query that has at most one.
    pub(crate) fn row<const N: usize>(
        &mut self,
        sql: &str,
        parameters: &[Cell<'_>],
    ) -> Result<Option<[Cell<'static>; N]>> {
        Ok(self.all(sql, parameters, |row| row.first_chunk().cloned().ok_or_else(damaged))?.pop())
    }

    /// The integer that a query gives, unless it gives null or no row.
    pub(crate) fn int(&mut self, sql: &str, parameters: &[Cell<'_>]) -> Result<Option<i64>> {
        self.row(sql, parameters)?.filter(|[cell]| *cell != Cell::Null).map(|[cell]| cell.int()).transpose()
    }
}

/// Rows in one statement. With 256 declared columns it stays under SQLite's 32,766 parameters.
pub(crate) const BULK_ROWS: usize = 64;

/// Splits `items`, `width` to a row, into runs of 64, 8 or 1 rows, so that few distinct statements get prepared.
pub(crate) fn runs<T>(mut items: &[T], width: usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let (run, rest) = [BULK_ROWS, 8, 1].into_iter().find_map(|rows| items.split_at_checked(rows * width))?;
        items = rest;
        Some(run)
    })
}

/// `(?, ?, ?)`.
pub(crate) fn placeholders(count: usize) -> String {
    format!("({}?)", "?, ".repeat(count.saturating_sub(1)))
}

/// Inserts many rows with few statements.
pub(crate) struct Insert {
    head: String,
    width: usize,
    on_conflict: String,
}

impl Insert {
    /// `columns` are separated by commas, which no name contains.
    pub(crate) fn new(table: &str, columns: &str) -> Self {
        let head = format!("INSERT INTO {table} ({columns}) VALUES ");
        Self { head, width: columns.split(',').count(), on_conflict: String::new() }
    }

    pub(crate) fn on_conflict(self, action: &str) -> Self {
        Self { on_conflict: format!(" ON CONFLICT {action}"), ..self }
    }

    /// Inserts `cells`, which are whole rows one after another, and clears them.
    pub(crate) fn flush(&self, sql: &mut Sql, cells: &mut Vec<Cell<'_>>) -> Result<()> {
        for run in runs(cells, self.width) {
            let row = placeholders(self.width);
            let others = format!(",{row}").repeat(run.len() / self.width - 1);
            sql.execute(&format!("{}{row}{others}{}", self.head, self.on_conflict), run)?;
        }
        cells.clear();
        Ok(())
    }
}
