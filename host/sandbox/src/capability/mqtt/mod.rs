//! Subscribe-only MQTT.

use serde::Deserialize;
use wasmtime::component::Linker;

use crate::{Surroundings, guest::Guest};
/// `needs.mqtt.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct Need {
    /// Why, for the operator who decides.
    pub reason: String,
}

/// `grants.mqtt.NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grant {}

impl super::AnyGrant for Grant {}

/// What a connector may read.
pub struct Broker;

impl Broker {
    pub(super) fn configure(_name: &str, _need: &Need, _grant: &Grant, _host: &Surroundings) -> anyhow::Result<Self> {
        anyhow::bail!("this build has no MQTT capability")
    }
}

pub(super) fn link(_linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    Ok(())
}
