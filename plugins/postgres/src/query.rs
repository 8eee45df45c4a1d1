//! A query of the settings, and what `describe` learns about it.

use bulkhead_sdk::model::{Binding, BindingPath};
use bulkhead_sdk::{index, prelude::*, sql::Output};
use serde::{Deserialize, Serialize};

use crate::{DB, placeholders};

/// `settings.queries.PATH`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Definition {
    /// `@Name` stands for the path's `[Name]`.
    sql: String,
    /// Left out for a rowset.
    time_axis: Option<String>,
}

/// Kept in the index, so that a range call need not ask the server for columns.
#[derive(Serialize, Deserialize)]
pub(crate) struct Query {
    pub(crate) sql: String,
    /// The path parameters that `$1`, `$2` and so on stand for.
    pub(crate) parameters: Vec<String>,
    pub(crate) columns: Vec<Output>,
    time_axis: Option<String>,
}

impl Query {
    /// Finds a query's columns, keeps it for range calls, and gives its entry in the catalog.
    pub(crate) fn declare(path: &str, definition: &Definition) -> Result<Binding> {
        let (binding, offered) = if path.split('/').any(|segment| segment.starts_with('[')) {
            let template: bulkhead_sdk::model::Template = path.parse()?;
            let offered = template.parameters().map(String::from).collect();
            (BindingPath::Template(template), offered)
        } else {
            (BindingPath::Concrete(path.into()), Vec::new())
        };
        let (sql, parameters) = placeholders::number(&definition.sql, &offered)?;
        let query = Self { columns: DB.describe(&sql)?, sql, parameters, time_axis: definition.time_axis.clone() };
        let fields = query.columns.iter().map(|column| column.field.clone()).collect();
        let schema = Schema { fields, time_axis: query.time_axis.clone() };
        schema.validate().map_err(|problem| Error::configuration(format!("{problem} (its columns are {schema})")))?;
        index::put(path, &serde_json::to_vec(&query).map_err(Error::plugin)?)?;
        Ok(Binding::new(binding, schema))
    }

    pub(crate) fn recall(path: &str) -> Result<Self> {
        serde_json::from_slice(&index::get(path)?.ok_or(Error::NotServed)?).map_err(Error::plugin)
    }

    pub(crate) fn column(&self, name: &str) -> Option<&Output> {
        self.columns.iter().find(|column| column.field.name == name)
    }

    pub(crate) fn axis(&self) -> Option<&Output> {
        self.column(self.time_axis.as_ref()?)
    }
}
