//! The `sql` interface.

use bulkhead_sql::{Error, Output, Rows};
use futures::TryStreamExt;
use generated::bulkhead::connector::sql;
use wasmtime::component::{HasSelf, Linker, Resource};

use super::Sql;
use crate::bindings::{self, wit};
use crate::capability::import::{Answer, Import};
use crate::guest::{Caller, Guest};
use crate::transcript::Question;

#[allow(clippy::all, clippy::restriction, unreachable_pub, reason = "generated")]
mod generated {
    wasmtime::component::bindgen!({
        path: "../../wit",
        inline: "package bulkhead:host;
            world database {
                import bulkhead:connector/sql@0.1.0;
            }",
        imports: { default: async | trappable },
        additional_derives: [serde::Deserialize, serde::Serialize],
        with: {
            "bulkhead:connector/types": crate::bindings::imports::types,
            "bulkhead:connector/sql.cursor": super::Cursor,
        },
    });
}

/// Each open cursor keeps a connection from the connector's other calls.
const MAX_CURSORS: usize = 4;

/// The cursors that an instance holds.
#[derive(Default)]
struct OpenCursors(usize);

/// What one call or callback has fetched.
#[derive(Default)]
struct FetchedBytes(u64);

/// A running statement.
#[allow(unreachable_pub, reason = "the generated bindings export it")]
pub struct Cursor {
    /// Such as `sql.db`.
    need: String,
    columns: Vec<sql::Output>,
    /// `None` in a replay.
    rows: Option<Rows>,
    question: Question,
    /// Once set, it answers every fetch, so that a broken result never looks like a whole one.
    failure: Option<wit::Error>,
}

pub(super) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    sql::add_to_linker::<_, HasSelf<Guest>>(linker, |guest| guest)
}

/// Says whose fault an error is, and records it if it is a denial.
fn blame(caller: &Caller, need: &str, error: Error) -> wit::Error {
    match error {
        Error::Denied(rule) => caller.deny(need, &rule),
        Error::Unsuited(problem) => wit::Error::Configuration(format!("{need}: {problem}")),
        Error::Source(problem) | Error::Unreachable(problem) => wit::Error::Source(format!("{need}: {problem}")),
        Error::Parameter(problem) => {
            tracing::debug!(need, problem, "a parameter does not fit its statement");
            wit::Error::NotServed
        }
    }
}

impl Guest {
    /// Counts what comes against the call's budget, which is what ends an endless result.
    async fn fetch_chunk(&mut self, handle: &Resource<Cursor>) -> Answer<Option<Vec<wit::Column>>> {
        let limit = self.limits().result;
        let Ok(Cursor { need, rows: Some(rows), .. }) = self.table.get_mut(handle) else { return Ok(None) };
        let _wait = self.caller.upstream.wait_on(need);
        self.caller.record_mode.count_request(need)?;
        let chunk = rows.chunks.try_next().await.map_err(|error| blame(&self.caller, need, error))?;
        let Some(chunk) = chunk else { return Ok(None) };
        let FetchedBytes(fetched) = self.call_state.get();
        *fetched += chunk.memory_size() as u64;
        if *fetched > limit.as_u64() {
            let advice = "ask for a shorter window, or raise limits.result";
            return Err(wit::Error::Configuration(format!("{need} sent more than {limit} of rows; {advice}")));
        }
        Ok(Some(bindings::columns(chunk)))
    }
}

impl sql::Host for Guest {
    async fn describe(&mut self, name: String, statement: String) -> wasmtime::Result<Answer<Vec<sql::Output>>> {
        let (caller, deadline) = (&self.caller, self.deadline());
        let real = async |import: Import<Sql>| {
            let columns = import.granted.0.describe(statement.clone(), deadline).await;
            Ok(outputs(&columns.map_err(|error| blame(caller, &import.need, error))?))
        };
        Ok(caller.read(&name, ("sql", &name, &statement), real).await)
    }

    async fn dialect(&mut self, name: String) -> wasmtime::Result<Answer<String>> {
        let real = async |import: Import<Sql>| Ok(import.granted.0.dialect().into());
        Ok(self.caller.read(&name, ("sql dialect", &name), real).await)
    }

    async fn needs_sort(
        &mut self,
        name: String,
        statement: String,
        parameters: Vec<wit::Scalar>,
    ) -> wasmtime::Result<Answer<bool>> {
        let (caller, deadline) = (&self.caller, self.deadline());
        let real = async |import: Import<Sql>| {
            let parameters = parameters.iter().cloned().map(Into::into).collect();
            let sorts = import.granted.0.needs_sort(statement.clone(), parameters, deadline).await;
            sorts.map_err(|error| blame(caller, &import.need, error))
        };
        Ok(caller.read(&name, ("sql plan", &name, &statement, &parameters), real).await)
    }

    async fn comments(
        &mut self,
        name: String,
        schema: Option<String>,
        table: String,
    ) -> wasmtime::Result<Answer<Vec<(String, String)>>> {
        let (caller, deadline) = (&self.caller, self.deadline());
        let real = async |import: Import<Sql>| {
            let comments = import.granted.0.comments(schema.clone(), table.clone(), deadline).await;
            comments.map_err(|error| blame(caller, &import.need, error))
        };
        Ok(caller.read(&name, ("sql comments", &name, &schema, &table), real).await)
    }

    async fn query(
        &mut self,
        name: String,
        statement: String,
        parameters: Vec<wit::Scalar>,
    ) -> wasmtime::Result<Answer<Resource<Cursor>>> {
        let open_cursors = self.instance_state.get::<OpenCursors>().0;
        let (caller, deadline) = (&self.caller, self.deadline());
        let question = ("sql", &name, &statement, &parameters);
        let mut rows = None;
        let real = async |import: Import<Sql>| {
            if open_cursors >= MAX_CURSORS {
                let rule = format!("an instance may hold {MAX_CURSORS} cursors; drop one first");
                return Err(caller.deny(&import.need, &rule));
            }
            let parameters = parameters.iter().cloned().map(Into::into).collect();
            let started = import.granted.0.query(statement.clone(), parameters, deadline).await;
            let started = started.map_err(|error| blame(caller, &import.need, error))?;
            Ok(outputs(&rows.insert(started).columns))
        };
        let columns = match caller.read(&name, question, real).await {
            Ok(columns) => columns,
            Err(error) => return Ok(Err(error)),
        };
        let question = caller.record_mode.ask(question);
        self.instance_state.get::<OpenCursors>().0 += 1;
        Ok(Ok(self.table.push(Cursor { need: format!("sql.{name}"), columns, rows, question, failure: None })?))
    }
}

impl sql::HostCursor for Guest {
    async fn columns(&mut self, cursor: Resource<Cursor>) -> wasmtime::Result<Vec<sql::Output>> {
        Ok(self.table.get(&cursor)?.columns.clone())
    }

    async fn fetch(&mut self, handle: Resource<Cursor>) -> wasmtime::Result<Answer<Option<Vec<wit::Column>>>> {
        let cursor = self.table.get_mut(&handle)?;
        if let Some(failure) = &cursor.failure {
            return Ok(Err(failure.clone()));
        }
        let answer = cursor.question.then("rows").answer(self.fetch_chunk(&handle)).await;
        self.table.get_mut(&handle)?.failure = answer.as_ref().err().cloned();
        Ok(answer)
    }

    async fn drop(&mut self, cursor: Resource<Cursor>) -> wasmtime::Result<()> {
        self.table.delete(cursor)?;
        self.instance_state.get::<OpenCursors>().0 -= 1;
        Ok(())
    }
}

fn outputs(columns: &[Output]) -> Vec<sql::Output> {
    let output = |Output { field, type_name }: &Output| sql::Output {
        field: wit::Field { name: field.name.clone(), kind: field.kind.into() },
        type_name: type_name.clone(),
    };
    columns.iter().map(output).collect()
}
