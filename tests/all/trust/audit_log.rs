use bulkhead_sandbox::Digest;

use super::*;
use crate::support::{builtin, eventually, guest, rebuilt};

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

#[tokio::test(flavor = "multi_thread")]
async fn the_history_has_each_change_with_its_direction_and_shows_tampering() {
    let plant = Plant::new("connectors.sim.plugin = 'sim.wasm'").with("sim.wasm", builtin("generator"));
    let history = async |args: &[&str]| plant.bulkhead(&[&["audit", "--history"], args].concat()).await;
    let logged =
        async |words: &str| eventually(async || history(&[]).await.exited(0).contains(words).then_some(())).await;
    let host = plant.spawn(&["run"]);
    logged("sim: loaded").await;
    plant.write("sim.wasm", rebuilt(builtin("generator"), 1));
    logged(&format!("replaces=\"{}\"", Digest::of(builtin("generator")))).await;
    plant.bulkhead(&["rollback", "sim"]).await.exited(0);
    logged("sim: rolled-back plugin=\"generator\" version=\"0.1.0\" origin=\"the state folder\"").await;

    let csv = |keys: &str| {
        format!("connectors.plant = {{ plugin = 'builtin:csv', grants.files.data = {{ path = 'exports'{keys} }} }}")
    };
    plant.write("exports/a.csv", "time,flow\n2026-03-01,5\n");
    plant.configure(&format!("trust.require_signature = true\n{}", csv(", only = ['a.csv']")));
    logged("sim: changed (narrower) connectors.sim: {\"plugin\":\"sim.wasm\"} -> unset").await;
    logged("plant: loaded").await;
    plant.configure(&format!("trust.require_signature = true\n{}", csv("")));
    logged("plant: changed (wider) connectors.plant.grants.files.data.only: [\"a.csv\"] -> unset").await;
    logged("every file in exports").await;
    host.signal("TERM");
    host.exit().await;
    logged("(host): stopped").await;

    plant.configure(&csv(""));
    drop(plant.host().await);
    logged("(host): changed (wider) trust.require_signature: true -> unset").await;
    assert!(events(&plant, "withdrawn").is_empty());

    let report: serde_json::Value = serde_json::from_str(history(&["--format", "json"]).await.exited(0)).unwrap();
    let anchor = ["--anchor", report["verification"]["head"].as_str().unwrap()];
    history(&anchor).await.exited(0);
    let log = std::fs::read_to_string(plant.path("state/audit.jsonl")).unwrap();
    plant.write("state/audit.jsonl", log.split_inclusive('\n').take(3).collect::<String>());
    assert!(history(&anchor).await.exited(1).contains("THE ANCHOR IS NOT IN THE CHAIN"));
    plant.write("state/audit.jsonl", log.replace("rolled-back", "loaded"));
    assert!(history(&[]).await.exited(1).contains("THE CHAIN IS BROKEN before audit.jsonl:"));
    plant.write("state/audit.jsonl", log + "{\"event\":\"approved\"}\n");
    assert!(history(&[]).await.exited(0).contains("NO HASH: audit.jsonl:"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secret_file_that_names_another_database_is_a_change_and_a_refusal_quotes_no_secret() {
    let Some(database) = crate::sql::server("") else { return };
    let sql = "[connectors.db]\nplugin = 'builtin:postgres'\ngrants.sql.db.url.file = 'dsn'\n\
        settings.queries.one.sql = 'SELECT 1 AS one'";
    let plant = Plant::new(sql).with("dsn", database.url());
    let logged = async |words: &str| {
        let history = async || plant.bulkhead(&["audit", "--history"]).await.exited(0).to_owned();
        eventually(async || Some(history().await).filter(|history| history.contains(words))).await
    };
    let _host = plant.spawn(&["run"]);
    logged("db: loaded").await;
    let other = crate::sql::server("").unwrap();
    plant.write("dsn", other.url());
    logged("db: changed (wider) connectors.db.grants.sql.db: ").await;

    plant.configure(&format!("{sql}\nsettings.timezone = 'key=hunter2'"));
    let history = logged("db: refused").await;
    assert!(!history.contains("hunter2"), "{history}");
}

#[tokio::test]
async fn sarif_paths_are_relative_however_the_file_was_named() {
    let plant = Plant::new("connectors.sim.plugin = 'absent.wasm'");
    let file = plant.path("bulkhead.toml");
    let audit = plant.bulkhead(&["audit", "--format", "sarif", "--config", file.to_str().unwrap()]).await;
    assert!(audit.exited(1).contains("\"uri\": \"bulkhead.toml\""), "{}", audit.stdout);
}
