//! Starts connector projects in Rust, Python and JavaScript, and compiles them.

mod compile;
mod needs;
mod refresh;
mod rust;
mod scaffold;
mod sdk;
mod time_zones;

use std::path::Path;

use anyhow::bail;
pub use compile::{Options, compile};
pub use refresh::{REPLACED, is_outdated, refresh};
pub use scaffold::scaffold;

/// What a connector is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// With the SDK.
    Rust,
    /// With componentize-py.
    Python,
    /// With jco and componentize-js.
    JavaScript,
}

impl Language {
    /// The language of the project in `folder`.
    pub fn of(folder: &Path) -> anyhow::Result<Self> {
        let markers = [("Cargo.toml", Self::Rust), ("connector.py", Self::Python), ("connector.js", Self::JavaScript)];
        let found: Vec<_> = markers.into_iter().filter(|(file, _)| folder.join(file).is_file()).collect();
        match found.as_slice() {
            [(_, language)] => Ok(*language),
            [] => bail!("{} has no Cargo.toml, connector.py or connector.js to build", folder.display()),
            [(one, _), (other, _), ..] => bail!("{} has both {one} and {other}; keep one", folder.display()),
        }
    }
}

/// The embedded files below a folder of the repository, each with its path from there.
fn embedded(folder: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
    FILES.iter().filter_map(move |(path, text)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, *text)))
}
