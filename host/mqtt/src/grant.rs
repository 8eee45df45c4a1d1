//! What a plugin asks for, and what the operator allows.

use std::collections::BTreeSet;

use bulkhead_net::{SecretSource, TlsConfig};
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use url::Url;

use crate::Filter;

/// `needs.mqtt.NAME` in a manifest.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Need {
    /// Why, for the operator who decides.
    pub reason: String,
    /// Whether the plugin also runs without this grant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// The topics that it wants. An empty list denies.
    #[serde(default)]
    pub topics: Vec<Filter>,
    /// Whether it would ask Sparkplug edge nodes for a rebirth, if the grant allows that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rebirth: bool,
}

/// `grants.mqtt.NAME` in the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct Grant {
    /// `mqtt://HOST:PORT`, or with TLS `mqtts://HOST:PORT`. The ports default to 1883 and 8883.
    #[serde(deserialize_with = "broker_url")]
    #[schemars(with = "String")]
    pub url: Url,
    /// The topics that the plugin may have. An empty list denies.
    pub topics: Vec<Filter>,
    /// Whom to log in as.
    pub username: Option<String>,
    /// The password of `username`.
    pub password: Option<SecretSource>,
    /// For an `mqtts://` URL.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
    /// The name of the session that the broker keeps. The default is `bulkhead-CONNECTOR-NEED`.
    pub client_id: Option<String>,
    /// A message with a larger payload is dropped and reported.
    #[serde(default = "default_max_payload")]
    #[schemars(with = "bulkhead_net::Size")]
    pub max_payload: ByteSize,
    /// Whether the host may publish Sparkplug's request for a rebirth, to nodes that it hears on `topics`.
    #[serde(default)]
    pub rebirth: bool,
}

bulkhead_net::deserialize_with_tls!(Grant);

fn default_max_payload() -> ByteSize {
    ByteSize::mib(1)
}

impl Grant {
    /// What a plugin with this `need` gets: the topics that both list. None of these filters covers another.
    pub fn topics_for(&self, need: &Need) -> Vec<Filter> {
        let pairs = need.topics.iter().flat_map(|needed| self.topics.iter().map(move |granted| (needed, granted)));
        let common = BTreeSet::from_iter(pairs.filter_map(|(needed, granted)| needed.intersection(granted)));
        // A broker may send a message once for each filter that it passes.
        let is_widest = |filter: &&Filter| !common.iter().any(|other| other != *filter && other.covers(filter));
        common.iter().filter(is_widest).cloned().collect()
    }

    /// The secrets that it refers to.
    pub fn secrets(&self) -> Vec<&SecretSource> {
        self.password.iter().chain(self.tls.secrets()).collect()
    }

    /// Whether the connection is encrypted.
    pub fn uses_tls(&self) -> bool {
        self.url.scheme() == "mqtts"
    }
}

fn broker_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    // No error quotes the text, which may hold a password.
    let url = Url::parse(&String::deserialize(deserializer)?).ok().filter(|url| {
        let bare = matches!(url.path(), "" | "/") && url.query().is_none() && url.fragment().is_none();
        matches!(url.scheme(), "mqtt" | "mqtts") && url.has_host() && bare
    });
    match url {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Some(_) => Err(D::Error::custom("credentials do not belong in the URL; use `username` and `password`")),
        None => Err(D::Error::custom("write the broker as mqtt://HOST:PORT, or with TLS as mqtts://HOST:PORT")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topics(needed: &[&str], granted: &[&str]) -> Vec<String> {
        let need = toml::from_str(&format!("reason = ''\ntopics = {needed:?}")).unwrap();
        let grant: Grant = toml::from_str(&format!("url = 'mqtt://localhost'\ntopics = {granted:?}")).unwrap();
        grant.topics_for(&need).iter().map(Filter::to_string).collect()
    }

    #[test]
    fn a_plugin_gets_what_it_needs_and_is_granted() {
        assert_eq!(topics(&["#"], &["plant/#", "plant/boiler", "yard/+"]), ["plant/#", "yard/+"]);
        assert_eq!(topics(&["+/temp", "office/#"], &["plant/#"]), ["plant/temp"]);
        assert!(topics(&[], &["#"]).is_empty() && topics(&["#"], &[]).is_empty());
    }

    #[test]
    fn a_url_names_only_the_broker() {
        let error = |url| toml::from_str::<Grant>(&format!("url = '{url}'\ntopics = []")).unwrap_err();
        assert!(error("mqtt://ann:secret@localhost").message().contains("use `username` and `password`"));
        for url in ["localhost:1883", "http://localhost", "mqtt://localhost/plant"] {
            assert!(error(url).message().contains("mqtt://HOST:PORT"), "{url}");
        }
    }
}
