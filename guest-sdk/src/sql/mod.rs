//! Read-only SQL on a PostgreSQL, MySQL or MariaDB database that the operator granted.
//!
//! ```
//! use bulkhead_sdk::{prelude::*, sql::Database, testing::Harness};
//!
//! #[derive(serde::Deserialize)]
//! struct Fleet {}
//!
//! const DB: Database = Database::granted("db");
//! const STOPS: &str = "SELECT place FROM stop WHERE truck = $1";
//!
//! impl Connector for Fleet {
//!     fn describe(&self, catalog: &mut Catalog) -> Result<()> {
//!         let fields = DB.describe(STOPS)?.into_iter().map(|column| column.field).collect();
//!         catalog.template("Stops/[Truck]", Schema { fields, time_axis: None })?;
//!         Ok(())
//!     }
//!
//!     fn get_range(&self, request: &Request, reply: &mut Reply) -> Result<()> {
//!         for chunk in DB.query(STOPS, &[request.target.parameter("Truck")?.into()])? {
//!             reply.write(chunk?);
//!         }
//!         Ok(())
//!     }
//! }
//!
//! let stops = Table::new(vec![Column::new("place", vec!["Graz".to_owned()])])?;
//! let mut harness = Harness::<Fleet>::new("{}").with_sql("db", move |_statement, _parameters| Ok(stops.clone()));
//! harness.describe()?;
//! assert_eq!(harness.get_range("Stops/17", Window::ALL)?.len(), 1);
//! # Ok::<(), Error>(())
//! ```

#[cfg_attr(target_arch = "wasm32", path = "wasm.rs")]
#[cfg_attr(not(target_arch = "wasm32"), path = "native.rs")]
mod sys;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use sys::StandIn;

use crate::model::{Field, Table, Value};
use crate::{Error, Result};

/// A granted database. Each statement must be a single query, and runs in a read-only transaction of its own.
#[derive(Clone, Copy, Debug)]
pub struct Database<'a>(&'a str);

/// Which SQL a server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Dialect {
    /// PostgreSQL's.
    #[default]
    Postgres,
    /// MySQL's and MariaDB's. A statement may hold no comment.
    MySql,
}

impl Dialect {
    /// Any text as the name of a table or column.
    ///
    /// ```
    /// # use bulkhead_sdk::sql::Dialect;
    /// assert_eq!(Dialect::MySql.quote("a`; DROP"), "`a``; DROP`");
    /// ```
    pub fn quote(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::MySql => format!("`{}`", name.replace('`', "``")),
        }
    }
}

/// One column of a statement's result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Output {
    /// Its name and kind.
    pub field: Field,
    /// What the server calls its type, such as `timestamptz` or `numeric`.
    pub type_name: String,
}

/// A running statement, which yields its rows a few thousand at a time. Dropping it before its end cancels it.
pub struct Cursor {
    host: sys::Cursor,
    failed: bool,
}

impl<'a> Database<'a> {
    /// The database granted for the need `sql.NAME` of the manifest.
    pub const fn granted(name: &'a str) -> Self {
        Self(name)
    }

    /// Which SQL it speaks. The server is not asked.
    pub fn dialect(self) -> Result<Dialect> {
        match sys::dialect(self.0)?.as_str() {
            "postgresql" => Ok(Dialect::Postgres),
            "mysql" => Ok(Dialect::MySql),
            other => Err(Error::configuration(format!("this plugin was built before there was {other}; upgrade it"))),
        }
    }

    /// Whether the server would have to sort rows for `statement`, because no index has them in order. It is not run.
    pub fn needs_sort(self, statement: &str, parameters: &[Value<'_>]) -> Result<bool> {
        sys::needs_sort(self.0, statement, parameters)
    }

    /// By the column's name, the comments on a table that the grant lets the connector read.
    pub fn comments(self, schema: Option<&str>, table: &str) -> Result<BTreeMap<String, String>> {
        sys::comments(self.0, schema, table).map(BTreeMap::from_iter)
    }

    /// The columns that `statement` would give. It is not run.
    pub fn describe(self, statement: &str) -> Result<Vec<Output>> {
        sys::describe(self.0, statement)
    }

    /// Runs `statement` with `parameters` for `$1`, `$2` and so on.
    ///
    /// The server reads each parameter as the type that its place calls for, so the text `17` serves for an integer.
    /// If it cannot, as with the `abc` of a path `Truck/abc`, the error is [`NotServed`](crate::Error::NotServed).
    pub fn query(self, statement: &str, parameters: &[Value<'_>]) -> Result<Cursor> {
        Ok(Cursor { host: sys::query(self.0, statement, parameters)?, failed: false })
    }
}

impl Cursor {
    /// What every chunk holds.
    pub fn columns(&self) -> Vec<Output> {
        self.host.columns()
    }
}

impl Iterator for Cursor {
    type Item = Result<Table>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.failed {
            return None;
        }
        self.host.fetch().inspect_err(|_| self.failed = true).transpose()
    }
}
