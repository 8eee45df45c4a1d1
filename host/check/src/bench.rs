//! The sandbox that a plugin is checked in. It shares nothing with a serving host but compiled code.

use std::{path::Path, path::PathBuf, sync::Arc};

use anyhow::Context;
use bulkhead_sandbox::capability::archive::Archives;
use bulkhead_sandbox::{Compiled, Connector, Grants, HostContext, IndexFile, Sandbox, Setup};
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
    pub(crate) host: HostContext,
    scratch: TempDir,
}

impl<'a> Bench<'a> {
    pub(crate) async fn new(subject: Subject<'a>) -> anyhow::Result<Self> {
        let config = subject.config;
        let sandbox = Sandbox::new(config.host.sandbox_options(cache_dir(config)?))?;
        let code = sandbox.compile(subject.plugin).await?;
        let archives = Archives::default().reconfigured(config.archive_settings(false, None));
        let host = HostContext { connector: subject.name.into(), ..config.host_context(archives, false) };
        let scratch = tempfile::tempdir().context("cannot make a temporary folder for the index")?;
        Ok(Self { subject, meter: Arc::default(), sandbox, code, host, scratch })
    }

    /// The connector as it is configured, with an empty index.
    pub(crate) async fn connector(&self) -> anyhow::Result<Arc<Connector>> {
        self.connector_with(&self.subject.connector.grants, &self.host, self.scratch.path()).await
    }

    /// The connector with other grants, and an empty index in `folder`.
    pub(crate) async fn connector_with(
        &self,
        grants: &Grants,
        host: &HostContext,
        folder: &Path,
    ) -> anyhow::Result<Arc<Connector>> {
        let Subject { plugin, connector, .. } = self.subject;
        let setup = Setup {
            code: self.code.clone(),
            settings: connector.settings_json(),
            limits: connector.limits,
            observer: self.meter.clone(),
            capabilities: grants.configure(&plugin.manifest().needs, host).await?.capabilities,
            index: IndexFile::new(folder.join("index")),
        };
        Ok(Connector::new(&self.sandbox, setup))
    }
}
