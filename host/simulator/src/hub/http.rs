//! Negotiation and the WebSocket upgrade.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::Body,
    extract::{Query, Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
use bulkhead_signalr::websocket_config;
use hyper_util::rt::TokioIo;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{handshake::server::create_response_with_body, protocol::Role},
};

use super::{Hub, socket};

pub(crate) const PATH: &str = "/connectors";

/// The oldest unused connection token is forgotten beyond this.
const MAX_NEGOTIATED: usize = 1_024;

pub(crate) fn router(hub: Arc<Hub>) -> Router {
    Router::new()
        .route(&format!("{PATH}/negotiate"), post(negotiate))
        .route(PATH, get(upgrade))
        .layer(middleware::from_fn_with_state(Arc::clone(&hub), authorize))
        .with_state(hub)
}

async fn authorize(State(hub): State<Arc<Hub>>, request: Request, next: Next) -> Result<Response, StatusCode> {
    let presented = request.headers().get(AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    match &hub.options.token {
        Some(token) if presented != Some(token.expose_secret().as_bytes()) => Err(StatusCode::UNAUTHORIZED),
        _ => Ok(next.run(request).await),
    }
}

async fn negotiate(State(hub): State<Arc<Hub>>) -> Json<Value> {
    let [id, token] = [(); 2].map(|()| format!("{:032x}", fastrand::u128(..)));
    let mut negotiated = hub.negotiated.lock();
    negotiated.push_front(token.clone());
    negotiated.truncate(MAX_NEGOTIATED);
    Json(json!({
        "negotiateVersion": 1,
        "connectionId": id,
        "connectionToken": token,
        "availableTransports": [{ "transport": "WebSockets", "transferFormats": ["Binary"] }],
    }))
}

#[derive(Deserialize)]
struct Upgrade {
    /// Missing if the client skipped negotiation.
    id: Option<String>,
}

async fn upgrade(
    State(hub): State<Arc<Hub>>,
    Query(Upgrade { id }): Query<Upgrade>,
    request: Request,
) -> Result<Response, StatusCode> {
    if let Some(id) = id {
        let mut negotiated = hub.negotiated.lock();
        let position = negotiated.iter().position(|token| *token == id).ok_or(StatusCode::NOT_FOUND)?;
        negotiated.remove(position);
    }
    let response = create_response_with_body(&request, Body::empty).map_err(|_| StatusCode::BAD_REQUEST)?;
    tokio::spawn(async move {
        if let Ok(upgraded) = hyper::upgrade::on(request).await {
            let config = websocket_config(hub.options.max_message);
            let socket = WebSocketStream::from_raw_socket(TokioIo::new(upgraded), Role::Server, Some(config)).await;
            socket::serve(hub, socket).await;
        }
    });
    Ok(response)
}
