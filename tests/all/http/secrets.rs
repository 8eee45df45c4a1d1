//! A canary stands in for the secret, and must turn up nowhere but at the source.

use axum::extract::{Path, Request};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Router, routing::get};
use serde_json::json;

use super::{probe, probe_plant};
use crate::support::Server;
use crate::support::{Finished, logs};

const CANARY: &str = "canary-8c41f7e2b9";
/// Not a secret. Finding it shows that the search of the guest's memory works.
const DECOY: &str = "decoy-37a0d6c15e";
const CREDENTIALS: [&str; 3] = [
    "token = { file = 'secret' }",
    "header = { name = 'X-Key', value = { file = 'secret' } }",
    "query_key = { name = 'key', value = { file = 'secret' } }",
];
const PLACES: [&str; 5] = ["nowhere", "cookie", "body", "header", "redirect"];

/// Repeats the credential in the place that the path names.
async fn echo(Path(place): Path<String>, request: Request) -> Response {
    assert!(format!("{} {:?}", request.uri(), request.headers()).contains(CANARY));
    match place.as_str() {
        "nowhere" => DECOY.into_response(),
        "cookie" => ([("set-cookie", CANARY)], DECOY).into_response(),
        "body" => format!("you sent {CANARY}").into_response(),
        "header" => [("x-seen", CANARY)].into_response(),
        _ => Redirect::to(&format!("/sign-in/{CANARY}")).into_response(),
    }
}

fn echoing_source() -> Server {
    Server::start(Router::new().route("/api/{place}", get(echo)))
}

#[tokio::test]
async fn the_secret_is_in_no_guest_memory_error_report_or_log() {
    for credential in CREDENTIALS {
        let mut source = echoing_source();
        let plant = probe_plant("canary", &format!("url = '{}'\n{credential}", source.url())).with("secret", CANARY);
        let rig = plant.start().await;
        let ask = async |place: &str, seek: Option<&str>| {
            let reversed = seek.map(|text| text.chars().rev().collect::<String>());
            probe(&rig, "canary", json!({ "path": format!("/api/{place}"), "seek_reversed": reversed })).await
        };

        assert_eq!(ask("nowhere", Some(DECOY)).await, "found: true");
        for place in PLACES {
            let outcome = ask(place, None).await;
            let expected = if matches!(place, "nowhere" | "cookie") { DECOY } else { "holds the credential" };
            assert!(outcome.contains(expected), "{place}: {outcome}");
            assert_eq!(ask(place, Some(CANARY)).await, "found: false", "{place}");
        }
        source.go_down().await;
        assert!(ask("nowhere", None).await.starts_with("Source"));
        assert_eq!(ask("nowhere", Some(CANARY)).await, "found: false");

        let shown = format!("{:?} {:?} {}", rig.host.reports(), rig.host.config(), rig.host.metrics());
        assert!(shown.contains("holds the credential") && !shown.contains(CANARY));
    }
    assert!(!logs("holds the credential").is_empty());
    assert_eq!(logs(CANARY), [""; 0]);
}

#[tokio::test]
async fn the_most_talkative_log_of_every_library_leaves_the_secret_out() {
    let source = echoing_source();
    let plant = probe_plant("canary", &format!("url = '{}'\n{}", source.url(), CREDENTIALS.join("\n")));
    plant.write("secret", CANARY);
    for place in ["body", "redirect"] {
        let mut query = plant.command(&["query", &format!("canary/{}", json!({ "path": format!("/api/{place}") }))]);
        // The compiler's trace is huge, and the compiler never sees a secret.
        let finished =
            Finished::of(query.env("RUST_LOG", "trace,cranelift=off,regalloc2=off,wasmtime=off,wasmtime_wasi=trace"))
                .await;
        assert!(finished.exited(0).contains("Source") && finished.stderr.contains("TRACE"));
        assert!(!format!("{finished:?}").contains(CANARY));
    }
}
