//! The tarball and the Debian package. They hold the same files, and the tarball's top folder stands for `/usr`.

use std::path::{self, Path, PathBuf};
use std::{env, fs, process::Command, process::Stdio};

use anyhow::{Context, ensure};
use bulkhead_toolchain::run as execute;

use crate::{cargo, provide, root, sbom, target_dir};

/// Files and folders of the checkout, and the folder under the prefix that each goes into.
const CONTENTS: &[(&str, &str)] = &[
    ("packaging/bulkhead.service", "lib/systemd/system"),
    ("packaging/prometheus/bulkhead.rules.yml", "share/bulkhead"),
    ("README.md", "share/doc/bulkhead"),
    ("docs", "share/doc/bulkhead"),
    ("examples/bulkhead.toml", "share/doc/bulkhead/examples"),
    ("examples/weather", "share/doc/bulkhead/examples"),
    ("examples/exports", "share/doc/bulkhead/examples"),
    ("packaging/copyright", "share/doc/bulkhead"),
    ("LICENSE-APACHE", "share/doc/bulkhead"),
    ("LICENSE-MIT", "share/doc/bulkhead"),
    ("host/cli/src/console/assets/vendor/uPlot.LICENSE", "share/doc/bulkhead"),
    ("Cargo.lock", "share/doc/bulkhead"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Package this `bulkhead`, instead of making a release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    ensure!(cfg!(target_os = "linux"), "the packages are for Linux; elsewhere, run `cargo install --path host/cli`");
    let binary = match args.binary {
        Some(binary) => path::absolute(binary)?,
        None => {
            execute(cargo().args(["build", "--release", "--locked", "--package", "bulkhead-host"]))?;
            target_dir().join("release/bulkhead")
        }
    };
    let release = Release::new(binary)?;
    println!("{}", release.sbom.display());
    println!("{}", release.tarball()?.display());
    println!("{}", release.debian_package().context("the tarball is built, but not the Debian package")?.display());
    Ok(fs::remove_dir_all(&release.staging)?)
}

struct Release {
    /// Without its symbols.
    binary: PathBuf,
    sbom: PathBuf,
    version: String,
    out: PathBuf,
    staging: PathBuf,
}

impl Release {
    fn new(binary: PathBuf) -> anyhow::Result<Self> {
        let named = output(Command::new(&binary).arg("--version"))?;
        let version =
            named.strip_prefix("bulkhead ").with_context(|| format!("{} is not Bulkhead", binary.display()))?;
        let out = target_dir().join("dist");
        let staging = out.join("staging");
        if staging.exists() {
            fs::remove_dir_all(&staging)?;
        }
        let (stripped, sbom) = (staging.join("bulkhead"), out.join(format!("bulkhead-{version}.cdx.json")));
        copy(&binary, &stripped)?;
        execute(Command::new("strip").arg(&stripped))?;
        write(&sbom, sbom::of(&stripped)?)?;
        Ok(Self { version: version.into(), binary: stripped, sbom, out, staging })
    }

    fn tarball(&self) -> anyhow::Result<PathBuf> {
        let name = format!("bulkhead-{}-{}-linux", self.version, env::consts::ARCH);
        let (tree, tarball) = (self.staging.join(&name), self.out.join(format!("{name}.tar.gz")));
        self.lay_out(&tree, &tree, "site-functions")?;
        let mut tar = Command::new("tar");
        tar.args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--file"]);
        execute(tar.arg(&tarball).arg("--directory").arg(&self.staging).arg(name))?;
        Ok(tarball)
    }

    fn debian_package(&self) -> anyhow::Result<PathBuf> {
        provide::debian("dpkg-dev", || provide::on_path("dpkg-shlibdeps"))?;
        let tree = self.staging.join("deb");
        self.lay_out(&tree, &tree.join("usr"), "vendor-completions")?;

        // To dpkg, it is a tilde that marks a version as coming before its release.
        let version = self.version.replace('-', "~");
        let architecture = output(Command::new("dpkg").arg("--print-architecture"))?;
        let usage = output(Command::new("du").args(["--summarize", "--apparent-size", "-k"]).arg(&tree))?;
        let control = fs::read_to_string(root().join("packaging/debian/control"))?
            .replace("@VERSION@", &version)
            .replace("@ARCHITECTURE@", &architecture)
            .replace("@KIBIBYTES@", usage.split('\t').next().unwrap_or_default())
            .replace("@LIBRARIES@", &self.libraries()?);
        copy(&root().join("packaging/debian"), &tree.join("DEBIAN"))?;
        write(&tree.join("DEBIAN/control"), control)?;
        make_public(&tree.join("DEBIAN"))?;

        let package = self.out.join(format!("bulkhead_{version}_{architecture}.deb"));
        let mut build = Command::new("dpkg-deb");
        execute(build.args(["--root-owner-group", "--build"]).arg(tree).arg(&package).stdout(Stdio::null()))?;
        Ok(package)
    }

    /// Puts `etc` in `tree`, and all else in `prefix`. Zsh names its folder differently under each prefix.
    fn lay_out(&self, tree: &Path, prefix: &Path, zsh_folder: &str) -> anyhow::Result<()> {
        copy(&self.binary, &prefix.join("bin/bulkhead"))?;
        copy(&self.sbom, &prefix.join("share/doc/bulkhead/bulkhead.cdx.json"))?;
        for (source, folder) in CONTENTS {
            let source = root().join(source);
            copy(&source, &prefix.join(folder).join(source.file_name().unwrap_or_default()))?;
        }
        for (shell, file) in [
            ("bash", "share/bash-completion/completions/bulkhead"),
            ("fish", "share/fish/vendor_completions.d/bulkhead.fish"),
            ("zsh", &format!("share/zsh/{zsh_folder}/_bulkhead")),
        ] {
            write(&prefix.join(file), output(Command::new(&self.binary).args(["completions", shell]))? + "\n")?;
        }
        copy(&root().join("packaging/bulkhead.toml"), &tree.join("etc/bulkhead/bulkhead.toml"))?;
        make_public(tree)?;
        execute(Command::new("mkdir").arg("--mode=700").arg(tree.join("etc/bulkhead/credentials")))
    }

    /// The packages of the shared libraries that the binary needs, each with the oldest version that will do.
    fn libraries(&self) -> anyhow::Result<String> {
        // The tool runs only in what looks like a source package.
        write(&self.staging.join("debian/control"), "Source: bulkhead\n")?;
        let found = output(Command::new("dpkg-shlibdeps").arg("-O").arg(&self.binary).current_dir(&self.staging))?;
        Ok(found.strip_prefix("shlibs:Depends=").context("dpkg-shlibdeps found no libraries")?.into())
    }
}

/// Copies a file, or a folder with all that is in it.
fn copy(from: &Path, to: &Path) -> anyhow::Result<()> {
    if from.is_dir() {
        return fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))
        });
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(from, to).map(drop).with_context(|| format!("cannot copy {}", from.display()))
}

fn write(file: &Path, text: impl AsRef<[u8]>) -> anyhow::Result<()> {
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}

/// Keeps the builder's umask out of the package.
fn make_public(tree: &Path) -> anyhow::Result<()> {
    execute(Command::new("chmod").args(["--recursive", "u=rwX,go=rX"]).arg(tree))
}

/// What a command prints, without the line ending.
pub(crate) fn output(command: &mut Command) -> anyhow::Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?.trim_end().into())
}
