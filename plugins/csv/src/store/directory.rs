//! Where the blocks of a series lie in time.

use std::fmt;

use bulkhead_sdk::model::{Ticks, Window};
use bulkhead_sdk::{Result, index};
use serde::{Deserialize, Serialize};

use super::FileId;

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

    fn length(self) -> u128 {
        self.last.0.abs_diff(self.first.0).into()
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

impl fmt::Display for SeriesId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.0, self.1)
    }
}

/// The span of each block of a series.
pub(super) struct Directory {
    series: SeriesId,
    /// Part of the blocks' keys, so that a series can be written anew while its old blocks are read.
    edition: u8,
    /// Every range call scans these, so they have a fixed width and need no decoding.
    spans: Vec<u8>,
}

impl Directory {
    pub(super) fn load(series: SeriesId) -> Result<Self> {
        let mut spans = index::get(&series.to_string())?.unwrap_or_default();
        Ok(Self { series, edition: spans.pop().unwrap_or(0), spans })
    }

    pub(super) fn save(mut self) -> Result<()> {
        self.spans.push(self.edition);
        index::put(&self.series.to_string(), &self.spans)
    }

    pub(super) fn next_edition(&self) -> Self {
        Self { series: self.series, edition: self.edition.wrapping_add(1), spans: Vec::new() }
    }

    pub(super) fn remove_blocks(self) -> Result<()> {
        index::remove_prefix(&format!("{}/{}/", self.series, self.edition))
    }

    /// The span and key of each block that a window needs.
    pub(super) fn blocks(&self, window: Window) -> impl Iterator<Item = (Span, String)> {
        Span::relevant(self.spans().zip(0..), window).into_iter().map(|(span, number)| (span, self.key(number)))
    }

    pub(super) fn last(&self) -> Option<(Span, String)> {
        self.spans().enumerate().next_back().map(|(number, span)| (span, self.key(number)))
    }

    /// Returns the key for the new block.
    pub(super) fn push(&mut self, span: Span) -> String {
        let key = self.key(self.spans().len());
        self.spans.extend([span.first, span.last].into_iter().flat_map(|time| time.0.to_le_bytes()));
        key
    }

    pub(super) fn pop(&mut self) {
        self.spans.truncate(self.spans.len().saturating_sub(2 * size_of::<Ticks>()));
    }

    /// Whether an instant lies, on average, in more than one and a half blocks.
    pub(super) fn is_tangled(&self) -> bool {
        let mut whole = None;
        self.spans().flat_map(|span| [span.first, span.last]).for_each(|time| Span::widen(&mut whole, time));
        2 * self.spans().map(Span::length).sum::<u128>() > 3 * whole.map_or(0, Span::length)
    }

    fn key(&self, number: usize) -> String {
        format!("{}/{}/{number}", self.series, self.edition)
    }

    fn spans(&self) -> impl DoubleEndedIterator<Item = Span> + ExactSizeIterator {
        let ticks = |bytes: &[u8; 8]| Ticks(i64::from_le_bytes(*bytes));
        let pairs = self.spans.as_chunks().0.as_chunks().0;
        pairs.iter().map(move |[first, last]| Span { first: ticks(first), last: ticks(last) })
    }
}
