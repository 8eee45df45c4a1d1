//! The tools and linters for what authors are given: the Python and JavaScript templates, and the SDK's packages.

use std::{fs, path::PathBuf, process::Command};

use bulkhead_toolchain::{COMPONENTIZE_PY, JCO, Packages, TARGET, run};

use crate::{cargo, root, target_dir};

const PYTHON_LINTERS: Packages = Packages::PyPi(&["ruff==0.17.8", "mypy==2.5.0"]);
const JS_LINTERS: Packages = Packages::Npm(&[
    "eslint@9.39.5",
    "@eslint/js@9.39.5",
    "globals@17.15.1",
    "typescript@5.9.3",
    "@types/node@20.19.43",
]);

/// Installs both compilers where `bulkhead build` finds them.
pub(crate) fn provide(tests: &mut Command) -> anyhow::Result<()> {
    tests.env("BULKHEAD_TEST_COMPONENTIZE_PY", COMPONENTIZE_PY.ensure("componentize-py")?.get_program());
    tests.env("BULKHEAD_TEST_JCO", JCO.ensure("jco")?.get_program());
    Ok(())
}

/// Test projects are built offline, and one depends on what chrono and rand take for the guests' target.
pub(crate) fn fetch_crates(_: &mut Command) -> anyhow::Result<()> {
    run(cargo().args(["fetch", "--locked", "--quiet", "--target", TARGET]))
}

pub(crate) fn lint() -> anyhow::Result<()> {
    lint_python()?;
    lint_javascript()?;
    check_packages()
}

/// Cargo's own check would build the SDK against the first copy of the model that it ever unpacked at this version.
fn check_packages() -> anyhow::Result<()> {
    let (names, folder) = (["bulkhead-model", "bulkhead-sdk"], target_dir().join("package"));
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    run(cargo().args(["package", "--quiet", "--allow-dirty", "--no-verify", "-p", names[0], "-p", names[1]]))?;
    let [model, sdk] = names.map(|name| format!("{name}-{}", env!("CARGO_PKG_VERSION")));
    for package in [&model, &sdk] {
        run(Command::new("tar").current_dir(&folder).arg("-xmzf").arg(format!("{package}.crate")))?;
    }
    let patch = format!("patch.crates-io.bulkhead-model.path = '../{model}'");
    run(cargo().current_dir(folder.join(sdk)).args(["check", "--config", &patch, "--target-dir"]).arg(target_dir()))
}

fn lint_python() -> anyhow::Result<()> {
    let copy = copy_of("python")?;
    run(PYTHON_LINTERS.ensure("ruff")?.current_dir(&copy).arg("check"))?;
    run(PYTHON_LINTERS.ensure("ruff")?.current_dir(&copy).args(["format", "--diff"]))?;
    let bindings = ["--wit-path", "wit", "--world", "plugin", "bindings", ".bindings"];
    run(COMPONENTIZE_PY.ensure("componentize-py")?.current_dir(&copy).args(bindings))?;
    run(PYTHON_LINTERS.ensure("mypy")?.current_dir(&copy).arg("--cache-dir").arg(target_dir().join("mypy")))
}

fn lint_javascript() -> anyhow::Result<()> {
    let mut eslint = JS_LINTERS.ensure("eslint")?;
    eslint.current_dir(root()).args(["--config", "templates/eslint.config.cjs", "--max-warnings", "0"]);
    run(eslint.args(["--no-error-on-unmatched-pattern", "templates/js", "host/cli/src/console"]))?;
    let copy = copy_of("js")?;
    run(JCO.ensure("jco")?.current_dir(&copy).args([
        "guest-types",
        "wit",
        "--world-name",
        "plugin",
        "--quiet",
        "--out-dir",
        ".bindings",
    ]))?;
    run(JS_LINTERS.ensure("tsc")?.current_dir(&copy).arg("--typeRoots").arg(JS_LINTERS.modules()?.join("@types")))
}

/// A fresh copy of a template. Bindings and caches in the template itself would rebuild the binary that embeds it.
fn copy_of(template: &str) -> anyhow::Result<PathBuf> {
    let copy = target_dir().join(format!("template-{template}"));
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    run(Command::new("cp").arg("-RL").arg(root().join("templates").join(template)).arg(&copy))?;
    Ok(copy)
}
