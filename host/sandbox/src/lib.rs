//! Runs connectors in wasmtime, within their limits and grants. It knows nothing of Atlas.
//!
//! A [`Plugin`] is read without running it. The [`Sandbox`] compiles it and joins it with settings, limits and grants
//! into a [`Connector`]. Describing that gives a [`Generation`], which answers ranges and starts the [`Live`] phase.

mod bindings;
mod budget;
mod cache;
pub mod capability;
pub mod compiler;
mod connector;
mod digest;
mod engine;
mod fault;
mod file_threads;
mod granted;
mod guest;
mod index;
mod labels;
mod limits;
mod live;
mod manifest;
mod observer;
mod plugin;
mod slots;
mod source_lines;
mod suspension;
pub mod trace;
mod transcript;
mod turns;
pub mod watch;

pub use capability::{GrantError, Grants, HostContext, Needs};
pub use connector::{Connector, Generation, Setup};
pub use digest::Digest;
pub use engine::{Compiled, Sandbox, SandboxOptions};
pub use fault::{Blame, Fault, FaultKind};
pub use file_threads::FileThreads;
pub use granted::Capabilities;
pub use guest::{FeedEvent, Output, Phase};
pub use index::IndexFile;
pub use labels::{Label, Labels};
pub use limits::Limits;
pub use live::Live;
pub use manifest::Manifest;
pub use observer::{Denial, Flow, Observer};
pub use plugin::{Interfaces, Plugin, PluginError};
pub use slots::Slot;
pub use transcript::{Disruption, RecordMode, Recorder, Replayer, Transcript, packed};

/// The real time.
pub fn now() -> bulkhead_model::Ticks {
    jiff::Timestamp::now().into()
}
