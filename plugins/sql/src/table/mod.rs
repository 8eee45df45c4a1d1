//! A table of the settings. A narrow one has a path for each key, and a wide one for each column.

mod columns;
mod keys;

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::sql::{Dialect, Output};
use columns::Columns;
use keys::{Label, Tag, TagTable};
use serde::Deserialize;

use crate::declarations::{Declared, Entry};
use crate::{Axis, DB, MAX_PATHS, Parameters, Relation, Series, Unit, advice, recall, store, zone::Zone};

/// `settings.tables.NAME`.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    /// The table or view, if that is not NAME.
    table: Option<String>,
    /// The time column.
    time: String,
    time_unit: Option<Unit>,
    timezone: Option<Zone>,
    /// The column that names a row's tag.
    key: Option<String>,
    /// Where keys have their names.
    tags: Option<TagTable>,
    /// Makes the table narrow.
    value: Option<OneOrMore>,
    /// What a narrow table's values are served as, if not as their column has them.
    kind: Option<Kind>,
    /// Those of a wide table that are served, if not all.
    columns: Option<Vec<String>>,
    /// A column of OPC qualities, or of words such as `Good`.
    quality: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(untagged, expecting = "a column's name, or a list of names")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

fn relation_key(name: &str) -> String {
    format!("/table {name}")
}

pub(crate) fn recall_relation(name: &str) -> Result<Relation> {
    recall(&relation_key(name))
}

/// A table's name, perhaps with its schema's, as a statement writes it.
fn qualified(dialect: Dialect, name: &str) -> String {
    name.split('.').map(|part| dialect.quote(part)).collect::<Vec<_>>().join(".")
}

impl Definition {
    pub(crate) fn declare(&self, name: &str, dialect: Dialect, zone: Option<&Zone>) -> Result<Declared> {
        self.check()?;
        let table = self.table.as_deref().unwrap_or(name);
        let mut declared = Declared::default();
        let columns = Columns::of(dialect, table, self.named_columns(), &mut declared.warnings)?;
        let time = columns.find(&self.time)?;
        let find = |name: &Option<String>| name.as_ref().map(|name| columns.find(name)).transpose();
        let relation = Relation {
            name: qualified(dialect, table),
            axis: Axis::new(dialect, time, self.time_unit, self.timezone.as_ref().or(zone))?,
            key: find(&self.key)?.map(|key| key.field.clone()),
            quality: find(&self.quality)?.map(|quality| quality.field.name.clone()),
        };
        let all_rows = format!("{} WHERE true", relation.name);
        declared.warnings.extend(relation.axis.doubt(time, &all_rows, &Parameters::default())?);
        let missing_index = missing_index(&relation)?;
        let is_indexed = missing_index.is_none();
        let tags = keys::list(&relation, self.tags.as_ref(), is_indexed)?;
        declared.warnings.extend(missing_index);

        let series = match self.value_names() {
            Some(names) => {
                let values = names.iter().map(|name| columns.find(name)).collect::<Result<Vec<_>>>()?;
                self.narrow(&relation, tags, &values, is_indexed)?
            }
            None => wide(tags, &self.wide_columns(&relation, &columns)?, &comments(table)?)?,
        };
        if series.is_empty() {
            declared.warnings.push("it has no tags or columns to serve yet".into());
        }
        store(&relation_key(name), &relation)?;
        for (path, series, Label { unit, description }) in series {
            let path = format!("{name}/{path}");
            bulkhead_sdk::label(&path, unit.as_deref(), description.as_deref());
            declared.entries.push((path, Entry::Series { table: name.into(), series }));
        }
        Ok(declared)
    }

    fn check(&self) -> Result<()> {
        let problem = match self {
            Self { key: None, tags: Some(_), .. } => {
                "it has `tags`, but no `key`; name the column that holds a tag's id"
            }
            Self { key: None, value: Some(_), .. } => {
                "it has `value`, but no `key`; name the column that holds the tag, or for a wide table write `columns`"
            }
            Self { value: Some(_), columns: Some(_), .. } => "it has both `value` and `columns`; remove one",
            Self { value: None, kind: Some(_), .. } => "it has `kind`, which is only for `value`; remove it",
            Self { value: Some(OneOrMore::More(names)), .. } if names.is_empty() => {
                "its `value` is empty; name a column"
            }
            _ => return Ok(()),
        };
        Err(Error::configuration(problem))
    }

    fn value_names(&self) -> Option<&[String]> {
        self.value.as_ref().map(|value| match value {
            OneOrMore::One(name) => std::slice::from_ref(name),
            OneOrMore::More(names) => names,
        })
    }

    /// All the columns that are used, unless that is all that the table has.
    fn named_columns(&self) -> Option<Vec<&String>> {
        let values = self.value_names().or(self.columns.as_deref())?;
        Some([&self.time].into_iter().chain(&self.key).chain(&self.quality).chain(values).collect())
    }

    fn wide_columns<'a>(&self, relation: &Relation, all: &'a Columns) -> Result<Vec<&'a Output>> {
        if let Some(names) = &self.columns {
            return names.iter().map(|name| all.find(name)).collect();
        }
        let key = relation.key.as_ref().map(|key| &key.name);
        let taken = [Some(&relation.axis.column.name), key, relation.quality.as_ref()];
        Ok(all.iter().filter(|column| !taken.contains(&Some(&column.field.name))).collect())
    }

    fn narrow(
        &self,
        relation: &Relation,
        tags: Vec<Tag>,
        values: &[&Output],
        is_indexed: bool,
    ) -> Result<Vec<(String, Series, Label)>> {
        let columns: Vec<_> = values.iter().map(|column| column.field.name.clone()).collect();
        let is_number = |kind| matches!(kind, Kind::Int | Kind::Long | Kind::Double);
        // A tag may move from an integer column to a floating-point one, and its history must then hold both.
        let has_mixed_numbers = values.iter().filter(|column| is_number(column.field.kind)).count() > 1;
        let in_use = keys::columns_in_use(relation, &columns, is_indexed)?;
        let series = |Tag { key, name, label }: Tag| {
            let column = values.get(key.as_ref().and_then(|key| in_use.get(key)).copied().unwrap_or(0));
            let own = column.map(|column| column.field.kind).filter(|&kind| !(has_mixed_numbers && is_number(kind)));
            let kind = self.kind.or(own).unwrap_or(Kind::Double);
            (name, Series { keys: Vec::from_iter(key), columns: columns.clone(), kind, skips_nulls: false }, label)
        };
        Ok(tags.into_iter().map(series).collect())
    }
}

fn comments(table: &str) -> Result<BTreeMap<String, String>> {
    match table.rsplit_once('.') {
        Some((schema, table)) => DB.comments(Some(schema), table),
        None => DB.comments(None, table),
    }
}

fn wide(
    tags: Vec<Tag>,
    columns: &[&Output],
    comments: &BTreeMap<String, String>,
) -> Result<Vec<(String, Series, Label)>> {
    if tags.len() * columns.len() > MAX_PATHS {
        return Err(Error::configuration(format!("it would have more than {MAX_PATHS} paths; choose fewer `columns`")));
    }
    let mut all = Vec::new();
    for Tag { key, name, label } in tags {
        for Output { field, .. } in columns {
            let path = if key.is_some() { format!("{name}/{}", field.name) } else { field.name.clone() };
            let (keys, columns) = (Vec::from_iter(key.clone()), vec![field.name.clone()]);
            // A tag's unit cannot be that of all its columns.
            let label =
                Label { unit: None, description: comments.get(&field.name).or(label.description.as_ref()).cloned() };
            all.push((path, Series { keys, columns, kind: field.kind, skips_nulls: true }, label));
        }
    }
    Ok(all)
}

/// The advice to create an index on the key and the time, unless there is one.
fn missing_index(relation: &Relation) -> Result<Option<String>> {
    let (key, time) = (relation.key.as_ref().map(|key| relation.quote(&key.name)), relation.axis.name());
    let columns: Vec<_> = key.as_deref().into_iter().chain([time.as_str()]).collect();
    let list = columns.join(", ");
    for direction in ["ASC", "DESC"] {
        let first = format!("SELECT {list} FROM {} ORDER BY {list} {direction} LIMIT 1", relation.name);
        if !Parameters::default().needs_sort(&first)? {
            return Ok(None);
        }
    }
    Ok(Some(advice::create_index(relation.axis.dialect, &relation.name, &columns)))
}
