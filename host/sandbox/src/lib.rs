//! Runs connectors in wasmtime, within their limits and grants. It knows nothing of Atlas.
//!
//! A [`Plugin`] is read without running it. The [`Sandbox`] compiles it and joins it with settings, limits and grants
//! into a [`Connector`]. Describing that gives a [`Generation`], which answers ranges and starts the [`Live`] phase.

mod bindings;
mod budget;
mod cache;
pub mod capability;
mod connector;
mod digest;
mod engine;
mod fault;
mod guest;
mod limits;
mod live;
mod manifest;
mod observer;
mod plugin;
mod slots;
mod tape;
pub mod watch;
mod widening;

pub use capability::{GrantError, Grants, Surroundings};
pub use connector::{Connector, Generation, Setup};
pub use digest::Digest;
pub use engine::{Compiled, Sandbox};
pub use fault::{Blame, Fault, FaultKind};
pub use guest::Phase;
pub use limits::Limits;
pub use live::{FeedEvent, Live, Output};
pub use manifest::{Manifest, Need, Needs};
pub use observer::{Denial, Observer};
pub use plugin::{Interfaces, Plugin, PluginError};
pub use slots::Slot;
pub use tape::{Reel, Tape, packed};

/// The real time.
pub fn now() -> bulkhead_model::Ticks {
    jiff::Timestamp::now().into()
}
