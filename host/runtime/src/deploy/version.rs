//! One plugin with one set of settings, grants and limits, from when it is a candidate until it is replaced.

use std::{sync::Arc, time::Duration};

use bulkhead_model::Catalog;
use bulkhead_net::Backoff;
use bulkhead_sandbox::{Connector, Digest, Fault, Generation, IndexFile, Setup, watch::Watch};
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{Fetched, Identity, LoadError, Wanted, store::Store};
use crate::config::ConnectorConfig;
use crate::{Policy, Service, entry::Entry, host::Shared, live::Pusher, service::ServiceState};

/// A folder that changes all the time is described again at most this share of the time.
const REST_FACTOR: u32 = 2;
const STATUS_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Version {
    pub(super) code: Identity,
    /// As JSON. These may be the last good ones, and not those in `config`.
    pub(super) settings: String,
    pub(super) config: ConnectorConfig,
    /// The fingerprint of its grants.
    pub(super) rights: Digest,
    pub(super) index: Arc<IndexFile>,
    pub(super) pusher: Pusher,
    pub(super) state: Arc<ServiceState>,
    connector: Arc<Connector>,
    folders: Watch,
    rest_until: Instant,
    refresh_at: Option<Instant>,
    retries: Backoff,
    source_monitor: Option<AbortOnDropHandle<()>>,
}

/// What one `describe` gave.
pub(super) struct Described {
    pub(super) catalog: Catalog,
    pub(super) generation: Generation,
    pub(super) service: Arc<Service>,
}

/// What a new version is made in.
pub(super) struct Site<'a> {
    pub(super) host: &'a Shared,
    pub(super) store: &'a Store,
    pub(super) entry: &'a Entry,
    /// The index that an earlier version has open. One that depends on the same things goes on with it.
    pub(super) index: Option<&'a Arc<IndexFile>>,
}

impl Version {
    /// Compiles the plugin, if it is trusted, and meets its needs. None of it runs yet.
    pub(super) async fn prepare(
        site: Site<'_>,
        Wanted { config, context, trust }: &Wanted,
        fetched: &Fetched,
        settings: String,
    ) -> Result<Self, LoadError> {
        let plugin = &fetched.plugin;
        let unusable = |error| LoadError::at("plugin", format_args!("cannot load {}: {error:#}", config.plugin));
        fetched.admit(trust).map_err(unusable)?;
        let granted = config.grants.configure(&plugin.manifest().needs, context).await?;
        let folders = Watch::new(granted.capabilities.watched_paths()).await;
        let index_path =
            site.store.index_file(Digest::of(format!("{} {} {settings}", plugin.digest(), granted.sources)));
        let index = site.index.filter(|open| open.path() == index_path).cloned();
        let index = index.unwrap_or_else(|| IndexFile::new(index_path));
        let setup = Setup {
            code: site.host.sandbox.compile(plugin).await.map_err(unusable)?,
            settings: settings.clone(),
            limits: config.limits,
            capabilities: granted.capabilities,
            index: index.clone(),
            observer: site.entry.health.clone(),
        };
        let pusher = Pusher::new();
        Ok(Self {
            connector: Connector::new(&site.host.sandbox, setup),
            config: config.clone(),
            state: ServiceState::new(
                Policy::from(config),
                Some(pusher.clone()),
                site.entry.health.read_ahead_counters(),
            ),
            rest_until: Instant::now(),
            refresh_at: None,
            retries: Backoff::default(),
            source_monitor: None,
            code: fetched.identity(),
            rights: Digest::of(granted.rights),
            settings,
            index,
            pusher,
            folders,
        })
    }

    /// Runs `describe`, and decides when to run it next.
    pub(super) async fn describe(&mut self) -> Result<Described, Fault> {
        let started = Instant::now();
        // If this is cancelled, it is still due.
        self.refresh_at = Some(started);
        let described = self.connector.describe().await;
        self.rest_until = Instant::now() + (started.elapsed() * REST_FACTOR).min(Duration::from_secs(5));
        let delay = match &described {
            Ok((catalog, _)) => {
                self.retries.reset();
                self.config.refresh_interval.map(|interval| interval.get()).or(catalog.refresh)
            }
            Err(_) => Some(self.retries.next_delay()),
        };
        self.refresh_at = delay.and_then(|delay| Instant::now().checked_add(delay));
        let (catalog, generation) = described?;
        self.serve(catalog, generation)
    }

    /// Serves a catalog that an earlier `describe` gave, with whatever index that left.
    pub(super) async fn recall(&self, catalog: Catalog) -> Result<Described, Fault> {
        self.serve(catalog, self.connector.last_generation().await?)
    }

    fn serve(&self, catalog: Catalog, generation: Generation) -> Result<Described, Fault> {
        let service = Service::with_state(Arc::new(generation.clone()), catalog.clone(), self.state.clone());
        Ok(Described { catalog, generation, service: service.map_err(Fault::contract)?.into() })
    }

    /// Waits until `describe` is due. Cancelling this loses nothing.
    pub(super) async fn outdated(&mut self) {
        tokio::time::sleep_until(self.rest_until).await;
        match self.refresh_at {
            Some(due) if tokio::time::timeout_at(due, self.folders.changed()).await.is_err() => return,
            Some(_) => {}
            None => self.folders.changed().await,
        }
        // A range call may have read the files themselves, and not the index.
        self.state.sharing.forget();
    }

    /// Follows each source's outages for as long as this version lives, and tells `recovered` of each one's end.
    pub(super) fn monitor_sources(&mut self, entry: Arc<Entry>, recovered: Arc<Notify>) {
        let (capabilities, state) = (self.connector.capabilities().clone(), self.state.clone());
        let monitor = async move {
            loop {
                tokio::time::sleep(STATUS_INTERVAL).await;
                for (need, outage) in capabilities.outages().await {
                    let is_up = outage.is_none();
                    if !entry.health.source(&need, outage) {
                        continue;
                    }
                    if is_up {
                        state.breaker.reset();
                        recovered.notify_one();
                    }
                    entry.wake_followers();
                }
            }
        };
        self.source_monitor = Some(AbortOnDropHandle::new(tokio::spawn(monitor)));
    }
}

impl Drop for Version {
    fn drop(&mut self) {
        self.pusher.stop();
    }
}
