use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use bulkhead_runtime::deploy::Builtins;
use bulkhead_toolchain::Toolchain;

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
        let args = ["--quiet", "--profile", "guest", "--target-dir", env!("BULKHEAD_GUEST_TARGET_DIR")];
        &*Toolchain::find().unwrap().build(folder.as_ref(), args).unwrap().remove(0).bytes.leak()
    };
    BUILT.lock().unwrap().entry(name.into()).or_insert_with(build)
}
