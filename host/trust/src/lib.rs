//! Signatures of plugins, and their distribution through OCI registries.
