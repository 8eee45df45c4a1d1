//! What a connector says of its paths for people to read. Atlas is not told.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use bulkhead_model::Note;
use bulkhead_net::excerpt;

/// Labels past this are dropped.
const MAX_BYTES: usize = 64 << 20;

/// A path's unit and description, each one short line.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    /// Such as `°C`.
    pub unit: Option<String>,
    /// What the path's values mean.
    pub description: Option<String>,
}

/// The labels that one `describe` gave.
#[derive(Debug, Default)]
pub struct Labels {
    by_path: HashMap<String, Label>,
    /// The path that a note is about, by the note's text.
    scopes: HashMap<String, String>,
    /// Why some paths are not listed, by how they start.
    unlisted: BTreeMap<String, String>,
    bytes: usize,
    /// How far before a window the connector searches for its leading row, if it gives up at all.
    pub reach: Option<Duration>,
    /// How often it would like to be polled for live values.
    pub poll_interval: Option<Duration>,
}

impl Labels {
    /// The label of a path or template, as the catalog writes it.
    pub fn get(&self, path: &str) -> Option<&Label> {
        self.by_path.get(path)
    }

    /// Whether a note is about `path`. One is about all paths, unless the connector has said otherwise.
    pub fn is_about(&self, note: &Note, path: &str) -> bool {
        let below =
            |scope: &String| path.strip_prefix(scope).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.scopes.get(&note.text).is_none_or(below)
    }

    /// How paths start that are served but not all listed, each with the reason.
    pub fn unlisted(&self) -> &BTreeMap<String, String> {
        &self.unlisted
    }

    pub(crate) fn add_unlisted(&mut self, prefix: String, reason: &str) {
        self.bytes = self.bytes.saturating_add(size_of::<(String, String)>() + prefix.len() + reason.len());
        // Past the limit it counts for all paths, as dropping it would hide the gap.
        self.unlisted.insert(if self.bytes <= MAX_BYTES { prefix } else { String::new() }, excerpt(reason));
    }

    pub(crate) fn scope(&mut self, text: String, path: String) {
        self.bytes = self.bytes.saturating_add(size_of::<(String, String)>() + text.len() + path.len());
        if self.bytes <= MAX_BYTES {
            self.scopes.insert(excerpt(&text), path);
        }
    }

    pub(crate) fn set(&mut self, path: String, unit: Option<&str>, description: Option<&str>) {
        let [unit, description] = [unit, description].map(|text| text.filter(|text| !text.is_empty()).map(excerpt));
        let text: usize = unit.iter().chain(&description).map(String::len).sum();
        if text == 0 {
            self.by_path.remove(&path);
            return;
        }
        self.bytes = self.bytes.saturating_add(size_of::<(String, Label)>() + path.len() + text);
        if self.bytes <= MAX_BYTES {
            self.by_path.insert(path, Label { unit, description });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_is_plain_text_and_labels_cannot_fill_the_host() {
        let mut labels = Labels::default();
        labels.set("flow".into(), Some("m³/h\x1b[2J"), Some(""));
        assert_eq!(labels.get("flow"), Some(&Label { unit: Some("m³/h [2J".into()), description: None }));
        let long = "x".repeat(MAX_BYTES);
        labels.set(long.clone(), Some("kW"), None);
        assert_eq!(labels.get(&long), None);
    }
}
