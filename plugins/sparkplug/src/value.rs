//! A metric's value by its datatype, and its quality.

use bulkhead_sdk::model::Value;
use bulkhead_sdk::{BAD, GOOD, UNCERTAIN, read::quality};
use prost::{Message, bytes::Bytes};

use crate::payload::{Field, PropertySet, PropertyValue};

/// Each element is a series, and one metric may not fill the archive with them.
const MAX_ELEMENTS: usize = 1000;

/// The datatypes, as the schema numbers them.
pub(crate) mod datatype {
    pub(crate) const UNKNOWN: u32 = 0;
    pub(crate) const INT8: u32 = 1;
    pub(crate) const INT16: u32 = 2;
    pub(crate) const INT32: u32 = 3;
    pub(crate) const INT64: u32 = 4;
    pub(crate) const UINT8: u32 = 5;
    pub(crate) const UINT16: u32 = 6;
    pub(crate) const UINT32: u32 = 7;
    pub(crate) const UINT64: u32 = 8;
    pub(crate) const FLOAT: u32 = 9;
    pub(crate) const DOUBLE: u32 = 10;
    pub(crate) const BOOLEAN: u32 = 11;
    pub(crate) const STRING: u32 = 12;
    pub(crate) const DATE_TIME: u32 = 13;
    pub(crate) const TEMPLATE: u32 = 19;
    /// The arrays follow in the order of their elements' types, from `INT8` to `DATE_TIME`.
    pub(crate) const INT8_ARRAY: u32 = 22;
    pub(crate) const DATE_TIME_ARRAY: u32 = 34;
}

use datatype::*;

#[derive(Debug, PartialEq)]
pub(crate) enum Content {
    One(Value<'static>),
    Elements(Vec<Value<'static>>),
}

/// The error is the whole problem.
pub(crate) fn content(field: Field, datatype: u32) -> Result<Content, String> {
    let value = match field {
        Field::Int(_) | Field::Long(_) if datatype == UNKNOWN => {
            return Err(
                "no birth gave its type, without which an integer's sign is open; have the node send one".into()
            );
        }
        // An Int64 in the narrow field can only have come from 32 signed bits.
        Field::Int(bits) if datatype == INT64 => integer(bits.into(), INT32),
        Field::Int(bits) => integer(bits.into(), datatype),
        Field::Long(bits) => integer(bits, datatype),
        Field::Float(number) => f64::from(number).into(),
        Field::Double(number) => number.into(),
        Field::Boolean(flag) => flag.into(),
        Field::String(text) => text.into(),
        Field::Bytes(bytes) if (INT8_ARRAY..=DATE_TIME_ARRAY).contains(&datatype) => {
            return elements(&bytes, datatype - INT8_ARRAY + INT8).map(Content::Elements);
        }
        Field::Bytes(_) | Field::DataSet(_) | Field::Template(_) => {
            return Err("a data set, a file or raw bytes is no series; have the node send plain metrics".into());
        }
    };
    Ok(Content::One(value))
}

/// Publishers extend a sign to 32 bits, to 64 or not at all, so only the type's own width counts.
fn integer(bits: u64, datatype: u32) -> Value<'static> {
    match datatype {
        INT8 => i64::from(bits as i8).into(),
        INT16 => i64::from(bits as i16).into(),
        INT32 => i64::from(bits as i32).into(),
        INT64 => (bits as i64).into(),
        UINT8 => i64::from(bits as u8).into(),
        UINT16 => i64::from(bits as u16).into(),
        UINT32 => i64::from(bits as u32).into(),
        _ => i64::try_from(bits).map_or(Value::Double(bits as f64), Value::Int),
    }
}

/// Numbers are little-endian. Booleans have a count and then bits, highest first. Strings end in a NUL.
fn elements(bytes: &[u8], element: u32) -> Result<Vec<Value<'static>>, String> {
    let malformed = || String::from("its array is cut short; mend the publisher");
    let values: Box<dyn Iterator<Item = Value<'static>>> = match element {
        BOOLEAN => {
            let (count, bits) = bytes.split_first_chunk().ok_or_else(malformed)?;
            let count = u32::from_le_bytes(*count) as usize;
            let bits = bits.get(..count.div_ceil(8)).ok_or_else(malformed)?;
            Box::new(
                bits.iter().flat_map(|byte| (0..8).rev().map(move |bit| (byte >> bit & 1 == 1).into())).take(count),
            )
        }
        STRING => {
            let texts = bytes.split_inclusive(|&byte| byte == 0).map(|text| text.strip_suffix(&[0]).unwrap_or(text));
            Box::new(texts.map(|text| String::from_utf8_lossy(text).into_owned().into()))
        }
        _ => {
            let width = match element {
                INT8 | UINT8 => 1,
                INT16 | UINT16 => 2,
                INT32 | UINT32 | FLOAT => 4,
                INT64 | UINT64 | DOUBLE | DATE_TIME => 8,
                _ => return Err(malformed()),
            };
            if !bytes.len().is_multiple_of(width) {
                return Err(malformed());
            }
            Box::new(bytes.chunks(width).map(move |chunk| number(chunk, element)))
        }
    };
    Some(Vec::from_iter(values.take(MAX_ELEMENTS + 1)))
        .filter(|values| values.len() <= MAX_ELEMENTS)
        .ok_or_else(|| format!("its array has over {MAX_ELEMENTS} elements; have the node split it"))
}

fn number(little_endian: &[u8], datatype: u32) -> Value<'static> {
    let bits = little_endian.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match datatype {
        FLOAT => f64::from(f32::from_bits(bits as u32)).into(),
        DOUBLE => f64::from_bits(bits).into(),
        _ => integer(bits, datatype),
    }
}

/// What the property `Quality` says, if a metric has it.
pub(crate) fn quality(properties: Bytes) -> Option<i32> {
    let PropertySet { keys, values } = PropertySet::decode(properties).ok()?;
    let (_, bytes) = keys.iter().zip(values).find(|(key, _)| key.eq_ignore_ascii_case(b"Quality"))?;
    let PropertyValue { int_value, long_value, string_value } = PropertyValue::decode(bytes).ok()?;
    match int_value.map(u64::from).or(long_value) {
        Some(opc @ ..=255) => Some(opc as i32),
        // Sparkplug's 500 means stale, yet its low byte would read as good.
        Some(_) => Some(BAD),
        None => string_value.map(|word| quality::of_text(&word).filter(|&opc| opc <= GOOD).unwrap_or(UNCERTAIN)),
    }
}

/// The text of the first property that has one of these `names`, in any case.
pub(crate) fn text_property(properties: Bytes, names: &[&str]) -> Option<String> {
    let PropertySet { keys, values } = PropertySet::decode(properties).ok()?;
    let is_wanted = |key: &Bytes| names.iter().any(|name| key.eq_ignore_ascii_case(name.as_bytes()));
    let texts = keys.iter().zip(values).filter(|(key, _)| is_wanted(key));
    texts.filter_map(|(_, bytes)| PropertyValue::decode(bytes).ok()?.string_value).find(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_is_cut_to_its_types_width_whatever_field_it_came_in() {
        for (field, datatype, expected) in [
            (Field::Int(65449), INT16, -87),
            (Field::Int(4_294_967_209), INT16, -87),
            (Field::Int(200), INT8, -56),
            (Field::Int(200), UINT8, 200),
            (Field::Long(u64::MAX), INT32, -1),
            (Field::Long(u64::MAX), INT64, -1),
            (Field::Int(u32::MAX), UINT32, 4_294_967_295),
            (Field::Long(4_294_967_295), UINT32, 4_294_967_295),
        ] {
            assert_eq!(content(field, datatype), Ok(Content::One(Value::Int(expected))));
        }
        assert_eq!(content(Field::Long(u64::MAX), UINT64), Ok(Content::One((u64::MAX as f64).into())));
        assert!(content(Field::Int(65449), UNKNOWN).is_err());
    }

    #[test]
    fn arrays_are_unpacked_and_a_broken_one_is_refused() {
        let read = |bytes: &[u8], element| {
            elements(bytes, element).map(|values| Vec::from_iter(values.iter().map(Value::to_string)).join(" "))
        };
        assert_eq!(read(&[200, 1], UINT8).unwrap(), "200 1");
        assert_eq!(read(&[0xA9, 0xFF], INT16).unwrap(), "-87");
        assert_eq!(read(&1.5_f32.to_le_bytes(), FLOAT).unwrap(), "1.5");
        assert_eq!(read(&[3, 0, 0, 0, 0b1010_0000], BOOLEAN).unwrap(), "true false true");
        assert_eq!(read(b"ab\0c\0", STRING).unwrap(), "ab c");
        assert!(
            read(&[1, 2, 3], INT16).is_err() && read(&[255; 5], BOOLEAN).is_err() && read(&[0; 1001], INT8).is_err()
        );
    }
}
