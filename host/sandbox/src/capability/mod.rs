//! What a guest can reach, one module for each.
//!
//! Every capability has the same lifecycle. It is *linked* once for the host, *configured* for each connector from the
//! manifest's needs and the operator's grants, and *prepared* for each instance.

pub mod archive;
mod clock;
pub(crate) mod feeds;
pub mod files;
mod grants;
pub mod http;
pub(crate) mod index;
pub(crate) mod log;
pub mod mqtt;
pub(crate) mod rows;
mod sockets;
pub mod sql;
pub(crate) mod upstream;

use std::{collections::BTreeMap, path::PathBuf};

use grants::AnyGrant;
pub use grants::Grants;
use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder};

use crate::bindings::imports;
use crate::guest::{Guest, Rights};
use crate::{Connector, Fault, Needs};

/// What configuring a capability must know of the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surroundings {
    /// Where relative paths start.
    pub base_dir: PathBuf,
    /// What no guest may read, each with what it is: the configuration, secret files and the state folder.
    pub private: Vec<(PathBuf, &'static str)>,
    /// What an archive grant can name.
    pub archives: archive::Archives,
    /// The connector that is being configured.
    pub connector: String,
}

/// A need that cannot be met.
#[derive(Debug, thiserror::Error)]
#[error("grants.{capability}.{name}: {problem:#}")]
pub struct GrantError {
    /// Such as `files`.
    pub capability: &'static str,
    /// Such as `data`.
    pub name: String,
    /// The cause and the fix.
    pub problem: anyhow::Error,
}

/// What one connector can reach: that which its plugin needs and its operator has granted.
#[derive(Default)]
pub struct Capabilities {
    /// Folders, by the name of the need.
    pub files: BTreeMap<String, files::Folder>,
    /// HTTP origins, by the name of the need.
    pub http: BTreeMap<String, http::Origin>,
    /// Databases, by the name of the need.
    pub sql: BTreeMap<String, sql::Database>,
    /// Archives, by the name of the need.
    pub archive: BTreeMap<String, archive::Granted>,
    /// MQTT brokers, by the name of the need.
    pub mqtt: BTreeMap<String, mqtt::Broker>,
}

impl Capabilities {
    /// Meets every need, or says which one cannot be met. A grant that nothing needs is left out.
    pub fn configure(needs: &Needs, grants: &Grants, host: &Surroundings) -> Result<Self, GrantError> {
        if let Some((capability, name, reason)) = needs.all().find(|need| !grants.has(need.0, need.1)) {
            let reason = bulkhead_net::excerpt(reason);
            let problem = anyhow::anyhow!(
                "the plugin needs this ({reason:?}), but it is not granted; add the grant if you agree"
            );
            return Err(GrantError { capability, name: name.into(), problem });
        }
        Ok(Self {
            files: meet("files", &needs.files, &grants.files, |_, _, grant| files::Folder::configure(grant, host))?,
            http: meet("http", &needs.http, &grants.http, |name, need, grant| {
                http::Origin::configure(name, need, grant, host)
            })?,
            archive: meet("archive", &needs.archive, &grants.archive, |name, need, grant| {
                archive::Granted::configure(name, need, grant, host)
            })?,
            mqtt: meet("mqtt", &needs.mqtt, &grants.mqtt, |name, need, grant| {
                mqtt::Broker::configure(name, need, grant, host)
            })?,
            sql: meet("sql", &needs.sql, &grants.sql, |name, need, grant| {
                sql::Database::configure(name, need, grant, host)
            })?,
        })
    }
}

/// Configures each need of one capability with the grant of the same name.
fn meet<N, G, T>(
    capability: &'static str,
    needs: &BTreeMap<String, N>,
    grants: &BTreeMap<String, G>,
    configure: impl Fn(&str, &N, &G) -> anyhow::Result<T>,
) -> Result<BTreeMap<String, T>, GrantError> {
    let granted =
        needs.iter().filter_map(|(name, need)| Some((name.clone(), configure(name, need, grants.get(name)?))));
    let named = |(name, configured)| match configured {
        Ok(configured) => Ok((name, configured)),
        Err(problem) => Err(GrantError { capability, name, problem }),
    };
    granted.map(named).collect()
}

/// Everything links in every phase. What a phase may not use is denied when it is called.
pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    type Host = HasSelf<Guest>;
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    // These replace parts of WASI, so that what it refuses is reported.
    linker.allow_shadowing(true);
    files::link(linker)?;
    sockets::link(linker)?;
    linker.allow_shadowing(false);
    http::link(linker)?;
    sql::link(linker)?;
    archive::link(linker)?;
    mqtt::link(linker)?;
    imports::host::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::rows::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::index::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::feeds::add_to_linker::<_, Host>(linker, |guest| guest)?;
    imports::subscriptions::add_to_linker::<_, Host>(linker, |guest| guest)
}

/// WASI for one instance. It starts with no environment, arguments, input or files.
pub(crate) fn prepare_wasi(connector: &Connector, rights: &Rights, log: &log::Log) -> Result<WasiCtx, Fault> {
    let mut wasi = WasiCtxBuilder::new();
    wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(1 << 20);
    log.prepare(&mut wasi);
    if let Rights::GetRange { now, .. } = rights {
        clock::freeze(&mut wasi, *now);
    }
    for (name, folder) in &connector.capabilities.files {
        folder.prepare(name, &mut wasi)?;
    }
    Ok(wasi.build())
}
