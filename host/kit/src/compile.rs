//! From a project to a component.

use std::{fs, io, path::Path, process::Command};

use anyhow::{Context, ensure};
use bulkhead_toolchain::{COMPONENTIZE_PY, JCO};

use crate::{Language, needs, rust, time_zones};

/// How to compile.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The capabilities that the manifest needs, such as `http`.
    pub capabilities: &'a [&'a str],
    /// Whether backtraces should have files and lines, at the cost of speed. Python's and JavaScript's always do.
    pub debug: bool,
}

/// Compiles the project in `folder`. The compiler writes to standard error. Only a Rust component comes with its
/// manifest and the schema of its settings already in it.
pub fn compile(folder: &Path, language: Language, options: Options<'_>) -> anyhow::Result<Vec<u8>> {
    match language {
        Language::Rust => rust::compile(folder, options.debug),
        Language::Python => {
            let mut tool = COMPONENTIZE_PY.command("componentize-py")?;
            needs::select(folder, language, options.capabilities)?;
            let modules = tempfile::tempdir()?;
            time_zones::write_python_module(modules.path())?;
            tool.args(["--quiet", "--wit-path", "wit", "--world", "plugin", "componentize", "bulkhead._component"]);
            componentize(folder, tool.args(["--python-path", ".", "--python-path"]).arg(modules.path()))
        }
        Language::JavaScript => {
            let mut tool = JCO.command("jco")?;
            needs::select(folder, language, options.capabilities)?;
            tool.args(["componentize", "bulkhead/component.js", "--wit", "wit", "--world-name", "plugin"]);
            tool.args(["--bundle", "--bundle-config", "rolldown.config.js"]);
            // Disabling `http` too would also turn the world's own `wasi:http` imports into traps.
            componentize(folder, tool.args(["--disable", "fetch-event"]))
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
