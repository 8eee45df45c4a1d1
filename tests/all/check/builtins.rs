//! Every built-in connector passes.

use std::time::Duration;

use super::{checks, report};
use crate::support::{Plant, time};

/// Asserts that the check passes, with nothing left out but the checks `not_applicable`.
async fn passes(plant: &Plant, args: &[&str], not_applicable: &[&str]) {
    let report = report(&plant.bulkhead(&[&["check", "--format", "json"], args].concat()).await, 0);
    assert_eq!(checks(&report, "not-applicable"), not_applicable);
}

#[tokio::test]
async fn generator() {
    let plant = Plant::new("");
    passes(&plant, &["builtin:generator"], &["pushdown", "source-failure"]).await;
    assert!(!plant.path("state").exists());
}

#[tokio::test]
async fn csv() {
    let line = |n: u32| {
        let (time, flow) = (time("2019-03-01T00:00:00Z") + Duration::from_secs(900) * (n - n % 50 / 49), n % 17);
        format!(
            "{time},{},{}\n",
            if n % 13 == 5 { String::new() } else { format!("{flow}.5") },
            ["on", "Öl"][n as usize % 2]
        )
    };
    let export = format!("Time,Flow,Mode\n{}", (0..600).map(line).collect::<String>());
    let plant = Plant::new("[connectors.plant]\nplugin = 'builtin:csv'\ngrants.files.data.path = 'exports'");
    passes(&plant.with("exports/pump.csv", export), &["plant"], &["pushdown", "live"]).await;
}
