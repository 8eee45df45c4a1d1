//! Values as both databases store them, and their conversion from and to columns.

use std::borrow::Cow;

use bulkhead_model::{Column, Kind, Ticks, Values};

use crate::Error;
use crate::error::Result;

/// Instants are ticks, booleans are 0 or 1, and GUIDs are text.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub(crate) enum Cell<'a> {
    Null,
    Int(i64),
    Real(f64),
    Text(Cow<'a, str>),
    Blob(Cow<'a, [u8]>),
}

/// The SQL type that holds a kind, in both databases.
pub(crate) fn sql_type(kind: Kind) -> &'static str {
    match kind {
        Kind::DateTime | Kind::Int | Kind::Long | Kind::Bool => "BIGINT",
        Kind::Double => "DOUBLE PRECISION",
        Kind::String | Kind::Guid => "TEXT",
    }
}

impl<'a> Cell<'a> {
    /// SQLite cannot store NaN, so it is null everywhere.
    pub(crate) fn real(number: f64) -> Self {
        if number.is_nan() { Self::Null } else { Self::Real(number) }
    }

    pub(crate) fn of(column: &'a Column, row: usize) -> Self {
        let cell = match &column.values {
            _ if column.is_null(row) => None,
            Values::DateTime(cells) => cells.get(row).map(|time| Self::Int(time.0)),
            Values::Double(cells) => cells.get(row).map(|&number| Self::real(number)),
            Values::Int(cells) => cells.get(row).map(|&number| Self::Int(number.into())),
            Values::Long(cells) => cells.get(row).map(|&number| Self::Int(number)),
            Values::Bool(cells) => cells.get(row).map(|&flag| Self::Int(flag.into())),
            Values::String(cells) => cells.get(row).map(|text| text.as_str().into()),
            Values::Guid(cells) => cells.get(row).map(|guid| Self::Text(guid.to_string().into())),
        };
        cell.unwrap_or(Self::Null)
    }

    /// Appends this to a column that has a null flag for each of its cells. Gives the bytes that it takes there.
    pub(crate) fn push_to(&self, column: &mut Column) -> Result<usize> {
        fn push<T: Default>(cells: &mut Vec<T>, null: bool, cell: impl FnOnce() -> Result<T>) -> Result<usize> {
            cells.push(if null { T::default() } else { cell()? });
            Ok(size_of::<T>() + size_of::<bool>())
        }
        let null = *self == Self::Null;
        column.nulls.push(null);
        match &mut column.values {
            Values::DateTime(cells) => push(cells, null, || self.int().map(Ticks)),
            Values::Double(cells) => push(cells, null, || self.number().ok_or_else(damaged)),
            Values::Int(cells) => push(cells, null, || self.int()?.try_into().map_err(|_| damaged())),
            Values::Long(cells) => push(cells, null, || self.int()),
            Values::Bool(cells) => push(cells, null, || Ok(self.int()? != 0)),
            Values::Guid(cells) => push(cells, null, || self.text()?.parse().map_err(|_| damaged())),
            Values::String(cells) => {
                Ok(push(cells, null, || Ok(self.text()?.into()))? + cells.last().map_or(0, String::len))
            }
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Real(number) => Some(number),
            _ => None,
        }
    }

    pub(crate) fn int(&self) -> Result<i64> {
        if let Self::Int(number) = *self { Ok(number) } else { Err(damaged()) }
    }

    pub(crate) fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(damaged()) }
    }

    pub(crate) fn bytes(&self) -> Result<&[u8]> {
        if let Self::Blob(bytes) = self { Ok(bytes) } else { Err(damaged()) }
    }
}

/// Splits a row into its first `N` cells and the rest.
pub(crate) fn split<'r, 'a, const N: usize>(row: &'r [Cell<'a>]) -> Result<(&'r [Cell<'a>; N], &'r [Cell<'a>])> {
    row.split_first_chunk().ok_or_else(damaged)
}

pub(crate) fn damaged() -> Error {
    Error::Storage("it holds a value that Bulkhead did not write; restore it from a backup".into())
}

impl From<i64> for Cell<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<&'a [u8]> for Cell<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Blob(bytes.into())
    }
}

impl<T: Into<Self>> From<Option<T>> for Cell<'_> {
    fn from(cell: Option<T>) -> Self {
        cell.map_or(Self::Null, Into::into)
    }
}

/// The parameters of a statement.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::cell::Cell::from($value)),*] };
}
pub(crate) use cells;
