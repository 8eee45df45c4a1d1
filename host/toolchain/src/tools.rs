//! Running and installing outside programs.

use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, process::Command};

use anyhow::{Context, ensure};
use etcetera::BaseStrategy;

/// The user's own folder for what Bulkhead installs, which outlasts any one checkout.
pub fn cache_dir() -> anyhow::Result<PathBuf> {
    Ok(etcetera::choose_base_strategy().context("cannot find the home folder; set HOME")?.cache_dir().join("bulkhead"))
}

/// The command that installs conda-forge packages into `prefix`, if micromamba is on the `PATH`.
pub fn conda_install(prefix: &Path, packages: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Option<Command> {
    env::split_paths(&env::var_os("PATH")?).find(|folder| folder.join("micromamba").is_file())?;
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "-y", "-q", "-c", "conda-forge", "-p"]).arg(prefix).args(packages);
    Some(micromamba)
}

/// Shows a command, runs it, and fails if it does.
pub fn run(command: &mut Command) -> anyhow::Result<()> {
    eprintln!("$ {}", shell_line(command));
    let status = command
        .status()
        .with_context(|| format!("cannot run {}; is it installed?", command.get_program().display()))?;
    ensure!(status.success(), "{} failed ({status})", command.get_program().display());
    Ok(())
}

/// The command as one would type it.
pub(crate) fn shell_line(command: &Command) -> String {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    let plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_=./:@".contains(c));
    let quoted = words
        .iter()
        .map(|word| if plain(word) { word.to_string() } else { format!("'{}'", word.replace('\'', r"'\''")) });
    quoted.collect::<Vec<_>>().join(" ")
}
