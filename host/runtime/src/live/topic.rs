use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bulkhead_model::{Predicate, Pushdown, Table};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::outbox::{Address, Outbox, Update};
use super::{Ended, follower};
use crate::entry::Entry;

/// The paths of one connector that somebody follows.
#[derive(Default)]
pub(crate) struct Topics(Mutex<HashMap<String, Weak<Upstream>>>);

/// One path's subscribers, and the latest that they were told.
pub(super) struct Topic {
    state: watch::Sender<State>,
    audience: Mutex<Audience>,
}

#[derive(Clone)]
enum State {
    Starting,
    Flowing,
    Ended(Ended),
}

#[derive(Default)]
struct Audience {
    subscribers: HashMap<u64, Subscriber>,
    last_key: u64,
    current: Option<Current>,
}

/// What a newcomer is sent first.
pub(super) enum Current {
    /// The last of these rows.
    LastOf(Arc<Table>),
    /// All of a rowset.
    All(Arc<Table>),
}

struct Subscriber {
    address: Arc<Address>,
    filter: Option<Pushdown>,
    outbox: Arc<Outbox>,
}

/// A topic with the task that feeds it. The last subscriber to let go of this ends both.
struct Upstream {
    topic: Arc<Topic>,
    entry: Arc<Entry>,
    path: String,
    _task: AbortOnDropHandle<()>,
}

/// A share in a path's live values. None is sent until [`Feed::forward`], so an ack can go first.
pub struct Feed(Arc<Upstream>);

impl Topics {
    pub(crate) async fn follow(&self, entry: &Arc<Entry>, path: &str) -> Result<Feed, Ended> {
        let upstream = self.join_or_start(entry, path);
        match upstream.topic.state_where(|state| !matches!(state, State::Starting)).await {
            State::Ended(ended) => Err(ended),
            State::Starting | State::Flowing => Ok(Feed(upstream)),
        }
    }

    fn join_or_start(&self, entry: &Arc<Entry>, path: &str) -> Arc<Upstream> {
        // Declared first so that it is dropped after the lock is released, as dropping an upstream takes the lock.
        let existing;
        let mut topics = self.0.lock();
        existing = topics.get(path).and_then(Weak::upgrade);
        if let Some(upstream) =
            existing.as_ref().filter(|upstream| !matches!(*upstream.topic.state.borrow(), State::Ended(_)))
        {
            return upstream.clone();
        }
        let topic = Arc::new(Topic { state: watch::Sender::new(State::Starting), audience: Mutex::default() });
        let task = tokio::spawn(follower::follow(entry.clone(), path.into(), topic.clone()));
        let upstream =
            Arc::new(Upstream { topic, entry: entry.clone(), path: path.into(), _task: AbortOnDropHandle::new(task) });
        topics.insert(path.into(), Arc::downgrade(&upstream));
        upstream
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        let mut topics = self.entry.topics.0.lock();
        if topics.get(&self.path).is_some_and(|listed| listed.strong_count() == 0) {
            topics.remove(&self.path);
        }
    }
}

impl Topic {
    pub(super) fn publish(&self, rows: &Arc<Table>, current: Current) {
        let mut audience = self.audience.lock();
        audience.subscribers.values().for_each(|subscriber| subscriber.send(rows));
        audience.current = Some(current);
    }

    pub(super) fn start_flowing(&self) {
        self.state.send_if_modified(|state| matches!(std::mem::replace(state, State::Flowing), State::Starting));
    }

    pub(super) fn end(&self, ended: Ended) {
        self.state.send_replace(State::Ended(ended));
    }

    async fn state_where(&self, test: impl FnMut(&State) -> bool) -> State {
        _ = self.state.subscribe().wait_for(test).await;
        self.state.borrow().clone()
    }
}

impl Subscriber {
    fn send(&self, rows: &Arc<Table>) {
        let rows = self.filter.as_ref().map_or_else(|| rows.clone(), |filter| rows.apply(filter).into());
        if !rows.is_empty() {
            self.outbox.push(&self.address, Update::Rows(rows));
        }
    }
}

/// Takes a subscriber off its topic, however its future ends.
struct Membership<'a>(&'a Topic, u64);

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        if let Some(subscriber) = self.0.audience.lock().subscribers.remove(&self.1) {
            subscriber.outbox.metrics.subscriptions.dec();
        }
    }
}

impl Feed {
    /// Puts the current value and all later ones that match `predicate` in `outbox`, until `stop` is cancelled or the
    /// values end. In that case the last item says why.
    pub async fn forward(self, id: String, predicate: Option<Predicate>, outbox: Arc<Outbox>, stop: CancellationToken) {
        let topic = &*self.0.topic;
        let address = Arc::new(Address { id, stop });
        let filter = predicate.map(|predicate| Pushdown { predicate: Some(predicate), ..Pushdown::default() });
        let subscriber = Subscriber { address: address.clone(), filter, outbox: outbox.clone() };
        let _membership = {
            let mut audience = topic.audience.lock();
            match &audience.current {
                Some(Current::LastOf(rows)) => subscriber.send(&rows.last_row().into()),
                Some(Current::All(rows)) => subscriber.send(rows),
                None => {}
            }
            outbox.metrics.subscriptions.inc();
            audience.last_key += 1;
            let key = audience.last_key;
            audience.subscribers.insert(key, subscriber);
            Membership(topic, key)
        };
        let ended = topic.state_where(|state| matches!(state, State::Ended(_)));
        if let Some(State::Ended(ended)) = address.stop.run_until_cancelled(ended).await {
            outbox.push(&address, Update::Faulted(ended.to_string()));
        }
    }
}
