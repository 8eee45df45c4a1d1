//! The archive.

use serde::Deserialize;
use wasmtime::component::Linker;

use crate::Need;
use crate::{Surroundings, guest::Guest};

/// `grants.archive.NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {}

impl super::AnyGrant for Grant {}

/// What a connector may read.
pub struct Granted;

impl Granted {
    pub(super) fn configure(_name: &str, _need: &Need, _grant: &Grant, _host: &Surroundings) -> anyhow::Result<Self> {
        anyhow::bail!("this build has no archive capability")
    }
}

/// What the host keeps for one instance.
#[derive(Default)]
pub(crate) struct State;

impl State {
    /// Starts the budget of a new call or callback.
    pub(crate) fn reset(&mut self) {}
}

pub(super) fn link(_linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    Ok(())
}

/// The host's archives. Cheap to clone, and equal when their configurations are.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Archives;

/// What `[archives.*]` and `[host]` say of the archives.
pub struct Settings {
    /// By name.
    pub archives: std::collections::BTreeMap<String, bulkhead_archive::ArchiveConfig>,
    /// Where SQLite files go.
    pub state_dir: std::path::PathBuf,
    /// Where relative paths start.
    pub base_dir: std::path::PathBuf,
    /// The ceiling on every archive's `max_retroactive_reach`.
    pub max_retroactive_reach: Option<bulkhead_model::Period>,
    /// Whether this host serves. One that only inspects must leave the archives, and what feeds them, as they are.
    pub serving: bool,
}

impl Archives {
    /// The archives that `settings` describe. Those that it leaves as they were stay open.
    pub fn reconfigured(&self, _settings: Settings) -> Self {
        Self
    }
}
