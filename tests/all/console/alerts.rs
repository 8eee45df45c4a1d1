//! The metrics that the shipped alerts rest on.

use tokio::process::Command;

use super::{CSV, Console, three_days};
use crate::support::{Finished, Plant, eventually, real, time};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging/prometheus");

#[tokio::test]
async fn the_rules_pass_promtool_and_name_only_metrics_that_exist() {
    if real("BULKHEAD_TEST_PROMETHEUS", "the alerts").is_none() {
        return;
    }
    Finished::of(Command::new("promtool").args(["test", "rules", "bulkhead.test.yml"]).current_dir(RULES))
        .await
        .exited(0);

    let rules = std::fs::read_to_string(format!("{RULES}/bulkhead.rules.yml")).unwrap();
    let sources = [
        include_str!("../../../host/runtime/src/metrics.rs"),
        include_str!("../../../host/runtime/src/gauges.rs"),
        include_str!("../../../host/link/src/metrics.rs"),
    ];
    for name in
        rules.split(|c: char| !c.is_alphanumeric() && c != '_').filter_map(|word| word.strip_prefix("bulkhead_"))
    {
        assert!(
            sources.concat().contains(&format!("\"{}\"", name.trim_end_matches("_total"))),
            "there is no metric {name}"
        );
    }
}

#[tokio::test]
async fn states_ages_and_sizes_are_measured_though_nobody_reads() {
    let config = format!(
        "archives.values = {{ kind = 'raw', columns.Value = 'double' }}\nconnectors.lost.plugin = 'absent.wasm'\n{CSV}"
    );
    let console = Console::of(Plant::new(&config).with("exports/tank.csv", three_days("Level"))).await;
    console.settled().await;
    let metric = async |name: &str| {
        let scrape = async || console.get("metrics").await.text().await.unwrap();
        eventually(async || {
            scrape().await.lines().find_map(|line| line.strip_prefix(&format!("bulkhead_{name} "))?.parse::<f64>().ok())
        })
        .await
    };
    assert_eq!(metric("connector_state{connector=\"lost\",state=\"failed\"}").await, 1.0);
    assert_eq!(metric("connector_state{connector=\"plant\",state=\"failed\"}").await, 0.0);
    assert_eq!(metric("source_up{connector=\"plant\",need=\"files.data\"}").await, 1.0);
    assert!(metric("archive_size_bytes{archive=\"values\"}").await > 0.0);
    let age = bulkhead_sandbox::now().unix_seconds() - time("2020-01-03T23:59Z").unix_seconds();
    assert!((age as f64..age as f64 + 600.0).contains(&metric("newest_value_age_seconds{connector=\"plant\"}").await));
}
