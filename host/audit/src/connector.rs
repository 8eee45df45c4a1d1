//! One configured connector: what is asked, what is granted, and what has happened.

use std::collections::BTreeMap;

use anyhow::ensure;
use bulkhead_net::travels_in_clear;
use bulkhead_runtime::config::{AtlasConfig, ConnectorConfig, Origin};
use bulkhead_runtime::deploy::{Builtins, Candidates};
use bulkhead_runtime::{Config, audit_log::Activity};
use bulkhead_sandbox::capability::{Risk, RiskKind};
use bulkhead_sandbox::{Denial, Grants, Needs, Phase};
use bulkhead_schema::Problem;
use serde::Serialize;

use crate::finding::{Remark, Rule};
use crate::words::plain;
use crate::{Reach, SideEffects, plugin::Facts, reach};

#[derive(Serialize)]
pub(crate) struct Connector {
    pub(crate) name: String,
    pub(crate) plugin: Option<Facts>,
    /// How the audited code differs from the configured plugin, or from what a serving host runs.
    pub(crate) notice: Option<String>,
    pub(crate) pinned: bool,
    pub(crate) granted: Vec<String>,
    pub(crate) reach: Vec<Reach>,
    pub(crate) side_effects: Option<SideEffects>,
    pub(crate) used: BTreeMap<String, u64>,
    pub(crate) denied: Vec<Denied>,
}

#[derive(Serialize)]
pub(crate) struct Denied {
    pub(crate) capability: String,
    pub(crate) phase: Phase,
    pub(crate) rule: String,
    pub(crate) count: u64,
}

impl Connector {
    pub(crate) async fn audit(
        name: &str,
        configured: &ConnectorConfig,
        config: &Config,
        builtins: Builtins,
        activity: Activity,
    ) -> (Self, Vec<Remark>) {
        let ConnectorConfig { plugin: origin, grants, sha256: pin, .. } = configured;
        let denied = |(Denial { capability, phase, rule }, count)| Denied {
            capability: plain(&capability),
            rule: plain(&rule),
            phase,
            count,
        };
        let candidates = Candidates::gather(config, name, configured, builtins).await;
        let mut connector = Self {
            name: name.into(),
            plugin: None,
            notice: candidates.notice().map(|notice| plain(&notice)),
            pinned: pin.is_some() || matches!(origin, Origin::Oci(reference) if reference.is_pinned()),
            granted: grants.names().map(|(capability, name)| plain(&format!("{capability}.{name}"))).collect(),
            reach: Vec::new(),
            side_effects: None,
            used: activity.used.into_iter().map(|(capability, count)| (plain(&capability), count)).collect(),
            denied: activity.denied.into_iter().map(denied).collect(),
        };
        let mut remarks = risky_grants(grants, config);
        let inspected = async {
            let code = candidates.chosen()?;
            let (facts, manifest) = (Facts::read(origin, code)?, code.plugin.manifest());
            remarks.extend(facts.remarks());
            let settings = configured.settings_value();
            remarks.extend(facts.settings.iter().flat_map(|schema| schema.problems(&settings)).map(invalid_setting));
            remarks.extend(mismatches(&manifest.needs, grants, config).await);
            remarks.extend(candidates.hold().map(|reason| Rule::WiderNeeds.says(reason)));
            if !connector.pinned && facts.signer.is_none() && !matches!(origin, Origin::Builtin(_)) {
                remarks.push(Rule::UnverifiedPlugin.says(format_args!(
                    "whoever can replace {origin} gets its grants; set sha256 = \"{}\", or trust its signer's key",
                    facts.sha256
                )));
            }
            connector.reach = reach(manifest, Some(grants), config.base_dir());
            connector.side_effects = Some(SideEffects::of(&manifest.needs, Some(grants), config.base_dir()));
            connector.plugin = Some(facts);
            ensure!(pin.is_none_or(|pin| pin == code.plugin.digest()), "{origin} is not the pinned code; find out why");
            code.admit(&config.trust)
        };
        let refusal = inspected.await.err();
        remarks.extend(refusal.map(|error| Rule::PluginRefused.says(error)));
        let denials = connector.denied.iter().map(|denied| denied.count).fold(0, u64::saturating_add);
        if denials > 0 {
            remarks.push(
                Rule::RecordedDenials.says(format_args!("the audit log counts {denials} denials; ask its author why")),
            );
        }
        (connector, remarks)
    }
}

fn invalid_setting(Problem { keys, message, .. }: Problem) -> Remark {
    let keys: Vec<_> = ["settings"].into_iter().chain(keys.iter().map(String::as_str)).collect();
    Rule::InvalidSetting.says(format_args!("{}: {message}", keys.join("."))).at(&keys)
}

/// Where the needs and the grants disagree.
async fn mismatches(needs: &Needs, grants: &Grants, config: &Config) -> Vec<Remark> {
    let missing = grants.missing(needs).map(|(capability, name, _)| {
        Rule::MissingGrant.says(format_args!("it needs {capability}.{name}, and does not load without that grant"))
    });
    let unneeded = grants.unneeded(needs).into_iter().map(|(capability, name)| {
        let remark = format!("nothing asks for {capability}.{name}; remove the grant before a later version does");
        Rule::UnneededGrant.says(remark).at(&["grants", capability, name])
    });
    // Only folders are tried. The other grants would have their secrets read, which an auditor need not be able to do.
    let folders = Needs { files: needs.files.clone(), ..Needs::default() };
    let refused = grants.configure(&folders, &config.host_context(Default::default(), false)).await.err();
    let refused = refused.filter(|error| grants.has(error.capability, &error.name));
    let refused = refused.map(|error| Rule::RefusedGrant.says(&error).at(&["grants", error.capability, &error.name]));
    missing.chain(unneeded).chain(refused).collect()
}

fn risky_grants(grants: &Grants, config: &Config) -> Vec<Remark> {
    let remark = |(capability, name, Risk { kind, key, message })| {
        let rule = match kind {
            RiskKind::PostReads => Rule::PostReads,
            RiskKind::CleartextCredentials => Rule::CleartextCredentials,
            RiskKind::Superuser => Rule::Superuser,
            RiskKind::UnprotectedSource => Rule::UnprotectedSource,
        };
        rule.says(format_args!("{capability}.{name} {message}")).at(&["grants", capability, name, key])
    };
    grants.risks(config.base_dir()).into_iter().map(remark).collect()
}

pub(crate) fn atlas_remarks(atlas: &AtlasConfig) -> Vec<Remark> {
    let mut remarks = Vec::new();
    let mut urls = atlas.oauth2.iter().map(|oauth2| &oauth2.token_url).chain([&atlas.url]);
    let has_credential = atlas.token.is_some() || atlas.oauth2.is_some();
    if has_credential && urls.any(|url| travels_in_clear(url, atlas.proxy.as_ref())) {
        let message = "Atlas's credential goes over plain HTTP; use https";
        remarks.push(Rule::CleartextCredentials.says(message).at(&["atlas", "url"]));
    }
    if let Some(proxy) = &atlas.proxy {
        remarks.push(
            Rule::AtlasProxy.says(format_args!("everything for Atlas goes through {proxy}")).at(&["atlas", "proxy"]),
        );
    }
    remarks
}
