//! Every test that needs a compiled guest, a socket or the `bulkhead` binary. One binary keeps link time down.

#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::string_slice,
    clippy::unwrap_used,
    unreachable_pub,
    reason = "a test fails by panicking"
)]

mod apis;
mod archive;
mod audit;
mod bad_days;
mod check;
mod cli;
mod connection;
mod console;
mod containment;
mod contract;
mod export;
mod http;
mod kit;
mod live;
mod mqtt;
mod networks;
mod opcua;
mod pitfalls;
mod read_ahead;
mod released;
mod reload;
mod replay;
mod rights;
mod sql;
mod starting;
mod support;
mod trust;
mod wire;
