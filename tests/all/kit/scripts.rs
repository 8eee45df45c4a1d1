//! The Python and JavaScript templates, against their sample APIs.
//!
//! Each component takes long to compile, so there are few for each language. It wraps the template's connector in
//! `extras.*`, which changes nothing unless a setting asks for the paths that exercise the helper.

use std::fs;

use tokio::process::Command;

use super::{Project, assert_fails, finish};
use crate::support::{Running, real};

struct Script {
    language: &'static str,
    extension: &'static str,
    interpreter: &'static str,
    unit_tests: &'static [&'static str],
    sample_api: &'static str,
    extras: &'static str,
}

#[tokio::test]
async fn python() {
    let Some(_) = real("BULKHEAD_TEST_COMPONENTIZE_PY", "the Python template") else { return };
    exercise(Script {
        language: "python",
        extension: "py",
        interpreter: "python3",
        unit_tests: &["-m", "unittest"],
        sample_api: "sample_api.py",
        extras: include_str!("extras.py"),
    })
    .await;
}

#[tokio::test]
async fn javascript() {
    let Some(_) = real("BULKHEAD_TEST_JCO", "the JavaScript template") else { return };
    exercise(Script {
        language: "js",
        extension: "js",
        interpreter: "node",
        unit_tests: &["--test"],
        sample_api: "sample-api.js",
        extras: include_str!("extras.js"),
    })
    .await;
}

async fn exercise(script: Script) {
    let project = Project::new("Mill API", script.language).await;
    let interpreter = || project.inside(Command::new(script.interpreter));
    finish(interpreter().args(script.unit_tests)).await.exited(0);

    let [connector, template] = ["connector", "template"].map(|stem| format!("{stem}.{}", script.extension));
    fs::rename(project.folder.join(&connector), project.folder.join(template)).unwrap();
    project.write(&connector, script.extras);
    assert_eq!(project.bulkhead(&["build"]).await.exited(0).lines().count(), 1);

    let api = Running::of(interpreter().args([script.sample_api, "0"]));
    let url = api.line("serving ").await.replace("serving ", "");
    project.edit("bulkhead.toml", "http://127.0.0.1:8700/v1", &url);
    reads_every_page(&project).await;
    api.line(" 429").await;
    project.state_known_values();
    let checked = project.bulkhead(&["check", "--config", "bulkhead.toml", "mill-api"]).await;
    assert!(checked.exited(0).contains("ok       known-values"), "{checked:#?}");
    let audited = project.bulkhead(&["audit", "plugin.wasm", "--fail-on", "warning"]).await;
    assert!(
        !audited.exited(0).contains("UNEXPLAINED") && audited.stdout.contains("It takes no settings"),
        "{audited:#?}"
    );

    project.edit("bulkhead.toml", "plugin =", "settings.extras = true\nplugin =");
    assert!(project.bulkhead(&["paths"]).await.exited(0).contains("m³"));
    converts_every_kind(&project).await;
    blames_whoever_can_mend_it(&project).await;

    project.write(&connector, "");
    assert_fails(&project.bulkhead(&["build"]).await, 2, "`describe`");
}

async fn reads_every_page(project: &Project) {
    let paths = project.bulkhead(&["paths"]).await;
    for tag in ["flow", "level", "pressure", "speed", "water temperature"] {
        assert!(paths.exited(0).contains(&format!("mill-api/{tag}")), "{paths:#?}");
    }
    let all =
        project.bulkhead(&["query", "mill-api/water temperature", "--from", "0001-01-01", "--format", "csv"]).await;
    assert_eq!(all.exited(0).lines().skip(1).count(), 20 * 288 + 2);
}

async fn converts_every_kind(project: &Project) {
    let window = ["--from", "1969-12-31T23:59:59.9990009Z", "--to", "1970-01-01"];
    let rows = project.bulkhead(&[&["query", "mill-api/extras/kinds", "--format", "csv"][..], &window].concat()).await;
    let expected = "At,Double,Int,Long,Boolean,Text,Guid\n\
        1969-12-31T23:59:59.999Z,0.5,-7,9007199254740993,true,Öl 水,0f8fad5b-d9cb-469f-a165-70867728950e\n\
        1970-01-01T00:00:00Z,,,,,,\n";
    assert_eq!(rows.exited(0), expected);
}

async fn blames_whoever_can_mend_it(project: &Project) {
    let query = async |case: &str| project.bulkhead(&["query", &format!("mill-api/extras/{case}")]).await;
    assert_fails(&query("absent").await, 1, "the source has nothing at");
    assert_fails(&query("misfit").await, 1, "(cause: plugin): TypeError: a cell does not fit the int column Quality");
    assert_fails(&query("unlisted").await, 1, "needs.http.api.paths in the manifest does not list /admin");
    assert_fails(&query("refused").await, 1, "(cause: source): http.api: GET /tags/none answered 404");
    project.edit("bulkhead.toml", "{ url =", "{ paths = ['/tags'], url =");
    assert_fails(&query("refused").await, 1, "(cause: configuration): http.api was denied");
}
