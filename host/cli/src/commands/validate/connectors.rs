//! Each connector's plugin, settings, grants and sources.

use std::io;

use bulkhead_model::Severity;
use bulkhead_runtime::config::{ConnectorConfig, Mistake, Name, advice_on_setting};
use bulkhead_runtime::{Config, ConfigError, Host, Report, deploy::Candidates};
use bulkhead_sandbox::{HostContext, Plugin, capability::Trial};
use bulkhead_schema::{JsonSchema, Problem};
use futures::future::join_all;

use super::Findings;
use crate::commands::{frames, load};

pub(super) async fn check(config: Config, mistakes: &[Mistake], findings: &mut Findings) -> anyhow::Result<()> {
    if config.connectors.is_empty() && mistakes.is_empty() {
        findings.report(Severity::Warning, "connectors", "there are none; add one with `bulkhead init PLUGIN`")?;
    }
    let mut runnable = config.clone();
    runnable.connectors.retain(|name, _| !mistakes.iter().any(|mistake| bears_on(mistake, name)));
    // With a mistake in [host], the state folder may not be the one that was meant.
    let host = if runnable.connectors.is_empty() { None } else { Some(load(runnable, None).await?) };
    let (host, reports) = (host.as_deref(), host.as_ref().map(|host| host.reports()).unwrap_or_default());

    let examine = async |(name, connector): (&Name, &ConnectorConfig)| {
        let candidates = Candidates::gather(&config, name, connector, crate::BUILTINS).await;
        let plugin = candidates.chosen().map(|code| code.plugin.clone());
        let trials = match (&plugin, host.filter(|host| host.config().connectors.contains_key(name))) {
            (Ok(plugin), Some(host)) => {
                let context =
                    HostContext { connector: name.to_string(), ..config.host_context(host.archives(), false) };
                connector.grants.try_each(&plugin.manifest().needs, &context).await
            }
            _ => Vec::new(),
        };
        (plugin, trials)
    };
    let examined = join_all(config.connectors.iter().map(examine)).await;

    for ((name, connector), (plugin, trials)) in config.connectors.iter().zip(examined) {
        let report = reports.iter().find(|report| report.name == *name);
        let load_error = report.and_then(|report| report.load_error.as_ref());
        let mut review =
            Review { config: &config, name, connector, findings, said: load_error.map(ToString::to_string) };
        review.findings.fail_on(name, load_error.map(|error| format!("{error}{}", frames(error.backtrace()))))?;
        let service = host.and_then(|host| host.services().into_iter().find(|(serving, _)| serving == name));
        match (plugin, report) {
            // A plugin that has loaded has accepted its settings, whatever its schema says.
            (Ok(plugin), _) => {
                review.settings(&plugin, if service.is_some() { Severity::Warning } else { Severity::Error })?
            }
            (Err(error), None) => {
                review.findings.fail_on(name, Some(config.file.error_at(&["connectors", name, "plugin"], error)))?
            }
            (Err(_), Some(_)) => {}
        }
        review.sources(trials)?;
        match host.zip(report) {
            Some((host, report)) => review.catalog(host, report)?,
            None => review.findings.report(
                Severity::Warning,
                name,
                "it is not tried until the mistakes above are mended",
            )?,
        }
    }
    Ok(())
}

/// Whether a connector could run with other rights, or on other code, than were meant.
fn bears_on(Mistake { keys, .. }: &Mistake, connector: &str) -> bool {
    match keys.as_slice() {
        [table, name, ..] if table == "connectors" => name == connector,
        [table, ..] => !["atlas", "console", "lease"].contains(&table.as_str()),
        [] => true,
    }
}

struct Review<'a> {
    config: &'a Config,
    name: &'a str,
    connector: &'a ConnectorConfig,
    findings: &'a mut Findings,
    /// The load error, until another finding has proved to be the same.
    said: Option<String>,
}

impl Review<'_> {
    fn locate(&self, keys: &[&str], message: impl std::fmt::Display) -> ConfigError {
        self.config.file.error_at(&[&["connectors", self.name], keys].concat(), message)
    }

    fn report_unless_said(&mut self, severity: Severity, error: &ConfigError) -> io::Result<()> {
        match self.said.take_if(|said| said.starts_with(&format!("{}: ", error.place()))) {
            Some(_) => Ok(()),
            None => self.findings.report(severity, self.name, error),
        }
    }

    fn settings(&mut self, plugin: &Plugin, severity: Severity) -> io::Result<()> {
        let Some(schema) = plugin.settings_schema().and_then(|schema| JsonSchema::parse(schema).ok()) else {
            return Ok(());
        };
        for Problem { keys, message, is_unknown_key } in schema.problems(&self.connector.settings_value()) {
            let is_misplaced = is_unknown_key && message.contains("; it belongs in ");
            let of_host = keys
                .last()
                .filter(|_| is_unknown_key && !is_misplaced)
                .and_then(|key| advice_on_setting(self.name, key));
            let keys: Vec<_> = ["settings"].into_iter().chain(keys.iter().map(String::as_str)).collect();
            let error =
                self.locate(&keys, format_args!("{}: {}", keys.join("."), of_host.as_ref().unwrap_or(&message)));
            if is_misplaced || of_host.is_some() {
                self.findings.report(severity, self.name, error)?;
            } else {
                self.report_unless_said(severity, &error)?;
            }
        }
        Ok(())
    }

    fn sources(&mut self, trials: Vec<Trial>) -> io::Result<()> {
        for trial in trials {
            match trial {
                Ok(need) => self.findings.report(Severity::Info, self.name, format_args!("{need} answers"))?,
                Err(error) => self.report_unless_said(
                    Severity::Error,
                    &self.locate(&["grants", error.capability, &error.name], &error),
                )?,
            }
        }
        Ok(())
    }

    fn catalog(&mut self, host: &Host, report: &Report) -> io::Result<()> {
        if let Some(notice) = &report.notice {
            self.findings.report(Severity::Warning, self.name, notice)?;
        }
        let service = host.services().into_iter().find(|(serving, _)| *serving == report.name);
        let (Some((_, service)), Some(manifest)) = (service, &report.manifest) else { return Ok(()) };
        let bindings = service.routes().bindings().count();
        let severity = if bindings == 0 { Severity::Warning } else { Severity::Info };
        let serves = format!("{} {} serves {bindings} paths and templates", manifest.name, manifest.version);
        self.findings.report(severity, self.name, serves)?;
        for (capability, grant) in self.connector.grants.unneeded(&manifest.needs) {
            let unneeded =
                format!("the plugin does not ask for {capability}.{grant}, and does not get it; remove the grant");
            let located = self.locate(&["grants", capability, grant], unneeded);
            self.findings.report(Severity::Warning, self.name, located)?;
        }
        for note in service.notes().iter().filter(|note| note.severity > Severity::Info) {
            self.findings.report(note.severity, self.name, &note.text)?;
        }
        Ok(())
    }
}
