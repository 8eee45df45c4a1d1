//! Qualities, on OPC's scale, which Atlas uses.

use std::collections::BTreeMap;

use super::Number;
use crate::{Kind, Value};

/// The OPC quality of a sound value.
pub const GOOD: i32 = 192;
/// The OPC quality of a value that may or may not be sound.
pub const UNCERTAIN: i32 = 64;
/// The OPC quality of a value that cannot be trusted.
pub const BAD: i32 = 0;

/// Any ending may follow, as in `BadNotConnected`.
const WORDS: [(&str, i32); 5] =
    [("good", GOOD), ("ok", GOOD), ("uncertain", UNCERTAIN), ("questionable", UNCERTAIN), ("bad", BAD)];

/// The quality that a value stands for: a number as it is, a word as in [`of_text`], or true for good and false for bad.
pub fn of(value: &Value<'_>) -> Option<i32> {
    let of_flag = |is_good| if is_good { GOOD } else { BAD };
    match value {
        Value::Bool(flag) => Some(of_flag(*flag)),
        Value::String(text) => {
            let text = text.trim();
            of_text(text).or_else(|| text.to_ascii_lowercase().parse().ok().map(of_flag))
        }
        number => match number.clone().into_kind(Kind::Int)? {
            Value::Int(quality) => quality.try_into().ok(),
            _ => None,
        },
    }
}

/// The quality that a text stands for: a whole number as it is, or a word such as `Good`, `OK`, `Uncertain` or `Bad`.
pub fn of_text(text: &str) -> Option<i32> {
    let starts_with = |word: &str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    match Number::read(text) {
        Some(number) => of(&number.as_written().into()),
        None => WORDS.iter().find(|(word, _)| starts_with(word)).map(|&(_, quality)| quality),
    }
}

/// The quality of an OPC UA status code, whose top two bits tell it.
pub fn of_status_code(code: u32) -> i32 {
    match code >> 30 {
        0b00 => GOOD,
        0b01 => UNCERTAIN,
        _ => BAD,
    }
}

/// What a source's own qualities mean on OPC's scale, as the setting `qualities` gives it: `{ 1 = 192, fair = 64 }`.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(transparent)]
pub struct Scale(pub BTreeMap<String, i32>);

/// Why a quality may have been misread. Each reads as the rest of a sentence that starts with the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    /// No OPC server sends 1 to 3, but a scale on which 1 is good does.
    #[error("is bad on OPC's scale; say what it means in `qualities`")]
    OtherScale,
    /// It is no number, and no word that [`of_text`] knows.
    #[error("is no known quality and counts as uncertain; say what it means in `qualities`")]
    Unknown,
}

impl Scale {
    /// What the scale says of `value`, or else the usual reading of it. A number is an OPC UA status code if the caller
    /// knows that it `is_status_code`, or if it is too large for anything else.
    pub fn read(&self, value: &Value<'_>, is_status_code: bool) -> (i32, Option<Doubt>) {
        if !self.0.is_empty() {
            let text = value.to_string();
            if let Some((_, &quality)) = self.0.iter().find(|(own, _)| own.eq_ignore_ascii_case(text.trim())) {
                return (quality, None);
            }
        }
        if let Some(code) = status_code(value).filter(|&code| is_status_code || code > u16::MAX.into()) {
            return (of_status_code(code), None);
        }
        match of(value) {
            Some(odd @ 1..=3) => (odd, Some(Doubt::OtherScale)),
            Some(quality) => (quality, None),
            None => (UNCERTAIN, Some(Doubt::Unknown)),
        }
    }
}

fn status_code(value: &Value<'_>) -> Option<u32> {
    match value {
        Value::Int(code) => u32::try_from(*code).ok(),
        Value::String(text) => match text.trim().strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok(),
            None => text.trim().parse().ok(),
        },
        _ => None,
    }
}

/// `quality`, except that what was good is uncertain.
pub fn doubted(quality: i32) -> i32 {
    if quality & GOOD == GOOD { UNCERTAIN } else { quality }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_words_and_truth_values_are_qualities() {
        let qualities: [(Value<'_>, _); 9] = [
            (216.into(), Some(216)),
            ("64.0".into(), Some(UNCERTAIN)),
            (" GOOD_LOCAL_OVERRIDE".into(), Some(GOOD)),
            ("BadNotConnected".into(), Some(BAD)),
            (true.into(), Some(GOOD)),
            ("False".into(), Some(BAD)),
            (0.5.into(), None),
            ("fair".into(), None),
            (Value::Null, None),
        ];
        for (value, quality) in qualities {
            assert_eq!(of(&value), quality, "{value}");
        }
        assert_eq!([0, 0x4090_0000, 0x8031_0000].map(of_status_code), [GOOD, UNCERTAIN, BAD]);
        assert_eq!([216, 68, 24].map(doubted), [UNCERTAIN, 68, 24]);
    }

    #[test]
    fn a_scale_comes_first_and_what_it_leaves_open_is_doubted() {
        let scale = Scale([("1".into(), GOOD), ("Fair".into(), UNCERTAIN)].into());
        let read = |value: Value<'_>| scale.read(&value, false);
        assert_eq!([read(1.into()), read(" fair".into())], [(GOOD, None), (UNCERTAIN, None)]);
        assert_eq!([read("0x80310000".into()), read(0x4090_0000.into())], [(BAD, None), (UNCERTAIN, None)]);
        assert_eq!(read(2.into()), (2, Some(Doubt::OtherScale)));
        assert_eq!(read("E".into()), (UNCERTAIN, Some(Doubt::Unknown)));
        assert_eq!([read(0.into()), scale.read(&0.into(), true)], [(BAD, None), (GOOD, None)]);
    }
}
