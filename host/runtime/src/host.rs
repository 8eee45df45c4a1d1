use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context as _;
use bulkhead_archive::Lease;
use bulkhead_link::{Feed, Outbox};
use bulkhead_model::Pushdown;
use bulkhead_sandbox::{HostContext, Sandbox, capability::archive::Archives};
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::audit_log::{AuditLog, recent_denials};
use crate::config::{HostConfig, Name};
use crate::deploy::{Builtins, Supervisor, Wanted};
use crate::entry::{Entry, Standing};
use crate::live::Ended;
use crate::{Answer, Config, Report, Service, health::Health, health::RECENT, metrics::Metrics, standby, state_dir};

/// Hears how far a long `describe` has come: the task, how much is done, and of how much.
pub type Progress = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

/// How to start a host.
#[derive(Clone)]
pub struct Options {
    /// The plugins that `builtin:NAME` can name.
    pub builtins: Builtins,
    /// What the host is for.
    pub mode: Mode,
    /// Who shows progress.
    pub progress: Option<Progress>,
}

/// What a host is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Serving Atlas. New code is vetted, and the last good version is kept and fallen back on.
    Serve,
    /// Showing what the configuration gives, perhaps beside a serving host. Nothing is vetted or saved.
    Inspect {
        /// The one connector to load, if not all.
        only: Option<String>,
    },
}

/// What supervisors share with their host.
pub(crate) struct Shared {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) options: Options,
    pub(crate) config: watch::Sender<Arc<Config>>,
    /// Touched whenever any connector's catalog may have changed.
    pub(crate) catalog: watch::Sender<()>,
    /// What a serving host must hold to connect to Atlas, run live phases and write, if it shares that with others.
    pub(crate) lease: Option<Lease>,
    /// Held for as long as anything may write to the state folder.
    _state_lock: Option<std::fs::File>,
}

impl Shared {
    pub(crate) fn is_serving(&self) -> bool {
        self.options.mode == Mode::Serve
    }
}

/// The configured connectors, kept loaded. Dropping it stops them.
pub struct Host {
    pub(crate) shared: Arc<Shared>,
    pub(crate) metrics: Arc<Metrics>,
    connectors: RwLock<BTreeMap<Name, Member>>,
    archives: RwLock<Archives>,
    config_error: RwLock<Option<String>>,
    awaiting_restart: RwLock<Vec<&'static str>>,
    audit_log: Option<Arc<AuditLog>>,
    _announcer: Option<AbortOnDropHandle<()>>,
}

struct Member {
    entry: Arc<Entry>,
    supervisor: Option<Supervisor>,
}

impl Host {
    /// Starts loading the connectors, each by itself, and returns at once.
    pub fn start(config: Config, options: Options) -> anyhow::Result<Arc<Self>> {
        let state_dir = config.state_dir();
        state_dir::create_private_dir(&state_dir).with_context(|| {
            format!("cannot make the state folder {}; set host.state_dir to a writable one", state_dir.display())
        })?;
        let is_serving = options.mode == Mode::Serve;
        let _state_lock = is_serving.then(|| state_dir::lock(&state_dir)).transpose()?;
        let sandbox = Sandbox::new(config.host.sandbox_options(config.cache_dir()))?;
        let audit_log = is_serving.then(|| AuditLog::start(&state_dir)).transpose()?;
        let lease = config.lease.clone().filter(|_| is_serving);
        if let Some(lease) = &lease {
            lease.connector(config.base_dir()).map_err(|error| config.file.error_at(&["lease"], error))?;
        }
        let lease = lease.map(|lease| Lease::contend(lease, config.base_dir().into()));
        let announcing = lease.clone().zip(audit_log.clone()).map(|(lease, log)| standby::announce(lease, log));
        let (current, catalog) = (watch::Sender::new(Arc::new(config.clone())), watch::Sender::new(()));
        let shared = Arc::new(Shared { sandbox, options, config: current, catalog, lease, _state_lock });
        let host = Self {
            shared,
            metrics: Metrics::new().into(),
            connectors: RwLock::default(),
            archives: RwLock::default(),
            config_error: RwLock::default(),
            awaiting_restart: RwLock::default(),
            audit_log,
            _announcer: announcing.map(|task| AbortOnDropHandle::new(tokio::spawn(task))),
        };
        host.reconfigure(config);
        if is_serving {
            host.recall_denials();
        }
        Ok(host.into())
    }

    /// Has the reports show what was denied before this start. The log may be long, so this goes on in the background.
    fn recall_denials(&self) {
        let healths: Vec<_> =
            self.connectors.read().iter().map(|(name, member)| (name.clone(), member.entry.health.clone())).collect();
        let (state_dir, started) = (self.config().state_dir(), bulkhead_sandbox::now());
        tokio::task::spawn_blocking(move || match recent_denials(&state_dir, started, RECENT) {
            Ok(mut denials) => healths
                .iter()
                .for_each(|(name, health)| health.recall_denials(denials.remove(&**name).unwrap_or_default())),
            Err(error) => tracing::warn!("{error:#}"),
        });
    }

    /// Adds, changes and removes connectors to match `config`. Those that it leaves as they were are not touched.
    pub fn reconfigure(&self, mut config: Config) {
        let deferred = keep_until_restart(&self.config(), &mut config);
        if let Some(message) = restart_notice(&deferred) {
            tracing::warn!("{message}");
        }
        *self.awaiting_restart.write() = deferred;
        *self.config_error.write() = None;
        if let Some(log) = &self.audit_log {
            log.configured(&config.file);
        }
        let config = Arc::new(config);
        self.shared.config.send_replace(config.clone());
        let mut connectors = self.connectors.write();
        let archives =
            self.archives().reconfigured(config.archive_settings(self.shared.is_serving(), self.shared.lease.clone()));
        *self.archives.write() = archives.clone();
        let context = config.host_context(archives, self.shared.is_serving());
        for (name, _) in connectors
            .extract_if(.., |name, member| member.supervisor.is_some() && !config.connectors.contains_key(name))
        {
            tracing::info!(connector = %name, "removed");
        }
        for (name, connector) in &config.connectors {
            if matches!(&self.shared.options.mode, Mode::Inspect { only: Some(only) } if **only != **name) {
                continue;
            }
            let context = HostContext { connector: name.to_string(), ..context.clone() }.into();
            let wanted = Wanted { config: connector.clone(), context, trust: config.trust.clone() };
            match connectors.get(name).and_then(|member| member.supervisor.as_ref()) {
                Some(supervisor) => supervisor.want(wanted),
                None => {
                    let entry = self.new_entry(name, Standing::Loading);
                    let supervisor = Supervisor::spawn(name.clone(), self.shared.clone(), entry.clone(), wanted);
                    connectors.insert(name.clone(), Member { entry, supervisor: Some(supervisor) });
                }
            }
        }
        self.shared.catalog.send_replace(());
    }

    /// Reads the configuration file again, and has every connector look at its files and retry what failed.
    /// If the file is unusable, everything goes on as it was.
    pub fn reload(&self) {
        match Config::read(self.config().file.path()) {
            Ok(config) => self.reconfigure(config),
            Err(error) => {
                tracing::warn!("keeping the last good configuration: {error}");
                *self.config_error.write() = Some(error.to_string());
            }
        }
        self.services().iter().for_each(|(_, service)| service.state.sharing.forget());
        self.connectors.read().values().flat_map(|member| &member.supervisor).for_each(Supervisor::nudge);
    }

    /// Serves a source that is not in the configuration, such as a benchmark's native one.
    pub fn install(&self, name: Name, service: Service) {
        let entry = self.new_entry(&name, Standing::Serving(service.into()));
        self.connectors.write().insert(name, Member { entry, supervisor: None });
        self.shared.catalog.send_replace(());
    }

    fn new_entry(&self, name: &Name, standing: Standing) -> Arc<Entry> {
        let progress = self.shared.options.progress.clone();
        Entry::new(Health::new(name.clone(), self.metrics.clone(), progress, self.audit_log.clone()), standing)
    }

    /// Writes the audit log's lines and counts now, and that the host stops.
    pub fn close_audit_log(&self) {
        if let Some(log) = &self.audit_log {
            log.stop();
        }
    }

    /// Waits until every connector has loaded or failed to.
    pub async fn settled(&self) {
        let entries: Vec<_> = self.connectors.read().values().map(|member| member.entry.clone()).collect();
        for entry in entries {
            entry.settled().await;
        }
    }

    /// The connector that a full binding path starts with, and the rest of the path.
    pub(crate) fn route<'a>(&self, path: &'a str) -> Option<(Arc<Entry>, &'a str)> {
        let (name, rest) = path.split_once('/')?;
        Some((self.connectors.read().get(name)?.entry.clone(), rest))
    }

    /// Answers a range request for a full binding path, without counting it as one of Atlas's.
    pub async fn answer(&self, path: &str, pushdown: &Pushdown) -> Answer {
        match self.route(path) {
            Some((entry, path)) => entry.answer(path, pushdown).await.without_slot(),
            None => Answer::not_served(),
        }
    }

    /// Starts following a full binding path, or joins those who already do.
    pub async fn follow(&self, path: &str) -> Result<Box<dyn Feed>, Ended> {
        let (entry, path) = self.route(path).ok_or(Ended::NotServed)?;
        entry.topics.follow(&entry, path).await
    }

    /// A queue for one reader's live values.
    pub fn outbox(&self) -> Arc<Outbox> {
        Outbox::new(self.metrics.link.clone())
    }

    /// The connectors that are serving, in the order of their names.
    pub fn services(&self) -> Vec<(Name, Arc<Service>)> {
        self.connectors
            .read()
            .iter()
            .filter_map(|(name, member)| Some((name.clone(), member.entry.service()?)))
            .collect()
    }

    /// How each connector is doing, in the order of their names.
    pub fn reports(&self) -> Vec<Report> {
        self.connectors.read().values().map(|member| member.entry.report()).collect()
    }

    /// The configured archives.
    pub fn archives(&self) -> Archives {
        self.archives.read().clone()
    }

    /// The configuration in force.
    pub fn config(&self) -> Arc<Config> {
        self.shared.config.borrow().clone()
    }

    /// Why the configuration file, as it is now, is not in force.
    pub fn config_error(&self) -> Option<String> {
        self.config_error.read().clone().or_else(|| restart_notice(&self.awaiting_restart()))
    }

    /// The tables of the configuration file whose changes take effect at the next start.
    pub fn awaiting_restart(&self) -> Vec<&'static str> {
        self.awaiting_restart.read().clone()
    }

    /// The metrics that are kept as things happen, as OpenMetrics text. [`Self::scrape`] gives all.
    pub fn metrics(&self) -> String {
        self.metrics.render_with(&Default::default())
    }
}

/// Undoes the changes in `new` that only a restart can make, so that none takes effect by halves, and names them.
fn keep_until_restart(running: &Config, new: &mut Config) -> Vec<&'static str> {
    let host = HostConfig { max_retroactive_reach: new.host.max_retroactive_reach, ..running.host.clone() };
    let tables = [
        ("host.state_dir", new.host.state_dir != host.state_dir),
        ("[host]", HostConfig { state_dir: host.state_dir.clone(), ..new.host.clone() } != host),
        ("[console]", new.console != running.console),
        ("[atlas]", new.atlas != running.atlas),
        ("[lease]", new.lease != running.lease),
    ];
    new.host = host;
    new.console = running.console.clone();
    new.atlas = running.atlas.clone();
    new.lease = running.lease.clone();
    tables.into_iter().filter(|(_, is_changed)| *is_changed).map(|(table, _)| table).collect()
}

fn restart_notice(changed: &[&str]) -> Option<String> {
    (!changed.is_empty())
        .then(|| format!("changes to {} take effect at the next start; restart the host", changed.join(" and ")))
}

impl Drop for Host {
    fn drop(&mut self) {
        self.close_audit_log();
    }
}
