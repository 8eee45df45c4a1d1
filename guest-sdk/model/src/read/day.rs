//! Dates, and which of the numbers in `01/02/03` is the day.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// The order of day, month and year in dates that do not start with a four-digit year.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    #[default]
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

impl DateOrder {
    /// Each of them, in the order of their declaration.
    pub const ALL: [Self; 3] = [Self::Dmy, Self::Mdy, Self::Ymd];
}

impl fmt::Display for DateOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dmy => "day first",
            Self::Mdy => "month first",
            Self::Ymd => "year first",
        })
    }
}

/// A run of digits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Field {
    /// The number that they spell.
    pub value: i32,
    pub(super) digits: u8,
}

impl Field {
    /// Two digits mean 1969 to 2068, as in POSIX.
    pub(super) fn year(self) -> Option<i32> {
        match self.digits {
            2 => Some(self.value + if self.value < 69 { 2000 } else { 1900 }),
            4 => Some(self.value),
            _ => None,
        }
    }
}

/// A date as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Day {
    /// It reads one way only.
    Known(Date),
    /// It takes a [`DateOrder`] to read.
    Unordered {
        /// Its numbers, from left to right.
        fields: [Field; 3],
        /// Whether dashes separate them, as in ISO 8601.
        dashed: bool,
    },
}

impl Day {
    #[inline]
    pub(super) fn known(year: i32, month: i32, day: i32) -> Option<Self> {
        date(year, month, day).map(Self::Known)
    }

    #[inline]
    pub(super) fn numeric(fields: [Field; 3], separator: u8) -> Option<Self> {
        match fields.map(|field| field.digits) {
            [4, ..=2, ..=2] => Self::known(fields[0].value, fields[1].value, fields[2].value),
            // 1.2.10 is a version.
            [1, 1, 2] if separator == b'.' => None,
            [..=2, ..=2, _] => Some(Self::Unordered { fields, dashed: separator == b'-' })
                .filter(|day| DateOrder::ALL.into_iter().any(|order| day.date(order).is_some())),
            _ => None,
        }
    }

    /// The date, if there is one in this `order`.
    #[inline]
    pub fn date(self, order: DateOrder) -> Option<Date> {
        let (year, month, day) = match (self, order) {
            (Self::Known(date), _) => return Some(date),
            (Self::Unordered { fields: [day, month, year], .. }, DateOrder::Dmy)
            | (Self::Unordered { fields: [month, day, year], .. }, DateOrder::Mdy)
            | (Self::Unordered { fields: [year, month, day], .. }, DateOrder::Ymd) => (year, month, day),
        };
        date(year.year()?, month.value, day.value)
    }
}

#[inline]
fn date(year: i32, month: i32, day: i32) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}
