//! Every built-in connector passes.

use std::time::Duration;

use super::{checks, report};
use crate::archive;
use crate::http::loopback_historian::Historian;
use crate::mqtt::{Broker, reading};
use crate::support::{BUILTINS, Database, Plant, time};
use crate::{apis, opcua, sql};

/// Asserts that the check passes, with nothing left out but the checks `not_applicable`.
async fn passes(plant: &Plant, args: &[&str], not_applicable: &[&str]) {
    let report = report(&plant.bulkhead(&[&["check", "--format", "json"], args].concat()).await, 0);
    assert_eq!(checks(&report, "not-applicable"), [&["known-values"], not_applicable].concat());
}

#[test]
fn each_has_a_test_here() {
    for (name, _) in BUILTINS {
        assert!(include_str!("builtins.rs").contains(&format!("async fn {name}()")), "builtin:{name} is not checked");
    }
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

#[tokio::test]
async fn historian() {
    let historian = Historian::start();
    for n in 0..600 {
        let at = time("2026-03-01T00:00Z") + Duration::from_secs(900) * n;
        historian.write("Flow", "Double", at, (n % 13 != 5).then_some(n % 17));
        historian.write("Line 1/Mode", "String", at, ["on", "Öl"][n as usize % 2]);
    }
    passes(&historian.plant(""), &["mill"], &["pushdown"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn rest() {
    let (_server, plant) = apis::rest::stations("");
    passes(&plant, &["api"], &["pushdown", "live"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn influxdb() {
    let Some((_server, plant)) = apis::influxdb::filled().await else { return };
    passes(&plant, &["influx"], &["pushdown", "live"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn prometheus() {
    let Some((_server, plant)) = apis::prometheus::filled().await else { return };
    passes(&plant, &["prom"], &["pushdown", "live"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn opcua() {
    let server = opcua::server_with_flow(opcua::Make::Asyncua, serde_json::json!({}), 600).await;
    let Some(server) = server else { return };
    passes(&opcua::plant(&server, ""), &["plc"], &["pushdown"]).await;
}

#[tokio::test]
async fn postgres() {
    let Some(server) = sql::server(sql::TRACK) else { return };
    passes(&sql::fleet(&server, sql::TRUCKS), &["fleet", "--path", "Truck/17"], &["live"]).await;
}

#[tokio::test]
async fn mysql() {
    let Some(server) = Database::mariadb() else { return };
    server.execute(
        "CREATE TABLE readings (tag varchar(9), s bigint, v double, PRIMARY KEY (tag, s));
        INSERT INTO readings SELECT 'flow', 1772323200 + seq * 900, seq % 17 FROM seq_1_to_600",
    );
    let plant = server.plant("settings.tables.readings = { time = 's', time_unit = 's', key = 'tag', value = 'v' }");
    passes(&plant, &["db"], &["pushdown"]).await;
}

#[tokio::test]
async fn ignition() {
    let Some(server) = Database::postgres() else { return };
    sql::ignition::install(&server);
    passes(&server.plant_with("ignition", ""), &["db", "--path", "line1/temp"], &["pushdown"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn series() {
    let quantities = Vec::from_iter((0..600).map(|n| f64::from(n % 17)));
    let plant = archive::meters("").with("inbox/1.json", archive::delivery("2026-03-01T00:00Z", "L1", &quantities));
    let host = plant.spawn(&["run"]);
    host.line("600 values stored").await;
    passes(&plant, &["meters"], &["pushdown"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn sparkplug() {
    let Some(broker) = Broker::for_sparkplug("rebirth = true").await else { return };
    let rig = broker.plant.start().await;
    broker.has_subscriber().await;
    let Some(mut node) = broker.sparkplug_client().await else { return };
    (1..5).for_each(|offset| node.send(offset));
    archive::until(&rig, "bus/Plant/Js/Offset", "Value", &["5", "1", "2", "3", "4"]).await;
    passes(&broker.plant, &["bus"], &["pushdown"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn mqtt() {
    let Some(broker) = Broker::start().await else { return };
    let rig = broker.plant.start().await;
    broker.has_subscriber().await;
    broker.publish("plant/kiln", (0..5).map(|n| reading(n * 900))).await;
    archive::until(&rig, "bus/plant/kiln", "Value", &["0", "900", "1800", "2700", "3600"]).await;
    passes(&broker.plant, &["bus"], &["pushdown"]).await;
}
