//! Shows what a plugin or a configuration can do, without running any of it.

mod reach;
mod words;

pub use reach::{Reach, reach};
