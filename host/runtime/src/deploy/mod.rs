//! From a connector's configuration to a running version, and from each version to the next.

mod error;
mod fetch;
mod store;
mod supervisor;
mod version;
mod vet;

pub use error::LoadError;
pub(crate) use fetch::Identity;
pub use fetch::{Builtins, Fetched, fetch};
pub(crate) use store::create_private_dir;
pub use store::roll_back;
pub(crate) use supervisor::{Supervisor, Wanted};
