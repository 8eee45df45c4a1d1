use super::Output;
use crate::Result;
use crate::model::{Field, Table, Value};
use crate::sys::{bindings::bulkhead::connector::sql, convert};

pub(super) struct Cursor(sql::Cursor);

pub(super) fn describe(database: &str, statement: &str) -> Result<Vec<Output>> {
    Ok(outputs(sql::describe(database, statement)?))
}

pub(super) fn dialect(database: &str) -> Result<String> {
    Ok(sql::dialect(database)?)
}

pub(super) fn needs_sort(database: &str, statement: &str, parameters: &[Value<'_>]) -> Result<bool> {
    let parameters: Vec<_> = parameters.iter().cloned().map(Into::into).collect();
    Ok(sql::needs_sort(database, statement, &parameters)?)
}

pub(super) fn comments(database: &str, schema: Option<&str>, table: &str) -> Result<Vec<(String, String)>> {
    Ok(sql::comments(database, schema, table)?)
}

pub(super) fn query(database: &str, statement: &str, parameters: &[Value<'_>]) -> Result<Cursor> {
    let parameters: Vec<_> = parameters.iter().cloned().map(Into::into).collect();
    Ok(Cursor(sql::query(database, statement, &parameters)?))
}

impl Cursor {
    pub(super) fn columns(&self) -> Vec<Output> {
        outputs(self.0.columns())
    }

    pub(super) fn fetch(&mut self) -> Result<Option<Table>> {
        self.0.fetch()?.map(convert::table).transpose()
    }
}

fn outputs(columns: Vec<sql::Output>) -> Vec<Output> {
    let output =
        |sql::Output { field, type_name }| Output { field: Field::new(field.name, field.kind.into()), type_name };
    columns.into_iter().map(output).collect()
}
