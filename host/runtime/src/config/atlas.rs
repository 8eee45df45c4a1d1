use std::path::PathBuf;

use bulkhead_atlas::Profile;
use bulkhead_net::{OAuth2Config, ProxyConfig, Route, SecretSource, TlsConfig, TokenSource};
use bulkhead_signalr::{Endpoint, Timing};
use bytesize::ByteSize;
use serde::Deserialize;
use url::Url;

use super::{ConfigError, ConfigFile};

/// `[atlas]`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self")]
#[schemars(!remote, deny_unknown_fields)]
pub struct AtlasConfig {
    /// The hub.
    #[schemars(with = "String")]
    pub url: Url,
    /// Client credentials, as Pulse issues them.
    pub oauth2: Option<OAuth2Config>,
    /// A fixed bearer token.
    pub token: Option<SecretSource>,
    /// Whom to trust, and whom to present.
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub tls: TlsConfig,
    /// What every connection goes through, those for a token too.
    pub proxy: Option<ProxyConfig>,
    /// Whether to open the WebSocket without negotiating first.
    #[serde(default)]
    pub skip_negotiation: bool,
    /// Overrides of the assumed names and numbers on the wire.
    pub wire_profile: Option<PathBuf>,
    /// The largest reply to send. It should not exceed the hub's own limit.
    #[serde(default = "default_max_message")]
    #[schemars(with = "bulkhead_net::Size")]
    pub max_message: ByteSize,
}

bulkhead_net::deserialize_with_tls!(AtlasConfig);

fn default_max_message() -> ByteSize {
    ByteSize::mib(64)
}

impl AtlasConfig {
    /// The defaults, for a hub that needs no credentials.
    pub fn new(url: Url) -> Self {
        Self {
            url,
            oauth2: None,
            token: None,
            tls: TlsConfig::default(),
            proxy: None,
            skip_negotiation: false,
            wire_profile: None,
            max_message: default_max_message(),
        }
    }

    pub(super) fn secrets(&self) -> impl Iterator<Item = &SecretSource> {
        let credentials = self.token.iter().chain(self.oauth2.iter().flat_map(OAuth2Config::secrets));
        credentials.chain(self.tls.secrets()).chain(self.proxy.as_ref().and_then(ProxyConfig::secret))
    }

    /// Reads the certificates and secrets as they are now.
    pub fn endpoint(&self, file: &ConfigFile) -> Result<Endpoint, ConfigError> {
        let at = |key| move |error: anyhow::Error| file.error_at(&["atlas", key], format_args!("{error:#}"));
        if !["https", "http", "wss", "ws"].contains(&self.url.scheme()) {
            return Err(file.error_at(&["atlas", "url"], "the hub's URL must start with https:// or http://"));
        }
        let base_dir = file.base_dir();
        let route = Route::new(&self.url, &self.tls, self.proxy.as_ref(), base_dir);
        let route = route.map_err(|error| file.error_at(&["atlas", error.key], error))?;
        let tokens = match (&self.oauth2, &self.token) {
            (Some(oauth2), _) => TokenSource::oauth2(oauth2, base_dir, &route).map_err(at("oauth2"))?,
            (None, Some(token)) => {
                token.read(base_dir).and_then(|token| TokenSource::fixed(&token)).map_err(at("token"))?
            }
            (None, None) => TokenSource::none(),
        };
        // Well above the largest request that is read, so that one too large gets an answer and not a closed socket.
        let max_message = 4 * bulkhead_atlas::MAX_REQUEST_SIZE;
        Ok(Endpoint {
            url: self.url.clone(),
            route,
            skip_negotiation: self.skip_negotiation,
            tokens,
            max_message,
            timing: Timing::default(),
        })
    }

    /// The default wire profile, with the operator's overrides.
    pub fn profile(&self, file: &ConfigFile) -> Result<Profile, ConfigError> {
        let Some(path) = &self.wire_profile else { return Ok(Profile::default()) };
        Self::read_profile(&file.base_dir().join(path))
    }

    /// The default wire profile, with the overrides in the file at `path`.
    pub fn read_profile(path: &std::path::Path) -> Result<Profile, ConfigError> {
        let overrides = ConfigFile::read(path)?;
        Profile::with_overrides(overrides.text())
            .map_err(|error| overrides.error_at_offset(error.span.start, error.message))
    }
}
