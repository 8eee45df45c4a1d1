//! Changing connectors while Atlas reads.

use std::{fs, os::unix::fs::symlink};

use bulkhead_atlas::Status;
use bulkhead_model::{Pushdown, Ticks};
use bulkhead_runtime::{ConnectorState, Report, deploy::roll_back};
use bulkhead_sandbox::Digest;

use crate::live::{assert_regular, next_status, samples, subscribe};
use crate::support::{BUILTINS, Plant, Rig, between, builtin, eventually, guest, rebuilt, soon};

fn second() -> Pushdown {
    between(Ticks::UNIX_EPOCH, Ticks::UNIX_EPOCH)
}

fn rogue(settings: &str) -> String {
    format!("connectors.pump = {{ plugin = 'pump.wasm', {settings} }}")
}

async fn value(rig: &Rig, path: &str) -> Option<f64> {
    rig.read(path, &second()).await.column("Value")?.get(0).as_f64()
}

/// Changes the configuration, and the plugin before the host has looked at either.
fn upgrade(plant: &Plant, rig: &Rig, settings: &str, file: &str, code: &[u8]) {
    plant.write(file, code);
    plant.configure(&rogue(settings).replace("pump.wasm", file));
    rig.host.reload();
}

fn complains(report: &Report, words: &str) -> bool {
    report.load_error.as_ref().is_some_and(|error| error.to_string().contains(words))
}

#[tokio::test(flavor = "multi_thread")]
async fn swaps_under_load_lose_no_call_and_no_live_value() {
    let versions = [builtin("generator").to_vec(), rebuilt(builtin("generator"), 0)];
    let plant = Plant::new("connectors.sim = { plugin = 'sim.wasm', settings.interval = '10ms' }")
        .with("sim.wasm", &versions[0]);
    let rig = plant.start().await;
    let mut live = subscribe(&rig, "sim/ramp/a").await;
    let mut received = Vec::new();
    let swaps = async {
        for code in versions.iter().cycle().skip(1).take(10) {
            plant.write("sim.wasm", code);
            rig.report_where("sim", |report| report.digest == Some(Digest::of(code))).await;
        }
    };
    let load = async {
        loop {
            assert_eq!(rig.read("sim/ramp/a", &second()).await.len(), 1);
        }
    };
    let listen = async {
        loop {
            received.extend(samples(&mut live, 1).await);
        }
    };
    tokio::select! {
        () = swaps => {}
        () = load => {}
        () = listen => {}
    }
    received.extend(samples(&mut live, 20).await);
    assert_regular(&received, 100_000);
    assert_eq!(rig.report("sim").failures, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_connectors_that_changed_are_touched() {
    let both = |settings| format!("connectors.sim.plugin = 'builtin:generator'\n{}", rogue(settings));
    let plant = Plant::new(&both("settings.value = 1")).with("pump.wasm", guest("rogue"));
    let rig = plant.start().await;
    plant.configure(&both("settings = { value = 2, paths = ['new'] }"));
    rig.host.reload();
    soon(rig.atlas.catalog_where(|catalog| catalog.paths.iter().any(|entry| entry.path == "pump/new"))).await.unwrap();
    assert_eq!(value(&rig, "pump/fine").await, Some(2.0));

    let mut live = subscribe(&rig, "pump/live/count").await;
    plant.configure("connectors.sim.plugin = 'builtin:generator'");
    rig.host.reload();
    assert_eq!(next_status(&mut live).await.0, Status::Faulted);
    assert_eq!(next_status(&mut live).await.0, Status::Rejected);
    soon(rig.atlas.catalog_where(|catalog| catalog.paths.is_empty())).await.unwrap();
    assert_eq!(rig.report("sim").history.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn whatever_is_wrong_with_a_change_the_last_good_version_serves_on_and_after_a_restart() {
    let plant = Plant::new(&rogue("settings.value = 1")).with("pump.wasm", guest("rogue"));
    let rig = plant.start().await;
    assert_eq!(value(&rig, "pump/fine").await, Some(1.0));
    for (settings, code, reason) in [
        ("settings.value = 2", &guest("rogue")[..1000], "cut short"),
        ("settings.value = 2", builtin("csv"), "grants.files.data: the plugin needs this"),
        ("settings.valu = 2", guest("rogue"), "did you mean `value`?"),
        (&format!("sha256 = '{}'", Digest::of("other")), guest("rogue"), "not the pinned one"),
        (
            "settings.always = 'panic'",
            &rebuilt(guest("rogue"), 0),
            "the new code fails on \"fine\", where the running code does not",
        ),
    ] {
        upgrade(&plant, &rig, settings, "next.wasm", code);
        assert_eq!(rig.report_where("pump", |report| complains(report, reason)).await.state, ConnectorState::Degraded);
        assert_eq!(value(&rig, "pump/fine").await, Some(1.0));
    }
    plant.configure("connectors.pump = ");
    rig.host.reload();
    assert!(rig.host.config_error().unwrap().contains("bulkhead.toml:3:"));
    assert_eq!(value(&rig, "pump/fine").await, Some(1.0));

    drop(rig);
    plant.configure(&rogue("settings.value = 3"));
    fs::remove_file(plant.path("pump.wasm")).unwrap();
    let rig = Rig::join(plant.host().await).await;
    assert_eq!((value(&rig, "pump/fine").await, rig.report("pump").state), (Some(1.0), ConnectorState::Degraded));
}

#[tokio::test(flavor = "multi_thread")]
async fn code_that_would_blank_charts_is_held_until_it_is_pinned_and_can_be_rolled_back() {
    let plant = Plant::new(&rogue("settings.paths = ['line/1/speed']")).with("pump.wasm", guest("rogue"));
    let rig = plant.start().await;
    let (old, new) = (Digest::of(guest("rogue")), Digest::of(rebuilt(guest("rogue"), 0)));
    upgrade(&plant, &rig, "settings.value = 2", "next.wasm", &rebuilt(guest("rogue"), 0));
    let held = rig.report_where("pump", |report| report.state == ConnectorState::Held).await;
    assert!(complains(&held, "no longer serves \"line/1/speed\"") && complains(&held, &new.to_string()), "{held:?}");

    drop(rig);
    let rig = Rig::join(plant.host().await).await;
    rig.report_where("pump", |report| report.state == ConnectorState::Held).await;
    assert_eq!(value(&rig, "pump/line/1/speed").await, Some(0.0));

    upgrade(&plant, &rig, &format!("settings.value = 2, sha256 = '{new}'"), "next.wasm", &rebuilt(guest("rogue"), 0));
    let approved = rig.report_where("pump", |report| report.digest == Some(new)).await;
    assert!(approved.history[0].what.contains("its rows differ"), "{approved:?}");
    assert!(roll_back(&plant.config(), "pump", BUILTINS).await.unwrap_err().to_string().contains("pinned"));

    upgrade(&plant, &rig, "settings.value = 2", "next.wasm", &rebuilt(guest("rogue"), 0));
    assert!(plant.bulkhead(&["rollback", "pump"]).await.exited(0).contains(&old.to_string()));
    rig.report_where("pump", |report| report.digest == Some(old)).await;
}

fn exports(grant: &str) -> String {
    format!("[connectors.plant]\nplugin = 'builtin:csv'\n{grant}")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_grant_takes_effect_even_though_that_stops_the_connector() {
    let plant = Plant::new(&exports("grants.files.data.path = 'exports'"))
        .with("exports/a.csv", "time,flow\n1970-01-01T00:00:00Z,5\n");
    let rig = plant.start().await;
    assert_eq!(value(&rig, "plant/a/flow").await, Some(5.0));
    plant.configure(&exports(""));
    rig.host.reload();
    rig.report_where("plant", |report| report.state == ConnectorState::Failed).await;
    assert_eq!(value(&rig, "plant/a/flow").await, None);

    drop(rig);
    assert_eq!(plant.host().await.reports()[0].state, ConnectorState::Failed);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_that_is_missing_at_the_start_is_retried() {
    let plant = Plant::new(&exports("grants.files.data.path = 'exports'"));
    let rig = Rig::join(plant.host().await).await;
    assert_eq!(rig.report("plant").state, ConnectorState::Failed);
    plant.write("exports/a.csv", "time,flow\n1970-01-01T00:00:00Z,5\n");
    assert_eq!(eventually(async || value(&rig, "plant/a/flow").await).await, 5.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_host_follows_a_symlink_swap_and_reloads_on_sighup() {
    let plant = Plant::new("connectors.first.plugin = 'builtin:generator'");
    let version = |name: &str| {
        fs::create_dir(plant.path(name)).unwrap();
        fs::rename(plant.path("bulkhead.toml"), plant.path(name).join("config")).unwrap();
    };
    version("v1");
    plant.configure("connectors.second.plugin = 'builtin:generator'");
    version("v2");
    symlink("v1", plant.path("..data")).unwrap();
    symlink("..data/config", plant.path("bulkhead.toml")).unwrap();

    let host = plant.spawn(&["run", "--log-format", "json"]);
    host.line("NOT CONNECTED TO ATLAS").await;
    host.line(r#""connector":"first""#).await;
    symlink("v2", plant.path("..next")).unwrap();
    fs::rename(plant.path("..next"), plant.path("..data")).unwrap();
    let loaded: serde_json::Value = serde_json::from_str(&host.line(r#""connector":"second""#).await).unwrap();
    assert!(loaded["message"].as_str().unwrap().starts_with("loaded generator"));

    host.signal("HUP");
    host.line("reloading on SIGHUP").await;
    host.signal("INT");
    assert_eq!(host.exit().await, Some(0));
}
