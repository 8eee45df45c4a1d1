use bulkhead_toolchain::{TARGET, Toolchain, run as execute};

use crate::{cargo, root, target_dir};

pub(crate) fn run(guests: &Toolchain) -> anyhow::Result<()> {
    execute(cargo().args(["fmt", "--all", "--check"]))?;
    execute(cargo().args(["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    // Much of the SDK, and all of the test guests, exist only on the guest target.
    let mut clippy = guests.clippy();
    clippy.current_dir(root()).args(["--target", TARGET, "--target-dir"]).arg(target_dir().join("guests"));
    execute(clippy.args([
        "-p",
        "bulkhead-sdk",
        "-p",
        "bulkhead-plugin-*",
        "-p",
        "bulkhead-guest-*",
        "--",
        "-D",
        "warnings",
    ]))?;
    crate::languages::lint()?;
    crate::assurance::check_dependencies()
}
