//! An audit connects to nothing, so the hosts here are never looked up.

use bulkhead_sandbox::Digest;

use super::*;
use crate::support::{builtin, guest};

const HISTORIAN: &str = "plugin = 'builtin:historian'\ngrants.http.historian";
const POSTGRES: &str = "plugin = 'builtin:postgres'\ngrants.sql.db";

#[tokio::test]
async fn each_risk_is_found_and_its_safe_form_is_not() {
    let plant = Plant::new("").with("sim.wasm", builtin("generator")).with("data/a.csv", "");
    plant.write("dsn", "postgres://app@db.invalid/plant?sslmode=require");
    let token = "token.env = 'UNSET'";
    for (rule, risky, safe) in [
        (
            "unneeded-grant",
            "plugin = 'builtin:generator'\ngrants.files.data.path = 'data'".into(),
            "plugin = 'builtin:generator'".into(),
        ),
        (
            "missing-grant",
            "plugin = 'builtin:csv'".into(),
            "plugin = 'builtin:csv'\ngrants.files.data.path = 'data'".into(),
        ),
        (
            "refused-grant",
            "plugin = 'builtin:csv'\ngrants.files.data.path = '.'".into(),
            "plugin = 'builtin:csv'\ngrants.files.data.path = 'data'".into(),
        ),
        (
            "unverified-plugin",
            "plugin = 'sim.wasm'".into(),
            format!("plugin = 'sim.wasm'\nsha256 = '{}'", Digest::of(builtin("generator"))),
        ),
        (
            "plugin-refused",
            format!("plugin = 'sim.wasm'\nsha256 = '{}'", Digest::of("other")),
            "plugin = 'builtin:generator'".into(),
        ),
        (
            "post-reads",
            format!("{HISTORIAN} = {{ url = 'https://mill.invalid', post_reads = ['/search'] }}"),
            format!("{HISTORIAN}.url = 'https://mill.invalid'"),
        ),
        (
            "cleartext-credentials",
            format!("{HISTORIAN} = {{ url = 'http://mill.invalid', {token} }}"),
            format!("{HISTORIAN} = {{ url = 'http://localhost', {token} }}"),
        ),
        (
            "superuser",
            format!("{POSTGRES} = {{ url.file = 'dsn', allow_superuser = true }}"),
            format!("{POSTGRES}.url.file = 'dsn'"),
        ),
    ] {
        plant.configure(&format!("[connectors.one]\n{risky}"));
        assert_eq!(rules(&audit(&plant, &["--fail-on", "warning"], 1).await), [rule]);
        plant.configure(&format!("[connectors.one]\n{safe}"));
        assert_eq!(rules(&audit(&plant, &["--fail-on", "note"], 0).await), [""; 0], "{rule}");
    }
}

#[tokio::test]
async fn a_plugin_that_could_carry_data_between_sources_is_flagged_in_sarif_with_its_line() {
    let config = "[connectors.courier]\nplugin = 'flawed.wasm'\ngrants.files.data.path = 'data'\ngrants.http.source.url = 'https://mill.invalid'";
    let plant = Plant::new(config).with("flawed.wasm", guest("flawed")).with("data/a.csv", "");
    let connector = &audit(&plant, &[], 0).await["connectors"][0];
    assert_eq!(connector["granted"], Value::from_iter(["files.data", "http.source"]));
    assert_eq!(connector["side_effects"]["verdict"], "rests-on-upstream");

    let sarif: Value = serde_json::from_str(plant.bulkhead(&["audit", "--format", "sarif"]).await.exited(0)).unwrap();
    let (run, id) = (&sarif["runs"][0], "cross-source");
    let result = run["results"].as_array().unwrap().iter().find(|result| result["ruleId"] == id).unwrap();
    assert!(
        sarif["version"] == "2.1.0"
            && run["tool"]["driver"]["rules"].as_array().unwrap().iter().any(|it| it["id"] == id)
    );
    let place = serde_json::json!({ "artifactLocation": { "uri": "bulkhead.toml" }, "region": { "startLine": 4 } });
    assert_eq!((&result["level"], &result["locations"][0]["physicalLocation"]), (&"warning".into(), &place));
}
