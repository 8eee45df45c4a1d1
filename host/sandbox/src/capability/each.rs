//! What is done alike for each need or grant, whatever its capability.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::anyhow;
use bulkhead_net::{SecretSource, excerpt};
use secrecy::ExposeSecret;

use super::{Capability, Configured, Grants, HostContext, IMPORTS, Needs, Reach, Risk, Stage};
use crate::guest::{COMMON_IMPORTS, DENIED_IMPORTS};
use crate::{Digest, FileThreads};

type NeedsOf<C> = BTreeMap<String, <C as Capability>::Need>;
type GrantsOf<C> = BTreeMap<String, <C as Capability>::Grant>;

/// A need that cannot be met.
#[derive(Debug, thiserror::Error)]
#[error("grants.{capability}.{name}: {problem:#}")]
pub struct GrantError {
    /// Such as `files`.
    pub capability: &'static str,
    /// Such as `data`.
    pub name: String,
    /// The cause and the fix.
    pub problem: anyhow::Error,
}

impl GrantError {
    pub(super) fn missing((capability, name, reason): (&'static str, &str, &str)) -> Self {
        let reason = excerpt(reason);
        let problem = anyhow!("the plugin needs this ({reason:?}), but it is not granted; add the grant if you agree");
        Self { capability, name: name.into(), problem }
    }
}

/// The full name of a need whose source answers, or why it cannot be used.
pub type Trial = Result<String, GrantError>;

/// A grant for the operator to start from.
#[derive(Clone)]
pub struct Example {
    /// Such as `sql.db`.
    pub need: String,
    /// The author's, as one plain line.
    pub reason: String,
    /// Whether the plugin also runs without it.
    pub is_optional: bool,
    /// The lines of its table.
    pub keys: String,
}

pub(super) struct NamedGrant<'a> {
    capability: &'static str,
    name: &'a str,
    secrets: Vec<SecretSource>,
}

impl Grants {
    /// Whether there is a grant of this capability and name.
    pub fn has(&self, capability: &str, name: &str) -> bool {
        self.names().any(|grant| grant == (capability, name))
    }

    /// The capability and name of each grant.
    pub fn names(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.all().map(|grant| (grant.capability, grant.name))
    }

    /// The capability and name of each grant that is not among `needs`.
    pub fn unneeded(&self, needs: &Needs) -> Vec<(&'static str, &str)> {
        self.names().filter(|&grant| !needs.all().any(|need| (need.0, need.1) == grant)).collect()
    }

    /// The capability, name and reason of each need that the plugin cannot run without, and that is not granted.
    pub fn missing<'a>(&self, needs: &'a Needs) -> impl Iterator<Item = (&'static str, &'a str, &'a str)> {
        needs.all().filter(|&(capability, name, _)| !self.has(capability, name) && !needs.is_optional(capability, name))
    }

    /// The secrets that these grants refer to.
    pub fn secrets(&self) -> impl Iterator<Item = SecretSource> {
        self.all().flat_map(|grant| grant.secrets)
    }

    pub(super) fn check_complete(&self, needs: &Needs) -> Result<(), GrantError> {
        self.missing(needs).next().map_or(Ok(()), |need| Err(GrantError::missing(need)))
    }
}

fn full_name<C: Capability>(name: &str) -> String {
    format!("{}.{name}", C::NAME)
}

pub(super) fn needs<C: Capability>(needs: &NeedsOf<C>) -> Vec<(&'static str, &str, &str)> {
    needs.iter().map(|(name, need)| (C::NAME, name.as_str(), C::reason(need))).collect()
}

pub(super) fn grants<C: Capability>(grants: &GrantsOf<C>) -> Vec<NamedGrant<'_>> {
    grants.iter().map(|(name, grant)| NamedGrant { capability: C::NAME, name, secrets: C::secrets(grant) }).collect()
}

/// Secrets, certificates and folders may lie on a share that hangs, so each grant has threads of its own.
pub(super) async fn configure<C: Capability>(
    needs: &NeedsOf<C>,
    grants: &GrantsOf<C>,
    host: &HostContext,
    configured: &mut Configured,
) -> Result<(), GrantError> {
    for (name, need) in needs {
        let Some(grant) = grants.get(name) else { continue };
        let (full_name, written) = (full_name::<C>(name), format!("{grant:?}"));
        let work = {
            let (name, need, grant, host) = (name.clone(), need.clone(), grant.clone(), host.clone());
            move || {
                // Read first, so that a secret which rotates meanwhile counts as changed at the next look.
                let secrets = secret_digests(C::secrets(&grant), &host.base_dir);
                anyhow::Ok((C::configure(&name, &need, &grant, &host)?, C::source_key(&grant, &host), secrets))
            }
        };
        let threads = FileThreads::of((&host.connector, &full_name, &written));
        let outcome = threads.run_within(FileThreads::PATIENCE, work).await.map_err(Into::into).flatten();
        let (granted, source, secrets) =
            outcome.map_err(|problem| GrantError { capability: C::NAME, name: name.clone(), problem })?;
        configured.rights += &format!("{full_name} {written} {source} {secrets:?}\n");
        configured.sources += &format!("{full_name} {source}\n");
        configured.capabilities.0.insert(full_name, Arc::new(granted));
    }
    Ok(())
}

pub(super) async fn try_each<C: Capability>(
    needs: &NeedsOf<C>,
    grants: &GrantsOf<C>,
    host: &HostContext,
) -> Vec<Trial> {
    let mut trials = Vec::new();
    for (name, need) in needs.iter().filter(|(name, _)| grants.contains_key(*name)) {
        let (only, mut configured) = ([(name.clone(), need.clone())].into(), Configured::default());
        trials.push(match configure::<C>(&only, grants, host, &mut configured).await {
            Ok(()) => match configured.capabilities.first_unreachable().await {
                Some(reason) => Err(GrantError { capability: C::NAME, name: name.clone(), problem: anyhow!(reason) }),
                None => Ok(full_name::<C>(name)),
            },
            Err(error) => Err(error),
        });
    }
    trials
}

pub(super) fn examples<C: Capability>(needs: &NeedsOf<C>, connector: &str) -> Vec<Example> {
    let example = |(name, need): (&String, _)| Example {
        need: full_name::<C>(name),
        reason: excerpt(C::reason(need)),
        is_optional: C::is_optional(need),
        keys: C::example(need, connector),
    };
    needs.iter().map(example).collect()
}

fn secret_digests(secrets: Vec<SecretSource>, base_dir: &Path) -> Vec<Option<Digest>> {
    secrets.iter().map(|secret| Some(Digest::of(secret.read(base_dir).ok()?.expose_secret()))).collect()
}

pub(super) fn beyond<C: Capability>(
    needs: &NeedsOf<C>,
    older: &NeedsOf<C>,
    grants: Option<&GrantsOf<C>>,
) -> Vec<String> {
    let mut wider = Vec::new();
    for (name, need) in needs.iter().filter(|(name, _)| grants.is_none_or(|grants| grants.contains_key(*name))) {
        let (older, full_name) = (older.get(name), full_name::<C>(name));
        if older.is_none() {
            wider.push(full_name.clone());
        }
        let details = C::beyond(need, older, grants.and_then(|grants| grants.get(name)));
        wider.extend(details.iter().map(|detail| format!("{full_name}: {detail}")));
    }
    wider
}

pub(super) fn explain<C: Capability>(
    needs: &NeedsOf<C>,
    grants: Option<&GrantsOf<C>>,
    base_dir: &Path,
) -> Vec<(String, Option<Reach>)> {
    let explain = |name: &str, need| match grants {
        Some(grants) => grants.get(name).map(|grant| C::explain(need, Some(grant), base_dir)),
        None => Some(C::explain(need, None, base_dir)),
    };
    needs.iter().map(|(name, need)| (full_name::<C>(name), explain(name, need))).collect()
}

pub(super) fn risks<'a, C: Capability>(grants: &'a GrantsOf<C>, base_dir: &Path) -> Vec<(&'static str, &'a str, Risk)> {
    let mut risks = Vec::new();
    for (name, grant) in grants {
        risks.extend(C::risks(grant, base_dir).into_iter().map(|risk| (C::NAME, name.as_str(), risk)));
    }
    risks
}

pub(super) fn with_failing<C: Capability>(
    grants: &GrantsOf<C>,
    need: &str,
    stage: &mut Stage,
) -> anyhow::Result<GrantsOf<C>> {
    let mut grants = grants.clone();
    if let Some((_, grant)) = grants.iter_mut().find(|(name, _)| full_name::<C>(name) == need) {
        *grant = C::failing(grant, stage)?;
    }
    Ok(grants)
}

/// Who serves an import.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImportOwner {
    /// Every plugin has it, and it reaches nothing outside the sandbox.
    Common,
    /// The capability of this name.
    Capability(&'static str),
    /// It links, and every use of it is denied.
    Denied,
}

impl ImportOwner {
    /// The owner of an interface such as `wasi:http/types@0.2.6`. `None` means that this host does not have it.
    pub fn of(interface: &str) -> Option<Self> {
        let name = interface.split('@').next().unwrap_or_default();
        let lists = |imports: &[&str]| {
            imports.iter().any(|listed| *listed == name || (listed.ends_with('/') && name.starts_with(listed)))
        };
        if lists(COMMON_IMPORTS) {
            Some(Self::Common)
        } else if lists(DENIED_IMPORTS) {
            Some(Self::Denied)
        } else {
            IMPORTS.iter().find(|(_, imports)| lists(imports)).map(|(capability, _)| Self::Capability(capability))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_interface_of_the_wit_that_is_no_export_has_an_owner() {
        let mut interfaces = Vec::new();
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../wit")).unwrap() {
            let wit = std::fs::read_to_string(file.unwrap().path()).unwrap_or_default();
            let declared = wit.lines().filter_map(|line| line.strip_prefix("interface ")?.split(' ').next());
            interfaces.extend(declared.map(|name| format!("bulkhead:connector/{name}")));
        }
        interfaces.retain(|interface| ImportOwner::of(interface).is_none());
        interfaces.sort();
        assert_eq!(interfaces, ["bulkhead:connector/live", "bulkhead:connector/range"]);
    }

    fn beyond(new: &str, old: &str, grants: Option<&str>) -> Vec<String> {
        let grants: Option<Grants> = grants.map(|text| toml::from_str(text).unwrap());
        toml::from_str::<Needs>(new).unwrap().beyond(&toml::from_str(old).unwrap(), grants.as_ref())
    }

    #[test]
    fn a_new_need_widens_once_it_is_granted() {
        let files = "files.data.reason = ''";
        assert_eq!(beyond(files, "", None), ["files.data"]);
        assert_eq!(beyond(files, "", Some("files.data.path = 'x'")), ["files.data"]);
        assert!(beyond(files, "", Some("")).is_empty() && beyond("", files, None).is_empty());
        assert!(beyond("files.data.reason = 'reworded'", files, None).is_empty());
    }

    #[tokio::test]
    async fn only_an_optional_need_may_go_without_its_grant() {
        let refusal = async |need: &str| {
            let configured = Grants::default().configure(&toml::from_str(need).unwrap(), &HostContext::default()).await;
            configured.err().map(|error| error.capability)
        };
        for (capability, _) in IMPORTS {
            assert_eq!(refusal(&format!("{capability}.x = {{ reason = '' }}")).await, Some(*capability));
            assert_eq!(refusal(&format!("{capability}.x = {{ reason = '', optional = true }}")).await, None);
        }
    }

    #[test]
    fn a_wider_pattern_widens_only_where_the_grant_reaches() {
        let old = "http.api = { reason = '', paths = ['/v1/*/data'] }";
        let new = "http.api = { reason = '', paths = ['/v1/**'], post_reads = ['/find'] }";
        assert_eq!(beyond(new, old, None), ["http.api: GET /v1/**", "http.api: POST /find"]);
        assert!(beyond(old, new, None).is_empty());
        for (keys, wider) in [
            ("paths = ['/v1/a/data', '/v2/**']", &[][..]),
            ("paths = ['/*/admin/**']", &["http.api: GET /v1/admin/**"]),
            ("paths = [], post_reads = ['/**']", &["http.api: POST /find"]),
        ] {
            assert_eq!(beyond(new, old, Some(&format!("http.api = {{ url = 'http://a.example', {keys} }}"))), wider);
        }
    }
}
