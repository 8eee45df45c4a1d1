//! Copies one snapshot of an archive, from either database, into a new SQLite file.

use crate::cell::{Cell, cells, split};
use crate::error::Result;
use crate::header::Header;
use crate::layout::column_list;
use crate::rollup::table_name;
use crate::sql::{Access, BULK_ROWS, Insert, Sql};
use crate::transaction::Transaction;

/// Each with its columns.
const SMALL_TABLES: [(&str, &str); 5] = [
    ("series", "id, name, parent, anchor_starts, anchor_ends, row_count"),
    ("writers", "id, name, last_write"),
    ("checkpoints", "writer, name, data"),
    ("watermarks", "rollup, series, watermark"),
    ("stale", "rollup, series, starts"),
];

impl Transaction<'_> {
    pub(crate) fn copy_into(&mut self, header: &Header, copy: &mut Sql) -> Result<()> {
        copy.begin(Access::Write)?;
        Header::create(copy)?;
        let empty = Header::load(copy)?;
        Transaction { sql: copy, layout: self.layout, now: self.now, horizon: 0 }.provision(&empty)?;
        copy.execute("UPDATE archive SET horizon = ?", cells![header.horizon])?;

        for (table, columns) in SMALL_TABLES {
            self.copy_rows(table, columns, None, copy)?;
        }
        let mut tables = vec![("samples".to_owned(), format!("was_updated, writer, {}", self.layout.column_list()))];
        tables
            .extend(self.layout.rollups.iter().map(|rollup| (table_name(&rollup.name), column_list(rollup.fields()))));
        // A series at a time keeps each statement within its time-out.
        for series in
            self.sql.all("SELECT id FROM series ORDER BY id", &[], |row| split(row).and_then(|([id], _)| id.int()))?
        {
            for (table, columns) in &tables {
                self.copy_rows(table, &format!("series, starts, ends, {columns}"), Some(series), copy)?;
            }
        }
        copy.script("COMMIT")
    }

    fn copy_rows(&mut self, table: &str, columns: &str, series: Option<i64>, copy: &mut Sql) -> Result<()> {
        let (insert, mut cells) = (Insert::new(table, columns), Vec::new());
        let only = if series.is_some() { "WHERE series = ? ORDER BY starts, ends" } else { "" };
        self.sql.query(
            &format!("SELECT {columns} FROM {table} {only}"),
            &Vec::from_iter(series.map(Cell::Int)),
            &mut |row| {
                cells.extend_from_slice(row);
                if cells.len() >= BULK_ROWS * row.len() { insert.flush(copy, &mut cells) } else { Ok(()) }
            },
        )?;
        insert.flush(copy, &mut cells)
    }
}
