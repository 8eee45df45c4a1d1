//! What a line of the log says.

use std::collections::BTreeMap;

use bulkhead_sandbox::{Denial, Digest, capability::Direction};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{config::Origin, deploy::Identity};

#[derive(Deserialize, Serialize)]
pub(super) struct Line {
    pub(super) time: String,
    /// Empty for what concerns the whole host.
    pub(super) connector: String,
    #[serde(flatten)]
    pub(super) event: Event,
}

impl Line {
    pub(super) fn now(connector: &str, event: Event) -> Self {
        Self { time: bulkhead_sandbox::now().to_string(), connector: connector.into(), event }
    }
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub(crate) enum Event {
    Started {
        version: String,
    },
    Stopped,
    Lease {
        held: bool,
    },
    Changed(Difference),
    Loaded(Code),
    RolledBack(Code),
    Restored(Code),
    Refused {
        reason: String,
    },
    Held {
        reason: String,
    },
    Approved {
        sha256: Digest,
        change: String,
    },
    Withdrawn {
        sha256: Digest,
    },
    Denied {
        #[serde(flatten)]
        denial: Denial,
        count: u64,
    },
    Used {
        counts: BTreeMap<String, u64>,
    },
    ArchiveChanged {
        archive: String,
        change: String,
    },
}

/// One key of the configuration, before and after.
#[derive(Debug, Deserialize, Serialize)]
pub(crate) struct Difference {
    pub(super) key: String,
    pub(super) direction: Direction,
    pub(super) old: Option<Value>,
    pub(super) new: Option<Value>,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Code {
    plugin: String,
    version: String,
    origin: String,
    sha256: Digest,
    signer: Option<String>,
    needs: Vec<String>,
    /// What each granted need stands for, such as the server that a secret file names.
    #[serde(default)]
    pub(crate) reach: BTreeMap<String, String>,
    #[serde(flatten)]
    pub(crate) succession: Option<Succession>,
}

/// How code differs from the code before it.
#[derive(Deserialize, Serialize)]
pub(crate) struct Succession {
    replaces: Digest,
    direction: Direction,
    wider: Vec<String>,
    narrower: Vec<String>,
}

impl Difference {
    /// A grant that is written as before has come to name another source, as when its secret file holds another URL.
    pub(crate) fn of_target(connector: &str, need: &str, old: &str, new: &str) -> Self {
        let key = format!("connectors.{connector}.grants.{need}");
        Self { key, direction: Direction::Wider, old: Some(old.into()), new: Some(new.into()) }
    }
}

impl Code {
    /// What is configured is not where this code came from.
    pub(crate) fn rolled_back(self) -> Event {
        Event::RolledBack(Self { origin: "the state folder".into(), ..self })
    }

    pub(crate) fn new(origin: &Origin, Identity { digest, manifest, signer, .. }: &Identity) -> Self {
        Self {
            plugin: manifest.name.clone(),
            version: manifest.version.clone(),
            origin: origin.to_string(),
            sha256: *digest,
            signer: signer.as_ref().map(|signer| signer.name.clone()),
            needs: manifest.needs.all().map(|(capability, name, _)| format!("{capability}.{name}")).collect(),
            reach: BTreeMap::new(),
            succession: None,
        }
    }
}

impl Succession {
    /// `wider` is what only the new code asks for, and `narrower` what only the old did.
    pub(crate) fn new(replaces: Digest, wider: Vec<String>, narrower: Vec<String>) -> Self {
        let direction =
            if wider.is_empty() { Direction::between(!narrower.is_empty(), false) } else { Direction::Wider };
        Self { replaces, direction, wider, narrower }
    }
}
