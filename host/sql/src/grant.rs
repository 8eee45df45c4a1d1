use std::num::NonZeroU16;
use std::path::Path;

use bulkhead_net::{SecretSource, TlsConfig};
use serde::Deserialize;

use crate::{Target, dialect};

/// `grants.sql.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct Grant {
    /// Where the connection string is kept: a `postgresql://` or `mysql://` URL, or PostgreSQL's `key=value` pairs.
    pub url: SecretSource,
    /// With any of these keys, TLS is required.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
    /// Whether the role may be a superuser, who can read the server's files even in a read-only transaction.
    #[serde(default)]
    pub allow_superuser: bool,
    /// The tables and views that a statement may name, as `track` or `public.track`. Left out: any.
    pub tables: Option<Vec<String>>,
    /// The functions that a statement may name. Left out: any but those known to reach past a transaction.
    pub functions: Option<Vec<String>>,
    /// The most connections that are open at once.
    #[serde(default = "default_connections")]
    pub max_connections: NonZeroU16,
}

bulkhead_net::deserialize_with_tls!(Grant);

/// One for each range call that a connector runs at once by default.
fn default_connections() -> NonZeroU16 {
    const { NonZeroU16::new(8).unwrap() }
}

impl Grant {
    /// The secrets that it refers to.
    pub fn secrets(&self) -> Vec<&SecretSource> {
        self.tls.secrets().chain([&self.url]).collect()
    }

    /// Reads the connection string, and gives the parts of it that are no secret.
    pub fn target(&self, base_dir: &Path) -> anyhow::Result<Target> {
        dialect::target(self, base_dir)
    }
}
