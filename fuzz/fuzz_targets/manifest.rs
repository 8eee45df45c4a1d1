//! A manifest that is accepted reads the same when it is written out again.

#![no_main]

// The rest of the sandbox would bring wasmtime into the build.
#[allow(dead_code, reason = "the host uses the rest")]
#[path = "../../host/sandbox/src/manifest.rs"]
mod manifest;

mod capability {
    pub(crate) use {bulkhead_http as http, bulkhead_mqtt as mqtt};
}

use manifest::Manifest;

libfuzzer_sys::fuzz_target!(|section: &[u8]| {
    let Ok(manifest) = Manifest::parse(section) else { return };
    assert_eq!(toml::from_str::<Manifest>(&toml::to_string(&manifest).unwrap()).unwrap(), manifest);
});
