use std::{collections::BTreeMap, fmt::Debug};

use bulkhead_net::SecretSource;
use secrecy::ExposeSecret;
use serde::Deserialize;

use super::{archive, files, http, mqtt, sql};
use crate::{Digest, Needs, Surroundings};

/// What the operator allows one connector, by capability and then by the name of the need.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Folders to read.
    pub files: BTreeMap<String, files::Grant>,
    /// HTTP origins to read from.
    pub http: BTreeMap<String, http::Grant>,
    /// Databases to query.
    pub sql: BTreeMap<String, sql::Grant>,
    /// Archives to read, and in the live phase to write.
    pub archive: BTreeMap<String, archive::Grant>,
    /// MQTT brokers to subscribe to.
    pub mqtt: BTreeMap<String, mqtt::Grant>,
}

/// What the grants of all capabilities have in common. `Debug` must show every field, as fingerprints rest on it.
pub(super) trait AnyGrant: Debug {
    fn secrets(&self) -> Vec<&SecretSource> {
        Vec::new()
    }

    /// Whatever else in the configuration decides what this grant means.
    fn context(&self, _host: &Surroundings) -> String {
        String::new()
    }
}

impl Grants {
    fn all(&self) -> impl Iterator<Item = (&'static str, &str, &dyn AnyGrant)> {
        fn each<'a>(
            capability: &'static str,
            grants: &'a BTreeMap<String, impl AnyGrant>,
        ) -> impl Iterator<Item = (&'static str, &'a str, &'a dyn AnyGrant)> {
            grants.iter().map(move |(name, grant)| (capability, name.as_str(), grant as _))
        }
        let sources = each("files", &self.files).chain(each("http", &self.http)).chain(each("sql", &self.sql));
        sources.chain(each("archive", &self.archive)).chain(each("mqtt", &self.mqtt))
    }

    fn get(&self, capability: &str, name: &str) -> Option<&dyn AnyGrant> {
        self.all().find(|found| (found.0, found.1) == (capability, name)).map(|(.., grant)| grant)
    }

    /// Whether there is a grant of this capability and name.
    pub fn has(&self, capability: &str, name: &str) -> bool {
        self.get(capability, name).is_some()
    }

    /// The capability and name of each grant.
    pub fn names(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.all().map(|(capability, name, _)| (capability, name))
    }

    /// The capability and name of each grant that is not among `needs`.
    pub fn unneeded(&self, needs: &Needs) -> Vec<(&'static str, &str)> {
        self.names().filter(|&grant| !needs.all().any(|need| (need.0, need.1) == grant)).collect()
    }

    /// The secrets that these grants refer to.
    pub fn secrets(&self) -> Vec<&SecretSource> {
        self.all().flat_map(|(.., grant)| grant.secrets()).collect()
    }

    /// Changes whenever the rights of a plugin with these `needs` do: with a grant, or with the value of its secret.
    pub fn fingerprint(&self, needs: &Needs, host: &Surroundings) -> Digest {
        let rights = needs.all().map(|(capability, name, _)| {
            let grant = self.get(capability, name);
            let secrets = grant.iter().flat_map(|grant| grant.secrets());
            let values =
                secrets.map(|secret| secret.read(&host.base_dir).ok().map(|value| Digest::of(value.expose_secret())));
            let context = grant.map(|grant| grant.context(host));
            format!("{capability}.{name} {grant:?} {context:?} {:?}", values.collect::<Vec<_>>())
        });
        Digest::of(rights.collect::<String>())
    }
}
