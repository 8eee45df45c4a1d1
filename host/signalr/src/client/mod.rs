//! Connecting to a hub.

mod dial;
mod error;
mod negotiate;

use std::fmt;
use std::sync::Arc;

use bulkhead_net::{Token, TokenSource, redact_url};
use http::header::AUTHORIZATION;
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use url::{Position, Url};

use self::dial::{Stream, dial, is_secure};
pub use self::error::{ConnectError, Step};
use self::negotiate::{Negotiated, negotiate};
use crate::protocol::Role;
use crate::{Connection, Timing, websocket_config};

const MAX_REDIRECTS: usize = 10;

/// A hub, and what it takes to reach it.
#[derive(Clone)]
pub struct Endpoint {
    /// An `https`, `http`, `wss` or `ws` URL. Its query goes with every request.
    pub url: Url,
    /// Which certificates to trust.
    pub tls: Arc<rustls::ClientConfig>,
    /// Where bearer tokens come from.
    pub tokens: TokenSource,
    /// The largest message, in bytes, to accept from the hub.
    pub max_message: usize,
    /// Time-outs and the ping interval.
    pub timing: Timing,
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("url", &redact_url(&self.url)).finish_non_exhaustive()
    }
}

/// Takes every [`Step`] once, each with a time limit. After a 401 it tries once more, if a new token can be had.
pub async fn connect(endpoint: &Endpoint) -> Result<Connection, ConnectError> {
    let mut token = None;
    let socket = match open_socket(endpoint, &mut token).await {
        Err(error) if error.unauthorized && token.take().is_some_and(|token| endpoint.tokens.reject(&token)) => {
            open_socket(endpoint, &mut token).await
        }
        first_try => first_try,
    }?;
    let opened = Connection::open(socket, Role::Client, endpoint.max_message, endpoint.timing).await;
    opened.map_err(|closed| Step::Handshake.failed(closed))
}

/// Leaves the token that it took from the endpoint in `own_token`, for the caller to reject.
async fn open_socket(
    endpoint: &Endpoint,
    own_token: &mut Option<Token>,
) -> Result<WebSocketStream<Stream>, ConnectError> {
    let limit = endpoint.timing.handshake;
    let mut hub = endpoint.url.clone();
    let mut stream = dial(endpoint, &hub).await?;
    // The token source has a time limit of its own.
    *own_token = endpoint.tokens.token().await.map_err(|error| Step::Token.failed(error))?;
    let mut token = own_token.clone();

    for _ in 0..=MAX_REDIRECTS {
        match Step::Negotiation.within(limit, negotiate(stream, &hub, token.as_ref())).await?? {
            Negotiated::Connect { id } => {
                hub.query_pairs_mut().append_pair("id", &id);
                let stream = dial(endpoint, &hub).await?;
                return Step::WebSocket.within(limit, upgrade(stream, &hub, token, endpoint.max_message)).await?;
            }
            Negotiated::Redirect { url, token: handed_over } => {
                hub = url;
                token = handed_over.or(token);
                stream = dial(endpoint, &hub).await?;
            }
        }
    }
    Err(Step::Negotiation.failed(format_args!("the hub redirected more than {MAX_REDIRECTS} times")))
}

async fn upgrade(
    stream: Stream,
    url: &Url,
    token: Option<Token>,
    max_message: usize,
) -> Result<WebSocketStream<Stream>, ConnectError> {
    let failed = |error| match error {
        tungstenite::Error::Http(response) => Step::WebSocket.refused(&redact_url(url), response.status()),
        error => Step::WebSocket.failed(format_args!("{}: {error}", redact_url(url))),
    };
    let scheme = if is_secure(url) { "wss" } else { "ws" };
    let address = format!("{scheme}://{}", &url[Position::BeforeHost..Position::AfterQuery]);
    let mut request = address.into_client_request().map_err(failed)?;
    request.headers_mut().extend(token.map(|token| (AUTHORIZATION, token.header())));
    let upgraded = client_async_with_config(request, stream, Some(websocket_config(max_message))).await;
    upgraded.map(|(socket, _response)| socket).map_err(failed)
}
