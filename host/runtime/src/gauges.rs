//! The metrics that are measured when they are asked for.

use std::collections::BTreeMap;
use std::{sync::atomic::AtomicU64, time::Duration};

use bulkhead_archive::{Error, Measures};
use bulkhead_link::register;
use bulkhead_model::Ticks;
use futures::future::join_all;
use prometheus_client::metrics::{family::Family, gauge::Gauge};
use prometheus_client::registry::Registry;
use tokio::time::timeout;

use crate::{ConnectorState, Host, metrics::Labels};

/// Prometheus waits 10 seconds by default.
const PATIENCE: Duration = Duration::from_secs(3);

type Gauges = Family<Labels, Gauge>;
type Archives = Vec<(String, Result<Option<Measures>, Error>)>;

impl Host {
    /// All metrics as OpenMetrics text, with those that take asking the archives and sources.
    pub async fn scrape(&self) -> String {
        let (services, archives) = (self.services(), self.archives());
        let probes = join_all(services.iter().map(|(_, service)| service.probe_freshness()));
        let (_, archives) = tokio::join!(timeout(PATIENCE, probes), timeout(PATIENCE, archives.measures()));
        let archives = archives.unwrap_or_default();

        let mut registry = Registry::with_prefix("bulkhead");
        self.measure_host(&mut registry);
        self.measure_states(&mut registry);
        self.measure_ages(&mut registry, &archives);
        self.measure_archives(&mut registry, &archives);
        self.metrics.render_with(&registry)
    }

    fn measure_host(&self, registry: &mut Registry) {
        let standby: Gauge = register(registry, "standby", "Whether this host waits for the lease");
        standby.set(self.standby_reason().is_some().into());
        let in_force: Gauge =
            register(registry, "config_in_force", "Whether the configuration file is in force as it is written");
        in_force.set(self.config_error().is_none().into());
    }

    fn measure_states(&self, registry: &mut Registry) {
        let states: Gauges = register(registry, "connector_state", "1 for the state that the connector is in");
        for report in self.reports() {
            for state in ConnectorState::ALL {
                let labels = vec![("connector", report.name.to_string()), ("state", state.to_string())];
                states.get_or_create(&labels).set((report.state == state).into());
            }
        }
    }

    fn measure_ages(&self, registry: &mut Registry, archives: &Archives) {
        let ages: Family<Labels, Gauge<f64, AtomicU64>> = register(
            registry,
            "newest_value_age_seconds",
            "The age of the newest value that the connector is known to have",
        );
        let stored = archives.iter().filter_map(|(_, measures)| measures.as_ref().ok()?.as_ref());
        let mut newest = BTreeMap::new();
        for (writer, time) in stored.flat_map(|measures| &measures.newest) {
            newest.entry(writer.as_str()).and_modify(|known: &mut Ticks| *known = (*known).max(*time)).or_insert(*time);
        }
        for (name, service) in self.services() {
            if let Some(time) = service.state.freshness.newest().max(newest.get(&*name).copied()) {
                let age = (bulkhead_sandbox::now().0 - time.0).max(0) as f64 / Ticks::PER_SECOND as f64;
                ages.get_or_create(&vec![("connector", name.to_string())]).set(age);
            }
        }
    }

    fn measure_archives(&self, registry: &mut Registry, archives: &Archives) {
        let up: Gauges = register(registry, "archive_up", "Whether the archive is active and answers");
        let bytes: Gauges = register(registry, "archive_size_bytes", "What the archive takes on disk");
        let rows: Gauges = register(registry, "archive_rows", "The rows of all of its series");
        for name in self.config().archives.keys() {
            let labels = vec![("archive", name.to_string())];
            let measures =
                archives.iter().find(|(known, _)| **known == **name).and_then(|(_, measures)| measures.as_ref().ok());
            up.get_or_create(&labels).set(measures.is_some().into());
            if let Some(Some(measures)) = measures {
                bytes.get_or_create(&labels).set(measures.bytes);
                rows.get_or_create(&labels).set(measures.rows);
            }
        }
    }
}
