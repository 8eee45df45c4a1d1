//! `wasi:http/outgoing-handler`.

use std::{collections::BTreeMap, sync::Arc};

use bulkhead_http::{Error, Usage};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use parking_lot::Mutex;
use tokio::time::Instant;
use wasmtime_wasi_http::{self as wasi, ForbiddenHeaderFilter, RequestOptions, WasiBody, WasiHttpHooks};

use super::Caller;
use crate::capability::upstream::Upstream;

/// A query, not an upload.
const MAX_BODY_BYTES: usize = 1 << 20;
/// The most that WASI's `blocking-write-and-flush` takes.
const BODY_CHUNK_BYTES: usize = 4096;

type Task<T> = Box<dyn Future<Output = wasi::Result<T>> + Send>;

/// Sends the requests of one call.
#[derive(Clone)]
pub(super) struct Sender {
    pub(super) caller: Caller,
    pub(super) usage: Arc<Mutex<BTreeMap<String, Usage>>>,
    pub(super) upstream: Upstream,
    pub(super) deadline: Instant,
}

impl Sender {
    async fn send(&self, need: &str, request: Request<WasiBody>) -> Result<Response<Bytes>, Error> {
        let origin = self.caller.origin(need)?;
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY_BYTES).collect().await.map_err(|error| {
            Error::Forbidden(match error.downcast_ref::<LengthLimitError>() {
                Some(_) => format!("a request's body may take {MAX_BODY_BYTES} bytes"),
                None => "a request's body must be ended with `outgoing-body.finish`".into(),
            })
        })?;
        let usage = self.usage.lock().entry(need.into()).or_default().clone();
        let _wait = self.upstream.wait_on(&self.caller.capability(need));
        origin.fetch.fetch(Request::from_parts(head, body.to_bytes()), &usage, self.deadline).await
    }
}

impl WasiHttpHooks for Sender {
    /// Only the grant and the call's deadline limit a request's time, so the guest's own options are left aside.
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Task<()>,
    ) -> Task<(Response<WasiBody>, Task<()>)> {
        let sender = self.clone();
        Box::new(async move {
            let need = request.uri().authority().map(ToString::to_string).unwrap_or_default();
            let response = sender.send(&need, request).await.map_err(|error| {
                // WASI's `HTTP-request-denied` has no room for the rule or the fix.
                let (blame, message) = sender.caller.report(&need, &error);
                wasi::Error::InternalError(Some(format!("{blame}: {message}")))
            })?;
            let nothing_left: Task<()> = Box::new(async { Ok(()) });
            Ok((response.map(|body| Full::new(body).map_err(wasi::Error::from).boxed_unsync()), nothing_left))
        })
    }

    /// The policy judges headers when the request is sent, where a denial is logged and explained.
    fn forbidden_header_filter(&mut self) -> ForbiddenHeaderFilter {
        Arc::new(|_| false)
    }

    fn set_host_header(&mut self) -> bool {
        false
    }

    /// Room for a whole body, as some guests write it before they send the request.
    fn p2_outgoing_body_buffer_chunks(&mut self) -> usize {
        MAX_BODY_BYTES / BODY_CHUNK_BYTES
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK_BYTES
    }
}
