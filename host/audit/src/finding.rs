use std::fmt::{self, Display};

use bulkhead_runtime::config::ConfigFile;
use serde::Serialize;

use crate::words::plain;

/// How much a finding matters. The names are SARIF's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// Worth knowing.
    Note,
    /// Someone should decide whether it is acceptable.
    Warning,
    /// A host would refuse or hold it.
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Rule {
    PluginRefused,
    UnknownImport,
    MissingGrant,
    WiderNeeds,
    RefusedGrant,
    UnexplainedImport,
    UnneededGrant,
    PostReads,
    CleartextCredentials,
    Superuser,
    UnprotectedSource,
    UnverifiedPlugin,
    CrossSource,
    ChangedSigner,
    RecordedDenials,
    InvalidSetting,
    UnusableSchema,
    RuntimeImport,
    UnusedNeed,
    AtlasProxy,
}

impl Rule {
    /// Its level, and what it means.
    pub(crate) fn explain(self) -> (Level, &'static str) {
        match self {
            Self::PluginRefused => (Level::Error, "The plugin cannot be read, or fails its pin or signature"),
            Self::UnknownImport => (Level::Error, "The plugin imports something that the host does not have"),
            Self::MissingGrant => (Level::Error, "The plugin needs something that is not granted"),
            Self::WiderNeeds => (Level::Error, "The new version asks for more than the old one"),
            Self::RefusedGrant => (Level::Warning, "A host on this machine would refuse a granted folder"),
            Self::UnexplainedImport => (Level::Warning, "No need in the manifest explains an import"),
            Self::UnneededGrant => (Level::Warning, "Nothing asks for a grant"),
            Self::PostReads => (Level::Warning, "The plugin may send POST requests"),
            Self::CleartextCredentials => (Level::Warning, "A credential may cross the network unencrypted"),
            Self::Superuser => (Level::Warning, "The database role may be a superuser"),
            Self::UnprotectedSource => (Level::Warning, "A source's messages are neither signed nor encrypted"),
            Self::UnverifiedPlugin => (Level::Warning, "The plugin is neither pinned nor signed by a trusted key"),
            Self::CrossSource => (Level::Warning, "The plugin can read one source and send requests to another"),
            Self::ChangedSigner => (Level::Warning, "The new version does not have the old one's signer"),
            Self::RecordedDenials => (Level::Warning, "The connector has tried something that it may not do"),
            Self::InvalidSetting => (Level::Warning, "A setting does not fit the plugin's schema"),
            Self::UnusableSchema => (Level::Warning, "The schema of the plugin's settings cannot be read"),
            Self::RuntimeImport => (Level::Note, "A language runtime brings imports that no need explains"),
            Self::UnusedNeed => (Level::Note, "The plugin imports nothing with which to use a need"),
            Self::AtlasProxy => (Level::Note, "The connection to Atlas goes through a proxy"),
        }
    }

    pub(crate) fn says(self, message: impl Display) -> Remark {
        Remark { rule: self, message: plain(&format!("{message:#}")), keys: vec!["plugin".into()] }
    }
}

/// A finding that does not know its file yet.
pub(crate) struct Remark {
    rule: Rule,
    message: String,
    /// Where it would point in a connector's table.
    keys: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub(crate) rule: Rule,
    pub(crate) level: Level,
    pub(crate) message: String,
    pub(crate) connector: Option<String>,
    pub(crate) file: String,
    pub(crate) line: Option<usize>,
}

impl Finding {
    pub(crate) fn subject_and_message(&self) -> String {
        self.connector.iter().map(|name| format!("{name}: ")).chain([self.message.clone()]).collect()
    }
}

impl Remark {
    pub(crate) fn at(self, keys: &[&str]) -> Self {
        Self { keys: keys.iter().map(ToString::to_string).collect(), ..self }
    }

    pub(crate) fn in_file(self, file: &str) -> Finding {
        let Self { rule, message, .. } = self;
        Finding { rule, level: rule.explain().0, message, connector: None, file: plain(file), line: None }
    }

    pub(crate) fn in_configuration(self, file: &ConfigFile, connector: Option<&str>) -> Finding {
        let table = connector.into_iter().flat_map(|name| ["connectors", name]);
        let line = file.line_of(&table.chain(self.keys.iter().map(String::as_str)).collect::<Vec<_>>());
        Finding {
            connector: connector.map(Into::into),
            line: Some(line),
            ..self.in_file(&file.path().to_string_lossy())
        }
    }
}

impl Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
