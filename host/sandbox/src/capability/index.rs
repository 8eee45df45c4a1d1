//! A connector's private key-value data. A generation is a transaction of an embedded database: `describe` holds the
//! one that writes, and every other call a snapshot.

use std::{fmt::Display, fs, path::Path, path::PathBuf, sync::Arc};

use bytesize::ByteSize;
use parking_lot::Mutex;
use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition, WriteTransaction};

use crate::bindings::{imports::index, wit};
use crate::guest::{Guest, Rights};
use crate::{Blame, Fault, FaultKind};

const ENTRIES: TableDefinition<&str, &[u8]> = TableDefinition::new("entries");
/// One row: the bytes that the entries are charged for.
const USAGE: TableDefinition<(), u64> = TableDefinition::new("usage");
/// The system's page cache does the rest, and is shared.
const CACHE_BYTES: usize = 8 << 20;
const MAX_KEY_BYTES: usize = 1 << 10;
const MAX_VALUE_BYTES: usize = 16 << 20;

/// One generation. Its methods may wait for the disk.
pub(crate) trait Index: Send + Sync {
    fn get(&self, key: &str) -> anyhow::Result<Option<Vec<u8>>>;

    fn as_draft(&self) -> Option<&Draft> {
        None
    }
}

/// Every generation of one connector's index.
pub(crate) struct IndexFile {
    database: Database,
    limit: ByteSize,
}

/// The generation that a `describe` is working on. Dropping it discards its changes.
pub(crate) struct Draft {
    /// `None` once published.
    open: Mutex<Option<Changes>>,
    file: Arc<IndexFile>,
}

struct Changes {
    transaction: WriteTransaction,
    usage: u64,
    any: bool,
}

struct Snapshot {
    /// `None` until something has been published.
    entries: Option<ReadOnlyTable<&'static str, &'static [u8]>>,
    _file: Arc<IndexFile>,
}

impl IndexFile {
    pub(crate) async fn open(path: PathBuf, limit: ByteSize) -> Result<Arc<Self>, Fault> {
        off_thread(move || Ok(Arc::new(Self { database: open_database(&path)?, limit }))).await
    }

    pub(crate) async fn draft(self: &Arc<Self>) -> Result<Arc<Draft>, Fault> {
        let file = self.clone();
        off_thread(move || {
            let transaction = file.database.begin_write()?;
            let usage = transaction.open_table(USAGE)?.get(())?.map_or(0, |usage| usage.value());
            Ok(Arc::new(Draft { open: Mutex::new(Some(Changes { transaction, usage, any: false })), file }))
        })
        .await
    }

    pub(crate) async fn snapshot(self: &Arc<Self>) -> Result<Arc<dyn Index>, Fault> {
        let file = self.clone();
        off_thread(move || {
            let entries = match file.database.begin_read()?.open_table(ENTRIES) {
                Err(redb::TableError::TableDoesNotExist(_)) => None,
                opened => Some(opened?),
            };
            Ok(Arc::new(Snapshot { entries, _file: file }) as _)
        })
        .await
    }
}

/// An index can always be built again, so a file that cannot be used is no reason to stop.
fn open_database(path: &Path) -> anyhow::Result<Database> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES);
    Ok(match builder.create(path) {
        Ok(database) => database,
        // As when `bulkhead query` runs beside `bulkhead run`.
        Err(redb::DatabaseError::DatabaseAlreadyOpen) => {
            builder.create(tempfile::NamedTempFile::new_in(folder)?.path())?
        }
        Err(error) => {
            tracing::warn!("building the index {} again: {error}", path.display());
            fs::remove_file(path)?;
            builder.create(path)?
        }
    })
}

/// The bytes that an entry counts for, with a share of the tree around it.
fn charge(key: &str, value: &[u8]) -> u64 {
    (key.len() + value.len() + 32) as u64
}

impl Draft {
    fn with_changes<T>(&self, action: impl FnOnce(&mut Changes) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.open.lock().as_mut().map_or_else(|| Err(anyhow::anyhow!("the generation is already published")), action)
    }

    /// Says whether the entry fitted.
    fn put(&self, key: &str, value: &[u8]) -> anyhow::Result<bool> {
        self.with_changes(|changes| {
            let mut entries = changes.transaction.open_table(ENTRIES)?;
            let replaced = entries.get(key)?.map_or(0, |old| charge(key, old.value()));
            let usage = changes.usage.saturating_sub(replaced) + charge(key, value);
            let fits = usage <= self.file.limit.as_u64();
            if fits {
                entries.insert(key, value)?;
                (changes.usage, changes.any) = (usage, true);
            }
            Ok(fits)
        })
    }

    fn remove_prefix(&self, prefix: &str) -> anyhow::Result<()> {
        self.with_changes(|changes| {
            let mut entries = changes.transaction.open_table(ENTRIES)?;
            loop {
                let next = entries.range(prefix..)?.next().transpose()?.map(|(key, _)| key.value().to_owned());
                let Some(key) = next.filter(|key| key.starts_with(prefix)) else { return Ok(()) };
                let freed = entries.remove(key.as_str())?.map_or(0, |old| charge(&key, old.value()));
                (changes.usage, changes.any) = (changes.usage.saturating_sub(freed), true);
            }
        })
    }

    pub(crate) async fn publish(self: Arc<Self>) -> Result<(), Fault> {
        off_thread(move || {
            if let Some(Changes { transaction, usage, any: true }) = self.open.lock().take() {
                transaction.open_table(USAGE)?.insert((), usage)?;
                transaction.commit()?;
            }
            Ok(())
        })
        .await
    }
}

impl Index for Draft {
    fn get(&self, key: &str) -> anyhow::Result<Option<Vec<u8>>> {
        self.with_changes(|changes| {
            Ok(changes.transaction.open_table(ENTRIES)?.get(key)?.map(|found| found.value().to_vec()))
        })
    }

    fn as_draft(&self) -> Option<&Draft> {
        Some(self)
    }
}

impl Index for Snapshot {
    fn get(&self, key: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let Some(entries) = &self.entries else { return Ok(None) };
        Ok(entries.get(key)?.map(|found| found.value().to_vec()))
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> Result<T, Fault> {
    let unusable = |error: &dyn Display| {
        let message = format!("the index cannot be used: {error}; check that host.state_dir is writable and has room");
        Fault::new(Blame::Host, FaultKind::Reported, message)
    };
    tokio::task::spawn_blocking(work).await.map_err(|error| unusable(&error))?.map_err(|error| unusable(&error))
}

impl Guest {
    async fn change_index<T: Send + 'static>(
        &mut self,
        change: impl FnOnce(&Draft) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<Result<T, wit::Error>, Fault> {
        let index = self.index.clone();
        let changed = match self.rights {
            Rights::Describe => off_thread(move || index.as_draft().map(change).transpose()).await?,
            _ => None,
        };
        Ok(changed.ok_or_else(|| self.deny("index", "only describe may write the index")))
    }
}

impl index::Host for Guest {
    async fn get(&mut self, key: String) -> wasmtime::Result<Result<Option<Vec<u8>>, wit::Error>> {
        self.connector.observer.used("index");
        let (index, question, mut fault) = (self.index.clone(), self.tape.ask(("index", &key)), None);
        let real = async {
            let value = off_thread(move || index.get(&key)).await;
            let value = value.map_err(|failed| wit::Error::Source(fault.insert(failed).to_string()))?;
            Ok(value.map(serde_bytes::ByteBuf::from))
        };
        let answer = question.answer(real).await.map(|value| value.map(serde_bytes::ByteBuf::into_vec));
        // The host's disk is nothing that a guest could deal with.
        fault.map_or(Ok(answer), |fault| Err(fault.into()))
    }

    async fn put(&mut self, key: String, value: Vec<u8>) -> wasmtime::Result<Result<(), wit::Error>> {
        if key.len() > MAX_KEY_BYTES || value.len() > MAX_VALUE_BYTES {
            return Ok(Err(self.deny("index", "a key may take 1 KiB and a value 16 MiB; split the entry")));
        }
        let limit = self.connector.limits.index;
        let full = || wit::Error::Configuration(format!("the index would take more than {limit}; raise limits.index"));
        let fitted = self.change_index(move |draft| draft.put(&key, &value)).await?;
        Ok(fitted.and_then(|fitted| fitted.then_some(()).ok_or_else(full)))
    }

    async fn remove_prefix(&mut self, prefix: String) -> wasmtime::Result<Result<(), wit::Error>> {
        Ok(self.change_index(move |draft| draft.remove_prefix(&prefix)).await?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn open(folder: &tempfile::TempDir) -> Arc<IndexFile> {
        IndexFile::open(folder.path().join("index"), ByteSize::b(200)).await.unwrap()
    }

    async fn publish(file: &Arc<IndexFile>, value: &[u8]) {
        let draft = file.draft().await.unwrap();
        assert!(draft.put("key", value).unwrap());
        draft.publish().await.unwrap();
    }

    async fn latest(file: &Arc<IndexFile>) -> Option<Vec<u8>> {
        file.snapshot().await.unwrap().get("key").unwrap()
    }

    #[tokio::test]
    async fn a_snapshot_sees_one_generation_and_a_dropped_draft_leaves_no_trace() {
        let folder = tempfile::tempdir().unwrap();
        let file = open(&folder).await;
        publish(&file, b"first").await;
        let first = file.snapshot().await.unwrap();
        publish(&file, b"second").await;
        file.draft().await.unwrap().put("key", b"abandoned").unwrap();
        assert_eq!(first.get("key").unwrap().unwrap(), b"first");
        assert_eq!(latest(&file).await.unwrap(), b"second");
    }

    #[tokio::test]
    async fn the_size_limit_counts_what_is_kept_across_generations() {
        let folder = tempfile::tempdir().unwrap();
        let file = open(&folder).await;
        publish(&file, &[0; 100]).await;
        publish(&file, &[1; 100]).await;
        let draft = file.draft().await.unwrap();
        assert!(!draft.put("other", &[0; 100]).unwrap());
        draft.remove_prefix("k").unwrap();
        assert!(draft.put("other", &[0; 100]).unwrap());
    }

    #[tokio::test]
    async fn an_index_survives_a_restart_and_one_that_is_busy_or_damaged_starts_empty() {
        let folder = tempfile::tempdir().unwrap();
        publish(&open(&folder).await, b"kept").await;
        let reopened = open(&folder).await;
        assert_eq!(latest(&reopened).await.unwrap(), b"kept");
        assert_eq!(latest(&open(&folder).await).await, None);
        drop(reopened);
        fs::write(folder.path().join("index"), [7; 9000]).unwrap();
        assert_eq!(latest(&open(&folder).await).await, None);
    }
}
