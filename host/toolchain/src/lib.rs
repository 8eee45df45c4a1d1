//! Finds or installs the guest toolchain, and builds components with it.

mod browser;
mod build;
mod component;
mod packages;
mod tools;

use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, ffi::OsString, process::Command};

use anyhow::{Context, bail};
pub use build::Build;
pub use component::{Component, SETTINGS_SCHEMA_SECTION, append_section};
pub use packages::{COMPONENTIZE_PY, JCO, Packages};
pub use tools::{cache_dir, conda_install, run};

/// What Rust guests are compiled for. They reach WASI through the SDK, and so import only what they use.
pub const TARGET: &str = "wasm32-unknown-unknown";
/// With a heap to start on, a usual call never grows its memory. Growing takes system calls that stall every core.
/// Each turn of a loop checks the time slice, so a vector loop takes four steps in a turn.
const RUSTFLAGS: &str =
    "-Ctarget-feature=+simd128 -Cllvm-args=-force-vector-interleave=4 -Clink-arg=--initial-heap=524288";
const TARGET_RUSTFLAGS: &str = "CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS";
/// conda-forge has no build of the target for the host's own Rust release, so it gets this one, whole.
const CONDA_RUST: &str = "1.96.0";

/// A Rust toolchain that can compile for [`TARGET`].
pub struct Toolchain {
    cargo: OsString,
    rustc: OsString,
    /// Where its other tools are, if they are not on the `PATH`.
    bin: Option<PathBuf>,
}

impl Toolchain {
    /// The usual toolchain if it has the target, or else the one in the user's cache folder.
    /// The error gives the one command that installs one.
    pub fn find() -> anyhow::Result<Self> {
        let from_env = |variable, default: &str| env::var_os(variable).unwrap_or_else(|| default.into());
        let usual = Self { cargo: from_env("CARGO", "cargo"), rustc: from_env("RUSTC", "rustc"), bin: None };
        let bin = conda_prefix()?.join("bin");
        let cached = Self { cargo: bin.join("cargo").into(), rustc: bin.join("rustc").into(), bin: Some(bin) };
        match [usual, cached].into_iter().find(Self::has_target) {
            Some(toolchain) => Ok(toolchain),
            None => bail!(
                "Rust's {TARGET} target is not installed; install it with:\n\n    {}",
                tools::shell_line(&installer()?)
            ),
        }
    }

    /// Finds a toolchain, installing one first if there is none.
    pub fn ensure() -> anyhow::Result<Self> {
        Self::find().or_else(|_| {
            run(&mut installer()?).context("cannot install the guest toolchain")?;
            Self::find()
        })
    }

    fn has_target(&self) -> bool {
        let printed = Command::new(&self.rustc).args(["--print", "target-libdir", "--target", TARGET]).output();
        printed.is_ok_and(|printed| Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir())
    }

    /// This toolchain's cargo, without the settings that an outer cargo passes down for the host's own build.
    pub fn cargo(&self) -> Command {
        self.command(&self.cargo)
    }

    /// This toolchain's `cargo clippy`. Cargo itself would run rustup's, even if that is another release.
    pub fn clippy(&self) -> Command {
        let mut clippy =
            self.bin.as_ref().map_or_else(|| self.cargo(), |bin| self.command(bin.join("cargo-clippy").as_ref()));
        clippy.arg("clippy").env("CARGO", &self.cargo);
        clippy
    }

    fn command(&self, program: &OsStr) -> Command {
        let mut cargo = Command::new(program);
        for inherited in [
            "RUSTC_WRAPPER",
            "RUSTC_WORKSPACE_WRAPPER",
            "RUSTFLAGS",
            "CARGO_ENCODED_RUSTFLAGS",
            "CLIPPY_ARGS",
            "CARGO_BUILD_BUILD_DIR",
        ] {
            cargo.env_remove(inherited);
        }
        let theirs = env::var(TARGET_RUSTFLAGS).unwrap_or_default();
        cargo.env("RUSTC", &self.rustc).env(TARGET_RUSTFLAGS, format!("{RUSTFLAGS} {theirs}"));
        if let Some(bin) = &self.bin {
            let rest = env::var_os("PATH").unwrap_or_default();
            let path = env::join_paths([bin.clone()].into_iter().chain(env::split_paths(&rest)));
            cargo.env("PATH", path.unwrap_or(rest));
        }
        cargo
    }
}

fn conda_prefix() -> anyhow::Result<PathBuf> {
    Ok(cache_dir()?.join(format!("rust-{CONDA_RUST}")))
}

fn installer() -> anyhow::Result<Command> {
    let host_std = match (env::consts::ARCH, env::consts::OS) {
        (arch, "macos") => format!("rust-std-{arch}-apple-darwin"),
        (arch, _) => format!("rust-std-{arch}-unknown-linux-gnu"),
    };
    let packages = ["rust", &host_std, &format!("rust-std-{TARGET}")].map(|package| format!("{package}={CONDA_RUST}"));
    if let Some(mut micromamba) = conda_install(&conda_prefix()?, packages) {
        // Its dependencies are a C toolchain, which the host's own build has shown to be there.
        micromamba.arg("--no-deps");
        return Ok(micromamba);
    }
    let mut rustup = Command::new("rustup");
    rustup.args(["target", "add", TARGET]);
    Ok(rustup)
}
