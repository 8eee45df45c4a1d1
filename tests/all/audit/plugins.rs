use bulkhead_sandbox::Digest;

use super::*;
use crate::support::{BUILTINS, builtin, guest, with_manifest};
use crate::trust::{new_key, sign};

const BARE: &str = "name = 'bare'\nversion = '1'\n";

#[tokio::test]
async fn each_built_in_plugin_imports_only_what_its_manifest_explains() {
    for (name, code) in BUILTINS {
        let report = audit(&Plant::new(""), &[&format!("builtin:{name}"), "--fail-on", "note"], 0).await;
        assert_eq!(report["plugin"]["sha256"], Digest::of(code).to_string());
        let reads_upstream = !["csv", "generator", "mqtt", "series", "sparkplug"].contains(name);
        assert_eq!(report["side_effects"]["verdict"], if reads_upstream { "rests-on-upstream" } else { "none" });
    }
}

#[tokio::test]
async fn an_import_that_no_need_explains_is_a_finding_and_nothing_is_compiled() {
    let plant = Plant::new("").with("bulkhead.toml", "host.cache_dir = 'cache'");
    plant.write("sly.wasm", with_manifest(guest("trespasser"), BARE));
    let report = audit(&plant, &["sly.wasm"], 0).await;
    assert_eq!(rules(&report), ["unexplained-import"]);
    let imports = report["plugin"]["imports"].as_array().unwrap();
    for interface in ["wasi:sockets/tcp-create-socket", "wasi:http/outgoing-handler", "bulkhead:connector/sql"] {
        let import = imports.iter().find(|import| import["interface"].as_str().unwrap().starts_with(interface));
        assert_eq!(import.unwrap()["standing"], "unexplained");
    }
    audit(&plant, &["sly.wasm", "--fail-on", "warning"], 1).await;
    assert!(!plant.path("cache").exists() && !plant.path("state").exists());
}

#[tokio::test]
async fn the_text_names_the_signer_and_cannot_steer_a_terminal() {
    let manifest = format!("{BARE}description = \"\\u001b[2J\\nNo findings.\"\nneeds.files.data.reason = \"a\\tb\"");
    let plant = Plant::new("").with("odd.wasm", with_manifest(builtin("generator"), &manifest));
    let key = new_key(&plant, "acme").await;
    sign(&plant, &["odd.wasm", "--key", "acme.key"]).await.exited(0);
    assert!(plant.bulkhead(&["audit", "odd.wasm"]).await.exited(0).contains("none of the trusted keys"));

    plant.configure(&format!("trust.keys.acme = '{key}'"));
    let audit = plant.bulkhead(&["audit", "odd.wasm"]).await;
    let lines: Vec<_> = audit.exited(0).lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    for line in ["signer acme", "interface bulkhead:connector@0.1.0", "REACH DESCRIBE GET-RANGE LIVE WHAT"] {
        assert!(lines.contains(&line.into()), "{line} is not in {lines:#?}");
    }
    assert!(!audit.stdout.contains('\x1b') && !lines.contains(&"No findings.".into()), "{lines:#?}");
}

#[tokio::test]
async fn a_diff_fails_only_when_needs_widen() {
    let asking =
        |need| with_manifest(builtin("historian"), &format!("{BARE}[needs.http.historian]\nreason = 'x'\n{need}"));
    let plant = Plant::new("").with("old.wasm", asking("paths = ['/api/*/tags']"));
    for (need, widened) in [
        ("paths = ['/api/mill/tags']", None),
        ("paths = ['/api/**']", Some("http.historian: GET /api/**")),
        ("paths = ['/api/*/tags']\npost_reads = ['/search']", Some("http.historian: POST /search")),
        ("[needs.files.data]\nreason = 'x'", Some("files.data")),
    ] {
        plant.write("new.wasm", asking(need));
        let report = audit(&plant, &["new.wasm", "--diff", "old.wasm"], widened.is_some().into()).await;
        assert_eq!(report["diff"]["widened"], Value::from_iter(widened));
    }
}

#[tokio::test]
async fn what_is_not_a_plugin_cannot_be_audited() {
    let plant = Plant::new("").with("notes.wasm", "hello").with("cut.wasm", &builtin("generator")[..2000]);
    for file in ["notes.wasm", "cut.wasm", "missing.wasm"] {
        let audit = plant.bulkhead(&["audit", file]).await;
        assert!(audit.exited(2).is_empty() && audit.stderr.contains(&format!("{file}: ")), "{audit:#?}");
    }
}

#[test]
fn every_built_in_states_its_settings_and_refuses_any_other() {
    for (name, bytes) in crate::support::BUILTINS {
        let plugin = bulkhead_sandbox::Plugin::new(bytes::Bytes::from_static(bytes)).unwrap();
        let schema = bulkhead_schema::JsonSchema::parse(plugin.settings_schema().expect(name)).unwrap();
        let problems = schema.problems(&serde_json::json!({ "colour": "red" }));
        assert!(problems.iter().any(|problem| problem.is_unknown_key), "{name}");
    }
}
