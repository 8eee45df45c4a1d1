//! Shows what a plugin or a configuration can do, without running any of it.
//!
//! A [`Report`] serializes as `docs/audit.schema.json` describes.

mod connector;
mod diff;
mod finding;
pub mod history;
mod imports;
mod plugin;
mod reach;
mod sarif;
mod side_effects;
mod text;
mod words;

use std::path::Path;

use bulkhead_runtime::deploy::{Builtins, Fetched};
use bulkhead_runtime::{Config, audit_log, config::Origin};
pub use finding::Level;
use finding::{Finding, Remark};
pub use reach::{Reach, reach};
use serde::Serialize;
use side_effects::SideEffects;

/// What an audit found.
#[derive(Serialize)]
pub struct Report {
    schema_version: u32,
    #[serde(flatten)]
    subject: Subject,
    /// The gravest first.
    findings: Vec<Finding>,
}

#[derive(Serialize)]
#[serde(tag = "subject", rename_all = "kebab-case")]
enum Subject {
    Plugin { plugin: Box<plugin::Facts>, reach: Vec<Reach>, side_effects: SideEffects, diff: Option<Box<diff::Diff>> },
    Configuration { connectors: Vec<connector::Connector> },
}

impl Report {
    /// Audits a plugin as if every need were granted, and compares it with the `old` version if there is one.
    pub fn of_plugin(origin: &Origin, code: &Fetched, old: Option<(&Origin, Fetched)>) -> anyhow::Result<Self> {
        let (plugin, manifest) = (plugin::Facts::read(origin, code)?, code.plugin.manifest());
        let old = old.map(|(origin, old)| plugin::Facts::read(origin, &old)).transpose()?;
        let diff = old.map(|old| Box::new(diff::Diff::between(old, &plugin)));
        let remarks = plugin.remarks().into_iter().chain(diff.iter().flat_map(|diff| diff.remarks(&plugin)));
        let findings = remarks.map(|remark| remark.in_file(&plugin.origin)).collect();
        let (reach, side_effects) =
            (reach(manifest, None, Path::new("")), SideEffects::of(&manifest.needs, None, Path::new("")));
        Ok(Self::new(Subject::Plugin { plugin: plugin.into(), reach, side_effects, diff }, findings))
    }

    /// Audits every connector: what it asks for, what it is granted, and what the audit log says that it did.
    pub async fn of_configuration(config: &Config, builtins: Builtins) -> anyhow::Result<Self> {
        let mut activities = audit_log::summarize(&config.state_dir())?;
        let (mut connectors, mut findings) = (Vec::new(), Vec::new());
        findings.extend(
            config
                .atlas
                .iter()
                .flat_map(connector::atlas_remarks)
                .map(|remark| remark.in_configuration(&config.file, None)),
        );
        for (name, configured) in &config.connectors {
            let activity = activities.remove(&**name).unwrap_or_default();
            let (connector, remarks) = connector::Connector::audit(name, configured, config, builtins, activity).await;
            findings
                .extend(remarks.into_iter().map(|remark: Remark| remark.in_configuration(&config.file, Some(name))));
            connectors.push(connector);
        }
        Ok(Self::new(Subject::Configuration { connectors }, findings))
    }

    fn new(subject: Subject, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
        Self { schema_version: 1, subject, findings }
    }

    /// The level of the gravest finding.
    pub fn gravest(&self) -> Option<Level> {
        self.findings.first().map(|finding| finding.level)
    }
}
