use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context as _;
use bulkhead_model::Pushdown;
use bulkhead_sandbox::{Sandbox, Surroundings, capability::archive::Archives};
use parking_lot::RwLock;
use tokio::sync::watch;

use crate::audit_log::AuditLog;
use crate::config::Name;
use crate::deploy::{self, Builtins, Supervisor, Wanted};
use crate::entry::{Entry, Standing};
use crate::live::{Ended, Feed, Outbox};
use crate::{Answer, Config, Report, Service, health::Health, metrics::Metrics};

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
    /// Showing what the configuration itself gives, perhaps beside a serving host.
    Inspect {
        /// The one connector to load, if not all.
        only: Option<String>,
    },
}

/// What supervisors share with their host.
pub(crate) struct Shared {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) options: Options,
    pub(crate) state_dir: std::path::PathBuf,
    pub(crate) config: watch::Sender<Arc<Config>>,
    /// Touched whenever any connector's catalog may have changed.
    pub(crate) catalog: watch::Sender<()>,
}

/// The configured connectors, kept loaded. Dropping it stops them.
pub struct Host {
    pub(crate) shared: Arc<Shared>,
    pub(crate) metrics: Arc<Metrics>,
    connectors: RwLock<BTreeMap<Name, Member>>,
    archives: RwLock<Archives>,
    config_error: RwLock<Option<String>>,
    audit_log: Option<Arc<AuditLog>>,
}

struct Member {
    entry: Arc<Entry>,
    supervisor: Option<Supervisor>,
}

impl Host {
    /// Starts loading the connectors, each by itself, and returns at once.
    pub fn start(config: Config, options: Options) -> anyhow::Result<Arc<Self>> {
        let state_dir = config.state_dir();
        deploy::create_private_dir(&state_dir).with_context(|| {
            format!("cannot make the state folder {}; set host.state_dir to a writable one", state_dir.display())
        })?;
        let sandbox = Sandbox::new(config.host.max_instances, config.host.reply_memory, &config.cache_dir())?;
        let audit_log = (options.mode == Mode::Serve).then(|| AuditLog::start(state_dir.clone())).transpose()?;
        let (current, catalog) = (watch::Sender::new(Arc::new(config.clone())), watch::Sender::new(()));
        let shared = Arc::new(Shared { sandbox, options, state_dir, config: current, catalog });
        let host = Self {
            shared,
            metrics: Metrics::new().into(),
            connectors: RwLock::default(),
            archives: RwLock::default(),
            config_error: RwLock::default(),
            audit_log,
        };
        host.reconfigure(config);
        Ok(host.into())
    }

    /// Adds, changes and removes connectors to match `config`. Those that it leaves as they were are not touched.
    pub fn reconfigure(&self, config: Config) {
        let config = Arc::new(config);
        let previous = self.shared.config.send_replace(config.clone());
        if (&previous.host, &previous.console, &previous.atlas) != (&config.host, &config.console, &config.atlas) {
            tracing::warn!("changes to [host], [console] and [atlas] take effect at the next start");
        }
        *self.config_error.write() = None;
        let mut connectors = self.connectors.write();
        let archives = self.archives().reconfigured(config.archive_settings(self.shared.options.mode == Mode::Serve));
        *self.archives.write() = archives.clone();
        let surroundings = config.surroundings(archives);
        for (name, _) in connectors
            .extract_if(.., |name, member| member.supervisor.is_some() && !config.connectors.contains_key(name))
        {
            tracing::info!(connector = %name, "removed");
        }
        for (name, connector) in &config.connectors {
            if matches!(&self.shared.options.mode, Mode::Inspect { only: Some(only) } if **only != **name) {
                continue;
            }
            let surroundings = Surroundings { connector: name.to_string(), ..surroundings.clone() }.into();
            let wanted = Wanted { config: connector.clone(), surroundings, trust: config.trust.clone() };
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
        self.services().iter().for_each(|(_, service)| service.sharing.forget());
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

    /// Writes the audit log's lines and counts now, instead of when they are due.
    pub fn flush_audit_log(&self) {
        self.audit_log.as_ref().inspect(|log| log.write(true));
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
    pub async fn follow(&self, path: &str) -> Result<Feed, Ended> {
        let (entry, path) = self.route(path).ok_or(Ended::NotServed)?;
        entry.topics.follow(&entry, path).await
    }

    /// A queue for one reader's live values.
    pub fn outbox(&self) -> Arc<Outbox> {
        Outbox::new(self.metrics.clone())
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
        self.config_error.read().clone()
    }

    /// The metrics, as OpenMetrics text.
    pub fn metrics(&self) -> String {
        self.metrics.render()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.flush_audit_log();
    }
}
