use crate::{Column, Kind, Schema, Ticks, Value, Values};

/// Columns of equal length.
///
/// ```
/// use bulkhead_model::{Column, Table, Value};
///
/// let table = Table::new(vec![Column::new("Id", vec![1, 2]), Column::nullable("Load", [Some(0.5), None])])?;
/// assert_eq!(table.len(), 2);
/// assert_eq!(table.row(1).collect::<Vec<_>>(), [Value::Int(2), Value::Null]);
/// # Ok::<(), bulkhead_model::ShapeError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    columns: Vec<Column>,
}

/// Why columns do not make a table, or do not fit the table that they were added to.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShapeError {
    /// Lengths differ.
    #[error("column {column:?} has {found} {what} where {expected} are due; give every column one entry per row")]
    Ragged {
        /// The odd column.
        column: String,
        /// Whether its cells or its null flags are wrong.
        what: &'static str,
        /// How many it has.
        found: usize,
        /// How many it should have.
        expected: usize,
    },
    /// Names differ.
    #[error("the rows have the columns {found:?}, but {expected:?} were declared; names must match, in case too")]
    Names {
        /// The names that came.
        found: Vec<String>,
        /// The names that were declared.
        expected: Vec<String>,
    },
    /// A kind differs.
    #[error("column {column:?} holds {found} cells, but was declared as {expected}; write the declared kind")]
    Kind {
        /// The odd column.
        column: String,
        /// What it holds.
        found: Kind,
        /// What was declared.
        expected: Kind,
    },
}

impl Table {
    /// Checks that the lengths agree.
    pub fn new(columns: Vec<Column>) -> Result<Self, ShapeError> {
        let expected = columns.first().map_or(0, |first| first.values.len());
        for Column { name, values, nulls } in &columns {
            let ragged = |what, found| Err(ShapeError::Ragged { column: name.clone(), what, found, expected });
            if values.len() != expected {
                return ragged("cells", values.len());
            }
            if !nulls.is_empty() && nulls.len() != expected {
                return ragged("null flags", nulls.len());
            }
        }
        Ok(Self { columns: columns.into_iter().map(Column::normalized).collect() })
    }

    /// The schema's columns, with no rows.
    pub fn headers(schema: &Schema) -> Self {
        Self { columns: schema.fields.iter().map(|field| Column::all_null(field, 0)).collect() }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.first().map_or(0, |first| first.values.len())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Gives up the columns.
    pub fn into_columns(self) -> Vec<Column> {
        self.columns
    }

    /// The column called `name`.
    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The cells of the datetime column called `name`.
    pub fn times(&self, name: &str) -> Option<&[Ticks]> {
        match &self.column(name)?.values {
            Values::DateTime(times) => Some(times),
            _ => None,
        }
    }

    /// The cells of one row, in column order.
    pub fn row(&self, row: usize) -> impl Iterator<Item = Value<'_>> {
        self.columns.iter().map(move |column| column.get(row))
    }

    /// The bytes of memory that the cells take.
    pub fn memory_size(&self) -> usize {
        self.columns.iter().map(Column::memory_size).sum()
    }

    /// A table of the given rows, in the given order.
    pub fn take(&self, rows: &[usize]) -> Self {
        Self { columns: self.columns.iter().map(|column| column.take(rows)).collect() }
    }

    /// A table of the last row alone.
    pub fn last_row(&self) -> Self {
        self.take(self.len().checked_sub(1).as_slice())
    }

    /// Like `==`, except that NaN equals NaN and the placeholders in null cells do not count.
    pub fn is_identical(&self, other: &Self) -> bool {
        let is_nan = |value: &Value<'_>| value.as_f64().is_some_and(f64::is_nan);
        let same = |(a, b): (Value<'_>, Value<'_>)| a == b || (is_nan(&a) && is_nan(&b));
        self.len() == other.len()
            && self.columns.iter().map(Column::field).eq(other.columns.iter().map(Column::field))
            && (0..self.len()).all(|row| self.row(row).zip(other.row(row)).all(same))
    }

    /// Checks the columns' names and kinds against `schema`, and puts them in its order.
    pub fn conform(self, schema: &Schema) -> Result<Self, ShapeError> {
        let found = self.columns.iter().map(|column| (&column.name, column.values.kind()));
        if found.eq(schema.fields.iter().map(|field| (&field.name, field.kind))) {
            return Ok(self);
        }
        let mut conformed = Self::headers(schema);
        conformed.append(self).map(|()| conformed)
    }

    /// Appends rows whose columns have the same names and kinds, in any order. On an error nothing is appended.
    pub fn append(&mut self, mut more: Self) -> Result<(), ShapeError> {
        if !self.names().eq(more.names()) {
            more.columns.sort_by_cached_key(|column| self.names().position(|name| *name == column.name));
            if !self.names().eq(more.names()) {
                let (found, expected) = (more.names().cloned().collect(), self.names().cloned().collect());
                return Err(ShapeError::Names { found, expected });
            }
        }
        for (ours, theirs) in self.columns.iter().zip(&more.columns) {
            let (found, expected) = (theirs.values.kind(), ours.values.kind());
            if found != expected {
                return Err(ShapeError::Kind { column: ours.name.clone(), found, expected });
            }
        }
        self.columns.iter_mut().zip(more.columns).for_each(|(ours, theirs)| ours.append(theirs));
        Ok(())
    }

    /// Makes room for `more` rows, if there is memory to be had.
    pub fn reserve(&mut self, more: usize) {
        self.columns.iter_mut().for_each(|column| column.values.reserve(more));
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().map(|column| &column.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(columns: impl Into<Vec<Column>>) -> Table {
        Table::new(columns.into()).unwrap()
    }

    #[test]
    fn chunks_join_by_name_and_keep_their_nulls() {
        let mut joined = table([Column::new("A", vec![1]), Column::nullable("B", [None::<f64>])]);
        joined.append(table([Column::new("B", vec![2.0]), Column::nullable("A", [None::<i32>])])).unwrap();
        assert_eq!(joined, table([Column::nullable("A", [Some(1), None]), Column::nullable("B", [None, Some(2.0)])]));
    }

    #[test]
    fn a_chunk_that_does_not_fit_changes_nothing() {
        let original = table([Column::new("A", vec![1]), Column::new("B", vec![1.0])]);
        let mut joined = original.clone();
        let wrong_kind = table([Column::new("A", vec![2]), Column::new("B", vec![2])]);
        assert!(matches!(joined.append(wrong_kind), Err(ShapeError::Kind { .. })));
        let repeated = table([Column::new("A", vec![2]), Column::new("A", vec![2])]);
        assert!(matches!(joined.append(repeated), Err(ShapeError::Names { .. })));
        assert_eq!(joined, original);
    }

    #[test]
    fn cells_and_flags_must_both_match_the_row_count() {
        let short = Table::new(vec![Column::new("A", vec![1, 2]), Column::new("B", vec![1])]);
        assert!(matches!(short, Err(ShapeError::Ragged { what: "cells", .. })));
        let flags = Table::new(vec![Column { nulls: vec![true], ..Column::new("A", vec![1, 2]) }]);
        assert!(matches!(flags, Err(ShapeError::Ragged { what: "null flags", .. })));
    }
}
