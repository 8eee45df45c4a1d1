//! Prometheus metrics. Labels name connectors and never binding paths, of which there may be 100,000.

use std::sync::atomic::AtomicU64;

use bulkhead_link::register;
use prometheus_client::encoding::text::{encode, encode_registry};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;

pub(crate) type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) calls: Counters,
    pub(crate) call_seconds: Family<Labels, Histogram, fn() -> Histogram>,
    pub(crate) rows: Counters,
    pub(crate) failures: Counters,
    pub(crate) repairs: Counters,
    pub(crate) read_ahead: Counters,
    pub(crate) denials: Counters,
    pub(crate) reloads: Counters,
    pub(crate) up: Family<Labels, Gauge>,
    pub(crate) source_up: Family<Labels, Gauge>,
    pub(crate) interrupted_paths: Family<Labels, Gauge>,
    pub(crate) late_polls: Counters,
    pub(crate) dropped_values: Counters,
    pub(crate) feed_messages: Counters,
    pub(crate) feed_backlog: Family<Labels, Gauge>,
    pub(crate) feed_lag: Family<Labels, Gauge<f64, AtomicU64>>,
    pub(crate) link: bulkhead_link::Metrics,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("bulkhead");
        let call_seconds =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.000_25, 4.0, 10))) as _);
        registry.register("call_seconds", "Time to answer a range call, waiting included", call_seconds.clone());
        let all = &mut registry;
        Self {
            call_seconds,
            calls: register(all, "calls", "Range calls from Atlas"),
            rows: register(all, "rows", "Rows sent in range replies"),
            failures: register(all, "failures", "Failed calls and callbacks, by who is to blame and what went wrong"),
            repairs: register(all, "repairs", "Replies that the guard mended"),
            read_ahead: register(all, "read_ahead", "Slices that were read ahead, by whether they were used"),
            denials: register(all, "denials", "Attempts at something that is not granted"),
            reloads: register(all, "reloads", "Attempts to load or change a connector, by result"),
            up: register(all, "connector_up", "Whether the connector is serving, with all of its sources up"),
            source_up: register(all, "source_up", "Whether the source of one need is up"),
            interrupted_paths: register(
                all,
                "live_interrupted_paths",
                "Subscribed paths that wait for an outage to end",
            ),
            late_polls: register(all, "live_late_polls", "Polls that ran late because too many were waiting"),
            dropped_values: register(all, "dropped_values", "Values from a source that could not be used"),
            feed_messages: register(all, "feed_messages", "Messages from a source that the connector has dealt with"),
            feed_backlog: register(all, "feed_backlog_messages", "Messages that wait for the connector"),
            feed_lag: register(all, "feed_lag_seconds", "How long the oldest message has waited"),
            link: bulkhead_link::Metrics::registered(all),
            registry,
        }
    }

    /// The OpenMetrics text of these and `more`.
    pub(crate) fn render_with(&self, more: &Registry) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = encode_registry(&mut text, &self.registry).and_then(|()| encode(&mut text, more));
        text
    }
}
