//! The host's end of a reply: chunks are checked and joined as they arrive.

use bulkhead_model::{Schema, Table};
use bytesize::ByteSize;

use crate::bindings::{self, imports::rows, wit};
use crate::guest::{Guest, Rights};
use crate::{Blame, Fault, FaultKind};

pub(crate) struct Collector {
    rows: Table,
    bytes: u64,
    limit: ByteSize,
}

impl Collector {
    pub(crate) fn new(schema: &Schema, limit: ByteSize) -> Self {
        Self { rows: Table::headers(schema), bytes: 0, limit }
    }

    fn add(&mut self, chunk: Table) -> Result<(), Fault> {
        self.bytes += chunk.memory_size() as u64;
        if self.bytes > self.limit.as_u64() {
            let message =
                format!("the rows take more than {}; ask for a shorter window, or raise limits.result", self.limit);
            return Err(Fault::new(Blame::Plugin, FaultKind::Limit, message));
        }
        self.rows.append(chunk).map_err(Fault::contract)
    }

    pub(crate) fn into_table(self) -> Table {
        self.rows
    }
}

impl rows::Host for Guest {
    async fn write(&mut self, chunk: Vec<wit::Column>) -> wasmtime::Result<()> {
        let Rights::GetRange { rows: Some(collector), .. } = &mut self.rights else {
            self.deny("rows", "only get-range may write rows");
            return Err(Fault::contract("the plugin wrote rows outside get-range").into());
        };
        Ok(collector.add(bindings::table(chunk).map_err(Fault::contract)?)?)
    }
}
