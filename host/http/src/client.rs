//! Sends what the policy allows, and holds each reply until all of it has been checked.

use std::{fmt, path::Path, sync::Arc};

use bulkhead_net::{HttpClient, Route};
use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use tokio::{sync::Semaphore, time::Instant};

use crate::credentials::{Authorization, Credentials};
use crate::pace::{NoTurn, Pacer, requested_pause};
use crate::policy::{Allowed, Policy};
use crate::{Error, Grant, Need, Usage, events::MAX_STREAMS, headers};

const MAX_REDIRECTS: usize = 5;
/// For one hop, while the source asks for pauses.
const MAX_TRIES: usize = 5;
/// Tells a guest what to take off the front of the paths in the source's links.
const BASE_PATH: &str = "bulkhead-base-path";

/// Turns a guest's request into a whole reply. No secret crosses it, so whatever wraps it may keep both.
pub trait Fetch: Send + Sync {
    /// Sends `request`, of whose URI only the path and query count. No wait or retry starts that would pass `deadline`.
    fn fetch<'a>(
        &'a self,
        request: Request<Bytes>,
        usage: &'a Usage,
        deadline: Instant,
    ) -> BoxFuture<'a, Result<Response<Bytes>, Error>>;
}

/// One connector's way to one origin. All its calls share the connections, the token and the rate.
pub struct Client {
    pub(crate) policy: Policy,
    pub(crate) streams: Arc<Semaphore>,
    credentials: Credentials,
    pacer: Pacer,
    http: HttpClient,
}

impl Client {
    /// For the need called `name`. It reads the grant's files, which are relative to `base_dir`, and sends nothing.
    pub fn new(name: &str, need: &Need, grant: &Grant, base_dir: &Path) -> anyhow::Result<Self> {
        let route = Route::new(&grant.url, &grant.tls, grant.proxy.as_ref(), base_dir)?;
        Ok(Self {
            policy: Policy { name: name.into(), need: need.clone(), grant: grant.clone() },
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            credentials: Credentials::read(grant, base_dir, &route)?,
            pacer: Pacer::new(grant.rate),
            http: HttpClient::new(&route)?,
        })
    }

    /// Whether the grant has a `rate`.
    pub fn has_rate(&self) -> bool {
        self.policy.grant.rate.is_some()
    }

    /// Whether anything listens at the origin. It sends nothing, as no path is known to be harmless. Behind a proxy,
    /// only a request can tell.
    pub async fn try_connection(&self, patience: std::time::Duration) -> Result<(), String> {
        let Grant { url, proxy: None, .. } = &self.policy.grant else { return Ok(()) };
        let address = (bulkhead_net::bare_host(url), url.port_or_known_default().unwrap_or_default());
        let connected = tokio::time::timeout(patience, tokio::net::TcpStream::connect(address)).await;
        let connected = connected.unwrap_or_else(|elapsed| Err(elapsed.into()));
        connected.map(drop).map_err(|error| format!("cannot connect to {}: {error}; check `url`", self.origin()))
    }

    /// Runs `work` under the grant's `timeout`.
    pub(crate) async fn in_time<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let timeout = self.policy.grant.timeout;
        tokio::time::timeout(timeout.get(), work).await.unwrap_or_else(|_| {
            let (origin, key) = (self.origin(), self.policy.key("timeout"));
            Err(Error::Failed(format!("{origin} did not answer within {timeout}; if it needs that long, raise {key}")))
        })
    }

    /// Follows redirects up to the head of the last reply.
    pub(crate) async fn open(
        &self,
        mut request: Allowed,
        usage: &Usage,
        deadline: Instant,
    ) -> Result<(reqwest::Response, Arc<Authorization>), Error> {
        for _ in 0..=MAX_REDIRECTS {
            let (response, authorization) = self.send(&request, usage, deadline).await?;
            let status = response.status();
            let location = response.headers().get(header::LOCATION);
            let Some(location) = location.filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308)) else {
                return Ok((response, authorization));
            };
            let to = request.url.join(&String::from_utf8_lossy(location.as_bytes()));
            let mut to = to.map_err(|error| Error::Failed(format!("a redirect's target is malformed: {error}")))?;
            self.credentials.remove_query_key(&mut to);
            // A denial would quote it.
            authorization.screen.check(to.as_str())?;
            request = self.policy.check_redirect(request, status, &to)?;
        }
        Err(Error::Failed(format!("{} redirected more than {MAX_REDIRECTS} times in a row", self.origin())))
    }

    /// Sends one hop, and again for as long as that may help. Every request only reads, so repeating one is safe.
    async fn send(
        &self,
        allowed: &Allowed,
        usage: &Usage,
        deadline: Instant,
    ) -> Result<(reqwest::Response, Arc<Authorization>), Error> {
        let mut tries = 0;
        let mut renewed = false;
        loop {
            tries += 1;
            self.take_turn(usage, deadline).await?;
            let mut request = reqwest::Request::new(allowed.method.clone(), allowed.url.clone());
            *request.headers_mut() = allowed.headers.clone();
            *request.body_mut() = (allowed.method == Method::POST).then(|| allowed.body.clone().into());
            let authorization = self.credentials.authorize(&mut request).await?;
            let response = match self.http.send(request).await {
                Ok(response) => response,
                // The server may have closed a pooled connection just as it was reused.
                Err(error) if tries == 1 && error.broke_off => continue,
                Err(error) => return Err(Error::Failed(format!("no reply from {}: {error}", self.origin()))),
            };
            if response.status() == StatusCode::UNAUTHORIZED && !renewed && self.credentials.reject(&authorization) {
                renewed = true;
                continue;
            }
            let Some(pause) = requested_pause(response.status(), response.headers()) else {
                return Ok((response, authorization));
            };
            self.pacer.pause(pause);
            if tries >= MAX_TRIES {
                return Ok((response, authorization));
            }
        }
    }

    async fn take_turn(&self, usage: &Usage, deadline: Instant) -> Result<(), Error> {
        let limit = self.policy.grant.max_requests.get();
        if !usage.add_request(limit) {
            let key = self.policy.key("max_requests");
            return Err(Error::NotGranted(format!("a call may send {limit} requests; if it needs more, raise {key}")));
        }
        self.pacer.turn(deadline).await.map_err(|reason| match reason {
            NoTurn::Rate => Error::NotGranted(format!(
                "{} leaves no turn before the call's deadline; raise it, or limits.timeout",
                self.policy.key("rate")
            )),
            NoTurn::Paused(left) => Error::Failed(format!(
                "{} asked for a pause, which ends in {:.0} s and so after the call's deadline",
                self.origin(),
                left.as_secs_f64().ceil()
            )),
        })
    }

    async fn read_body(&self, response: &mut reqwest::Response, usage: &Usage) -> Result<Bytes, Error> {
        let (mut body, limit) = (usage.buffer(), self.policy.grant.max_bytes);
        let broke_off = |error| Error::transport(format_args!("the reply from {} broke off", self.origin()), error);
        while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
            if let Err(problem) = body.push(&chunk, limit) {
                let key = self.policy.key("max_bytes");
                return Err(Error::NotGranted(format!("{problem}; ask for a shorter window, or raise {key}")));
            }
            // A little gzip can give a great many chunks without one wait on the socket.
            tokio::task::coop::consume_budget().await;
        }
        Ok(body.freeze())
    }

    async fn exchange(&self, request: Allowed, usage: &Usage, deadline: Instant) -> Result<Response<Bytes>, Error> {
        let has_body = request.method != Method::HEAD;
        let (mut response, authorization) = self.open(request, usage, deadline).await?;
        let body = self.read_body(&mut response, usage).await?;
        let mut headers = std::mem::take(response.headers_mut());
        // Decoding gzip removes this header. Any other coding could hide a secret from the screen.
        if !body.is_empty() && headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| coding != "identity") {
            return Err(Error::Withheld("a reply may be compressed only with gzip".into()));
        }
        headers::tidy_reply(&mut headers);
        authorization.screen.check_headers(&headers)?;
        authorization.screen.check(&body)?;

        headers.extend(has_body.then(|| (header::CONTENT_LENGTH, body.len().into())));
        if let Ok(base_path) = HeaderValue::from_str(self.policy.grant.base_path()) {
            headers.insert(BASE_PATH, base_path);
        }
        let mut reply = Response::new(body);
        *reply.status_mut() = response.status();
        *reply.headers_mut() = headers;
        Ok(reply)
    }

    pub(crate) fn origin(&self) -> String {
        self.policy.grant.url.origin().ascii_serialization()
    }
}

impl Fetch for Client {
    fn fetch<'a>(
        &'a self,
        request: Request<Bytes>,
        usage: &'a Usage,
        deadline: Instant,
    ) -> BoxFuture<'a, Result<Response<Bytes>, Error>> {
        Box::pin(async move { self.in_time(self.exchange(self.policy.check(request)?, usage, deadline)).await })
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("policy", &self.policy).finish_non_exhaustive()
    }
}
