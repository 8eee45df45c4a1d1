//! The connector on the native harness, against canned replies.

mod history;
mod live;

use bulkhead_sdk::{http, prelude::*, testing::Harness};

use crate::Historian;

const TAGS: &str = r#"{
    "User": [
        {"n": "Kiln.Temp", "d": "Shell", "f": "0.0", "u": {"1": "degC"}, "t": "System.Double"},
        {"n": "Line 1/Run", "u": {"0": "Off", "1": "On"}, "t": "System.Boolean"},
        {"n": "Count", "t": "System.Int64"},
        {"n": "Batch", "t": "System.String"}
    ],
    "System": [{"n": "Writes", "t": "System.Int32"}]
}"#;

/// A Historian with the dataset `Mill`, whose reads `data` answers.
fn harness_with(settings: &str, data: impl Fn(&http::Request) -> http::Response + 'static) -> Harness<Historian> {
    let mut harness = Harness::new(settings).with_http("historian", move |request| {
        Ok(match request.path() {
            "/api/datasets" => http::Response::new(200, r#"[{"n": "Mill", "c": 4}, {"n": "a/b"}]"#),
            "/api/datasets/Mill/tags" => http::Response::new(200, TAGS),
            "/api/datasets/Mill/data" => data(request),
            _ => http::Response::new(404, r#"{"key": "Error.DatasetNotFound"}"#),
        })
    });
    harness.describe().unwrap();
    harness
}

/// A reply in which every tag that was asked for has this type and these points.
fn data(request: &http::Request, type_name: &str, points: &[String]) -> http::Response {
    let series = |tag| format!(r#"{{"t": {{"n": {tag:?}, "t": "System.{type_name}"}}, "d": [{}]}}"#, points.join(","));
    let series: Vec<_> = request.query_values("tagname").into_iter().map(series).collect();
    http::Response::new(200, format!(r#"{{"tl": [{}]}}"#, series.join(",")))
}

fn point(time: &str, value: &str) -> String {
    format!(r#"{{"t": "{}", "v": {value}, "q": 192}}"#, at(time))
}

fn at(time: &str) -> Ticks {
    format!("2026-03-01T{time}Z").parse().unwrap()
}

fn good<V: bulkhead_sdk::Cell, const N: usize>(samples: [(&str, V); N]) -> Table {
    Layout::SERIES.table(samples.map(|(time, value)| (at(time), value, GOOD)))
}
