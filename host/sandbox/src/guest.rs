//! One instance: what the host keeps for it, and how a call into it is held to its deadline.

use std::{fmt, sync::Arc, time::Duration};

use bulkhead_model::{Period, Ticks};
use bulkhead_net::excerpt;
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};
use wasmtime::component::{Instance, ResourceTable};
use wasmtime::{Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::bindings::wit;
use crate::capability::{self, feeds::Feeds, index::Index, log::Log, rows::Collector, upstream::Upstream};
use crate::{Blame, Connector, Denial, Fault, FaultKind, Tape, limits::MemoryLimiter, live::Outbox};

/// Open files, streams and requests, per instance.
pub(crate) const MAX_HANDLES: usize = 256;
/// A running guest notices its deadline at the next time slice, which gives a backtrace. This leaves it time to.
const GRACE: Duration = Duration::from_millis(20);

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
    Describe,
    GetRange { now: Ticks, rows: Option<Collector> },
    Live { feeds: Feeds, outbox: Outbox },
}

/// What the host keeps for one instance.
pub(crate) struct Guest {
    pub(crate) connector: Arc<Connector>,
    pub(crate) rights: Rights,
    pub(crate) index: Arc<dyn Index>,
    pub(crate) log: Log,
    pub(crate) upstream: Upstream,
    pub(crate) archive: capability::archive::State,
    pub(crate) files: capability::files::State,
    pub(crate) http: capability::http::State,
    pub(crate) sql: capability::sql::State,
    pub(crate) wasi: WasiCtx,
    pub(crate) table: ResourceTable,
    memory: MemoryLimiter,
    /// It moves while the call waits for memory.
    pub(crate) deadline: watch::Sender<Instant>,
    pub(crate) tape: Tape,
}

impl Rights {
    pub(crate) fn phase(&self) -> Phase {
        match self {
            Self::Describe => Phase::Describe,
            Self::GetRange { .. } => Phase::GetRange,
            Self::Live { .. } => Phase::Live,
        }
    }
}

impl Guest {
    /// Records a denial, and gives the error that tells the guest of it.
    pub(crate) fn deny(&self, capability: &str, rule: &str) -> wit::Error {
        let denial = Denial { capability: capability.into(), phase: self.rights.phase(), rule: excerpt(rule) };
        let error = wit::Error::Plugin(format!("{capability} was denied in {}: {}", denial.phase, denial.rule));
        self.connector.observer.denied(denial);
        error
    }

    pub(crate) fn deadline(&self) -> Instant {
        *self.deadline.borrow()
    }

    fn timeout(&self) -> (Period, &'static str) {
        match self.rights {
            Rights::Describe => (self.connector.limits.describe_timeout, "describe_timeout"),
            _ => (self.connector.limits.timeout, "timeout"),
        }
    }

    fn out_of_time(&self) -> Fault {
        let (timeout, key) = self.timeout();
        let (blame, who) = match self.upstream.took_most_of(timeout.get()) {
            Some(source) => (Blame::Source, source),
            None => (Blame::Plugin, "the plugin".into()),
        };
        let message = format!("{who} did not answer within {timeout}; if it needs that long, raise limits.{key}");
        Fault::new(blame, FaultKind::Deadline, message)
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

/// One instance's store, which needs a [`Slot`](crate::Slot) for as long as it lives. After a fault it must be
/// dropped, since the guest may have stopped anywhere.
pub(crate) struct Cell {
    pub(crate) store: Store<Guest>,
}

impl Cell {
    pub(crate) fn new(connector: &Arc<Connector>, rights: Rights, index: Arc<dyn Index>) -> Result<Self, Fault> {
        let log = Log::default();
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let guest = Guest {
            wasi: capability::prepare_wasi(connector, &rights, &log)?,
            memory: MemoryLimiter::new(connector.limits.memory),
            connector: connector.clone(),
            upstream: Upstream::default(),
            archive: Default::default(),
            http: Default::default(),
            sql: Default::default(),
            deadline: watch::Sender::new(Instant::now()),
            tape: Tape::default(),
            files: Default::default(),
            rights,
            index,
            log,
            table,
        };
        let mut store = Store::new(connector.code.instance.engine(), guest);
        store.limiter(|guest| &mut guest.memory);
        // This also counts borrows and a guest's own resources. The table above fills first, with a clearer error.
        store.set_max_component_handles(2 * MAX_HANDLES);
        store.epoch_deadline_callback(|store| {
            if Instant::now() >= store.data().deadline() {
                return Err(store.data().out_of_time().into());
            }
            // Tokio's own yield lets sockets and timers be polled before this guest goes on.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Ok(Self { store })
    }

    /// Runs `call` under the phase's deadline, which also covers time spent waiting in the host.
    pub(crate) async fn run<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<Guest>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let guest = self.store.data_mut();
        guest.deadline.send_replace(Instant::now() + guest.timeout().0.get());
        let deadline = guest.deadline.subscribe();
        guest.upstream.reset();
        guest.archive.reset();
        guest.http.reset();
        guest.sql.reset();
        self.store.set_epoch_deadline(1);
        let outcome = tokio::select! {
            biased;
            outcome = call(&mut self.store) => Some(outcome),
            () = expiry(deadline) => None,
        };
        let guest = self.store.data_mut();
        let last_words = guest.log.finish(&*guest.connector.observer, matches!(outcome, Some(Err(_))));
        match outcome {
            Some(result) => result.map_err(|error| Fault::from_trap(&error, last_words)),
            None => Err(guest.out_of_time()),
        }
    }
}

async fn expiry(mut deadline: watch::Receiver<Instant>) {
    loop {
        let due = *deadline.borrow_and_update() + GRACE;
        if !matches!(tokio::time::timeout_at(due, deadline.changed()).await, Ok(Ok(()))) {
            return;
        }
    }
}

pub(crate) async fn instantiate(store: &mut Store<Guest>) -> wasmtime::Result<Instance> {
    let code = store.data().connector.code.clone();
    code.instance.instantiate_async(store).await
}
