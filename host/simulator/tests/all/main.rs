//! The simulator's tests, in one binary to keep link time down.
#![cfg(test)]

mod loopback;
mod query;
