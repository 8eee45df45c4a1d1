//! Compiled components on disk. An entry is machine code that the host will run, so the folder is private.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::time::{Duration, SystemTime};
use std::{fs, io::Write, path::Path, path::PathBuf};

use anyhow::Context;
use wasmtime::{Engine, component::Component};

use crate::{Digest, Plugin};

const KEEP_UNUSED: Duration = Duration::from_secs(30 * 86_400);

pub(crate) struct Cache {
    folder: PathBuf,
    /// Differs between wasmtime releases, settings and processors.
    engine_hash: u64,
}

impl Cache {
    /// Makes the folder, or takes it over if this user owns it, and clears out what has long gone unused.
    pub(crate) fn open(folder: &Path, engine: &Engine) -> anyhow::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let found = fs::metadata(folder)?;
        let this_user = tempfile::tempfile_in(folder)?.metadata()?.uid();
        anyhow::ensure!(
            found.uid() == this_user,
            "it belongs to another user; run as that user, or use another folder"
        );
        let others_could_write = found.mode() & 0o022 != 0;
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)?.flatten() {
            let unused = entry.metadata().and_then(|entry| entry.modified()).ok().and_then(|used| used.elapsed().ok());
            if entry.path().extension() == Some("cwasm".as_ref()) && (others_could_write || unused > Some(KEEP_UNUSED))
            {
                fs::remove_file(entry.path())?;
            }
        }
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Ok(Self { folder: folder.into(), engine_hash: hasher.finish() })
    }

    /// Loads the plugin's code, or compiles and stores it if the entry is missing or damaged.
    pub(crate) fn get_or_compile(&self, engine: &Engine, plugin: &Plugin) -> anyhow::Result<Component> {
        let path = self.folder.join(format!("{}-{:016x}.cwasm", plugin.digest(), self.engine_hash));
        if path.exists() {
            match load(engine, &path, plugin) {
                Ok(component) => return Ok(component),
                Err(error) => tracing::warn!("compiling {} again: {error:#}", plugin.manifest().name),
            }
        }
        let component = Component::from_binary(engine, plugin.bytes())?;
        if let Err(error) = self.store(&path, plugin, &component) {
            tracing::warn!(
                "cannot keep compiled code in {}, so the next start compiles it again: {error}",
                self.folder.display()
            );
        }
        Ok(component)
    }

    fn store(&self, path: &Path, plugin: &Plugin, component: &Component) -> anyhow::Result<()> {
        let code = component.serialize()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&checksum(plugin, &code).0)?;
        file.write_all(&code)?;
        file.persist(path)?;
        Ok(())
    }
}

/// Covers the plugin too, so that one plugin's entry cannot pass for another's.
fn checksum(plugin: &Plugin, code: &[u8]) -> Digest {
    Digest::of([plugin.digest().0, Digest::of(code).0].concat())
}

#[expect(unsafe_code, reason = "loading machine code is unsafe by nature")]
fn load(engine: &Engine, path: &Path, plugin: &Plugin) -> anyhow::Result<Component> {
    let entry = fs::read(path)?;
    let intact = entry.split_first_chunk().filter(|(stored, code)| **stored == checksum(plugin, code).0);
    let (_, code) = intact.context("its cached code is damaged")?;
    _ = fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
    // SAFETY: only this user can write the folder, and the checksum shows that these are the bytes that `store` wrote.
    Ok(unsafe { Component::deserialize(engine, code) }?)
}
