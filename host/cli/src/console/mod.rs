//! The operator's web console: probes, metrics, a read-only API and the page that shows it.

mod access;
mod api;
mod assets;
mod envelope;
mod listener;

use std::{io, net::SocketAddr, sync::Arc};

use anyhow::anyhow;
use axum::http::{StatusCode, header::CONTENT_TYPE};
use axum::middleware::{from_fn_with_state, map_response};
use axum::{Router, extract::State, response::IntoResponse, routing::get};
use bulkhead_runtime::{Config, Host, Link};
use tokio::{net::TcpListener, sync::Semaphore};

pub(crate) use self::access::check_token;
use self::{access::Access, listener::BoundedListener};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// Reads take turns that Atlas's calls could have had, so only this many run at once.
const MAX_READS: usize = 4;
const MAX_LIVE_STREAMS: usize = 16;
/// Each holds a slice of rows until its client has read them.
const MAX_EXPORTS: usize = 8;

/// What the handlers share.
struct Console {
    host: Arc<Host>,
    link: Arc<Link>,
    simulated: bool,
    reads: Semaphore,
    live_streams: Arc<Semaphore>,
    exports: Arc<Semaphore>,
}

type Shared = State<Arc<Console>>;

/// Starts serving in the background, and gives the address. `simulated` says that the link is not to a real Atlas.
pub(crate) async fn start(host: Arc<Host>, link: Arc<Link>, simulated: bool) -> anyhow::Result<SocketAddr> {
    let config = host.config();
    let access = Arc::new(Access::new(&config)?);
    let listener = TcpListener::bind(config.console.listen).await.map_err(|error| cannot_listen(&config, &error))?;
    let address = listener.local_addr()?;
    let reads = Semaphore::new(MAX_READS);
    let live_streams = Semaphore::new(MAX_LIVE_STREAMS).into();
    let exports = Semaphore::new(MAX_EXPORTS).into();
    let routes = routes(access).with_state(Arc::new(Console { host, link, simulated, reads, live_streams, exports }));
    tokio::spawn(axum::serve(BoundedListener::new(listener), routes).into_future());
    Ok(address)
}

fn cannot_listen(config: &Config, error: &io::Error) -> anyhow::Error {
    anyhow!(
        "the console cannot listen on {}: {error}; set console.listen in {} to a free address, \
         such as \"127.0.0.1:9465\" (port 0 picks one)",
        config.console.listen,
        config.file.path().display()
    )
}

/// The probes and the page's own files tell nothing about the plant, so they need no token.
fn routes(access: Arc<Access>) -> Router<Arc<Console>> {
    let private = Router::new().route("/metrics", get(metrics)).nest("/api", api::routes());
    Router::new()
        .route("/", get(assets::page))
        .route("/assets/{*name}", get(assets::file))
        .route(
            "/api/v1/openapi.json",
            get(([(CONTENT_TYPE, "application/json")], include_str!("../../../../docs/openapi.json"))),
        )
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .merge(private.route_layer(from_fn_with_state(access.clone(), access::authorize)))
        .layer(from_fn_with_state(access, access::admit))
        .layer(map_response(access::harden))
}

async fn readiness(State(console): Shared) -> (StatusCode, &'static str) {
    match console.link.status() {
        _ if console.host.standby_reason().is_some() => (StatusCode::SERVICE_UNAVAILABLE, "standing by\n"),
        status if status.ready => (StatusCode::OK, "ready\n"),
        status if status.connected => (StatusCode::SERVICE_UNAVAILABLE, "Atlas has not accepted the catalog\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "not connected to Atlas\n"),
    }
}

async fn metrics(State(console): Shared) -> impl IntoResponse {
    ([(CONTENT_TYPE, OPEN_METRICS)], console.host.scrape().await)
}
