//! How the host, its link and its connectors are doing.

use axum::Json;
use axum::extract::{Path, State};
use bulkhead_net::excerpt;
use bulkhead_runtime::{Link, Report};
use bulkhead_sandbox::FileThreads;
use serde_json::{Value, json};

use super::Refusal;
use crate::console::Shared;

const MAX_NOTES: usize = 200;

pub(super) async fn status(State(console): Shared) -> Json<Value> {
    let handshake = Link::handshake();
    Json(json!({
        "host": handshake.host_id,
        "version": handshake.version,
        "now": bulkhead_sandbox::now().to_string(),
        "simulated": console.simulated,
        "link": console.link.status(),
        "config_file": console.host.config().file.absolute_path().to_string_lossy(),
        "config_error": console.host.config_error(),
        "awaiting_restart": console.host.awaiting_restart(),
        "has_token": console.host.config().console.token.is_some(),
        "standby": console.host.standby_reason(),
    }))
}

pub(super) async fn connectors(State(console): Shared) -> Json<Vec<Report>> {
    Json(console.host.reports())
}

/// What a connector's report leaves out. Its settings stay out too, since they may tell more than an onlooker needs.
pub(super) async fn connector(State(console): Shared, Path(name): Path<String>) -> Result<Json<Value>, Refusal> {
    let report = console.host.reports().into_iter().find(|report| *report.name == name);
    let report = report.ok_or_else(|| Refusal::NotFound(format!("no connector is named {:?}", excerpt(&name))))?;
    let config = console.host.config();
    let service = console.service(&name);
    let configured = config.connectors.get(&report.name);
    let (grants, base_dir) = (configured.map(|connector| connector.grants.clone()), config.base_dir().to_owned());
    let explain = move || report.manifest.map(|manifest| bulkhead_audit::reach(&manifest, grants.as_ref(), &base_dir));
    let reach = FileThreads::of(("reach", &name)).run_within(FileThreads::PATIENCE, explain).await;
    let reach = reach.map_err(|error| Refusal::Unavailable(format!("its secret files cannot be read: {error}")))?;

    let mut notes: Vec<_> = service.iter().flat_map(|service| service.notes()).collect();
    notes.sort_by_key(|note| std::cmp::Reverse(note.severity));
    let more_notes = notes.len().saturating_sub(MAX_NOTES);
    notes.truncate(MAX_NOTES);
    Ok(Json(json!({
        "plugin": configured.map(|connector| &connector.plugin),
        "paths": service.as_ref().map_or(0, |service| service.routes().bindings().count()),
        "reach": reach,
        "notes": notes,
        "more_notes": more_notes,
    })))
}
