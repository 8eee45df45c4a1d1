//! What can go wrong, sorted by what a caller does about it.

use crate::State;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why an operation on an archive failed. A failed write stores nothing, unless the error is [`Error::Unavailable`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The configuration cannot be used, or does not fit what the archive already holds.
    #[error("{key}: {problem}")]
    Config {
        /// The key at fault, such as `archives.energy.rollups.daily.bucket`.
        key: String,
        /// What is wrong, and the fix.
        problem: String,
    },
    /// The request is wrong, and would fail again.
    #[error("{0}")]
    Refused(String),
    /// The answer is larger than the caller allowed.
    #[error("the archive's answer is over {0} bytes; ask for less, or raise the limit")]
    TooLarge(usize),
    /// Only an activated archive is read and written.
    #[error("the archive is {0}; `bulkhead archive status` says more, and `bulkhead archive enable` activates it")]
    Inactive(State),
    /// The archive was last opened with other columns, precedence or rollups, or in another format.
    #[error(
        "the archive is stored under another definition than this process has; `bulkhead run` applies a changed one, \
        and hosts that share an archive need the same configuration and version"
    )]
    Redefined,
    /// There is no room. Reads go on.
    #[error("the archive's disk is full or takes no more writes ({0}); free some space, and writing resumes")]
    Full(String),
    /// Another writer held the archive for too long.
    #[error("another process has been writing to the archive for over a minute; try again when it is done")]
    Busy,
    /// Another host may be the writer.
    #[error(
        "this host does not hold the lease in the archive's database, so it may not write; if it is the holder, name that database in lease.url"
    )]
    Fenced,
    /// The server is out of reach. If it went during a commit the write may have happened; repeating it is harmless.
    #[error("cannot reach the archive's PostgreSQL server: {0}")]
    Unavailable(String),
    /// The database reported something else.
    #[error("the archive's database failed: {0}")]
    Storage(String),
}

/// Where in the configuration a value is.
pub(crate) struct ConfigKey(String);

impl ConfigKey {
    pub(crate) fn of(archive: &str) -> Self {
        Self(format!("archives.{archive}"))
    }

    pub(crate) fn at(&self, key: &str) -> Self {
        Self(format!("{}.{key}", self.0))
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> Error {
        Error::Config { key: self.0.clone(), problem: problem.into() }
    }
}

/// Returns the error of `$key` unless the condition holds.
macro_rules! require {
    ($condition:expr, $key:expr, $($problem:tt)+) => {
        if !$condition {
            return Err($key.error(format!($($problem)+)));
        }
    };
}
pub(crate) use require;
