//! The part of a configuration that stored data depends on, and how it may change.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_model::Kind;
use serde::{Deserialize, Serialize};

use crate::cell::damaged;
use crate::error::{ConfigKey, Result, require};
use crate::layout::Layout;
use crate::rollup::Rollup;
use crate::{ArchiveKind, PrecedenceKey};

/// Sorted by name, so that the order of columns is free to change.
#[derive(Serialize, Deserialize)]
pub(crate) struct Definition {
    kind: ArchiveKind,
    pub(crate) columns: BTreeMap<String, Kind>,
    precedence: Vec<PrecedenceKey>,
    pub(crate) rollups: BTreeMap<String, RollupDefinition>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct RollupDefinition {
    bucket: String,
    timezone: String,
    columns: BTreeSet<String>,
}

impl RollupDefinition {
    fn of(rollup: &Rollup) -> Self {
        Self {
            bucket: rollup.grid.bucket.to_string(),
            timezone: rollup.grid.zone.iana_name().unwrap_or_default().into(),
            columns: rollup.fields().map(|field| field.name.clone()).collect(),
        }
    }
}

impl Definition {
    pub(crate) fn of(layout: &Layout) -> Self {
        Self {
            kind: layout.kind,
            columns: layout.columns.iter().map(|field| (field.name.clone(), field.kind)).collect(),
            precedence: layout.precedence.iter().map(|(_, key)| key.clone()).collect(),
            rollups: layout.rollups.iter().map(|rollup| (rollup.name.clone(), RollupDefinition::of(rollup))).collect(),
        }
    }

    /// What a new archive starts from.
    pub(crate) fn empty(kind: ArchiveKind) -> Self {
        Self { kind, columns: BTreeMap::new(), precedence: Vec::new(), rollups: BTreeMap::new() }
    }

    pub(crate) fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map_err(|_| damaged())
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// Refuses a change that would lose stored data or give it another meaning.
    pub(crate) fn check_change(&self, new: &Self, key: &ConfigKey) -> Result<()> {
        const FIX: &str = "put it back, or start an archive under another name";
        require!(self.kind == new.kind, key.at("kind"), "the stored rows are of the other kind; {FIX}");
        for (name, stored) in &self.columns {
            let kept = new.columns.get(name) == Some(stored);
            require!(kept, key.at("columns").at(name), "it is stored as {stored}, and cannot go or change kind; {FIX}");
        }
        let stored = serde_json::json!(self.precedence);
        let extended = new.precedence.starts_with(&self.precedence);
        require!(
            extended,
            key.at("precedence"),
            "{stored} chose the stored rows, and keys can only be appended; {FIX}"
        );
        Ok(())
    }
}
