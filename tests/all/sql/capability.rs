use bulkhead_model::Pushdown;
use bulkhead_sandbox::Phase;

use super::*;
use crate::support::{Rig, guest, logs};

fn probe(url: &str, grant: &str) -> Plant {
    let config = format!(
        "[connectors.probe]\nplugin = 'probe.wasm'\n[connectors.probe.grants.sql.db]\nurl.file = 'dsn'\n{grant}"
    );
    Plant::new(&config).with("dsn", url).with("probe.wasm", guest("sql-probe"))
}

/// All that the guest was told about `DATABASE/CURSORS/STATEMENT`.
async fn told(rig: &Rig, path: &str) -> String {
    rig.read(&format!("probe/{path}"), &Pushdown::default()).await.columns()[0].get(0).to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denial_reaches_the_guest_and_the_log_with_its_rule() {
    let Some(server) = server(&format!("{TRACK}; CREATE TABLE payroll (); CREATE SEQUENCE ids")) else { return };
    let plant = probe(&server.url(), "tables = ['track']\nfunctions = ['count', 'nextval']");
    let rig = plant.start().await;
    assert!(told(&rig, "db/4/SELECT count(*) FROM track").await.contains("Long([48])"));
    for (path, rule) in [
        ("db/1/DELETE FROM track", "only a query may run"),
        ("db/1/COMMIT; DELETE FROM track", "exactly one statement"),
        ("db/1/SELECT nextval('ids')", "nextval() in a read-only transaction"),
        ("db/1/SELECT * FROM payroll", "is not among the grant's `tables`"),
        ("db/1/SELECT max(lat) FROM track", "is not among the grant's `functions`"),
        ("db/5/SELECT 1", "may hold 4 cursors"),
        ("other/1/SELECT 1", "the manifest has no need sql.other"),
    ] {
        let outcome = told(&rig, path).await;
        assert!(outcome.starts_with("Err(Plugin(") && outcome.contains(rule), "{outcome}");
        let denial = rig.report("probe").recent_denials.remove(0).unwrap().what;
        assert!(denial.phase == Phase::GetRange && denial.rule.contains(rule), "{denial:?}");
        assert_ne!(logs(rule), [""; 0]);
    }
    assert_eq!(server.execute("SELECT count(*), nextval('ids') FROM track").unwrap(), "48|1");
    assert!(rig.report("probe").used.contains_key("sql.db"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_password_reaches_no_guest_log_or_report() {
    const CANARY: &str = "canary-5e1ec7";
    let setup = format!("ALTER ROLE app PASSWORD '{CANARY}'; CREATE TABLE leak AS SELECT '{CANARY}' AS v;
        CREATE FUNCTION shout() RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE WARNING ''{CANARY}''; RAISE ''{CANARY}''; END'");
    let Some(server) = server(&setup) else { return };
    let url = server.url().replace(Postgres::PASSWORD, CANARY);
    let plant = probe(&url, "");
    let rig = plant.start().await;
    let mut seen = Vec::new();
    for (sql, expected) in [
        ("SELECT v FROM leak", "withheld"),
        ("SELECT v::int FROM leak", "[password]"),
        ("SELECT shout()", "[password]"),
    ] {
        let outcome = told(&rig, &format!("db/1/{sql}")).await;
        assert!(outcome.contains(expected), "{outcome}");
        seen.push(outcome);
    }
    server.stop().unwrap();
    seen.push(told(&rig, "db/1/SELECT 1").await);
    seen.push(format!("{:?} {:?}", rig.report("probe"), plant.config().connectors));
    let broken = probe(&format!("{url}?sslmode=sometimes"), "").bulkhead(&["validate"]).await;
    assert!(broken.exited(1).contains("no usable connection string"));
    seen.push(format!("{broken:?}"));
    seen.extend(logs(CANARY));
    assert!(seen.iter().all(|text| !text.contains(CANARY)), "{seen:#?}");
}
