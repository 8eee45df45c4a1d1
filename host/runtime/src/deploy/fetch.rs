use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};
use bulkhead_sandbox::Plugin;
use bytes::Bytes;

use crate::config::Origin;

/// The plugins that are part of the program, by name.
pub type Builtins = &'static [(&'static str, &'static [u8])];

/// Reads a plugin, without compiling or running it. A relative path starts at `base_dir`.
pub async fn fetch(origin: &Origin, base_dir: &Path, builtins: Builtins) -> anyhow::Result<Plugin> {
    let (source, base_dir) = (origin.clone(), base_dir.to_owned());
    let read = tokio::task::spawn_blocking(move || {
        let bytes = match &source {
            Origin::Builtin(name) => builtin(name, builtins)?,
            Origin::File(path) => read_file(&base_dir.join(path))?,
        };
        anyhow::Ok(Plugin::new(bytes)?)
    });
    read.await?.with_context(|| format!("cannot load {origin}"))
}

fn builtin(name: &str, builtins: Builtins) -> anyhow::Result<Bytes> {
    let found = builtins.iter().find(|(known, _)| *known == name).map(|(_, bytes)| Bytes::from_static(bytes));
    found.with_context(|| {
        let known: Vec<_> = builtins.iter().map(|(known, _)| format!("`{known}`")).collect();
        format!("unknown built-in plugin `{name}`, expected one of {}", known.join(", "))
    })
}

pub(super) fn read_file(path: &Path) -> anyhow::Result<Bytes> {
    // Opening a named pipe would wait for ever.
    ensure!(path.metadata()?.is_file(), "it is not a file; give the path of a .wasm component");
    let mut bytes = Vec::new();
    File::open(path)?.take(Plugin::MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
