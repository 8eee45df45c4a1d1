//! The command's forms, formats and refusals.

use super::{Lab, checks, failure, report};
use crate::support::{Plant, builtin};

#[tokio::test]
async fn a_file_is_checked_with_the_settings_of_the_connector_that_uses_it() {
    let lab = Lab::new("descends").await;
    let finished = lab.plant.bulkhead(&["check", "./flawed.wasm", "--only", "columns,order"]).await;
    assert!(finished.stderr.contains("using the settings and grants of connectors.lab in bulkhead.toml"));
    insta::assert_snapshot!(finished.exited(1), @"
    flawed 1.0.0
      testing level with 720 rows from 2020-03-01T00:00:00Z to 2020-03-05T23:50:00Z

    ok       columns         level: 720 rows of Timestamp: datetime, Value: double, Quality: int
    FAILED   order           level: the call for 2020-03-01T00:00:00.0000001Z to 2020-03-05T23:50:00Z gave 2020-03-05T23:50:00Z, and then 2020-03-05T23:40:00Z
               In Atlas:  Atlas does not sort, so its charts would zigzag. The host sorts each reply, which slows every chart.
               To mend:   Write the oldest row first. Ask the source for that order, or sort what it sends.
               Reproduce: bulkhead check ./flawed.wasm --only order --path lab/level --from 2020-03-01T00:00:00Z --to 2020-03-05T23:50:00Z

    1 passed, 1 failed
    ");
}

#[tokio::test]
async fn a_plugin_that_needs_grants_is_told_what_to_pass() {
    let plant = Plant::new("").with("csv.wasm", builtin("csv"));
    let finished = plant.bulkhead(&["check", "csv.wasm"]).await;
    assert_eq!(finished.exited(2), "");
    assert!(finished.stderr.contains("`bulkhead check --config FILE NAME`"), "{finished:?}");
    assert!(finished.stderr.contains("grants.files.data"), "{finished:?}");
}

#[tokio::test]
async fn what_cannot_be_checked_is_refused() {
    let lab = Lab::new("").await;
    for (args, reason) in [
        (&["missing.wasm"][..], "cannot load missing.wasm"),
        (&["--config", "bulkhead.toml", "mill"], "[\"lab\"]"),
        (&["lab", "--path", "pressure"], "starts with [\"level\"]"),
        (&["lab", "--only", "speed"], "leading-row"),
        (&["lab", "--from", "2021-01-01", "--to", "2020-01-01"], "--from lies after --to"),
    ] {
        let finished = lab.plant.bulkhead(&[&["check"], args].concat()).await;
        assert!(finished.exited(2).is_empty() && finished.stderr.contains(reason), "{finished:?}");
    }
}

#[tokio::test]
async fn bounds_decide_which_rows_are_used() {
    let lab = Lab::new("").await;
    let check = async |bounds: &[&str]| lab.check(&[&["--only", "order", "--format", "json"], bounds].concat()).await;
    for (bounds, rows) in [
        (&["--to", "2020-03-01T01:05"][..], "7 rows from 2020-03-01T00:00:00Z to 2020-03-01T01:00:00Z"),
        (&["--from", "2020-03-05T23:00"], "6 rows from 2020-03-05T23:00:00Z to 2020-03-05T23:50:00Z"),
    ] {
        assert_eq!(report(&check(bounds).await, 0)["notes"][0], format!("testing level with {rows}"));
    }
    assert_eq!(checks(&report(&check(&["--from", "2021-01-01"]).await, 1), "no-data"), ["order"]);
}

#[tokio::test]
async fn a_path_reaches_the_shell_as_text() {
    let path = "it's $(echo \"a\") `b` > c; <d>";
    let lab = Lab::serving(path, "descends").await;
    let found = report(&lab.check(&["--only", "order", "--format", "json"]).await, 1);
    let again = lab.paste(&format!("{} --format json", failure(&found)["reproduce"].as_str().unwrap())).await;
    assert_eq!(failure(&report(&again, 1))["path"], path);
}

#[tokio::test]
async fn the_plugins_words_stay_text_in_a_terminal_and_in_xml() {
    let lab = Lab::serving("a\u{1b}[2J]]>\nb", "panics-on-failure").await;
    for format in ["text", "junit"] {
        let finished = lab.check(&["--only", "order,source-failure", "--format", format]).await;
        let out = finished.exited(1);
        assert!(!out.contains(['\x1b', '\u{ffff}']) && out.contains(r"a\u{1b}[2J]]"), "{out}");
        if format == "junit" {
            assert!(
                out.contains(r#"<testsuite name="flawed" tests="2" failures="1" errors="0" skipped="0">"#),
                "{out}"
            );
            assert!(out.contains(r#"<testcase classname="flawed" name="order"/>"#), "{out}");
            assert!(out.contains("&lt;b&gt;&amp;&quot;") && !out.contains("<b>") && !out.contains("]]>"), "{out}");
        }
    }
}
