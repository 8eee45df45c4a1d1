//! Bytes to lines of text.

use encoding_rs::{DecoderResult, Encoding, UTF_16BE, UTF_16LE};

/// The bytes in one code unit.
pub(crate) fn unit_bytes(encoding: &'static Encoding) -> usize {
    if encoding == UTF_16LE || encoding == UTF_16BE { 2 } else { 1 }
}

/// Splits after the last line end. No supported encoding uses those code units inside another character.
pub(crate) fn split_whole_lines<'a>(encoding: &'static Encoding, bytes: &'a [u8]) -> (&'a [u8], &'a [u8]) {
    let ends_line = |unit: &[u8]| match unit {
        [b'\n' | b'\r'] => true,
        [b'\n' | b'\r', 0] => encoding == UTF_16LE,
        [0, b'\n' | b'\r'] => encoding == UTF_16BE,
        _ => false,
    };
    let unit = unit_bytes(encoding);
    bytes.split_at(bytes.chunks_exact(unit).rposition(ends_line).map_or(0, |last| (last + 1) * unit))
}

/// Appends `bytes` to `text`, up to the first that is malformed. Returns whether none was.
#[must_use]
pub(crate) fn decode(encoding: &'static Encoding, bytes: &[u8], text: &mut String) -> bool {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    text.reserve(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or_default());
    decoder.decode_to_string_without_replacement(bytes, text, true).0 == DecoderResult::InputEmpty
}

/// Counts LF, CRLF and bare CR.
pub(crate) fn line_ends(text: &str) -> u64 {
    let ends = text.bytes().scan(0, |previous, byte| {
        let after_cr = std::mem::replace(previous, byte) == b'\r';
        Some(u64::from(byte == b'\r' || (byte == b'\n' && !after_cr)))
    });
    ends.sum()
}

/// Without the spaces around it, or the NULs, end-of-file marks and byte-order marks that some writers leave.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\x1a' | '\u{feff}')),
    }
}
