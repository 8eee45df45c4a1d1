//! An archive as one SQLite file.

use std::fmt::Display;
use std::io::ErrorKind;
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

/// With this, SQLite keeps its index of the log in memory, and not in a file for which it would need 32 KiB. In return
/// the connection shuts out every other for as long as it is open.
const WITHOUT_INDEX_FILE: &str = "PRAGMA locking_mode = EXCLUSIVE;";

pub(super) struct Sqlite {
    connection: rusqlite::Connection,
    exclusive: bool,
}

impl Sqlite {
    pub(super) fn open(path: &Path, access: Access) -> Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).map_err(|error| match error.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Error::Full(error.to_string()),
                _ => cannot_open(path, error),
            })?;
        }
        let began = Instant::now();
        loop {
            let opened = match Self::connect(path, false) {
                Err(Error::Full(_)) if access == Access::Read => Self::connect(path, true),
                opened => opened,
            };
            match opened {
                // Of two connections that switch a new file to WAL or claim it at once, one is turned away at once.
                Err(Error::Busy) if began.elapsed() < LOCK_TIMEOUT => thread::sleep(Duration::from_millis(10)),
                Err(Error::Storage(cause)) => return Err(cannot_open(path, cause)),
                opened => return opened,
            }
        }
    }

    fn connect(path: &Path, exclusive: bool) -> Result<Self> {
        let connection = rusqlite::Connection::open(path)?;
        // Two that waited to claim the file would each hold the lock that the other waits for.
        connection.busy_timeout(if exclusive { Duration::ZERO } else { LOCK_TIMEOUT })?;
        connection.set_prepared_statement_cache_capacity(64);
        if exclusive {
            connection.execute_batch(WITHOUT_INDEX_FILE)?;
        }
        connection.execute_batch(SETTINGS)?;
        Ok(Self { connection, exclusive })
    }
}

fn cannot_open(path: &Path, cause: impl Display) -> Error {
    Error::Storage(format!("cannot open {} ({cause}); check the state folder", path.display()))
}

impl Connection for Sqlite {
    fn begin(&mut self, access: Access) -> Result<()> {
        self.script(if access == Access::Write { "BEGIN IMMEDIATE" } else { "BEGIN" })
    }

    fn rollback(&mut self) -> Result<()> {
        if self.connection.is_autocommit() { Ok(()) } else { self.script("ROLLBACK") }
    }

    fn is_reusable(&self) -> bool {
        !self.exclusive
    }

    fn script(&mut self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn execute(&mut self, sql: &str, parameters: &[Cell<'_>]) -> Result<i64> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(parameters))? as i64)
    }

    fn query(&mut self, sql: &str, parameters: &[Cell<'_>], each: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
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

    fn size(&self) -> &'static str {
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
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
            (Some(ErrorCode::DiskFull), _)
            | (_, Some(ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMOPEN | ffi::SQLITE_IOERR_SHMSIZE)) => {
                Self::Full(error.to_string())
            }
            (Some(ErrorCode::DatabaseBusy), _) => Self::Busy,
            _ => Self::Storage(error.to_string()),
        }
    }
}
