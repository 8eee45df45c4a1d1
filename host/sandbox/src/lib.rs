//! Runs connectors in wasmtime, within their limits and grants. It knows nothing of Atlas.
//!
//! A [`Plugin`] is read without running it. The [`Sandbox`] compiles it and joins it with settings, limits and grants
//! into a [`Connector`]. Describing that gives a [`Generation`], which answers ranges and starts the [`Live`] phase.

mod bindings;
mod cache;
pub mod capability;
mod connector;
mod engine;
mod fault;
mod guest;
mod limits;
mod live;
mod manifest;
mod observer;
mod plugin;
mod slots;
pub mod watch;

pub use capability::{GrantError, Grants, Surroundings};
pub use connector::{Connector, Generation, Setup};
pub use engine::{Compiled, Sandbox};
pub use fault::{Blame, Fault, FaultKind};
pub use guest::Phase;
pub use limits::Limits;
pub use live::{FeedEvent, Live, Output};
pub use manifest::{Manifest, Need, Needs};
pub use observer::{Denial, Observer};
pub use plugin::{Digest, Plugin, PluginError};
pub use slots::Slot;

/// The real time.
pub fn now() -> bulkhead_model::Ticks {
    jiff::Timestamp::now().into()
}
