//! Read-only HTTP: `wasi:http` and server-sent events, on top of [`bulkhead_http`], which holds every rule.

mod event_source;
mod origin;
mod outgoing;
mod reply;

use std::path::Path;

use bulkhead_http::{Client, PathPattern};
pub use bulkhead_http::{Grant, Need};
use bulkhead_net::{SecretSource, excerpt};
use origin::Origin;
pub use reply::{Exchange, exchanges};
use wasmtime::component::Linker;

use super::direction::as_patterns;
use super::explain::uncovered;
use super::{Capability, Change, Direction, HostContext, Reach, Risk, RiskKind, Stage, list};
use crate::guest::Guest;

pub(super) struct Http;

impl Capability for Http {
    const NAME: &str = "http";
    const IMPORTS: &[&str] = &["wasi:http/", "bulkhead:connector/event-source"];
    type Need = Need;
    type Grant = Grant;
    type Granted = Origin;

    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
        event_source::link(linker)
    }

    fn configure(name: &str, need: &Need, grant: &Grant, host: &HostContext) -> anyhow::Result<Origin> {
        Ok(Origin::new(Client::new(name, need, grant, &host.base_dir)?))
    }

    fn reason(need: &Need) -> &str {
        &need.reason
    }

    fn is_optional(need: &Need) -> bool {
        need.optional
    }

    fn secrets(grant: &Grant) -> Vec<SecretSource> {
        grant.secrets().into_iter().cloned().collect()
    }

    fn source_key(grant: &Grant, _: &HostContext) -> String {
        format!("{} {:?}", grant.url, (&grant.paths, &grant.post_reads, &grant.query))
    }

    fn beyond(need: &Need, older: Option<&Need>, grant: Option<&Grant>) -> Vec<String> {
        let gets = (&need.paths, older.map(|older| &older.paths), grant.and_then(|grant| grant.paths.as_ref()));
        let posts = (&need.post_reads, older.map(|older| &older.post_reads), grant.map(|grant| &grant.post_reads));
        let mut wider = Vec::new();
        for (method, (new, old, granted)) in [("GET", gets), ("POST", posts)] {
            let paths = uncovered(new, old, granted, PathPattern::intersection, PathPattern::covers);
            wider.extend(paths.map(|path| format!("{method} {path}")));
        }
        wider
    }

    fn direction(key: &str, change: Change<'_>) -> Direction {
        let covers = |wide: &str, narrow: &str| as_patterns(wide, narrow, PathPattern::covers);
        match key {
            "paths" => change.of_limiting_list(covers),
            "post_reads" => change.of_list(covers),
            "query" => change.of_limiting_table(),
            _ => change.of_connection_key(key),
        }
    }

    fn example(need: &Need, _: &str) -> String {
        let mut keys = String::from("url = \"https://api.example\"\n# token = { env = \"API_TOKEN\" }\n");
        if !need.post_reads.is_empty() {
            let paths = excerpt(
                &toml::Value::from(Vec::from_iter(need.post_reads.iter().map(ToString::to_string))).to_string(),
            );
            keys += &format!("# Only for paths on which a POST changes nothing.\n# post_reads = {paths}\n");
        }
        keys
    }

    fn explain(need: &Need, grant: Option<&Grant>, _: &Path) -> Reach {
        let gets = allowed_paths(&need.paths, grant.and_then(|grant| grant.paths.as_deref()));
        let posts = allowed_paths(&need.post_reads, grant.map(|grant| grant.post_reads.as_slice()));
        let access = match (&gets, &posts) {
            (Some(_), Some(_)) => "GET, POST",
            (Some(_), None) => "GET",
            (None, Some(_)) => "POST",
            (None, None) => "no",
        };
        let trusted_posts = match posts {
            Some(_) => format!(", or on a POST to {}", list(grant.map_or(&need.post_reads, |grant| &grant.post_reads))),
            None => String::new(),
        };
        let caution = need.caution.as_ref().map(|text| format!(". The author warns: {text}")).unwrap_or_default();
        let mut parts = vec![grant.map_or("a server that the operator chooses".into(), |grant| grant.url.to_string())];
        parts.extend(grant.and_then(|grant| grant.proxy.as_ref()).map(|proxy| format!("through {proxy}")));
        parts.extend(gets.map(|paths| format!("GET {paths}")));
        parts.extend(posts.map(|paths| format!("POST {paths}")));
        if let Some(query) = grant.and_then(|grant| grant.query.as_ref()) {
            parts.push(format!(
                "parameters: {}",
                list(query.iter().map(|(name, pattern)| format!("{name} = {}", pattern.as_str())))
            ));
        }
        Reach {
            target: parts.join("; "),
            phases: [access; 3],
            enforced: "requests are in read form, on the listed paths",
            rests_on_source: Some(format!(
                "that the server changes nothing on a GET{trusted_posts}, or that the credential may only read{caution}"
            )),
            carries_data_out: true,
        }
    }

    fn risks(grant: &Grant, _: &Path) -> Vec<Risk> {
        let mut risks = Vec::new();
        if !grant.post_reads.is_empty() {
            let message =
                format!("allows POST to {}; the host cannot know that those only read", list(&grant.post_reads));
            risks.push(Risk::new(RiskKind::PostReads, "post_reads", message));
        }
        if grant.sends_secrets_in_clear() {
            let message = "sends its credential over plain HTTP; use https";
            risks.push(Risk::new(RiskKind::CleartextCredentials, "url", message));
        }
        risks
    }

    fn failing(grant: &Grant, stage: &mut Stage) -> anyhow::Result<Grant> {
        let url = format!("http://{}{}", stage.failing_web_server, grant.url.path());
        Ok(grant.for_stand_in(url.parse()?))
    }
}

/// The paths that both the need and the grant leave open, if there are any.
fn allowed_paths(needed: &[PathPattern], granted: Option<&[PathPattern]>) -> Option<String> {
    let mut open: Vec<_> = match granted {
        Some(granted) => {
            needed.iter().flat_map(|path| granted.iter().filter_map(|wide| path.intersection(wide))).collect()
        }
        None => needed.to_vec(),
    };
    open.dedup();
    let name = |path: &PathPattern| if path.is_everything() { "/** (every path)".into() } else { path.to_string() };
    (!open.is_empty()).then(|| list(open.iter().map(name)))
}
