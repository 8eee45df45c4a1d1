//! Read-only HTTP: `wasi:http` and server-sent events, on top of [`bulkhead_http`], which holds every rule.

mod event_source;
mod outgoing;

use std::{collections::BTreeMap, sync::Arc};

use bulkhead_http::{Client, Error, Usage};
pub use bulkhead_http::{Fetch, Grant, Need, PathPattern};
use bulkhead_net::{SecretSource, excerpt};
use wasmtime::component::Linker;
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{Blame, Connector, Denial, Phase, Surroundings, guest::Guest};

impl super::AnyGrant for Grant {
    fn secrets(&self) -> Vec<&SecretSource> {
        self.secrets()
    }
}

/// An origin that a connector may read.
pub struct Origin {
    /// Answers the guest's requests. `bulkhead check` wraps it, to play a source that fails.
    pub fetch: Arc<dyn Fetch>,
    client: Arc<Client>,
}

impl Origin {
    pub(super) fn configure(name: &str, need: &Need, grant: &Grant, host: &Surroundings) -> anyhow::Result<Self> {
        let client = Arc::new(Client::new(name, need, grant, &host.base_dir)?);
        Ok(Self { fetch: client.clone(), client })
    }
}

/// What the host keeps for one instance.
#[derive(Default)]
pub(crate) struct State {
    wasi: WasiHttpCtx,
    /// Made on the first use in each call.
    sender: Option<outgoing::Sender>,
    /// By the name of the need.
    usage: Arc<parking_lot::Mutex<BTreeMap<String, Usage>>>,
}

impl State {
    /// Starts the budget of a new call or callback.
    pub(crate) fn reset(&mut self) {
        self.sender = None;
        self.usage.lock().values().for_each(Usage::reset);
    }
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let hooks = self.http.sender.get_or_insert_with(|| outgoing::Sender {
            caller: Caller { connector: self.connector.clone(), phase: self.rights.phase() },
            usage: self.http.usage.clone(),
            upstream: self.upstream.clone(),
            deadline: *self.deadline.borrow(),
            tape: self.tape.clone(),
        });
        WasiHttpCtxView { hooks, table: &mut self.table, ctx: &mut self.http.wasi }
    }
}

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    event_source::link(linker)
}

/// Whom a request is for. Requests run in tasks of their own, which cannot borrow the [`Guest`].
#[derive(Clone)]
struct Caller {
    connector: Arc<Connector>,
    phase: Phase,
}

impl Caller {
    fn origin(&self, need: &str) -> Result<&Origin, Error> {
        let origin = self.connector.capabilities.http.get(need).ok_or_else(|| {
            Error::Forbidden(format!(
                "a URL's host must name one of the manifest's needs, as in http://NEED/path, and {need:?} does not"
            ))
        })?;
        self.connector.observer.used(&self.capability(need));
        Ok(origin)
    }

    /// A name that the guest made up is left out, as capabilities become labels of metrics.
    fn capability(&self, need: &str) -> String {
        if self.connector.capabilities.http.contains_key(need) { format!("http.{need}") } else { "http".into() }
    }

    /// Records the error if it is a denial, and gives what the guest is told of it.
    fn report(&self, need: &str, error: &Error) -> (Blame, String) {
        let (capability, text) = (self.capability(need), excerpt(&error.to_string()));
        let blame = match error {
            Error::Forbidden(_) => Blame::Plugin,
            Error::NotGranted(_) => Blame::Configuration,
            Error::Withheld(_) | Error::Failed(_) => Blame::Source,
        };
        if !error.is_denial() {
            return (blame, format!("{capability}: {text}"));
        }
        let message = format!("{capability} was denied in {}: {text}", self.phase);
        self.connector.observer.denied(Denial { capability, phase: self.phase, rule: text });
        (blame, message)
    }
}
