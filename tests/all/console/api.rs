//! What the routes answer.

use bulkhead_model::Pushdown;
use reqwest::Response;
use serde_json::{Value, json};

use super::{CSV, Console, GENERATOR, ROGUE, three_days};
use crate::support::{Plant, eventually, soon};

async fn next_event(stream: &mut Response, name: &str) -> Value {
    loop {
        let chunk = soon(stream.chunk()).await.unwrap().unwrap();
        if let Some(data) = chunk.strip_prefix(format!("event: {name}\ndata: ").as_bytes()) {
            return serde_json::from_slice(data).unwrap();
        }
    }
}

#[tokio::test]
async fn probes_metrics_and_reports_follow_what_atlas_does() {
    let (console, simulator, atlas) = Console::with_atlas(ROGUE).await;
    let readiness = async |status: u16| (console.get("readyz").await.status() == status).then_some(());
    eventually(async || readiness(200).await).await;
    soon(atlas.get_range("rogue/panic", &Pushdown::default())).await.unwrap();
    // The console's own reads are not Atlas's, so they are not counted.
    let failed = console.get("api/rows?path=rogue/source-down").await;
    assert_eq!(failed.status(), 502);
    assert_eq!(failed.json::<Value>().await.unwrap()["blame"], "source");

    let report = &console.json("api/connectors").await[0];
    assert_eq!([&report["name"], &report["state"], &report["calls"]], [&json!("rogue"), &json!("serving"), &json!(1)]);
    assert!(report["version"].is_string() && report["digest"].is_string());
    assert!(report["last_error"].as_str().unwrap().contains("the valve is stuck"), "{report}");
    let metrics = console.get("metrics").await;
    assert!(metrics.headers()["content-type"].as_bytes().starts_with(b"application/openmetrics-text"));
    let metrics = metrics.text().await.unwrap();
    assert!(metrics.contains("bulkhead_calls_total{connector=\"rogue\"} 1\n") && metrics.ends_with("# EOF\n"));

    drop((atlas, simulator));
    eventually(async || readiness(503).await).await;
    assert_eq!(console.get("healthz").await.status(), 200);
}

#[tokio::test]
async fn a_hundred_thousand_paths_are_searched_and_paged() {
    let (console, ..) = Console::with_atlas(&format!("{ROGUE}settings.tags = 99997")).await;
    let last = console.json("api/paths?offset=99950").await;
    assert_eq!((&last["total"], last["paths"].as_array().unwrap().len()), (&json!(100_000), 50));
    assert_eq!(last["paths"][48], json!({ "path": "rogue/tags/99996", "template": false, "rowset": false }));
    let found = console.json("api/paths?search=ROGUE+tags/9999").await;
    assert_eq!((&found["total"], &found["paths"][0]["path"]), (&json!(8), &json!("rogue/tags/9999")));
}

#[tokio::test]
async fn a_trend_is_reduced_to_its_width_and_a_rowset_is_paged() {
    let file = three_days("Level").replace(",2000\n", ",-77\n");
    let console = Console::of(Plant::new(CSV).with("exports/tank.csv", file)).await;
    console.settled().await;
    assert_eq!(console.json("api/binding?path=plant/tank/Level").await["newest"], "2020-01-03T23:59:00Z");

    let trend = |query: &str| format!("api/trend?path=plant/tank/Level&column=Value&to=2020-01-04T00:00:00Z&{query}");
    let all = console.json(&trend("from=2020-01-01T00:00:30Z&width=10")).await;
    let values = all["values"].as_array().unwrap();
    assert_eq!((&all["rows"], &all["leading"]), (&json!(3 * 1440 - 1), &json!("2020-01-01T00:00:00Z")));
    assert!(values.len() <= 41 && [0.0, -77.0, 4319.0].iter().all(|kept| values.contains(&json!(kept))), "{values:?}");
    assert_eq!(all["newest"]["rows"][99], json!(["2020-01-03T23:59:00Z", 4319.0, 192]));
    let zoomed = console.json(&trend("from=2020-01-03T23:57:00Z&width=1000")).await;
    assert_eq!(zoomed["values"], json!([4317.0, 4318.0, 4319.0]));
    for bad in ["from=2020-01-01T00:00:00Z&width=5000", "from=2021-01-01T00:00:00Z&width=1", "from=soon&width=1"] {
        assert_eq!(console.get(&trend(bad)).await.status(), 400, "{bad}");
    }
    assert_eq!(console.get("api/binding?path=plant/absent").await.status(), 404);

    for (offset, rows, more) in [(100, 100, true), (4300, 20, false)] {
        let page = console.json(&format!("api/rows?path=plant/tank&offset={offset}")).await;
        assert_eq!((page["rows"].as_array().unwrap().len(), &page["more"]), (rows, &json!(more)));
        assert_eq!(page["rows"][0][1].as_f64(), Some(offset.into()));
    }
}

#[tokio::test]
async fn live_streams_are_bounded_and_end_with_their_reader_or_their_connector() {
    let console = Console::of(Plant::new(GENERATOR)).await;
    console.settled().await;
    let follow = async || console.get("api/live?path=sim/ramp/a").await;
    let mut stream = follow().await;
    let (first, second) = (next_event(&mut stream, "row").await, next_event(&mut stream, "row").await);
    assert!(first["rows"][0][0].as_str() < second["rows"][0][0].as_str());

    let others = futures::future::join_all((1..16).map(|_| follow())).await;
    assert!(others.iter().all(|other| other.status() == 200));
    assert_eq!(follow().await.status(), 503);
    drop(others);
    let metrics = async || console.get("metrics").await.text().await.unwrap();
    eventually(async || metrics().await.contains("bulkhead_live_subscriptions 1\n").then_some(())).await;

    console.plant.configure("");
    assert!(next_event(&mut stream, "ended").await.is_string());
    assert_eq!(soon(stream.chunk()).await.unwrap(), None);
}
