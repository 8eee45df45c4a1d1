//! Replies that Debian's server does not give. That one is met in `tests/all`.

use bulkhead_sdk::{http, prelude::*, testing::Harness};
use serde_json::{Value as Json, json};

use crate::Prometheus;

const WINDOW: Window = Window { start: Ticks::from_unix_seconds(60), end: Ticks::from_unix_seconds(60) };

fn read(query: impl Fn(&http::Request) -> Json + 'static) -> Result<usize> {
    let mut harness = Harness::<Prometheus>::new("{}").with_http("api", move |request| {
        let reply = match request.path() {
            "/api/v1/series" => json!({ "status": "success", "data": [{ "__name__": "up" }] }),
            "/api/v1/metadata" => {
                json!({ "status": "success", "data": { "up": [{ "help": "Alive", "unit": "ratio" }] } })
            }
            _ => query(request),
        };
        Ok(http::Response::new(200, reply.to_string()))
    });
    harness.describe()?;
    assert_eq!(harness.label("up"), (Some("ratio"), Some("Alive")));
    Ok(harness.get_range("up", WINDOW)?.len())
}

fn matrix(member: &str, content: Json) -> Json {
    json!({ "status": "success", "data": { "result": [{ "metric": { "__name__": "up" }, member: content }] } })
}

#[test]
fn a_sample_on_the_start_is_inside_a_range_that_leaves_out_its_own_start() {
    let as_version_3 = |request: &http::Request| {
        assert_eq!(request.query_values("query"), [r#"{__name__="up"}[1ms]"#]);
        assert_eq!(request.query_values("time"), ["60.000"]);
        matrix("values", json!([[60, "1"]]))
    };
    assert_eq!(read(as_version_3), Ok(1));
}

#[test]
fn a_status_of_200_with_an_error_or_a_warning_is_a_failure() {
    let mut truncated = matrix("values", json!([[60, "1"]]));
    truncated["warnings"] = json!(["results truncated due to limit"]);
    for (reply, cause) in [
        (truncated, "may be incomplete: results truncated"),
        (json!({ "status": "error", "error": "store down" }), "failed: store down"),
        (matrix("histograms", json!([])), "native histograms"),
    ] {
        assert!(
            matches!(read(move |_| reply.clone()), Err(Error::Source(message)) if message.contains(cause)),
            "{cause}"
        );
    }
}
