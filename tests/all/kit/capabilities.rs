//! One connector in each language that uses all that its helper has, natively and in the host.

use axum::{Router, http::HeaderMap, routing::post};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use super::{Project, assert_fails, finish};
use crate::support::{Running, real};

const MANIFEST: &str = "name = 'all'\nversion = '1'
needs.files.logs.reason = ''
needs.sql.db.reason = ''
needs.http.api = { reason = '', post_reads = ['/echo'] }";

#[tokio::test]
async fn python() {
    let Some(_) = real("BULKHEAD_TEST_COMPONENTIZE_PY", "Python's helper") else { return };
    let project = Project::new("all", "python").await;
    project.write("connector.py", include_str!("capabilities.py"));
    project.write("test_connector.py", include_str!("capabilities_test.py"));
    exercise(&project, "python3", &["-m", "unittest"]).await;
}

#[tokio::test]
async fn javascript() {
    let Some(_) = real("BULKHEAD_TEST_JCO", "JavaScript's helper") else { return };
    let project = Project::new("all", "js").await;
    project.write("connector.js", include_str!("capabilities.js"));
    project.write("connector.test.js", include_str!("capabilities.test.js"));
    exercise(&project, "node", &["--test"]).await;
}

async fn exercise(project: &Project, interpreter: &str, unit_tests: &[&str]) {
    project.write("logs/site/kiln.log", "Öl 61.5");
    finish(project.inside(Command::new(interpreter)).args(unit_tests)).await.exited(0);

    let Some(database) = crate::sql::server("") else { return };
    let echo = async |headers: HeaderMap, body: String| format!("[{:?}, {}]", headers["x-plant"], body.len());
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let grants = format!(
        "{{ url = 'http://{}', post_reads = ['/echo'] }}\ngrants.files.logs.path = 'logs'\ngrants.sql.db.url.file = 'dsn'",
        listener.local_addr().unwrap()
    );
    let _api = AbortOnDropHandle::new(tokio::spawn(
        axum::serve(listener, Router::new().route("/echo", post(echo))).into_future(),
    ));
    project.write("dsn", &database.url());
    project.write("manifest.toml", MANIFEST);
    project.edit("bulkhead.toml", "{ url = \"http://127.0.0.1:8700/v1\" }", &grants);
    project.bulkhead(&["build"]).await.exited(0);

    let paths = project.bulkhead(&["paths"]).await;
    assert!(
        paths.exited(0).contains("all: Warning: 1 log") && paths.stdout.contains("at most 720h older"),
        "{paths:#?}"
    );
    let window = ["--from", "2026-03-01T12:00Z", "--to", "2026-03-01T13:00Z", "--format", "csv"];
    let query =
        async |case: &str| project.bulkhead(&[&["query", &format!("all/case/{case}")][..], &window].concat()).await;
    for (case, row) in [
        ("index", "12:00:00Z,site/kiln.log: Öl 61.5"),
        ("post", "12:00:00Z,Graz 10002"),
        ("sql", "13:00:00Z,it's 7 true null"),
        ("look-back", "03:00:00Z,found"),
    ] {
        assert_eq!(query(case).await.exited(0), format!("Timestamp,Value,Quality\n2026-03-01T{row},192\n"));
    }
    assert_fails(&query("no-file").await, 1, "(cause: source)");
    assert_fails(&query("no-table").await, 1, "(cause: configuration): sql.db");
    assert_fails(&query("write-index").await, 1, "(cause: plugin)");
    if interpreter == "python3" {
        assert!(query("zone").await.exited(0).contains("2026-03-01T12:00:00Z,13:00 CET and 14:00 CEST,192"));
    }
    let watching = Running::of(&mut project.command(&["watch", "all/beats"]));
    watching.line("beat 3").await;
}
