//! The host's end of a reply: chunks are checked and joined as they arrive.

use bulkhead_model::{Schema, Table};
use futures::FutureExt;
use tokio::time::Instant;

use crate::bindings::{self, imports::rows, wit};
use crate::guest::{Guest, Rights};
use crate::{Blame, Fault, FaultKind, Limits, budget::Share};

/// A reply is in memory as rows, and then also as bytes for the wire, which take about as much.
const COPIES: u64 = 2;

pub(crate) struct Collector {
    pub(crate) rows: Table,
    pub(crate) memory: Share,
    bytes: u64,
}

impl Collector {
    pub(crate) fn new(schema: &Schema) -> Self {
        Self { rows: Table::headers(schema), memory: Share::default(), bytes: 0 }
    }
}

impl rows::Host for Guest {
    async fn write(&mut self, chunk: Vec<wit::Column>) -> wasmtime::Result<()> {
        let Rights::GetRange { rows: Some(collector), .. } = &mut self.rights else {
            self.deny("rows", "only get-range may write rows");
            return Err(Fault::contract("the plugin wrote rows outside get-range").into());
        };
        let Limits { result, queue_timeout, .. } = self.connector.limits;
        let chunk = bindings::table(chunk).map_err(Fault::contract)?;
        collector.bytes += chunk.memory_size() as u64;
        if collector.bytes > result.as_u64() {
            let message = format!("the rows take more than {result}; ask for a shorter window, or raise limits.result");
            return Err(Fault::new(Blame::Plugin, FaultKind::Limit, message).into());
        }
        let (budget, needed) = (&self.connector.pool.reply_memory, collector.bytes * COPIES);
        if budget.cover(&mut collector.memory, needed).now_or_never().is_none() {
            // The wait is the host's doing, so it is no part of the guest's time.
            let (deadline, since) = (*self.deadline.borrow(), Instant::now());
            self.deadline.send_replace(deadline + queue_timeout.get());
            let covered = tokio::time::timeout(queue_timeout.get(), budget.cover(&mut collector.memory, needed)).await;
            self.deadline.send_replace(deadline + since.elapsed());
            let message = format!("the reply waited {queue_timeout} for memory; raise host.reply_memory");
            covered.map_err(|_| Fault::new(Blame::Host, FaultKind::Overload, message))?;
        }
        Ok(collector.rows.append(chunk).map_err(Fault::contract)?)
    }
}
