//! One instance: what the host keeps for it, and the imports that every plugin has. It knows no capability.

mod cell;
mod clock;
mod feeds;
mod index;
mod log;
mod rows;
mod sockets;
mod subscriptions;
mod upstream;

use std::any::{Any, TypeId};
use std::{collections::HashMap, fmt, sync::Arc};

use bulkhead_model::Ticks;
use bulkhead_net::excerpt;
pub(crate) use cell::{Cell, MAX_HANDLES};
pub use feeds::FeedEvent;
pub(crate) use feeds::{Feeds, Outlet};
pub(crate) use rows::Collector;
use serde::{Deserialize, Serialize};
pub(crate) use subscriptions::Emitted;
pub use subscriptions::Output;
use tokio::{sync::watch, time::Instant};
pub(crate) use upstream::{Upstream, Wait};
use wasmtime::component::{HasSelf, Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::{imports, wit};
use crate::{
    Capabilities, Denial, Labels, Limits, Observer, RecordMode, budget::Budget, index::Index, limits::MemoryLimiter,
    source_lines::SourceLines, turns::Turns,
};

/// What every plugin may import. None of it reaches outside the sandbox. A name that ends in `/` is a whole package.
pub(crate) const COMMON_IMPORTS: &[&str] = &[
    "bulkhead:connector/types",
    "bulkhead:connector/host",
    "bulkhead:connector/rows",
    "bulkhead:connector/index",
    "bulkhead:connector/feeds",
    "bulkhead:connector/subscriptions",
    "wasi:cli/",
    "wasi:clocks/",
    "wasi:io/",
    "wasi:random/",
];
/// What links, so that interpreters can load, and is always denied.
pub(crate) const DENIED_IMPORTS: &[&str] = &["wasi:sockets/"];

/// The three phases, each with its own rights.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    /// Lists the catalog, and may write the index.
    Describe,
    /// Answers one call, and may write nothing.
    GetRange,
    /// Follows feeds, and may emit.
    Live,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A phase, with the state that only that phase has. An import that finds no state to act on is denied.
pub(crate) enum Rights {
    Describe { labels: Labels },
    GetRange { now: Ticks, rows: Option<Collector> },
    Live { feeds: Feeds, emitted: Emitted },
}

impl Rights {
    fn phase(&self) -> Phase {
        match self {
            Self::Describe { .. } => Phase::Describe,
            Self::GetRange { .. } => Phase::GetRange,
            Self::Live { .. } => Phase::Live,
        }
    }
}

/// What all instances of one connector share.
pub(crate) struct ConnectorContext {
    pub(crate) settings: String,
    pub(crate) limits: Limits,
    pub(crate) capabilities: Capabilities,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) reply_memory: Budget,
    pub(crate) turns: Arc<Turns>,
    pub(crate) source_lines: Arc<SourceLines>,
}

/// Whom an import works for. Unlike the [`Guest`], it can go into a task.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) connector: Arc<ConnectorContext>,
    pub(crate) phase: Phase,
    pub(crate) upstream: Upstream,
    pub(crate) record_mode: RecordMode,
}

impl Caller {
    /// Records a denial, and gives the error that tells the guest of it.
    pub(crate) fn deny(&self, capability: &str, rule: &str) -> wit::Error {
        wit::Error::Plugin(self.record_denial(capability, rule))
    }

    /// Records a denial, and puts it in words.
    pub(crate) fn record_denial(&self, capability: &str, rule: &str) -> String {
        let denial = Denial { capability: capability.into(), phase: self.phase, rule: excerpt(rule) };
        let message = format!("{capability} was denied in {}: {}", denial.phase, denial.rule);
        self.connector.observer.denied(denial);
        message
    }
}

/// What the host keeps for one instance.
pub(crate) struct Guest {
    pub(crate) caller: Caller,
    pub(crate) rights: Rights,
    pub(crate) index: Arc<dyn Index>,
    pub(crate) table: ResourceTable,
    /// What capabilities keep for the instance's life. It is dropped after the table.
    pub(crate) instance_state: States,
    /// What they keep for one call or callback, such as a budget.
    pub(crate) call_state: States,
    /// It moves while the call waits for memory.
    pub(crate) deadline: watch::Sender<Instant>,
    suspended_before: std::time::Duration,
    log: log::Log,
    wasi: WasiCtx,
    memory: MemoryLimiter,
}

impl Guest {
    pub(crate) fn deadline(&self) -> Instant {
        *self.deadline.borrow()
    }

    pub(crate) fn limits(&self) -> Limits {
        self.caller.connector.limits
    }

    fn observer(&self) -> &dyn Observer {
        &*self.caller.connector.observer
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

/// At most one value of each type, made on first use.
#[derive(Default)]
pub(crate) struct States(HashMap<TypeId, Box<dyn Any + Send>>);

impl States {
    pub(crate) fn get<T: Default + Send + 'static>(&mut self) -> &mut T {
        self.get_or_insert_with(T::default)
    }

    #[expect(clippy::expect_used, reason = "each value is stored under its own type")]
    pub(crate) fn get_or_insert_with<T: Send + 'static>(&mut self, make: impl FnOnce() -> T) -> &mut T {
        let state = self.0.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(make()));
        state.downcast_mut().expect("a state has the type of its key")
    }
}

/// Everything links in every phase. What a phase may not use is denied when it is called.
pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    type Host = HasSelf<Guest>;
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    // From here on, parts of WASI may be replaced, so that what it refuses is reported.
    linker.allow_shadowing(true);
    sockets::link(linker)?;
    imports::host::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::rows::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::index::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::feeds::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::subscriptions::add_to_linker::<_, Host>(linker, |guest| guest)
}
