//! The archive, on top of [`bulkhead_archive`]. Every phase reads it, and only the live phase writes it.

mod archives;
mod handle;
mod imports;

use std::{path::Path, sync::Arc};

pub use archives::{Archives, Settings};
use async_trait::async_trait;
use bulkhead_archive::{Error, Schemas};
use bulkhead_net::SecretSource;
use handle::Handle;
use serde::Deserialize;
use wasmtime::component::Linker;

pub use super::PlainNeed as Need;
use super::{Capability, Change, Direction, HostContext, Reach, Risk, Stage, sql};
use crate::granted::{Granted, STATUS_TIMEOUT};
use crate::guest::Guest;

pub(super) struct Archive;

/// `grants.archive.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    /// The name of one of the `[archives.*]`. The connector may read and write all of its series.
    pub archive: String,
}

/// An archive that a connector may use.
pub(crate) struct Store {
    handle: Arc<Handle>,
    schemas: Schemas,
    /// Whose rows and checkpoints these are. The guest has no say in it.
    connector: String,
}

impl Capability for Archive {
    const NAME: &str = "archive";
    const IMPORTS: &[&str] = &["bulkhead:connector/archive"];
    type Need = Need;
    type Grant = Grant;
    type Granted = Store;

    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        imports::link(linker)
    }

    fn configure(_: &str, _: &Need, grant: &Grant, host: &HostContext) -> anyhow::Result<Store> {
        let handle = host.archives.handle(&grant.archive)?.clone();
        Ok(Store { schemas: handle.spec.config.schemas(&grant.archive)?, handle, connector: host.connector.clone() })
    }

    fn reason(need: &Need) -> &str {
        &need.reason
    }

    fn is_optional(need: &Need) -> bool {
        need.optional
    }

    /// An archive's own secrets are the host's, and no part of a grant.
    fn secrets(_: &Grant) -> Vec<SecretSource> {
        Vec::new()
    }

    fn source_key(grant: &Grant, host: &HostContext) -> String {
        let spec = host.archives.handle(&grant.archive).ok().map(|handle| &handle.spec);
        format!("{:?}", spec.map(|spec| (&spec.name, &spec.config, spec.ceiling)))
    }

    fn beyond(_: &Need, _: Option<&Need>, _: Option<&Grant>) -> Vec<String> {
        Vec::new()
    }

    fn direction(key: &str, change: Change<'_>) -> Direction {
        if key == "archive" { change.of_permission() } else { Direction::Neutral }
    }

    fn example(_: &Need, connector: &str) -> String {
        format!("# The plugin may read and write every series of this archive.\narchive = \"{connector}\"\n")
    }

    fn explain(_: &Need, grant: Option<&Grant>, _: &Path) -> Reach {
        let name = grant.map_or("that the operator chooses", |grant| &grant.archive);
        Reach {
            target: format!("every series in the archive {name}"),
            phases: ["read", "read", "read, write"],
            enforced: "only the live phase writes, and each write carries the connector's name",
            rests_on_source: None,
            carries_data_out: false,
        }
    }

    fn risks(_: &Grant, _: &Path) -> Vec<Risk> {
        Vec::new()
    }

    /// The same archive, moved to a database that is down.
    fn failing(grant: &Grant, stage: &mut Stage) -> anyhow::Result<Grant> {
        let mut spec = stage.host.archives.handle(&grant.archive)?.spec.clone();
        spec.config.url = Some(SecretSource::File(sql::failing_url_file(stage, "postgresql")?));
        stage.host.archives.insert(spec);
        Ok(grant.clone())
    }
}

#[async_trait]
impl Granted for Store {
    async fn outage(&self) -> Option<String> {
        let look = async {
            let Some(archive) = self.handle.get().await? else { return Ok(None) };
            archive.checkpoint(&self.connector, "").await
        };
        match tokio::time::timeout(STATUS_TIMEOUT, look).await {
            Ok(Ok(_) | Err(Error::Busy)) => None,
            Ok(Err(error)) => Some(error.to_string()),
            Err(_) => Some(format!("the archive did not answer within {STATUS_TIMEOUT:?}")),
        }
    }

    async fn unreachable(&self) -> Option<String> {
        self.outage().await
    }

    fn is_rationed(&self) -> bool {
        false
    }
}
