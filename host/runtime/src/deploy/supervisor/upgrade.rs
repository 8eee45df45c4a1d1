//! Carries out what [`decide`] answers.

use std::collections::BTreeMap;

use bulkhead_sandbox::{Digest, FileThreads, Grants};

use super::{Deployer, Wanted};
use crate::audit_log::{self, Difference, Event};
use crate::config::{ConnectorConfig, Origin};
use crate::deploy::decide::{Code, Decision, Fallback, Running, Trial, decide};
use crate::deploy::store::{Deployed, Store};
use crate::deploy::version::{Described, Version};
use crate::deploy::{Candidates, Fetched, LoadError, vet};
use crate::entry::Standing;

/// Code that has described itself, and has been compared with the running version if it is an upgrade.
struct Tried {
    version: Version,
    described: Described,
    /// Paths on which its rows differ from the running version's.
    differing: Vec<String>,
    breaking_change: Option<String>,
}

/// What each need of some code stood for, under some grants.
pub(super) struct Targets {
    code: Digest,
    grants: Grants,
    by_need: BTreeMap<String, String>,
}

impl Deployer {
    pub(super) async fn deploy(&mut self, wanted: &Wanted) {
        let candidates = self.gather(wanted).await;
        let Err((error, fallback)) = self.load(wanted, &candidates).await else {
            return self.entry.health.set_load_error(None);
        };
        self.entry.health.set_load_error(Some(error.locate(&self.host.config.borrow().file, &self.name)));
        if let Fallback::Restore(digest) = fallback
            && self.host.is_serving()
        {
            self.restore(wanted, digest).await;
        }
        if self.running.is_none() {
            self.stop(Standing::Stopped);
        }
    }

    async fn gather(&self, wanted: &Wanted) -> Candidates {
        let (config, builtins) = (self.host.config.borrow().clone(), self.host.options.builtins);
        let mut candidates = Candidates::gather(&config, &self.name, &wanted.config, builtins).await;
        if !self.host.is_serving() {
            self.entry.health.notice(candidates.notice());
            return candidates;
        }
        self.entry.health.notice(candidates.rollback_notice());
        if let Some(code) = &self.last_ran {
            candidates.set_last_good(code.into());
        }
        if candidates.has_spent_rollback() {
            _ = self.store.clone().run(|store| Ok(std::fs::remove_file(store.rollback_file())?)).await;
        }
        candidates
    }

    /// Has the chosen code run, or says why it does not and what should run instead.
    async fn load(&mut self, wanted: &Wanted, candidates: &Candidates) -> Result<(), (LoadError, Fallback)> {
        let situation = candidates.situation(self.running(wanted, candidates), Trial::Clear);
        let code = candidates.chosen().map_err(|error| (error, situation.fallback()))?;
        let is_upgrade = match decide(&situation) {
            Decision::Keep => {
                // This mends a record that has been damaged since.
                self.remember(wanted, code).await;
                return Ok(());
            }
            Decision::Load { is_upgrade, .. } => is_upgrade && self.host.is_serving(),
            // A command shows the configured code, with a notice that a host would hold it.
            Decision::Hold(..) if !self.host.is_serving() => false,
            Decision::Hold(error, fallback) | Decision::Refuse(error, fallback) => return Err((error, fallback)),
        };

        let tried = self.try_out(wanted, code, is_upgrade.then(|| situation.fallback())).await;
        let trial = match &tried {
            Ok(tried) => tried.breaking_change.clone().map_or(Trial::Clear, Trial::Breaks),
            Err(error) => Trial::Failed(error.clone()),
        };
        let situation = candidates.situation(self.running(wanted, candidates), trial);
        let approved = match decide(&situation) {
            Decision::Load { approved, .. } => approved,
            Decision::Hold(error, fallback) if self.host.is_serving() => return Err((error, fallback)),
            _ => Vec::new(),
        };
        let tried = tried.map_err(|error| (error, situation.fallback()))?;
        let mut logged = self.for_audit_log(wanted, &wanted.config.plugin, &tried.version).await;
        logged.succession = situation.succession(&Code::from(&tried.version.code));
        let event = if candidates.rollback_notice().is_some() { logged.rolled_back() } else { Event::Loaded(logged) };
        self.remember(wanted, code).await;
        self.announce(event, &tried, approved);
        self.swap_in(&wanted.config.plugin, tried.version, tried.described).await;
        Ok(())
    }

    fn running(&self, wanted: &Wanted, candidates: &Candidates) -> Option<Running> {
        let running = self.running.as_ref()?;
        let has_same_config =
            ConnectorConfig { sha256: wanted.config.sha256, ..running.config.clone() } == wanted.config;
        let has_same_signer = candidates.chosen().is_ok_and(|code| code.signer == running.code.signer);
        let is_as_configured = has_same_config && has_same_signer && running.settings == wanted.config.settings_json();
        Some(Running { code: Code::from(&running.code), is_as_configured })
    }

    /// Runs the code's `describe`. An upgrade is then compared with what it `replaces`, which is started if need be.
    async fn try_out(
        &mut self,
        wanted: &Wanted,
        code: &Fetched,
        replaces: Option<Fallback>,
    ) -> Result<Tried, LoadError> {
        let mut version = Version::prepare(self.site(), wanted, code, wanted.config.settings_json()).await?;
        let described = version.describe().await?;
        let mut tried = Tried { version, described, differing: Vec::new(), breaking_change: None };
        if let Some(Fallback::Restore(digest)) = replaces {
            self.restore(wanted, digest).await;
        }
        if let Some(running) = replaces.and(self.entry.service()) {
            let candidate = &tried.described.service;
            tried.differing = vet::trial(&running, candidate, self.entry.recent_requests()).await?;
            tried.breaking_change = vet::breaking_change(running.routes(), candidate.routes());
        }
        Ok(tried)
    }

    /// Saves `code` as the last good version.
    async fn remember(&mut self, wanted: &Wanted, code: &Fetched) {
        if self.host.is_serving() {
            self.unsaved.code = Some((wanted.config.plugin.clone(), code.clone(), wanted.config.settings_json()));
            self.save().await;
        }
    }

    async fn for_audit_log(&mut self, wanted: &Wanted, origin: &Origin, version: &Version) -> audit_log::Code {
        let mut code = audit_log::Code::new(origin, &version.code);
        let (needs, Wanted { config, context, .. }) = (version.code.manifest.needs.clone(), wanted.clone());
        let explain = move || needs.explain(Some(&config.grants), &context.base_dir);
        let reach = FileThreads::of(("reach", &self.name)).run_within(FileThreads::PATIENCE, explain).await;
        code.reach.extend(reach.into_iter().flatten().filter_map(|(need, reach)| Some((need, reach?.target))));
        let grants = wanted.config.grants.clone();
        self.log_moves(Targets { code: version.code.digest, grants, by_need: code.reach.clone() });
        code
    }

    /// A secret file can move a grant to another source, which no difference of the configuration shows.
    fn log_moves(&mut self, now: Targets) {
        let before = self.targets.take().filter(|before| before.code == now.code && before.grants == now.grants);
        for (need, old) in before.iter().flat_map(|before| &before.by_need) {
            if let Some(new) = now.by_need.get(need).filter(|new| *new != old) {
                self.entry.health.audit(Event::Changed(Difference::of_target(&self.name, need, old, new)));
            }
        }
        self.targets = Some(now);
    }

    fn announce(&self, event: Event, Tried { version, differing, .. }: &Tried, approved: Vec<String>) {
        let (health, code) = (&self.entry.health, &version.code);
        for change in approved {
            health.audit(Event::Approved { sha256: code.digest, change });
        }
        health.audit(event);
        let mut loaded = format!("loaded {} {} ({:.12})", code.manifest.name, code.manifest.version, code.digest);
        if !differing.is_empty() {
            loaded += &format!("; its rows differ from the last version's on {differing:?}");
        }
        health.set_load_error(None);
        health.described(None);
        health.changed("loaded", loaded);
    }

    /// Starts the last good code and settings under today's grants and keys, if it can.
    async fn restore(&mut self, wanted: &Wanted, digest: Digest) -> Option<()> {
        let (trust, builtins) = (wanted.trust.clone(), self.host.options.builtins);
        let read = move |store: &Store| {
            let Some(deployed) = store.deployed()?.filter(|deployed| deployed.digest == digest) else {
                return Ok(None);
            };
            let builtins = if matches!(deployed.origin, Origin::Builtin(_)) { builtins } else { &[] };
            Ok(Some((store.plugin(digest, &trust, builtins)?, deployed)))
        };
        let (code, Deployed { origin, settings, .. }) = self.store.clone().run(read).await.ok()??;
        let mut version = Version::prepare(self.site(), wanted, &code, settings).await.ok()?;
        let (described, fault) = match version.describe().await {
            Ok(described) => (described, None),
            Err(fault) => {
                let catalog = self.store.clone().run(Store::catalog).await.ok()??;
                (version.recall(catalog).await.ok()?, Some(fault))
            }
        };
        let logged = self.for_audit_log(wanted, &origin, &version).await;
        let health = &self.entry.health;
        health.audit(Event::Restored(logged));
        health.changed("restored", format!("serving the last good version ({digest:.12})"));
        health.described(fault.as_ref());
        self.swap_in(&origin, version, described).await;
        Some(())
    }
}
