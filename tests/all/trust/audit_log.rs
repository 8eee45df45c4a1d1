use bulkhead_sandbox::Digest;

use super::*;
use crate::support::{eventually, guest};

#[tokio::test(flavor = "multi_thread")]
async fn loads_denials_and_use_are_kept_and_the_audit_shows_them() {
    let config = "connectors.pump.plugin = 'pump.wasm'
        connectors.plant = { plugin = 'builtin:csv', grants.files.data.path = 'exports' }";
    let plant = Plant::new(config).with("pump.wasm", guest("rogue")).with("exports/a.csv", "time,flow\n2026-03-01,5\n");
    let rig = plant.start().await;
    for _ in 0..3 {
        rig.failure("pump/write-index", &between(Ticks::UNIX_EPOCH, Ticks::UNIX_EPOCH)).await;
    }
    drop(rig);
    let denials = || events(&plant, "denied").iter().map(|line| line["count"].as_u64().unwrap()).sum::<u64>();
    eventually(async || (denials() == 3 && !events(&plant, "used").is_empty()).then_some(())).await;
    let loaded = events(&plant, "loaded").into_iter().find(|line| line["connector"] == "pump").unwrap();
    assert_eq!(loaded["sha256"], Digest::of(guest("rogue")).to_string());

    let audit = plant.bulkhead(&["audit"]).await;
    for words in ["index in get-range (3): only describe may write the index", "files.data (", "recorded-denials"] {
        assert!(audit.exited(0).contains(words), "{words} is not in {}", audit.stdout);
    }
}
