//! Bounds on queues, counted in bytes.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What queueing a message costs beyond its payload, so that empty ones are bounded too.
const OVERHEAD_BYTES: usize = 512;

/// A message's place in a lane, given back when dropped.
pub(super) type Slot = OwnedSemaphorePermit;

/// The room that one kind of message may take up in a queue. Those who wait for it are served in turn.
#[derive(Debug, Clone)]
pub(super) struct Lane {
    room: Arc<Semaphore>,
    capacity: u32,
}

impl Lane {
    pub(super) fn new(capacity: u32) -> Self {
        Self { room: Arc::new(Semaphore::new(capacity as usize)), capacity }
    }

    /// Waits for room. A message larger than the lane gets all of it.
    #[expect(clippy::expect_used, reason = "the semaphore is private, and nothing closes it")]
    pub(super) async fn reserve(&self, size: usize) -> Slot {
        let cost = u32::try_from(size + OVERHEAD_BYTES).unwrap_or(u32::MAX).min(self.capacity);
        Arc::clone(&self.room).acquire_many_owned(cost).await.expect("never closed")
    }
}
