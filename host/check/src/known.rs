//! Values that the author has read off the source by other means.

use std::{collections::BTreeMap, path::Path};

use anyhow::Context;
use bulkhead_model::{Ticks, Value};
use bulkhead_runtime::config::ConfigFile;
use serde::Deserialize;

/// A project's `known-values.toml`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnownValues {
    #[serde(rename = "known")]
    pub(crate) rows: Vec<KnownRow>,
}

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub(crate) struct KnownRow {
    pub(crate) path: String,
    pub(crate) time: Ticks,
    /// By the column's name.
    pub(crate) cells: BTreeMap<String, Value<'static>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    path: String,
    time: toml::Value,
    value: Option<toml::Value>,
    #[serde(default)]
    columns: toml::Table,
}

impl KnownValues {
    /// What the file is called in a project.
    pub const FILE: &str = "known-values.toml";

    /// Reads the file at `path`.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        Ok(ConfigFile::read(path)?.deserialize()?)
    }
}

impl TryFrom<Written> for KnownRow {
    type Error = anyhow::Error;

    fn try_from(Written { path, time, value, columns }: Written) -> anyhow::Result<Self> {
        let time = cell(time)?.to_string().parse().ok();
        let time = time.context("`time` needs its offset from UTC, as in 2026-03-01T08:00:00+01:00")?;
        let cells = value.map(|value| ("Value".into(), value)).into_iter().chain(columns);
        let cells: BTreeMap<_, _> =
            cells.map(|(name, value)| anyhow::Ok((name, cell(value)?))).collect::<Result<_, _>>()?;
        anyhow::ensure!(!cells.is_empty(), "a known row needs a `value`, or `columns`");
        Ok(Self { path, time, cells })
    }
}

fn cell(value: toml::Value) -> anyhow::Result<Value<'static>> {
    Ok(match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(_) | toml::Value::Table(_) => anyhow::bail!("a cell is a number, a string, true or false"),
    })
}
