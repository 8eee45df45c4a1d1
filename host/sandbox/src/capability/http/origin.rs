//! A granted origin, and whether it is up.

use std::sync::Arc;

use async_trait::async_trait;
use bulkhead_http::{Client, Error, Fetch, Usage};
use bulkhead_net::excerpt;
use bytes::Bytes;
use http::{Request, Response, StatusCode};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::bindings::wit;
use crate::granted::{Granted, STATUS_TIMEOUT};
use crate::guest::Caller;

/// An origin that a connector may read.
pub(crate) struct Origin {
    pub(super) client: Arc<Client>,
    /// The path of a request that failed, until some request succeeds. Only then is the server
    /// asked whether it is up, so a healthy one gets no request that the plugin did not make.
    doubted_path: Mutex<Option<String>>,
}

impl Origin {
    pub(super) fn new(client: Client) -> Self {
        Self { client: client.into(), doubted_path: Mutex::default() }
    }

    pub(super) async fn fetch(
        &self,
        request: Request<Bytes>,
        usage: &Usage,
        deadline: Instant,
    ) -> Result<Response<Bytes>, Error> {
        let path = request.uri().path().to_owned();
        let _overdue = Overdue { origin: self, path: &path, deadline };
        let result = self.client.fetch(request, usage, deadline).await;
        match &result {
            Ok(response) if is_failure(response.status()) => self.doubt(&path),
            Err(Error::Failed(_)) => self.doubt(&path),
            Err(_) => {}
            Ok(_) => *self.doubted_path.lock() = None,
        }
        result
    }

    pub(super) fn doubt(&self, path: &str) {
        *self.doubted_path.lock() = Some(path.into());
    }
}

/// Casts doubt on the origin if its request ends after the deadline. One that is given up sooner, such as a read ahead
/// that is no longer needed, says nothing about the server.
struct Overdue<'a> {
    origin: &'a Origin,
    path: &'a str,
    deadline: Instant,
}

impl Drop for Overdue<'_> {
    fn drop(&mut self) {
        if Instant::now() >= self.deadline {
            self.origin.doubt(self.path);
        }
    }
}

/// A server that lacks HEAD answers 501, and is up.
fn is_failure(status: StatusCode) -> bool {
    status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED
}

#[async_trait]
impl Granted for Origin {
    /// The request has no query, so that one bad or heavy window does not pass for an outage.
    async fn outage(&self) -> Option<String> {
        let path = self.doubted_path.lock().clone()?;
        let request = Request::head(path).body(Bytes::new()).ok()?;
        let deadline = Instant::now() + STATUS_TIMEOUT;
        match timeout_at(deadline, self.client.fetch(request, &Usage::default(), deadline)).await {
            Err(_) => Some(format!("the server did not answer within {STATUS_TIMEOUT:?}")),
            Ok(Err(Error::Failed(reason))) => Some(reason),
            Ok(Ok(response)) if is_failure(response.status()) => {
                Some(format!("the server answers {}", response.status()))
            }
            Ok(_) => {
                self.doubted_path.lock().take();
                None
            }
        }
    }

    async fn unreachable(&self) -> Option<String> {
        self.client.try_connection(STATUS_TIMEOUT).await.err()
    }

    fn is_rationed(&self) -> bool {
        self.client.has_rate()
    }
}

/// Says whose fault an error is, and records it if it is a denial.
pub(super) fn blame(caller: &Caller, need: &str, error: &Error) -> wit::Error {
    let text = excerpt(&error.to_string());
    let message = if error.is_denial() { caller.record_denial(need, &text) } else { format!("{need}: {text}") };
    match error {
        Error::Forbidden(_) => wit::Error::Plugin(message),
        Error::NotGranted(_) => wit::Error::Configuration(message),
        Error::Withheld(_) | Error::Failed(_) => wit::Error::Source(message),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{from_value, json};

    use super::*;

    #[tokio::test]
    async fn a_request_that_is_given_up_casts_doubt_only_if_it_is_overdue() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let need = from_value(json!({ "reason": "To read", "paths": ["/a"] })).unwrap();
        let grant = from_value(json!({ "url": format!("http://{}", silent.local_addr().unwrap()) })).unwrap();
        let origin = Origin::new(Client::new("api", &need, &grant, std::path::Path::new(".")).unwrap());
        for (time, doubted) in [(Duration::from_secs(60), None), (Duration::from_millis(20), Some("/a"))] {
            let (request, usage) = (Request::get("/a").body(Bytes::new()).unwrap(), Usage::default());
            let fetch = origin.fetch(request, &usage, Instant::now() + time);
            assert!(tokio::time::timeout(Duration::from_millis(40), fetch).await.is_err());
            assert_eq!(origin.doubted_path.lock().as_deref(), doubted);
        }
    }
}
