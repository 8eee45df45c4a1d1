//! Finds all of a configuration's mistakes. Serde stops at the first, so that one's key is taken out, and it tries again.

use bulkhead_schema::{JsonSchema, Problem};
use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Config, ConfigError, ConfigFile, json};

pub(super) const MAX_MISTAKES: usize = 100;

/// One mistake in a configuration.
#[derive(Clone, Debug)]
pub struct Mistake {
    /// What leads to it.
    pub keys: Vec<String>,
    /// Its place, cause and fix.
    pub error: ConfigError,
}

impl Mistake {
    pub(super) fn at(file: &ConfigFile, keys: &[&str], message: &str) -> Self {
        Self { keys: keys.iter().map(ToString::to_string).collect(), error: file.error_at(keys, message) }
    }

    /// Whether this is why the table at `keys` lacks `key`: it was taken out, or misspelt.
    fn explains_missing(&self, keys: &[String], key: &str) -> bool {
        match self.keys.strip_prefix(keys) {
            Some([own, ..]) => own == key || self.error.to_string().ends_with(&format!("mean `{key}`?")),
            _ => false,
        }
    }
}

pub(super) fn read_around(file: &ConfigFile) -> Result<(Config, Vec<Mistake>), ConfigError> {
    let mut document = DeTable::parse(file.text()).map_err(|error| file.locate(&error))?;
    let (mut mistakes, mut unknown_keys) = (Vec::<Mistake>::new(), None);
    loop {
        let error = match Config::deserialize(Deserializer::from(document.clone())) {
            Ok(config) => {
                mistakes.sort_by_cached_key(|mistake| {
                    file.line_of(&Vec::from_iter(mistake.keys.iter().map(String::as_str)))
                });
                return Ok((config, mistakes));
            }
            Err(error) => error,
        };
        let keys = error.span().and_then(|span| remove_at(document.get_mut(), span.start));
        let Some(keys) = keys.filter(|_| mistakes.len() < MAX_MISTAKES) else {
            return Err(mistakes.into_iter().next().map_or_else(|| file.locate(&error), |first| first.error));
        };
        let missing = error.message().strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        if missing.is_some_and(|key| mistakes.iter().any(|earlier| earlier.explains_missing(&keys, key))) {
            continue;
        }
        let unknown_keys = unknown_keys.get_or_insert_with(|| problems(file));
        let misplaced = unknown_keys.iter().find(|problem| problem.keys == keys).and_then(right_table);
        mistakes.push(match misplaced {
            Some(message) => Mistake::at(file, &Vec::from_iter(keys.iter().map(String::as_str)), &message),
            None => Mistake { keys, error: file.locate(&error) },
        });
    }
}

/// Removes the innermost entry whose key or value lies at `offset`, and gives the keys that led to it.
fn remove_at(table: &mut DeTable<'_>, offset: usize) -> Option<Vec<String>> {
    for (key, value) in table.iter_mut() {
        if let DeValue::Table(inner) = value.get_mut()
            && let Some(keys) = remove_at(inner, offset)
        {
            return Some([vec![key.get_ref().to_string()], keys].concat());
        }
    }
    let (key, _) = table.iter().find(|(key, value)| key.span().contains(&offset) || value.span().contains(&offset))?;
    let key = key.get_ref().to_string();
    table.remove(key.as_str());
    Some(vec![key])
}

fn problems(file: &ConfigFile) -> Vec<Problem> {
    let (Ok(schema), Ok(tables)) = (JsonSchema::new(Config::json_schema()), file.deserialize()) else {
        return Vec::new();
    };
    schema.problems(&json(tables)).into_iter().filter(|problem| problem.is_unknown_key).collect()
}

/// A message that says where an unknown key belongs, if it seems to belong elsewhere.
fn right_table(Problem { keys, message, .. }: &Problem) -> Option<String> {
    let is_known_elsewhere = message.contains("; it belongs in ");
    match keys.as_slice() {
        [table, name, key] if table == "connectors" && !message.contains("did you mean") => {
            Some(if is_known_elsewhere {
                format!("{message}, or in `connectors.{name}.settings` if it is the plugin's own")
            } else {
                format!("unknown key `{key}`; if it is the plugin's own, it belongs in `connectors.{name}.settings`")
            })
        }
        _ => is_known_elsewhere.then(|| message.clone()),
    }
}

/// Where the host takes a `key` that a connector's plugin does not know.
pub fn advice_on_setting(connector: &str, key: &str) -> Option<String> {
    let schema = JsonSchema::new(Config::json_schema()).ok()?;
    let tables = schema.root().child("connectors")?.entries()?.tables_with(key);
    let names: Vec<_> =
        tables.iter().map(|keys| [&[format!("connectors.{connector}")], &keys[..]].concat().join(".")).collect();
    (!names.is_empty()).then(|| format!("it is a key of the host's, and belongs in `{}`", names.join("` or `")))
}
