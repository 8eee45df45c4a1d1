//! Writes cells directly, as nearly all bytes on the wire are cells. The tests hold it to what rmp-serde writes.

use bulkhead_model::{Column, Table, Uuid, Values};

use crate::{
    Profile,
    msgpack::{NIL, Sink},
    profile::{ColumnTags, NullsForm, Section},
};

/// The part of a profile that rows depend on.
#[derive(Clone, Debug)]
pub(crate) struct RowEncoder {
    tags: ColumnTags,
    nulls: NullsForm,
}

impl RowEncoder {
    pub(crate) fn new(profile: &Profile) -> Self {
        Self { tags: profile.column_tags.clone(), nulls: profile.nulls }
    }

    pub(crate) fn write(&self, sink: &mut impl Sink, rows: &Table) {
        sink.array(2);
        sink.int(rows.len() as i64);
        sink.array(rows.columns().len());
        for column in rows.columns() {
            sink.array(2);
            sink.int((*self.tags.get(column.values.kind())).into());
            sink.array(3);
            sink.text(&column.name);
            self.write_nulls(sink, &column.nulls);
            write_cells(sink, column);
        }
    }

    fn write_nulls(&self, sink: &mut impl Sink, nulls: &[bool]) {
        match self.nulls {
            _ if nulls.is_empty() => sink.put(NIL),
            NullsForm::Flags => {
                sink.array(nulls.len());
                nulls.iter().for_each(|&is_null| sink.bool(is_null));
            }
            NullsForm::Indexes => {
                let rows = (0..).zip(nulls).filter(|&(_, &is_null)| is_null);
                sink.array(rows.clone().count());
                rows.for_each(|(row, _)| sink.int(row));
            }
            NullsForm::Bitmap => {
                sink.binary(nulls.len().div_ceil(8));
                for flags in nulls.chunks(8) {
                    sink.put(&[flags.iter().rfold(0, |byte, &is_null| byte << 1 | u8::from(is_null))]);
                }
            }
        }
    }
}

/// A null cell is written as .NET's default for its type, whatever placeholder it holds.
fn write_cells<S: Sink>(sink: &mut S, Column { values, nulls, .. }: &Column) {
    sink.array(values.len());
    match values {
        Values::DateTime(cells) if nulls.is_empty() => sink.ints(cells, |ticks| ticks.0),
        Values::Double(cells) if nulls.is_empty() => sink.doubles(cells),
        Values::Int(cells) if nulls.is_empty() => sink.ints(cells, |&cell| cell.into()),
        Values::Long(cells) if nulls.is_empty() => sink.ints(cells, |&cell| cell),
        Values::DateTime(cells) => each(cells, nulls, |cell| sink.int(cell.map_or(0, |ticks| ticks.0))),
        Values::Double(cells) => each(cells, nulls, |cell| sink.double(cell.copied().unwrap_or_default())),
        Values::Int(cells) => each(cells, nulls, |cell| sink.int(cell.copied().unwrap_or_default().into())),
        Values::Long(cells) => each(cells, nulls, |cell| sink.int(cell.copied().unwrap_or_default())),
        Values::Bool(cells) => each(cells, nulls, |cell| sink.bool(cell.copied().unwrap_or_default())),
        Values::String(cells) => each(cells, nulls, |cell| match cell {
            Some(text) => sink.text(text),
            None => sink.put(NIL),
        }),
        Values::Guid(cells) => each(cells, nulls, |cell| {
            sink.text(cell.copied().unwrap_or_default().hyphenated().encode_lower(&mut Uuid::encode_buffer()));
        }),
    }
}

/// Visits each cell, or `None` for a null.
#[inline]
fn each<T>(cells: &[T], nulls: &[bool], mut visit: impl FnMut(Option<&T>)) {
    cells.iter().enumerate().for_each(|(row, cell)| visit((nulls.get(row) != Some(&true)).then_some(cell)));
}
