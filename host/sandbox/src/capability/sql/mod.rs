//! Read-only SQL.

use serde::Deserialize;
use wasmtime::component::Linker;

use crate::Need;
use crate::{Surroundings, guest::Guest};

/// `grants.sql.NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {}

impl super::AnyGrant for Grant {}

/// What a connector may read.
pub struct Database;

impl Database {
    pub(super) fn configure(_name: &str, _need: &Need, _grant: &Grant, _host: &Surroundings) -> anyhow::Result<Self> {
        anyhow::bail!("this build has no SQL capability")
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
