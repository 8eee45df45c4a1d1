//! From Rust source to components.

use std::path::{Path, PathBuf};
use std::{env, fs, process::Command, process::Stdio};

use anyhow::{Context, ensure};

use crate::{Component, TARGET, Toolchain};

/// One run of `cargo build`.
#[derive(Default)]
pub struct Build {
    /// Where cargo runs.
    pub folder: PathBuf,
    /// Where it builds, from the root.
    pub target_dir: PathBuf,
    /// Such as the profile and the packages.
    pub args: Vec<String>,
    /// For rustc, after those that every guest gets.
    pub rustflags: Vec<String>,
    /// The crates that call into a browser, which a trap there will name.
    pub browser_crates: Vec<String>,
}

impl Build {
    /// Of what `args` select in `folder`.
    pub fn new(folder: impl Into<PathBuf>, target_dir: impl Into<PathBuf>, args: &[&str]) -> Self {
        let args = args.iter().map(ToString::to_string).collect();
        Self { folder: folder.into(), target_dir: target_dir.into(), args, ..Self::default() }
    }

    /// Has the code call the local `folder` by a `name` that is the same on every machine.
    pub fn remap(folder: &Path, name: &str) -> String {
        format!("--remap-path-prefix={}={name}", folder.display())
    }
}

impl Toolchain {
    /// Runs cargo, and makes a component of each `cdylib` that comes out.
    pub fn build(&self, build: &Build) -> anyhow::Result<Vec<Component>> {
        let rustflags = [self.remaps(&build.target_dir)?, build.rustflags.clone()].concat();
        let mut cargo = self.cargo();
        cargo.current_dir(&build.folder).stderr(Stdio::inherit());
        cargo.args(["build", "--target", TARGET, "--message-format", "json-render-diagnostics"]).args(&build.args);
        // Unlike the variable RUSTFLAGS, this adds to the flags in cargo's own configuration.
        cargo.arg("--config").arg(format!("target.{TARGET}.rustflags = {}", serde_json::json!(rustflags)));
        cargo.arg("--target-dir").arg(&build.target_dir);
        // Parquet's hasher would otherwise draw its keys while it is compiled.
        cargo.env("CONST_RANDOM_SEED", "bulkhead");
        let output = cargo.output().with_context(|| format!("cannot run cargo in {}", build.folder.display()))?;
        ensure!(output.status.success(), "cargo could not build the plugin; its errors are above");

        let mut components = Vec::new();
        for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>() {
            let message = message?;
            let files = message.get("filenames").and_then(|files| files.as_array()).into_iter().flatten();
            for module in files.filter_map(|file| file.as_str()).filter(|file| file.ends_with(".wasm")) {
                let component = Component::of(module.as_ref(), &build.browser_crates);
                components.push(component.with_context(|| format!("cannot make a component of {module}"))?);
            }
        }
        components.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(components)
    }

    /// Keeps this machine's folders out of panic messages. Of two that match, rustc takes the later.
    fn remaps(&self, target_dir: &Path) -> anyhow::Result<Vec<String>> {
        let home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cargo")));
        let home = home.context("cannot find cargo's folder; set CARGO_HOME")?;
        // Each registry or mirror has a folder that is named after its host.
        let registries = fs::read_dir(home.join("registry/src")).into_iter().flatten().flatten();
        let mut registries: Vec<_> = registries.map(|registry| Build::remap(&registry.path(), "/crates")).collect();
        registries.sort();
        // With the component rust-src installed, the standard library's paths would lead into it.
        let library = Path::new(self.rustc_says(&["--print", "sysroot"])?.trim()).join("lib/rustlib/src/rust");
        let version = self.rustc_says(&["-vV"])?;
        let commit = version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();
        let others = [Build::remap(&library, &format!("/rustc/{commit}")), Build::remap(target_dir, "/target")];
        Ok([Build::remap(&home, "/cargo")].into_iter().chain(registries).chain(others).collect())
    }

    fn rustc_says(&self, args: &[&str]) -> anyhow::Result<String> {
        Ok(String::from_utf8(Command::new(&self.rustc).args(args).output().context("cannot run rustc")?.stdout)?)
    }
}
