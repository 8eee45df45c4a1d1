//! A CycloneDX bill of materials for the host and the plugins that are built into it.

use std::collections::{BTreeMap, BTreeSet};
use std::{fs, path::Path, process::Command};

use anyhow::Context;
use bulkhead_toolchain::TARGET;
use serde_json::{Value, json};

use crate::{cargo, dist::output, root};

const HOST: &str = "bulkhead-host";

#[derive(Default)]
struct Bill {
    /// By their package URLs.
    components: BTreeMap<String, Value>,
    dependencies: BTreeMap<String, BTreeSet<String>>,
}

/// `binary` must have been built from this checkout. Crates that only run during the build are left out.
pub(crate) fn of(binary: &Path) -> anyhow::Result<String> {
    let digest_of = |name: &str| {
        let audit = ["audit", &format!("builtin:{name}"), "--format", "json", "--fail-on", "never"];
        let audit: Value = serde_json::from_str(&output(Command::new(binary).args(audit))?)?;
        Ok(audit.pointer("/plugin/sha256").and_then(Value::as_str).context("the audit has no digest")?.into())
    };
    Ok(format!("{:#}\n", document(digest_of)?))
}

/// `digest_of` gives the SHA-256 of a built-in plugin.
fn document(digest_of: impl Fn(&str) -> anyhow::Result<String>) -> anyhow::Result<Value> {
    let mut bill = Bill::default();
    let host = bill.add_tree(&tree(&["--package", HOST])?)?;
    for folder in fs::read_dir(root().join("plugins"))? {
        let folder = folder?;
        // One without a manifest is a library that plugins share.
        if !folder.path().join("manifest.toml").exists() {
            continue;
        }
        let name = folder.file_name().display().to_string();
        let plugin = bill.add_tree(&tree(&["--package", &format!("bulkhead-plugin-{name}"), "--target", TARGET])?)?;
        bill.set(&plugin, "description", format!("builtin:{name}, a WebAssembly component").into());
        bill.set(&plugin, "hashes", sha256(&digest_of(&name)?));
        bill.dependencies.entry(host.clone()).or_default().insert(plugin);
    }
    bill.add_checksums(&fs::read_to_string(root().join("Cargo.lock"))?.parse()?);
    let uplot = bill.add("npm", "uplot", &uplot_version()?, "MIT");
    bill.dependencies.entry(host.clone()).or_default().insert(uplot);
    bill.set(&host, "type", "application".into());

    let dependencies = bill.dependencies.iter().map(|(user, used)| json!({ "ref": user, "dependsOn": used }));
    Ok(json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": { "component": bill.components.remove(&host) },
        "components": Vec::from_iter(bill.components.values()),
        "dependencies": Vec::from_iter(dependencies),
    }))
}

/// `cargo metadata` would list what any package of the workspace turns on, its tests too.
fn tree(selection: &[&str]) -> anyhow::Result<String> {
    let options = ["tree", "--locked", "--edges", "normal,no-proc-macro", "--prefix", "depth", "--format", "|{p}|{l}|"];
    output(cargo().args(options).args(selection))
}

fn uplot_version() -> anyhow::Result<String> {
    let script = fs::read_to_string(root().join("host/cli/src/console/assets/vendor/uPlot.iife.min.js"))?;
    let version = script.split_once("(v").and_then(|(_, rest)| rest.split_once(')'));
    Ok(version.context("uPlot's first line names no version")?.0.into())
}

fn sha256(digest: &str) -> Value {
    json!([{ "alg": "SHA-256", "content": digest }])
}

fn package_url(kind: &str, name: &str, version: &str) -> String {
    format!("pkg:{kind}/{name}@{}", version.replace('+', "%2B"))
}

impl Bill {
    /// Gives the root's package URL.
    fn add_tree(&mut self, tree: &str) -> anyhow::Result<String> {
        let mut ancestors: Vec<String> = Vec::new();
        for line in tree.lines() {
            let unexpected = || format!("cargo tree printed {line:?}");
            let [depth, package, license, _] =
                Vec::from_iter(line.split('|')).try_into().ok().with_context(unexpected)?;
            let (name, rest) = package.split_once(" v").with_context(unexpected)?;
            let added = self.add("cargo", name, rest.split(' ').next().unwrap_or(rest), license);
            ancestors.truncate(depth.parse()?);
            if let Some(user) = ancestors.last() {
                self.dependencies.entry(user.clone()).or_default().insert(added.clone());
            }
            ancestors.push(added);
        }
        ancestors.into_iter().next().context("cargo tree printed nothing")
    }

    fn add(&mut self, kind: &str, name: &str, version: &str, license: &str) -> String {
        let url = package_url(kind, name, version);
        // Older crates write `MIT/Apache-2.0`, which is no SPDX expression.
        let licenses = [json!({ "expression": Vec::from_iter(license.split('/').map(str::trim)).join(" OR ") })];
        let licenses = if license.is_empty() { &[] } else { licenses.as_slice() };
        let component = json!({ "type": "library", "bom-ref": url, "name": name, "version": version, "purl": url, "licenses": licenses });
        self.components.entry(url.clone()).or_insert(component);
        self.dependencies.entry(url.clone()).or_default();
        url
    }

    fn add_checksums(&mut self, lock: &toml::Table) {
        for package in lock.get("package").and_then(toml::Value::as_array).into_iter().flatten() {
            if let [Some(name), Some(version), Some(checksum)] =
                ["name", "version", "checksum"].map(|key| package.get(key)?.as_str())
            {
                self.set(&package_url("cargo", name, version), "hashes", sha256(checksum));
            }
        }
    }

    fn set(&mut self, url: &str, field: &str, value: Value) {
        if let Some(Value::Object(component)) = self.components.get_mut(url) {
            component.insert(field.into(), value);
        }
    }
}

#[test]
fn the_bill_has_the_host_each_built_in_and_what_they_use_but_nothing_of_the_tests() {
    let document = document(|name| Ok(format!("of {name}"))).unwrap();
    let named = |name: &str| document["components"].as_array().unwrap().iter().find(|it| it["name"] == name);
    assert_eq!(document["metadata"]["component"]["name"], HOST);
    assert_eq!(named("bulkhead-plugin-mysql").unwrap()["hashes"], sha256("of mysql"));
    assert_eq!(named("wasmtime").unwrap()["hashes"][0]["content"].as_str().unwrap().len(), 64);
    assert!(named("bulkhead-sql-connector").is_some() && named("uplot").is_some());
    assert!(named("bulkhead-postgres-harness").is_none());
}

#[test]
fn a_tree_gives_each_crate_once_with_its_users_and_no_local_path() {
    let mut bill = Bill::default();
    let tree = "0|top v0.1.0 (/home/top)|MIT|\n1|a v1.0.0+x|MIT/Apache-2.0|\n2|b v2.0.0||\n1|b v2.0.0|| (*)";
    let (top, a, b) = (bill.add_tree(tree).unwrap(), "pkg:cargo/a@1.0.0%2Bx", "pkg:cargo/b@2.0.0");
    assert_eq!(json!(bill.dependencies), json!({ a: [b], b: [], top: [a, b] }));
    assert_eq!(bill.components[a]["licenses"][0]["expression"], "MIT OR Apache-2.0");
    assert!(!json!(bill.components).to_string().contains("/home"));
}
