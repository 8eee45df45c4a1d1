//! Serves the raw samples of a Prometheus server, as `METRIC/LABEL=VALUE/…`.

mod api;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::{LookBack, SeriesKey, SpanSource, index, prelude::*};

/// A range selector may not be longer than 292 years, so this ends with the year 2199.
const BOUNDS: Window = Window { start: Ticks::UNIX_EPOCH, end: Ticks::from_unix_seconds(7_258_118_399) };

/// The connector, and its settings.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Prometheus {
    /// Selectors of the series to serve.
    #[serde(rename = "match")]
    selectors: Vec<String>,
    /// More series than this are an error.
    max_series: usize,
    /// How far before a window the leading row is searched for.
    reach: Period,
    /// How often the series are listed again.
    refresh: Period,
}

impl Default for Prometheus {
    fn default() -> Self {
        Self {
            selectors: vec![r#"{__name__=~".+"}"#.into()],
            max_series: 100_000,
            reach: LookBack::DEFAULT_REACH.into(),
            refresh: Period::seconds(300),
        }
    }
}

impl Connector for Prometheus {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.refresh = Some(self.refresh.get());
        bulkhead_sdk::declare_reach(self.reach.get());
        let series = api::series(&self.selectors)?;
        if series.len() > self.max_series {
            let (count, fix) = (series.len(), "narrow settings.match, or raise settings.max_series");
            return Err(Error::configuration(format_args!("Prometheus has {count} series to serve; {fix}")));
        }
        if series.is_empty() {
            catalog.note(Severity::Warning, "Prometheus has no series to serve; check settings.match");
        }
        // Not every server of this API has them, and its samples are of use without.
        let metadata = api::metadata().unwrap_or_else(|error| {
            catalog.note(Severity::Info, format!("the series have no units or descriptions: {error}"));
            BTreeMap::new()
        });
        let mut labels = BTreeMap::<&str, BTreeSet<&str>>::new();
        for key in &series {
            labels.entry(&key.name).or_default().extend(key.tags.keys().map(String::as_str));
            catalog.path(key.to_string(), Layout::<Sample<f64>>::SERIES);
            if let Some(said) = metadata.get(&key.name).and_then(|all| all.first()) {
                bulkhead_sdk::label(&key.to_string(), Some(&said.unit), Some(&said.help));
            }
        }
        index::remove_prefix("")?;
        labels
            .iter()
            .try_for_each(|(metric, labels)| index::put(metric, &serde_json::to_vec(labels).map_err(Error::plugin)?))
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let key: SeriesKey = request.target.path.parse()?;
        let labels = index::get(&key.name)?.ok_or(Error::NotServed)?;
        let labels: Vec<String> = serde_json::from_slice(&labels).map_err(Error::plugin)?;
        let source = SpanSource::default().reach(self.reach.get()).within(BOUNDS);
        source.answer(request.window, reply, |span| api::samples(&key, &labels, span))
    }
}

bulkhead_sdk::export!(Prometheus);
