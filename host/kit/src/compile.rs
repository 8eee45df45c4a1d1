//! From a project to a component.

use std::{env, ffi::OsString, fs, io, path, path::Path, process::Command};

use anyhow::{Context, bail, ensure};
use bulkhead_toolchain::{COMPONENTIZE_PY, JCO, Toolchain};
use wasm_encoder::{ComponentSection, CustomSection};

use crate::Language;

/// Compiles the project in `folder`. The compiler writes to standard error. Only a Rust component comes with its
/// manifest already in it.
pub fn compile(folder: &Path, language: Language) -> anyhow::Result<Vec<u8>> {
    match language {
        Language::Rust => rust(folder),
        Language::Python => componentize(
            folder,
            COMPONENTIZE_PY
                .command("componentize-py")?
                .args(["--quiet", "--wit-path", "wit", "componentize"])
                .arg("bulkhead._component"),
        ),
        Language::JavaScript => componentize(
            folder,
            JCO.command("jco")?
                .args(["componentize", "bulkhead/component.js", "--wit", "wit"])
                .args(["--bundle", "--bundle-config", "rolldown.config.js"])
                // Disabling `http` too would also turn the world's own `wasi:http` imports into traps.
                .args(["--disable", "fetch-event"]),
        ),
    }
}

/// Adds a custom section to the end of a component.
pub fn append_section(component: &mut Vec<u8>, name: &str, data: &[u8]) {
    CustomSection { name: name.into(), data: data.into() }.append_to_component(component);
}

fn rust(folder: &Path) -> anyhow::Result<Vec<u8>> {
    // The project may tune this profile, but need not have it.
    let mut args = ["--profile", "guest", "--config", "profile.guest.inherits='release'"].map(OsString::from).to_vec();
    // Cargo runs in the project's folder, where a relative path would mean another place.
    if let Some(target) = env::var_os("CARGO_TARGET_DIR").filter(|target| !target.is_empty()) {
        args.extend(["--target-dir".into(), path::absolute(target)?.into()]);
    }
    let mut built = Toolchain::find()?.build(folder, args)?.into_iter();
    match (built.next(), built.next()) {
        (Some(only), None) => Ok(only.bytes),
        (None, _) => {
            bail!("cargo built no WebAssembly library; put crate-type = [\"cdylib\"] under [lib] in Cargo.toml")
        }
        (Some(one), Some(other)) => {
            bail!("cargo built both {} and {} as a cdylib; a project may have only one", one.name, other.name)
        }
    }
}

fn componentize(folder: &Path, tool: &mut Command) -> anyhow::Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let output = scratch.path().join("component.wasm");
    let program = tool.get_program().display().to_string();
    // Standard output is kept for the plugin's path, and a Rust backtrace of the tool would bury its message.
    tool.arg("-o").arg(&output).current_dir(folder).stdout(io::stderr()).env_remove("RUST_BACKTRACE");
    let status = tool.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "the connector does not compile; the errors are above");
    fs::read(output).with_context(|| format!("{program} wrote no component"))
}
