//! A connector's private key-value data. A generation is a transaction of an embedded database: `describe` holds the
//! one that writes, and every other call a snapshot.

mod draft;

use std::{fmt::Display, fs, path::Path, path::PathBuf, sync::Arc};

use bytesize::ByteSize;
use draft::Draft;
use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};

use crate::bindings::{imports::index, wit};
use crate::guest::{Guest, Rights};
use crate::{Blame, Fault, FaultKind};

const ENTRIES: TableDefinition<&str, &[u8]> = TableDefinition::new("entries");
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
        off_thread(move || Draft::begin(file).map(Arc::new)).await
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

impl Index for Snapshot {
    fn get(&self, key: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let Some(entries) = &self.entries else { return Ok(None) };
        Ok(entries.get(key)?.map(|found| found.value().to_vec()))
    }
}

/// The work starts at once, and runs to its end whether or not it is awaited.
fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> impl Future<Output = Result<T, Fault>> {
    let unusable = |error: &dyn Display| {
        let message = format!("the index cannot be used: {error}; check that host.state_dir is writable and has room");
        Fault::new(Blame::Host, FaultKind::Reported, message)
    };
    let task = tokio::task::spawn_blocking(work);
    async move { task.await.map_err(|error| unusable(&error))?.map_err(|error| unusable(&error)) }
}

impl Guest {
    fn draft(&self) -> Result<&Draft, wit::Error> {
        let draft = self.index.as_draft().filter(|_| matches!(self.rights, Rights::Describe));
        draft.ok_or_else(|| self.deny("index", "only describe may write the index"))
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
        Ok(match self.draft() {
            Ok(draft) => draft.put(key, value).await?.then_some(()).ok_or_else(full),
            Err(denied) => Err(denied),
        })
    }

    async fn remove_prefix(&mut self, prefix: String) -> wasmtime::Result<Result<(), wit::Error>> {
        Ok(match self.draft() {
            Ok(draft) => Ok(draft.remove_prefix(prefix).await?),
            Err(denied) => Err(denied),
        })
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
        assert!(draft.put("key".into(), value.into()).await.unwrap());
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
        file.draft().await.unwrap().put("key".into(), b"abandoned".into()).await.unwrap();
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
        assert!(!draft.put("other".into(), vec![0; 100]).await.unwrap());
        draft.remove_prefix("k".into()).await.unwrap();
        assert!(draft.put("other".into(), vec![0; 100]).await.unwrap());
    }

    #[tokio::test]
    async fn a_draft_reads_the_writes_that_it_has_not_waited_for() {
        let folder = tempfile::tempdir().unwrap();
        let draft = open(&folder).await.draft().await.unwrap();
        for value in 0..100 {
            assert!(draft.put("key".into(), vec![value]).await.unwrap());
            let draft = draft.clone();
            assert_eq!(off_thread(move || draft.get("key")).await.unwrap(), Some(vec![value]));
        }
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
