use std::collections::HashSet;
use std::sync::Arc;

use bulkhead_model::Table;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;

/// About a second of 100,000 single values.
const BUDGET_BYTES: usize = 48 << 20;

/// One reader's live values, waiting to be taken. When the reader falls too far behind, only the newest value of each
/// subscription is kept, and the rest are counted as dropped.
pub struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    pub(super) metrics: Arc<Metrics>,
}

struct Queue {
    items: Vec<Item>,
    bytes: usize,
    /// Above the budget only if the newest values alone exceed half of it.
    limit: usize,
}

/// What a subscription is known by, and whether it is still wanted.
pub(super) struct Address {
    pub(super) id: String,
    pub(super) stop: CancellationToken,
}

/// Something for one subscription.
pub struct Item {
    to: Arc<Address>,
    /// What it is.
    pub update: Update,
}

/// What a subscription gets.
#[derive(Clone, Debug, PartialEq)]
pub enum Update {
    /// New values.
    Rows(Arc<Table>),
    /// It has ended, for this reason.
    Faulted(String),
}

impl Item {
    /// The subscription's id, unless it has been stopped meanwhile.
    pub fn subscription(&self) -> Option<&str> {
        (!self.to.stop.is_cancelled()).then_some(&self.to.id)
    }

    fn size(&self) -> usize {
        const PER_COLUMN: usize = 128;
        size_of::<Self>()
            + match &self.update {
                Update::Rows(rows) => rows.memory_size() + rows.columns().len() * PER_COLUMN,
                Update::Faulted(reason) => reason.len(),
            }
    }
}

impl Outbox {
    pub(crate) fn new(metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            queue: Mutex::new(Queue { items: Vec::new(), bytes: 0, limit: BUDGET_BYTES }),
            filled: Notify::new(),
            metrics,
        })
    }

    pub(super) fn push(&self, to: &Arc<Address>, update: Update) {
        if let Update::Rows(rows) = &update {
            self.metrics.live_rows.inc_by(rows.len() as u64);
        }
        let mut queue = self.queue.lock();
        let before = queue.bytes;
        queue.bytes += queue.items.push_mut(Item { to: to.clone(), update }).size();
        if queue.bytes > queue.limit {
            self.metrics.live_dropped_rows.inc_by(queue.keep_only_the_newest());
        }
        self.metrics.live_queue_bytes.inc_by(queue.bytes as i64 - before as i64);
        drop(queue);
        self.filled.notify_one();
    }

    /// Waits until there is something, and takes all of it in order. Cancelling this loses nothing.
    pub async fn take(&self) -> Vec<Item> {
        while self.queue.lock().items.is_empty() {
            self.filled.notified().await;
        }
        let mut queue = self.queue.lock();
        self.metrics.live_queue_bytes.dec_by(queue.bytes as i64);
        (queue.bytes, queue.limit) = (0, BUDGET_BYTES);
        std::mem::take(&mut queue.items)
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        self.metrics.live_queue_bytes.dec_by(self.queue.get_mut().bytes as i64);
    }
}

impl Queue {
    /// Returns the number of rows dropped.
    fn keep_only_the_newest(&mut self) -> u64 {
        let (mut seen, mut dropped) = (HashSet::new(), 0);
        self.items.reverse();
        self.items.retain_mut(|item| {
            let wanted = item.subscription().is_some();
            let Update::Rows(rows) = &mut item.update else { return wanted };
            let is_newest = wanted && seen.insert(Arc::as_ptr(&item.to));
            dropped += rows.len().saturating_sub(is_newest.into()) as u64;
            if is_newest && rows.len() > 1 {
                *rows = rows.last_row().into();
            }
            is_newest
        });
        self.items.reverse();
        self.bytes = self.items.iter().map(Item::size).sum();
        self.limit = BUDGET_BYTES.max(2 * self.bytes);
        dropped
    }
}

#[cfg(test)]
mod tests {
    use bulkhead_model::Column;

    use super::*;

    fn rows(values: impl IntoIterator<Item = i64>) -> Update {
        Update::Rows(Table::new(vec![Column::new("N", values.into_iter().collect::<Vec<_>>())]).unwrap().into())
    }

    #[tokio::test]
    async fn a_slow_reader_gets_the_newest_value_of_each_subscription() {
        let outbox = Outbox::new(Metrics::new().into());
        let [quiet, busy] =
            ["quiet", "busy"].map(|id| Arc::new(Address { id: id.into(), stop: CancellationToken::new() }));
        let flood = (BUDGET_BYTES / size_of::<i64>()) as i64;
        outbox.push(&quiet, rows([1, 2]));
        outbox.push(&quiet, Update::Faulted("down".into()));
        outbox.push(&busy, rows([-1]));
        assert_eq!(outbox.metrics.live_dropped_rows.get(), 0);
        outbox.push(&busy, rows(0..flood));

        let taken = outbox.take().await;
        let taken: Vec<_> = taken.iter().map(|item| (item.subscription().unwrap(), item.update.clone())).collect();
        assert_eq!(
            taken,
            [("quiet", rows([2])), ("quiet", Update::Faulted("down".into())), ("busy", rows([flood - 1]))]
        );
        assert_eq!(outbox.metrics.live_dropped_rows.get(), flood as u64 + 1);
        assert_eq!(outbox.metrics.live_queue_bytes.get(), 0);
    }
}
