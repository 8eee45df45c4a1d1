//! Read-only HTTP to granted origins, with credentials that the host holds. It knows nothing of WebAssembly.
//!
//! A plugin's [`Need`] and the operator's [`Grant`] make a [`Client`], which sends only what both allow. Nothing that
//! it returns, errors included, holds one of the grant's secrets.

mod client;
mod credentials;
mod error;
mod events;
mod grant;
mod headers;
mod pace;
mod path;
mod policy;
mod screen;
mod usage;

pub use client::{Client, Fetch};
pub use error::Error;
pub use events::{EventSource, StreamEvent};
pub use grant::{Basic, Grant, NamedSecret, Need, ValuePattern};
pub use pace::Rate;
pub use path::PathPattern;
pub use usage::Usage;
