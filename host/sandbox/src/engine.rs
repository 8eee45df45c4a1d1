use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::{num::NonZeroU16, path::Path, thread, time::Duration};

use anyhow::Context;
use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::{sync::Semaphore, task::spawn_blocking};
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::bindings::{live, range};
use crate::{Digest, Plugin, cache::Cache, capability, guest::Guest, slots::Pool};

/// How long a guest runs before other work gets its thread.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// Wiping this much by hand between calls is cheaper than the page faults that unmapping it would cause.
const KEEP_RESIDENT: usize = 2 << 20;
/// One compilation uses every core, so more at once only add their memory. A few let a small plugin pass a large one.
const COMPILATIONS: usize = 4;

/// The code of all the connectors that use one plugin. Whoever compiles it holds the lock, and the others wait.
type SharedCode = Arc<tokio::sync::Mutex<Weak<Compiled>>>;

/// The compiler and the instance pool, which all connectors share.
pub struct Sandbox {
    linker: Linker<Guest>,
    cache: Cache,
    in_use: Mutex<HashMap<Digest, SharedCode>>,
    compiling: Arc<Semaphore>,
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
        let compiling = Semaphore::new(COMPILATIONS).into();
        Ok(Arc::new(Self { linker, cache, in_use: Mutex::default(), compiling, pool }))
    }

    /// Compiles and links a plugin, off the serving threads.
    pub async fn compile(self: &Arc<Self>, plugin: &Plugin) -> anyhow::Result<Arc<Compiled>> {
        let mut shared = self.shared_code(plugin.digest()).lock_owned().await;
        if let Some(compiled) = shared.upgrade() {
            return Ok(compiled);
        }
        let (sandbox, source) = (self.clone(), plugin.clone());
        let cached = spawn_blocking(move || sandbox.cache.get(sandbox.linker.engine(), &source)).await?;
        let turn = match cached {
            Some(_) => None,
            None => Some(self.compiling.clone().acquire_owned().await?),
        };
        // The lock and the turn go with the work, which runs on if this future is dropped.
        let (sandbox, plugin) = (self.clone(), plugin.clone());
        let finish = move || {
            let component = cached.map_or_else(|| sandbox.cache.compile(sandbox.linker.engine(), &plugin), Ok);
            drop(turn);
            let compiled = Arc::new(sandbox.link(&plugin, &component.context("it does not compile")?)?);
            *shared = Arc::downgrade(&compiled);
            Ok(compiled)
        };
        spawn_blocking(finish).await?
    }

    fn shared_code(&self, digest: Digest) -> SharedCode {
        let is_alive = |code: &SharedCode| code.try_lock().is_ok_and(|code| code.strong_count() > 0);
        let mut in_use = self.in_use.lock();
        in_use.retain(|_, code| Arc::strong_count(code) > 1 || is_alive(code));
        in_use.entry(digest).or_default().clone()
    }

    fn link(&self, plugin: &Plugin, component: &Component) -> anyhow::Result<Compiled> {
        let mismatch = |error| {
            anyhow::Error::from(error).context(format!(
                "it was built for interface version {}, but does not fit this host's {} with WASI 0.2; \
                 rebuild it with this release's SDK, or upgrade Bulkhead",
                plugin.interface_version(),
                Plugin::INTERFACE_VERSION
            ))
        };
        let instance = self.linker.instantiate_pre(component).map_err(mismatch)?;
        let range = range::GuestIndices::new(&instance).map_err(mismatch)?;
        Ok(Compiled { range, live: live::GuestIndices::new(&instance).ok(), instance })
    }
}

fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).concurrency_support(false).relaxed_simd_deterministic(true);
    // These serve debuggers and profilers, and enlarge each plugin's code. Backtraces do without them.
    config.generate_address_map(false).native_unwind_info(false).debug_symbols(false);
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
