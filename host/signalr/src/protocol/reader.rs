//! Reads the fields of a MessagePack envelope, and steps over the values that it carries.

use bytes::Bytes;
use rmp::{Marker, decode};

use super::ProtocolError::{self, Malformed};

/// Each method takes a description of the field, for the error if something else is there.
pub(super) struct Reader<'a> {
    body: &'a Bytes,
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    pub(super) fn new(body: &'a Bytes) -> Self {
        Self { body, rest: body }
    }

    pub(super) fn array_len(&mut self, what: &'static str) -> Result<u32, ProtocolError> {
        decode::read_array_len(&mut self.rest).map_err(|_| Malformed(what))
    }

    pub(super) fn integer(&mut self, what: &'static str) -> Result<u32, ProtocolError> {
        decode::read_int(&mut self.rest).map_err(|_| Malformed(what))
    }

    pub(super) fn boolean(&mut self, what: &'static str) -> Result<bool, ProtocolError> {
        decode::read_bool(&mut self.rest).map_err(|_| Malformed(what))
    }

    pub(super) fn string(&mut self, what: &'static str) -> Result<String, ProtocolError> {
        let (text, rest) = decode::read_str_from_slice(self.rest).map_err(|_| Malformed(what))?;
        self.rest = rest;
        Ok(text.to_owned())
    }

    pub(super) fn optional_string(&mut self, what: &'static str) -> Result<Option<String>, ProtocolError> {
        match self.rest.strip_prefix(&[Marker::Null.to_u8()]) {
            Some(rest) => {
                self.rest = rest;
                Ok(None)
            }
            None => self.string(what).map(Some),
        }
    }

    pub(super) fn skip_map(&mut self, what: &'static str) -> Result<(), ProtocolError> {
        let entries = decode::read_map_len(&mut self.rest).map_err(|_| Malformed(what))?;
        self.skip(2 * u64::from(entries)).ok_or(Malformed(what))
    }

    /// The next value, whatever it is, without copying it.
    pub(super) fn raw(&mut self, what: &'static str) -> Result<Bytes, ProtocolError> {
        let start = self.position();
        self.skip(1).ok_or(Malformed(what))?;
        Ok(self.body.slice(start..self.position()))
    }

    fn position(&self) -> usize {
        self.body.len() - self.rest.len()
    }

    /// A container only adds to the count of values still to come, so depth costs neither stack nor memory.
    fn skip(&mut self, mut values: u64) -> Option<()> {
        while values > 0 {
            let (bytes, children) = match decode::read_marker(&mut self.rest).ok()? {
                Marker::Null | Marker::True | Marker::False | Marker::FixPos(_) | Marker::FixNeg(_) => (0, 0),
                Marker::U8 | Marker::I8 => (1, 0),
                Marker::U16 | Marker::I16 => (2, 0),
                Marker::U32 | Marker::I32 | Marker::F32 => (4, 0),
                Marker::U64 | Marker::I64 | Marker::F64 => (8, 0),
                Marker::FixStr(len) => (len.into(), 0),
                Marker::Str8 | Marker::Bin8 => (self.length(1)?, 0),
                Marker::Str16 | Marker::Bin16 => (self.length(2)?, 0),
                Marker::Str32 | Marker::Bin32 => (self.length(4)?, 0),
                // An extension has a type byte before its data.
                Marker::FixExt1 => (1 + 1, 0),
                Marker::FixExt2 => (1 + 2, 0),
                Marker::FixExt4 => (1 + 4, 0),
                Marker::FixExt8 => (1 + 8, 0),
                Marker::FixExt16 => (1 + 16, 0),
                Marker::Ext8 => (1 + self.length(1)?, 0),
                Marker::Ext16 => (1 + self.length(2)?, 0),
                Marker::Ext32 => (1 + self.length(4)?, 0),
                Marker::FixArray(len) => (0, len.into()),
                Marker::Array16 => (0, self.length(2)?),
                Marker::Array32 => (0, self.length(4)?),
                Marker::FixMap(len) => (0, 2 * u64::from(len)),
                Marker::Map16 => (0, 2 * self.length(2)?),
                Marker::Map32 => (0, 2 * self.length(4)?),
                Marker::Reserved => return None,
            };
            self.rest.split_off(..usize::try_from(bytes).ok()?)?;
            values = (values - 1).checked_add(children)?;
        }
        Some(())
    }

    fn length(&mut self, width: usize) -> Option<u64> {
        Some(self.rest.split_off(..width)?.iter().fold(0, |length, &byte| length << 8 | u64::from(byte)))
    }
}
