//! Against Microsoft's server: the crate's client, and a bare WebSocket for what that client never does.

/// Starts a hub with these options, or ends the test where there is none.
macro_rules! hub {
    ($($option:ident: $value:expr),* $(,)?) => {{
        let options = bulkhead_hub_harness::Options { $($option: $value,)* ..Default::default() };
        let Some(hub) = bulkhead_hub_harness::Hub::start(options).await.unwrap() else { return };
        $crate::aspnet::with_watchdog(hub)
    }};
}

mod bare;
mod calls;
mod lifetime;

use std::sync::Arc;
use std::time::Duration;

use bulkhead_hub_harness::{Event, Hub};
use bulkhead_signalr::{CloseReason, Connection, connect};

use crate::support::endpoint;

/// Kills the hub after two minutes, so that a test which waits for a message in vain fails instead of hanging.
fn with_watchdog(hub: Hub) -> Arc<Hub> {
    let hub = Arc::new(hub);
    let watched = Arc::clone(&hub);
    tokio::spawn(async move {
        tokio::time::sleep(Duration::from_secs(120)).await;
        watched.kill().await
    });
    hub
}

/// Connects, and waits until the hub acts on this client. The hub must have reported all earlier ones.
async fn join(hub: &Hub) -> Connection {
    let earlier = hub.events().iter().filter(|event| **event == Event::Connected).count();
    let connection = connect(&endpoint(hub.url())).await.unwrap();
    hub.connections(earlier + 1).await.unwrap();
    connection
}

/// All that a client is told of any error.
fn closed_with_an_error() -> CloseReason {
    CloseReason::Remote { error: Some("Connection closed with an error.".into()), allow_reconnect: true }
}
