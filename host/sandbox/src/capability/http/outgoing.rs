//! `wasi:http/outgoing-handler`.

use std::{collections::BTreeMap, sync::Arc};

use bulkhead_http::{Error, Usage};
use bytes::Bytes;
use http::{Request, Response, uri::PathAndQuery};
use http_body_util::{BodyExt, Collected, Full, LengthLimitError, Limited};
use parking_lot::Mutex;
use tokio::time::Instant;
use wasmtime_wasi_http::{
    self as wasi, ForbiddenHeaderFilter, RequestOptions, WasiBody, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use super::{Http, origin::blame, reply::Reply};
use crate::capability::import::{Access, Import};
use crate::guest::{Caller, Guest};
use crate::{Blame, bindings::wit, trace};

/// A query, not an upload.
const MAX_BODY_BYTES: usize = 1 << 20;
/// The most that WASI's `blocking-write-and-flush` takes.
const BODY_CHUNK_BYTES: usize = 4096;

type Task<T> = Box<dyn Future<Output = wasi::Result<T>> + Send>;

/// By the need.
type Usages = Arc<Mutex<BTreeMap<String, Usage>>>;

/// Sends the requests of one call.
#[derive(Clone)]
struct Sender {
    caller: Caller,
    usage: Usages,
    deadline: Instant,
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let deadline = self.deadline();
        let hooks = self.call_state.get_or_insert_with(|| {
            // Each call has a budget of its own, but replies that an earlier one still holds go on counting.
            let usage = self.instance_state.get::<Usages>().clone();
            usage.lock().values().for_each(Usage::reset);
            Sender { caller: self.caller.clone(), usage, deadline }
        });
        WasiHttpCtxView { hooks, table: &mut self.table, ctx: self.instance_state.get() }
    }
}

impl Sender {
    /// An error is the message for the guest.
    async fn send(&self, request: Request<WasiBody>) -> Result<Response<Bytes>, String> {
        let name = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let (head, body) = request.into_parts();
        let body = match whole_body(body).await {
            Ok(body) => body,
            Err(error) => {
                let import = self.caller.import::<Http>(&name, Access::Read).map_err(with_blame)?;
                return Err(with_blame(blame(&self.caller, &import.need, &error)));
            }
        };
        let (method, uri, sent) = (head.method.clone(), head.uri.clone(), body.clone());
        let target = uri.path_and_query().map(PathAndQuery::as_str);
        let question = ("http", &name, method.as_str(), target, String::from_utf8_lossy(&sent));
        let real = async {
            let import = self.caller.import(&name, Access::Read)?;
            let started = std::time::Instant::now();
            let reply = self.fetch(import, Request::from_parts(head, body)).await;
            if trace::is_on() {
                let outcome = match &reply {
                    Ok(reply) => format!("{}, {} bytes", reply.status, reply.body.len()),
                    Err(error) => format!("failed: {error}"),
                };
                let request =
                    format!("http.{name}: {method} {} {}", target.unwrap_or("/"), String::from_utf8_lossy(&sent));
                trace::line(request.trim_end(), outcome, started);
            }
            Ok(reply)
        };
        let reply = self.caller.record_mode.ask(question).untraced().answer(real).await.map_err(with_blame)??;
        reply.try_into().map_err(|error| format!("{}: {error}", Blame::Source))
    }

    async fn fetch(&self, import: Import<Http>, request: Request<Bytes>) -> Result<Reply, String> {
        if self.caller.record_mode.count_request(&import.need).is_err() {
            return Ok(Reply { status: 500, headers: Vec::new(), body: Bytes::new() });
        }
        let usage = self.usage.lock().entry(import.need.clone()).or_default().clone();
        let response = import.granted.fetch(request, &usage, self.deadline).await;
        let response = response.map_err(|error| with_blame(blame(&self.caller, &import.need, &error)))?;
        self.caller.connector.observer.received(response.body().len());
        Ok(response.into())
    }
}

/// `wasi:http` has only a text for an error, so the blame goes in front, where the SDK looks for it.
fn with_blame(error: wit::Error) -> String {
    let blame = match error {
        wit::Error::Plugin(_) => Blame::Plugin,
        wit::Error::Configuration(_) => Blame::Configuration,
        wit::Error::Source(_) | wit::Error::NotServed => Blame::Source,
    };
    format!("{blame}: {}", error.into_message())
}

async fn whole_body(body: WasiBody) -> Result<Bytes, Error> {
    Limited::new(body, MAX_BODY_BYTES).collect().await.map(Collected::to_bytes).map_err(|error| {
        Error::Forbidden(match error.downcast_ref::<LengthLimitError>() {
            Some(_) => format!("a request's body may take {MAX_BODY_BYTES} bytes"),
            None => "a request's body must be ended with `outgoing-body.finish`".into(),
        })
    })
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
            // WASI's `HTTP-request-denied` has no room for the rule or the fix.
            let response = sender.send(request).await.map_err(|message| wasi::Error::InternalError(Some(message)))?;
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
