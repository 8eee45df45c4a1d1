use axum::Router;
use bulkhead_runtime::ConnectorState;
use bulkhead_sandbox::Digest;

use super::*;
use crate::support::{Server, builtin, eventually, with_manifest};

fn asking_for(paths: &[&str]) -> Vec<u8> {
    let manifest = format!("name = 'sim'\nversion = '1'\nneeds.http.source = {{ reason = 'x', paths = {paths:?} }}");
    with_manifest(builtin("generator"), &manifest)
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upgrade_that_can_reach_more_is_held_until_it_is_pinned() {
    let server = Server::start(Router::new());
    let config = |pin: &str| {
        let grant = format!("grants.http.source = {{ url = '{}', paths = ['/api/**'] }}", server.url());
        format!("[connectors.sim]\nplugin = 'sim.wasm'\n{grant}\n{pin}")
    };
    let plant = Plant::new(&config("")).with("sim.wasm", asking_for(&["/api/tags"]));
    let rig = plant.start().await;

    // It asks for more, but the grant leaves it no more than it had.
    let bounded = asking_for(&["/api/tags", "/admin"]);
    plant.write("sim.wasm", &bounded);
    rig.report_where("sim", |report| report.digest == Some(Digest::of(&bounded))).await;

    let wider = asking_for(&["/api/tags", "/api/users"]);
    plant.write("sim.wasm", &wider);
    let held = refusal(&rig, "can reach more than the last version: http.source: GET /api/users").await;
    assert_eq!((held.state, held.digest), (ConnectorState::Held, Some(Digest::of(&bounded))));
    assert!(serves(&rig).await);
    drop(rig);
    let rig = Rig::join(plant.host().await).await;
    rig.report_where("sim", |report| report.state == ConnectorState::Held).await;

    plant.configure(&config(&format!("sha256 = '{}'", Digest::of(&wider))));
    rig.host.reload();
    rig.report_where("sim", |report| report.digest == Some(Digest::of(&wider))).await;
    let approval = eventually(async || events(&plant, "approved").pop()).await;
    assert_eq!(approval["sha256"], Digest::of(&wider).to_string());
    assert!(approval["change"].as_str().unwrap().contains("/api/users") && !events(&plant, "held").is_empty());
}
