//! Reads a window of a series from blocks that may overlap, holding only those that overlap at any one time.

use std::{cmp::Reverse, collections::BinaryHeap};

use bulkhead_sdk::Result;
use bulkhead_sdk::model::{Ticks, Window};

use super::block;
use super::directory::{Directory, SeriesId, Span};
use super::series::take_sample;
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
    let mut needed = Vec::new();
    for (_, series) in Span::relevant(parts.into_iter(), window) {
        needed.extend(Directory::load(series)?.blocks(window));
    }
    blocks(needed.into_iter(), window.end, |time, cell, quality| {
        visit(time, cell, quality);
        Ok(())
    })
}

/// Visits the samples of `blocks`, which are in file order, up to the time `end`.
pub(super) fn blocks(
    blocks: impl Iterator<Item = (Span, String)>,
    end: Ticks,
    mut visit: impl FnMut(Ticks, Cell, i32) -> Result<()>,
) -> Result<()> {
    let start = |(rank, (Span { first, .. }, key))| Cursor {
        next: first,
        rank,
        previous: first,
        key,
        block: Vec::new(),
        offset: 0,
    };
    let mut cursors: BinaryHeap<_> = blocks.enumerate().map(start).map(Reverse).collect();
    while let Some(Reverse(mut cursor)) = cursors.pop() {
        if cursor.block.is_empty() {
            cursor.block = block(&cursor.key)?;
        }
        let rival = cursors.peek().map_or((Ticks::MAX, usize::MAX), |Reverse(rival)| (rival.next, rival.rank));
        let mut rest = cursor.block.get(cursor.offset..).unwrap_or_default();
        while !rest.is_empty() {
            let offset = cursor.block.len() - rest.len();
            let (time, cell, quality) = take_sample(&mut rest, cursor.previous)?;
            if time > end {
                break;
            } else if (time, cursor.rank) > rival {
                cursors.push(Reverse(Cursor { next: time, offset, ..cursor }));
                break;
            }
            visit(time, cell, quality)?;
            cursor.previous = time;
        }
    }
    Ok(())
}
