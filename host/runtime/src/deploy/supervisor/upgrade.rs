//! Which code runs next: the configured plugin, if it passes and is not held, or else the last good one.

use std::fmt::Write;

use bulkhead_sandbox::Plugin;

use super::{Deployer, Wanted};
use crate::audit_log::{Code, Event};
use crate::config::{ConnectorConfig, Origin};
use crate::deploy::{Fetched, LoadError, fetch, store::Deployed, version::Version, vet};

impl Deployer {
    pub(super) async fn upgrade(&mut self, wanted: &Wanted) -> Result<(), LoadError> {
        let (code, approved) = self.candidate(wanted).await?;
        let (config, settings, digest) = (&wanted.config, wanted.config.settings_json(), code.plugin.digest());
        let is_running = |running: &Version| {
            let same_config = ConnectorConfig { sha256: config.sha256, ..running.config.clone() } == *config;
            let same_code = running.code.digest == digest && running.code.signer == code.signer;
            same_code && running.settings == settings && same_config
        };
        if self.running.as_ref().is_some_and(is_running) {
            return Ok(());
        }
        let mut version =
            Version::prepare(&self.host, &self.store, &self.entry.health, wanted, &code, settings).await?;
        let replaced = self.replaced_by(&code.plugin, &config.plugin);
        let mut approvals = Vec::new();
        let mut hold_if = |objection: Option<String>| match objection {
            Some(objection) if !approved => Err(LoadError::held(digest, &objection)),
            objection => {
                approvals.extend(objection);
                Ok(())
            }
        };

        // This comes first, since even `describe` could use a wider reach.
        if let Some(last) = replaced.as_ref().filter(|_| !code.builtin) {
            hold_if(self.widening(last, &code.plugin, wanted))?;
        }
        let described = version.describe().await?;
        if replaced.is_some() && self.running.is_none() {
            self.restore(wanted).await;
        }
        let manifest = code.plugin.manifest();
        let mut loaded = format!("loaded {} {} ({digest:.12})", manifest.name, manifest.version);
        if let Some(running) = replaced.and(self.entry.service()) {
            let differing = vet::trial(&running, &described.service, self.entry.recent_requests()).await?;
            let breaking = vet::breaking_change(running.routes(), described.service.routes());
            hold_if(breaking.map(|change| format!("{change}, which would blank charts")))?;
            if !differing.is_empty() {
                _ = write!(loaded, "; its rows differ from the last version's on {differing:?}");
            }
        }

        if self.is_serving_host() {
            let (origin, settings) = (config.plugin.clone(), version.settings.clone());
            self.save(move |store| store.save_deployed(origin, &code, settings)).await;
        }
        let health = &self.entry.health;
        approvals.into_iter().for_each(|change| health.audit(Event::Approved { sha256: digest, change }));
        health.audit(Event::Loaded(Code::new(&config.plugin, &version.code)));
        health.load_error(None);
        health.changed("loaded", loaded);
        self.swap_in(version, described).await;
        Ok(())
    }

    /// The code that should run, and whether the operator has chosen that very code.
    async fn candidate(&self, Wanted { config, trust, .. }: &Wanted) -> Result<(Fetched, bool), LoadError> {
        let (whole_config, builtins) = (self.host.config.borrow().clone(), self.host.options.builtins);
        let configured = fetch(&config.plugin, &whole_config, builtins).await;
        let digest = configured.as_ref().ok().map(|code| code.plugin.digest());
        let (code, rolled_back) = match self.store.rollback().filter(|_| self.is_serving_host()) {
            Some(rollback) if rollback.instead_of == digest => (self.store.plugin(rollback.run, trust, builtins), true),
            Some(_) if digest.is_some() => {
                _ = std::fs::remove_file(self.store.rollback_file());
                (configured, false)
            }
            _ => (configured, false),
        };
        let code = code.map_err(|error| LoadError::unavailable(&config.plugin, error))?;
        match (config.sha256, code.plugin.digest()) {
            (Some(pin), found) if pin != found => Err(LoadError::at(
                "sha256",
                format_args!(
                    "{} has the SHA-256 {found}, not the pinned one; if you trust it, pin that",
                    config.plugin
                ),
            )),
            (pin, _) => Ok((code, rolled_back || pin.is_some())),
        }
    }

    fn last_good(&self) -> Option<Deployed> {
        self.store.deployed().filter(|_| self.is_serving_host())
    }

    /// The last good version, if `plugin` is new code that must be compared with it.
    fn replaced_by(&self, plugin: &Plugin, origin: &Origin) -> Option<Deployed> {
        // A built-in plugin changes with the program, whose upgrade the operator chose.
        let is_same_builtin = |last: &Deployed| matches!(origin, Origin::Builtin(_)) && last.origin == *origin;
        self.last_good().filter(|last| last.digest != plugin.digest() && !is_same_builtin(last))
    }

    /// What `plugin` would reach under today's grants, and the last good code would not.
    fn widening(&self, last: &Deployed, plugin: &Plugin, wanted: &Wanted) -> Option<String> {
        let running = self.running.as_ref().map(|running| running.code.clone());
        let old =
            running.or_else(|| self.store.plugin(last.digest, &Default::default(), &[]).ok().map(|old| old.identity()));
        // If the old code is lost, every need counts as new.
        let old_needs = old.map(|old| old.manifest.needs).unwrap_or_default();
        let wider = plugin.manifest().needs.beyond(&old_needs, Some(&wanted.config.grants));
        (!wider.is_empty()).then(|| format!("can reach more than the last version: {}", wider.join("; ")))
    }

    /// Starts the last good code and settings under today's grants and keys, and says whether it could.
    pub(super) async fn restore(&mut self, wanted: &Wanted) -> bool {
        let Some(Deployed { origin, digest, settings, .. }) = self.last_good() else { return false };
        let builtins = if matches!(origin, Origin::Builtin(_)) { self.host.options.builtins } else { &[] };
        let restored = async {
            let code = self.store.plugin(digest, &wanted.trust, builtins).ok()?;
            let prepared = Version::prepare(&self.host, &self.store, &self.entry.health, wanted, &code, settings);
            let mut version = prepared.await.ok()?;
            let (described, fault) = match version.describe().await {
                Ok(described) => (described, None),
                Err(fault) => (version.recall(self.store.catalog()?).await.ok()?, Some(fault)),
            };
            Some((version, described, fault))
        };
        let Some((version, described, fault)) = restored.await else { return false };
        self.entry.health.audit(Event::Restored(Code::new(&origin, &version.code)));
        self.entry.health.changed("restored", format!("serving the last good version ({digest:.12})"));
        self.swap_in(version, described).await;
        self.entry.health.described(fault.as_ref());
        true
    }
}
