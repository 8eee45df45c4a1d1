//! What a plugin can reach in each phase, in plain words.

use std::collections::BTreeMap;

use bulkhead_sandbox::capability::http;
use bulkhead_sandbox::{Grants, Manifest};
use serde::Serialize;

use crate::words::{list, plain};

/// One row of a plugin's rights. It holds no secret, and no control character.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Reach {
    /// A need such as `files.data`, or something that is the same for every plugin, such as `index`.
    pub capability: String,
    /// What that stands for.
    pub target: String,
    /// What `describe` may do with it.
    pub describe: &'static str,
    /// What a range call may do with it.
    pub get_range: &'static str,
    /// What the live phase may do with it.
    pub live: &'static str,
}

/// Describe, get-range and live.
type Phases = [&'static str; 3];

const NO: Phases = ["no"; 3];
const READ: Phases = ["read"; 3];

const FOR_EVERY_PLUGIN: [(&str, &str, Phases); 8] = [
    ("settings", "its own settings", READ),
    ("log", "the host's log", ["write"; 3]),
    ("clock", "the time, and random numbers", ["real", "frozen", "real"]),
    ("index", "its own key-value data", ["read, write", "read", "read"]),
    ("feeds", "timers, and events from its needs", ["no", "no", "yes"]),
    ("emit", "live values to Atlas", ["no", "no", "yes"]),
    ("sockets", "any other address", NO),
    ("environment", "the host's variables", NO),
];

/// A row for each need, and then the rows that all plugins share. Without `grants`, each need counts as granted in full.
pub fn reach(manifest: &Manifest, grants: Option<&Grants>) -> Vec<Reach> {
    let needs = &manifest.needs;
    let files = rows("files", &needs.files, grants.map(|grants| &grants.files), |_, grant| {
        let folder =
            grant.map_or("a folder that the operator chooses".into(), |grant| grant.path.display().to_string());
        (format!("every file in {folder}"), READ)
    });
    let http = rows("http", &needs.http, grants.map(|grants| &grants.http), origin);
    let sql = rows("sql", &needs.sql, grants.map(|grants| &grants.sql), |_, grant| {
        let tables = grant.and_then(|grant| grant.tables.as_ref()).map(|tables| format!("; tables: {}", list(tables)));
        let functions =
            grant.and_then(|grant| grant.functions.as_ref()).map(|names| format!("; functions: {}", list(names)));
        let limits: String = tables.into_iter().chain(functions).collect();
        (format!("whatever the granted role may read{limits}"), ["read-only query"; 3])
    });
    let archive = rows("archive", &needs.archive, grants.map(|grants| &grants.archive), |_, grant| {
        let name = grant.map_or("that the operator chooses", |grant| &grant.archive);
        (format!("every series in the archive {name}"), ["read", "read", "read, write"])
    });
    let mqtt = rows("mqtt", &needs.mqtt, grants.map(|grants| &grants.mqtt), |need, grant| {
        let broker = grant.map_or("a broker that the operator chooses".into(), |grant| grant.url.to_string());
        let topics = grant.map_or_else(|| need.topics.clone(), |grant| grant.topics_for(need));
        (format!("{broker}; topics: {}", list(topics)), ["no", "no", "subscribe"])
    });
    let shared = FOR_EVERY_PLUGIN.map(|(capability, target, phases)| Reach::new(capability.into(), target, phases));
    [files, http, sql, archive, mqtt, shared.into()].concat()
}

impl Reach {
    fn new(capability: String, target: &str, [describe, get_range, live]: Phases) -> Self {
        Self { capability, target: plain(target), describe, get_range, live }
    }
}

fn rows<N, G>(
    capability: &str,
    needs: &BTreeMap<String, N>,
    grants: Option<&BTreeMap<String, G>>,
    explain: impl Fn(&N, Option<&G>) -> (String, Phases),
) -> Vec<Reach> {
    let row = |(name, need): (&String, &N)| {
        let (target, phases) = match grants.map(|grants| grants.get(name)) {
            Some(None) => ("nothing, as it is not granted".into(), NO),
            grant => explain(need, grant.flatten()),
        };
        Reach::new(format!("{capability}.{name}"), &target, phases)
    };
    needs.iter().map(row).collect()
}

fn origin(need: &http::Need, grant: Option<&http::Grant>) -> (String, Phases) {
    let gets = paths(&need.paths, grant.and_then(|grant| grant.paths.as_deref()));
    let posts = paths(&need.post_reads, grant.map(|grant| grant.post_reads.as_slice()));
    let access = match (&gets, &posts) {
        (Some(_), Some(_)) => "GET, POST",
        (Some(_), None) => "GET",
        (None, Some(_)) => "POST",
        (None, None) => "no",
    };
    let mut parts = vec![grant.map_or("a server that the operator chooses".into(), |grant| grant.url.to_string())];
    parts.extend(gets.map(|paths| format!("GET {paths}")));
    parts.extend(posts.map(|paths| format!("POST {paths}")));
    parts.extend(
        grant.and_then(|grant| grant.query.as_ref()).map(|query| format!("parameters: {}", list(query.keys()))),
    );
    (parts.join("; "), [access; 3])
}

/// The paths that a request must match, unless an empty list denies them all.
fn paths(needed: &[http::PathPattern], granted: Option<&[http::PathPattern]>) -> Option<String> {
    let narrows =
        |granted: &&[http::PathPattern]| !needed.iter().all(|path| granted.iter().any(|wide| wide.covers(path)));
    match granted.filter(narrows) {
        _ if needed.is_empty() => None,
        Some([]) => None,
        Some(granted) => Some(format!("{}, but only within {}", list(needed), list(granted))),
        None => Some(list(needed)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_row(grants: Option<&str>) -> (String, &'static str) {
        let manifest = "name = 'fleet'\nversion = '1'\n\
                        needs.http.api = { reason = '', paths = ['/v1/**'], post_reads = ['/search'] }";
        let grants: Option<Grants> = grants.map(|text| toml::from_str(text).unwrap());
        let row = reach(&Manifest::parse(manifest.as_bytes()).unwrap(), grants.as_ref()).remove(0);
        (row.target, row.get_range)
    }

    #[test]
    fn a_grant_narrows_what_the_manifest_asks_for() {
        assert_eq!(
            first_row(None),
            ("a server that the operator chooses; GET /v1/**; POST /search".into(), "GET, POST")
        );
        assert_eq!(first_row(Some("")), ("nothing, as it is not granted".into(), "no"));
        for (keys, target, access) in [
            ("token = { env = 'T' }", "https://a.example/; GET /v1/**", "GET"),
            ("paths = ['/v1/a']", "https://a.example/; GET /v1/**, but only within /v1/a", "GET"),
            ("paths = [], post_reads = ['/**']", "https://a.example/; POST /search", "POST"),
            ("paths = []", "https://a.example/", "no"),
        ] {
            let grants = format!("http.api = {{ url = 'https://a.example', {keys} }}");
            assert_eq!(first_row(Some(&grants)), (target.into(), access));
        }
    }
}
