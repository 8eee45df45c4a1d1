//! The generation that a `describe` is working on.

use std::sync::Arc;

use anyhow::anyhow;
use redb::{ReadableTable, TableDefinition, WriteTransaction};
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::{ENTRIES, Index, IndexFile, off_thread};
use crate::Fault;

/// One row: the bytes that the entries are charged for.
const USAGE: TableDefinition<(), u64> = TableDefinition::new("usage");

/// Dropping it discards its changes.
pub(crate) struct Draft {
    /// A write holds the lock until it is done, so whatever follows it sees it.
    state: Arc<Mutex<State>>,
}

/// The changes so far, or why there can be no more.
type State = Result<Changes, String>;

struct Changes {
    transaction: WriteTransaction,
    usage: u64,
    any: bool,
    file: Arc<IndexFile>,
}

impl Draft {
    pub(super) fn begin(file: Arc<IndexFile>) -> anyhow::Result<Self> {
        let transaction = file.database.begin_write()?;
        let usage = transaction.open_table(USAGE)?.get(())?.map_or(0, |usage| usage.value());
        Ok(Self { state: Mutex::new(Ok(Changes { transaction, usage, any: false, file })).into() })
    }

    /// Says whether the entry fits. If that is certain, the guest goes on while it is written.
    pub(super) async fn put(&self, key: String, value: Vec<u8>) -> Result<bool, Fault> {
        let state = self.lock().await;
        let is_sure_to_fit = state.as_ref().is_ok_and(|changes| changes.allows(changes.usage + charge(&key, &value)));
        let writing = change(state, move |changes| changes.put(&key, &value));
        if is_sure_to_fit { Ok(true) } else { writing.await }
    }

    pub(super) async fn remove_prefix(&self, prefix: String) -> Result<(), Fault> {
        change(self.lock().await, move |changes| changes.remove_prefix(&prefix)).await
    }

    pub(crate) async fn publish(&self) -> Result<(), Fault> {
        let state = std::mem::replace(&mut *self.lock().await, Err("the generation is already published".into()));
        off_thread(move || state.map_err(anyhow::Error::msg)?.commit()).await
    }

    async fn lock(&self) -> OwnedMutexGuard<State> {
        self.state.clone().lock_owned().await
    }
}

/// A failure closes the draft, so that it shows even if nobody waits for this change.
fn change<T: Send + 'static>(
    mut state: OwnedMutexGuard<State>,
    action: impl FnOnce(&mut Changes) -> anyhow::Result<T> + Send + 'static,
) -> impl Future<Output = Result<T, Fault>> {
    off_thread(move || {
        let changes = state.as_mut().map_err(|closed| anyhow!("{closed}"))?;
        action(changes).inspect_err(|error| *state = Err(error.to_string()))
    })
}

impl Index for Draft {
    fn get(&self, key: &str) -> anyhow::Result<Option<Vec<u8>>> {
        let state = self.state.blocking_lock();
        let entries = state.as_ref().map_err(|closed| anyhow!("{closed}"))?.transaction.open_table(ENTRIES)?;
        Ok(entries.get(key)?.map(|found| found.value().to_vec()))
    }

    fn as_draft(&self) -> Option<&Draft> {
        Some(self)
    }
}

/// The bytes that an entry counts for, with a share of the tree around it.
fn charge(key: &str, value: &[u8]) -> u64 {
    (key.len() + value.len() + 32) as u64
}

impl Changes {
    fn allows(&self, usage: u64) -> bool {
        usage <= self.file.limit.as_u64()
    }

    fn put(&mut self, key: &str, value: &[u8]) -> anyhow::Result<bool> {
        let mut entries = self.transaction.open_table(ENTRIES)?;
        let replaced = entries.get(key)?.map_or(0, |old| charge(key, old.value()));
        let usage = self.usage.saturating_sub(replaced) + charge(key, value);
        let fits = self.allows(usage);
        if fits {
            entries.insert(key, value)?;
            (self.usage, self.any) = (usage, true);
        }
        Ok(fits)
    }

    fn remove_prefix(&mut self, prefix: &str) -> anyhow::Result<()> {
        let mut entries = self.transaction.open_table(ENTRIES)?;
        loop {
            let next = entries.range(prefix..)?.next().transpose()?.map(|(key, _)| key.value().to_owned());
            let Some(key) = next.filter(|key| key.starts_with(prefix)) else { return Ok(()) };
            let freed = entries.remove(key.as_str())?.map_or(0, |old| charge(&key, old.value()));
            (self.usage, self.any) = (self.usage.saturating_sub(freed), true);
        }
    }

    fn commit(self) -> anyhow::Result<()> {
        if self.any {
            self.transaction.open_table(USAGE)?.insert((), self.usage)?;
            self.transaction.commit()?;
        }
        Ok(())
    }
}
