//! Reads rows as Atlas does: exactly `RowCount` cells of each column. Memory is allocated only for cells that came.

use bulkhead_model::{Column, Kind, ShapeError, Table, Ticks, Uuid, Values};

use crate::{
    Problem,
    msgpack::{Reader, Token, excerpt},
    profile::NullsForm,
};

pub(super) fn read_fields(fields: &mut Reader<'_>) -> Result<Table, Problem> {
    let rows = fields.value("RowCount")?;
    let columns = fields.list("Columns", |reader| {
        let kind = reader.union("a column", &reader.profile.column_tags)?;
        reader.record("a column", |fields| read_column(fields, kind, rows))
    })?;
    Table::new(columns).map_err(|error: ShapeError| Problem::Unexpected { what: "the rows", found: error.to_string() })
}

fn read_column(fields: &mut Reader<'_>, kind: Kind, rows: usize) -> Result<Column, Problem> {
    let name = fields.text("a column's name")?;
    // Nulls are read last, once the cells have shown that the row count is honest.
    let marks = fields.clone();
    fields.raw();
    let mut column = match kind {
        Kind::DateTime => {
            let ticks = first(rows, fields.value("a datetime column's cells")?)?;
            Column::new(name, Values::DateTime(ticks.into_iter().map(Ticks).collect()))
        }
        Kind::Double => Column::new(name, first::<f64>(rows, fields.value("a double column's cells")?)?),
        Kind::Int => Column::new(name, first::<i32>(rows, fields.value("an int column's cells")?)?),
        Kind::Long => Column::new(name, first::<i64>(rows, fields.value("a long column's cells")?)?),
        Kind::Bool => Column::new(name, first::<bool>(rows, fields.value("a bool column's cells")?)?),
        Kind::Guid => Column::new(name, first(rows, fields.list("a guid column's cells", read_guid)?)?),
        Kind::String => {
            let cells =
                fields.list("a string column's cells", |cell| cell.optional(|cell| cell.text("a string cell")))?;
            Column::nullable(name, first(rows, cells)?)
        }
    };
    if !matches!(marks.peek(), Token::Nil) {
        let marked =
            read_nulls(marks.clone(), rows).ok_or_else(|| Problem::Nulls { found: excerpt({ marks }.raw()) })?;
        column.nulls = (0..).zip(marked).map(|(row, is_marked)| is_marked || column.is_null(row)).collect();
    }
    Ok(column)
}

fn first<T>(rows: usize, mut cells: Vec<T>) -> Result<Vec<T>, Problem> {
    if cells.len() < rows {
        return Err(Problem::ShortColumn { cells: cells.len(), rows });
    }
    cells.truncate(rows);
    Ok(cells)
}

fn read_guid(reader: &mut Reader<'_>) -> Result<Uuid, Problem> {
    let start = reader.clone();
    reader.text("a guid cell")?.parse().map_err(|_| start.unexpected("a guid cell"))
}

/// One flag per row.
fn read_nulls(mut reader: Reader<'_>, rows: usize) -> Option<Vec<bool>> {
    match reader.profile.nulls {
        NullsForm::Flags => first(rows, reader.value("Nulls").ok()?).ok(),
        NullsForm::Indexes => {
            let mut flags = vec![false; rows];
            for row in reader.value::<Vec<usize>>("Nulls").ok()? {
                *flags.get_mut(row)? = true;
            }
            Some(flags)
        }
        NullsForm::Bitmap => {
            let Token::Bin(bitmap) = reader.peek() else { return None };
            (0..rows).map(|row| Some(bitmap.get(row / 8)? >> (row % 8) & 1 == 1)).collect()
        }
    }
}
