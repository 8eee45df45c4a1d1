//! What a guest can reach outside its sandbox. All that the host knows of one capability is in that one's folder,
//! behind [`Capability`], and the list at the end of this file names them all. `docs/capabilities.md` says how to add one.

pub mod archive;
mod direction;
mod each;
mod explain;
pub mod files;
pub mod http;
mod import;
pub mod mqtt;
pub mod opcua;
pub mod sql;

use std::{collections::BTreeMap, fmt::Debug, net::SocketAddr, path::Path, path::PathBuf};

use bulkhead_net::SecretSource;
pub use direction::{Change, Direction};
pub use each::{Example, GrantError, ImportOwner, Trial};
pub use explain::{Phases, Reach, Risk, RiskKind, list};
use serde::{Deserialize, Serialize};
use wasmtime::component::Linker;

use crate::{Capabilities, granted::Granted, guest::Guest};

/// One kind of source. No method has a default, so that leaving one out does not compile.
pub(crate) trait Capability: 'static {
    /// As in `needs.NAME` and `grants.NAME`.
    const NAME: &str;
    /// The interfaces that it serves, without their versions. A name that ends in `/` is a whole package.
    const IMPORTS: &[&str];
    /// What a manifest asks for.
    type Need: Clone + Send + 'static;
    /// What the operator allows. `Debug` must show every field, as fingerprints rest on it.
    type Grant: Clone + Debug + Send + 'static;
    /// The two joined, as the imports use them.
    type Granted: Granted;

    /// Adds its imports, once for the host.
    fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()>;

    /// Joins the need called `name` with its grant, once for each connector. It may read files, and sends nothing.
    fn configure(
        name: &str,
        need: &Self::Need,
        grant: &Self::Grant,
        host: &HostContext,
    ) -> anyhow::Result<Self::Granted>;

    /// The author's reason for the need.
    fn reason(need: &Self::Need) -> &str;

    /// Whether the plugin also runs without its grant.
    fn is_optional(need: &Self::Need) -> bool;

    /// The grant's secrets, to watch for rotation and to keep out of granted folders.
    fn secrets(grant: &Self::Grant) -> Vec<SecretSource>;

    /// Which data the grant leads to, without its credentials and limits. An index outlasts every other change.
    /// It may read files.
    fn source_key(grant: &Self::Grant, host: &HostContext) -> String;

    /// What `need` reaches within the grant, and its `older` version does not. This holds an upgrade.
    fn beyond(need: &Self::Need, older: Option<&Self::Need>, grant: Option<&Self::Grant>) -> Vec<String>;

    /// What a change of one of the grant's keys does, for the audit log.
    fn direction(key: &str, change: Change<'_>) -> Direction;

    /// What it lets a plugin do, for the audit and the console. Without a grant, the need counts as granted in full.
    /// It may read files, which start at `base_dir`.
    fn explain(need: &Self::Need, grant: Option<&Self::Grant>, base_dir: &Path) -> Reach;

    /// The keys of a grant for `bulkhead init` to write, with comments. It leads nowhere until the operator edits it.
    fn example(need: &Self::Need, connector: &str) -> String;

    /// What an auditor should know of the grant.
    fn risks(grant: &Self::Grant, base_dir: &Path) -> Vec<Risk>;

    /// A grant like this one whose source fails, for `bulkhead check`. It holds none of the credentials.
    fn failing(grant: &Self::Grant, stage: &mut Stage) -> anyhow::Result<Self::Grant>;
}

/// What configuring a capability must know of the host.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HostContext {
    /// Where relative paths start.
    pub base_dir: PathBuf,
    /// A capability may keep files here, in a folder of its name.
    pub state_dir: PathBuf,
    /// What no guest may read, each with what it is: the configuration, secret files and the state folder.
    pub private: Vec<(PathBuf, &'static str)>,
    /// What an archive grant can name.
    pub archives: archive::Archives,
    /// Whether this host serves. One that only inspects must leave its sources, and their sessions, as they are.
    pub serving: bool,
    /// The connector that is being configured.
    pub connector: String,
}

/// What a failing source can be made of.
pub struct Stage {
    /// A loopback server that answers every HTTP request with status 500.
    pub failing_web_server: SocketAddr,
    /// A loopback server that hangs up on everyone.
    pub mute_server: SocketAddr,
    /// A folder that lasts as long as the outage.
    pub scratch: PathBuf,
    /// What the failing grants will be configured with.
    pub host: HostContext,
    /// Set by a capability whose staged source is empty instead of failing, as a share is that is not mounted.
    pub is_only_empty: bool,
}

/// A need with nothing to narrow it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct PlainNeed {
    /// Why, for the operator who decides.
    pub reason: String,
    /// Whether the plugin also runs without this grant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// Declares [`Needs`] and [`Grants`] with a field for each capability, and every walk over those fields.
macro_rules! capabilities {
    ($($name:ident::$capability:ident),*) => {
        /// A plugin's needs by capability, and then by the name that the operator grants them under.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Needs {
            $(pub $name: BTreeMap<String, $name::Need>,)*
        }

        /// What the operator allows one connector, by capability and then by the name of the need.
        #[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct Grants {
            $(pub $name: BTreeMap<String, $name::Grant>,)*
        }

        /// Each capability's name and imports.
        const IMPORTS: &[(&str, &[&str])] = &[$(($name::$capability::NAME, $name::$capability::IMPORTS)),*];

        pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
            $($name::$capability::link(linker)?;)*
            Ok(())
        }

        impl Needs {
            /// Every need, as its capability, its name and its reason.
            pub fn all(&self) -> impl Iterator<Item = (&'static str, &str, &str)> {
                [$(each::needs::<$name::$capability>(&self.$name)),*].into_iter().flatten()
            }

            /// Whether the plugin also runs without the grant of this capability and name.
            pub fn is_optional(&self, capability: &str, name: &str) -> bool {
                $((capability == $name::$capability::NAME
                    && self.$name.get(name).is_some_and($name::$capability::is_optional)))||*
            }

            /// Each thing that these needs reach and `older` ones do not, in words. With `grants`, only what those
            /// allow counts.
            pub fn beyond(&self, older: &Self, grants: Option<&Grants>) -> Vec<String> {
                [$(each::beyond::<$name::$capability>(&self.$name, &older.$name, grants.map(|all| &all.$name))),*]
                    .concat()
            }

            /// What each need lets the plugin do, by its full name. `None` means that it is not granted. Without
            /// `grants`, each counts as granted in full.
            pub fn explain(&self, grants: Option<&Grants>, base_dir: &Path) -> Vec<(String, Option<Reach>)> {
                [$(each::explain::<$name::$capability>(&self.$name, grants.map(|all| &all.$name), base_dir)),*].concat()
            }

            /// A grant for each need of the connector with this name.
            pub fn examples(&self, connector: &str) -> Vec<Example> {
                [$(each::examples::<$name::$capability>(&self.$name, connector)),*].concat()
            }
        }

        impl Grants {
            fn all(&self) -> impl Iterator<Item = each::NamedGrant<'_>> {
                [$(each::grants::<$name::$capability>(&self.$name)),*].into_iter().flatten()
            }

            /// Joins every need with its grant, or says which one cannot be met. A grant that nothing needs is left out.
            pub async fn configure(&self, needs: &Needs, host: &HostContext) -> Result<Configured, GrantError> {
                let mut configured = Configured::default();
                self.check_complete(needs)?;
                $(each::configure::<$name::$capability>(&needs.$name, &self.$name, host, &mut configured).await?;)*
                Ok(configured)
            }

            /// Configures each need by itself, and asks its source whether it is there.
            pub async fn try_each(&self, needs: &Needs, host: &HostContext) -> Vec<Trial> {
                let mut trials = Vec::from_iter(self.missing(needs).map(|need| Err(GrantError::missing(need))));
                $(trials.extend(each::try_each::<$name::$capability>(&needs.$name, &self.$name, host).await);)*
                trials
            }

            /// What a change of one `key` of a grant does.
            pub fn direction(capability: &str, key: &str, change: Change<'_>) -> Direction {
                $(if capability == $name::$capability::NAME {
                    return $name::$capability::direction(key, change);
                })*
                Direction::Neutral
            }

            /// What an auditor should know, each with the capability and name of its grant.
            pub fn risks(&self, base_dir: &Path) -> Vec<(&'static str, &str, Risk)> {
                [$(each::risks::<$name::$capability>(&self.$name, base_dir)),*].concat()
            }

            /// These grants, except that the source of one `need`, such as `sql.db`, fails.
            pub fn with_failing(&self, need: &str, stage: &mut Stage) -> anyhow::Result<Self> {
                Ok(Self { $($name: each::with_failing::<$name::$capability>(&self.$name, need, stage)?),* })
            }
        }
    };
}

/// A connector's needs, met.
#[derive(Default)]
pub struct Configured {
    /// What its guests use.
    pub capabilities: Capabilities,
    /// Changes whenever its rights do: with a grant, or with the value of a secret.
    pub rights: String,
    /// Changes only when a grant leads to other data.
    pub sources: String,
}

capabilities!(files::Files, http::Http, sql::Sql, archive::Archive, mqtt::Mqtt, opcua::OpcUa);
