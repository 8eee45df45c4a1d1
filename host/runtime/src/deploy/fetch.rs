//! Gets a plugin's bytes, and decides whether they may run.

use std::{fs::File, io, io::Read, path::Path, time::Duration};

use anyhow::{Context, ensure};
use bulkhead_sandbox::{Digest, FileThreads, Manifest, Plugin};
use bulkhead_trust::{Artifact, Cache, MAX_SIGNATURE_BYTES, Policy, Registry, Signer, signature_path};
use bytes::Bytes;

use crate::config::{Config, Origin};

/// Enough to read and hash the largest plugin over a slow share.
pub(super) const FILE_TIMEOUT: Duration = Duration::from_secs(60);

/// The plugins that are part of the program, by name.
pub type Builtins = &'static [(&'static str, &'static [u8])];

/// A plugin as it was read. Its digest and signer are those of the very bytes that get compiled.
#[derive(Clone, Debug)]
pub struct Fetched {
    /// The component.
    pub plugin: Plugin,
    /// The signature that came with it, by whatever key.
    pub signature: Option<String>,
    /// The trusted key that made that signature.
    pub signer: Option<Signer>,
    /// Part of the program, and so trusted as far as the program is.
    pub(super) builtin: bool,
}

/// All that stays in memory of a plugin once it is compiled.
#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) digest: Digest,
    pub(crate) manifest: Manifest,
    pub(crate) signer: Option<Signer>,
    pub(super) builtin: bool,
}

impl Identity {
    pub(super) fn admit(&self, trust: &Policy) -> anyhow::Result<()> {
        if self.builtin { Ok(()) } else { trust.admit(self.signer.as_ref()) }
    }
}

impl Fetched {
    pub(super) fn verify(Artifact { component, signature }: Artifact, trust: &Policy) -> anyhow::Result<Self> {
        let plugin = Plugin::new(component)?;
        let signer = trust.signer(plugin.bytes(), signature.as_deref())?;
        Ok(Self { plugin, signature, signer, builtin: false })
    }

    /// Whether `trust` lets it run.
    pub fn admit(&self, trust: &Policy) -> anyhow::Result<()> {
        self.identity().admit(trust)
    }

    pub(super) fn identity(&self) -> Identity {
        let Self { plugin, signer, builtin, .. } = self;
        Identity {
            digest: plugin.digest(),
            manifest: plugin.manifest().clone(),
            signer: signer.clone(),
            builtin: *builtin,
        }
    }
}

/// Reads a plugin and checks its signature, without compiling or running it.
pub async fn fetch(origin: &Origin, config: &Config, builtins: Builtins) -> anyhow::Result<Fetched> {
    let (source, config, runtime) = (origin.clone(), config.clone(), tokio::runtime::Handle::current());
    let threads = FileThreads::of(("plugin", origin.to_string()));
    let read = move || {
        let artifact = match &source {
            Origin::Builtin(name) => Artifact { component: builtin(name, builtins)?, signature: None },
            Origin::File(path) => {
                let (name, file) = (path.to_string_lossy(), config.base_dir().join(path));
                let is_builtin = builtins.iter().any(|(known, _)| *known == name);
                ensure!(!is_builtin || file.is_file(), "there is no such file; did you mean `builtin:{name}`?");
                read_artifact(&file)?
            }
            Origin::Oci(reference) => {
                let registry = config.registry(reference)?;
                runtime.block_on(Cache::new(config.state_dir().join("oci")).pull(&registry, Plugin::MAX_SIZE))?
            }
        };
        let builtin = matches!(source, Origin::Builtin(_));
        anyhow::Ok(Fetched { builtin, ..Fetched::verify(artifact, &config.trust)? })
    };
    // A registry's client has limits of its own.
    let fetched = match origin {
        Origin::File(_) => threads.run_within(FILE_TIMEOUT, read).await.map_err(Into::into).flatten(),
        Origin::Builtin(_) | Origin::Oci(_) => threads.run(read).await,
    };
    fetched.with_context(|| format!("cannot load {origin}"))
}

impl Config {
    /// A client for the registry that `reference` names, set up as `[registries]` says.
    pub fn registry(&self, reference: &bulkhead_trust::Reference) -> anyhow::Result<Registry> {
        Registry::new(reference, &self.registries.get(&reference.host).cloned().unwrap_or_default(), self.base_dir())
    }
}

fn builtin(name: &str, builtins: Builtins) -> anyhow::Result<Bytes> {
    let found = builtins.iter().find(|(known, _)| *known == name).map(|(_, bytes)| Bytes::from_static(bytes));
    found.with_context(|| {
        let known: Vec<_> = builtins.iter().map(|(known, _)| format!("`{known}`")).collect();
        format!("unknown built-in plugin `{name}`, expected one of {}", known.join(", "))
    })
}

/// A `.wasm` file, and the `.minisig` file beside it if there is one.
pub(super) fn read_artifact(path: &Path) -> anyhow::Result<Artifact> {
    let component = read_file(path, Plugin::MAX_SIZE + 1)?.into();
    let signature = match read_file(&signature_path(path), MAX_SIGNATURE_BYTES) {
        Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::NotFound) => None,
        read => Some(String::from_utf8_lossy(&read.context("its signature cannot be read")?).into_owned()),
    };
    Ok(Artifact { component, signature })
}

fn read_file(path: &Path, limit: usize) -> anyhow::Result<Vec<u8>> {
    // Opening a named pipe would wait for ever.
    let found = path.metadata()?;
    ensure!(found.is_file(), "it is not a file; give the path of a .wasm component");
    let mut bytes = Vec::with_capacity(found.len().min(limit as u64) as usize);
    File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
