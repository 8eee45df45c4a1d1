//! Live values, from a connector to whoever subscribes.
//!
//! Each followed path is one *topic*, however many subscribe to it. A task feeds the topic, either from the
//! connector's live instance (`pusher`) or by polling `get-range` (`poller`), and carries on across reloads. The topic
//! applies each subscriber's filter and puts the rows in that subscriber's [`Outbox`].

mod follower;
mod outbox;
mod poller;
mod pusher;
mod topic;

use bulkhead_sandbox::Fault;
pub use outbox::{Item, Outbox, Update};
pub(crate) use pusher::Pusher;
pub use topic::Feed;
pub(crate) use topic::Topics;

/// Why a path gives no live values, or no more.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ended {
    /// Nothing is at this path.
    #[error("the path is not served")]
    NotServed,
    /// Something failed. Subscribing again may work.
    #[error(transparent)]
    Faulted(#[from] Fault),
}
