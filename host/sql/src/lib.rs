//! Read-only SQL on PostgreSQL, MySQL and MariaDB, with a pool that the host owns.
//!
//! Two independent things keep a statement from writing. The policy lets only a single query through, and the server
//! runs it in a `READ ONLY` transaction that is always rolled back.
//!
//! No error, row or `Debug` output of this crate holds the password.

mod chunker;
mod client;
mod dialect;
mod error;
mod grant;
mod mysql;
mod policy;
mod pool;
pub mod postgres;
mod target;
#[cfg(test)]
mod tests;

use async_trait::async_trait;
use bulkhead_model::{Field, Table, Value};
pub use client::Client;
pub use error::Error;
use futures::stream::BoxStream;
pub use grant::Grant;
pub use target::Target;
use tokio::time::Instant;

/// Turns statements into rows. Dropping a future or a stream of this trait stops its statement.
#[async_trait]
pub trait Backend: Send + Sync {
    /// Which SQL the server speaks: `postgresql` or `mysql`.
    fn dialect(&self) -> &'static str;

    /// The columns that `sql` would give. It is not run.
    async fn describe(&self, sql: String, deadline: Instant) -> Result<Vec<Output>, Error>;

    /// Runs `sql` with `parameters` for `$1`, `$2` and so on. The deadline covers the reading of its rows too.
    async fn query(&self, sql: String, parameters: Vec<Value<'static>>, deadline: Instant) -> Result<Rows, Error>;

    /// Whether the server would have to sort rows for `sql`, because no index has them in order. It is not run.
    async fn needs_sort(&self, sql: String, parameters: Vec<Value<'static>>, deadline: Instant) -> Result<bool, Error>;

    /// The name and the comment of each of a table's columns that has one.
    async fn comments(
        &self,
        schema: Option<String>,
        table: String,
        deadline: Instant,
    ) -> Result<Vec<(String, String)>, Error>;

    /// Finds out whether statements can run, without sending one. Only [`Error::Unreachable`] means that the
    /// server is down: a ping also fails when other statements hold every connection until `deadline`.
    async fn ping(&self, deadline: Instant) -> Result<(), Error>;
}

/// One column of a statement's result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    /// Its name, and the kind that its cells are turned into.
    pub field: Field,
    /// What the server calls its type, such as `timestamptz`.
    pub type_name: String,
}

/// The result of a running statement.
pub struct Rows {
    /// What every chunk holds.
    pub columns: Vec<Output>,
    /// Either all the rows, or some of them and then an error.
    pub chunks: BoxStream<'static, Result<Table, Error>>,
}
