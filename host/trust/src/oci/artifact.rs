//! What is stored for one plugin: a manifest, a configuration and one layer.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use bulkhead_net::excerpt;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{digest_of, is_digest};

pub(super) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
/// The layout allows one layer, so the signature travels as an annotation of the manifest.
const SIGNATURE: &str = "bulkhead.minisig";

/// A plugin as it is pushed and pulled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Artifact {
    /// The `.wasm` file.
    pub component: Bytes,
    /// The text of its `.minisig` file.
    pub signature: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manifest {
    schema_version: u32,
    media_type: Option<String>,
    config: Descriptor,
    layers: Vec<Descriptor>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    media_type: String,
    pub(super) digest: String,
    pub(super) size: usize,
}

impl Descriptor {
    fn of(media_type: &str, bytes: &[u8]) -> Self {
        Self { media_type: media_type.into(), digest: digest_of(bytes), size: bytes.len() }
    }
}

impl Manifest {
    /// Reads a manifest, which must have the `digest` that was asked for, if one was.
    pub(super) fn parse(bytes: &[u8], digest: Option<&str>) -> anyhow::Result<Self> {
        ensure!(digest.is_none_or(|digest| digest == digest_of(bytes)), "its manifest does not have that digest");
        serde_json::from_slice(bytes).ok().context("it is not a single OCI artifact; publish it with `bulkhead push`")
    }

    pub(super) fn layer(&self) -> anyhow::Result<&Descriptor> {
        match self.layers.as_slice() {
            [layer] if layer.media_type == LAYER_TYPE && is_digest(&layer.digest) => Ok(layer),
            _ => bail!("it is {}, not a Wasm artifact; check the reference", excerpt(&self.config.media_type)),
        }
    }

    /// Joins the manifest with its layer, if these are the bytes that it names.
    pub(super) fn with(&self, component: Bytes) -> anyhow::Result<Artifact> {
        ensure!(digest_of(&component) == self.layer()?.digest, "its bytes do not have the digest in its manifest");
        Ok(Artifact { component, signature: self.annotations.get(SIGNATURE).cloned() })
    }
}

impl Artifact {
    /// The configuration and the manifest. Neither holds a time, so the same plugin always has the same digest.
    pub(super) fn describe(&self, imports: &[String], exports: &[String]) -> anyhow::Result<(Bytes, Bytes)> {
        let layer = Descriptor::of(LAYER_TYPE, &self.component);
        let config = serde_json::to_vec(&serde_json::json!({
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer.digest],
            "component": { "exports": exports, "imports": imports },
        }))?;
        let manifest = Manifest {
            schema_version: 2,
            media_type: Some(MANIFEST_TYPE.into()),
            config: Descriptor::of(CONFIG_TYPE, &config),
            layers: vec![layer],
            annotations: self.signature.iter().map(|signature| (SIGNATURE.into(), signature.clone())).collect(),
        };
        Ok((config.into(), serde_json::to_vec(&manifest)?.into()))
    }
}
