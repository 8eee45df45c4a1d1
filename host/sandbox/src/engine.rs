use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::{num::NonZeroU16, path::PathBuf, thread, time::Duration};

use anyhow::Context;
use bulkhead_model::Period;
use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::bindings::{live, range};
use crate::compiler::{self, Job};
use crate::guest::{self, Guest};
use crate::source_lines::SourceLines;
use crate::{Digest, FileThreads, Plugin, cache::Cache, capability, slots::Pool, suspension};

/// How long a guest runs before other work gets its thread.
pub(crate) const TIME_SLICE: Duration = Duration::from_millis(2);
/// Wiping this much by hand between calls is cheaper than the page faults that unmapping it would cause.
const KEEP_RESIDENT: usize = 2 << 20;
/// One compilation uses every core, so more at once only add their memory. A few let a small plugin pass a large one.
const COMPILATIONS: usize = 4;

/// The code of all the connectors that use one plugin. Whoever compiles it holds the lock, and the others wait.
type SharedCode = Arc<tokio::sync::Mutex<Weak<Compiled>>>;

/// The engine and the instance pool, which all connectors share.
pub struct Sandbox {
    linker: Linker<Guest>,
    cache: Cache,
    in_use: Mutex<HashMap<Digest, SharedCode>>,
    compiling: Semaphore,
    job: Job,
    pub(crate) pool: Arc<Pool>,
}

/// A plugin that is ready to instantiate.
pub struct Compiled {
    pub(crate) instance: InstancePre<Guest>,
    pub(crate) range: range::GuestIndices,
    pub(crate) live: Option<live::GuestIndices>,
    pub(crate) source_lines: Arc<SourceLines>,
}

/// What all connectors share.
pub struct SandboxOptions {
    /// Range calls that can run at once.
    pub max_instances: NonZeroU16,
    /// The memory for their rows.
    pub reply_memory: ByteSize,
    /// How long one plugin may take to compile.
    pub compile_timeout: Period,
    /// The memory that compiling one may take.
    pub compile_memory: ByteSize,
    /// Whether to compile sooner, into slower code.
    pub quick_compile: bool,
    /// Where compiled code is kept.
    pub cache_dir: PathBuf,
}

impl Sandbox {
    /// Sets up the engine and the cache.
    pub fn new(options: SandboxOptions) -> anyhow::Result<Arc<Self>> {
        let pool = Pool::new(options.max_instances, options.reply_memory);
        let mut job = Job {
            timeout: options.compile_timeout,
            memory: options.compile_memory,
            small_memories: false,
            quick: options.quick_compile,
        };
        let engine = match Engine::new(config(false).allocation_strategy(pooling(pool.capacity()))) {
            Ok(engine) => engine,
            Err(error) => {
                tracing::warn!("no room for the instance pool, so calls will be slower; is `ulimit -v` set? ({error})");
                job.small_memories = true;
                Engine::new(&config(true))?
            }
        };
        let mut linker = Linker::new(&engine);
        guest::link(&mut linker)?;
        capability::link(&mut linker)?;
        let cache = Cache::open(&options.cache_dir, &engine, job.quick)
            .with_context(|| format!("cannot keep compiled code in {}", options.cache_dir.display()))?;
        let ticking = engine.weak();
        suspension::start_watching();
        thread::Builder::new().name("time-slices".into()).spawn(move || {
            while ticking.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                suspension::total();
                thread::sleep(TIME_SLICE);
            }
        })?;
        let compiling = Semaphore::new(COMPILATIONS);
        Ok(Arc::new(Self { linker, cache, in_use: Mutex::default(), compiling, job, pool }))
    }

    /// Compiles and links a plugin, off the serving threads.
    pub async fn compile(self: &Arc<Self>, plugin: &Plugin) -> anyhow::Result<Arc<Compiled>> {
        let mut shared = self.shared_code(plugin.digest()).lock_owned().await;
        if let Some(compiled) = shared.upgrade() {
            return Ok(compiled);
        }
        let threads = FileThreads::of("compiled code");
        let (sandbox, source) = (self.clone(), plugin.clone());
        let component = match threads.run(move || sandbox.cache.get(sandbox.linker.engine(), &source)).await {
            Some(component) => component,
            None => {
                let turn = self.compiling.acquire().await?;
                let code = compiler::compile(plugin, self.job).await.context("it does not compile")?;
                drop(turn);
                let (sandbox, source) = (self.clone(), plugin.clone());
                threads.run(move || sandbox.cache.keep(sandbox.linker.engine(), &source, &code)).await?
            }
        };
        let (sandbox, source) = (self.clone(), plugin.clone());
        let compiled = Arc::new(threads.run(move || sandbox.link(&source, &component)).await?);
        *shared = Arc::downgrade(&compiled);
        Ok(compiled)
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
        let source_lines = SourceLines::read(plugin.bytes()).into();
        Ok(Compiled { range, live: live::GuestIndices::new(&instance).ok(), instance, source_lines })
    }
}

pub(crate) fn config(small_memories: bool) -> Config {
    let mut config = Config::new();
    if small_memories {
        config.memory_reservation(64 << 20).memory_guard_size(64 << 10).memory_reservation_for_growth(64 << 20);
    }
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
