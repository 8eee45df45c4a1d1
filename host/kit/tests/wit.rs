//! Holds `wit/` compatible with its first release, so that shipped plugins keep loading.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::{fs, path::Path};

use wit_parser::Resolve;

const RELEASED: &str = "tests/all/kit/wit-0.1.0";
const PACKAGE: &str = "package bulkhead:connector@0.1.";

/// A folder of WIT as one text, with the file that names the package first.
fn read(folder: &str) -> String {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder)).unwrap();
    let mut texts: Vec<_> = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    texts.sort_by_key(|text| !text.contains(PACKAGE));
    texts.concat()
}

/// Builds a component that uses all of each released world, and checks it against the same world of `today`.
fn released_components_fit(today: &str) -> anyhow::Result<()> {
    anyhow::ensure!(today.contains(PACKAGE), "hosts load only plugins of their own 0.x series");
    let mut resolve = Resolve::new();
    // One `Resolve` cannot hold the same version twice.
    let released = read(RELEASED).replace(PACKAGE, "package bulkhead:connector@0.0.");
    let released = resolve.push_str("released.wit", &released).unwrap();
    let today = resolve.push_str("today.wit", today).unwrap();
    resolve.packages.get(released).unwrap().worlds.iter().try_for_each(|(name, &world)| {
        wit_component::semver_check(resolve.clone(), world, resolve.select_world(&[today], Some(name))?)
    })
}

fn changed(old: &str, new: &str) -> String {
    let text = read(RELEASED);
    assert!(text.contains(old), "the released WIT lacks {old:?}");
    text.replacen(old, new, 1)
}

#[test]
fn a_plugin_of_the_first_release_fits_todays_wit() {
    released_components_fit(&read("wit")).unwrap();
}

#[test]
fn a_release_may_offer_more() {
    released_components_fit(&changed("settings: func()", "site: func() -> string; settings: func()")).unwrap();
    released_components_fit(&changed("connector@0.1.0;", "connector@0.1.1;")).unwrap();
}

#[test]
fn a_release_may_not_remove_change_or_demand() {
    for (old, new) in [
        ("settings: func() -> string;", ""),
        ("import feeds;", "import feeds; export index;"),
        ("import event-source;", ""),
        ("milliseconds: u32", "milliseconds: u64"),
        ("enum kind { date-time,", "enum kind { decimal, date-time,"),
        ("pushed: bool,", "pushed: bool, hidden: bool,"),
        ("describe: func()", "warm-up: func(); describe: func()"),
        ("world range-connector", "world polled-connector"),
        ("connector@0.1.0;", "connector@0.2.0;"),
    ] {
        assert!(released_components_fit(&changed(old, new)).is_err(), "{old:?} may become {new:?}");
    }
}
