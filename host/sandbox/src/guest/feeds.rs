//! Feeds: tasks that the host runs for a live instance, each waiting on a timer or a source.

use std::{collections::HashMap, time::Duration};

use bulkhead_model::Ticks;
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::{Guest, Rights};
use crate::bindings::imports::feeds::{self, Event};
use crate::{bindings::wit, watch::Watch};

/// Enough for a feed for each of 10,000 subscriptions.
const MAX_FEEDS: usize = 16_384;

/// One instance's open feeds. Dropping this stops them.
pub(crate) struct Feeds {
    open: HashMap<u32, OpenFeed>,
    last_id: u32,
    /// Unbounded in name only: each feed waits for its one event to be handled.
    events: mpsc::UnboundedSender<FeedEvent>,
}

struct OpenFeed {
    /// The need whose source it keeps a connection to.
    connection: Option<String>,
    _task: AbortOnDropHandle<()>,
}

/// Something that happened on a feed. The feed waits until this is delivered or dropped.
pub struct FeedEvent {
    pub(crate) feed: u32,
    pub(crate) event: Event,
    pub(crate) handled: oneshot::Sender<()>,
}

/// A feed's way to its guest.
pub(crate) struct Outlet {
    feed: u32,
    events: mpsc::UnboundedSender<FeedEvent>,
}

impl Feeds {
    pub(crate) fn new() -> (Self, mpsc::UnboundedReceiver<FeedEvent>) {
        let (events, receiver) = mpsc::unbounded_channel();
        (Self { open: HashMap::new(), last_id: 0, events }, receiver)
    }

    pub(crate) fn is_open(&self, feed: u32) -> bool {
        self.open.contains_key(&feed)
    }

    pub(crate) fn connects_to(&self, need: &str) -> bool {
        self.open.values().any(|feed| feed.connection.as_deref() == Some(need))
    }
}

impl FeedEvent {
    /// Whether it says that a connection to a source is lost.
    pub fn is_interruption(&self) -> bool {
        matches!(self.event, Event::Interrupted(_))
    }
}

impl Outlet {
    /// Waits until the guest has seen the event, and says whether it handled it without an error.
    pub(crate) async fn deliver(&self, event: Event) -> bool {
        let (handled, outcome) = oneshot::channel();
        _ = self.events.send(FeedEvent { feed: self.feed, event, handled });
        outcome.await.is_ok()
    }
}

impl Guest {
    /// Runs the future that `feed` makes until the guest closes the feed or is dropped. `connection` is the need whose
    /// source it stays connected to, if any.
    pub(crate) fn open_feed<F>(
        &mut self,
        connection: Option<String>,
        feed: impl FnOnce(Outlet) -> F,
    ) -> Result<u32, wit::Error>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let Rights::Live { feeds, .. } = &mut self.rights else {
            return Err(self.caller.deny("feeds", "only the live phase may open a feed"));
        };
        if feeds.open.len() >= MAX_FEEDS {
            return Err(self.caller.deny("feeds", &format!("at most {MAX_FEEDS} feeds may be open; close some")));
        }
        feeds.last_id = feeds.last_id.wrapping_add(1);
        let task = tokio::spawn(feed(Outlet { feed: feeds.last_id, events: feeds.events.clone() }));
        feeds.open.insert(feeds.last_id, OpenFeed { connection, _task: AbortOnDropHandle::new(task) });
        Ok(feeds.last_id)
    }
}

impl feeds::Host for Guest {
    fn timer(&mut self, milliseconds: u32) -> wasmtime::Result<Result<u32, wit::Error>> {
        let interval = Ticks::count(Duration::from_millis(milliseconds.max(1).into()));
        Ok(self.open_feed(None, async move |outlet| {
            loop {
                let ticks_left = interval - crate::now().unix_ticks().rem_euclid(interval);
                tokio::time::sleep(Duration::from_nanos(ticks_left.unsigned_abs() * 100)).await;
                outlet.deliver(Event::Tick).await;
            }
        }))
    }

    fn watch_files(&mut self, name: String) -> wasmtime::Result<Result<u32, wit::Error>> {
        let need = format!("files.{name}");
        let granted = self.caller.connector.capabilities.0.get(&need);
        let Some(paths) = granted.map(|granted| granted.watched_paths()) else {
            return Ok(Err(self.caller.deny("feeds", &format!("{need} is not among the manifest's needs"))));
        };
        Ok(self.open_feed(None, async move |outlet| {
            let mut watch = Watch::new(paths).await;
            loop {
                if outlet.deliver(Event::FilesChanged).await {
                    watch.changed().await;
                } else {
                    // The guest has not dealt with the change, and nothing else may come to remind it.
                    _ = tokio::time::timeout(Duration::from_secs(5), watch.changed()).await;
                }
            }
        }))
    }

    fn close(&mut self, feed: u32) -> wasmtime::Result<()> {
        if let Rights::Live { feeds, .. } = &mut self.rights {
            feeds.open.remove(&feed);
        }
        Ok(())
    }
}
