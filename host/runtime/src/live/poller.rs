//! Live values from `get-range` alone: read again, and keep what is new.

use std::sync::{Arc, Weak};
use std::time::Duration;

use bulkhead_model::{Request, Schema, Table, Target, Ticks, Window};
use bulkhead_sandbox::{Blame, Fault, FaultKind, now};
use tokio::time::Instant;

use super::{Ended, Stop, cursor::times, topic::Topic};
use crate::{Service, health::Health, service::ServiceState};

/// How long a poll gives way to Atlas's own calls before it counts as failed.
const PATIENCE: Duration = Duration::from_secs(30);
/// A poll is late once it has waited for its turn this long, and longer than `poll_interval`.
const LATE: Duration = Duration::from_secs(2);
/// How far ahead a path that asks no source is read, to learn when it will next have a row.
const LOOK_AHEAD: Duration = Duration::from_secs(300);

/// One path of one service.
#[derive(Clone, Copy)]
pub(super) struct Path<'a> {
    pub(super) service: &'a Service,
    pub(super) target: &'a Target,
    pub(super) schema: &'a Arc<Schema>,
}

pub(super) struct Poller {
    topic: Arc<Topic>,
    health: Arc<Health>,
    /// When the topic's values start. The first to be sent is the one that was current then.
    since: Ticks,
    has_read: bool,
    /// Whether the last read asked no source, as when the rows come from the index.
    is_self_contained: bool,
    forecast: Option<Forecast>,
}

/// What reading ahead showed. It holds for as long as the version and its index stay the same.
struct Forecast {
    version: Weak<ServiceState>,
    revision: u64,
    /// No new row is due before this.
    quiet_until: Ticks,
    horizon: Ticks,
}

impl Poller {
    pub(super) fn new(topic: Arc<Topic>, health: Arc<Health>) -> Self {
        Self { topic, health, since: now(), has_read: false, is_self_contained: false, forecast: None }
    }

    pub(super) fn has_read(&self) -> bool {
        self.has_read
    }

    /// Sends what is new, unless nothing can be. Returns how long it is until the next poll is due.
    pub(super) async fn poll(&mut self, path: Path<'_>) -> Result<Duration, Stop> {
        if self.quiet_time(path.service).is_zero() {
            let found_rows = self.send_new_rows(path).await?;
            if !found_rows && self.is_self_contained && self.forecast(path.service).is_none() {
                self.forecast = Some(self.look_ahead(path).await);
            }
        }
        self.check_index_is_fresh()?;
        Ok(self.quiet_time(path.service).max(path.service.poll_interval()))
    }

    /// Reads from the latest row that was sent up to the present, and says whether that brought any.
    pub(super) async fn send_new_rows(&mut self, path: Path<'_>) -> Result<bool, Stop> {
        let (rows, current_at) = match self.read_since_last_row(path).await {
            // This would fail for ever, and worse each time.
            Err(Stop::Outage(fault)) if fault.kind == FaultKind::Limit && path.schema.time_axis.is_some() => {
                let skipped = format!("live values skip ahead, as what was missed is too much to read: {fault}");
                self.health.failed(&path.target.path, &Fault::new(fault.blame, fault.kind, skipped));
                let present = now();
                (self.read_from_current(path, present).await?, Some(present))
            }
            read => read?,
        };
        self.check_index_is_fresh()?;
        self.has_read = true;
        Ok(self.topic.publish_read(path.schema, rows, current_at))
    }

    async fn read_since_last_row(&mut self, path: Path<'_>) -> Result<(Table, Option<Ticks>), Stop> {
        if path.schema.time_axis.is_some() && !self.has_read && self.topic.latest_time().is_none() {
            return Ok((self.read_from_current(path, self.since).await?, Some(self.since)));
        }
        let present = now();
        Ok((self.read(path, self.window_until(path, present), present).await?, None))
    }

    /// Reads from the row that was current `at` that time. The leading row stands for any number with its time, so
    /// they are then read too.
    async fn read_from_current(&mut self, path: Path<'_>, at: Ticks) -> Result<Table, Stop> {
        let leading = self.read(path, Window { start: at, end: at }, now()).await?;
        let start = times(path.schema, &leading).and_then(<[_]>::last).copied().unwrap_or(at);
        self.read(path, Window { start, end: now().max(start) }, now()).await
    }

    fn window_until(&self, path: Path<'_>, end: Ticks) -> Window {
        if path.schema.time_axis.is_none() {
            return Window::ALL;
        }
        let start = self.topic.latest_time().unwrap_or(self.since - path.service.state.policy.lookback);
        Window { start, end: end.max(start) }
    }

    /// An index that `describe` cannot keep up to date would pass an old value off as the current one.
    fn check_index_is_fresh(&self) -> Result<(), Fault> {
        match self.is_self_contained.then(|| self.health.staleness()).flatten() {
            Some(fault) => Err(fault),
            None => Ok(()),
        }
    }

    /// A call that asks no source depends on nothing but the index and the time, so it can be made early.
    async fn look_ahead(&mut self, path: Path<'_>) -> Forecast {
        let (present, horizon) = (now(), now() + LOOK_AHEAD);
        let quiet_until = match self.read(path, self.window_until(path, horizon), horizon).await {
            Ok(rows) if self.is_self_contained => {
                let coming = self.topic.new_rows(path.schema, &rows);
                let first = times(path.schema, &coming).and_then(<[_]>::first).copied();
                if coming.is_empty() { horizon } else { first.unwrap_or(present) }
            }
            _ => present,
        };
        let (version, revision) = (Arc::downgrade(&path.service.state), path.service.source().revision());
        Forecast { version, revision, quiet_until, horizon }
    }

    fn forecast(&self, service: &Service) -> Option<&Forecast> {
        self.forecast.as_ref().filter(|forecast| {
            std::ptr::eq(forecast.version.as_ptr(), &*service.state)
                && forecast.revision == service.source().revision()
                && now() < forecast.horizon
        })
    }

    fn quiet_time(&self, service: &Service) -> Duration {
        let ticks = self.forecast(service).map_or(0, |forecast| forecast.quiet_until.0 - now().0);
        Duration::from_nanos(ticks.max(0).unsigned_abs() * 100)
    }

    async fn read(
        &mut self,
        Path { service, target, schema }: Path<'_>,
        window: Window,
        clock: Ticks,
    ) -> Result<Table, Stop> {
        let due = Instant::now();
        let _turn = service.state.poll_turns.acquire().await;
        wait_for_room(service).await?;
        if self.has_read && due.elapsed() > service.poll_interval().max(LATE) {
            self.health.polled_late(due.elapsed());
        }
        let request = Request::new(target.clone(), window);
        let (guarded, slot) = service.call(&request, schema, clock).await?.ok_or(Ended::NotServed)?;
        self.is_self_contained = slot.was_self_contained();
        Ok(guarded.rows)
    }
}

/// Joining the connector's queue would put a poll in front of Atlas's next call.
async fn wait_for_room(service: &Service) -> Result<(), Fault> {
    let started = Instant::now();
    while !service.source().has_room() {
        if started.elapsed() >= PATIENCE {
            let message = "the connector is too busy to be polled; raise limits.concurrency";
            return Err(Fault::new(Blame::Host, FaultKind::Overload, message));
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
