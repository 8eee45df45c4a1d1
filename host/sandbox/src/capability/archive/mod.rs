//! The archive, on top of [`bulkhead_archive`]. Every phase reads it, and only the live phase writes it.

mod handle;
mod imports;
mod reader;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context;
use bulkhead_archive::{Archive, Batch, Schemas};
use bulkhead_model::Period;
use handle::{Handle, Spec};
pub(super) use imports::link;
pub use reader::{Query, Reader};
use serde::Deserialize;
use tokio_util::task::AbortOnDropHandle;

use crate::{Need, Surroundings};

/// `grants.archive.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// The name of one of the `[archives.*]`. The connector may read and write all of its series.
    pub archive: String,
}

impl super::AnyGrant for Grant {
    fn context(&self, host: &Surroundings) -> String {
        let spec = host.archives.handle(&self.archive).map(|handle| &handle.spec);
        format!("{:?}", spec.map(|spec| (&spec.config, spec.ceiling)))
    }
}

/// An archive that a connector may use.
pub struct Granted {
    /// Answers the guest's reads. A test may wrap it.
    pub reader: Arc<dyn Reader>,
    handle: Arc<Handle>,
    schemas: Schemas,
    /// Whose rows and checkpoints these are. The guest has no say in it.
    connector: String,
}

impl Granted {
    pub(super) fn configure(_name: &str, _need: &Need, grant: &Grant, host: &Surroundings) -> anyhow::Result<Self> {
        let name = &grant.archive;
        let handle = host.archives.handle(name).with_context(|| {
            let known = Vec::from_iter(host.archives.members.keys());
            format!("there is no archive {name:?}; declare it as [archives.{name}], or name one of {known:?}")
        })?;
        let schemas = handle.spec.config.schemas(name)?;
        Ok(Self { reader: handle.clone(), handle: handle.clone(), schemas, connector: host.connector.clone() })
    }
}

/// What the host keeps for one instance.
#[derive(Default)]
pub(crate) struct State {
    /// At most one for each need, with the archive that it was started on.
    batches: BTreeMap<String, (Archive, Batch)>,
}

impl State {
    /// Discards what the last callback did not commit, so that it cannot slip into another's write.
    pub(crate) fn reset(&mut self) {
        self.batches.clear();
    }
}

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
}

/// The host's archives. Cheap to clone, and equal when their configurations are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archives {
    members: BTreeMap<String, Arc<Member>>,
    serving: bool,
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
        let Settings { archives, state_dir, base_dir, max_retroactive_reach: ceiling, serving } = settings;
        let member = |(name, config): (String, _)| {
            let (state_dir, base_dir) = (state_dir.clone(), base_dir.clone());
            let spec = Spec { name: name.clone(), config, state_dir, base_dir, ceiling, serving };
            let unchanged = self.members.get(&name).filter(|member| member.handle.spec == spec).cloned();
            (name, unchanged.unwrap_or_else(|| Member::new(spec).into()))
        };
        Self { members: archives.into_iter().map(member).collect(), serving }
    }

    /// Whether this host serves, and so may change the archives and consume what feeds them.
    pub(super) fn is_serving(&self) -> bool {
        self.serving
    }

    fn handle(&self, name: &str) -> Option<&Arc<Handle>> {
        self.members.get(name).map(|member| &member.handle)
    }
}

impl Member {
    fn new(spec: Spec) -> Self {
        let handle = Arc::new(Handle::new(spec));
        let _upkeep = handle.spec.serving.then(|| AbortOnDropHandle::new(tokio::spawn(handle.clone().keep_up())));
        Self { handle, _upkeep }
    }
}
