//! Signatures of plugins, and their distribution through OCI registries.

mod oci;
mod signature;

pub use oci::{Artifact, Cache, Reference, Registry, RegistryConfig};
pub use signature::{Key, MAX_SIGNATURE_BYTES, Policy, Signer, SigningKey, signature_path};
