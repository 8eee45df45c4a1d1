//! `query` on long windows and several paths.

use crate::support::{Plant, time};

async fn csv(plant: &Plant, args: &[&str]) -> String {
    plant.bulkhead(&[&["query", "--format", "csv"], args].concat()).await.exited(0).to_owned()
}

#[tokio::test]
async fn a_window_past_the_reply_limit_comes_whole_and_in_order() {
    let plant = Plant::new(
        "connectors.sim = { plugin = 'builtin:generator', settings.interval = '10s', limits.result = '64KiB' }",
    );
    let window = ["sim/ramp/a", "--from", "2026-01-01T00:00:05", "--to", "2026-01-04"];
    let all = csv(&plant, &window).await;
    let rows = Vec::from_iter(all.lines().skip(1));
    let start = time("2026-01-01T00:00Z");
    let expected = (0..=3 * 8640).map(|row| start + std::time::Duration::from_secs(10) * row);
    assert!(rows.iter().map(|row| time(row.split(',').next().unwrap())).eq(expected), "{} rows", rows.len());

    for (options, expected) in [
        (&["--skip", "9000", "--limit", "2"][..], [rows[9000], rows[9001]]),
        (
            &["--order-by", "Timestamp DESC", "--skip", "1", "--limit", "2"],
            [rows[rows.len() - 2], rows[rows.len() - 3]],
        ),
    ] {
        assert_eq!(Vec::from_iter(csv(&plant, &[&window, options].concat()).await.lines().skip(1)), expected);
    }
}

#[tokio::test]
async fn a_pattern_never_leaves_a_path_out_unsaid() {
    let plant = Plant::new("connectors.plant = { plugin = 'builtin:csv', grants.files.data.path = 'exports' }")
        .with("exports/good.csv", "time,flow\n2026-03-01T00:00Z,1\n")
        .with("exports/timeless.xlsx", "not a workbook");
    let files = plant.bulkhead(&["query", "plant/*"]).await;
    assert!(files.exited(0).contains("plant/good/flow") && files.stderr.contains("timeless.xlsx"), "{files:#?}");

    let rows = String::from_iter((0..10_001).map(|series| format!("s{series:05},2026-03-01T00:00Z,1\n")));
    let plant = crate::archive::imported(format!("Series,Timestamp,Value\n{rows}")).await;
    let refused = plant.bulkhead(&["query", "bus/*0000"]).await;
    assert!(refused.exited(1).is_empty() && refused.stderr.contains("10001 series, of which 10000"), "{refused:#?}");
    assert!(csv(&plant, &["bus/s10000"]).await.contains("2026-03-01T00:00:00Z,1"));
}

#[tokio::test]
async fn several_paths_share_one_table_in_the_zone_asked_for() {
    let plant = Plant::new("connectors.plant = { plugin = 'builtin:csv', grants.files.data.path = 'exports' }")
        .with("exports/pump.csv", "time,flow,mode\n2026-03-28T23:00:00Z,1.5,on\n2026-03-29T01:00:00Z,2,off\n");
    let window = ["--from", "2026-03-29", "--to", "2026-03-30", "--timezone", "Europe/Berlin"];
    let expected = "Path,Timestamp,Value,Quality
plant/pump/flow,2026-03-29T00:00:00+01:00,1.5,192
plant/pump/flow,2026-03-29T03:00:00+02:00,2,192
plant/pump/mode,2026-03-29T00:00:00+01:00,on,192
plant/pump/mode,2026-03-29T03:00:00+02:00,off,192
";
    for paths in [&["plant/*"][..], &["plant/pump/flow", "plant/pump/mode"]] {
        assert_eq!(csv(&plant, &[paths, &window].concat()).await, expected);
    }
    let twice =
        plant.bulkhead(&["query", "plant/*", "--from", "2026-10-25T02:30", "--timezone", "Europe/Berlin"]).await;
    assert!(twice.exited(2).is_empty() && twice.stderr.contains("twice; add its offset"), "{twice:#?}");
}
