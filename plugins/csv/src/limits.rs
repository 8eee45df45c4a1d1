//! What a file may not exceed. `docs/csv.md` states the same figures.

pub(crate) const FILE_BYTES: u64 = 4 << 30;
/// Of UTF-8, for a row with any line breaks inside its quotes.
pub(crate) const LINE_BYTES: usize = 256 << 10;
pub(crate) const COLUMNS: usize = 4096;
pub(crate) const TAGS: usize = 50_000;
pub(crate) const TAG_BYTES: usize = 256;
/// How much of a file is read at once. The longest line fits, in any encoding.
pub(crate) const CHUNK_BYTES: usize = 4 * LINE_BYTES;
