//! An archive as one SQLite file.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{ErrorCode, ToSql, ffi, params_from_iter};

use super::{Access, Connection, LOCK_TIMEOUT, Row};
use crate::Error;
use crate::cell::{Cell, damaged};
use crate::error::Result;

/// In WAL mode, only `synchronous = FULL` makes a commit outlast a power cut.
const SETTINGS: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA journal_size_limit = 67108864;
    PRAGMA cache_size = -16384;";

pub(super) struct Sqlite(rusqlite::Connection);

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let cannot_open =
            |cause: String| Error::Storage(format!("cannot open {} ({cause}); check the state folder", path.display()));
        path.parent().map(fs::create_dir_all).transpose().map_err(|error| cannot_open(error.to_string()))?;
        let connection = rusqlite::Connection::open(path).map_err(|error| cannot_open(error.to_string()))?;
        connection.busy_timeout(LOCK_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(64);
        let began = Instant::now();
        loop {
            match connection.execute_batch(SETTINGS).map_err(Error::from) {
                // Of two processes that switch a new file to WAL at once, one is turned away without the busy timeout.
                Err(Error::Busy) if began.elapsed() < LOCK_TIMEOUT => thread::sleep(Duration::from_millis(10)),
                Err(Error::Storage(cause)) => return Err(cannot_open(cause)),
                outcome => return outcome.map(|()| Self(connection)),
            }
        }
    }
}

impl Connection for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.script(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })
    }

    fn rollback(&mut self) -> Result<()> {
        if self.0.is_autocommit() { Ok(()) } else { self.script("ROLLBACK") }
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.0.execute_batch(sql)?)
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        Ok(self.0.prepare_cached(sql)?.execute(params_from_iter(parameters))? as i64)
    }

    fn query(&mut self, sql: &str, parameters: &[Cell<'_>], each: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.0.prepare_cached(sql)?;
        let mut cells = vec![Cell::Null; statement.column_count()];
        let mut rows = statement.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            for (index, cell) in cells.iter_mut().enumerate() {
                *cell = match row.get_ref(index)? {
                    ValueRef::Null => Cell::Null,
                    ValueRef::Integer(number) => Cell::Int(number),
                    ValueRef::Real(number) => Cell::Real(number),
                    ValueRef::Text(text) => Cell::Text(String::from_utf8(text.into()).map_err(|_| damaged())?.into()),
                    ValueRef::Blob(bytes) => Cell::Blob(bytes.to_vec().into()),
                };
            }
            each(&cells)?;
        }
        Ok(())
    }

    fn tables(&self) -> &'static str {
        "SELECT name FROM sqlite_schema"
    }

    fn clustered(&self) -> &'static str {
        "WITHOUT ROWID"
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => parameter.assign_null(),
            Self::Int(number) => parameter.assign_int(*number),
            Self::Real(number) => parameter.assign_real(*number),
            Self::Text(text) => parameter.assign_transient_text(text),
            Self::Blob(bytes) => parameter.assign_transient_blob(bytes),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        // SQLite keeps its own code for ENOSPC, and reports a quota or a limit on file size as a failed write.
        match (error.sqlite_error_code(), error.sqlite_extended_error_code()) {
            (Some(ErrorCode::DiskFull), _) | (_, Some(ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMSIZE)) => {
                Self::Full(error.to_string())
            }
            (Some(ErrorCode::DatabaseBusy), _) => Self::Busy,
            _ => Self::Storage(error.to_string()),
        }
    }
}
