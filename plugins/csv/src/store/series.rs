//! A series, as blocks of samples. Each block is sorted, but blocks may overlap: a file that is out of order is sorted
//! only as far as memory allows, and reading merges the rest. Of equal times, the earlier block's comes first.
//!
//! A sample is the ticks since the one before it in its block, its cell and its quality.

use std::{fmt, mem, ops::Range};

use bulkhead_sdk::model::{Ticks, Window};
use bulkhead_sdk::{Result, index};
use serde::{Deserialize, Serialize};

use super::{FileId, block, push, take};
use crate::cell::Cell;

const BLOCK_SAMPLES: usize = 4096;
/// Long texts end a block early.
const BLOCK_BYTES: usize = 256 << 10;
/// A last block smaller than this is written again with what follows, so that a logger's many small appends do not
/// each leave a block.
const SMALL_BLOCK_BYTES: usize = 16 << 10;
/// What all of a file's series may hold back for sorting. Vectors may take up to twice as much.
const SORTING_BYTES: usize = 56 << 20;

/// The first and last time of some samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) first: Ticks,
    pub(crate) last: Ticks,
}

impl Span {
    #[inline]
    pub(crate) fn widen(span: &mut Option<Self>, time: Ticks) {
        let Self { first, last } = span.unwrap_or(Self { first: time, last: time });
        *span = Some(Self { first: first.min(time), last: last.max(time) });
    }

    /// Those of `items` that reach into the window, and the one that ends last before it, in their order.
    pub(super) fn relevant<T>(items: impl Iterator<Item = (Self, T)>, window: Window) -> Vec<(Self, T)> {
        let (mut found, mut leading) = (Vec::new(), None::<(usize, (Self, T))>);
        for (span, item) in items.filter(|(span, _)| span.first <= window.end) {
            if span.last >= window.start {
                found.push((span, item));
            } else if leading.as_ref().is_none_or(|(_, (best, _))| span.last >= best.last) {
                leading = Some((found.len(), (span, item)));
            }
        }
        if let Some((place, item)) = leading {
            found.insert(place, item);
        }
        found
    }
}

/// One column or tag of one file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SeriesId(pub(crate) FileId, pub(crate) usize);

impl SeriesId {
    pub(super) fn block_key(self, number: usize) -> String {
        format!("{self}/{number}")
    }
}

impl fmt::Display for SeriesId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0, self.1)
    }
}

/// The span of each block. Every range call scans it, so it has a fixed width and needs no decoding.
pub(super) struct Directory(Vec<u8>);

impl Directory {
    pub(super) fn load(series: SeriesId) -> Result<Self> {
        Ok(Self(index::get(&series.to_string())?.unwrap_or_default()))
    }

    pub(super) fn spans(&self) -> impl DoubleEndedIterator<Item = Span> + ExactSizeIterator {
        let ticks = |bytes: &[u8; 8]| Ticks(i64::from_le_bytes(*bytes));
        self.0
            .as_chunks()
            .0
            .as_chunks()
            .0
            .iter()
            .map(move |[first, last]| Span { first: ticks(first), last: ticks(last) })
    }

    fn push(&mut self, span: Span) {
        self.0.extend([span.first, span.last].into_iter().flat_map(|time| time.0.to_le_bytes()));
    }

    fn pop(&mut self) {
        self.0.truncate(self.0.len().saturating_sub(2 * size_of::<Ticks>()));
    }
}

/// Adds samples to the series of one file.
pub(crate) struct SeriesWriter {
    file: FileId,
    open: Vec<Option<OpenSeries>>,
    held_bytes: usize,
}

impl SeriesWriter {
    pub(crate) fn new(file: FileId) -> Self {
        Self { file, open: Vec::new(), held_bytes: 0 }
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
            self.held_bytes = 0;
            self.open.iter_mut().flatten().try_for_each(OpenSeries::flush)?;
        }
        Ok(())
    }

    pub(crate) fn close(self) -> Result<()> {
        self.open.into_iter().flatten().try_for_each(|mut open| {
            open.flush()?;
            index::put(&open.id.to_string(), &open.directory.0)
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
    id: SeriesId,
    directory: Directory,
    held: Held,
    last_block_may_be_small: bool,
}

impl OpenSeries {
    fn new(id: SeriesId) -> Result<Self> {
        Ok(Self { id, directory: Directory::load(id)?, held: Held::default(), last_block_may_be_small: true })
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
                index::put(&self.id.block_key(self.directory.spans().len()), &block)?;
                self.directory.push(span);
                self.last_block_may_be_small = block.len() < SMALL_BLOCK_BYTES;
                block.clear();
                count = 0;
            }
        }
        Ok(())
    }

    fn take_back_small_block(&mut self) -> Result<()> {
        let last = self.directory.spans().enumerate().next_back().filter(|_| self.last_block_may_be_small);
        let Some((number, Span { first: mut time, .. })) = last else { return Ok(()) };
        let block = block(&self.id.block_key(number))?;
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
