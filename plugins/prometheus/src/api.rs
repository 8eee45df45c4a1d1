//! Prometheus's HTTP API.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::model::{TOO_LARGE_TO_HOLD, Value};
use bulkhead_sdk::{SeriesKey, http, prelude::*};
use serde::de::{self, DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::json;

const NEED: &str = "api";
const NAME: &str = "__name__";
const TICKS_PER_MILLISECOND: i64 = Ticks::PER_SECOND / 1000;

type Labels = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Answer<T> {
    status: String,
    data: Option<T>,
    error: Option<String>,
    /// Where a server says that it cut the result, or that one of its stores did not answer.
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<Series>,
}

#[derive(Deserialize)]
struct Series {
    metric: Labels,
    #[serde(default)]
    values: Vec<Point>,
    histograms: Option<IgnoredAny>,
}

/// Seconds since the Unix epoch, and the value.
#[derive(Deserialize)]
struct Point(f64, #[serde(deserialize_with = "quoted")] f64);

/// What an exporter says of a metric.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) help: String,
    pub(crate) unit: String,
}

/// By the metric. Targets may disagree, so each has a list.
pub(crate) fn metadata() -> Result<BTreeMap<String, Vec<Metadata>>> {
    ask(&http::get(NEED, "/api/v1/metadata"))
}

/// Every series that the server still has samples of.
pub(crate) fn series(selectors: &[String]) -> Result<BTreeSet<SeriesKey>> {
    let request =
        selectors.iter().fold(http::get(NEED, "/api/v1/series"), |request, text| request.query("match[]", text));
    Ok(ask::<Vec<Labels>>(&request)?.iter().map(key).collect())
}

/// The samples of one series in `span`, and perhaps one before. `labels` are all that its metric is known to have.
pub(crate) fn samples(wanted: &SeriesKey, labels: &[String], span: Window) -> Result<Table> {
    // A range selector gives the samples as they are stored. Prometheus 3 leaves out its start, and 2 does not.
    let [before, end] = [Ticks(span.start.0 - 1), span.end].map(|time| time.unix_count(3));
    let query = format!("{}[{}ms]", selector(wanted, labels), (end - before).max(1));
    let request = http::get(NEED, "/api/v1/query").query("query", query);
    let Matrix { result } = ask(&request.query("time", format_args!("{}.{:03}", end / 1000, end % 1000)))?;

    // A series with a label that is newer than the listing matches the selector too.
    let points = match result.into_iter().find(|series| key(&series.metric) == *wanted) {
        Some(Series { histograms: Some(_), .. }) => {
            let problem = "holds native histograms, which are no numbers; leave it out of settings.match";
            return Err(Error::source(format_args!("{wanted} {problem}")));
        }
        series => series.map(|series| series.values).unwrap_or_default(),
    };
    let time = |seconds: f64| {
        ((seconds * 1000.0).round() as i64).saturating_mul(TICKS_PER_MILLISECOND).saturating_add(Ticks::UNIX_EPOCH.0)
    };
    let sample = |Point(seconds, value)| (Ticks(time(seconds)), value, if value.is_nan() { BAD } else { GOOD });
    Ok(Layout::SERIES.table(points.into_iter().map(sample)))
}

/// A label that the series lacks is pinned as empty. JSON's escapes are valid in PromQL.
fn selector(key: &SeriesKey, labels: &[String]) -> String {
    let matcher = |label: &String| {
        let is_plain = label.starts_with(|c: char| !c.is_ascii_digit())
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        format!(",{}={}", if is_plain { label.clone() } else { json!(label).to_string() }, json!(key.tag(label)))
    };
    format!("{{{NAME}={}{}}}", json!(key.name), String::from_iter(labels.iter().map(matcher)))
}

fn key(labels: &Labels) -> SeriesKey {
    SeriesKey::new(labels.get(NAME).cloned().unwrap_or_default(), labels.iter().filter(|(label, _)| *label != NAME))
}

fn ask<T: DeserializeOwned>(request: &http::Request) -> Result<T> {
    let response = request.send()?;
    if response.status() == 422 && String::from_utf8_lossy(response.body()).contains("too many samples") {
        let problem =
            format_args!("{request}: the samples are {TOO_LARGE_TO_HOLD}; raise Prometheus's query.max-samples");
        return Err(Error::configuration(problem));
    }
    let Answer { status, data, error, warnings } = response.json()?;
    match (data.filter(|_| status == "success"), warnings.unwrap_or_default().first()) {
        (Some(data), None) => Ok(data),
        (Some(_), Some(warning)) => {
            Err(Error::source(format_args!("{request}: the result may be incomplete: {warning}")))
        }
        (None, _) => Err(Error::source(format_args!("{request} failed: {}", error.unwrap_or(status)))),
    }
}

fn quoted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let text = Value::deserialize(deserializer)?;
    let number = if let Value::String(text) = &text { text.parse().ok() } else { text.as_f64() };
    number.ok_or_else(|| de::Error::custom(format_args!("\"{:.60}\" is no number", text.to_string())))
}
