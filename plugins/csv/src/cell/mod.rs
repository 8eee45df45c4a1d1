//! What a cell holds. A cell is stored as what it looks like, and takes its column's kind only when it is served, so
//! a kind can follow from the whole file without a second reading.

mod quantity;
mod spread;
mod tally;

use bulkhead_sdk::model::{Kind, Ticks};
use bulkhead_sdk::read::Numeric;
pub(crate) use bulkhead_sdk::read::{Mark, Number};
use serde::{Deserialize, Serialize};

pub(crate) use quantity::{convert, is_unit, split as split_quantity};
pub(crate) use tally::{Census, MarkVotes, Tally};

/// Null in any column.
const MISSING: [&str; 5] = ["?", "NaN", "N/A", "#N/A", "Bad"];
const SPREADSHEET_ERRORS: [&str; 6] = ["#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];
/// Null among numbers, but in a column of text they may be meant: NA is also North America.
const PLACEHOLDERS: [&str; 7] = ["-", "--", "---", "NA", "null", "none", "unavailable"];
/// What PI writes in place of a value. They count as placeholders.
const SYSTEM_STATES: [&str; 14] = [
    "No Data",
    "Bad Input",
    "I/O Timeout",
    "Comm Fail",
    "Shutdown",
    "Intf Shut",
    "Pt Created",
    "Scan Off",
    "Calc Failed",
    "Bad Total",
    "Over Range",
    "Under Range",
    "Not Connect",
    "Out of Serv",
];

fn is_one_of(words: &[&str], text: &str) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// The kinds that a column can be served as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ColumnKind {
    Double,
    Int,
    Long,
    Bool,
    String,
    DateTime,
}

impl From<ColumnKind> for Kind {
    fn from(kind: ColumnKind) -> Self {
        match kind {
            ColumnKind::Double => Self::Double,
            ColumnKind::Int => Self::Int,
            ColumnKind::Long => Self::Long,
            ColumnKind::Bool => Self::Bool,
            ColumnKind::String => Self::String,
            ColumnKind::DateTime => Self::DateTime,
        }
    }
}

/// A cell as it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Cell<'a> {
    Null,
    Integer(i64),
    Double(f64),
    Bool(bool),
    Time(Ticks),
    Text(&'a str),
}

impl From<Numeric> for Cell<'_> {
    #[inline]
    fn from(number: Numeric) -> Self {
        match number {
            Numeric::Integer(number) => Self::Integer(number),
            Numeric::Double(number) => Self::Double(number),
        }
    }
}

impl Cell<'_> {
    #[inline]
    pub(crate) fn double(self) -> Option<f64> {
        match self {
            Self::Double(number) => Some(number),
            Self::Integer(number) => Some(number as f64),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn long(self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(number),
            Self::Double(number) => Some(number as i64).filter(|&whole| whole as f64 == number && whole != i64::MAX),
            _ => None,
        }
    }

    pub(crate) fn int(self) -> Option<i32> {
        self.long()?.try_into().ok()
    }

    pub(crate) fn bool(self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(flag),
            Self::Text(text) if is_one_of(&["on", "yes"], text) => Some(true),
            Self::Text(text) if is_one_of(&["off", "no"], text) => Some(false),
            _ => self.long().filter(|bit| matches!(bit, 0 | 1)).map(|bit| bit == 1),
        }
    }

    pub(crate) fn time(self) -> Option<Ticks> {
        if let Self::Time(time) = self { Some(time) } else { None }
    }

    /// A column of text stores every cell as written. The other cases arise only where joined files disagree.
    pub(crate) fn string(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Integer(number) => Some(number.to_string()),
            Self::Double(number) => Some(number.to_string()),
            Self::Bool(flag) => Some(flag.to_string()),
            Self::Time(time) => Some(time.to_string()),
            Self::Text(text) => Some(text.into()),
        }
    }
}

/// What a cell's text says by itself, before anything is known about its column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token {
    Empty,
    Missing,
    Placeholder,
    Number(Number),
    /// With the length of the unit that its text ends in.
    Quantity(Number, u8),
    Bool(bool),
    Time(Ticks),
    Text,
}

impl Token {
    #[inline]
    pub(crate) fn of(text: &str) -> Self {
        match Number::read(text) {
            Some(number) => Self::Number(number),
            None if text.is_empty() => Self::Empty,
            None if is_one_of(&MISSING, text) || is_one_of(&SPREADSHEET_ERRORS, text) => Self::Missing,
            None if is_one_of(&PLACEHOLDERS, text) || is_one_of(&SYSTEM_STATES, text) => Self::Placeholder,
            None if is_one_of(&["true", "wahr"], text) => Self::Bool(true),
            None if is_one_of(&["false", "falsch"], text) => Self::Bool(false),
            None => quantity::split_known(text)
                .map_or(Self::Text, |(number, unit)| Self::Quantity(number, unit.len() as u8)),
        }
    }
}

/// Without the apostrophe that keeps a spreadsheet from taking `-2.5` or `=on` for a formula.
#[inline]
pub(crate) fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| rest.starts_with(['-', '+', '=', '@'])).unwrap_or(text)
}

/// Reads tokens as the settings say.
pub(crate) struct Lexer<'a> {
    missing: &'a [String],
    /// So that `-9999` also stands for `-9999.00`.
    missing_numbers: Vec<f64>,
    decimal: Option<Mark>,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(options: &'a crate::Options) -> Self {
        let missing = options.missing.as_deref().unwrap_or_default();
        let missing_numbers =
            missing.iter().filter_map(|text| Cell::from(Number::read(text)?.as_written()).double()).collect();
        Self { missing, missing_numbers, decimal: options.decimal }
    }

    /// The token, and the text that it stands for.
    #[inline]
    pub(crate) fn token<'t>(&self, text: &'t str) -> (Token, &'t str) {
        let text = unguarded(text);
        let token = match Token::of(text) {
            _ if self.missing.iter().any(|marker| marker.eq_ignore_ascii_case(text)) => Token::Missing,
            Token::Number(number) | Token::Quantity(number, _) if self.stands_for_missing(number) => Token::Missing,
            Token::Number(Number::Marked(mark, _)) if self.decimal == Some(mark.other()) => Token::Text,
            token => token,
        };
        (token, text)
    }

    fn stands_for_missing(&self, number: Number) -> bool {
        self.missing_numbers.iter().any(|&marker| Cell::from(number.as_written()).double() == Some(marker))
    }
}
