//! One configured archive, which opens when it is first needed.

use std::{path::PathBuf, sync::Arc, time::Duration};

use bulkhead_archive::{Archive, ArchiveConfig, Error, Lease};
use bulkhead_model::Period;
use tokio::sync::Mutex;

const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);

/// All that opening depends on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Spec {
    pub(super) name: String,
    pub(super) config: ArchiveConfig,
    pub(super) state_dir: PathBuf,
    pub(super) base_dir: PathBuf,
    pub(super) ceiling: Option<Period>,
    pub(super) serving: bool,
    pub(super) lease: Option<Lease>,
}

impl Spec {
    /// A standby must leave the archive as the holder of the lease has it.
    fn may_write(&self) -> bool {
        self.serving && self.lease.as_ref().is_none_or(|lease| lease.tenure().is_some())
    }
}

#[derive(Debug)]
pub(super) struct Handle {
    pub(super) spec: Spec,
    opened: Mutex<Option<Opened>>,
}

#[derive(Debug)]
struct Opened {
    archive: Archive,
    is_for_writing: bool,
}

impl Handle {
    pub(super) fn new(spec: Spec) -> Self {
        Self { spec, opened: Mutex::default() }
    }

    /// The archive. `None` means that this host inspects or stands by, and that no serving one has created the archive yet.
    pub(super) async fn get(&self) -> Result<Option<Archive>, Error> {
        let Spec { name, config, state_dir, base_dir, ceiling, lease, .. } = &self.spec;
        let mut opened = self.opened.lock().await;
        let is_for_writing = self.spec.may_write();
        if opened.as_ref().is_none_or(|opened| is_for_writing && !opened.is_for_writing) {
            let archive = if is_for_writing {
                Some(Archive::open_under(lease.clone(), name, config, state_dir, base_dir, *ceiling).await?)
            } else {
                Archive::attach(name, config, state_dir, base_dir, *ceiling).await?
            };
            *opened = archive.map(|archive| Opened { archive, is_for_writing });
        }
        Ok(opened.as_ref().map(|opened| opened.archive.clone()))
    }

    /// The archive, if it is open or can be opened for writing. Only that handle has the fence.
    pub(super) async fn get_for_writing(&self) -> Result<Option<Archive>, Error> {
        if self.spec.serving && !self.spec.may_write() { Err(Error::Fenced) } else { self.get().await }
    }

    /// Closes the buckets that have ended and applies the retention, for as long as this is polled.
    pub(super) async fn keep_up(self: Arc<Self>) {
        loop {
            if let Some(lease) = &self.spec.lease {
                lease.acquired().await;
            }
            match self.maintain().await {
                Ok(()) | Err(Error::Fenced | Error::Inactive(bulkhead_archive::State::Disabled)) => {}
                Err(error) => {
                    tracing::warn!(archive = self.spec.name, "{error}");
                    // Opening again reads a rotated `url`, and gives a failed archive another try.
                    if matches!(error, Error::Unavailable(_) | Error::Inactive(_)) {
                        self.opened.lock().await.take();
                    }
                }
            }
            tokio::time::sleep(UPKEEP_INTERVAL).await;
        }
    }

    async fn maintain(&self) -> Result<(), Error> {
        let Some(archive) = self.get_for_writing().await? else { return Ok(()) };
        archive.maintain().await
    }
}
