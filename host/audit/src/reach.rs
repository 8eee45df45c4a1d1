//! What a plugin can reach in each phase, in plain words.

use std::path::Path;

use bulkhead_sandbox::capability::Phases;
use bulkhead_sandbox::{Grants, Manifest};
use serde::Serialize;

use crate::words::plain;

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

const NO: Phases = ["no"; 3];

const FOR_EVERY_PLUGIN: [(&str, &str, Phases); 8] = [
    ("settings", "its own settings", ["read"; 3]),
    ("log", "the host's log", ["write"; 3]),
    ("clock", "the time, and random numbers", ["real", "frozen", "real"]),
    ("index", "its own key-value data", ["read, write", "read", "read"]),
    ("feeds", "timers, and events from its needs", ["no", "no", "yes"]),
    ("emit", "live values to Atlas", ["no", "no", "yes"]),
    ("sockets", "any other address", NO),
    ("environment", "the host's variables", NO),
];

/// A row for each need, and then the rows that all plugins share. Without `grants`, each need counts as granted in full.
/// It reads the files that name the servers, which start at `base_dir`.
pub fn reach(manifest: &Manifest, grants: Option<&Grants>, base_dir: &Path) -> Vec<Reach> {
    let needs = manifest.needs.explain(grants, base_dir).into_iter().map(|(need, reach)| match reach {
        Some(reach) => Reach::new(need, &reach.target, reach.phases),
        None => Reach::new(need, "nothing, as it is not granted", NO),
    });
    let shared = FOR_EVERY_PLUGIN.map(|(capability, target, phases)| Reach::new(capability.into(), target, phases));
    needs.chain(shared).collect()
}

impl Reach {
    fn new(capability: String, target: &str, [describe, get_range, live]: Phases) -> Self {
        Self { capability, target: plain(target), describe, get_range, live }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_row(grants: Option<&str>) -> (String, &'static str) {
        let manifest = "name = 'fleet'\nversion = '1'\n\
                        needs.http.api = { reason = '', paths = ['/v1/**'], post_reads = ['/search'] }";
        let grants: Option<Grants> = grants.map(|text| toml::from_str(text).unwrap());
        let row = reach(&Manifest::parse(manifest.as_bytes()).unwrap(), grants.as_ref(), Path::new("")).remove(0);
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
            ("paths = ['/v1/a']", "https://a.example/; GET /v1/a", "GET"),
            ("paths = ['/*/a', '/v2/**']", "https://a.example/; GET /v1/a", "GET"),
            ("paths = [], post_reads = ['/**']", "https://a.example/; POST /search", "POST"),
            ("proxy = 'http://p:3128'", "https://a.example/; through the proxy http://p:3128; GET /v1/**", "GET"),
            ("paths = []", "https://a.example/", "no"),
        ] {
            let grants = format!("http.api = {{ url = 'https://a.example', {keys} }}");
            assert_eq!(first_row(Some(&grants)), (target.into(), access));
        }
    }
}
