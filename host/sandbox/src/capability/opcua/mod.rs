//! Read-only OPC UA, on top of [`bulkhead_opcua`], which holds every rule.

mod feed;
mod imports;

use std::path::Path;

use async_trait::async_trait;
use bulkhead_net::{SecretSource, bare_host, is_loopback};
pub use bulkhead_opcua::Grant;
use bulkhead_opcua::{Client, Security};
use serde_json::json;
use wasmtime::component::Linker;

pub use super::PlainNeed as Need;
use super::{Capability, Change, Direction, HostContext, Reach, Risk, RiskKind, Stage, list};
use crate::granted::{Granted, STATUS_TIMEOUT};
use crate::guest::Guest;

pub(super) struct OpcUa;

/// A server that a connector may read.
pub(crate) struct Server {
    client: Client,
    feed: feed::LatestFeed,
}

impl Capability for OpcUa {
    const NAME: &str = "opcua";
    const IMPORTS: &[&str] = &["bulkhead:connector/opcua"];
    type Need = Need;
    type Grant = Grant;
    type Granted = Server;

    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        imports::link(linker)
    }

    fn configure(name: &str, _: &Need, grant: &Grant, host: &HostContext) -> anyhow::Result<Server> {
        let session_name = format!("bulkhead-{}-{name}", host.connector);
        let client = Client::new(grant, &session_name, &host.base_dir, host.state_dir.join(Self::NAME))?;
        Ok(Server { client, feed: Default::default() })
    }

    fn reason(need: &Need) -> &str {
        &need.reason
    }

    fn is_optional(need: &Need) -> bool {
        need.optional
    }

    fn secrets(grant: &Grant) -> Vec<SecretSource> {
        grant.secrets().into_iter().cloned().collect()
    }

    fn source_key(grant: &Grant, _: &HostContext) -> String {
        format!("{} {:?} {:?}", grant.url, grant.username, grant.subtrees)
    }

    fn beyond(_: &Need, _: Option<&Need>, _: Option<&Grant>) -> Vec<String> {
        Vec::new()
    }

    fn direction(key: &str, change: Change<'_>) -> Direction {
        match key {
            "subtrees" => change.of_limiting_list(|wide, narrow| {
                Path::new(narrow.trim_matches('/')).starts_with(wide.trim_matches('/'))
            }),
            "security" => change.of_switch_to("none"),
            _ => change.of_connection_key(key),
        }
    }

    fn example(_: &Need, _: &str) -> String {
        "url = \"opc.tcp://plc.example:4840\"\n\
         # `bulkhead validate` shows the fingerprint of the certificate that the server offers.\n\
         # server_sha256 = \"\"\n\
         # For a server that can neither sign nor encrypt.\n\
         # security = \"none\"\n\
         # The only parts that the plugin may read.\n\
         # subtrees = [\"Plant/Line1\"]\n"
            .into()
    }

    fn explain(_: &Need, grant: Option<&Grant>, _: &Path) -> Reach {
        let target = grant.map_or("a server that the operator chooses".into(), |grant| {
            let security = match grant.security {
                Security::None => "neither signed nor encrypted",
                Security::SignAndEncrypt => "signed and encrypted",
            };
            format!("{}; {security}; subtrees: {}", grant.url, grant.subtrees.as_ref().map_or("all".into(), list))
        });
        Reach {
            target,
            phases: ["browse, read", "browse, read", "browse, read, subscribe"],
            enforced: "it can browse, read and subscribe, and never write, call a method, update history or manage nodes",
            rests_on_source: Some(
                "that reading changes nothing, and that the server bears the state which it keeps for the host: a \
                 session, continuation points and a subscription. Signing and encryption use the `rsa` crate, whose \
                 timing may leak the host's application key to someone on that network (RUSTSEC-2023-0071)"
                    .into(),
            ),
            // Paths are resolved by the host, so no word of the plugin's reaches the server.
            carries_data_out: false,
        }
    }

    fn risks(grant: &Grant, _: &Path) -> Vec<Risk> {
        if grant.security != Security::None || is_loopback(bare_host(&grant.url)) {
            return Vec::new();
        }
        let message =
            "is neither signed nor encrypted, so anyone on its network can read or forge values; remove `security`";
        vec![Risk::new(RiskKind::UnprotectedSource, "security", message)]
    }

    fn failing(grant: &Grant, stage: &mut Stage) -> anyhow::Result<Grant> {
        let failing = json!({ "url": format!("opc.tcp://{}", stage.mute_server), "security": "none" });
        Ok(Grant { subtrees: grant.subtrees.clone(), ..serde_json::from_value(failing)? })
    }
}

#[async_trait]
impl Granted for Server {
    async fn outage(&self) -> Option<String> {
        let error = self.client.ping(STATUS_TIMEOUT).await.err().or_else(|| self.feed.outage());
        error.map(|error| error.to_string())
    }

    async fn unreachable(&self) -> Option<String> {
        self.outage().await
    }

    fn is_rationed(&self) -> bool {
        false
    }
}
