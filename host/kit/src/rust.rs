//! Builds a Rust project so that ordinary crates work in it.

use std::path::{self, Path, PathBuf};
use std::{env, fs, process::Stdio};

use anyhow::{Context, bail, ensure};
use bulkhead_toolchain::{Build, TARGET, Toolchain};
use serde::Deserialize;

/// What crates reach a browser through.
const BROWSER_BINDINGS: [&str; 4] = ["wasm-bindgen", "wasm-bindgen-futures", "js-sys", "web-sys"];
const BACKEND: &str = "getrandom_backend";

/// The project may tune these profiles, but need not have them.
const RELEASE: &[&str] = &["--profile", "guest", "--config", "profile.guest.inherits='release'"];
const DEBUG: &[&str] = &[
    "--profile",
    "guest-debug",
    "--config",
    "profile.guest-debug.inherits='dev'",
    "--config",
    "profile.guest-debug.debug='line-tables-only'",
];

/// What is used of `cargo metadata`.
#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    resolve: Resolve,
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    version: String,
    /// `None` for a local one.
    source: Option<String>,
    manifest_path: PathBuf,
    targets: Vec<CargoTarget>,
}

#[derive(Deserialize)]
struct CargoTarget {
    crate_types: Vec<String>,
}

#[derive(Deserialize)]
struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    dependencies: Vec<String>,
}

pub(crate) fn compile(folder: &Path, debug: bool) -> anyhow::Result<Vec<u8>> {
    let toolchain = Toolchain::find()?;
    let metadata = Metadata::of(folder, &toolchain)?;
    let no_library = "the project has no WebAssembly library; put crate-type = [\"cdylib\"] under [lib] in Cargo.toml";
    ensure!(metadata.has_local_cdylib(), no_library);

    // Cargo runs in the project's folder, where a relative path would mean another place.
    let target_dir = env::var_os("CARGO_TARGET_DIR").filter(|target| !target.is_empty()).map(path::absolute);
    let target_dir = target_dir.transpose()?.unwrap_or_else(|| metadata.target_directory.clone());
    let mut build = Build::new(folder, target_dir, if debug { DEBUG } else { RELEASE });
    build.browser_crates = metadata.browser_crates();
    let theirs = rustflags_of_user();
    if metadata.uses_getrandom() && !has_own_backend(folder, &theirs) {
        build.rustflags.extend([format!("--cfg={BACKEND}=\"custom\""), "--cfg=bulkhead_getrandom".into()]);
    }
    build.rustflags.extend(metadata.remaps().chain(theirs));

    let mut built = toolchain.build(&build)?.into_iter();
    match (built.next(), built.next()) {
        (Some(only), None) => Ok(only.bytes),
        (None, _) => bail!(no_library),
        (Some(one), Some(other)) => {
            bail!("cargo built both {} and {} as a cdylib; a project may have only one", one.name, other.name)
        }
    }
}

/// From the first of the variables that cargo would take them from.
fn rustflags_of_user() -> Vec<String> {
    let split = |variable, separator| {
        let flags = env::var(variable).ok()?;
        Some(flags.split(separator).filter(|flag| !flag.is_empty()).map(String::from).collect())
    };
    let flags = split("CARGO_ENCODED_RUSTFLAGS", '\x1f').or_else(|| split("RUSTFLAGS", ' '));
    flags.or_else(|| split("CARGO_BUILD_RUSTFLAGS", ' ')).unwrap_or_default()
}

fn has_own_backend(folder: &Path, rustflags: &[String]) -> bool {
    let configured = fs::read_to_string(folder.join(".cargo/config.toml")).ok();
    rustflags.iter().chain(&configured).any(|text| text.contains(BACKEND))
}

impl Metadata {
    /// This also finds a mistake in `Cargo.toml`, and fetches the dependencies.
    fn of(folder: &Path, toolchain: &Toolchain) -> anyhow::Result<Self> {
        let mut cargo = toolchain.cargo();
        cargo.current_dir(folder).args(["metadata", "--format-version", "1", "--filter-platform", TARGET]);
        let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
        ensure!(output.status.success(), "cargo cannot read the project; its errors are above");
        serde_json::from_slice(&output.stdout).context("cargo's metadata has an unknown form")
    }

    fn local_packages(&self) -> impl Iterator<Item = &Package> {
        self.packages.iter().filter(|package| package.source.is_none())
    }

    fn has_local_cdylib(&self) -> bool {
        let targets = self.local_packages().flat_map(|package| &package.targets);
        targets.flat_map(|target| &target.crate_types).any(|kind| kind == "cdylib")
    }

    /// Before 0.3 its back end was chosen by features.
    fn uses_getrandom(&self) -> bool {
        let is_old = |version: &str| version.starts_with("0.1.") || version.starts_with("0.2.");
        self.packages.iter().any(|package| package.name == "getrandom" && !is_old(&package.version))
    }

    fn browser_crates(&self) -> Vec<String> {
        let name_of = |id: &String| self.packages.iter().find(|package| package.id == *id).map(|it| it.name.as_str());
        let is_binding = |id: &String| name_of(id).is_some_and(|name| BROWSER_BINDINGS.contains(&name));
        let users =
            self.resolve.nodes.iter().filter(|node| !is_binding(&node.id) && node.dependencies.iter().any(is_binding));
        users.filter_map(|node| name_of(&node.id)).map(String::from).collect()
    }

    /// Rustc is given paths inside the workspace from its root, and those outside it in full.
    fn remaps(&self) -> impl Iterator<Item = String> {
        let outside = self.local_packages().filter(|package| !package.manifest_path.starts_with(&self.workspace_root));
        outside.filter_map(|package| Some(Build::remap(package.manifest_path.parent()?, &format!("/{}", package.name))))
    }
}
