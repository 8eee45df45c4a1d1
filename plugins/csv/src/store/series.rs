//! A series, as blocks of samples. Each block is sorted, but blocks may overlap, since joined files and late rows do.
//! Reading merges them, and of equal times gives the earlier block's first.
//!
//! A sample is the ticks since the one before it in its block, its cell and its quality.

use std::{mem, ops::Range};

use bulkhead_sdk::model::{Ticks, Window};
use bulkhead_sdk::{Result, index};

use super::directory::{Directory, SeriesId, Span};
use super::{FileId, block, merge, push, take};
use crate::cell::Cell;

const BLOCK_SAMPLES: usize = 4096;
/// Long texts end a block early.
const BLOCK_BYTES: usize = 256 << 10;
/// A last block smaller than this is written again with what follows, so that a logger's many small appends do not
/// each leave a block.
const SMALL_BLOCK_BYTES: usize = 16 << 10;
/// What all of a file's series may hold back for sorting. Growing vectors can take three times as much.
const SORTING_BYTES: usize = 32 << 20;

/// Adds samples to the series of one file.
pub(crate) struct SeriesWriter {
    file: FileId,
    open: Vec<Option<OpenSeries>>,
    held_bytes: usize,
    /// Whether there was too much to sort at once.
    has_spilled: bool,
}

impl SeriesWriter {
    pub(crate) fn new(file: FileId) -> Self {
        Self { file, open: Vec::new(), held_bytes: 0, has_spilled: false }
    }

    #[inline]
    pub(crate) fn push(&mut self, series: usize, time: Ticks, cell: Cell, quality: i32) -> Result<()> {
        if self.open.len() <= series {
            self.open.resize_with(series + 1, || None);
        }
        let Some(slot) = self.open.get_mut(series) else { return Ok(()) };
        let open = match slot {
            Some(open) => open,
            None => slot.insert(OpenSeries::new(SeriesId(self.file, series))?),
        };
        self.held_bytes += open.held.push(time, cell, quality)?;
        // Samples that come in order gain nothing by waiting.
        if open.held.samples.len() == BLOCK_SAMPLES && open.held.samples.is_sorted_by_key(|(time, _)| *time) {
            self.held_bytes -= open.held.size();
            open.flush()?;
        }
        if self.held_bytes > SORTING_BYTES {
            (self.held_bytes, self.has_spilled) = (0, true);
            self.open.iter_mut().flatten().try_for_each(OpenSeries::flush)?;
        }
        Ok(())
    }

    pub(crate) fn close(self) -> Result<()> {
        self.open.into_iter().flatten().try_for_each(|mut open| {
            open.flush()?;
            if self.has_spilled && open.directory.is_tangled() {
                open.untangle()?;
            }
            open.directory.save()
        })
    }
}

/// Samples that are not written yet: each one's time, and where its encoded cell and quality are.
#[derive(Default)]
struct Held {
    samples: Vec<(Ticks, Range<u32>)>,
    bytes: Vec<u8>,
}

impl Held {
    /// Returns the memory that this took.
    #[inline]
    fn push(&mut self, time: Ticks, cell: Cell, quality: i32) -> Result<usize> {
        let (size, start) = (self.size(), self.bytes.len() as u32);
        push(&mut self.bytes, &(cell, quality))?;
        self.samples.push((time, start..self.bytes.len() as u32));
        Ok(self.size() - size)
    }

    fn size(&self) -> usize {
        size_of_val(self.samples.as_slice()) + self.bytes.len()
    }
}

struct OpenSeries {
    directory: Directory,
    held: Held,
    last_block_may_be_small: bool,
}

impl OpenSeries {
    fn new(id: SeriesId) -> Result<Self> {
        Ok(Self { directory: Directory::load(id)?, held: Held::default(), last_block_may_be_small: true })
    }

    fn flush(&mut self) -> Result<()> {
        if self.held.samples.is_empty() {
            return Ok(());
        }
        self.take_back_small_block()?;
        let Held { mut samples, bytes } = mem::take(&mut self.held);
        samples.sort_by_key(|(time, _)| *time);
        let (mut block, mut span, mut count) = (Vec::new(), None::<Span>, 0);
        for (position, (time, range)) in samples.iter().enumerate() {
            push(&mut block, &span.map_or(0, |span| time.0.abs_diff(span.last.0)))?;
            block.extend_from_slice(bytes.get(range.start as usize..range.end as usize).unwrap_or_default());
            Span::widen(&mut span, *time);
            count += 1;
            let is_full = count == BLOCK_SAMPLES || block.len() >= BLOCK_BYTES;
            if let Some(span) = span.take_if(|_| is_full || position + 1 == samples.len()) {
                index::put(&self.directory.push(span), &block)?;
                self.last_block_may_be_small = block.len() < SMALL_BLOCK_BYTES;
                block.clear();
                count = 0;
            }
        }
        Ok(())
    }

    /// Merges the sorted runs of a large file that is out of order, so that range calls need not.
    fn untangle(&mut self) -> Result<()> {
        let next = self.directory.next_edition();
        let tangled = mem::replace(&mut self.directory, next);
        merge::blocks(tangled.blocks(Window::ALL), Ticks::MAX, |time, cell, quality| {
            self.held.push(time, cell, quality)?;
            let is_full = self.held.samples.len() == BLOCK_SAMPLES || self.held.bytes.len() >= BLOCK_BYTES;
            if is_full { self.flush() } else { Ok(()) }
        })?;
        self.flush()?;
        tangled.remove_blocks()
    }

    fn take_back_small_block(&mut self) -> Result<()> {
        let last = self.directory.last().filter(|_| self.last_block_may_be_small);
        let Some((Span { first: mut time, .. }, key)) = last else { return Ok(()) };
        let block = block(&key)?;
        if block.len() < SMALL_BLOCK_BYTES {
            let (mut rest, newer) = (block.as_slice(), self.held.samples.len());
            while !rest.is_empty() {
                let (cell, quality);
                (time, cell, quality) = take_sample(&mut rest, time)?;
                self.held.push(time, cell, quality)?;
            }
            self.held.samples.rotate_left(newer);
            self.directory.pop();
        }
        Ok(())
    }
}

/// The sample that follows the one at `previous`.
#[inline]
pub(super) fn take_sample<'a>(block: &mut &'a [u8], previous: Ticks) -> Result<(Ticks, Cell<'a>, i32)> {
    let (step, cell, quality) = take(block)?;
    Ok((Ticks(previous.0.saturating_add_unsigned(step)), cell, quality))
}
