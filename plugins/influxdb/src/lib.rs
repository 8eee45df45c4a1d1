//! Serves the series of an InfluxDB database, as `MEASUREMENT/TAG=VALUE/…/FIELD`.

mod api;
mod catalog;
mod points;
#[cfg(test)]
mod tests;

use bulkhead_sdk::prelude::*;

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Influx {
    /// In InfluxDB 2, a database that is mapped to a bucket.
    database: String,
    /// Left out, the database's default.
    retention_policy: Option<String>,
    /// The measurements to serve. Left out, all of them.
    measurements: Option<Vec<String>>,
    /// More paths than this are an error.
    #[serde(default = "default_max_series")]
    max_series: usize,
    /// How far before a window the leading row is searched for. Left out, however far it is.
    reach: Option<Period>,
    /// How often the series are listed again.
    #[serde(default = "default_refresh")]
    refresh: Period,
}

fn default_max_series() -> usize {
    100_000
}

fn default_refresh() -> Period {
    Period::seconds(300)
}

impl Connector for Influx {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.refresh = Some(self.refresh.get());
        self.reach.map(Period::get).into_iter().for_each(bulkhead_sdk::declare_reach);
        catalog::describe(self, catalog)
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        points::answer(self, request, reply)
    }
}

bulkhead_sdk::export!(Influx);
