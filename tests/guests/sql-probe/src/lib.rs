//! Runs the SQL in its path on a number of cursors at once, and serves all that the host told it as one text.

use bulkhead_sdk::{prelude::*, sql::Database};

const OUTCOME: Layout<(String,)> = Layout::rowset(["Outcome"]);

#[derive(serde::Deserialize)]
struct Probe {}

impl Connector for Probe {
    fn describe(&self, catalog: &mut Catalog) -> Result<()> {
        catalog.template("[Database]/[Cursors]/[Statement:path]", OUTCOME)?;
        Ok(())
    }

    fn get_range(&self, Request { target, .. }: &Request, reply: &mut Reply) -> Result<()> {
        let (database, statement) = (Database::granted(target.parameter("Database")?), target.parameter("Statement")?);
        let count: usize = target.parameter("Cursors")?.parse().map_err(Error::plugin)?;
        let cursors: Result<Vec<_>> = (0..count).map(|_| database.query(statement, &[])).collect();
        let chunks: Result<Vec<_>> = cursors.and_then(|cursors| cursors.into_iter().flatten().collect());
        reply.rows(OUTCOME).push((format!("{chunks:?}"),));
        Ok(())
    }
}

bulkhead_sdk::export!(Probe);
