//! The handle. Each method is one transaction, or a series of them that are each complete.

mod admin;
mod data;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use bulkhead_model::{Period, Ticks};
use jiff::Timestamp;

use crate::definition::Definition;
use crate::error::{ConfigKey, Result};
use crate::header::Header;
use crate::layout::Layout;
use crate::sql::{Access, Database, Pool};
use crate::transaction::Transaction;
use crate::{ArchiveConfig, Error, Lease};

/// An open archive. Clones share its connections.
///
/// The work happens on tokio's blocking threads. If a future is dropped, its transaction either never begins or runs
/// to its end.
#[derive(Clone)]
pub struct Archive {
    layout: Arc<Layout>,
    /// Compared with the stored one in every transaction, since another process may change that.
    definition: Arc<str>,
    pool: Arc<Pool>,
}

impl Archive {
    /// Opens the archive, creating or migrating it and applying a changed configuration.
    ///
    /// Without a `url` it is the file `archives/NAME.sqlite` in `state_dir`. Paths in `config` start at `base_dir`.
    /// `ceiling` is the host's limit on `max_retroactive_reach`.
    ///
    /// A change that does not fit the stored data is an [`Error::Config`], and changes nothing. A new archive whose
    /// tables cannot be created opens as [failed](crate::State::Failed), with the reason in its status. A
    /// full disk is an error instead, so that the next use tries again.
    pub async fn open(
        name: &str,
        config: &ArchiveConfig,
        state_dir: &Path,
        base_dir: &Path,
        ceiling: Option<Period>,
    ) -> Result<Self> {
        Self::open_under(None, name, config, state_dir, base_dir, ceiling).await
    }

    /// As [`Self::open`]. With a `lease`, each write to PostgreSQL is an [`Error::Fenced`] unless this host holds it.
    pub async fn open_under(
        lease: Option<Lease>,
        name: &str,
        config: &ArchiveConfig,
        state_dir: &Path,
        base_dir: &Path,
        ceiling: Option<Period>,
    ) -> Result<Self> {
        let layout = config.layout(name, ceiling)?;
        let archive = Self::new(layout, Database::locate(name, config, state_dir, base_dir, lease).await?);

        // Usually nothing has changed, and then opening need not wait for a writer.
        match archive.pool.transaction(Access::Read, Header::load).await {
            Ok(header) if header.matches(&archive.definition) => return Ok(archive),
            Ok(_) => {}
            Err(Error::Storage(_)) => archive.pool.transaction(Access::Write, Header::create).await?,
            Err(error) => return Err(error),
        }
        match archive.in_any_state(Access::Write, |tx, header| tx.provision(&header)).await {
            Err(error @ Error::Storage(_)) => {
                archive.in_any_state(Access::Write, |tx, header| tx.record_failure(&header, error)).await?;
            }
            outcome => outcome?,
        }
        Ok(archive)
    }

    /// As [`Self::open`], but it leaves the archive as it is, since a host may be serving it. `None` if there is none.
    ///
    /// A change that `open` would apply is not applied, so reads and writes fail with [`Error::Redefined`].
    pub async fn attach(
        name: &str,
        config: &ArchiveConfig,
        state_dir: &Path,
        base_dir: &Path,
        ceiling: Option<Period>,
    ) -> Result<Option<Self>> {
        let layout = config.layout(name, ceiling)?;
        let database = Database::locate(name, config, state_dir, base_dir, None).await?;
        if database.is_missing_file().await {
            return Ok(None);
        }
        let archive = Self::new(layout, database);
        let Some(header) = archive.pool.transaction(Access::Read, Header::find).await? else { return Ok(None) };
        if let Some(stored) = header.definition.filter(|_| header.format == crate::FORMAT) {
            Definition::from_json(&stored)?.check_change(&Definition::of(&archive.layout), &ConfigKey::of(name))?;
        }
        Ok(Some(archive))
    }

    fn new(layout: Layout, database: Database) -> Self {
        Self { definition: Definition::of(&layout).to_json().into(), layout: layout.into(), pool: Pool::new(database) }
    }

    /// Runs `work` if the archive is activated, and is still what this handle opened.
    async fn run<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let definition = self.definition.clone();
        self.in_any_state(access, move |tx, header| {
            header.check_usable(&definition)?;
            work(tx)
        })
        .await
    }

    async fn in_any_state<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Transaction<'_>, Header) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let layout = self.layout.clone();
        self.pool
            .transaction(access, move |sql| {
                let header = Header::load(sql)?;
                work(&mut Transaction { sql, layout: &layout, now: now(), horizon: header.horizon }, header)
            })
            .await
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Archive").field(&self.layout.name).finish()
    }
}

fn now() -> i64 {
    Ticks::from(Timestamp::now()).0
}
