//! Runs sandboxed WebAssembly connectors for Timebase Atlas.
fn main() {}
