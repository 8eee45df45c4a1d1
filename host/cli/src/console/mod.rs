//! The operator's web console.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use bulkhead_runtime::{Host, Link};

/// Starts serving in the background, and gives the address. `simulated` says that the link is not to a real Atlas.
pub(crate) async fn start(host: Arc<Host>, _link: Arc<Link>, _simulated: bool) -> anyhow::Result<SocketAddr> {
    let listen = host.config().console.listen;
    let listener = tokio::net::TcpListener::bind(listen)
        .await
        .with_context(|| format!("cannot listen on {listen}; change console.listen"))?;
    let address = listener.local_addr()?;
    let routes = axum::Router::new().route("/healthz", axum::routing::get("ok"));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(address)
}
