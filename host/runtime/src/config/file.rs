//! The text of a configuration, and errors that point into it.
//!
//! An error gives the line's number but never its text, since a mistake is often a secret written inline.

use std::{fmt, fs, io::Read, path::Path, path::PathBuf};

use bulkhead_net::excerpt;
use serde::de::DeserializeOwned;
use toml::de::DeTable;

const MAX_SIZE: u64 = 4 << 20;

/// A TOML file that an operator wrote.
#[derive(Clone, Debug, Default)]
pub struct ConfigFile {
    /// As it was given, for messages.
    path: PathBuf,
    absolute_path: PathBuf,
    text: String,
}

/// A mistake in a configuration: `bulkhead.toml:12:3: what is wrong; what to do`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct ConfigError {
    place: String,
    message: String,
}

impl ConfigError {
    /// The file, line and column.
    pub fn place(&self) -> &str {
        &self.place
    }

    fn new(path: &Path, message: impl fmt::Display) -> Self {
        Self { place: path.display().to_string(), message: message.to_string() }
    }
}

impl ConfigFile {
    /// Reads the file at `path`.
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let mut bytes = Vec::new();
        let read = fs::File::open(path).and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes));
        match read {
            Err(error) => Err(ConfigError::new(path, format_args!("cannot read it: {error}; check the path"))),
            Ok(size) if size as u64 > MAX_SIZE => {
                Err(ConfigError::new(path, "it is larger than 4 MiB; is this the right file?"))
            }
            Ok(_) => Self::new(path, &bytes),
        }
    }

    /// Takes `bytes` as the file at `path`: UTF-8, or what its byte-order mark says.
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self, ConfigError> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let absolute_path = std::path::absolute(path).map_err(|error| ConfigError::new(path, error))?;
        let file = Self { path: path.into(), absolute_path, text: text.into_owned() };
        match file.text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
            Some(offset) => Err(file.error_at_offset(offset, "this is not UTF-8; save the file as UTF-8")),
            None => Ok(file),
        }
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The path from the root.
    pub fn absolute_path(&self) -> &Path {
        &self.absolute_path
    }

    pub(super) fn base_dir(&self) -> &Path {
        self.absolute_path.parent().unwrap_or(&self.absolute_path)
    }

    /// What it holds, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// What it holds, or its first mistake.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        toml::from_str(&self.text).map_err(|error| self.locate(&error))
    }

    pub(super) fn locate(&self, error: &toml::de::Error) -> ConfigError {
        self.error_at_offset(error.span().map_or(0, |span| span.start), with_near_miss(error.message()))
    }

    /// Every mistake in the TOML itself, one to a line.
    pub fn syntax_errors(&self) -> Vec<ConfigError> {
        let (_, mut errors) = DeTable::parse_recoverable(&self.text);
        let line = |error: &toml::de::Error| self.line_at(error.span().map_or(0, |span| span.start));
        errors.truncate(super::mistakes::MAX_MISTAKES);
        errors.sort_by_cached_key(line);
        errors.dedup_by_key(|error| line(error));
        errors.iter().map(|error| self.locate(error)).collect()
    }

    /// An error at the key with this path, or as far along the path as the file goes.
    pub fn error_at(&self, keys: &[&str], message: impl fmt::Display) -> ConfigError {
        self.error_at_offset(self.offset_of(keys), with_near_miss(&message.to_string()))
    }

    /// The line of the key with this path, or of as much of the path as the file has.
    pub fn line_of(&self, keys: &[&str]) -> usize {
        self.line_at(self.offset_of(keys))
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text.get(..offset).unwrap_or_default().matches('\n').count() + 1
    }

    fn offset_of(&self, keys: &[&str]) -> usize {
        let document = DeTable::parse(&self.text).ok();
        let (mut table, mut offset) = (document.as_ref().map(|document| document.get_ref()), 0);
        for &wanted in keys {
            let Some((key, value)) = table.and_then(|table| table.get_key_value(wanted)) else { break };
            (table, offset) = (value.get_ref().as_table(), key.span().start);
        }
        offset
    }

    pub(super) fn error_at_offset(&self, offset: usize, message: impl fmt::Display) -> ConfigError {
        let before = self.text.get(..offset).unwrap_or_default();
        let line = self.line_at(offset);
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        ConfigError {
            place: format!("{}:{line}:{column}", self.path.display()),
            message: excerpt(&message.to_string()),
        }
    }
}

/// Turns serde's "unknown field `a`, expected one of `b`, `c`" into a suggestion, where one of those is close.
fn with_near_miss(message: &str) -> String {
    let suggest = || {
        let (problem, expected) =
            message.split_once(", expected ").filter(|(problem, _)| problem.contains("unknown "))?;
        let found = problem.rsplit('`').nth(1)?.to_lowercase();
        let scored = expected.split('`').skip(1).step_by(2).map(|known| (strsim::jaro_winkler(&found, known), known));
        let (_, nearest) = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(format!("{problem}; did you mean `{nearest}`?"))
    };
    suggest()
        .unwrap_or_else(|| message.into())
        .replace("unknown field", "unknown key")
        .replace("missing field", "missing key")
}
