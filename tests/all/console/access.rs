//! Who gets an answer.

use tokio::{io::AsyncReadExt, net::TcpListener, net::TcpStream};

use super::{Console, GENERATOR, send};
use crate::support::{Plant, eventually, soon};

const PRIVATE: [&str; 12] = [
    "metrics",
    "api/status",
    "api/connectors",
    "api/connectors/sim",
    "api/paths",
    "api/binding",
    "api/trend",
    "api/rows",
    "api/live",
    "api/v1/paths",
    "api/v1/range",
    "api/v1/live",
];

#[tokio::test]
async fn other_sites_and_writes_are_refused() {
    let console = Console::of(Plant::new("")).await;
    for route in PRIVATE.into_iter().chain(["", "healthz"]) {
        assert_eq!(send(console.request(route).header("host", "plant.example:9464")).await.status(), 403, "{route}");
        assert_eq!(send(console.client.post(format!("{}{route}", console.url))).await.status(), 405, "{route}");
    }
    assert_eq!(send(console.request("metrics").header("host", "localhost:1234")).await.status(), 200);
    assert_eq!(send(console.request("api/status").header("sec-fetch-site", "cross-site")).await.status(), 403);
    assert_eq!(console.get(&format!("api/paths?search={}", "x".repeat(20_000))).await.status(), 414);
    assert_eq!(console.get("assets/absent.js").await.status(), 404);

    let page = console.get("").await;
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
}

#[tokio::test]
async fn a_token_guards_all_but_the_probes_and_can_be_rotated() {
    let console = Console::of(Plant::new("console.token = { file = 'token' }").with("token", "first\n")).await;
    let status = async |token: &str| send(console.request("metrics").bearer_auth(token)).await.status();
    for route in PRIVATE {
        assert_eq!(console.get(route).await.status(), 401, "{route}");
    }
    assert_eq!(console.get("healthz").await.status(), 200);
    eventually(async || (console.get("readyz").await.status() == 200).then_some(())).await;
    assert_eq!([status("first").await, status("firs").await, status("firstx").await], [200, 401, 401]);

    console.plant.write("token", "second");
    assert_eq!([status("first").await, status("second").await], [401, 200]);
    console.plant.write("token", "");
    assert_eq!([status("").await, status("second").await], [401, 401]);
}

#[tokio::test]
async fn connections_past_the_limit_are_turned_away_until_others_close() {
    let console = Console::of(Plant::new("")).await;
    let address = console.url.trim_start_matches("http://").trim_end_matches('/');
    let mut idle = Vec::new();
    for _ in 0..=128 {
        idle.push(TcpStream::connect(address).await.unwrap());
    }
    let mut refusal = String::new();
    soon(idle.last_mut().unwrap().read_to_string(&mut refusal)).await.unwrap();
    assert!(refusal.starts_with("HTTP/1.1 503"), "{refusal}");
    drop(idle);
    eventually(async || console.request("healthz").send().await.ok().filter(|reply| reply.status() == 200)).await;
}

#[tokio::test]
async fn a_taken_port_or_a_missing_token_stops_the_start_and_names_the_key() {
    let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let plant = Plant::new("console.token = { file = 'absent' }");
    let refused = plant.bulkhead(&["run"]).await;
    refused.exited(2);
    assert!(refused.stderr.contains("cannot read the secret file"), "{refused:?}");

    plant.write("bulkhead.toml", format!("console.listen = '{}'", taken.local_addr().unwrap()));
    let refused = plant.bulkhead(&["run"]).await;
    refused.exited(2);
    assert!(refused.stderr.contains("set console.listen in bulkhead.toml"), "{refused:?}");
}

#[tokio::test]
async fn a_stream_ends_with_its_token_and_a_missing_token_is_logged() {
    let console =
        Console::of(Plant::new(&format!("console.token.file = 'token'\n{GENERATOR}")).with("token", "first")).await;
    console.process.line("loaded generator").await;
    let mut streams = Vec::new();
    for route in ["api/live", "api/v1/live"] {
        streams.push(
            send(console.request(&format!("{route}?path=sim/ramp/a")).bearer_auth("first"))
                .await
                .error_for_status()
                .unwrap(),
        );
    }
    std::fs::remove_file(console.plant.path("token")).unwrap();
    for stream in streams {
        soon(stream.bytes()).await.unwrap_err();
    }
    console.process.line("console.token cannot be read").await;
}
