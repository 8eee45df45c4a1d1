//! The last pull of each reference, so that a restart works offline. Every read checks the digests again.

use std::{fs, io::Write, path::PathBuf};

use anyhow::Context;

use super::{Artifact, Reference, Registry, artifact::Manifest, digest_of};

/// A folder with two files for each reference: its manifest and its layer.
pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// The folder is made when there is something to keep.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Gets a plugin of at most `max_size` bytes. A digest is pulled once. A tag is looked up each time, and means what
    /// it last did if the registry does not answer.
    ///
    /// This waits for the disk, so run it where that is allowed.
    pub async fn pull(&self, registry: &Registry, max_size: usize) -> anyhow::Result<Artifact> {
        let reference = registry.reference();
        let kept = self.read(reference);
        if let Some(kept) = kept.as_ref().filter(|_| reference.digest.is_some()) {
            return Ok(kept.clone());
        }
        let bytes = match (registry.manifest().await, &kept) {
            (Ok(bytes), _) => bytes,
            (Err(error), None) => return Err(error),
            (Err(error), Some(kept)) => {
                tracing::warn!("using the last pull of {reference}: {error:#}");
                return Ok(kept.clone());
            }
        };
        let manifest = Manifest::parse(&bytes, reference.digest.as_deref())?;
        let artifact = match kept.clone().and_then(|kept| manifest.with(kept.component).ok()) {
            Some(same_layer) => same_layer,
            None => manifest.with(registry.blob(manifest.layer()?, max_size).await?)?,
        };
        if kept.as_ref() != Some(&artifact) {
            let saved =
                self.write(reference, "wasm", &artifact.component).and_then(|()| self.write(reference, "json", &bytes));
            saved.unwrap_or_else(|error| tracing::warn!("a restart will need the registry for {reference}: {error:#}"));
        }
        Ok(artifact)
    }

    fn path(&self, reference: &Reference, extension: &str) -> PathBuf {
        self.folder.join(digest_of(reference.to_string().as_bytes()).replace(':', "-")).with_extension(extension)
    }

    fn read(&self, reference: &Reference) -> Option<Artifact> {
        let [manifest, layer] = ["json", "wasm"].map(|extension| fs::read(self.path(reference, extension)).ok());
        Manifest::parse(&manifest?, reference.digest.as_deref()).ok()?.with(layer?.into()).ok()
    }

    fn write(&self, reference: &Reference, extension: &str, bytes: &[u8]) -> anyhow::Result<()> {
        let write = || {
            fs::create_dir_all(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(bytes)?;
            anyhow::Ok(file.persist(self.path(reference, extension)).map(drop)?)
        };
        write().with_context(|| format!("cannot write in {}", self.folder.display()))
    }
}
