//! The archive.

/// What the harness holds in the host's place.
#[cfg(not(target_arch = "wasm32"))]
#[derive(Default)]
pub(crate) struct StandIn;
