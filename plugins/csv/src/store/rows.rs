//! A file's rows in file order. A block is whole rows, cell after cell.

use bulkhead_sdk::{Result, index};
use serde::{Deserialize, Serialize};

use super::{FileId, block, push, take};
use crate::cell::Cell;

const BLOCK_BYTES: usize = 64 << 10;

fn key(file: FileId, number: u32) -> String {
    format!("{file}/rows/{number}")
}

pub(crate) struct RowWriter {
    file: FileId,
    full_blocks: u32,
    bytes: Vec<u8>,
}

impl RowWriter {
    /// Continues in the block after the full ones.
    pub(crate) fn open(file: FileId, full_blocks: u32) -> Result<Self> {
        Ok(Self { file, full_blocks, bytes: index::get(&key(file, full_blocks))?.unwrap_or_default() })
    }

    #[inline]
    pub(crate) fn push(&mut self, cell: Cell) -> Result<()> {
        push(&mut self.bytes, &cell)
    }

    #[inline]
    pub(crate) fn end_row(&mut self) -> Result<()> {
        if self.bytes.len() >= BLOCK_BYTES {
            index::put(&key(self.file, self.full_blocks), &self.bytes)?;
            self.full_blocks += 1;
            self.bytes.clear();
        }
        Ok(())
    }

    /// Returns the number of full blocks.
    pub(crate) fn close(self) -> Result<u32> {
        index::put(&key(self.file, self.full_blocks), &self.bytes)?;
        Ok(self.full_blocks)
    }
}

/// One file's share of a rowset.
#[derive(Serialize, Deserialize)]
pub(crate) struct RowsPart {
    pub(crate) file: FileId,
    pub(crate) full_blocks: u32,
    /// For each of the file's columns, its place in the rowset.
    pub(crate) places: Vec<Option<usize>>,
}

impl RowsPart {
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Result<Vec<u8>>> {
        (0..=self.full_blocks).map(|number| block(&key(self.file, number)))
    }

    /// A block's cells, for each of the rowset's `width` columns. Those that the file lacks stay empty.
    pub(crate) fn columns<'a>(&self, mut block: &'a [u8], width: usize) -> Result<Vec<Vec<Cell<'a>>>> {
        let mut columns = vec![Vec::new(); width];
        for place in self.places.iter().cycle() {
            if block.is_empty() {
                break;
            }
            let cell = take(&mut block)?;
            if let Some(column) = place.and_then(|place| columns.get_mut(place)) {
                column.push(cell);
            }
        }
        Ok(columns)
    }
}
