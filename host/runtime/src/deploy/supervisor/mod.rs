//! Keeps one connector running as it is configured, or failing that as it last ran well.

mod upgrade;

use std::{path::PathBuf, sync::Arc, time::Duration};

use bulkhead_model::{Catalog, Routes};
use bulkhead_net::Backoff;
use bulkhead_sandbox::{Digest, HostContext, IndexFile, watch::Watch};
use futures::future::OptionFuture;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::version::{Described, Site, Version};
use super::{Fetched, Identity, store::Store};
use crate::config::{ConnectorConfig, Name, Origin};
use crate::entry::{Entry, Standing};
use crate::{Policy, audit_log::Event, host::Shared};

const SAVE_RETRY: Duration = Duration::from_secs(5);

/// What the configuration asks of one connector.
#[derive(Clone, PartialEq)]
pub(crate) struct Wanted {
    pub(crate) config: ConnectorConfig,
    pub(crate) context: Arc<HostContext>,
    pub(crate) trust: bulkhead_trust::Policy,
}

/// A handle on the task. Dropping it stops the connector; calls that are running finish.
pub(crate) struct Supervisor {
    wanted: watch::Sender<Wanted>,
    nudge: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Supervisor {
    pub(crate) fn spawn(name: Name, host: Arc<Shared>, entry: Arc<Entry>, wanted: Wanted) -> Self {
        let (wanted, nudge) = (watch::Sender::new(wanted), Arc::new(Notify::new()));
        let deployer = Deployer {
            store: Store::new(&host.config.borrow().state_dir(), &name),
            running: None,
            last_ran: None,
            withdrawn: None,
            targets: None,
            index: None,
            unsaved: Unsaved::default(),
            live_turn: Arc::default(),
            recovered: Arc::default(),
            name,
            host: host.clone(),
            entry,
        };
        let task = tokio::spawn(deployer.supervise(wanted.subscribe(), nudge.clone()));
        Self { wanted, nudge, _task: AbortOnDropHandle::new(task) }
    }

    pub(crate) fn want(&self, wanted: Wanted) {
        if *self.wanted.borrow() != wanted {
            self.wanted.send_replace(wanted);
        }
    }

    /// Has it look again now, even though it has seen no change.
    pub(crate) fn nudge(&self) {
        self.nudge.notify_one();
    }
}

struct Deployer {
    name: Name,
    host: Arc<Shared>,
    entry: Arc<Entry>,
    store: Store,
    running: Option<Version>,
    /// The code and the index of the latest version, which outlast its withdrawal.
    last_ran: Option<Identity>,
    index: Option<Arc<IndexFile>>,
    /// Code that has been stopped for a change of its rights, until it is known whether anything runs in its place.
    withdrawn: Option<Digest>,
    targets: Option<upgrade::Targets>,
    unsaved: Unsaved,
    /// Held by the live phase, so that the next version's starts only once the last one's has stopped.
    live_turn: Arc<Mutex<()>>,
    /// Told when a source is up again.
    recovered: Arc<Notify>,
}

/// What the state folder does not have yet.
#[derive(Clone, Default)]
struct Unsaved {
    /// With its origin and settings.
    code: Option<(Origin, Fetched, String)>,
    catalog: Option<Catalog>,
}

impl Deployer {
    async fn supervise(mut self, mut wanted: watch::Receiver<Wanted>, nudge: Arc<Notify>) {
        let policy = Policy::from(&wanted.borrow().config);
        if let Ok(Some(catalog)) = self.store.clone().run(Store::catalog).await
            && let Ok(routes) = Routes::new(catalog.bindings)
        {
            *self.entry.last_catalog.lock() = Some((routes.into(), policy));
        }
        loop {
            let current = wanted.borrow_and_update().clone();
            let mut inputs = Watch::new(self.input_files(&current)).await;
            // A change cuts short even a long `describe`, so that a revoked grant never has to wait for one.
            tokio::select! {
                _ = wanted.changed() => {}
                () = inputs.settled_after_change() => {}
                () = self.keep_deploying(&current, &nudge) => {}
            }
        }
    }

    fn input_files(&self, Wanted { config, context, .. }: &Wanted) -> Vec<PathBuf> {
        let mut files: Vec<_> = config.grants.secrets().filter_map(|secret| secret.file(&context.base_dir)).collect();
        files.push(self.store.rollback_file());
        if let Origin::File(path) = &config.plugin {
            let plugin = context.base_dir.join(path);
            files.extend([bulkhead_trust::signature_path(&plugin), plugin]);
        }
        files
    }

    async fn keep_deploying(&mut self, wanted: &Wanted, nudge: &Notify) {
        // Each try asks a registry again, and that is no source of the plant's.
        let is_pulled = matches!(wanted.config.plugin, Origin::Oci(_));
        let mut retries = if is_pulled { Backoff::default() } else { Backoff::for_source() };
        loop {
            self.withdraw_if_revoked(wanted).await;
            self.deploy(wanted).await;
            if let Some(sha256) = self.withdrawn.take().filter(|_| self.running.is_none()) {
                self.entry.health.audit(Event::Withdrawn { sha256 });
            }
            let is_transient = self.entry.health.load_error().is_some_and(|error| error.is_transient());
            self.maintain(nudge, is_transient.then(|| Instant::now() + retries.next_delay())).await;
        }
    }

    /// Keeps the running version's catalog fresh and saved. Returns when it is time to deploy again.
    async fn maintain(&mut self, nudge: &Notify, retry_at: Option<Instant>) {
        loop {
            let save_at = (!self.save().await).then(|| Instant::now() + SAVE_RETRY);
            let is_due = tokio::select! {
                () = nudge.notified() => return,
                Some(()) = OptionFuture::from(retry_at.map(sleep_until)) => return,
                Some(()) = OptionFuture::from(save_at.map(sleep_until)) => false,
                () = self.recovered.notified() => self.entry.health.staleness().is_some(),
                Some(()) = OptionFuture::from(self.running.as_mut().map(Version::outdated)) => true,
            };
            if is_due {
                self.refresh().await;
            }
        }
    }

    /// A version keeps its code, never its rights. Calls wait for whatever comes next.
    async fn withdraw_if_revoked(&mut self, Wanted { config, context, trust }: &Wanted) {
        let Some(running) = &self.running else { return };
        let granted = config.grants.configure(&running.code.manifest.needs, context).await;
        let has_its_rights = granted.is_ok_and(|granted| Digest::of(granted.rights) == running.rights);
        if has_its_rights && running.code.admit(trust).is_ok() {
            return;
        }
        // Atlas's catalog stays as it is meanwhile, since this is most often a rotated secret.
        self.entry.standing.send_replace(Standing::Loading);
        self.entry.health.running(None);
        self.withdrawn = Some(running.code.digest);
        running.state.revoked.cancel();
        self.running = None;
    }

    fn site(&self) -> Site<'_> {
        Site { host: &self.host, store: &self.store, entry: &self.entry, index: self.index.as_ref() }
    }

    async fn swap_in(&mut self, origin: &Origin, mut version: Version, described: Described) {
        version.pusher.start(self.live_turn.clone(), self.host.lease.clone(), self.entry.health.clone());
        if self.host.is_serving() {
            version.monitor_sources(self.entry.clone(), self.recovered.clone());
        }
        self.entry.health.running(Some((origin, &version.code)));
        self.last_ran = Some(version.code.clone());
        self.index = Some(version.index.clone());
        let index_path = version.index.path().to_owned();
        // The old version stops pushing only once subscriptions can find the new one.
        let old = self.running.replace(version);
        self.publish(described);
        drop(old);
        // A command beside a serving host must leave that one's index alone.
        if self.host.is_serving() {
            let tidy = move |store: &Store| {
                store.remove_all_but("index", &[index_path]);
                Ok(())
            };
            _ = self.store.clone().run(tidy).await;
        }
    }

    async fn refresh(&mut self) {
        let Some(running) = &mut self.running else { return };
        match running.describe().await {
            Ok(described) => {
                self.entry.health.described(None);
                self.publish(described);
            }
            Err(fault) => {
                self.entry.health.described(Some(&fault));
                self.entry.wake_followers();
            }
        }
    }

    /// Has calls find the new service.
    fn publish(&mut self, Described { catalog, generation, service }: Described) {
        if let Some(pusher) = &service.state.pusher {
            pusher.follow(catalog.bindings.iter().any(|binding| binding.pushed).then_some(generation));
        }
        let old = self.entry.service();
        self.entry.health.noted(old.as_deref().map_or(&[], |old| old.notes()), service.notes());
        let is_changed = old.is_none_or(|old| !old.routes().bindings().eq(service.routes().bindings()));
        *self.entry.last_catalog.lock() = Some((service.routes.clone(), service.state.policy));
        self.entry.standing.send_replace(Standing::Serving(service));
        if is_changed {
            self.host.catalog.send_replace(());
            self.unsaved.catalog = Some(catalog);
        }
    }

    /// Says whether all is saved. A full disk is no reason to stop serving, but the connector counts as degraded.
    async fn save(&mut self) -> bool {
        if !self.host.is_serving() || matches!(self.unsaved, Unsaved { code: None, catalog: None }) {
            return true;
        }
        let Unsaved { code, catalog } = self.unsaved.clone();
        let saved = self.store.clone().run(move |store| {
            if let Some((origin, code, settings)) = code {
                store.save_deployed(origin, &code, settings)?;
            }
            catalog.map_or(Ok(()), |catalog| store.save_catalog(&catalog))
        });
        let error = saved.await.err().map(|error| {
            format!(
                "the running version is not saved, so a restart could neither fall back on it nor compare new code \
                 with it; check that host.state_dir is writable and has room: {error:#}"
            )
        });
        let is_saved = error.is_none();
        if is_saved {
            self.unsaved = Unsaved::default();
        }
        self.entry.health.saved(error);
        is_saved
    }

    fn stop(&self, standing: Standing) {
        self.entry.standing.send_replace(standing);
        self.host.catalog.send_replace(());
    }
}

impl Drop for Deployer {
    fn drop(&mut self) {
        self.entry.health.set_load_error(None);
        self.entry.health.running(None);
        self.stop(Standing::Removed);
    }
}
