//! Serves named PostgreSQL queries as time series and rowsets.
//!
//! The operator's query becomes a subquery, and the window, filters, sort, skip and limit are written around it.

mod filter;
mod placeholders;
mod plan;
mod query;
mod statement;
#[cfg(test)]
mod tests;
mod ties;

use std::{collections::BTreeMap, time::Duration};

use bulkhead_sdk::{prelude::*, sql::Database};

use crate::plan::{Order, Plan};
use crate::query::{Definition, Query};
use crate::ties::Ties;

const DB: Database = Database::granted("db");
/// How long a new or altered table may go unnoticed.
const REFRESH: Duration = Duration::from_secs(60);

/// The connector, and its settings.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Postgres {
    /// By the path or template that each serves.
    queries: BTreeMap<String, Definition>,
}

impl Connector for Postgres {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        if self.queries.is_empty() {
            return Err(Error::configuration("settings.queries is empty; add a query"));
        }
        let mut problems = Vec::new();
        for (path, definition) in &self.queries {
            match Query::declare(path, definition) {
                Ok(binding) => catalog.bindings.push(binding),
                // Failing keeps the last catalog, where going on would withdraw every path during an outage.
                Err(outage @ Error::Source(_)) => return Err(outage),
                Err(problem) => problems.push(format!("the query {path:?} is not served: {problem}")),
            }
        }
        if catalog.bindings.is_empty() {
            return Err(Error::configuration(problems.join("; ")));
        }
        problems.into_iter().for_each(|problem| catalog.note(Severity::Error, problem));
        catalog.refresh = Some(REFRESH);
        Ok(())
    }

    fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
        let query = Query::recall(&request.target.binding)?;
        let plan = Plan::new(&query, request)?;
        let mut chunks = plan.statement().run()?;
        if chunks.columns() != query.columns {
            let path = &request.target.binding;
            return Err(Error::source(format!("sql.db: the columns of {path:?} have changed since it was described")));
        }
        if let Order::Time(axis) = plan.order {
            let mut ties = Ties::new(&axis.field.name);
            chunks.try_for_each(|chunk| ties.push(chunk?, reply))?;
            ties.finish(reply);
        } else {
            chunks.try_for_each(|chunk| chunk.map(|chunk| reply.write(chunk)))?;
        }
        reply.applied = plan.applied;
        Ok(())
    }
}

bulkhead_sdk::export!(Postgres);
