use bulkhead_model::Pushdown;

use super::*;
use crate::live::{samples, subscribe};

const DAILY: &str = "meters/rollups/daily/AT01_G.01";

#[tokio::test(flavor = "multi_thread")]
async fn deliveries_become_windows_rollups_anchors_and_live_values() {
    // Midnight in Vienna falls after the second window.
    let plant = meters("").with("inbox/1.json", delivery("2026-03-01T22:30Z", "L2", &[1.0, 2.0, 4.0]));
    let rig = plant.start().await;
    until(&rig, WINDOWS, "Value", &["1", "2", "4"]).await;
    let names = Vec::from_iter(history(&rig, WINDOWS).await.into_columns().into_iter().map(|column| column.name));
    assert_eq!(names, ["Timestamp", "WindowEnd", "Value", "Quality", "DocumentDate", "WasUpdated"]);
    assert_eq!(cells(&history(&rig, DAILY).await, "Value_sum"), ["3", "4"]);
    let mut live = subscribe(&rig, WINDOWS).await;
    assert_eq!(samples(&mut live, 1).await, [(time("2026-03-01T23:00Z"), 4.0)]);

    plant.write("inbox/2.json", delivery("2026-03-01T22:30Z", "L1", &[10.0]));
    plant.write("inbox/3.json", delivery("2026-03-01T23:00Z", "L3", &[40.0, 8.0]));
    until(&rig, WINDOWS, "Value", &["10", "2", "4", "8"]).await;
    assert_eq!(cells(&history(&rig, DAILY).await, "Value_sum"), ["12", "12"]);
    assert_eq!(samples(&mut live, 1).await, [(time("2026-03-01T23:15Z"), 8.0)]);
    assert_eq!(cells(&rig.read("meters/anchors", &Pushdown::default()).await, "Value"), ["8"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_malformed_document_is_named_and_stops_nothing_else() {
    let plant = meters("").with("inbox/bad.json", "{\"consumptionRecords\":\n  [oops");
    plant.write("inbox/good.json", format!("\u{feff}{}", delivery("2026-03-01T00:00Z", "L1", &[1.0])));
    let host = plant.spawn(&["run"]);
    assert!(host.line("bad.json").await.contains("line 2 column 4"));
    host.line("good.json: 1 values stored").await;
    let paths = plant.bulkhead(&["paths"]).await;
    assert!(paths.stdout.contains(WINDOWS) && format!("{paths:?}").contains("bad.json"), "{paths:#?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_9_during_ingestion_loses_no_file_and_a_restart_reads_none_again() {
    let plant = meters("");
    for year in 2000..2012 {
        plant.write(&format!("inbox/{year}.json"), delivery(&format!("{year}-01-01T23:00Z"), "L1", &[1.0; 96 * 30]));
    }
    let host = plant.spawn(&["run"]);
    host.line("values stored").await;
    host.signal("KILL");
    host.exit().await;
    let stored = status(&plant).await["rows"].as_u64().unwrap();
    assert!(stored > 0 && stored.is_multiple_of(96 * 30), "{stored} rows are no whole documents");

    let rig = plant.start().await;
    until(&rig, DAILY, "Value_sum", &["96"; 12 * 30]).await;
    assert!(cells(&history(&rig, WINDOWS).await, "WasUpdated").iter().all(|updated| updated == "false"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_beyond_the_reach_leaves_a_stale_rollup_that_the_commands_mend() {
    let plant =
        meters("max_retroactive_reach = '2d'").with("inbox/new.json", delivery("2026-03-01T00:00Z", "L1", &[5.0]));
    let rig = plant.start().await;
    until(&rig, DAILY, "Value_sum", &["5"]).await;
    for (month, command, sums) in
        [("02", &["recompute"][..], &["1", "5"][..]), ("01", &["rewind", "--to", "2025-12-01"], &["1", "1", "5"])]
    {
        plant.write(&format!("inbox/{month}.json"), delivery(&format!("2026-{month}-01T00:00Z"), "L1", &[1.0]));
        until(&rig, WINDOWS, "Value", sums).await;
        assert_eq!(status(&plant).await["rollups"]["daily"]["stale"]["buckets"], 1);
        plant.bulkhead(&[&["archive"], command].concat()).await.exited(0);
        assert_eq!(cells(&history(&rig, DAILY).await, "Value_sum"), sums);
        assert_eq!(status(&plant).await["rollups"]["daily"]["stale"], Value::Null);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disabled_archive_fails_reads_and_takes_its_backlog_once_enabled() {
    let plant = meters("").with("inbox/1.json", delivery("2026-03-01T00:00Z", "L1", &[1.0]));
    let rig = plant.start().await;
    until(&rig, WINDOWS, "Value", &["1"]).await;
    assert!(plant.bulkhead(&["archive", "disable"]).await.exited(0).contains("disabled"));
    plant.write("inbox/2.json", delivery("2026-03-01T00:15Z", "L1", &[2.0]));
    assert!(rig.failure(WINDOWS, &Pushdown::default()).await.message.contains("disabled"));
    plant.bulkhead(&["archive", "enable", "energy"]).await.exited(0);
    until(&rig, WINDOWS, "Value", &["1", "2"]).await;
}
