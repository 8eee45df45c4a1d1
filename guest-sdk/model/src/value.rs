use std::{borrow::Cow, cmp::Ordering, fmt};

use crate::{Ticks, Uuid};

/// One cell or literal. Cells borrow their text; literals own it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// No value.
    Null,
    /// An instant.
    DateTime(Ticks),
    /// A floating-point number.
    Double(f64),
    /// A whole number, from an `Int` or a `Long` column.
    Int(i64),
    /// True or false.
    Bool(bool),
    /// Text. A GUID appears as its lower-case hyphenated form, since Atlas has no GUID literal.
    String(Cow<'a, str>),
}

impl Value<'_> {
    /// The same value, owning its text.
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::DateTime(time) => time.into(),
            Self::Double(number) => number.into(),
            Self::Int(number) => number.into(),
            Self::Bool(flag) => flag.into(),
            Self::String(text) => text.into_owned().into(),
        }
    }

    /// The value as a number, if it is one.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Double(number) => Some(number),
            Self::Int(number) => Some(number as f64),
            _ => None,
        }
    }

    /// The order of two values of comparable kinds. Null and NaN have none.
    pub(crate) fn order(&self, other: &Value<'_>) -> Option<Ordering> {
        match (self, other) {
            (Self::DateTime(a), Value::DateTime(b)) => Some(a.cmp(b)),
            (Self::Double(a), Value::Double(b)) => a.partial_cmp(b),
            (Self::Int(a), Value::Int(b)) => Some(a.cmp(b)),
            (Self::Int(a), Value::Double(b)) => order_exactly(*a, *b),
            (Self::Double(a), Value::Int(b)) => order_exactly(*b, *a).map(Ordering::reverse),
            (Self::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
            // .NET's ordinal order is that of UTF-16 code units, which differs from Rust's beyond U+FFFF.
            (Self::String(a), Value::String(b)) => Some(a.encode_utf16().cmp(b.encode_utf16())),
            _ => None,
        }
    }
}

/// Rounding the integer to a double can make a tie out of two different numbers, so ties are settled as integers.
fn order_exactly(int: i64, double: f64) -> Option<Ordering> {
    Some((int as f64).partial_cmp(&double)?.then(i128::from(int).cmp(&(double as i128))))
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::DateTime(time) => time.fmt(f),
            Self::Double(number) => number.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

macro_rules! value_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
value_from!(Ticks => DateTime, f64 => Double, i32 => Int, i64 => Int, bool => Bool, String => String, &'a str => String);

impl From<Uuid> for Value<'_> {
    fn from(guid: Uuid) -> Self {
        guid.to_string().into()
    }
}
