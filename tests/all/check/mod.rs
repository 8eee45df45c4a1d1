//! `bulkhead check`: each deliberate mistake fails its check, and the built-in connectors pass them all.

mod builtins;
mod command;
mod flaws;

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::{collections::HashMap, path::Path};

use axum::{Router, extract::Query, routing::get};
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use crate::support::{Finished, Plant, guest, with_manifest};

/// The flawed guest as the connector `lab`, with its source.
struct Lab {
    plant: Plant,
    _source: AbortOnDropHandle<std::io::Result<()>>,
}

impl Lab {
    async fn new(flaw: &str) -> Self {
        Self::serving("level", flaw).await
    }

    async fn serving(path: &str, flaw: &str) -> Self {
        let (session, visits) = (Arc::<Mutex<String>>::default(), Arc::<AtomicU32>::default());
        let selected = session.clone();
        let select =
            async move |query: Query<HashMap<String, String>>| session.lock().unwrap().clone_from(&query["window"]);
        let routes = Router::new()
            .route("/ping", get(""))
            .route("/everything", get(async || " ".repeat(2 << 20)))
            .route("/visits", get(async move || visits.fetch_add(1, Ordering::Relaxed).to_string()))
            .route("/select", get(select))
            .route("/selected", get(async move || selected.lock().unwrap().clone()));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = format!(
            "[connectors.lab]
             plugin = 'flawed.wasm'
             settings = {{ flaw = '{flaw}', path = {path} }}
             limits.timeout = '2m'
             grants.files.data.path = 'data'
             grants.http.source.url = 'http://{}'",
            listener.local_addr().unwrap(),
            path = Value::from(path),
        );
        let plant = Plant::new(&config).with("flawed.wasm", guest("flawed")).with("data/export.csv", "");
        plant.write(
            "known-values.toml",
            format!("[[known]]\npath = {}\ntime = 2020-03-01T01:10:00+01:00\nvalue = 7", Value::from(path)),
        );
        Self { plant, _source: AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())) }
    }

    /// Gives the guest one more need, and adds `grant` to its table.
    fn needing(self, need: &str, grant: &str) -> Self {
        let manifest = format!("needs.{need}\n{}", include_str!("../../guests/flawed/manifest.toml"));
        self.plant.write("flawed.wasm", with_manifest(guest("flawed"), &manifest));
        let config = std::fs::read_to_string(self.plant.path("bulkhead.toml")).unwrap();
        self.plant.write("bulkhead.toml", format!("{config}\n{grant}"));
        self
    }

    async fn check(&self, options: &[&str]) -> Finished {
        self.plant.bulkhead(&[&["check", "--config", "bulkhead.toml", "lab"], options].concat()).await
    }

    /// Runs a line as an author who pastes it into a shell would.
    async fn paste(&self, line: &str) -> Finished {
        let folder = Path::new(env!("CARGO_BIN_EXE_bulkhead")).parent().unwrap();
        let mut shell = tokio::process::Command::new("/bin/sh");
        Finished::of(shell.args(["-c", line]).env("PATH", folder).current_dir(self.plant.path(""))).await
    }
}

/// The JSON report of a run that exited with `status`.
#[track_caller]
fn report(finished: &Finished, status: i32) -> Value {
    serde_json::from_str(finished.exited(status)).unwrap()
}

/// The names of the checks that have `status`.
fn checks<'a>(report: &'a Value, status: &str) -> Vec<&'a str> {
    let checks = report["checks"].as_array().unwrap().iter().filter(|check| check["status"] == status);
    checks.map(|check| check["name"].as_str().unwrap()).collect()
}

/// The first failure of the first check.
#[track_caller]
fn failure(report: &Value) -> &Value {
    let results = report["checks"][0]["results"].as_array().unwrap();
    results.iter().find(|result| result["status"] == "failed").unwrap_or_else(|| panic!("{report:#}"))
}
