//! Lists a table's tags, in a number of statements that does not grow with them.

use std::collections::HashMap;

use bulkhead_sdk::{model::Value, prelude::*, sql::Dialect};
use serde::Deserialize;

use super::qualified;
use crate::{MAX_PATHS, Parameters, Relation};

/// How many rows MySQL reads in search of keys that differ from others only in case. Its index cannot tell them apart.
const ROWS_FOR_SPELLINGS: usize = 250_000;

/// `tags`: a table with a row for each key.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TagTable {
    table: String,
    /// The column that `key` refers to.
    id: String,
    /// The column with each tag's name.
    name: String,
    /// The column with its unit.
    unit: Option<String>,
    /// The column that says what it is.
    description: Option<String>,
}

pub(super) struct Tag {
    /// `None` for the only one of a table without a key column.
    pub(super) key: Option<String>,
    pub(super) name: String,
    pub(super) label: Label,
}

/// What people are told of a path.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Label {
    pub(super) unit: Option<String>,
    pub(super) description: Option<String>,
}

/// `is_indexed` says whether an index starts with the key.
pub(super) fn list(relation: &Relation, tags: Option<&TagTable>, is_indexed: bool) -> Result<Vec<Tag>> {
    if relation.key.is_none() {
        return Ok(vec![Tag { key: None, name: String::new(), label: Label::default() }]);
    }
    let listing = match tags {
        Some(TagTable { table, id, name, unit, description }) => {
            let columns = [
                ("found", Some(id)),
                ("name", Some(name)),
                ("unit", unit.as_ref()),
                ("description", description.as_ref()),
            ];
            let columns = columns.map(|(role, column)| Some(format!("{} AS {role}", relation.quote(column?))));
            let list = Vec::from_iter(columns.into_iter().flatten()).join(", ");
            format!("SELECT {list} FROM {}", qualified(relation.axis.dialect, table))
        }
        None => format!("SELECT found, found AS name FROM ({}) AS found_keys", distinct_keys(relation, is_indexed)),
    };
    let rows = Parameters::default().rows(&format!("{listing} LIMIT {}", MAX_PATHS + 1))?;
    if rows.len() > MAX_PATHS {
        return Err(Error::configuration(format!(
            "it has more than {MAX_PATHS} tags; check `key`, or serve a view of fewer"
        )));
    }
    let mut all = Vec::new();
    for row in 0..rows.len() {
        let text =
            |role| Some(rows.column(role)?.get(row)).filter(|cell| *cell != Value::Null).map(|cell| cell.to_string());
        let label = Label { unit: text("unit"), description: text("description") };
        match Vec::from_iter(rows.row(row)).as_slice() {
            [Value::Null, ..] => {}
            [key, Value::Null, ..] => all.push((relation.key_text(key), relation.key_text(key), label)),
            [key, name, ..] => all.push((relation.key_text(key), relation.key_text(name), label)),
            _ => {}
        }
    }
    all.sort();
    all.dedup_by(|(key, name, _), (last_key, last_name, _)| key == last_key && name == last_name);
    let mut namesakes = HashMap::<String, usize>::new();
    for (_, name, _) in &all {
        *namesakes.entry(name.clone()).or_default() += 1;
    }
    // Two tags of one name must not be blended.
    let tag = |(key, name, label): (String, String, Label)| match namesakes.get(&name) {
        Some(1) if !name.is_empty() => Tag { key: Some(key), name, label },
        _ => Tag { name: format!("{name} ({key})").trim_start().into(), key: Some(key), label },
    };
    Ok(all.into_iter().map(tag).collect())
}

/// A statement whose one column, `found`, has each key once. With an index it skips from one key to the next.
fn distinct_keys(relation: &Relation, is_indexed: bool) -> String {
    let (table, exact) = (&relation.name, relation.exact_key());
    let key = relation.key.as_ref().map(|key| relation.quote(&key.name)).unwrap_or_default();
    match relation.axis.dialect {
        Dialect::Postgres if is_indexed => format!(
            "WITH RECURSIVE skipping AS (
                (SELECT {key} AS found FROM {table} ORDER BY {key} LIMIT 1)
                UNION ALL
                SELECT (SELECT {key} FROM {table} WHERE {key} > skipping.found ORDER BY {key} LIMIT 1)
                FROM skipping WHERE found IS NOT NULL
            ) SELECT found FROM skipping"
        ),
        _ if is_indexed && relation.folds_keys() => format!(
            "SELECT {exact} AS found FROM (SELECT DISTINCT {key} FROM {table}) AS skipping
            UNION SELECT {exact} FROM (SELECT {key} FROM {table} LIMIT {ROWS_FOR_SPELLINGS}) AS spellings"
        ),
        _ => format!("SELECT DISTINCT {exact} AS found FROM {table}"),
    }
}

/// For each key, the position of that one of several value `columns` which it uses: in its newest row that has a value,
/// or without an index, the first that it ever used.
pub(super) fn columns_in_use(
    relation: &Relation,
    columns: &[String],
    is_indexed: bool,
) -> Result<HashMap<String, usize>> {
    let Some(key) = relation.key.as_ref().filter(|_| columns.len() > 1) else { return Ok(HashMap::new()) };
    let (table, key, exact, time) =
        (&relation.name, relation.quote(&key.name), relation.exact_key(), relation.axis.name());
    let case =
        |(position, column): (usize, &String)| format!(" WHEN {} IS NOT NULL THEN {position}", relation.quote(column));
    let in_use = format!("CASE{} END", columns.iter().enumerate().map(case).collect::<String>());
    let statement = if is_indexed {
        let is_own = format!("{key} = found_keys.found AND {exact} = found_keys.found");
        let newest = format!(
            "SELECT {in_use} FROM {table} WHERE {is_own} AND {in_use} IS NOT NULL ORDER BY {time} DESC LIMIT 1"
        );
        format!("SELECT found, ({newest}) AS in_use FROM ({}) AS found_keys", distinct_keys(relation, true))
    } else {
        format!("SELECT DISTINCT {exact} AS found, {in_use} AS in_use FROM {table} ORDER BY in_use")
    };
    let rows = Parameters::default().rows(&statement)?;
    let mut positions = HashMap::new();
    for row in 0..rows.len() {
        if let [key, Value::Int(position)] = Vec::from_iter(rows.row(row)).as_slice() {
            positions.entry(relation.key_text(key)).or_insert(position.unsigned_abs() as usize);
        }
    }
    Ok(positions)
}
