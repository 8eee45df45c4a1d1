use std::{collections::BTreeMap, rc::Rc};

use super::Output;
use crate::model::{Column, Kind, Table, Value};
use crate::{Connector, Error, Result, sys::CURRENT, testing::Harness};

type Answer = Rc<dyn Fn(&str, &[Value<'_>]) -> Result<Table>>;

/// What the harness holds in the host's place.
#[derive(Default)]
pub(crate) struct StandIn(BTreeMap<String, Answer>);

impl<C: Connector> Harness<C> {
    /// Grants a stand-in for the need `sql.NAME`. `answer` gets each statement with its parameters, and gives its rows.
    ///
    /// A statement that is only described comes without parameters, and its columns are those of the answer, each
    /// with the usual PostgreSQL type for its kind. No statement needs a sort, and the host's rules for statements are not checked.
    pub fn with_sql(mut self, name: &str, answer: impl Fn(&str, &[Value<'_>]) -> Result<Table> + 'static) -> Self {
        self.host.sql.0.insert(name.into(), Rc::new(answer));
        self
    }
}

pub(super) struct Cursor {
    columns: Vec<Output>,
    rows: Option<Table>,
}

pub(super) fn describe(database: &str, statement: &str) -> Result<Vec<Output>> {
    Ok(query(database, statement, &[])?.columns)
}

pub(super) fn dialect(_database: &str) -> Result<String> {
    Ok("postgresql".into())
}

pub(super) fn needs_sort(_database: &str, _statement: &str, _parameters: &[Value<'_>]) -> Result<bool> {
    Ok(false)
}

pub(super) fn comments(_database: &str, _schema: Option<&str>, _table: &str) -> Result<Vec<(String, String)>> {
    Ok(Vec::new())
}

pub(super) fn query(database: &str, statement: &str, parameters: &[Value<'_>]) -> Result<Cursor> {
    let answer = CURRENT.with_borrow(|host| host.sql.0.get(database).cloned());
    let answer = answer.ok_or_else(|| Error::plugin(format!("sql.{database} is not granted; call `with_sql`")))?;
    let rows = answer(statement, parameters)?;
    Ok(Cursor {
        columns: rows.columns().iter().map(output).collect(),
        rows: Some(rows).filter(|rows| !rows.is_empty()),
    })
}

impl Cursor {
    pub(super) fn columns(&self) -> Vec<Output> {
        self.columns.clone()
    }

    pub(super) fn fetch(&mut self) -> Result<Option<Table>> {
        Ok(self.rows.take())
    }
}

fn output(column: &Column) -> Output {
    let type_name = match column.values.kind() {
        Kind::DateTime => "timestamptz",
        Kind::Double => "float8",
        Kind::Int => "int4",
        Kind::Long => "int8",
        Kind::Bool => "bool",
        Kind::String => "text",
        Kind::Guid => "uuid",
    };
    Output { field: column.field(), type_name: type_name.into() }
}
