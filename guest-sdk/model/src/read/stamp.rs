//! What the text of a time says, before its order of day and month and its zone are known.

use std::fmt;

use jiff::civil::{Date, date};
use serde::{Deserialize, Serialize};

use super::{DateOrder, Day, scan};
use crate::{Ticks, Value};

pub(super) const DAY: i64 = 86_400 * Ticks::PER_SECOND;
const UNIX_EPOCH: Date = date(1970, 1, 1);
/// Two days before the spreadsheet's day 1, which makes up for the 29 February 1900 that it counts.
const EXCEL_EPOCH: Date = date(1899, 12, 30);

/// A time as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    /// The date, or for a count the one that it starts at.
    pub day: Day,
    /// Ticks since that day began.
    pub clock: i64,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl Stamp {
    /// What the wall clock showed, counted as if it were UTC.
    #[inline]
    pub fn wall(&self, order: DateOrder) -> Option<Ticks> {
        let midnight = Ticks::from_unix_seconds(self.day.date(order)?.duration_since(UNIX_EPOCH).as_secs());
        Some(Ticks(midnight.0.checked_add(self.clock)?)).filter(|wall| wall.is_valid())
    }
}

/// How a column's times are written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub enum TimeFormat {
    /// Any of the usual ways to write a date and a time of day.
    Calendar,
    /// Since the Unix epoch, in units of which a second has ten to this power.
    Unix(u32),
    /// A spreadsheet's count of days.
    Excel,
    /// .NET's count of 100 ns steps since the year 1, in UTC.
    Ticks,
    /// As for `strptime`.
    Pattern(String),
}

impl TimeFormat {
    const NAMED: [(&str, Self); 7] = [
        ("calendar", Self::Calendar),
        ("unix", Self::Unix(0)),
        ("unix_ms", Self::Unix(3)),
        ("unix_us", Self::Unix(6)),
        ("unix_ns", Self::Unix(9)),
        ("excel", Self::Excel),
        ("ticks", Self::Ticks),
    ];

    /// The instant that a count in the format [`Self::Unix`] of this `power` stands for.
    #[inline]
    pub fn read_count(value: &Value<'_>, power: u32) -> Option<Ticks> {
        let since_epoch = match (value, power) {
            (Value::Int(count), ..=7) => count.checked_mul(10_i64.pow(7 - power))?,
            (Value::Int(count), _) => count.div_euclid(10_i64.checked_pow(power - 7)?),
            (Value::String(text), _) => scan::unix_ticks(text.trim(), power)?,
            (Value::Double(count), _) => scan::unix_ticks(&count.to_string(), power)?,
            _ => return None,
        };
        Some(Ticks(Ticks::UNIX_EPOCH.0.checked_add(since_epoch)?)).filter(|time| time.is_valid())
    }

    /// The time that all of `text` is, if it is one in this format.
    #[inline]
    pub fn read(&self, text: &str) -> Option<Stamp> {
        let stamp = |date, clock, offset| Some(Stamp { day: Day::Known(date), clock, offset });
        match self {
            Self::Calendar => scan::stamp(text),
            Self::Unix(power) => stamp(UNIX_EPOCH, scan::unix_ticks(text, *power)?, Some(0)),
            Self::Excel => {
                let days = text.replace(',', ".").parse().ok().filter(|days: &f64| *days > 60.0)?;
                // Spreadsheets keep milliseconds; anything finer is the rounding of the day's fraction.
                stamp(EXCEL_EPOCH, ((days * 86_400_000.0).round() as i64).checked_mul(DAY / 86_400_000)?, None)
            }
            Self::Ticks => stamp(date(1, 1, 1), text.parse().ok()?, Some(0)),
            Self::Pattern(pattern) => {
                let parsed = jiff::fmt::strtime::parse(pattern, text).ok()?;
                let time = parsed.to_datetime().ok()?;
                let clock = Ticks::count(time.time().duration_since(jiff::civil::Time::MIN).unsigned_abs());
                stamp(time.date(), clock, parsed.offset().map(|offset| offset.seconds()))
            }
        }
    }
}

impl TryFrom<String> for TimeFormat {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Self::NAMED.into_iter().find(|(name, _)| *name == text) {
            Some((_, format)) => Ok(format),
            None if text.contains('%') => Ok(Self::Pattern(text)),
            None => {
                let names = Self::NAMED.map(|(name, _)| name).join(", ");
                Err(format!("{text:?} is no time format; give a pattern like \"%d.%m.%Y %H:%M\", or one of {names}"))
            }
        }
    }
}

impl From<TimeFormat> for String {
    fn from(format: TimeFormat) -> Self {
        format.to_string()
    }
}

impl fmt::Display for TimeFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pattern(pattern) => f.write_str(pattern),
            _ => f.write_str(Self::NAMED.iter().find(|(_, format)| format == self).map_or("", |(name, _)| name)),
        }
    }
}
