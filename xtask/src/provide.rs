//! Finds or installs the real servers and tools that tests run against.

use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};

use anyhow::Context;
use bulkhead_toolchain::{Packages, cache_dir, conda_install, run};

use crate::{root, target_dir};

/// Builds `tests/hub` with the .NET SDK. Newer SDKs on conda-forge conflict with its ASP.NET Core.
pub(crate) fn signalr_hub(tests: &mut Command) -> anyhow::Result<()> {
    let dotnet = conda("dotnet-10.0.100", &["dotnet-sdk=10.0.100", "dotnet-aspnetcore=10.0.0"], "lib/dotnet/dotnet")?;
    let out = target_dir().join("hub");
    let mut build = Command::new(&dotnet);
    build.arg("build").arg(root().join("tests/hub")).args(["-c", "Release", "-v", "quiet", "--disable-build-servers"]);
    build.arg("--artifacts-path").arg(out.join("build")).arg("-o").arg(&out);
    build
        .envs(dotnet.parent().map(|folder| ("DOTNET_ROOT", folder)))
        .env("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false");
    build.envs(
        ["DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_NOLOGO", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE"]
            .map(|name| (name, "1")),
    );
    run(&mut build)?;
    tests.env("BULKHEAD_TEST_DOTNET", dotnet).env("BULKHEAD_TEST_HUB", out.join("hub.dll"));
    Ok(())
}

/// PostgreSQL will not run as root, and no other user can read root's cache folder, so root gets Debian's build.
pub(crate) fn postgres(tests: &mut Command) -> anyhow::Result<()> {
    let installed = || {
        let debian = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten()
            .map(|version| version.path().join("bin/initdb"));
        debian.filter(|initdb| initdb.is_file()).max().or_else(|| on_path("initdb")?.canonicalize().ok())
    };
    let initdb = if is_root() {
        debian("postgresql", installed)
    } else {
        installed().map_or_else(|| conda("postgresql", &["postgresql"], "bin/initdb"), Ok)
    };
    tests.envs(initdb?.parent().map(|folder| ("BULKHEAD_TEST_POSTGRES", folder)));
    Ok(())
}

/// These packages have the programs alone, and start no service.
pub(crate) fn mariadb(tests: &mut Command) -> anyhow::Result<()> {
    debian("mariadb-client-core", || on_path("mariadb"))?;
    tests.env("BULKHEAD_TEST_MARIADB", debian("mariadb-server-core", || on_path("mariadbd"))?);
    Ok(())
}

/// The tests fill Prometheus with `promtool`, which some releases of Debian have in a package of its own.
pub(crate) fn time_series_databases(tests: &mut Command) -> anyhow::Result<()> {
    tests.env("BULKHEAD_TEST_INFLUXDB", debian("influxdb", || on_path("influxd"))?);
    debian_program(tests, "BULKHEAD_TEST_PROMETHEUS", "prometheus")?;
    debian("promtool", || on_path("promtool")).map(drop)
}

/// Tells the tests, in `variable`, where a program is that Debian has under the same name.
pub(crate) fn debian_program(tests: &mut Command, variable: &str, program: &str) -> anyhow::Result<()> {
    tests.env(variable, debian(program, || on_path(program))?);
    Ok(())
}

/// The libraries that the tests' Sparkplug edge nodes are written with.
pub(crate) fn sparkplug_publishers(tests: &mut Command) -> anyhow::Result<()> {
    let python = Packages::PyPi(&["pysparkplug==0.6.1"]).ensure_module("pysparkplug")?;
    let node = Packages::Npm(&["sparkplug-client@3.2.4"]).ensure_module("sparkplug-client")?;
    tests.env("BULKHEAD_TEST_PYSPARKPLUG", python).env("BULKHEAD_TEST_SPARKPLUG_CLIENT", node);
    Ok(())
}

/// The reader that the Arrow replies are tested with.
pub(crate) fn pyarrow(tests: &mut Command) -> anyhow::Result<()> {
    tests.env("BULKHEAD_TEST_PYARROW", Packages::PyPi(&["pyarrow==27.0.0"]).ensure_module("pyarrow")?);
    Ok(())
}

/// The broker, and the subscriber that the benchmark measures beside the host.
pub(crate) fn mosquitto_with_clients(bench: &mut Command) -> anyhow::Result<()> {
    debian("mosquitto-clients", || on_path("mosquitto_sub"))?;
    debian_program(bench, "BULKHEAD_TEST_MOSQUITTO", "mosquitto")
}

/// This package has the program alone. The one called `tinyproxy` would also start it as a service.
pub(crate) fn tinyproxy(tests: &mut Command) -> anyhow::Result<()> {
    tests.env("BULKHEAD_TEST_TINYPROXY", debian("tinyproxy-bin", || on_path("tinyproxy"))?);
    Ok(())
}

/// Both are libraries, which scripts of the tests import. A program of each shows that it is installed.
pub(crate) fn opcua_servers(tests: &mut Command) -> anyhow::Result<()> {
    for (variable, packages, program) in [
        ("BULKHEAD_TEST_ASYNCUA", Packages::PyPi(&["asyncua==2.2.0"]), "uaserver"),
        ("BULKHEAD_TEST_NODE_OPCUA", Packages::Npm(&["node-opcua@2.182.2"]), "node-opcua-pki"),
    ] {
        packages.ensure(program)?;
        tests.env(variable, packages.modules()?);
    }
    Ok(())
}

/// The `program` of a conda-forge environment in the cache folder, which is made first if need be.
pub(crate) fn conda(name: &str, packages: &[&str], program: &str) -> anyhow::Result<PathBuf> {
    let prefix = cache_dir()?.join(name);
    if !prefix.join(program).is_file() {
        let missing = || format!("{} come from conda-forge; put micromamba on the PATH", packages.join(" and "));
        run(&mut conda_install(&prefix, packages).with_context(missing)?)?;
    }
    Ok(prefix.join(program))
}

/// What `find` finds, after installing a Debian package if need be. Only root can, and this never asks for sudo.
pub(crate) fn debian(package: &str, find: impl Fn() -> Option<PathBuf>) -> anyhow::Result<PathBuf> {
    if find().is_none() && is_root() && on_path("apt-get").is_some() {
        run(Command::new("apt-get").args(["update", "-qq"]))?;
        run(Command::new("apt-get")
            .args(["install", "-y", "-qq", "--no-install-recommends", package])
            .env("DEBIAN_FRONTEND", "noninteractive"))?;
    }
    find().with_context(|| format!("it is not installed; run `sudo apt-get install {package}`"))
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path)
        .chain([Path::new("/usr/sbin").into()])
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}

fn is_root() -> bool {
    Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n")
}
