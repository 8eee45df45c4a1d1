use std::collections::BTreeMap;

use bulkhead_net::excerpt;
use bytes::Bytes;
use wasmparser::{Parser, Payload, ValidPayload, Validator, WasmFeatures};
use wasmparser::{component_types::ComponentEntityType, types::Types};

use crate::{Digest, Manifest};

/// A component, and what can be known of it without compiling or running any of it.
#[derive(Clone, Debug)]
pub struct Plugin {
    bytes: Bytes,
    digest: Digest,
    manifest: Manifest,
    settings_schema: Option<Bytes>,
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
    /// The custom section with the JSON Schema of its settings.
    pub const SETTINGS_SCHEMA_SECTION: &str = "bulkhead-settings-schema";

    /// Reads a component's manifest and interface version.
    pub fn new(bytes: Bytes) -> Result<Self, PluginError> {
        match &bytes {
            bytes if bytes.len() > Self::MAX_SIZE => return Err(PluginError::TooLarge),
            bytes if Parser::is_core_wasm(bytes) => return Err(PluginError::CoreModule),
            bytes if !Parser::is_component(bytes) => return Err(PluginError::NotWasm),
            _ => {}
        }
        let (mut manifests, mut settings_schema, mut version) = (Vec::new(), None, None);
        for payload in Parser::new(0).parse_all(&bytes) {
            match payload? {
                Payload::CustomSection(section) if section.name() == Manifest::SECTION => {
                    manifests.push(section.data())
                }
                Payload::CustomSection(section) if section.name() == Self::SETTINGS_SCHEMA_SECTION => {
                    settings_schema = Some(bytes.slice_ref(section.data()))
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
        Ok(Self { digest: Digest::of(&bytes), manifest: manifest?, settings_schema, interface_version, bytes })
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

    /// The JSON Schema of its settings, unread, if it has one. The plugin alone decides which settings it takes.
    pub fn settings_schema(&self) -> Option<&[u8]> {
        self.settings_schema.as_deref()
    }

    /// The version of `bulkhead:connector` that it was built for.
    pub fn interface_version(&self) -> &str {
        &self.interface_version
    }

    /// Validates the component's structure, and lists what it takes from the host and offers it.
    pub fn interfaces(&self) -> Result<Interfaces, PluginError> {
        let (mut validator, mut depth) = (Validator::new_with_features(WasmFeatures::all()), 0);
        let (mut imports, mut interfaces) = (Vec::new(), Interfaces::default());
        for payload in Parser::new(0).parse_all(&self.bytes) {
            let payload = payload?;
            match (validator.payload(&payload)?, payload) {
                (_, Payload::Version { .. }) => depth += 1,
                (ValidPayload::End(_), _) if depth > 1 => depth -= 1,
                (_, Payload::ComponentImportSection(section)) if depth == 1 => {
                    section.into_iter().try_for_each(|import| import.map(|import| imports.push(import.name.name)))?;
                }
                (_, Payload::ComponentExportSection(section)) if depth == 1 => {
                    section
                        .into_iter()
                        .try_for_each(|item| item.map(|item| interfaces.exports.push(item.name.name.into())))?;
                }
                (ValidPayload::End(types), _) => {
                    interfaces.imports.extend(imports.iter().map(|&name| (name.into(), functions(&types, name))));
                }
                _ => {}
            }
        }
        Ok(interfaces)
    }
}

/// The outermost imports and exports of a component.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interfaces {
    /// Each import's name, with the functions that are taken from it.
    pub imports: BTreeMap<String, Vec<String>>,
    /// Each export's name.
    pub exports: Vec<String>,
}

fn functions(types: &Types, import: &str) -> Vec<String> {
    match types.as_ref().component_item_for_import(import).map(|item| item.ty) {
        Some(ComponentEntityType::Instance(id)) => {
            let exports = types.as_ref().get(id).into_iter().flat_map(|instance| &instance.exports);
            let functions = exports.filter(|(_, item)| matches!(item.ty, ComponentEntityType::Func(_)));
            functions.map(|(name, _)| name.clone()).collect()
        }
        Some(ComponentEntityType::Func(_)) => vec![import.into()],
        _ => Vec::new(),
    }
}

/// The part of a version within which releases are compatible.
fn series(version: &str) -> Option<&str> {
    version.rsplit_once('.').map(|(series, _patch)| series)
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
