//! The `bulkhead` command.

mod commands;
mod console;
mod export;
mod filter;
mod logging;
mod output;
mod serving;

use std::{io, process::ExitCode, time::Duration};

use clap::Parser;

/// The plugins that `builtin:NAME` can name.
// A `const` would put a copy of every plugin in each part of the binary that names it.
static BUILTINS: bulkhead_runtime::deploy::Builtins = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

/// Blocking threads take work in turn, so with a longer life the watchers' polling would keep hundreds of them alive.
const IDLE_THREAD_LIFE: Duration = Duration::from_millis(100);

/// Each connector bounds its own. This is above their sum, so that many on one hung share leave threads for the rest.
const MAX_BLOCKING_THREADS: usize = 16_384;

/// Replies are large and short-lived. The system's allocator would map and unmap their pages for each one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs sandboxed WebAssembly connectors for Timebase Atlas.
#[derive(Parser)]
#[command(name = "bulkhead", version, after_help = "Exit status: 0 fine, 1 the answer is no, 2 it could not run.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// How to write the log, which goes to standard error. RUST_LOG sets how much
    #[arg(long, global = true, value_enum, default_value_t, display_order = 100)]
    log_format: logging::Format,
}

fn main() -> ExitCode {
    let Cli { command, log_format } = Cli::parse();
    logging::start(log_format, command.log_level(), command.traces());
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.enable_all().thread_keep_alive(IDLE_THREAD_LIFE).max_blocking_threads(MAX_BLOCKING_THREADS);
    let outcome = runtime.build().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        runtime.block_on(bulkhead_net::farewell::sign_off());
        hush_shutdown_panics();
        // A read from a dead network share should not hold up the exit.
        runtime.shutdown_timeout(Duration::from_secs(2));
        outcome
    });
    match outcome {
        Ok(commands::Verdict::Yes) => ExitCode::SUCCESS,
        Ok(commands::Verdict::No) => ExitCode::from(1),
        // As in `bulkhead query … | head`.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Tokio ends a blocking thread that outlasts it with a panic at its next timer, which is no news to the user.
fn hush_shutdown_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(|message| message.contains("it is being shutdown")) {
            report(panic);
        }
    }));
}

#[test]
fn no_two_arguments_clash() {
    <Cli as clap::CommandFactory>::command().debug_assert();
}
