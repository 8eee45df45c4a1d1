//! The one row that says which format an archive has, what it was defined as and what state it is in.

use std::fmt;

use serde::Serialize;

use crate::Error;
use crate::cell::{cells, damaged};
use crate::error::Result;
use crate::sql::Sql;

/// Where an archive is in its life. It is stored, so every process that shares the archive sees the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It is registered, and has no tables yet.
    Created,
    /// It takes reads and writes.
    Activated,
    /// An operator has turned it off. The data is kept.
    Disabled,
    /// Its tables could not be created. Opening or enabling it tries again.
    Failed,
}

impl State {
    fn name(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Activated => "activated",
            Self::Disabled => "disabled",
            Self::Failed => "failed",
        }
    }

    pub(crate) fn store(self, sql: &mut Sql, failure: Option<&str>) -> Result<()> {
        sql.execute("UPDATE archive SET state = ?, failure = ?", cells![self.name(), failure]).map(drop)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

pub(crate) struct Header {
    /// The number of migrations applied.
    pub(crate) format: i64,
    pub(crate) state: State,
    pub(crate) failure: Option<String>,
    /// A [`Definition`](crate::definition::Definition) as JSON, once there are tables.
    pub(crate) definition: Option<String>,
    /// Rows that start before this have expired. It is 0 until retention first applies.
    pub(crate) horizon: i64,
}

impl Header {
    /// Registers the archive, unless it is already. This table is the same in every format.
    pub(crate) fn create(sql: &mut Sql) -> Result<()> {
        sql.script(
            "CREATE TABLE IF NOT EXISTS archive (
                format BIGINT NOT NULL, state TEXT NOT NULL, failure TEXT, definition TEXT, horizon BIGINT NOT NULL);
            INSERT INTO archive (format, state, horizon) SELECT 0, 'created', 0
                WHERE NOT EXISTS (SELECT 1 FROM archive)",
        )
    }

    /// The header, unless the archive has never been opened, or is being opened for the first time.
    pub(crate) fn find(sql: &mut Sql) -> Result<Option<Self>> {
        let registered = format!("SELECT COUNT(*) FROM ({}) AS tables WHERE name = 'archive'", sql.tables());
        if sql.int(&registered, &[])? == Some(0) {
            return Ok(None);
        }
        Ok(Some(Self::load(sql)?).filter(|header| header.state != State::Created))
    }

    pub(crate) fn load(sql: &mut Sql) -> Result<Self> {
        let row = sql.row("SELECT format, state, failure, definition, horizon FROM archive", &[])?;
        let [format, state, failure, definition, horizon] = row.ok_or_else(damaged)?;
        let states = [State::Created, State::Activated, State::Disabled, State::Failed];
        Ok(Self {
            format: format.int()?,
            state: states.into_iter().find(|known| state.text() == Ok(known.name())).ok_or_else(damaged)?,
            failure: failure.text().ok().map(String::from),
            definition: definition.text().ok().map(String::from),
            horizon: horizon.int()?,
        })
    }

    /// Whether the tables are those of this format and of `definition`.
    pub(crate) fn matches(&self, definition: &str) -> bool {
        self.format == crate::FORMAT && self.definition.as_deref() == Some(definition)
    }

    pub(crate) fn check_usable(&self, definition: &str) -> Result<()> {
        match self.state {
            State::Activated if self.matches(definition) => Ok(()),
            State::Activated => Err(Error::Redefined),
            state => Err(Error::Inactive(state)),
        }
    }
}
