//! `query --record`, and `replay` where the plant is out of reach.

use std::fs;

use crate::http::loopback_historian::{Historian, TOKEN};
use crate::support::{Finished, Plant, guest, time};
use crate::{archive, opcua, sql};

/// Records 1 March 2026, and gives an author's folder that holds nothing but the recording.
async fn record(plant: &Plant, path: &str, status: i32) -> Plant {
    let day = ["--from", "2026-03-01", "--to", "2026-03-02"];
    plant.bulkhead(&[&["query", path, "--record", "call.rec"], &day[..]].concat()).await.exited(status);
    Plant::new("").with("call.rec", fs::read(plant.path("call.rec")).unwrap())
}

async fn replay(author: &Plant, plugin: &str) -> Finished {
    author.bulkhead(&["replay", "call.rec", plugin]).await
}

async fn assert_same(author: &Plant, plugin: &str, rows: usize) {
    let replayed = replay(author, plugin).await;
    assert!(replayed.exited(0).ends_with(&format!("replayed: {rows} rows\nThe rows are the same.\n")), "{replayed:#?}");
}

fn holds(author: &Plant, text: &str) -> bool {
    String::from_utf8_lossy(&fs::read(author.path("call.rec")).unwrap()).contains(text)
}

#[tokio::test(flavor = "multi_thread")]
async fn http_is_replayed_offline_and_the_recording_holds_no_secret() {
    let historian = Historian::start();
    historian.write("Kiln.Temp", "Double", time("2026-03-01T12:00Z"), 70.25);
    let author = record(&historian.plant(""), "mill/Paper Mill/Kiln.Temp", 0).await;
    assert!(holds(&author, "70.25") && !holds(&author, TOKEN) && !holds(&author, &historian.server.url()));
    let requests = historian.server.seen();
    assert_same(&author, "builtin:historian", 1).await;
    assert_eq!(historian.server.seen(), requests);
    assert!(author.bulkhead(&["replay", "call.rec"]).await.exited(0).contains("/api/datasets"));
    let replies = author.bulkhead(&["replay", "call.rec", "--replies"]).await;
    let (_, body) = replies.exited(0).split_once(" -> 200, ").unwrap();
    assert!(body.contains("70.25") && replies.stdout.contains("\nhttp.historian: GET /api/datasets"), "{replies:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn opcua_is_replayed_offline() {
    let Some(server) = opcua::server_with_flow(opcua::Make::Asyncua, serde_json::json!({}), 40).await else { return };
    let author = record(&opcua::plant(&server, ""), &format!("plc/{}", opcua::FLOW), 0).await;
    drop(server);
    assert_same(&author, "builtin:opcua", 40).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sql_is_replayed_offline() {
    let Some(server) = sql::server(sql::TRACK) else { return };
    let author = record(&sql::fleet(&server, sql::TRUCKS), "fleet/Truck/17", 0).await;
    assert!(!holds(&author, &server.url()));
    server.stop().unwrap();
    assert_same(&author, "builtin:postgres", 24).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_index_and_the_archive_are_replayed() {
    let plant = Plant::new("connectors.plant = { plugin = 'builtin:csv', grants.files.data.path = 'exports' }");
    plant.write("exports/a.csv", "time,flow\n2026-03-01T01:00Z,5\n2026-03-01T02:00Z,6\n");
    assert_same(&record(&plant, "plant/a/flow", 0).await, "builtin:csv", 2).await;

    let plant =
        archive::meters("").with("inbox/a.json", archive::delivery("2026-03-01T00:00Z", "L1", &[1.0, 2.0, 3.0]));
    archive::until(&plant.start().await, archive::WINDOWS, "Value", &["1", "2", "3"]).await;
    assert_same(&record(&plant, archive::WINDOWS, 0).await, "builtin:series", 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_is_replayed_and_its_neighbours_stay_at_home() {
    let manifest = "name = 'reader'\nversion = '1'\nneeds.files.data.reason = 'x'";
    let code = crate::support::with_manifest(guest("trespasser"), manifest);
    let plant = Plant::new("connectors.reader = { plugin = 'reader.wasm', grants.files.data.path = 'data' }");
    let plant = plant.with("reader.wasm", &code).with("data/a.txt", "wanted").with("data/b.txt", "neighbour");
    let author = record(&plant, "reader/range/read a.txt", 0).await.with("reader.wasm", &code);
    assert!(holds(&author, "wanted") && !holds(&author, "neighbour"));
    assert_same(&author, "reader.wasm", 1).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_is_reproduced_and_other_rows_are_pointed_out() {
    let plant = Plant::new("connectors.pump.plugin = 'pump.wasm'").with("pump.wasm", guest("rogue"));
    let author = record(&plant, "pump/panic", 1).await.with("pump.wasm", guest("rogue"));
    let replayed = replay(&author, "pump.wasm").await;
    assert!(
        replayed.exited(1).contains("the valve is stuck") && replayed.stdout.ends_with("The failure is reproduced.\n")
    );

    let author = record(&Plant::new("connectors.sim.plugin = 'builtin:generator'"), "sim/ramp/a", 0).await;
    author.write("pump.wasm", guest("rogue"));
    assert!(replay(&author, "pump.wasm").await.exited(1).contains("The rows differ: row 2 was"));
}

/// The file holds a day of the historian connector. It is never made again: old recordings must keep opening.
#[tokio::test]
async fn format_1_still_replays_and_damage_is_named() {
    let recording = include_bytes!("format-1.rec");
    let author = Plant::new("").with("call.rec", recording);
    assert_same(&author, "builtin:historian", 1).await;
    for (content, cause) in [
        (&recording[..recording.len() / 2], "cut short or damaged"),
        (b"bulkhead-recording 2\n", "upgrade Bulkhead"),
        (b"time,flow\n", "it is not a recording"),
    ] {
        author.write("call.rec", content);
        let refused = replay(&author, "builtin:historian").await;
        assert!(refused.status == 2 && refused.stderr.contains(cause), "{refused:#?}");
    }
}
