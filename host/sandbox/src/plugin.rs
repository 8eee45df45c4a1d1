use std::{fmt, str::FromStr};

use bulkhead_net::excerpt;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use wasmparser::{Parser, Payload};

use crate::Manifest;

/// A component, and what can be known of it without compiling or running any of it.
#[derive(Clone, Debug)]
pub struct Plugin {
    bytes: Bytes,
    digest: Digest,
    manifest: Manifest,
    interface_version: String,
}

/// Why a file is not a plugin that this host can load.
#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    /// It is larger than [`Plugin::MAX_SIZE`].
    #[error("it is larger than 256 MiB; build it in release mode, without debug information")]
    TooLarge,
    /// It is a core module.
    #[error("it is a WebAssembly module, not a component; turn it into one with `bulkhead build`")]
    CoreModule,
    /// It does not start as WebAssembly does.
    #[error("it is not a WebAssembly component; give the .wasm file that `bulkhead build` prints")]
    NotWasm,
    /// It starts as a component does, and then goes wrong.
    #[error("it is cut short or damaged ({0}); copy it again")]
    Damaged(#[from] wasmparser::BinaryReaderError),
    /// It lacks the export.
    #[error("it is a component, but exports no bulkhead:connector/range; build it with the Bulkhead SDK")]
    NotAConnector,
    /// It has no manifest, or several.
    #[error("it has {0} manifests, where one is due; `bulkhead build` embeds the project's manifest.toml")]
    ManifestCount(usize),
    /// Its manifest is malformed.
    #[error("its manifest cannot be read: {0}")]
    Manifest(String),
    /// It was built for another version of the WIT.
    #[error(
        "the plugin {plugin} was built for interface version {found}, and this host has {}; \
         rebuild it with this release's SDK, or run a Bulkhead release that has {found}",
        Plugin::INTERFACE_VERSION
    )]
    Version {
        /// The name in its manifest, if that can be read.
        plugin: String,
        /// The version that it was built for.
        found: String,
    },
}

impl Plugin {
    /// The version of `bulkhead:connector` that this host implements.
    pub const INTERFACE_VERSION: &str = "0.1.0";
    /// A Python connector, the largest kind, takes about 20 MiB.
    pub const MAX_SIZE: usize = 256 << 20;

    /// Reads a component's manifest and interface version.
    pub fn new(bytes: Bytes) -> Result<Self, PluginError> {
        match &bytes {
            bytes if bytes.len() > Self::MAX_SIZE => return Err(PluginError::TooLarge),
            bytes if Parser::is_core_wasm(bytes) => return Err(PluginError::CoreModule),
            bytes if !Parser::is_component(bytes) => return Err(PluginError::NotWasm),
            _ => {}
        }
        let (mut manifests, mut version) = (Vec::new(), None);
        for payload in Parser::new(0).parse_all(&bytes) {
            match payload? {
                Payload::CustomSection(section) if section.name() == Manifest::SECTION => {
                    manifests.push(section.data())
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        version = export?.name.name.strip_prefix("bulkhead:connector/range@").or(version);
                    }
                }
                _ => {}
            }
        }
        let interface_version = excerpt(version.ok_or(PluginError::NotAConnector)?);
        let manifest = match manifests.as_slice() {
            [only] => Manifest::parse(only).map_err(|error| PluginError::Manifest(excerpt(&error.to_string()))),
            others => Err(PluginError::ManifestCount(others.len())),
        };
        // The version comes first, since another version's manifest may have other keys.
        if series(&interface_version) != series(Self::INTERFACE_VERSION) {
            let plugin = manifest.map_or_else(|_| "in this file".into(), |manifest| manifest.name);
            return Err(PluginError::Version { plugin, found: interface_version });
        }
        Ok(Self { digest: Digest::of(&bytes), manifest: manifest?, interface_version, bytes })
    }

    /// The whole component.
    pub fn bytes(&self) -> &Bytes {
        &self.bytes
    }

    /// The SHA-256 of [`Self::bytes`].
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// What it says of itself.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The version of `bulkhead:connector` that it was built for.
    pub fn interface_version(&self) -> &str {
        &self.interface_version
    }
}

/// The part of a version within which releases are compatible.
fn series(version: &str) -> Option<&str> {
    version.rsplit_once('.').map(|(series, _patch)| series)
}

/// A SHA-256, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The digest of `bytes`.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = text.trim().trim_start_matches("sha256:");
        hex::FromHex::from_hex(digits)
            .map(Self)
            .map_err(|_| "a SHA-256 is 64 hexadecimal digits, as `sha256sum` prints them")
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

/// A precision shortens it: `{:.12}`.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANIFEST: &str = r#"(@custom "bulkhead-manifest" "name = 'pump'\nversion = '1.0'")"#;

    fn read(version: &str, manifest: &str) -> Result<Plugin, PluginError> {
        let text = format!(
            r#"(component {manifest} (instance $i) (export "bulkhead:connector/range@{version}" (instance $i)))"#
        );
        Plugin::new(wat::parse_str(text).unwrap().into())
    }

    #[test]
    fn another_interface_version_is_refused_with_both_versions() {
        assert_eq!(read("0.1.7", MANIFEST).unwrap().manifest().name, "pump");
        let message = read("0.2.0", MANIFEST).unwrap_err().to_string();
        assert!(
            message
                .starts_with("the plugin pump was built for interface version 0.2.0, and this host has 0.1.0; rebuild")
        );
    }

    #[test]
    fn exactly_one_sound_manifest_is_due() {
        assert!(matches!(read("0.1.0", ""), Err(PluginError::ManifestCount(0))));
        assert!(matches!(read("0.1.0", &MANIFEST.repeat(2)), Err(PluginError::ManifestCount(2))));
        assert!(matches!(read("0.1.0", &MANIFEST.replace("pump", "../pump")), Err(PluginError::Manifest(_))));
    }

    #[test]
    fn files_that_are_not_connectors_are_told_apart() {
        let from_text = |text| Plugin::new(wat::parse_str(text).unwrap().into());
        assert!(matches!(Plugin::new("time,value\n".into()), Err(PluginError::NotWasm)));
        assert!(matches!(from_text("(module)"), Err(PluginError::CoreModule)));
        assert!(matches!(from_text("(component)"), Err(PluginError::NotAConnector)));
        let whole = read("0.1.0", MANIFEST).unwrap().bytes;
        assert!(matches!(Plugin::new(whole.slice(..whole.len() - 3)), Err(PluginError::Damaged(_))));
    }
}
