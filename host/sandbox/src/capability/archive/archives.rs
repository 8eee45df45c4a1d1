//! The archives that the configuration declares, which connectors may share.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context;
use bulkhead_archive::{Error, Measures};
use bulkhead_model::Period;
use futures::future::join_all;
use tokio_util::task::AbortOnDropHandle;

use super::handle::{Handle, Spec};

/// What `[archives.*]` and `[host]` say of the archives.
pub struct Settings {
    /// By name.
    pub archives: BTreeMap<String, bulkhead_archive::ArchiveConfig>,
    /// Where SQLite files go.
    pub state_dir: std::path::PathBuf,
    /// Where relative paths start.
    pub base_dir: std::path::PathBuf,
    /// The ceiling on every archive's `max_retroactive_reach`.
    pub max_retroactive_reach: Option<Period>,
    /// Whether this host serves. One that only inspects must leave the archives, and what feeds them, as they are.
    pub serving: bool,
    /// What it must hold to write, if it shares the archives with other hosts.
    pub lease: Option<bulkhead_archive::Lease>,
}

/// The host's archives. Cheap to clone, and equal when their configurations are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archives {
    members: BTreeMap<String, Arc<Member>>,
}

#[derive(Debug)]
struct Member {
    handle: Arc<Handle>,
    /// Kept apart from the handle, so that it ends with its configuration and not with the last call that uses that.
    _upkeep: Option<AbortOnDropHandle<()>>,
}

impl PartialEq for Member {
    fn eq(&self, other: &Self) -> bool {
        self.handle.spec == other.handle.spec
    }
}

impl Archives {
    /// The archives that `settings` describe. Those that it leaves as they were stay open.
    ///
    /// A serving host's archives are maintained by tasks, so this must then be called inside a tokio runtime.
    pub fn reconfigured(&self, settings: Settings) -> Self {
        let Settings { archives, state_dir, base_dir, max_retroactive_reach: ceiling, serving, lease } = settings;
        let member = |(name, config): (String, _)| {
            let (state_dir, base_dir) = (state_dir.clone(), base_dir.clone());
            let spec = Spec { name: name.clone(), config, state_dir, base_dir, ceiling, serving, lease: lease.clone() };
            let unchanged = self.members.get(&name).filter(|member| member.handle.spec == spec).cloned();
            (name, unchanged.unwrap_or_else(|| Member::new(spec).into()))
        };
        Self { members: archives.into_iter().map(member).collect() }
    }

    /// Each archive's name and measures. `None` means that no host has created it yet.
    pub async fn measures(&self) -> Vec<(String, Result<Option<Measures>, Error>)> {
        let measure = async |handle: &Handle| match handle.get().await? {
            Some(archive) => archive.measures().await.map(Some),
            None => Ok(None),
        };
        join_all(self.members.iter().map(async |(name, member)| (name.clone(), measure(&member.handle).await))).await
    }

    pub(super) fn insert(&mut self, spec: Spec) {
        self.members.insert(spec.name.clone(), Member::new(spec).into());
    }

    pub(super) fn handle(&self, name: &str) -> anyhow::Result<&Arc<Handle>> {
        self.members.get(name).map(|member| &member.handle).with_context(|| {
            let known = Vec::from_iter(self.members.keys());
            format!("there is no archive {name:?}; declare it as [archives.{name}], or name one of {known:?}")
        })
    }
}

impl Member {
    fn new(spec: Spec) -> Self {
        let handle = Arc::new(Handle::new(spec));
        let _upkeep = handle.spec.serving.then(|| AbortOnDropHandle::new(tokio::spawn(handle.clone().keep_up())));
        Self { handle, _upkeep }
    }
}
