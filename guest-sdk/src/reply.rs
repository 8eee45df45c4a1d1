use std::mem;

use crate::model::{Applied, Table};
use crate::{Layout, Row};

/// Long texts end a chunk early, so that memory use stays flat.
const CHUNK_TEXT_BYTES: usize = 1 << 20;

/// Where `get_range` writes its answer.
pub struct Reply<'a> {
    sink: &'a mut dyn FnMut(Table),
    /// What the connector did beyond reading the window. Leaving it alone is always right: Atlas does the rest.
    pub applied: Applied,
}

impl<'a> Reply<'a> {
    /// Chunks of this size stay in the processor's cache on their way to the host.
    pub const CHUNK_ROWS: usize = 4096;

    /// A reply that hands each chunk to `sink`.
    pub fn new(sink: &'a mut dyn FnMut(Table)) -> Self {
        Self { sink, applied: Applied::default() }
    }

    /// A writer for rows whose types are known at compile time.
    pub fn rows<R: Row>(&mut self, layout: Layout<R>) -> RowWriter<'_, R> {
        RowWriter { sink: self.sink, layout, buffers: R::buffers(Self::CHUNK_ROWS), rows: 0, text_bytes: 0 }
    }

    /// Adds rows that are already in columns. [`Self::CHUNK_ROWS`] at a time is fastest.
    pub fn write(&mut self, chunk: Table) {
        (self.sink)(chunk);
    }
}

/// Takes rows one at a time and sends them in chunks. Dropping it sends the last.
pub struct RowWriter<'a, R: Row> {
    sink: &'a mut dyn FnMut(Table),
    layout: Layout<R>,
    buffers: R::Buffers,
    rows: usize,
    text_bytes: usize,
}

impl<R: Row> RowWriter<'_, R> {
    /// Adds a row.
    #[inline]
    pub fn push(&mut self, row: R) {
        self.text_bytes += row.push_to(&mut self.buffers);
        self.rows += 1;
        if self.rows == Reply::CHUNK_ROWS || self.text_bytes >= CHUNK_TEXT_BYTES {
            self.flush(Reply::CHUNK_ROWS);
        }
    }

    #[cold]
    fn flush(&mut self, next_capacity: usize) {
        let full = mem::replace(&mut self.buffers, R::buffers(0));
        (self.sink)(self.layout.finish(full));
        // Allocating only now reuses the memory just freed. In a fresh instance, new memory costs page faults.
        self.buffers = R::buffers(next_capacity);
        (self.rows, self.text_bytes) = (0, 0);
    }
}

impl<R: Row> Extend<R> for RowWriter<'_, R> {
    fn extend<I: IntoIterator<Item = R>>(&mut self, rows: I) {
        rows.into_iter().for_each(|row| self.push(row));
    }
}

impl<R: Row> Drop for RowWriter<'_, R> {
    fn drop(&mut self) {
        if self.rows > 0 {
            self.flush(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Column;

    fn chunks<R: Row>(layout: Layout<R>, rows: impl IntoIterator<Item = R>) -> Vec<Table> {
        let mut chunks = Vec::new();
        Reply::new(&mut |chunk| chunks.push(chunk)).rows(layout).extend(rows);
        chunks
    }

    #[test]
    fn nulls_keep_their_rows_across_chunks() {
        let cell = |row: i32| (row != 1 && row != 4096).then_some(row);
        let chunks = chunks(Layout::rowset(["N"]), (0..4098).map(|row| (cell(row),)));
        let expected =
            [0..4096, 4096..4098].map(|rows| Table::new(vec![Column::nullable("N", rows.map(cell))]).unwrap());
        assert_eq!(chunks, expected);
    }

    #[test]
    fn long_texts_end_a_chunk_early() {
        let chunks = chunks(Layout::rowset(["Text"]), (0..5).map(|_| ("x".repeat(CHUNK_TEXT_BYTES / 2),)));
        assert_eq!(chunks.iter().map(Table::len).collect::<Vec<_>>(), [2, 2, 1]);
    }
}
