//! Builds every plugin in `plugins/` from source, for `builtin:NAME`.

use std::{env, fmt::Write, fs, path::PathBuf, process::ExitCode};

use anyhow::Context;
use bulkhead_toolchain::{Build, Toolchain};

fn main() -> ExitCode {
    match embed_plugins() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cannot build the built-in plugins: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn embed_plugins() -> anyhow::Result<()> {
    for input in ["plugins", "guest-sdk", "wit", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../../{input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // OUT_DIR is TARGET/PROFILE/build/PACKAGE/out. All profiles share one build of the guests, beside them.
    let guests = out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("guests");
    let guests = guests.to_str().context("the target folder's path is not UTF-8")?;
    println!("cargo::rustc-env=BULKHEAD_GUEST_TARGET_DIR={guests}");

    let mut list = String::new();
    let build = Build::new("../..", guests, &["--profile", "guest", "-p", "bulkhead-plugin-*"]);
    for plugin in Toolchain::find()?.build(&build)? {
        let name = plugin.name.trim_start_matches("bulkhead_plugin_");
        let path = out.join(format!("{name}.wasm"));
        fs::write(&path, plugin.bytes)?;
        writeln!(list, "({name:?}, include_bytes!({path:?})),")?;
    }
    Ok(fs::write(out.join("builtins.rs"), format!("&[{list}]"))?)
}
