use std::{
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    task::{Context, Poll},
};

use bulkhead_atlas::{Ack, Status};
use bulkhead_model::{Pushdown, Table};
use futures::{Stream, StreamExt, channel::mpsc};

use crate::{Fault, Host, hub::Command};

/// Events that may wait for one reader. Memory is taken only for those that do.
const QUEUE_LENGTH: usize = 4_096;

/// Something that happened to a subscription.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// Values, exactly as the host sent them.
    Rows(Table),
    /// A `SubscriptionStatus`, or the ack of subscribing again after `Faulted`.
    Status {
        /// The new state.
        status: Status,
        /// The host's explanation.
        message: Option<String>,
    },
}

/// A stream of live [`Event`]s. After `Faulted` it subscribes again by itself, as Atlas does. It ends after
/// `Rejected`, or with the connection. Dropping it unsubscribes.
#[derive(Debug)]
pub struct Subscription {
    /// The host's first answer.
    pub ack: Ack,
    events: mpsc::Receiver<Event>,
    dropped: Arc<AtomicU64>,
    lease: Lease,
}

/// The hub's end of a [`Subscription`].
#[derive(Debug)]
pub(crate) struct Subscriber {
    pub(crate) path: String,
    pub(crate) pushdown: Pushdown,
    events: mpsc::Sender<Event>,
    dropped: Arc<AtomicU64>,
}

/// Unsubscribes when dropped, also if that happens while the ack is awaited.
#[derive(Debug)]
struct Lease {
    key: u64,
    host: Host,
}

impl Host {
    /// Subscribes, and waits for the ack.
    pub async fn subscribe(&self, path: &str, pushdown: &Pushdown) -> Result<Subscription, Fault> {
        static KEYS: AtomicU64 = AtomicU64::new(0);
        let lease = Lease { key: KEYS.fetch_add(1, Ordering::Relaxed), host: self.clone() };
        let ((sender, events), dropped) = (mpsc::channel(QUEUE_LENGTH), Arc::default());
        let subscriber =
            Subscriber { path: path.into(), pushdown: pushdown.clone(), events: sender, dropped: Arc::clone(&dropped) };
        let ack = self.ask(|answer| Command::Subscribe { key: lease.key, subscriber, answer }).await?;
        Ok(Subscription { ack, events, dropped, lease })
    }
}

impl Subscription {
    /// How many events were lost because they were not read in time.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Unsubscribes, and waits until the host confirms it.
    pub async fn unsubscribe(self) -> Result<(), Fault> {
        let Lease { key, host } = &self.lease;
        host.ask(|answer| Command::Unsubscribe { key: *key, answer: Some(answer) }).await.map(drop)
    }
}

impl Stream for Subscription {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_next_unpin(context)
    }
}

impl Subscriber {
    /// Never waits, so that one slow reader holds up nobody else.
    pub(crate) fn tell(&mut self, event: Event) {
        if self.events.try_send(event).is_err() {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.host.commands.send(Command::Unsubscribe { key: self.key, answer: None }).ok();
    }
}
