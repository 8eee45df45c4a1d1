use bulkhead_net::{ProxyConfig, SecretSource, TlsConfig};
use serde::Deserialize;

/// `[registries."HOST"]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct RegistryConfig {
    /// Whom to log in as.
    pub username: Option<String>,
    /// The password or access token of `username`.
    pub password: Option<SecretSource>,
    /// Whom to trust, and whom to present.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
    /// What every request goes through.
    pub proxy: Option<ProxyConfig>,
    /// Whether to go without TLS. That is the default only on loopback, and without any TLS key.
    pub plain_http: Option<bool>,
}

bulkhead_net::deserialize_with_tls!(RegistryConfig);

impl RegistryConfig {
    /// The secrets that it refers to.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretSource> {
        self.password.iter().chain(self.tls.secrets()).chain(self.proxy.as_ref().and_then(ProxyConfig::secret))
    }
}
