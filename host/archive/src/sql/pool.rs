//! Runs transactions on tokio's blocking threads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::postgres::Server;
use super::sqlite::Sqlite;
use super::{Access, Sql};
use crate::error::Result;
use crate::{ArchiveConfig, Error, Lease};

const READERS: usize = 4;

/// Where an archive is kept.
pub(crate) enum Database {
    Sqlite(PathBuf),
    Postgres(Box<Server>),
}

impl Database {
    /// Reads the secret and the trusted certificates, on a blocking thread.
    pub(crate) async fn locate(
        name: &str,
        config: &ArchiveConfig,
        state_dir: &Path,
        base_dir: &Path,
        lease: Option<Lease>,
    ) -> Result<Self> {
        let Some(url) = config.url.clone() else {
            return Ok(Self::Sqlite(state_dir.join("archives").join(format!("{name}.sqlite"))));
        };
        let (name, tls, base_dir) = (name.to_owned(), config.tls.clone(), base_dir.to_owned());
        let server = blocking(move || Server::new(&name, &url, &tls, &base_dir, lease)).await?;
        Ok(Self::Postgres(server.into()))
    }

    /// Whether it is a file that connecting would create.
    pub(crate) async fn is_missing_file(&self) -> bool {
        matches!(self, Self::Sqlite(path) if matches!(tokio::fs::try_exists(path).await, Ok(false)))
    }

    pub(crate) fn connect(&self, access: Access) -> Result<Box<Sql>> {
        Ok(match self {
            Self::Sqlite(path) => Box::new(Sqlite::open(path, access)?),
            Self::Postgres(server) => Box::new(server.connect()?),
        })
    }
}

/// One writer and a few readers at a time. The rest wait as futures, holding no thread.
pub(crate) struct Pool {
    database: Database,
    idle: Mutex<Vec<Box<Sql>>>,
    readers: Arc<Semaphore>,
    writer: Arc<Semaphore>,
}

impl Pool {
    pub(crate) fn new(database: Database) -> Arc<Self> {
        let readers = Semaphore::new(READERS).into();
        let writer = Semaphore::new(1).into();
        Arc::new(Self { database, idle: Mutex::default(), readers, writer })
    }

    /// Commits if `work` succeeds. Once begun it runs to its end, even if this future is dropped.
    pub(crate) async fn transaction<T: Send + 'static>(
        self: &Arc<Self>,
        access: Access,
        work: impl FnOnce(&mut Sql) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turns = if access == Access::Write { &self.writer } else { &self.readers };
        let turn = turns.clone().acquire_owned().await;
        let pool = self.clone();
        blocking(move || {
            let _turn = turn;
            let mut sql = pool.begin(access)?;
            let outcome = work(&mut *sql).and_then(|value| sql.script("COMMIT").map(|()| value));
            let reusable = match outcome {
                Ok(_) => true,
                Err(Error::Unavailable(_)) => false,
                Err(_) => sql.rollback().is_ok(),
            };
            if reusable && sql.is_reusable() {
                pool.idle.lock().push(sql);
            }
            outcome
        })
        .await
    }

    fn begin(&self, access: Access) -> Result<Box<Sql>> {
        let idle = self.idle.lock().pop();
        if let Some(mut sql) = idle {
            match sql.begin(access) {
                // The server has restarted, or the network has failed, since these were last used.
                Err(Error::Unavailable(_)) => self.idle.lock().clear(),
                begun => return begun.map(|()| sql),
            }
        }
        let mut sql = self.database.connect(access)?;
        sql.begin(access)?;
        Ok(sql)
    }
}

impl Drop for Pool {
    /// Closing a SQLite file's last connection copies the log into it.
    fn drop(&mut self) {
        let idle = std::mem::take(self.idle.get_mut());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(|| drop(idle));
        }
    }
}

pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Storage(error.to_string()))?
}
