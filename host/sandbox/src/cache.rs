//! Compiled components on disk. An entry is machine code that the host will run, so the folder is private.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::time::{Duration, SystemTime};
use std::{fs, io, io::Read, io::Write, path::Path, path::PathBuf};

use sha2::{Digest as _, Sha256};
use wasmtime::{Engine, component::Component};

use crate::Plugin;

const KEEP_UNUSED: Duration = Duration::from_secs(30 * 86_400);
/// The extension of the file that lies beside each entry. The entry itself stays as wasmtime wrote it, to be mapped.
const CHECKSUM: &str = "checksum";

pub(crate) struct Cache {
    folder: PathBuf,
    /// Differs between wasmtime releases, settings and processors.
    engine_hash: u64,
}

impl Cache {
    /// Makes the folder, or takes it over if this user owns it, and clears out what has long gone unused.
    pub(crate) fn open(folder: &Path, engine: &Engine, is_quick: bool) -> anyhow::Result<Self> {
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
                _ = fs::remove_file(entry.path().with_extension(CHECKSUM));
            }
        }
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        is_quick.hash(&mut hasher);
        Ok(Self { folder: folder.into(), engine_hash: hasher.finish() })
    }

    /// The plugin's code, unless its entry is missing or damaged.
    pub(crate) fn get(&self, engine: &Engine, plugin: &Plugin) -> Option<Component> {
        let path = Some(self.path(plugin)).filter(|path| path.exists())?;
        match load(engine, &path, plugin) {
            Ok(component) => Some(component),
            Err(error) => {
                tracing::warn!("compiling {} again: {error:#}", plugin.manifest().name);
                None
            }
        }
    }

    /// Loads the `code` that the compiler made of the plugin, and stores it if it can.
    #[expect(unsafe_code, reason = "loading machine code is unsafe by nature")]
    pub(crate) fn keep(&self, engine: &Engine, plugin: &Plugin, code: &[u8]) -> anyhow::Result<Component> {
        let path = self.path(plugin);
        if let Err(error) = self.store(&path, plugin, code) {
            let folder = self.folder.display();
            tracing::warn!("cannot keep compiled code in {folder}, so the next start compiles it again: {error}");
            // SAFETY: the bytes come straight from this program's own compiler, through a pipe.
            return Ok(unsafe { Component::deserialize(engine, code) }?);
        }
        load(engine, &path, plugin)
    }

    fn path(&self, plugin: &Plugin) -> PathBuf {
        self.folder.join(format!("{}.{:016x}.cwasm", plugin.digest(), self.engine_hash))
    }

    /// The checksum goes first, so that another process never finds the entry without it.
    fn store(&self, path: &Path, plugin: &Plugin, code: &[u8]) -> anyhow::Result<()> {
        self.replace(&path.with_extension(CHECKSUM), &checksum(plugin, code)?)?;
        self.replace(path, code)
    }

    fn replace(&self, path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    }
}

/// Covers the plugin too, so that one plugin's entry cannot pass for another's.
fn checksum(plugin: &Plugin, mut code: impl Read) -> io::Result<[u8; 32]> {
    let mut hasher = Sha256::new_with_prefix(plugin.digest().0);
    io::copy(&mut code, &mut hasher)?;
    Ok(hasher.finalize().into())
}

/// Maps the entry, so that the system can take back the pages of idle code. A `noexec` mount forbids that, and there it
/// is copied.
#[expect(unsafe_code, reason = "loading machine code is unsafe by nature")]
fn load(engine: &Engine, path: &Path, plugin: &Plugin) -> anyhow::Result<Component> {
    let file = fs::File::open(path)?;
    let found = checksum(plugin, &file)?;
    let intact = fs::read(path.with_extension(CHECKSUM)).is_ok_and(|stored| stored == found);
    anyhow::ensure!(intact, "its cached code is damaged");
    _ = file.set_modified(SystemTime::now());
    // SAFETY: only this user can write the folder, and the checksum shows that these are the bytes that `store` wrote.
    // They stay so while they are mapped, as an entry is only ever replaced or removed whole.
    unsafe {
        Component::deserialize_file(engine, path).or_else(|_| Ok(Component::deserialize(engine, fs::read(path)?)?))
    }
}
