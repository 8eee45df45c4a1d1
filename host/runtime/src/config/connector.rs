use std::{borrow::Borrow, fmt, ops::Deref, path::PathBuf, str::FromStr, sync::Arc};

use bulkhead_model::Period;
use bulkhead_sandbox::{Digest, Grants, Limits};
use bulkhead_trust::Reference;
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

/// `[connectors.NAME]`.
#[derive(Clone, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConnectorConfig {
    /// Where the code comes from.
    pub plugin: Origin,
    /// The only code that may be loaded. Pinning it also approves an upgrade that would be held.
    pub sha256: Option<Digest>,
    /// The plugin's own.
    #[serde(default)]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    pub settings: toml::Table,
    /// What the plugin may reach.
    #[serde(default)]
    pub grants: Grants,
    /// What it may use.
    #[serde(default)]
    pub limits: Limits,
    /// How far back a request with no lower bound reaches.
    #[serde(default = "seconds::<3600>")]
    pub default_lookback: Period,
    /// How often a binding that is not pushed is read for live values. Left out, as the plugin suggests, or else each second.
    pub poll_interval: Option<Period>,
    /// How often `describe` runs without a cause. It overrides the plugin's own wish.
    pub refresh_interval: Option<Period>,
    /// What a failed call answers.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// Keeps the rows of closed windows. There is none by default, since late data exists.
    pub cache: Option<CacheConfig>,
    /// Whether a trend's next slices are read before Atlas asks for them.
    #[serde(default = "on")]
    pub read_ahead: bool,
}

/// A connector's `cache`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CacheConfig {
    /// What the rows may take in memory.
    #[schemars(with = "bulkhead_net::Size")]
    pub size: ByteSize,
    /// How long after its end a window counts as closed.
    #[serde(default = "seconds::<3600>")]
    pub closed_after: Period,
}

fn on() -> bool {
    true
}

fn seconds<const N: u32>() -> Period {
    Period::seconds(N)
}

/// What a failed call answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnFailure {
    /// No rows.
    #[default]
    Empty,
    /// One null row of quality 0 at the window's start, because a chart may draw an empty slice as a held value.
    BadQuality,
}

impl ConnectorConfig {
    /// The settings as the guest reads them.
    pub fn settings_json(&self) -> String {
        self.settings_value().to_string()
    }

    /// The same, before they are written as text.
    pub fn settings_value(&self) -> serde_json::Value {
        json(toml::Value::Table(self.settings.clone()))
    }
}

/// Serde alone would turn a TOML date into an object with a private key.
pub(crate) fn json(value: toml::Value) -> serde_json::Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, json(value))).collect(),
    }
}

/// Where a plugin comes from.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum Origin {
    /// `builtin:NAME`, which is part of this program.
    Builtin(String),
    /// A `.wasm` file.
    File(PathBuf),
    /// `oci://…`, in a registry.
    Oci(Reference),
}

impl FromStr for Origin {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("builtin:") {
            Some(name) => Ok(Self::Builtin(name.into())),
            None if text.starts_with(Reference::SCHEME) => text.parse().map(Self::Oci),
            None => Ok(Self::File(text.into())),
        }
    }
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Origin> for String {
    fn from(origin: Origin) -> Self {
        origin.to_string()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin:{name}"),
            Self::File(path) => path.display().fmt(f),
            Self::Oci(reference) => reference.fmt(f),
        }
    }
}

/// A connector's name. It is the first segment of binding paths, and names a folder and a metric label.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Name(Arc<str>);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if (1..=100).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
            Ok(Self(name.into()))
        } else {
            Err(format!("{name:?} cannot be a name; use up to 100 letters, digits, - and _"))
        }
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}
