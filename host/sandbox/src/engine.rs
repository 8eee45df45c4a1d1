use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::{num::NonZeroU16, path::Path, thread, time::Duration};

use anyhow::Context;
use bytesize::ByteSize;
use parking_lot::Mutex;
use wasmtime::component::{InstancePre, Linker};
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::bindings::{live, range};
use crate::{Digest, Plugin, cache::Cache, capability, guest::Guest, slots::Pool};

/// How long a guest runs before other work gets its thread.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Wiping this much by hand between calls is cheaper than the page faults that unmapping it would cause.
const KEEP_RESIDENT: usize = 2 << 20;

/// The compiler and the instance pool, which all connectors share.
pub struct Sandbox {
    linker: Linker<Guest>,
    cache: Cache,
    /// Connectors that use the same plugin share its code.
    in_use: Mutex<HashMap<Digest, Weak<Compiled>>>,
    pub(crate) pool: Arc<Pool>,
}

/// A plugin that is ready to instantiate.
pub struct Compiled {
    pub(crate) instance: InstancePre<Guest>,
    pub(crate) range: range::GuestIndices,
    pub(crate) live: Option<live::GuestIndices>,
}

impl Sandbox {
    /// A sandbox in which `max_instances` range calls can run at once, with `reply_memory` for their rows. Compiled
    /// code is kept in `cache_dir`.
    pub fn new(max_instances: NonZeroU16, reply_memory: ByteSize, cache_dir: &Path) -> anyhow::Result<Arc<Self>> {
        let pool = Pool::new(max_instances, reply_memory);
        let engine = Engine::new(config().allocation_strategy(pooling(pool.capacity()))).or_else(|error| {
            tracing::warn!("no room for the instance pool, so calls will be slower; is `ulimit -v` set? ({error})");
            Engine::new(
                config()
                    .memory_reservation(64 << 20)
                    .memory_guard_size(64 << 10)
                    .memory_reservation_for_growth(64 << 20),
            )
        })?;
        let mut linker = Linker::new(&engine);
        capability::link(&mut linker)?;
        let cache = Cache::open(cache_dir, &engine)
            .with_context(|| format!("cannot keep compiled code in {}", cache_dir.display()))?;
        let ticking = engine.weak();
        thread::Builder::new().name("time-slices".into()).spawn(move || {
            while ticking.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                thread::sleep(TIME_SLICE);
            }
        })?;
        Ok(Arc::new(Self { linker, cache, in_use: Mutex::default(), pool }))
    }

    /// Compiles and links a plugin, off the serving threads.
    pub async fn compile(self: &Arc<Self>, plugin: &Plugin) -> anyhow::Result<Arc<Compiled>> {
        if let Some(shared) = self.in_use.lock().get(&plugin.digest()).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let (sandbox, source) = (self.clone(), plugin.clone());
        let compiled = Arc::new(tokio::task::spawn_blocking(move || sandbox.compile_blocking(&source)).await??);
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, code| code.strong_count() > 0);
        in_use.insert(plugin.digest(), Arc::downgrade(&compiled));
        Ok(compiled)
    }

    fn compile_blocking(&self, plugin: &Plugin) -> anyhow::Result<Compiled> {
        let component = self.cache.get_or_compile(self.linker.engine(), plugin).context("it does not compile")?;
        let mismatch = |error| {
            anyhow::Error::from(error).context(format!(
                "it was built for interface version {}, but does not fit this host's {} with WASI 0.2; \
                 rebuild it with this release's SDK, or upgrade Bulkhead",
                plugin.interface_version(),
                Plugin::INTERFACE_VERSION
            ))
        };
        let instance = self.linker.instantiate_pre(&component).map_err(mismatch)?;
        let range = range::GuestIndices::new(&instance).map_err(mismatch)?;
        Ok(Compiled { range, live: live::GuestIndices::new(&instance).ok(), instance })
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).concurrency_support(false).relaxed_simd_deterministic(true);
    config
}

/// Each instance may take its full share of memories and tables, so that none can use up another's.
fn pooling(instances: u32) -> InstanceAllocationStrategy {
    const MEMORIES: u32 = 2;
    const TABLES: u32 = 8;
    const MODULES: u32 = 256;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instances).total_stacks(instances);
    pool.max_memories_per_component(MEMORIES).total_memories(instances * MEMORIES);
    pool.max_tables_per_component(TABLES).total_tables(instances * TABLES).table_elements(100_000);
    pool.max_core_instances_per_component(MODULES).total_core_instances(instances * MODULES);
    pool.linear_memory_keep_resident(KEEP_RESIDENT).table_keep_resident(64 << 10).pagemap_scan(Enabled::Auto);
    pool.max_unused_warm_slots(16);
    pool.into()
}
