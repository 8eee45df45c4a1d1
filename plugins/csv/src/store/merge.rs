//! Reads a window of a series from blocks that may overlap, holding only those that overlap at any one time.

use std::{cmp::Reverse, collections::BinaryHeap};

use bulkhead_sdk::Result;
use bulkhead_sdk::model::{Ticks, Window};

use super::block;
use super::series::{Directory, SeriesId, Span, take_sample};
use crate::cell::Cell;

/// A place in a block. The fields are in the order that merges blocks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Cursor {
    next: Ticks,
    /// The block's place in file order.
    rank: usize,
    previous: Ticks,
    key: String,
    /// Loaded when its turn first comes.
    block: Vec<u8>,
    offset: usize,
}

/// Visits, in time order and then in file order, the samples inside the window and some before it, which include the
/// last one before it.
pub(crate) fn samples(
    parts: Vec<(Span, SeriesId)>,
    window: Window,
    mut visit: impl FnMut(Ticks, Cell, i32),
) -> Result<()> {
    let mut cursors = BinaryHeap::new();
    for (_, series) in Span::relevant(parts.into_iter(), window) {
        for (Span { first, .. }, number) in Span::relevant(Directory::load(series)?.spans().zip(0..), window) {
            let (rank, key) = (cursors.len(), series.block_key(number));
            cursors.push(Reverse(Cursor { next: first, rank, previous: first, key, block: Vec::new(), offset: 0 }));
        }
    }
    while let Some(Reverse(mut cursor)) = cursors.pop() {
        if cursor.block.is_empty() {
            cursor.block = block(&cursor.key)?;
        }
        let rival = cursors.peek().map_or((Ticks::MAX, usize::MAX), |Reverse(rival)| (rival.next, rival.rank));
        let mut rest = cursor.block.get(cursor.offset..).unwrap_or_default();
        while !rest.is_empty() {
            let offset = cursor.block.len() - rest.len();
            let (time, cell, quality) = take_sample(&mut rest, cursor.previous)?;
            if time > window.end {
                break;
            } else if (time, cursor.rank) > rival {
                cursors.push(Reverse(Cursor { next: time, offset, ..cursor }));
                break;
            }
            visit(time, cell, quality);
            cursor.previous = time;
        }
    }
    Ok(())
}
