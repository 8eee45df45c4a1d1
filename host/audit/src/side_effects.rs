//! Whether a plugin can change anything, and whose word that rests on.

use bulkhead_sandbox::{Grants, Needs};
use serde::Serialize;

use crate::words::{list, plain};

#[derive(Serialize)]
pub(crate) struct SideEffects {
    pub(crate) verdict: Verdict,
    pub(crate) enforced: Vec<String>,
    pub(crate) rests_on_upstream: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
    None,
    RestsOnUpstream,
}

impl SideEffects {
    /// Without `grants`, each need counts as granted in full.
    pub(crate) fn of(needs: &Needs, grants: Option<&Grants>) -> Self {
        let mut enforced =
            vec!["a range call can write nothing on the host, and keeps nothing for the next call".into()];
        let mut upstream = Vec::new();
        for (capability, name, _) in needs.all().filter(|need| grants.is_none_or(|grants| grants.has(need.0, need.1))) {
            let (by_host, by_upstream) = match capability {
                "files" => ("files are only read, and only inside the folder", None),
                "archive" => ("only the live phase writes, and each write carries the connector's name", None),
                "mqtt" => ("it can subscribe, and never publish", None),
                "sql" => (
                    "each statement is a query, in a read-only transaction that is rolled back",
                    Some("that no function or view which the role may use acts outside the transaction".to_owned()),
                ),
                _ => ("requests are in read form, on the listed paths", Some(trusted_of_server(name, needs, grants))),
            };
            enforced.push(format!("{capability}.{name}: {by_host}"));
            upstream.extend(by_upstream.map(|trusted| plain(&format!("{capability}.{name}: {trusted}"))));
        }
        let verdict = if upstream.is_empty() { Verdict::None } else { Verdict::RestsOnUpstream };
        Self { verdict, enforced, rests_on_upstream: upstream }
    }
}

fn trusted_of_server(name: &str, needs: &Needs, grants: Option<&Grants>) -> String {
    let asked = needs.http.get(name).map(|need| &need.post_reads).filter(|asked| !asked.is_empty());
    let granted = grants.and_then(|grants| grants.http.get(name)).map(|grant| &grant.post_reads);
    let posts = asked.map(|asked| granted.unwrap_or(asked)).filter(|posts| !posts.is_empty());
    let posts = posts.map(|posts| format!(", or on a POST to {}", list(posts))).unwrap_or_default();
    format!("that the server changes nothing on a GET{posts}, or that the credential may only read")
}
