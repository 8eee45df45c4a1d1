//! Numbers with either decimal mark, and with or without thousands separators.

use serde::{Deserialize, Serialize};

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub enum Mark {
    /// As in `1,234.5`.
    #[serde(rename = ".")]
    Point,
    /// As in `1.234,5`.
    #[serde(rename = ",")]
    Comma,
}

impl Mark {
    /// The one that separates thousands where this is the decimal mark.
    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    fn char(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }
}

/// What a number amounts to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numeric {
    /// It was written without a fraction or an exponent.
    Integer(i64),
    /// Any other.
    Double(f64),
}

impl From<Numeric> for crate::Value<'_> {
    fn from(number: Numeric) -> Self {
        match number {
            Numeric::Integer(number) => Self::Int(number),
            Numeric::Double(number) => Self::Double(number),
        }
    }
}

/// A number, and what it tells about the decimal mark.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// `12`, which tells nothing.
    Plain(Numeric),
    /// `12,5` or `1.234.567`, which can be read with one mark only.
    Marked(Mark, Numeric),
    /// `1,234`: a fraction if this is the decimal mark, and otherwise a thousand times as much.
    Either(Mark, f64),
}

impl Number {
    /// The number that all of `text` is, if it is one.
    #[inline]
    pub fn read(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
        match unsigned.as_bytes().get(digits..)? {
            // An integer past 64 bits is more likely an identifier than a measurement, and stays exact as text.
            [] => text.parse().ok().map(|integer| Self::Plain(Numeric::Integer(integer))),
            [b'.', fraction @ ..] if fraction.iter().all(u8::is_ascii_digit) => {
                let leads_group = (1..=3).contains(&digits) && !unsigned.starts_with('0');
                Some(Self::fraction(Mark::Point, text.parse().ok()?, leads_group && fraction.len() == 3))
            }
            _ => Self::read_formatted(text),
        }
    }

    /// The value, if `mark` is the decimal mark.
    #[inline]
    pub fn with(self, mark: Mark) -> Numeric {
        match self {
            Self::Either(written, value) if written != mark => Numeric::Integer((value * 1000.0).round() as i64),
            _ => self.as_written(),
        }
    }

    /// The value, if a lone point or comma is the decimal mark.
    #[inline]
    pub fn as_written(self) -> Numeric {
        match self {
            Self::Plain(value) | Self::Marked(_, value) => value,
            Self::Either(_, value) => Numeric::Double(value),
        }
    }

    /// The value in a message that stands alone, where `decimal` is the operator's setting. `None` if that contradicts it,
    /// or if it needs the setting: a lone point marks a fraction, as in JSON, but a comma may group thousands.
    pub fn alone(self, decimal: Option<Mark>) -> Option<Numeric> {
        match (self, decimal) {
            (Self::Marked(written, _), Some(mark)) if written != mark => None,
            (Self::Either(Mark::Comma, _), None) => None,
            (number, Some(mark)) => Some(number.with(mark)),
            (number, None) => Some(number.as_written()),
        }
    }

    fn fraction(mark: Mark, value: f64, may_be_grouped: bool) -> Self {
        if may_be_grouped { Self::Either(mark, value) } else { Self::Marked(mark, Numeric::Double(value)) }
    }

    fn read_formatted(text: &str) -> Option<Self> {
        let negated = text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-'));
        let unsigned = negated.or_else(|| text.strip_prefix('+')).unwrap_or(text);
        let mut plain = Ascii::default();
        plain.push(if negated.is_some() { "-" } else { "" })?;
        if !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
            let infinity = if negated.is_some() { f64::NEG_INFINITY } else { f64::INFINITY };
            let is_infinite = ["inf", "infinity", "∞"].iter().any(|word| word.eq_ignore_ascii_case(unsigned));
            return is_infinite.then_some(Self::Plain(Numeric::Double(infinity)));
        }

        let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let mark = only_possible_mark(mantissa);
        let split = mark.and_then(|mark| mantissa.split_once(mark.char()));
        let (whole, fraction) = split.unwrap_or((mantissa, ""));
        plain.push_ungrouped(whole)?;
        if split.is_none() && exponent.is_empty() {
            let integer = Numeric::Integer(plain.as_str()?.parse().ok()?);
            return Some(mark.map_or(Self::Plain(integer), |mark| Self::Marked(mark, integer)));
        }

        [".", fraction, exponent].into_iter().try_for_each(|part| plain.push(part))?;
        let value = plain.as_str()?.parse().ok().filter(|value: &f64| value.is_finite())?;
        let may_be_grouped = leads_group(whole) && fraction.len() == 3 && exponent.is_empty();
        Some(mark.map_or(Self::Plain(Numeric::Double(value)), |mark| Self::fraction(mark, value, may_be_grouped)))
    }
}

/// The last point or comma, unless it occurs twice and so separates thousands.
fn only_possible_mark(mantissa: &str) -> Option<Mark> {
    let mut marks = mantissa.bytes().rev().filter(|byte| matches!(byte, b'.' | b','));
    let last = marks.next()?;
    let mark = if last == b'.' { Mark::Point } else { Mark::Comma };
    Some(if marks.next() == Some(last) { mark.other() } else { mark })
}

fn leads_group(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && !digits.starts_with('0')
}

/// A number as Rust parses it, put together without allocating.
struct Ascii {
    bytes: [u8; 64],
    length: usize,
}

impl Default for Ascii {
    fn default() -> Self {
        Self { bytes: [0; 64], length: 0 }
    }
}

impl Ascii {
    fn push(&mut self, text: &str) -> Option<()> {
        self.bytes.get_mut(self.length..self.length + text.len())?.copy_from_slice(text.as_bytes());
        self.length += text.len();
        Some(())
    }

    /// Adds digits, which may come in groups of three with one kind of separator.
    fn push_ungrouped(&mut self, whole: &str) -> Option<()> {
        let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else { return self.push(whole) };
        if !".,'’ \u{a0}\u{202f}\u{2009}".contains(separator) {
            return None;
        }
        whole.split(separator).enumerate().try_for_each(|(position, group)| {
            let fits = if position == 0 { leads_group(group) } else { group.len() == 3 };
            if fits && group.bytes().all(|byte| byte.is_ascii_digit()) { self.push(group) } else { None }
        })
    }

    fn as_str(&self) -> Option<&str> {
        str::from_utf8(self.bytes.get(..self.length)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::{Mark::*, Number::*, Numeric::*, *};

    #[test]
    fn a_number_says_which_marks_it_allows() {
        for (text, expected) in [
            ("-9223372036854775808", Plain(Integer(i64::MIN))),
            ("1 234", Plain(Integer(1234))),
            ("2E3", Plain(Double(2000.0))),
            ("0.125", Marked(Point, Double(0.125))),
            ("1234,567", Marked(Comma, Double(1234.567))),
            ("−9.892,75", Marked(Comma, Double(-9892.75))),
            ("1'234.5-", Marked(Point, Double(-1234.5))),
            ("1\u{a0}234,5", Marked(Comma, Double(1234.5))),
            ("1,234,567", Marked(Point, Integer(1_234_567))),
            ("1,250e-1", Marked(Comma, Double(0.125))),
            ("-1.234", Either(Point, -1.234)),
            ("12,000", Either(Comma, 12.0)),
        ] {
            assert_eq!(Number::read(text), Some(expected), "{text}");
        }
        assert_eq!(Either(Point, -1.001).with(Comma), Integer(-1001));
    }

    #[test]
    fn near_misses_are_not_numbers() {
        for text in ["", "-", ".", ",", "1.2.3", "01.03.2023", "1,23.4", "12 kW", "1e", "--1", "9223372036854775808"] {
            assert_eq!(Number::read(text), None, "{text}");
        }
    }
}
