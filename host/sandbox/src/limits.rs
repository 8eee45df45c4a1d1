use std::num::NonZeroU16;

use bulkhead_model::Period;
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::{Blame, Fault, FaultKind};

/// What one connector may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// For one range call or live callback, from when it starts to run.
    pub timeout: Period,
    /// For one `describe`.
    pub describe_timeout: Period,
    /// Guest memory, for each instance.
    #[schemars(with = "bulkhead_net::Size")]
    pub memory: ByteSize,
    /// Range calls that run at once.
    pub concurrency: NonZeroU16,
    /// Range calls that may wait for their turn.
    pub queue: u32,
    /// How long one may wait.
    pub queue_timeout: Period,
    /// The rows of one call, as the host holds them in memory.
    #[schemars(with = "bulkhead_net::Size")]
    pub result: ByteSize,
    /// The index on disk.
    #[schemars(with = "bulkhead_net::Size")]
    pub index: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            timeout: Period::seconds(10),
            describe_timeout: Period::seconds(600),
            memory: ByteSize::mib(256),
            concurrency: const { NonZeroU16::new(8).unwrap() },
            queue: 4096,
            queue_timeout: Period::seconds(120),
            result: ByteSize::mib(128),
            index: ByteSize::gib(16),
        }
    }
}

/// Holds an instance to its memory limit, counted over all its memories and tables.
pub(crate) struct MemoryLimiter {
    limit: ByteSize,
    used: u64,
}

impl MemoryLimiter {
    pub(crate) fn new(limit: ByteSize) -> Self {
        Self { limit, used: 0 }
    }

    /// Traps instead of refusing, because a guest that is refused memory aborts with no word of why.
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes as u64);
        if self.used > self.limit.as_u64() {
            let message = format!(
                "the plugin needs more than {} of memory; if that is expected, raise limits.memory",
                self.limit
            );
            return Err(Fault::new(Blame::Configuration, FaultKind::Limit, message).into());
        }
        Ok(true)
    }
}

impl wasmtime::ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current).saturating_mul(size_of::<usize>()))
    }
}
