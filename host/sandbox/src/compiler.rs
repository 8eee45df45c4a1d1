//! Compiles a plugin in a child process. A component can be made to take the compiler any time and memory, and a
//! process can be stopped where a thread cannot.

use std::io::{self, Read, Write};
use std::{path::PathBuf, process::Stdio, sync::OnceLock, thread, time::Duration};

use anyhow::{Context, bail, ensure};
use bulkhead_model::Period;
use bulkhead_net::excerpt;
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use tokio::{io::AsyncWriteExt, process::Command};
use wasmtime::{Engine, OptLevel, RegallocAlgorithm};

use crate::{Plugin, engine, source_lines::SourceLines};

/// The hidden command of the host's program that calls [`serve`].
pub const COMMAND: &str = "compile-plugin";
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// What the child is told.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub(crate) struct Job {
    pub(crate) timeout: Period,
    pub(crate) memory: ByteSize,
    /// Code is compiled for the address space that its memories will have.
    pub(crate) small_memories: bool,
    pub(crate) quick: bool,
}

/// Names the program that has [`COMMAND`], where that is not the running one, as in tests.
pub fn use_program(program: impl Into<PathBuf>) {
    _ = PROGRAM.set(program.into());
}

fn program() -> io::Result<PathBuf> {
    match PROGRAM.get() {
        Some(program) => Ok(program.clone()),
        // This stays the running release, even after an upgrade has replaced its file.
        None if cfg!(target_os = "linux") => Ok("/proc/self/exe".into()),
        None => std::env::current_exe(),
    }
}

/// The plugin's machine code. Dropping the future stops the compiler.
pub(crate) async fn compile(plugin: &Plugin, job: Job) -> anyhow::Result<Vec<u8>> {
    let mut command = Command::new(program()?);
    command.arg(COMMAND).arg(serde_json::to_string(&job)?).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start the compiler")?;
    if let Some(mut input) = child.stdin.take() {
        // If the child has ended already, its own words say why.
        _ = input.write_all(plugin.bytes()).await;
    }
    let output = child.wait_with_output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    match complaint.trim() {
        _ if output.status.success() => Ok(output.stdout),
        "" => bail!("the compiler ended with {}; the machine may be short of memory", output.status),
        complaint => bail!("{}", excerpt(complaint)),
    }
}

/// The child's side: reads a component from standard input, and writes its machine code to standard output.
pub fn serve(job: &str) -> anyhow::Result<()> {
    let job: Job = serde_json::from_str(job)?;
    let compiling = thread::spawn(move || {
        let mut component = Vec::new();
        io::stdin().read_to_end(&mut component)?;
        let mut config = engine::config(job.small_memories);
        config.generate_address_map(SourceLines::are_in(&component));
        if job.quick {
            config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
        }
        let code = Engine::new(&config)?.precompile_component(&component)?;
        io::stdout().write_all(&code)?;
        anyhow::Ok(io::stdout().flush()?)
    });
    // Counting looks, and not reading a clock, leaves out any time in which the process was suspended.
    let mut spent = Duration::ZERO;
    while !compiling.is_finished() {
        let Job { timeout, memory, .. } = job;
        ensure!(spent < timeout.get(), "that takes longer than {timeout}; if you trust it, raise host.compile_timeout");
        ensure!(
            resident_memory().is_none_or(|used| used <= memory),
            "that takes more than {memory} of memory; if you trust it, raise host.compile_memory"
        );
        thread::sleep(LOOK_INTERVAL);
        spent += LOOK_INTERVAL;
    }
    compiling.join().map_err(|_| anyhow::anyhow!("the compiler crashed"))?
}

/// Only Linux tells. A limit on address space would not do, as allocators reserve far more than they use.
fn resident_memory() -> Option<ByteSize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(ByteSize::kib(line.trim().strip_suffix(" kB")?.parse().ok()?))
}
