//! What the page asks, as JSON, and in `v1` what programs do. Nothing here changes anything.

mod binding;
mod health;
mod live;
mod rows;
mod search;
mod trend;
mod v1;

use std::{sync::Arc, time::Duration};

use axum::response::{IntoResponse, Response};
use axum::{Json, Router, http::StatusCode, routing::get};
use bulkhead_net::excerpt;
use bulkhead_runtime::Unread;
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
        .route("/paths", get(search::search))
        .route("/binding", get(binding::binding))
        .route("/trend", get(trend::trend))
        .route("/rows", get(rows::page))
        .route("/live", get(live::follow))
        .nest("/v1", v1::routes())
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

    fn message(&self) -> &str {
        match self {
            Self::Invalid(message) | Self::NotFound(message) | Self::Unavailable(message) => message,
            Self::Failed(fault) => &fault.message,
        }
    }

    fn unread(path: &str, why: Unread) -> Self {
        match why {
            Unread::NotServed => Self::not_served(path),
            Unread::Failed(fault) => Self::Failed(fault),
        }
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

    /// The columns and time axis of a path.
    async fn schema(&self, path: &str) -> Result<Arc<bulkhead_model::Schema>, Refusal> {
        self.host.schema(path).await.map_err(|why| Refusal::unread(path, why))
    }

    fn service(&self, name: &str) -> Option<Arc<bulkhead_runtime::Service>> {
        self.host.services().into_iter().find_map(|(known, service)| (&*known == name).then_some(service))
    }
}
