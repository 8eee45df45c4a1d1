//! The project's own commands. Each installs what it needs.

mod assurance;
mod dist;
mod languages;
mod lint;
mod provide;
mod sbom;
mod test;

use std::path::{Path, PathBuf};
use std::{env, ffi::OsString, os::unix::process::CommandExt, process::Command, process::ExitCode};

use bulkhead_toolchain::{Toolchain, run};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "The project's own commands. Each installs what it needs.")]
enum Task {
    /// Install the toolchain that plugins are built with
    Setup,
    /// Build Bulkhead and run `bulkhead demo`
    #[command(disable_help_flag = true)]
    Demo(Passed),
    /// Run every test, against real servers. Arguments go to `cargo test`
    Test(Passed),
    /// Check formatting and run the linters, on guests too
    Lint,
    /// Check the dependencies against RustSec's advisories. It needs the network, and fails without it
    Advisories,
    /// Run the benchmarks in a release build. Arguments choose some by name
    Bench(Passed),
    /// Keep a host under load and upheaval, on loopback, and check every answer
    Soak {
        #[arg(long, default_value_t = 600, value_parser = clap::value_parser!(u32).range(50..))]
        seconds: u32,
    },
    /// Build the tarball and the Debian package
    Dist(dist::Args),
    /// Fuzz the parsers
    Fuzz(assurance::FuzzArgs),
}

#[derive(clap::Args)]
struct Passed {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    args: Vec<OsString>,
}

fn main() -> ExitCode {
    let task = Task::parse();
    let outcome = Toolchain::ensure().and_then(|guests| match task {
        Task::Setup => Ok(()),
        // Replacing this process lets Ctrl-C reach the demo alone. It stays in the user's folder, where the files are.
        Task::Demo(Passed { args }) => {
            let mut demo = cargo();
            demo.current_dir(env::current_dir()?);
            demo.args(["run", "--package", "bulkhead-host", "--manifest-path"]).arg(root().join("Cargo.toml"));
            Err(demo.args(["--", "demo"]).args(args).exec().into())
        }
        Task::Test(Passed { args }) => test::run(&args),
        Task::Dist(args) => dist::run(args),
        Task::Fuzz(args) => assurance::fuzz(args),
        Task::Advisories => assurance::check_advisories(),
        Task::Lint => lint::run(&guests),
        Task::Bench(Passed { args }) => {
            let mut bench = bench();
            provide::mosquitto_with_clients(&mut bench)?;
            provide::postgres(&mut bench)?;
            provide::mariadb(&mut bench)?;
            provide::time_series_databases(&mut bench)?;
            provide::opcua_servers(&mut bench)?;
            run(bench.args(args))
        }
        Task::Soak { seconds } => run(bench().arg("soak").arg(seconds.to_string())),
    });
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// The checkout. Cargo sets the variable when it runs this, so a target folder may be shared between checkouts.
fn root() -> PathBuf {
    let xtask = env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    Path::new(&xtask).parent().unwrap_or(".".as_ref()).into()
}

fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    // These describe this crate. ring's build script watches them, so passing them on would rebuild all that uses TLS.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    cargo
}

fn bench() -> Command {
    let mut bench = cargo();
    bench.args(["bench", "--package", "bulkhead-host", "--bench", "bench", "--"]);
    bench
}

/// Where cargo builds.
fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
