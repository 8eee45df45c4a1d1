//! The HTTP client that every outgoing request starts from.

use std::net::IpAddr;

use anyhow::ensure;
use reqwest::{ClientBuilder, Response, redirect};
use rustls::ClientConfig;

/// Starts a client that talks only to the address it is given: it follows no redirect and uses no proxy from the
/// environment, since either would carry credentials to a server that nobody configured.
pub fn http_client(tls: &ClientConfig) -> ClientBuilder {
    reqwest::Client::builder()
        .tls_backend_preconfigured(tls.clone())
        .redirect(redirect::Policy::none())
        .no_proxy()
        .user_agent(concat!("bulkhead/", env!("CARGO_PKG_VERSION")))
}

/// Reads a reply's body, and gives up as soon as it passes `limit` bytes after decompression.
pub async fn read_body(mut response: Response, limit: usize) -> anyhow::Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        ensure!(body.len() + chunk.len() <= limit, "the reply is longer than the limit of {limit} bytes");
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Whether what is sent to this host, as a URL writes it, stays on the machine.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}
