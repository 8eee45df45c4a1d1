//! Read-only folders, as preopens of `wasi:filesystem`.

mod imports;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
pub(crate) use imports::State;
pub(super) use imports::link;
use serde::Deserialize;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::{Blame, Fault, FaultKind, Surroundings};

/// `grants.files.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// The folder, with everything beneath it.
    pub path: PathBuf,
}

impl super::AnyGrant for Grant {}

/// A folder that a connector may read.
#[derive(Debug)]
pub struct Folder {
    pub(crate) path: PathBuf,
}

impl Folder {
    pub(super) fn configure(grant: &Grant, host: &Surroundings) -> anyhow::Result<Self> {
        let path = host.base_dir.join(&grant.path);
        let real = path.canonicalize().with_context(|| format!("cannot open the folder {}", path.display()))?;
        ensure!(real.is_dir(), "{} is a file; grant the folder that holds it", path.display());
        for (private, what) in &host.private {
            let private = resolve(private);
            if private.starts_with(&real) {
                bail!("{} holds {what}, which no plugin may read; put the data in a folder of its own", real.display());
            }
            ensure!(
                !real.starts_with(&private),
                "{} lies inside {what}, which no plugin may read; move the data out",
                real.display()
            );
        }
        Ok(Self { path })
    }

    /// Where it is. Links in the path are followed anew for each instance.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn prepare(&self, name: &str, wasi: &mut WasiCtxBuilder) -> Result<(), Fault> {
        wasi.preopened_dir(&self.path, format!("/{name}"), FsPerms::ReadOnly).map(drop).map_err(|error| {
            let message = format!("cannot open {}, the folder of files.{name}: {error}", self.path.display());
            Fault::new(Blame::Source, FaultKind::Reported, message)
        })
    }
}

/// Follows links as far as the path exists. A state folder or a secret file may not have been made yet.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.into(),
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_folder_is_granted_only_if_it_holds_nothing_private() {
        let root = tempfile::tempdir().unwrap();
        let at = |name| root.path().join(name);
        for folder in ["exports", "keys", "state/index", "var"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        std::os::unix::fs::symlink("keys", at("innocent")).unwrap();
        let private =
            vec![(at("keys/token"), "a secret"), (at("state"), "the state"), (at("var/not/yet"), "the cache")];
        let host = Surroundings { base_dir: root.path().into(), private, ..Surroundings::default() };
        let grant =
            |path: &str| Folder::configure(&Grant { path: path.into() }, &host).map_err(|error| error.to_string());

        assert_eq!(grant("exports").unwrap().path(), at("exports"));
        for (path, reason) in [
            ("exports/..", "holds a secret"),
            ("innocent", "holds a secret"),
            ("state/index", "lies inside the state"),
            ("var", "holds the cache"),
            ("missing", "cannot open the folder"),
        ] {
            assert!(grant(path).unwrap_err().contains(reason), "{path}");
        }
    }
}
