//! Read-only folders, as preopens of `wasi:filesystem`.

mod imports;
mod stream;

use std::path::{Path, PathBuf};
use std::{fs, io, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use async_trait::async_trait;
use bulkhead_net::SecretSource;
use futures::future::join_all;
use serde::Deserialize;
use wasmtime::component::Linker;

pub use super::PlainNeed as Need;
use super::{Capability, Change, Direction, HostContext, Reach, Risk, Stage};
use crate::granted::{Granted, STATUS_TIMEOUT};
use crate::{Capabilities, FileThreads, Replayer, guest::Guest};

/// Another connector's secret may lie on a share that hangs. No guest could read it there either.
const RESOLVE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Files;

/// `grants.files.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// The folder, with everything beneath it.
    pub path: PathBuf,
    /// The names of the only files in it that the plugin may see.
    pub only: Option<Vec<String>>,
}

/// A folder that a connector may read.
#[derive(Debug)]
pub(crate) struct Folder {
    /// The name of the need.
    name: String,
    /// Links in it are followed anew each time that a guest asks for the folder.
    path: PathBuf,
    only: Option<Vec<String>>,
    threads: FileThreads,
}

impl Capability for Files {
    const NAME: &str = "files";
    const IMPORTS: &[&str] = &["wasi:filesystem/"];
    type Need = Need;
    type Grant = Grant;
    type Granted = Folder;

    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        imports::link(linker)
    }

    fn configure(name: &str, _: &Need, grant: &Grant, host: &HostContext) -> anyhow::Result<Folder> {
        let path = host.base_dir.join(&grant.path);
        let real = path.canonicalize().with_context(|| format!("cannot open the folder {}", path.display()))?;
        ensure!(real.is_dir(), "{} is a file; grant the folder that holds it", path.display());
        let resolving = join_all(host.private.iter().map(|(private, _)| resolve_in_time(private)));
        let resolved = tokio::runtime::Handle::current().block_on(resolving);
        let is_name = |name: &String| Path::new(name).file_name() == Some(name.as_ref());
        ensure!(
            grant.only.iter().flatten().all(is_name),
            "`only` takes names of files in the folder itself, without a /"
        );
        let visible =
            Folder { only: grant.only.clone(), ..Folder::new(name, real.clone(), &host.connector) }.watched_paths();
        for (private, (_, what)) in resolved.iter().zip(&host.private) {
            let shown = real.display();
            ensure!(
                !visible.iter().any(|path| private.starts_with(path)),
                "{shown} holds {what}, which no plugin may read; put the data in a folder of its own"
            );
            ensure!(
                !real.starts_with(private),
                "{shown} lies inside {what}, which no plugin may read; move the data out"
            );
        }
        Ok(Folder { only: grant.only.clone(), ..Folder::new(name, path, &host.connector) })
    }

    fn reason(need: &Need) -> &str {
        &need.reason
    }

    fn is_optional(need: &Need) -> bool {
        need.optional
    }

    fn secrets(_: &Grant) -> Vec<SecretSource> {
        Vec::new()
    }

    fn source_key(grant: &Grant, host: &HostContext) -> String {
        let path = host.base_dir.join(&grant.path);
        let only = grant.only.as_ref().map(|names| format!(" {names:?}")).unwrap_or_default();
        format!("{:?}{only}", std::path::absolute(&path).unwrap_or(path))
    }

    fn beyond(_: &Need, _: Option<&Need>, _: Option<&Grant>) -> Vec<String> {
        Vec::new()
    }

    fn direction(key: &str, change: Change<'_>) -> Direction {
        let [old, new] = [change.old, change.new]
            .map(|path| Path::new(".").join(path.and_then(|path| path.as_str()).unwrap_or_default()));
        let is_inside = new.strip_prefix(&old).is_ok_and(|below| !below.iter().any(|part| part == ".."));
        match key {
            "only" => change.of_limiting_list(|wide, narrow| wide == narrow),
            _ if old == new => Direction::Neutral,
            _ if is_inside => Direction::Narrower,
            _ => Direction::Wider,
        }
    }

    fn example(_: &Need, connector: &str) -> String {
        format!("# The plugin may read all that is in this folder.\npath = \"{connector}-files\"\n")
    }

    fn explain(_: &Need, grant: Option<&Grant>, _: &Path) -> Reach {
        let folder =
            grant.map_or("a folder that the operator chooses".into(), |grant| grant.path.display().to_string());
        let files = grant
            .and_then(|grant| grant.only.as_ref())
            .map_or("every file".into(), |names| format!("only {}", super::list(names)));
        Reach {
            target: format!("{files} in {folder}"),
            phases: ["read"; 3],
            enforced: "files are only read, and only inside the folder",
            rests_on_source: None,
            carries_data_out: false,
        }
    }

    fn risks(_: &Grant, _: &Path) -> Vec<Risk> {
        Vec::new()
    }

    fn failing(_: &Grant, stage: &mut Stage) -> anyhow::Result<Grant> {
        let path = stage.scratch.join("empty");
        fs::create_dir_all(&path)?;
        stage.is_only_empty = true;
        Ok(Grant { path, only: None })
    }
}

impl Folder {
    fn new(name: &str, path: PathBuf, connector: &str) -> Self {
        Self { name: name.into(), threads: FileThreads::of((connector, &path)), path, only: None }
    }

    /// Whether a guest may know of what is at `path`.
    fn shows(&self, path: &str) -> bool {
        let name = path.trim_start_matches("./");
        self.only.as_ref().is_none_or(|names| matches!(name, "" | ".") || names.iter().any(|shown| shown == name))
    }
}

#[async_trait]
impl Granted for Folder {
    async fn outage(&self) -> Option<String> {
        let path = self.path.clone();
        let look = move || fs::read_dir(path)?.next().transpose().map(drop);
        let error: io::Error = self.threads.run_within(STATUS_TIMEOUT, look).await.flatten().err()?;
        Some(format!("cannot open {}: {error}", self.path.display()))
    }

    async fn unreachable(&self) -> Option<String> {
        self.outage().await
    }

    fn watched_paths(&self) -> Vec<PathBuf> {
        match &self.only {
            Some(names) => names.iter().map(|name| self.path.join(name)).collect(),
            None => vec![self.path.clone()],
        }
    }

    fn is_rationed(&self) -> bool {
        false
    }
}

impl Replayer {
    /// All that a replayed call is granted: the files that it looked at when it was recorded.
    pub fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        for (name, path) in &self.folders {
            capabilities.0.insert(format!("files.{name}"), Arc::new(Folder::new(name, path.clone(), "")));
        }
        capabilities
    }
}

async fn resolve_in_time(path: &Path) -> PathBuf {
    let owned = path.to_owned();
    let resolved = FileThreads::of(path).run_within(RESOLVE_TIMEOUT, move || resolve(&owned)).await;
    resolved.unwrap_or_else(|_| path.into())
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
    use super::*;
    use crate::{Grants, Needs};

    #[tokio::test]
    async fn a_folder_is_granted_only_if_it_holds_nothing_private() {
        let root = tempfile::tempdir().unwrap();
        let at = |name| root.path().join(name);
        for folder in ["exports", "keys", "state/index", "var"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        std::os::unix::fs::symlink("keys", at("innocent")).unwrap();
        let private =
            vec![(at("keys/token"), "a secret"), (at("state"), "the state"), (at("var/not/yet"), "the cache")];
        let host = HostContext { base_dir: root.path().into(), private, ..HostContext::default() };
        let needs: Needs = toml::from_str("files.data.reason = ''").unwrap();
        let grant = async |path: &str| {
            let grants: Grants = toml::from_str(&format!("files.data.path = '{path}'")).unwrap();
            let configured = grants.configure(&needs, &host).await;
            configured.map(|configured| configured.capabilities.watched_paths()).map_err(|error| error.to_string())
        };

        assert_eq!(grant("exports").await.unwrap(), [at("exports")]);
        for (path, reason) in [
            ("exports/..", "holds a secret"),
            ("innocent", "holds a secret"),
            ("state/index", "lies inside the state"),
            ("var", "holds the cache"),
            ("missing", "cannot open the folder"),
        ] {
            assert!(grant(path).await.unwrap_err().contains(reason), "{path}");
        }
    }
}
