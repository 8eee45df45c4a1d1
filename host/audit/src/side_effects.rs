//! Whether a plugin can change anything, and whose word that rests on.

use std::path::Path;

use bulkhead_sandbox::{Grants, Needs};
use serde::Serialize;

use crate::words::plain;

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
    pub(crate) fn of(needs: &Needs, grants: Option<&Grants>, base_dir: &Path) -> Self {
        let mut enforced =
            vec!["a range call can write nothing on the host, and keeps nothing for the next call".into()];
        let mut upstream = Vec::new();
        for (need, reach) in needs.explain(grants, base_dir) {
            let Some(reach) = reach else { continue };
            enforced.push(format!("{need}: {}", reach.enforced));
            upstream.extend(reach.rests_on_source.map(|trusted| plain(&format!("{need}: {trusted}"))));
        }
        let verdict = if upstream.is_empty() { Verdict::None } else { Verdict::RestsOnUpstream };
        Self { verdict, enforced, rests_on_upstream: upstream }
    }
}
