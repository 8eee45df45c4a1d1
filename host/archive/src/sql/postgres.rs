//! An archive as one schema of a PostgreSQL database.

use std::collections::HashMap;
use std::error::Error as StdError;
use std::path::Path;
use std::pin::pin;
use std::time::Duration;

use bulkhead_net::{SecretSource, TlsConfig};
use bulkhead_sql::postgres::{self, Connector};
use bytes::BytesMut;
use futures::TryStreamExt;
use tokio::runtime::Handle;
use tokio_postgres::Statement;
use tokio_postgres::error::{Severity, SqlState};
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use super::{Access, Connection, LOCK_TIMEOUT, Row};
use crate::cell::Cell;
use crate::error::{ConfigKey, Result};
use crate::{Error, Lease, lease::FENCED};

/// Above the widest row that can be written: 256 texts of 64 KiB.
const MAX_ROW_MIB: u8 = 32;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
/// The first half of our advisory locks' keys: "Bulk". The second is the schema's id, or 0 while one is created.
const LOCK_SPACE: i32 = 0x4275_6c6b;

/// Where to connect.
pub(crate) struct Server {
    connector: Connector,
    schema: String,
    /// What each write must show that it holds.
    lease: Option<Lease>,
}

impl Server {
    pub(super) fn new(
        archive: &str,
        url: &SecretSource,
        tls: &TlsConfig,
        base_dir: &Path,
        lease: Option<Lease>,
    ) -> Result<Self> {
        let connector = Connector::new(url, tls, base_dir);
        let connector = connector.map_err(|error| ConfigKey::of(archive).at(error.key).error(error.to_string()))?;
        Ok(Self { connector: connector.for_writing(), schema: format!("bulkhead_{archive}"), lease })
    }

    pub(super) fn connect(&self) -> Result<Postgres> {
        let connection = Handle::current().block_on(self.connector.connect(MAX_ROW_MIB));
        let connection = connection.map_err(|error| Error::Unavailable(error.to_string()))?;
        let mut postgres = Postgres { connection, statements: HashMap::new(), lease: self.lease.clone() };

        // Every query is written for a primary key, which the planner would pass over while a table has no statistics.
        // The idle timeout frees the lock of a host that vanished in the middle of a write.
        let (schema, patience) = (&self.schema, LOCK_TIMEOUT.as_millis());
        postgres.script(&format!(
            r#"SET search_path = "{schema}"; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
            SET lock_timeout = {patience}; SET idle_in_transaction_session_timeout = {patience};
            DO $$ BEGIN
                IF current_schema() IS NULL THEN
                    PERFORM pg_advisory_xact_lock({LOCK_SPACE}, 0);
                    CREATE SCHEMA IF NOT EXISTS "{schema}";
                END IF;
            END $$"#
        ))?;
        Ok(postgres)
    }
}

pub(super) struct Postgres {
    connection: postgres::Connection,
    statements: HashMap<String, Statement>,
    lease: Option<Lease>,
}

impl Postgres {
    fn fence(&self) -> Result<String> {
        let Some(lease) = &self.lease else { return Ok(String::new()) };
        Ok(lease.tenure().ok_or(Error::Fenced)?.fence())
    }

    fn prepare(&mut self, sql: &str) -> Result<Statement> {
        if let Some(statement) = self.statements.get(sql) {
            return Ok(statement.clone());
        }
        let parts = sql.split('?').enumerate();
        let numbered: String =
            parts.map(|(n, part)| if n == 0 { part.into() } else { format!("${n}{part}") }).collect();
        let statement = wait(ANSWER_TIMEOUT, self.connection.client.prepare(&numbered))?;
        self.statements.insert(sql.into(), statement.clone());
        Ok(statement)
    }
}

impl Connection for Postgres {
    fn begin(&mut self, access: Access) -> Result<()> {
        match access {
            Access::Read => self.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"),
            // A snapshot for the whole transaction would be taken before the lock is won.
            Access::Write => {
                let fence = self.fence()?;
                self.script(&format!(
                    "BEGIN ISOLATION LEVEL READ COMMITTED; {fence}
                    SELECT pg_advisory_xact_lock({LOCK_SPACE}, oid::int)
                    FROM pg_namespace WHERE nspname = current_schema()"
                ))
            }
        }
    }

    fn rollback(&mut self) -> Result<()> {
        self.script("ROLLBACK")
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        wait(ANSWER_TIMEOUT, self.connection.client.batch_execute(sql))
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        let statement = self.prepare(sql)?;
        Ok(wait(ANSWER_TIMEOUT, self.connection.client.execute_raw(&statement, parameters))? as i64)
    }

    fn query(&mut self, sql: &str, parameters: &[Cell<'_>], each: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()> {
        let statement = self.prepare(sql)?;
        wait(ANSWER_TIMEOUT, async {
            let mut cells = vec![Cell::Null; statement.columns().len()];
            let mut rows = pin!(self.connection.client.query_raw(&statement, parameters).await?);
            while let Some(row) = rows.try_next().await? {
                for (index, cell) in cells.iter_mut().enumerate() {
                    *cell = row.try_get::<_, Option<Cell<'static>>>(index)?.unwrap_or(Cell::Null);
                }
                each(&cells)?;
            }
            Ok::<_, Error>(())
        })
    }

    fn tables(&self) -> &'static str {
        "SELECT tablename AS name FROM pg_tables WHERE schemaname = current_schema()"
    }

    fn size(&self) -> &'static str {
        "SELECT SUM(pg_total_relation_size(oid))::bigint FROM pg_class
        WHERE relkind = 'r' AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())"
    }

    fn clustered(&self) -> &'static str {
        ""
    }
}

/// Blocks this thread, which is one of tokio's blocking ones, while the runtime drives the socket.
fn wait<T, E: Into<Error>>(limit: Duration, work: impl Future<Output = std::result::Result<T, E>>) -> Result<T> {
    let outcome = Handle::current().block_on(tokio::time::timeout(limit, work));
    outcome.map_err(|_| Error::Unavailable(format!("no answer in {limit:?}")))?.map_err(Into::into)
}

type Converted<T> = std::result::Result<T, Box<dyn StdError + Sync + Send>>;

impl ToSql for Cell<'_> {
    fn to_sql(&self, ty: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(ty, out),
            Self::Real(number) => number.to_sql_checked(ty, out),
            Self::Text(text) => text.to_sql_checked(ty, out),
            Self::Blob(bytes) => bytes.to_sql_checked(ty, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Cell<'static> {
    fn from_sql(ty: &Type, raw: &[u8]) -> Converted<Self> {
        Ok(match *ty {
            Type::INT8 => Self::Int(i64::from_sql(ty, raw)?),
            Type::FLOAT8 => Self::real(f64::from_sql(ty, raw)?),
            Type::TEXT => Self::Text(String::from_sql(ty, raw)?.into()),
            _ => Self::Blob(raw.to_vec().into()),
        })
    }

    fn accepts(ty: &Type) -> bool {
        matches!(*ty, Type::INT8 | Type::FLOAT8 | Type::TEXT | Type::BYTEA)
    }
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let severity = error.as_db_error().and_then(|error| error.parsed_severity());
        let session_over = error.is_closed()
            || matches!(severity, Some(Severity::Fatal | Severity::Panic))
            || error.source().is_some_and(|cause| cause.is::<std::io::Error>());
        match error.code() {
            Some(&SqlState::DISK_FULL) => Self::Full(describe(&error)),
            Some(&SqlState::LOCK_NOT_AVAILABLE) => Self::Busy,
            Some(code) if code.code() == FENCED => Self::Fenced,
            _ if session_over => Self::Unavailable(describe(&error)),
            _ => Self::Storage(describe(&error)),
        }
    }
}
