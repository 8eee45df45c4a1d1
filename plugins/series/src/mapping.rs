//! The settings, and how they map a document's properties onto the archive's columns.

use std::collections::BTreeMap;

use bulkhead_sdk::archive::{TIMESTAMP, WAS_UPDATED, WINDOW_END};
use bulkhead_sdk::model::{Field, Value};
use bulkhead_sdk::prelude::*;
use serde::{Deserialize, Serialize};

use crate::delivery::Found;

/// The archive refuses a whole batch over one longer text.
const MAX_TEXT_BYTES: usize = 64 << 10;

#[derive(Deserialize, Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    /// The properties that lead to the list of series, joined by dots. Empty if the document is that list.
    #[serde(default)]
    path: String,
    /// The property of a series that lists its values.
    values_property: String,
    /// A series' name, with its properties in braces.
    name_format: String,
    /// The property of a series that names its parent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    parent_property: Option<String>,
    /// The property with a value's start.
    from_property: String,
    /// The property with its end. A raw archive takes none.
    to_property: Option<String>,
    /// The property that fills each of the archive's columns.
    columns: Vec<ColumnSettings>,
}

#[derive(Deserialize, Serialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct ColumnSettings {
    name: String,
    property: String,
    #[serde(default)]
    scope: Scope,
    map: Option<BTreeMap<String, serde_json::Value>>,
}

/// Whether a property belongs to each value, or to the series around it.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Scope {
    #[default]
    Value,
    Series,
}

/// The settings, checked against the archive.
pub(crate) struct Mapping {
    pub(crate) path: Vec<String>,
    pub(crate) values_property: String,
    pub(crate) name: Vec<NamePart>,
    pub(crate) parent_property: Option<String>,
    /// The bounds come first.
    pub(crate) per_value: Vec<Source>,
    pub(crate) per_series: Vec<Source>,
    /// Changes with the settings, after which every document counts as new.
    pub(crate) fingerprint: u64,
}

pub(crate) enum NamePart {
    Text(String),
    Property(String),
}

/// Where one column's cells come from.
pub(crate) struct Source {
    pub(crate) field: Field,
    pub(crate) property: String,
    map: Option<BTreeMap<String, Value<'static>>>,
}

/// Why what a document has cannot be a column's cell.
pub(crate) enum Misfit {
    Unmapped,
    Unreadable,
}

impl Mapping {
    pub(crate) fn new(settings: &Settings, archive: &Schema) -> Result<Self> {
        let bound = |name, property: &String| Source {
            field: Field::new(name, Kind::DateTime),
            property: property.clone(),
            map: None,
        };
        let (mut per_value, mut per_series) = (vec![bound(TIMESTAMP, &settings.from_property)], Vec::new());
        match (&settings.to_property, archive.kind_of(WINDOW_END)) {
            (Some(property), Some(_)) => per_value.push(bound(WINDOW_END, property)),
            (None, None) => {}
            (None, Some(_)) => {
                return Err(wrong("to_property", "a time-range archive needs each window's end; set it"));
            }
            (Some(_), None) => return Err(wrong("to_property", "a raw archive has no windows; remove it")),
        }
        if settings.columns.is_empty() {
            return Err(wrong("columns", "nothing but bounds would be stored; map at least one column"));
        }
        for column in &settings.columns {
            if per_value.iter().chain(&per_series).any(|source: &Source| source.field.name == column.name) {
                return Err(wrong("columns", format_args!("{:?} is mapped twice; keep one", column.name)));
            }
            let sources = if column.scope == Scope::Value { &mut per_value } else { &mut per_series };
            sources.push(Source::new(column, archive)?);
        }
        let path = settings.path.split('.').filter(|step| !matches!(*step, "" | "$")).map(String::from).collect();
        Ok(Self {
            values_property: settings.values_property.clone(),
            name: name_parts(&settings.name_format)?,
            parent_property: settings.parent_property.clone(),
            fingerprint: xxhash_rust::xxh3::xxh3_64(&serde_json::to_vec(settings).map_err(Error::plugin)?),
            path,
            per_value,
            per_series,
        })
    }

    /// Whether any part of a series' name, its parent or a column comes from this property of a series.
    pub(crate) fn wants_of_series(&self, property: &str) -> bool {
        self.name.iter().any(|part| matches!(part, NamePart::Property(named) if named == property))
            || self.parent_property.as_deref() == Some(property)
            || self.per_series.iter().any(|source| source.property == property)
    }
}

impl Source {
    fn new(ColumnSettings { name, property, map, .. }: &ColumnSettings, archive: &Schema) -> Result<Self> {
        let kind = archive.kind_of(name).filter(|_| name != WAS_UPDATED).ok_or_else(|| {
            wrong("columns", format_args!("the archive has no column {name:?}; declare it in the archive's `columns`"))
        })?;
        let entry = |(text, json): (&String, &serde_json::Value)| {
            let cell = Value::deserialize(json).ok().and_then(|value| value.into_kind(kind));
            let misfit = || wrong("columns", format_args!("{name} maps {text:?} to {json}; write a {kind} there"));
            Ok((text.clone(), cell.ok_or_else(misfit)?.into_owned()))
        };
        let map = map.as_ref().map(|map| map.iter().map(entry).collect::<Result<_>>()).transpose()?;
        Ok(Self { field: Field::new(name, kind), property: property.clone(), map })
    }

    /// The cell for what a document has.
    pub(crate) fn cell<'a>(&'a self, found: &Found<'a>) -> Result<Value<'a>, Misfit> {
        let cell = match (&self.map, found) {
            (_, Err(_)) => None,
            (_, Ok(Value::Null)) => Some(Value::Null),
            (Some(map), Ok(Value::String(text))) => return map.get(&**text).cloned().ok_or(Misfit::Unmapped),
            (Some(map), Ok(other)) => return map.get(&other.to_string()).cloned().ok_or(Misfit::Unmapped),
            (None, Ok(value)) => value.clone().into_kind(self.field.kind),
        };
        match cell {
            Some(Value::String(text)) if text.len() > MAX_TEXT_BYTES || text.contains('\0') => Err(Misfit::Unreadable),
            cell => cell.ok_or(Misfit::Unreadable),
        }
    }

    /// Such as `Quantity is "plenty"`.
    pub(crate) fn quote(&self, found: &Found<'_>) -> String {
        match found {
            Ok(value) => format!("{} is {:?}", self.property, format!("{:.40}", value.to_string())),
            Err(json) => format!("{} is {:.40}", self.property, json.replace(char::is_control, "")),
        }
    }
}

/// Splits `{Meter}_{Code}` into its properties and the text around them.
fn name_parts(format: &str) -> Result<Vec<NamePart>> {
    let (mut parts, mut rest) = (Vec::new(), format);
    while let Some((text, opened)) = rest.split_once('{') {
        let (property, after) = opened.split_once('}').ok_or_else(|| wrong("name_format", "a { lacks its }"))?;
        parts.extend([NamePart::Text(text.into()), NamePart::Property(property.into())]);
        rest = after;
    }
    parts.push(NamePart::Text(rest.into()));
    Ok(parts)
}

fn wrong(key: &str, problem: impl std::fmt::Display) -> Error {
    Error::configuration(format!("settings.{key}: {problem}"))
}
