//! Subscribing to MQTT, on top of [`bulkhead_mqtt`], which holds every rule.

mod imports;
mod relay;

use std::path::Path;
use std::sync::{Arc, atomic::AtomicBool};

use async_trait::async_trait;
use bulkhead_mqtt::{Client, Filter, Persistence};
pub use bulkhead_mqtt::{Grant, Need};
use bulkhead_net::{SecretSource, is_loopback};
use parking_lot::Mutex;
use serde_json::json;
use wasmtime::component::Linker;

use super::direction::as_patterns;
use super::explain::uncovered;
use super::{Capability, Change, Direction, HostContext, Reach, Risk, RiskKind, Stage, list};
use crate::{granted::Granted, guest::Guest};

pub(super) struct Mqtt;

/// A broker that a connector may subscribe to.
pub(crate) struct Broker {
    client: Arc<Client>,
    /// Why the subscriber has no connection, while it has none.
    outage: Mutex<Option<String>>,
    is_resumed: AtomicBool,
    /// The batch that the guest is being told of, until it takes it.
    offer: Mutex<Option<relay::Offer>>,
}

impl Capability for Mqtt {
    const NAME: &str = "mqtt";
    const IMPORTS: &[&str] = &["bulkhead:connector/mqtt"];
    type Need = Need;
    type Grant = Grant;
    type Granted = Broker;

    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        imports::link(linker)
    }

    fn configure(name: &str, need: &Need, grant: &Grant, host: &HostContext) -> anyhow::Result<Broker> {
        let session = if host.serving { Persistence::PersistentSession } else { Persistence::CleanSession };
        let default_id = format!("bulkhead-{}-{name}", host.connector);
        let client = Client::new(need, grant, &default_id, session, &host.base_dir)?;
        Ok(Broker {
            client: client.into(),
            outage: Mutex::default(),
            is_resumed: false.into(),
            offer: Mutex::default(),
        })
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
        format!("{} {:?}", grant.url, grant.topics)
    }

    fn beyond(need: &Need, older: Option<&Need>, grant: Option<&Grant>) -> Vec<String> {
        let (old, granted) = (older.map(|older| &older.topics), grant.map(|grant| &grant.topics));
        let topics = uncovered(&need.topics, old, granted, Filter::intersection, Filter::covers);
        let is_new = asks_for_rebirths(need, grant) && !older.is_some_and(|older| older.rebirth);
        topics.map(|topic| format!("topics {topic}")).chain(is_new.then(|| "rebirth".into())).collect()
    }

    fn direction(key: &str, change: Change<'_>) -> Direction {
        match key {
            "topics" => change.of_list(|wide, narrow| as_patterns(wide, narrow, Filter::covers)),
            "rebirth" => change.of_switch_to(true),
            _ => change.of_connection_key(key),
        }
    }

    fn example(need: &Need, _: &str) -> String {
        format!(
            "url = \"mqtt://broker.example:1883\"\n\
             # All that the plugin asks for. Narrow it to what it should have.\n\
             topics = {}\n\
             # username = \"bulkhead\"\n\
             # password = {{ env = \"BROKER_PASSWORD\" }}\n",
            toml::Value::from(Vec::from_iter(need.topics.iter().map(Filter::as_str)))
        )
    }

    fn explain(need: &Need, grant: Option<&Grant>, _: &Path) -> Reach {
        let broker = grant.map_or("a broker that the operator chooses".into(), |grant| grant.url.to_string());
        let topics = grant.map_or_else(|| need.topics.clone(), |grant| grant.topics_for(need));
        let subscribing = Reach {
            target: format!("{broker}; topics: {}", list(topics)),
            phases: ["no", "no", "subscribe"],
            enforced: "it can subscribe, and never publish",
            rests_on_source: None,
            carries_data_out: false,
        };
        if !asks_for_rebirths(need, grant) {
            return subscribing;
        }
        Reach {
            target: format!("{}; rebirth = true", subscribing.target),
            phases: ["no", "no", "subscribe, request rebirth"],
            enforced: "only the live phase publishes, and only Sparkplug's rebirth request, which the host builds and \
                sends to a node at most every 30 s",
            ..subscribing
        }
    }

    fn risks(grant: &Grant, _: &Path) -> Vec<Risk> {
        if grant.password.is_none() || grant.uses_tls() || grant.url.host_str().is_some_and(is_loopback) {
            return Vec::new();
        }
        vec![Risk::new(RiskKind::CleartextCredentials, "url", "sends its password without TLS; use mqtts")]
    }

    fn failing(grant: &Grant, stage: &mut Stage) -> anyhow::Result<Grant> {
        let url = format!("mqtt://{}", stage.mute_server);
        Ok(Grant { topics: grant.topics.clone(), ..serde_json::from_value(json!({ "url": url, "topics": [] }))? })
    }
}

fn asks_for_rebirths(need: &Need, grant: Option<&Grant>) -> bool {
    need.rebirth && grant.is_none_or(|grant| grant.rebirth)
}

#[async_trait]
impl Granted for Broker {
    async fn outage(&self) -> Option<String> {
        self.outage.lock().clone()
    }

    async fn unreachable(&self) -> Option<String> {
        self.client.try_login().await.err().map(|error| format!("{error:#}"))
    }

    fn is_rationed(&self) -> bool {
        false
    }
}

#[cfg(test)]
mod tests {
    use crate::{Grants, Needs};

    #[test]
    fn a_wider_filter_widens_only_where_the_grant_reaches() {
        let needs =
            |filter| toml::from_str::<Needs>(&format!("mqtt.b = {{ reason = '', topics = ['{filter}'] }}")).unwrap();
        let grants: Grants =
            toml::from_str("mqtt.b = { url = 'mqtt://a.example', topics = ['plant/a', 'yard/+'] }").unwrap();
        assert_eq!(needs("#").beyond(&needs("plant/#"), Some(&grants)), ["mqtt.b: topics yard/+"]);
    }

    #[test]
    fn asking_for_rebirths_widens_where_that_is_granted() {
        let needs = |on| toml::from_str::<Needs>(&format!("mqtt.b = {{ reason = '', rebirth = {on} }}")).unwrap();
        let grants = |on| -> Grants {
            toml::from_str(&format!("mqtt.b = {{ url = 'mqtt://a.example', topics = [], rebirth = {on} }}")).unwrap()
        };
        assert_eq!(needs(true).beyond(&needs(false), Some(&grants(true))), ["mqtt.b: rebirth"]);
        assert!(needs(true).beyond(&needs(false), Some(&grants(false))).is_empty());
        assert!(needs(true).beyond(&needs(true), Some(&grants(true))).is_empty());
    }
}
