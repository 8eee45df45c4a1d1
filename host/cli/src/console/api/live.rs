//! A path's newest row, again and again, as server-sent events.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::extract::{Query, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use bulkhead_model::Predicate;
use bulkhead_runtime::live::{Ended, Outbox, Update};
use futures::{Stream, StreamExt, stream};
use serde_json::json;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{PathQuery, Refusal, rows::Rows};
use crate::console::{Console, Shared};

/// Nobody reads a number that changes faster.
const PACE: Duration = Duration::from_millis(250);

/// Each `row` event is a table of one row. An `ended` event gives a reason, and is the last.
pub(super) async fn follow(
    State(console): Shared,
    Query(PathQuery { path }): Query<PathQuery>,
) -> Result<Sse<impl Stream<Item = Result<Event, Infallible>>>, Refusal> {
    let watcher = Watcher::start(&console, &path, None).await?;
    let events = stream::unfold(Some(watcher), async |watcher| watcher?.next().await);
    Ok(Sse::new(events.map(Ok)).keep_alive(KeepAlive::new()))
}

/// One reader's subscription, which ends when the response is dropped.
pub(super) struct Watcher {
    pub(super) outbox: Arc<Outbox>,
    _forwarding: AbortOnDropHandle<()>,
    _place: OwnedSemaphorePermit,
}

impl Watcher {
    pub(super) async fn start(console: &Console, path: &str, predicate: Option<Predicate>) -> Result<Self, Refusal> {
        let full = |_| Refusal::Unavailable("too many live values are being watched; close another console".into());
        let _place = console.live_streams.clone().try_acquire_owned().map_err(full)?;
        let following = async {
            console.host.follow(path).await.map_err(|ended| match ended {
                Ended::NotServed => Refusal::not_served(path),
                Ended::Faulted(fault) => Refusal::Failed(fault),
            })
        };
        let (feed, outbox) = (console.reading(following).await?, console.host.outbox());
        let forwarding =
            tokio::spawn(feed.forward(outbox.subscriber(String::new(), predicate, CancellationToken::new())));
        Ok(Self { outbox, _forwarding: AbortOnDropHandle::new(forwarding), _place })
    }

    /// The next event, and the watcher again if more may follow.
    async fn next(self) -> Option<(Event, Option<Self>)> {
        tokio::time::sleep(PACE).await;
        Some(match self.outbox.take().await.pop()?.update {
            Update::Rows(rows) => (event("row", json!(Rows::of(&rows.last_row()))), Some(self)),
            Update::Faulted(reason) => (event("ended", reason.into()), None),
        })
    }
}

fn event(name: &str, data: serde_json::Value) -> Event {
    Event::default().event(name).data(data.to_string())
}
