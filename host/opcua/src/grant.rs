//! What the operator allows.

use bulkhead_net::{SecretSource, TlsConfig};
use serde::{Deserialize, Deserializer, de::Error as _};
use url::Url;

use crate::Subtree;

/// `grants.opcua.NAME` in the configuration.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct Grant {
    /// `opc.tcp://HOST:PORT`, perhaps with a path. The port defaults to 4840. No other address is ever dialled.
    #[serde(deserialize_with = "server_url")]
    #[schemars(with = "String")]
    pub url: Url,
    /// How messages are protected.
    #[serde(default)]
    pub security: Security,
    /// The parts of the address space that the plugin may read. Left out, all of it; an empty list denies.
    pub subtrees: Option<Vec<Subtree>>,
    /// Whom to log in as. Left out, the session is anonymous.
    pub username: Option<String>,
    /// The password of `username`.
    pub password: Option<SecretSource>,
    /// The server's fingerprint, and an application certificate to use instead of the host's own.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
}

bulkhead_net::deserialize_with_tls!(Grant);

/// How messages are protected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Security {
    /// Anyone on the network can read and change them.
    None,
    /// Signed and encrypted, with a server whose fingerprint the grant names.
    #[default]
    SignAndEncrypt,
}

impl Grant {
    /// The secrets that it refers to.
    pub fn secrets(&self) -> Vec<&SecretSource> {
        self.password.iter().chain(self.tls.secrets()).collect()
    }

    /// Refuses keys that contradict each other, or that would seem to protect and not do so.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.username.is_some() == self.password.is_some(),
            "`username` and `password` go together; set both, or neither for an anonymous session"
        );
        anyhow::ensure!(
            self.tls.cert_file.is_some() == self.tls.key_file.is_some(),
            "`cert_file` and `key_file` go together; set both, or neither to have the host make its own"
        );
        for key in self.tls.keys_set() {
            match (key, self.security) {
                ("ca_file" | "server_name", _) => {
                    anyhow::bail!(
                        "an OPC UA server is trusted by its fingerprint; replace `{key}` with `server_sha256`"
                    )
                }
                ("server_sha256", Security::None) if self.password.is_some() => {}
                (_, Security::None) => anyhow::bail!("`{key}` does nothing with security = \"none\"; remove either"),
                (_, Security::SignAndEncrypt) => {}
            }
        }
        Ok(())
    }
}

fn server_url<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    // No error quotes the text, which may hold a password.
    let url = Url::parse(&String::deserialize(deserializer)?)
        .ok()
        .filter(|url| url.scheme() == "opc.tcp" && url.has_host() && url.query().is_none() && url.fragment().is_none());
    match url {
        Some(url) if url.username().is_empty() && url.password().is_none() => Ok(url),
        Some(_) => Err(D::Error::custom("credentials do not belong in the URL; use `username` and `password`")),
        None => Err(D::Error::custom("write the server as opc.tcp://HOST:PORT")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(keys: &str) -> String {
        match toml::from_str::<Grant>(keys) {
            Ok(grant) => grant.check().err().map(|error| error.to_string()).unwrap_or_default(),
            Err(error) => error.message().into(),
        }
    }

    #[test]
    fn a_url_names_only_the_server() {
        assert_eq!(problem("url = 'opc.tcp://plc.example:4840/UA/Server'"), "");
        assert!(problem("url = 'opc.tcp://ann:secret@plc.example'").contains("use `username` and `password`"));
        for url in ["plc.example:4840", "https://plc.example", "opc.tcp://"] {
            assert!(problem(&format!("url = '{url}'")).contains("opc.tcp://HOST:PORT"), "{url}");
        }
    }

    #[test]
    fn a_key_that_would_not_protect_is_refused() {
        let pin = format!("server_sha256 = '{}'", "0".repeat(64));
        let with = |keys: &str| problem(&format!("url = 'opc.tcp://plc.example'\n{keys}"));
        assert_eq!(with(&pin), "");
        assert_eq!(with(&format!("{pin}\nsecurity = 'none'\nusername = 'ann'\npassword.env = 'P'")), "");
        assert!(with(&format!("{pin}\nsecurity = 'none'")).contains("does nothing"));
        assert!(with("ca_file = 'ca.pem'").contains("with `server_sha256`"));
        assert!(with("password.env = 'P'").contains("go together"));
    }
}
