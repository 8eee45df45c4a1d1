//! What the page asks, as JSON. Nothing here changes anything.

mod health;
mod live;
mod paths;
mod rows;
mod trend;

use std::{sync::Arc, time::Duration};

use axum::response::{IntoResponse, Response};
use axum::{Json, Router, http::StatusCode, routing::get};
use bulkhead_model::{Pushdown, Schema, Table};
use bulkhead_net::excerpt;
use bulkhead_runtime::Outcome;
use bulkhead_sandbox::Fault;
use serde::Deserialize;
use tokio::task::JoinError;

use super::Console;

const READ_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/status", get(health::status))
        .route("/connectors", get(health::connectors))
        .route("/connectors/{name}", get(health::connector))
        .route("/paths", get(paths::search))
        .route("/binding", get(paths::binding))
        .route("/trend", get(trend::trend))
        .route("/rows", get(rows::page))
        .route("/live", get(live::follow))
}

/// `?path=`, a full binding path.
#[derive(Deserialize)]
struct PathQuery {
    path: String,
}

/// Why a request has no answer.
enum Refusal {
    Invalid(String),
    NotFound(String),
    Unavailable(String),
    /// The connector's call failed, as it would have for Atlas.
    Failed(Fault),
}

impl Refusal {
    fn not_served(path: &str) -> Self {
        Self::NotFound(format!("no connector serves {:?}", excerpt(path)))
    }
}

impl From<JoinError> for Refusal {
    fn from(error: JoinError) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, message) = match self {
            Self::Invalid(message) => (StatusCode::BAD_REQUEST, message),
            Self::NotFound(message) => (StatusCode::NOT_FOUND, message),
            Self::Unavailable(message) => (StatusCode::SERVICE_UNAVAILABLE, message),
            Self::Failed(fault) => return (StatusCode::BAD_GATEWAY, Json(fault)).into_response(),
        };
        (status, message + "\n").into_response()
    }
}

impl Console {
    /// Runs one request's calls on connectors, when it is their turn and for a limited time.
    async fn reading<T>(&self, calls: impl Future<Output = Result<T, Refusal>>) -> Result<T, Refusal> {
        let in_turn = async {
            let _turn = self.reads.acquire().await;
            calls.await
        };
        tokio::time::timeout(READ_TIMEOUT, in_turn).await.unwrap_or_else(|_| {
            Err(Refusal::Unavailable(format!("there was no answer in {READ_TIMEOUT:?}; ask for less, or try again")))
        })
    }

    /// The rows that Atlas would get for `request`, and what it would have left to do.
    async fn read(&self, path: &str, request: &Pushdown) -> Result<(Table, Pushdown), Refusal> {
        let answer = self.host.answer(path, request).await;
        match answer.outcome {
            Outcome::Served(_) => Ok((Arc::unwrap_or_clone(answer.rows), request.without(&answer.applied))),
            Outcome::NotServed => Err(Refusal::not_served(path)),
            Outcome::Failed(fault) => Err(Refusal::Failed(fault)),
        }
    }

    /// The columns and time axis of a path.
    async fn schema(&self, path: &str) -> Result<Arc<Schema>, Refusal> {
        // A probe waits for a connector that is loading, and says why one has not loaded.
        self.read(path, &Pushdown::probe()).await?;
        let not_served = || Refusal::not_served(path);
        let (name, rest) = path.split_once('/').ok_or_else(not_served)?;
        let service = self.service(name).ok_or_else(not_served)?;
        let (binding, target) = service.routes().route(rest).ok_or_else(not_served)?;
        service.schema(binding, &target, bulkhead_sandbox::now()).await.map_err(Refusal::Failed)?.ok_or_else(not_served)
    }

    fn service(&self, name: &str) -> Option<Arc<bulkhead_runtime::Service>> {
        self.host.services().into_iter().find_map(|(known, service)| (&*known == name).then_some(service))
    }
}
