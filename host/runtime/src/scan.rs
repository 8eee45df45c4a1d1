//! Reads a window of any length in slices, so that neither the connector nor the reader must hold all of it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_model::{Comparison, Predicate, Pushdown, Schema, Table, Target, Ticks, Window};
use bulkhead_sandbox::{Fault, FaultKind};

use crate::{Host, Outcome, contract::Plan};

/// Atlas's own slices are a day long, so a connector's limits are set for that.
const DAY: i64 = 86_400 * Ticks::PER_SECOND;
const SHORTEST: i64 = Ticks::PER_SECOND;
const STEP: i64 = 8;
/// What a slice should take. Slices that take less grow, so that years of few rows need few calls.
const BYTES: usize = 8 << 20;
const TIME: Duration = Duration::from_secs(2);
/// More timeouts in a row would soon pause the path for Atlas too.
const MAX_TIMEOUTS: u32 = 3;

/// Why a path gives no rows.
#[derive(Clone, Debug)]
pub enum Unread {
    /// Nothing is at this path.
    NotServed,
    /// The connector's call failed, as it would have for Atlas.
    Failed(Fault),
}

/// One path's rows, slice by slice, in the order of time. A rowset is one slice.
pub struct Scan {
    host: Arc<Host>,
    path: String,
    request: Pushdown,
    axis: Option<String>,
    window: Window,
    unread: Window,
    length: i64,
    /// Below a length that has failed.
    longest: i64,
}

impl Host {
    /// The columns of a full binding path. This waits for a connector that is loading.
    pub async fn schema(&self, path: &str) -> Result<Arc<Schema>, Unread> {
        self.read(path, &Pushdown::probe()).await?;
        let (entry, path) = self.route(path).ok_or(Unread::NotServed)?;
        let service = entry.service_or_fault().map_err(Unread::Failed)?;
        let (binding, target) = service.routes().route(path).ok_or(Unread::NotServed)?;
        service
            .schema(binding, &target, bulkhead_sandbox::now())
            .await
            .map_err(Unread::Failed)?
            .ok_or(Unread::NotServed)
    }

    /// The rows that Atlas would end up with.
    pub async fn read(&self, path: &str, request: &Pushdown) -> Result<Table, Unread> {
        let answer = self.answer(path, request).await;
        let (rows, residual) = match answer.outcome {
            Outcome::Served(_) => (answer.rows, request.without(&answer.applied)),
            Outcome::NotServed => return Err(Unread::NotServed),
            Outcome::Failed(fault) => return Err(Unread::Failed(fault)),
        };
        if residual == Pushdown::default() {
            return Ok(Arc::unwrap_or_clone(rows));
        }
        let applied = tokio::task::spawn_blocking(move || rows.apply(&residual)).await;
        applied.map_err(|error| Unread::Failed(Fault::new(bulkhead_sandbox::Blame::Host, FaultKind::Overload, error)))
    }
}

impl Scan {
    /// Each slice is filtered and sorted as `request` says, and has as many rows as its `skip` and `limit` could need.
    /// Applying those two, and sorting across slices, is left to the caller.
    pub fn new(host: Arc<Host>, path: &str, schema: &Schema, request: &Pushdown) -> Self {
        let service = host.route(path).and_then(|(entry, _)| entry.service());
        let lookback = service.map(|service| service.state.policy).unwrap_or_default().lookback;
        let axis = schema.time_axis.clone();
        let target = Target { path: path.into(), binding: String::new(), parameters: Vec::new() };
        let window = Plan::new(target, request, axis.as_deref(), bulkhead_sandbox::now(), lookback).request.window;
        let limit = request.limit.map(|limit| limit.saturating_add(request.skip.unwrap_or(0)));
        let request = Pushdown { skip: None, limit, ..request.clone() };
        let length = if axis.is_some() { DAY } else { Ticks::MAX.0 };
        Self { host, path: path.into(), request, axis, window, unread: window, length, longest: Ticks::MAX.0 }
    }

    /// All that is to be read.
    pub fn window(&self) -> Window {
        self.window
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f64 {
        (self.unread.start.0 - self.window.start.0) as f64 / (self.window.end.0 - self.window.start.0 + 1).max(1) as f64
    }

    /// The next slice's rows. Only the first has a leading row.
    pub async fn next(&mut self) -> Result<Option<Table>, Unread> {
        let mut timeouts = 0;
        while !self.unread.is_empty() {
            let slice = Window { end: Ticks(self.unread.start.0 + self.length).min(self.unread.end), ..self.unread };
            let started = Instant::now();
            match self.host.read(&self.path, &self.request_for(slice)).await {
                Ok(rows) => {
                    let rows = self.without_repeats(rows, slice);
                    self.unread.start = Ticks(slice.end.0 + 1);
                    self.adapt(&rows, started.elapsed());
                    return Ok(Some(rows));
                }
                Err(Unread::Failed(fault)) => {
                    timeouts += u32::from(fault.kind == FaultKind::Deadline);
                    if timeouts >= MAX_TIMEOUTS || !self.shorten(slice, &fault) {
                        return Err(Unread::Failed(fault));
                    }
                }
                Err(unread) => return Err(unread),
            }
        }
        Ok(None)
    }

    fn request_for(&self, slice: Window) -> Pushdown {
        let Some(axis) = &self.axis else { return self.request.clone() };
        let bounds = [(Comparison::Gte, slice.start), (Comparison::Lte, slice.end)]
            .map(|(op, time)| Predicate::compare(axis, op, time));
        let predicate = Predicate::all(self.request.conjuncts().into_iter().cloned().chain(bounds));
        // A later slice's leading row takes a place, and is then dropped.
        let limit = self.request.limit.map(|limit| limit.saturating_add((slice.start > self.window.start).into()));
        Pushdown { predicate, limit, ..self.request.clone() }
    }

    fn without_repeats(&self, rows: Table, slice: Window) -> Table {
        match self.axis.as_ref().and_then(|axis| rows.times(axis)).filter(|_| slice.start > self.window.start) {
            Some(times) => rows
                .take(&Vec::from_iter((0..).zip(times).filter(|(_, time)| **time >= slice.start).map(|(row, _)| row))),
            None => rows,
        }
    }

    fn adapt(&mut self, rows: &Table, took: Duration) {
        if rows.is_empty() {
            self.longest = self.longest.saturating_mul(2).min(Ticks::MAX.0);
        }
        let load = (rows.memory_size() as f64 / BYTES as f64).max(took.div_duration_f64(TIME));
        // A source that is slow whatever it is asked would only be asked more often.
        let least = if rows.memory_size() > BYTES { 0.5 } else { 1.0 };
        let length = self.length as f64 * load.recip().clamp(least, STEP as f64);
        self.length = (length as i64).min(self.longest).max(SHORTEST);
    }

    /// Says whether a shorter slice is worth a try. A source may refuse a long one in words of its own.
    fn shorten(&mut self, failed: Window, fault: &Fault) -> bool {
        let shortest = if matches!(fault.kind, FaultKind::Limit | FaultKind::Deadline) { SHORTEST } else { DAY };
        let length = failed.end.0 - failed.start.0;
        self.length = (length / STEP).max(shortest);
        self.longest = (length / 2).max(shortest);
        self.axis.is_some() && length > shortest && fault.kind != FaultKind::Paused
    }
}
