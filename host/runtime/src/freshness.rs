//! The newest value that a connector is known to have.

use std::time::Duration;

use bulkhead_model::{Binding, BindingPath, Request, Schema, Table, Ticks, Window};
use bulkhead_sandbox::now;
use parking_lot::Mutex;

use crate::{Service, service::read_guarded};

/// A connector whose newest known value is older than this is asked, and no more often.
const PROBE_INTERVAL: Duration = Duration::from_secs(60);
const PATHS_PER_PROBE: usize = 4;

#[derive(Default)]
pub(crate) struct Freshness(Mutex<State>);

#[derive(Default)]
struct State {
    /// With its path.
    newest: Option<(Ticks, String)>,
    last_probe: Option<Ticks>,
    /// Probes take the listed series in turn.
    next_series: usize,
}

impl Freshness {
    /// Notes rows that are in order. A forecast is no sign of life, so those after the present do not count.
    pub(crate) fn saw(&self, path: &str, schema: &Schema, rows: &Table) {
        let (times, present) = (schema.time_axis.as_ref().and_then(|axis| rows.times(axis)).unwrap_or_default(), now());
        let Some(&time) = times.split_at(times.partition_point(|&time| time <= present)).0.last() else { return };
        let newest = &mut self.0.lock().newest;
        if newest.as_ref().is_none_or(|(known, _)| *known < time) {
            *newest = Some((time, path.into()));
        }
    }

    pub(crate) fn newest(&self) -> Option<Ticks> {
        self.0.lock().newest.as_ref().map(|(time, _)| *time)
    }
}

impl Service {
    /// Asks a few paths for their current row, with turns that nobody else wants. Without this, a connector that nobody
    /// reads would look stale.
    pub(crate) async fn probe_freshness(&self) {
        for path in self.paths_to_probe() {
            let Some((binding, target)) = self.routes.route(&path).filter(|(binding, _)| !binding.columns_vary) else {
                continue;
            };
            let Some(mut slot) = self.source().spare_slot() else { return };
            let present = now();
            let request = Request::new(target, Window { start: present, end: present });
            if let Ok(Some(read)) = read_guarded(&**self.source(), &mut slot, &request, &binding.schema, present).await
            {
                self.state.freshness.saw(&path, &binding.schema, &read.rows);
            }
        }
    }

    fn paths_to_probe(&self) -> Vec<String> {
        let mut state = self.state.freshness.0.lock();
        let is_recent = |time: Ticks| now() < time + PROBE_INTERVAL;
        if state.last_probe.is_some_and(is_recent) || state.newest.as_ref().is_some_and(|(time, _)| is_recent(*time)) {
            return Vec::new();
        }
        let is_listed_series = |binding: &&Binding| {
            !matches!(binding.path, BindingPath::Template(_)) && binding.schema.time_axis.is_some()
        };
        let series = self.routes.bindings().filter(is_listed_series).skip(state.next_series).take(PATHS_PER_PROBE);
        let series: Vec<_> = series.map(|binding| binding.path.as_str().to_owned()).collect();
        state.next_series = if series.len() < PATHS_PER_PROBE { 0 } else { state.next_series + PATHS_PER_PROBE };
        state.last_probe = Some(now());
        state.newest.iter().map(|(_, path)| path.clone()).chain(series).collect()
    }
}
