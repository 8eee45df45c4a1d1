//! Which code may run, where it may come from, and the record that is kept of it.

mod audit_log;
mod registry;
mod signatures;
mod upgrades;

use bulkhead_model::Ticks;
use bulkhead_runtime::Report;

use crate::support::{Finished, Plant, Rig, between};

/// Runs `bulkhead sign`, with keys that have no password.
pub async fn sign(plant: &Plant, args: &[&str]) -> Finished {
    Finished::of(plant.command(&["sign"]).args(args).env("BULKHEAD_KEY_PASSWORD", "")).await
}

/// Makes `NAME.key`, and gives its public half.
pub async fn new_key(plant: &Plant, name: &str) -> String {
    let made = sign(plant, &["--new-key", "--key", &format!("{name}.key")]).await;
    made.exited(0).split('"').nth(1).unwrap().into()
}

/// Whether the connector `sim`, a generator, answers.
async fn serves(rig: &Rig) -> bool {
    !rig.read("sim/ramp/a", &between(Ticks::UNIX_EPOCH, Ticks::UNIX_EPOCH)).await.is_empty()
}

async fn refusal(rig: &Rig, words: &str) -> Report {
    rig.report_where("sim", |report| report.load_error.as_ref().is_some_and(|it| it.to_string().contains(words))).await
}

/// The audit log's lines of one kind.
fn events(plant: &Plant, kind: &str) -> Vec<serde_json::Value> {
    let log = std::fs::read_to_string(plant.path("state/audit.jsonl")).unwrap_or_default();
    let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    lines
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap())
        .filter(|it| it["event"] == kind)
        .collect()
}
