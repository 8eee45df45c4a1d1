use bytes::Bytes;

use crate::{
    DecodeError, Problem, Profile,
    msgpack::{self, Reader, Writer},
};

/// The most that a compressed record may grow to. It equals the host's default limit on a message.
const MAX_DECOMPRESSED_SIZE: usize = 64 << 20;

/// An argument or a result, for [`Profile::encode`] and [`Profile::decode`].
pub trait Record: Sized {
    #[doc(hidden)]
    fn write(&self, writer: &mut Writer<'_>);
    #[doc(hidden)]
    fn read(reader: &mut Reader<'_>) -> Result<Self, Problem>;
}

impl Profile {
    /// The record as one MessagePack value.
    pub fn encode(&self, record: &impl Record) -> Bytes {
        Writer::collect(self, |writer| record.write(writer))
    }

    /// Reads one MessagePack value, plain or LZ4-compressed, as leniently as .NET does: integers may have any width,
    /// missing trailing fields are nil, and extra ones are skipped.
    pub fn decode<T: Record>(&self, bytes: &[u8]) -> Result<T, DecodeError> {
        let plain = msgpack::decompress(bytes, MAX_DECOMPRESSED_SIZE).map_err(|why| DecodeError::new(why, bytes))?;
        Reader::new(self, &plain)
            .and_then(|mut reader| T::read(&mut reader))
            .map_err(|why| DecodeError::new(why, &plain))
    }
}
