use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use bulkhead_runtime::deploy::Builtins;
use bulkhead_toolchain::{Build, Toolchain};

pub const BUILTINS: Builtins = include!(concat!(env!("OUT_DIR"), "/builtins.rs"));

/// The component of `builtin:NAME`.
pub fn builtin(name: &str) -> &'static [u8] {
    BUILTINS.iter().find(|(known, _)| *known == name).unwrap().1
}

/// The component of `tests/guests/NAME`, built on first use.
pub fn guest(name: &str) -> &'static [u8] {
    static BUILT: LazyLock<Mutex<HashMap<String, &'static [u8]>>> = LazyLock::new(Mutex::default);
    let build = || {
        let folder = format!("{}/../../tests/guests/{name}", env!("CARGO_MANIFEST_DIR"));
        let build = Build::new(folder, env!("BULKHEAD_GUEST_TARGET_DIR"), &["--quiet", "--profile", "guest"]);
        &*Toolchain::find().unwrap().build(&build).unwrap().remove(0).bytes.leak()
    };
    BUILT.lock().unwrap().entry(name.into()).or_insert_with(build)
}

/// The same code under another digest, by way of a custom section.
pub fn rebuilt(component: &[u8], build: u8) -> Vec<u8> {
    [component, b"\x00\x03\x01x", &[build]].concat()
}

/// The same code with another manifest.
pub fn with_manifest(component: &[u8], manifest: &str) -> Vec<u8> {
    let (name, mut changed) = (bulkhead_sandbox::Manifest::SECTION, component.to_vec());
    let starts = component.windows(name.len()).enumerate().filter(|(_, bytes)| *bytes == name.as_bytes());
    starts.for_each(|(start, _)| changed[start] = b'-');
    // The size is in LEB128, which may be padded to two bytes.
    let size = 1 + name.len() + manifest.len();
    let header = [0, 0x80 | size as u8, (size >> 7) as u8, name.len() as u8];
    [&changed, &header[..], name.as_bytes(), manifest.as_bytes()].concat()
}
