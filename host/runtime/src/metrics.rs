//! Prometheus metrics. Labels name connectors and never binding paths, of which there may be 100,000.

use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::Gauge};
use prometheus_client::registry::{Metric, Registry};

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter>;

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) calls: Counters,
    pub(crate) call_seconds: Family<Labels, Histogram, fn() -> Histogram>,
    pub(crate) rows: Counters,
    pub(crate) failures: Counters,
    pub(crate) repairs: Counters,
    pub(crate) denials: Counters,
    pub(crate) reloads: Counters,
    pub(crate) up: Family<Labels, Gauge>,
    pub(crate) connected: Gauge,
    pub(crate) connections: Counter,
    pub(crate) subscriptions: Gauge,
    pub(crate) live_rows: Counter,
    pub(crate) live_dropped_rows: Counter,
    pub(crate) live_queue_bytes: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("bulkhead");
        let call_seconds =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.000_25, 4.0, 10))) as _);
        registry.register("call_seconds", "Time to answer a range call, waiting included", call_seconds.clone());
        let all = &mut registry;
        Self {
            call_seconds,
            calls: add(all, "calls", "Range calls from Atlas"),
            rows: add(all, "rows", "Rows sent in range replies"),
            failures: add(all, "failures", "Failed calls and callbacks, by who is to blame and what went wrong"),
            repairs: add(all, "repairs", "Replies that the guard mended"),
            denials: add(all, "denials", "Attempts at something that is not granted"),
            reloads: add(all, "reloads", "Attempts to load or change a connector, by result"),
            up: add(all, "connector_up", "Whether the connector is serving"),
            connected: add(all, "atlas_connected", "Whether there is a connection to Atlas"),
            connections: add(all, "atlas_connections", "Connections made to Atlas"),
            subscriptions: add(all, "live_subscriptions", "Live subscriptions"),
            live_rows: add(all, "live_rows", "Live values queued for sending"),
            live_dropped_rows: add(all, "live_dropped_rows", "Live values dropped because their reader was slow"),
            live_queue_bytes: add(all, "live_queue_bytes", "Memory taken by live values that wait to be sent"),
            registry,
        }
    }

    /// The OpenMetrics text.
    pub(crate) fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
