use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::{Router, extract::Request, middleware::Next};
use bulkhead_http::{Client, Error, Fetch, Usage};
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::{net::TcpListener, time::Instant};

/// What the file `secret` holds, beside every grant. It has characters that URLs and JSON escape.
pub(crate) const SECRET: &str = "c4nary+7f/Qz";

/// A loopback server, with the requests that reached it.
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub(crate) async fn start(routes: Router) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { address: listener.local_addr().unwrap(), seen: Arc::default() };
        let seen = server.seen.clone();
        let record = axum::middleware::from_fn(move |request: Request, next: Next| {
            seen.lock().push(request.uri().to_string());
            next.run(request)
        });
        tokio::spawn(axum::serve(listener, routes.layer(record)).into_future());
        server
    }

    pub(crate) fn seen(&self) -> Vec<String> {
        self.seen.lock().clone()
    }

    /// A client whose grant has this server's URL and the lines of `grant`.
    pub(crate) fn client(&self, grant: &str) -> Arc<Client> {
        client(&format!("url = 'http://{}'\n{grant}", self.address)).unwrap()
    }
}

pub(crate) fn client(grant: &str) -> anyhow::Result<Arc<Client>> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("secret"), SECRET)?;
    let need = toml::from_str("reason = 'r'\npaths = ['/api/**']\npost_reads = ['/api/**']")?;
    Client::new("mill", &need, &toml::from_str(grant)?, folder.path()).map(Arc::new)
}

pub(crate) async fn get_within(client: &Client, path: &str, usage: &Usage) -> Result<http::Response<Bytes>, Error> {
    let request = http::Request::get(path).body(Bytes::new()).unwrap();
    client.fetch(request, usage, Instant::now() + Duration::from_secs(60)).await
}

/// A GET in a call of its own.
pub(crate) async fn get(client: &Client, path: &str) -> Result<http::Response<Bytes>, Error> {
    get_within(client, path, &Usage::default()).await
}

pub(crate) fn gzip(bytes: &[u8]) -> ([(&'static str, &'static str); 1], Vec<u8>) {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    ([("content-encoding", "gzip")], encoder.finish().unwrap())
}
