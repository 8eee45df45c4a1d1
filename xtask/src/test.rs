use std::{env, ffi::OsString, process::Command};

use crate::{cargo, provide};

type Provider = fn(&mut Command) -> anyhow::Result<()>;

/// What the tests run against. Each provider tells them where it is through the environment.
const REAL_THINGS: &[(&str, Provider)] = &[
    ("ASP.NET Core's SignalR server", provide::signalr_hub),
    ("PostgreSQL", provide::postgres),
    ("MariaDB", provide::mariadb),
    ("mosquitto", |tests| provide::debian_program(tests, "BULKHEAD_TEST_MOSQUITTO", "mosquitto")),
    ("InfluxDB and Prometheus", provide::time_series_databases),
    ("two OPC UA servers", provide::opcua_servers),
    ("an OCI registry", |tests| provide::debian_program(tests, "BULKHEAD_TEST_REGISTRY", "docker-registry")),
    ("two Sparkplug publishers", provide::sparkplug_publishers),
    ("pyarrow", provide::pyarrow),
    ("a proxy", provide::tinyproxy),
    ("Chromium", |tests| provide::debian_program(tests, "BULKHEAD_TEST_CHROMIUM", "chromium")),
    ("ordinary crates", crate::languages::fetch_crates),
    ("the Python and JavaScript tools", crate::languages::provide),
];

pub(crate) fn run(args: &[OsString]) -> anyhow::Result<()> {
    let (mut tests, mut skipped) = (cargo(), Vec::new());
    for (name, provide) in REAL_THINGS {
        match provide(&mut tests) {
            Ok(()) => {}
            Err(error) if env::var("CI").is_ok_and(|ci| ci == "true") => {
                return Err(error.context(format!("CI may not skip {name}")));
            }
            Err(error) => skipped.push(format!("SKIPPED the tests against {name}: {error:#}")),
        }
    }
    let outcome = bulkhead_toolchain::run(tests.args(["test", "--locked", "--workspace", "--no-fail-fast"]).args(args));
    skipped.iter().for_each(|line| eprintln!("{line}"));
    outcome
}
