//! `bulkhead.toml`.

mod atlas;
mod connector;
mod file;
mod mistakes;

use std::{collections::BTreeMap, net::SocketAddr, num::NonZeroU16, path::Path, path::PathBuf, sync::Arc};

pub use atlas::AtlasConfig;
use bulkhead_archive::{ArchiveConfig, Lease, LeaseConfig};
use bulkhead_model::Period;
use bulkhead_net::SecretSource;
use bulkhead_sandbox::{HostContext, SandboxOptions, capability::archive};
use bytesize::ByteSize;
pub(crate) use connector::json;
pub use connector::{CacheConfig, ConnectorConfig, Name, OnFailure, Origin};
pub use file::{ConfigError, ConfigFile};
pub use mistakes::{Mistake, advice_on_setting};
use serde::Deserialize;

/// The whole configuration. Its paths are as they were written: relative ones start at [`Config::base_dir`].
#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "bulkhead.toml", description = "Relative paths start at the folder of this file.")]
pub struct Config {
    /// The hub to serve. Without one, `run` starts the simulator.
    pub atlas: Option<AtlasConfig>,
    /// What all connectors share.
    #[serde(default)]
    pub host: HostConfig,
    /// The operator's web console.
    #[serde(default)]
    pub console: ConsoleConfig,
    /// By the name that their binding paths start with.
    #[serde(default)]
    pub connectors: BTreeMap<Name, ConnectorConfig>,
    /// By the name that grants refer to them by.
    #[serde(default)]
    pub archives: BTreeMap<Name, ArchiveConfig>,
    /// Lets only one of several hosts serve at a time.
    pub lease: Option<LeaseConfig>,
    /// Whose signatures count.
    #[serde(default)]
    pub trust: bulkhead_trust::Policy,
    /// By the host, with its port, as `oci://` references write it.
    #[serde(default)]
    pub registries: BTreeMap<String, bulkhead_trust::RegistryConfig>,
    /// Where this came from.
    #[serde(skip)]
    pub file: Arc<ConfigFile>,
}

/// `[host]`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HostConfig {
    /// Holds indexes, the last good plugins, archives and the audit log.
    pub state_dir: PathBuf,
    /// Holds compiled components. The default is `cache` in the state folder.
    pub cache_dir: Option<PathBuf>,
    /// Range calls that run at once, over all connectors.
    pub max_instances: NonZeroU16,
    /// What the rows of all replies may take together. Past it, calls wait.
    #[schemars(with = "bulkhead_net::Size")]
    pub reply_memory: ByteSize,
    /// The ceiling on every archive's `max_retroactive_reach`.
    pub max_retroactive_reach: Option<Period>,
    /// How long one plugin may take to compile.
    pub compile_timeout: Period,
    /// The memory that compiling one plugin may take.
    #[schemars(with = "bulkhead_net::Size")]
    pub compile_memory: ByteSize,
    /// For developing a connector: compiles plugins sooner, into slower code. Never set it for code that you do not trust.
    pub quick_compile: bool,
}

impl HostConfig {
    /// A sandbox with these limits, which keeps compiled code in `cache_dir`.
    pub fn sandbox_options(&self, cache_dir: PathBuf) -> SandboxOptions {
        let Self { max_instances, reply_memory, compile_timeout, compile_memory, quick_compile, .. } = *self;
        SandboxOptions { max_instances, reply_memory, compile_timeout, compile_memory, quick_compile, cache_dir }
    }
}

impl Default for HostConfig {
    fn default() -> Self {
        Self {
            state_dir: "state".into(),
            cache_dir: None,
            reply_memory: ByteSize::gib(1),
            max_retroactive_reach: None,
            compile_timeout: Period::seconds(300),
            compile_memory: ByteSize::gib(2),
            quick_compile: false,
            max_instances: const { NonZeroU16::new(128).unwrap() },
        }
    }
}

/// `[console]`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleConfig {
    /// Port 0 picks a free one.
    pub listen: SocketAddr,
    /// Required to listen beyond loopback.
    pub token: Option<SecretSource>,
}

impl Default for ConsoleConfig {
    fn default() -> Self {
        Self { listen: ([127, 0, 0, 1], 9464).into(), token: None }
    }
}

impl Config {
    /// Reads and checks a configuration file.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Self::parse(ConfigFile::read(path)?)
    }

    /// Checks all that can be checked without opening anything else. The error is the first mistake.
    pub fn parse(file: ConfigFile) -> Result<Self, ConfigError> {
        let (config, mistakes) = Self::parse_leniently(file)?;
        mistakes.into_iter().next().map_or(Ok(config), |first| Err(first.error))
    }

    /// Gives every mistake, and the configuration without the keys that have one. Broken TOML is an error.
    pub fn parse_leniently(file: ConfigFile) -> Result<(Self, Vec<Mistake>), ConfigError> {
        let (config, mut mistakes) = mistakes::read_around(&file)?;
        let mut add = |keys: &[&str], message: &str| mistakes.push(Mistake::at(&file, keys, message));
        if config.atlas.as_ref().is_some_and(|atlas| atlas.token.is_some() && atlas.oauth2.is_some()) {
            add(&["atlas", "token"], "`token` and `oauth2` are both set; keep one");
        }
        if !config.console.listen.ip().is_loopback() && config.console.token.is_none() {
            let message = "the console shows plant data, so beyond loopback it needs a token; set console.token, or listen on 127.0.0.1";
            add(&["console", "listen"], message);
        }
        for (name, archive) in &config.archives {
            if let Err(error) = archive.validate(name) {
                add(&["archives", name], &error.to_string());
            }
        }
        Ok((Self { file: file.into(), ..config }, mistakes))
    }

    /// The JSON Schema of the file, for editors.
    pub fn json_schema() -> serde_json::Value {
        bulkhead_model::json_schema::<Self>()
    }

    /// The folder of the configuration file.
    pub fn base_dir(&self) -> &Path {
        self.file.base_dir()
    }

    /// Where the host keeps its state.
    pub fn state_dir(&self) -> PathBuf {
        self.base_dir().join(&self.host.state_dir)
    }

    /// Where compiled components are kept.
    pub fn cache_dir(&self) -> PathBuf {
        self.host
            .cache_dir
            .as_ref()
            .map_or_else(|| self.state_dir().join("cache"), |folder| self.base_dir().join(folder))
    }

    /// What the archives are to be. Only a host that is `serving` may change them.
    pub fn archive_settings(&self, serving: bool, lease: Option<Lease>) -> archive::Settings {
        archive::Settings {
            archives: self.archives.iter().map(|(name, archive)| (name.to_string(), archive.clone())).collect(),
            state_dir: self.state_dir(),
            base_dir: self.base_dir().into(),
            max_retroactive_reach: self.host.max_retroactive_reach,
            serving,
            lease,
        }
    }

    /// What grants are checked against, as yet for no connector in particular.
    pub fn host_context(&self, archives: archive::Archives, serving: bool) -> HostContext {
        let mut private = vec![
            (self.file.absolute_path().to_owned(), "the configuration file"),
            (self.state_dir(), "the host's state folder"),
            (self.cache_dir(), "the host's compiled code"),
        ];
        let grants: Vec<_> = self.connectors.values().flat_map(|connector| connector.grants.secrets()).collect();
        let secrets = grants.iter().chain(self.atlas.iter().flat_map(AtlasConfig::secrets)).chain(&self.console.token);
        let secrets = secrets.chain(self.archives.values().flat_map(ArchiveConfig::secrets));
        let secrets = secrets.chain(self.registries.values().flat_map(bulkhead_trust::RegistryConfig::secrets));
        let secrets =
            secrets.chain(self.lease.iter().flat_map(|lease| [&lease.url].into_iter().chain(lease.tls.secrets())));
        private.extend(secrets.filter_map(|secret| Some((secret.file(self.base_dir())?, "a secret file"))));
        HostContext {
            base_dir: self.base_dir().into(),
            state_dir: self.state_dir(),
            private,
            archives,
            serving,
            connector: String::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_point_at_the_line_and_name_the_fix() {
        insta::glob!("errors/*.toml", |path| {
            let file = ConfigFile::new("bulkhead.toml".as_ref(), &std::fs::read(path).unwrap());
            let error = file.and_then(Config::parse).unwrap_err();
            insta::with_settings!({ snapshot_path => "errors", prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!("error", error);
            });
        });
    }

    #[test]
    fn a_file_reads_the_same_however_windows_saved_it() {
        let text =
            "[connectors.sim]\nplugin = \"builtin:generator\"\nsettings = { note = \"Größe\", since = 2026-01-01 }\n";
        let crlf = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), crlf.as_bytes(), &utf16] {
            let config = Config::parse(ConfigFile::new("bulkhead.toml".as_ref(), bytes).unwrap()).unwrap();
            assert_eq!(config.connectors["sim"].settings_json(), r#"{"note":"Größe","since":"2026-01-01"}"#);
        }
    }
}
