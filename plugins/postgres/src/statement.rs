use bulkhead_sdk::sql::{Cursor, Output};
use bulkhead_sdk::{Result, model::Kind, model::Value};

use crate::DB;

/// SQL with its parameters.
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) parameters: Parameters,
}

impl Statement {
    pub(crate) fn run(&self) -> Result<Cursor> {
        DB.query(&self.sql, &self.parameters.0)
    }
}

/// The only way for a value to get into a statement.
#[derive(Clone, Default)]
pub(crate) struct Parameters(Vec<Value<'static>>);

impl Parameters {
    /// Gives the placeholder that stands for `value`.
    pub(crate) fn bind(&mut self, value: impl Into<Value<'static>>) -> String {
        self.0.push(value.into());
        format!("${}", self.0.len())
    }
}

/// The column's name, quoted.
pub(crate) fn name(column: &Output) -> String {
    format!("\"{}\"", column.field.name.replace('"', "\"\""))
}

/// The column as its cells reach Atlas: a `numeric` rounded to a double, and text that compares byte by byte.
pub(crate) fn as_served(column: &Output) -> String {
    match (column.field.kind, column.type_name.as_str()) {
        (Kind::Double, "numeric") => format!("{}::float8", name(column)),
        (Kind::String, _) => format!("{}::text COLLATE \"C\"", name(column)),
        _ => name(column),
    }
}

/// Whether the server compares this column's cells as numbers, NaN apart, in the same way as Atlas.
pub(crate) fn is_float(column: &Output) -> bool {
    column.field.kind == Kind::Double && column.type_name != "interval"
}
