//! Answers a range call from the index.

use bulkhead_sdk::prelude::*;

use crate::cell::{Cell, ColumnKind};
use crate::store::{self, Route, RowsPart, SeriesId, Span};

pub(crate) fn answer(request: &Request, reply: &mut Reply) -> Result<()> {
    let window = request.window;
    match Route::load(&request.target.path)? {
        Route::Series { kind, parts } => match kind {
            ColumnKind::Double => series(parts, window, reply, |cell| cell.double()),
            ColumnKind::Int => series(parts, window, reply, |cell| cell.int()),
            ColumnKind::Long => series(parts, window, reply, |cell| cell.long()),
            ColumnKind::Bool => series(parts, window, reply, |cell| cell.bool()),
            ColumnKind::String => series(parts, window, reply, |cell| cell.string()),
            ColumnKind::DateTime => series(parts, window, reply, |cell| cell.time()),
        },
        Route::Rowset { columns, parts } => rowset(&columns, &parts, rows_wanted(request), reply),
    }
}

fn series<V: bulkhead_sdk::Cell>(
    parts: Vec<(Span, SeriesId)>,
    window: Window,
    reply: &mut Reply,
    value_of: impl Fn(Cell) -> Option<V>,
) -> Result<()> {
    let mut rows = reply.rows(Layout::<Sample<Option<V>>>::SERIES);
    let mut leading = None;
    store::samples(parts, window, |time, cell, quality| {
        let value = value_of(cell);
        let quality = if value.is_some() { quality } else { BAD };
        if time < window.start {
            leading = Some((time, value, quality));
        } else {
            if let Some(row) = leading.take().filter(|_| time > window.start) {
                rows.push(row);
            }
            rows.push((time, value, quality));
        }
    })?;
    rows.extend(leading);
    Ok(())
}

/// How many rows from the top can matter. Stopping there lets one look into a table that is too large for a reply.
fn rows_wanted(request: &Request) -> u64 {
    let limit = request.limit.filter(|_| request.filters.is_empty() && request.sort.is_empty());
    limit.map_or(u64::MAX, |limit| limit.saturating_add(request.skip.unwrap_or(0)))
}

fn rowset(fields: &[(String, ColumnKind)], parts: &[RowsPart], mut wanted: u64, reply: &mut Reply) -> Result<()> {
    for part in parts {
        for block in part.blocks() {
            if wanted == 0 {
                return Ok(());
            }
            let block = block?;
            let cells = part.columns(&block, fields.len())?;
            let rows = wanted.min(cells.iter().map(Vec::len).max().unwrap_or(0) as u64);
            let columns = fields.iter().zip(cells).map(|((name, kind), cells)| {
                column(name, *kind, cells.into_iter().chain(std::iter::repeat(Cell::Null)).take(rows as usize))
            });
            reply.write(Table::new(columns.collect())?);
            wanted -= rows;
        }
    }
    Ok(())
}

fn column<'a>(name: &str, kind: ColumnKind, cells: impl Iterator<Item = Cell<'a>>) -> Column {
    match kind {
        ColumnKind::Double => Column::nullable(name, cells.map(Cell::double)),
        ColumnKind::Int => Column::nullable(name, cells.map(Cell::int)),
        ColumnKind::Long => Column::nullable(name, cells.map(Cell::long)),
        ColumnKind::Bool => Column::nullable(name, cells.map(Cell::bool)),
        ColumnKind::String => Column::nullable(name, cells.map(Cell::string)),
        ColumnKind::DateTime => Column::nullable(name, cells.map(Cell::time)),
    }
}
