//! From a URL to a stream of bytes: DNS, TCP and TLS, each as a step of its own.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rustls::pki_types::ServerName;
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::MaybeTlsStream;
use url::{Host, Url};

use super::{ConnectError, Endpoint, Step};

/// The head start that each address has over the next (RFC 8305), so that an unreachable one does not use up the time.
const STAGGER: Duration = Duration::from_millis(250);

pub(super) type Stream = MaybeTlsStream<TcpStream>;

pub(super) fn is_secure(url: &Url) -> bool {
    matches!(url.scheme(), "https" | "wss")
}

pub(super) async fn dial(endpoint: &Endpoint, url: &Url) -> Result<Stream, ConnectError> {
    let limit = endpoint.timing.handshake;
    let (host, port) = host_and_port(url).ok_or_else(|| {
        Step::Dns
            .failed("the hub's URL is not a web address")
            .with_fix("start it with https://, http://, wss:// or ws://")
    })?;

    let addresses = Step::Dns.within(limit, lookup_host((host.as_str(), port))).await?;
    let addresses = addresses.map_err(|error| Step::Dns.failed(format_args!("{host}: {error}")))?;

    let tcp = Step::Tcp.within(limit, first_to_connect(addresses.collect())).await?;
    let tcp = tcp.map_err(|error| Step::Tcp.failed(format_args!("{host} port {port}: {error}")))?;
    if !is_secure(url) {
        return Ok(MaybeTlsStream::Plain(tcp));
    }

    let name = ServerName::try_from(host.clone()).map_err(|error| Step::Tls.failed(format_args!("{host}: {error}")))?;
    let tls = Step::Tls.within(limit, TlsConnector::from(Arc::clone(&endpoint.tls)).connect(name, tcp)).await?;
    tls.map(MaybeTlsStream::Rustls).map_err(|error| Step::Tls.failed(format_args!("{host} port {port}: {error}")))
}

fn host_and_port(url: &Url) -> Option<(String, u16)> {
    let host = match url.host().filter(|_| matches!(url.scheme(), "http" | "https" | "ws" | "wss"))? {
        // Without the brackets that a URL puts around it.
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    Some((host, url.port_or_known_default()?))
}

async fn first_to_connect(addresses: Vec<SocketAddr>) -> std::io::Result<TcpStream> {
    let mut attempts = FuturesUnordered::new();
    for (address, place) in addresses.into_iter().zip(0..) {
        attempts.push(async move {
            tokio::time::sleep(STAGGER * place).await;
            TcpStream::connect(address).await
        });
    }
    let mut failure = std::io::Error::other("the name has no address");
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(tcp) => return tcp.set_nodelay(true).map(|()| tcp),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
