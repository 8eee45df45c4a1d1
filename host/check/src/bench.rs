//! The sandbox that a plugin is checked in. It shares nothing with a serving host but compiled code.

use std::{path::PathBuf, sync::Arc};

use anyhow::Context;
use bulkhead_sandbox::capability::{Capabilities, archive::Archives};
use bulkhead_sandbox::{Compiled, Connector, Generation, Grants, Sandbox, Setup, Surroundings};
use tempfile::TempDir;

use crate::{Subject, meter::Meter};

/// Where an author's commands keep compiled code. A host's default lies in its state folder, which is its alone.
pub fn cache_dir(config: &bulkhead_runtime::Config) -> anyhow::Result<PathBuf> {
    match config.host.cache_dir {
        Some(_) => Ok(config.cache_dir()),
        None => Ok(bulkhead_toolchain::cache_dir()?.join("compiled")),
    }
}

pub(crate) struct Bench<'a> {
    pub(crate) subject: Subject<'a>,
    pub(crate) meter: Arc<Meter>,
    sandbox: Arc<Sandbox>,
    code: Arc<Compiled>,
    surroundings: Surroundings,
    scratch: TempDir,
}

impl<'a> Bench<'a> {
    const INDEX: &'static str = "index";

    pub(crate) async fn new(subject: Subject<'a>) -> anyhow::Result<Self> {
        let config = subject.config;
        let sandbox = Sandbox::new(config.host.max_instances, config.host.reply_memory, &cache_dir(config)?)?;
        let code = sandbox.compile(subject.plugin).await?;
        let archives = Archives::default().reconfigured(config.archive_settings(false));
        let surroundings = Surroundings { connector: subject.name.into(), ..config.surroundings(archives) };
        let scratch = tempfile::tempdir().context("cannot make a temporary folder for the index")?;
        Ok(Self { subject, meter: Arc::default(), sandbox, code, surroundings, scratch })
    }

    /// A place for a file that lasts as long as the bench.
    pub(crate) fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// The connector as it is configured, with an empty index.
    pub(crate) async fn connector(&self) -> anyhow::Result<Arc<Connector>> {
        self.connect(&self.subject.connector.grants, self.scratch(Self::INDEX)).await
    }

    /// The connector as its `describe` left it, but with other grants.
    pub(crate) async fn regranted(&self, grants: &Grants) -> anyhow::Result<Generation> {
        let copy = self.scratch("index-copy");
        tokio::fs::copy(self.scratch(Self::INDEX), &copy).await.context("cannot copy the index")?;
        Ok(self.connect(grants, copy).await?.last_generation().await?)
    }

    async fn connect(&self, grants: &Grants, index_file: PathBuf) -> anyhow::Result<Arc<Connector>> {
        let Subject { plugin, connector, .. } = self.subject;
        let mut capabilities = Capabilities::configure(&plugin.manifest().needs, grants, &self.surroundings)?;
        for origin in capabilities.http.values_mut() {
            origin.fetch = self.meter.weigh(origin.fetch.clone());
        }
        let setup = Setup {
            code: self.code.clone(),
            settings: connector.settings_json(),
            limits: connector.limits,
            observer: self.meter.clone(),
            capabilities,
            index_file,
        };
        Ok(Connector::new(&self.sandbox, setup).await?)
    }
}
