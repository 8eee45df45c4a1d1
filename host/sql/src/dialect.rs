//! What differs from one kind of database to the next.
//!
//! The pool, deadlines, cancellation, the grant's lists and the care of the password are the same for all. A new kind
//! implements these traits in a folder of its own, as `postgres` does, and gets a line in the two functions here.

use std::borrow::Cow;
use std::path::Path;

use async_trait::async_trait;
use bulkhead_model::Value;
use sqlparser::tokenizer::Token;
use tokio::time::Instant;

use crate::client::Results;
use crate::mysql::{self, MySql};
use crate::policy::Policy;
use crate::postgres::{self, Postgres};
use crate::target::Password;
use crate::{Error, Grant, Target};

/// Reads the grant's secrets and certificates, without connecting.
pub(crate) fn for_grant(grant: &Grant, base_dir: &Path) -> anyhow::Result<Box<dyn Dialect>> {
    if mysql::is_named_by(&grant.url.read(base_dir)?) {
        return Ok(Box::new(MySql::new(grant, base_dir)?));
    }
    Ok(Box::new(Postgres::new(grant, base_dir)?))
}

/// Reads only the connection string, since an auditor need not have access to the keys.
pub(crate) fn target(grant: &Grant, base_dir: &Path) -> anyhow::Result<Target> {
    if mysql::is_named_by(&grant.url.read(base_dir)?) {
        return Ok(mysql::Address::read(grant, base_dir)?.target);
    }
    Ok(postgres::read_url(&grant.url, &grant.tls, base_dir)?.1)
}

/// One server of one kind.
#[async_trait]
pub(crate) trait Dialect: Send + Sync {
    fn syntax(&self) -> &'static dyn Syntax;

    fn target(&self) -> &Target;

    fn password(&self) -> &Password;

    /// Logs in, and refuses a role that has more rights than the grant admits.
    async fn connect(&self) -> Result<Box<dyn Connection>, Error>;
}

/// How a kind of server reads a statement.
pub(crate) trait Syntax: Sync {
    /// As guests are told it.
    fn name(&self) -> &'static str;

    fn grammar(&self) -> &dyn sqlparser::dialect::Dialect;

    /// The statement in a form that the parser is sure to split as the server does. Gives the rule that it breaks.
    fn for_parser<'a>(&self, sql: &'a str) -> Result<Cow<'a, str>, String>;

    /// Whether this cell of a query plan says that rows are sorted.
    fn shows_sort(&self, plan_cell: &str) -> bool;

    /// Any text as the name of a table or column.
    fn quote(&self, name: &str) -> String;

    /// The host's own statement for the name and comment of a table's columns. `$1` is the schema or null, and `$2` the table.
    fn comments(&self) -> &'static str;

    /// A name as the catalog spells it.
    fn spelling(&self, name: &str, quote: Option<char>) -> String;

    /// Applies the rules that only this kind needs to a statement without its white space. Gives the rule that it breaks.
    fn check_tokens(&self, tokens: &[&Token], policy: &Policy) -> Result<Reuse, String>;
}

/// Whether a connection may serve another call after a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reuse {
    AfterReset,
    Never,
}

/// What to do with a statement.
pub(crate) enum Action {
    /// Give its columns.
    Describe,
    /// Give its columns and rows, for these parameters.
    Run(Vec<Value<'static>>),
    /// Give the server's plan for these parameters, as rows.
    Explain(Vec<Value<'static>>),
}

impl Action {
    /// `None` if nothing is to be run.
    pub(crate) fn parameters(&self) -> Option<&[Value<'static>]> {
        match self {
            Self::Describe => None,
            Self::Run(parameters) | Self::Explain(parameters) => Some(parameters),
        }
    }
}

/// Dropping it closes the socket at once.
#[async_trait]
pub(crate) trait Connection: Send + Sync {
    /// Starts a read-only transaction, in which the server itself stops a statement that runs past `deadline`.
    async fn begin(&mut self, deadline: Instant) -> Result<(), Error>;

    /// Sends columns to `results`, and then any rows.
    async fn execute(&mut self, sql: &str, action: &Action, results: &Results<'_>) -> Result<(), Error>;

    /// Whether the server still answers. It sends no statement.
    async fn ping(&mut self) -> bool;

    /// Rolls back, and says whether the connection is now as good as new.
    async fn reset(&mut self) -> bool;

    /// Asks the server to stop the running statement. Closing the socket would not, until it next sent a row.
    async fn cancel(&mut self);
}
