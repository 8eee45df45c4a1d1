//! Private key-value data on disk, so that a connector can parse once in `describe` and answer each range with a seek.
//!
//! `describe` starts from what the previous one left, provided that the code, settings and grants are the same. Its
//! changes are published together with its catalog, or not at all. Every other call reads one published generation.

use crate::{Result, sys};

/// The value stored under `key`.
pub fn get(key: &str) -> Result<Option<Vec<u8>>> {
    sys::index_get(key)
}

/// Stores a value of up to 16 MiB under a key of up to 1 KiB. Only `describe` may.
pub fn put(key: &str, value: &[u8]) -> Result<()> {
    sys::index_put(key, value)
}

/// Removes every key that starts with `prefix`. Only `describe` may.
pub fn remove_prefix(prefix: &str) -> Result<()> {
    sys::index_remove_prefix(prefix)
}
