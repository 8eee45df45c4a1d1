//! One path's rows: its slices, sorted, counted off, and cut into pieces that are quick to write.

use std::ops::Range;

use bulkhead_model::{Direction, Pushdown, Schema, SortKey, Table};
use bulkhead_runtime::{Scan, Unread};
use bulkhead_sandbox::{Blame, Fault, FaultKind};

use super::Failure;

pub(super) const MAX_SORTED_BYTES: usize = 256 << 20;
const CELLS_PER_PIECE: usize = 32 << 10;

pub(super) struct Reader {
    pub(super) scan: Scan,
    pub(super) path: String,
    /// Until all slices are read, if they do not come in the order asked for.
    sorting: Option<Pushdown>,
    rows: Table,
    unsent: Range<usize>,
    to_skip: usize,
    to_send: usize,
}

impl Reader {
    pub(super) fn new(scan: Scan, path: String, schema: &Schema, Pushdown { sort, skip, limit, .. }: Pushdown) -> Self {
        let is_by_time = |key: &SortKey| {
            key.direction == Direction::Ascending && schema.time_axis.as_ref().is_none_or(|axis| key.field.is(axis))
        };
        let comes_in_order = schema.time_axis.is_none() || sort.first().is_none_or(is_by_time);
        let kept = limit.map(|limit| limit + skip.unwrap_or(0));
        Self {
            sorting: (!comes_in_order).then(|| Pushdown { sort, limit: kept, ..Pushdown::default() }),
            rows: Table::headers(schema),
            unsent: 0..0,
            to_skip: skip.map_or(0, |skip| skip as usize),
            to_send: limit.map_or(usize::MAX, |limit| limit as usize),
            scan,
            path,
        }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Table>, Failure> {
        if self.to_send == 0 || (self.unsent.is_empty() && !self.read_slice().await?) {
            return Ok(None);
        }
        self.to_skip -= self.unsent.by_ref().take(self.to_skip).count();
        let most = CELLS_PER_PIECE.div_ceil(self.rows.columns().len().max(1)).min(self.to_send);
        let piece = Vec::from_iter(self.unsent.by_ref().take(most));
        self.to_send -= piece.len();
        Ok(Some(self.rows.take(&piece)))
    }

    /// Says whether there was anything left to do.
    async fn read_slice(&mut self) -> Result<bool, Failure> {
        let slice = self.scan.next().await.map_err(|why| Failure::Unread { path: self.path.clone(), why })?;
        match (slice, &self.sorting) {
            (None, None) => return Ok(false),
            (Some(slice), None) => self.rows = slice,
            (None, Some(order)) => (self.rows, self.sorting) = (self.rows.apply(order), None),
            (Some(slice), Some(order)) => {
                self.rows.append(slice).map_err(|error| self.misshapen(error))?;
                if order.limit.is_some() {
                    self.rows = self.rows.apply(order);
                }
                return if self.rows.memory_size() > MAX_SORTED_BYTES { Err(Failure::TooMuchToSort) } else { Ok(true) };
            }
        }
        self.unsent = 0..self.rows.len();
        Ok(true)
    }

    pub(super) fn misshapen(&self, error: impl std::fmt::Display) -> Failure {
        let fault = Fault::new(
            Blame::Source,
            FaultKind::Reported,
            format_args!("its columns changed during the read ({error}); try again"),
        );
        Failure::Unread { path: self.path.clone(), why: Unread::Failed(fault) }
    }
}
