//! How an upgrade changes what a plugin asks for.

use bulkhead_sandbox::Digest;
use serde::Serialize;

use crate::finding::{Remark, Rule};
use crate::{plugin::Facts, words::plain};

#[derive(Serialize)]
pub(crate) struct Diff {
    pub(crate) old_origin: String,
    pub(crate) old_version: String,
    pub(crate) old_sha256: Digest,
    old_signer: Option<String>,
    pub(crate) widened: Vec<String>,
    pub(crate) narrowed: Vec<String>,
    pub(crate) imports_added: Vec<String>,
    pub(crate) imports_removed: Vec<String>,
}

impl Diff {
    pub(crate) fn between(old: Facts, new: &Facts) -> Self {
        let needs =
            |of: &Facts, not: &Facts| of.asked.beyond(&not.asked, None).iter().map(|need| plain(need)).collect();
        // A newer compiler brings newer versions of the same interfaces, which is no change.
        let names = |facts: &Facts| -> Vec<String> {
            facts.imports.iter().filter_map(|import| import.interface.split('@').next()).map(Into::into).collect()
        };
        let imports = |of, not| {
            let known = names(not);
            names(of).into_iter().filter(|name| !known.contains(name)).collect()
        };
        Self {
            widened: needs(new, &old),
            narrowed: needs(&old, new),
            imports_added: imports(new, &old),
            imports_removed: imports(&old, new),
            old_origin: old.origin,
            old_version: old.version,
            old_sha256: old.sha256,
            old_signer: old.signer,
        }
    }

    pub(crate) fn remarks(&self, new: &Facts) -> Vec<Remark> {
        let wider = self.widened.iter().map(|need| Rule::WiderNeeds.says(format_args!("it newly asks for {need}")));
        let lost_signer = self.old_signer.iter().filter(|&old| new.signer.as_ref() != Some(old));
        let resigned = |old| Rule::ChangedSigner.says(format_args!("{old:?} signed the old version, but not this one"));
        wider.chain(lost_signer.map(resigned)).collect()
    }
}
