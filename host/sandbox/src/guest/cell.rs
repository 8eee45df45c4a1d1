//! An instance's store, and how a call into it is held to its deadline.

use std::{sync::Arc, time::Duration};

use bulkhead_model::Period;
use tokio::{sync::watch, time::Instant};
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::WasiCtxBuilder;

use super::{Caller, ConnectorContext, Guest, Rights, States, Upstream, clock, log::Log};
use crate::{Blame, Fault, FaultKind, RecordMode, index::Index, limits::MemoryLimiter, suspension};

/// Open files, streams and requests, per instance.
pub(crate) const MAX_HANDLES: usize = 256;
/// A running guest notices its deadline at the next time slice, which gives a backtrace. This leaves it time to.
const GRACE: Duration = Duration::from_millis(20);

/// One instance's store, which needs a [`Slot`](crate::Slot) for as long as it lives. After a fault it must be
/// dropped, since the guest may have stopped anywhere.
pub(crate) struct Cell {
    pub(crate) store: Store<Guest>,
}

impl Cell {
    /// The guest starts with no environment, arguments, input or files.
    pub(crate) fn new(
        engine: &Engine,
        connector: Arc<ConnectorContext>,
        rights: Rights,
        index: Arc<dyn Index>,
        record_mode: RecordMode,
    ) -> Self {
        let log = Log::default();
        let mut wasi = WasiCtxBuilder::new();
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(1 << 20);
        log.prepare(&mut wasi);
        if let Rights::GetRange { now, .. } = rights {
            clock::freeze(&mut wasi, now);
        }
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let guest = Guest {
            wasi: wasi.build(),
            memory: MemoryLimiter::new(connector.limits.memory),
            caller: Caller { connector, phase: rights.phase(), upstream: Upstream::default(), record_mode },
            instance_state: States::default(),
            call_state: States::default(),
            deadline: watch::Sender::new(Instant::now()),
            suspended_before: Duration::ZERO,
            rights,
            index,
            log,
            table,
        };
        let mut store = Store::new(engine, guest);
        store.limiter(|guest| &mut guest.memory);
        // This also counts borrows and a guest's own resources. The table above fills first, with a clearer error.
        store.set_max_component_handles(2 * MAX_HANDLES);
        store.epoch_deadline_callback(|store| {
            let guest = store.data();
            if Instant::now() >= guest.deadline() + (suspension::total() - guest.suspended_before) {
                return Err(guest.out_of_time().into());
            }
            // Tokio's own yield lets sockets and timers be polled before this guest goes on.
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Self { store }
    }

    /// Runs `call` under the phase's deadline, which also covers time spent waiting in the host.
    pub(crate) async fn run<T>(
        &mut self,
        call: impl AsyncFnOnce(&mut Store<Guest>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let guest = self.store.data_mut();
        guest.suspended_before = suspension::total();
        guest.deadline.send_replace(Instant::now() + guest.timeout().0.get());
        guest.caller.upstream.reset();
        guest.call_state = States::default();
        let expired = expiry(guest.deadline.subscribe(), guest.suspended_before);
        let connector = guest.caller.connector.clone();
        self.store.set_epoch_deadline(1);
        let outcome = tokio::select! {
            biased;
            outcome = connector.turns.share(call(&mut self.store)) => Some(outcome),
            () = expired => None,
        };
        let guest = self.store.data_mut();
        let last_words = guest.log.finish(&*guest.caller.connector.observer, matches!(outcome, Some(Err(_))));
        match outcome {
            Some(result) => result.map_err(|error| Fault::from_trap(&error, last_words, &connector.source_lines)),
            None => Err(guest.out_of_time()),
        }
    }
}

/// Waits for the deadline, wherever it moves to. Time in which the host was suspended does not count.
async fn expiry(mut deadline: watch::Receiver<Instant>, suspended_before: Duration) {
    loop {
        let due = *deadline.borrow_and_update() + GRACE + (suspension::total() - suspended_before);
        if Instant::now() >= due {
            return;
        }
        _ = tokio::time::timeout_at(due, deadline.changed()).await;
    }
}

impl Guest {
    fn timeout(&self) -> (Period, &'static str) {
        match self.rights {
            Rights::Describe { .. } => (self.limits().describe_timeout, "describe_timeout"),
            _ => (self.limits().timeout, "timeout"),
        }
    }

    fn out_of_time(&self) -> Fault {
        let (timeout, key) = self.timeout();
        let (blame, who) = match self.caller.upstream.took_most_of(timeout.get()) {
            Some(source) => (Blame::Source, source),
            None => (Blame::Plugin, "the plugin".into()),
        };
        let message = format!("{who} did not answer within {timeout}; if it needs that long, raise limits.{key}");
        Fault::new(blame, FaultKind::Deadline, message)
    }
}
