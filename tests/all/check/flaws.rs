//! One test for each mistake of `tests/guests/flawed`.

use super::{Lab, checks, failure, report};

/// Asserts that `check` fails, saying `expected`, and that the command which it prints makes it fail again.
async fn finds(flaw: &str, check: &str, expected: &str) {
    finds_in(&Lab::new(flaw).await, check, expected).await;
}

async fn finds_in(lab: &Lab, check: &str, expected: &str) {
    let found = report(&lab.check(&["--only", check, "--format", "json"]).await, 1);
    assert_eq!(checks(&found, "failed"), [check]);
    let found = failure(&found);
    assert!(found["message"].as_str().unwrap().contains(expected), "{found:#}");

    let again = report(&lab.paste(&format!("{} --format json", found["reproduce"].as_str().unwrap())).await, 1);
    assert_eq!(failure(&again)["symptom"], found["symptom"]);
    if check == "pushdown" {
        assert_eq!(failure(&again), found);
    }
}

macro_rules! flaws {
    ($($flaw:ident fails $check:literal with $expected:literal;)*) => {$(
        #[tokio::test]
        async fn $flaw() {
            finds(&stringify!($flaw).replace('_', "-"), $check, $expected).await;
        }
    )*};
}

flaws! {
    declares_twice fails "catalog" with "declares \"level\" twice";
    misnames fails "columns" with "[\"t\", \"v\", \"q\"]";
    mistypes fails "columns" with "\"Value\" holds long cells";
    panics_in_describe fails "catalog" with "has no catalog";
    takes_milliseconds_for_ticks fails "times" with "would be 2020-03-05T23:50:00Z if Unix milliseconds were taken for ticks";
    denies_quiet_window fails "headers" with "answered with not-served";
    fails_before_history fails "headers" with "1970-01-01T00:00:00.0000001Z failed";
    descends fails "order" with "gave 2020-03-05T23:50:00Z, and then 2020-03-05T23:40:00Z";
    ignores_window fails "window" with "after it";
    trims_exactly fails "leading-row" with "though there is a row at 2020-03-05T23:40:00Z";
    trims_one_of_four fails "leading-row" with "lacks its leading row";
    looks_back_a_day fails "leading-row" with "though there is a row at 2020-03-05T23:50:00Z";
    leaves_out_end fails "edges" with "0 rows against 1";
    overflows fails "edges" with "cannot add a day to 9999";
    uses_the_clock fails "repeats" with "differs when repeated";
    shares_a_session fails "concurrency" with "differs when others run beside it";
    claims_unapplied_filter fails "pushdown" with "it claimed";
    mistranslates_lte fails "pushdown" with "is missing";
    ignores_direction fails "pushdown" with "DESC: it claimed the sort";
    skips_one_more fails "pushdown" with "Z SKIP ";
    limits_one_short fails "pushdown" with "Z LIMIT 1: ";
    limits_below_filter fails "pushdown" with "LIMIT 1: what Atlas ends up with differs";
    claims_limit_alone fails "pushdown" with "without all that comes before it";
    pages_through_history fails "cost" with "took 20 requests";
    downloads_history fails "cost" with "took 2097152 bytes over HTTP";
    hides_failure fails "source-failure" with "succeeded with 0 of its 40 rows";
    hides_empty_folder fails "source-failure" with "succeeded with 0 of its 40 rows";
    hides_failed_describe fails "source-failure" with "describe succeeded with 0 of its 1 bindings";
    hides_second_page fails "source-failure" with "when request 2 of its 2 failed, the call for 2020-03-01T00:00:00Z";
    hides_second_page_of_catalog fails "source-failure" with "request 2 of its 2 failed, describe succeeded with 0";
    denies_path_on_failure fails "source-failure" with "answered with not-served";
    panics_on_failure fails "source-failure" with "(cause: plugin)";
    ignores_lost_stream fails "source-failure" with "http.source was failing, a feed was interrupted";
    subscribes_once fails "live" with "already subscribed";
    ignores_unsubscribe fails "live" with "subscription 1, which had ended";
    emits_other_kind fails "live" with "\"Value\" holds bool cells";
}

#[tokio::test]
async fn hides_failed_statement() {
    let Some(server) = crate::sql::server("") else { return };
    let lab = Lab::new("hides-failed-statement").await.needing("sql.db.reason = ''", "grants.sql.db.url.file = 'dsn'");
    lab.plant.write("dsn", server.url());
    finds_in(&lab, "source-failure", "while sql.db was failing").await;
}

#[tokio::test]
async fn hides_failed_archive() {
    let grant = "grants.archive.store.archive = 'values'\n[archives.values]\nkind = 'raw'\ncolumns.Value = 'double'";
    let lab = Lab::new("hides-failed-archive").await.needing("archive.store.reason = ''", grant);
    finds_in(&lab, "source-failure", "while archive.store was failing").await;
}

#[tokio::test]
async fn ignores_lost_broker() {
    // It accepts, and never answers.
    let broker = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let grant = format!("grants.mqtt.broker = {{ url = 'mqtt://{}', topics = ['#'] }}", broker.local_addr().unwrap());
    let lab = Lab::new("ignores-lost-broker").await.needing("mqtt.broker = { reason = '', topics = ['#'] }", &grant);
    finds_in(&lab, "source-failure", "mqtt.broker was failing, a feed was interrupted").await;
}

#[tokio::test]
async fn ignores_lost_plc() {
    // It accepts, and never answers.
    let plc = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let grant = format!("grants.opcua.plc = {{ url = 'opc.tcp://{}', security = 'none' }}", plc.local_addr().unwrap());
    let lab = Lab::new("ignores-lost-plc").await.needing("opcua.plc.reason = ''", &grant);
    finds_in(&lab, "source-failure", "opcua.plc was failing, a feed was interrupted").await;
}

#[tokio::test]
async fn rows_that_miss_their_windows_by_hours_cast_suspicion_on_the_zone() {
    let message = async |flaw| {
        let found = report(&Lab::new(flaw).await.check(&["--only", "edges", "--format", "json"]).await, 1);
        failure(&found)["message"].as_str().unwrap().to_owned()
    };
    assert!(message("asks-in-local-time").await.ends_with("rows miss their windows by 5 h, so suspect the time zone"));
    assert!(!message("leaves-out-end").await.contains("zone"));
}

#[tokio::test]
async fn only_a_known_value_shows_that_all_times_are_off_alike() {
    let lab = Lab::new("lives-in-another-zone").await;
    finds_in(&lab, "known-values", "but has it at 2020-03-01T05:10:00Z, 5 h late; suspect the time zone").await;

    let lab = Lab::new("").await;
    for (known, expected) in [
        (
            "path = 'lab/level'\nvalue = 70",
            "lacks Value = 70 at 2020-03-01T00:10:00Z; it gave (2020-03-01T00:10:00Z, 7, 192)",
        ),
        ("path = 'flow'\nvalue = 7", "flow has a known value, but is not served"),
        ("path = 'level'\ncolumns.Level = 7", "has no column \"Level\""),
    ] {
        lab.plant.write("known-values.toml", format!("[[known]]\ntime = '2020-03-01T00:10Z'\n{known}"));
        finds_in(&lab, "known-values", expected).await;
    }
    lab.plant.write("known-values.toml", "[[known]]\npath = 'level'\ntime = 2020-03-01T00:10:00\nvalue = 7");
    let refused = lab.check(&[]).await;
    assert!(refused.exited(2).is_empty() && refused.stderr.contains("needs its offset from UTC"), "{refused:?}");
}

#[tokio::test]
async fn a_large_catalog_says_how_much_of_it_is_left_out() {
    let found = report(&Lab::new("has-many-paths").await.check(&["--only", "times", "--format", "json"]).await, 0);
    let notes = found["notes"].as_array().unwrap();
    assert_eq!(notes.len(), 25, "{notes:#?}");
    assert!(notes[24].as_str().unwrap().starts_with("477 of the catalog's 501 paths and templates are left out"));
}

#[tokio::test]
async fn a_trap_in_the_first_describe_has_the_authors_function_in_its_backtrace() {
    let lab = Lab::new("panics-in-describe").await;
    for command in [&["check", "lab"][..], &["validate"], &["paths"], &["query", "lab/level"]] {
        let finished = lab.plant.bulkhead(command).await;
        let said = format!("{}{}", finished.exited(1), finished.stderr);
        assert!(
            said.lines()
                .any(|line| line.contains("in <bulkhead_guest_flawed::Flawed as") && line.ends_with("::describe")),
            "{said}"
        );
    }
}

#[tokio::test]
async fn the_operator_overrides_the_poll_interval_that_a_plugin_suggests() {
    for (flaw, key, seconds) in [("", "", 1), ("polls-slowly", "", 600), ("polls-slowly", "poll_interval = '3s'", 3)] {
        let lab = Lab::new(flaw).await.needing("files.more = { reason = '', optional = true }", key);
        let host = lab.plant.host().await;
        assert_eq!(host.services()[0].1.poll_interval().as_secs(), seconds);
    }
}

#[tokio::test]
async fn reads_one_page() {
    finds("reads-one-page", "slices", "500 rows against 720").await;
}

#[tokio::test]
async fn unsteady_columns() {
    let lab = Lab::new("unsteady-columns").await;
    let found = report(&lab.check(&["--only", "headers", "--format", "json"]).await, 1);
    assert!(failure(&found)["message"].as_str().unwrap().contains("the probe gave the columns"), "{found:#}");
}

#[tokio::test]
async fn parses_history() {
    // Each call takes a second, and the bounds spare it the search.
    let options = ["--only", "cost", "--from", "2020-03-01", "--to", "2020-03-06", "--format", "json"];
    let found = report(&Lab::new("parses-history").await.check(&options).await, 1);
    assert!(failure(&found)["message"].as_str().unwrap().contains("at best"), "{found:#}");
}

#[tokio::test]
async fn without_a_flaw_it_passes_every_check() {
    let sound = report(&Lab::new("").await.check(&["--format", "json"]).await, 0);
    assert_eq!(checks(&sound, "passed").len(), bulkhead_check::Check::ALL.len());
}

#[tokio::test]
async fn a_flaw_fails_no_check_but_its_own() {
    let found = report(&Lab::new("trims-exactly").await.check(&["--format", "json"]).await, 1);
    assert_eq!((checks(&found, "failed"), checks(&found, "no-data")), (vec!["leading-row"], vec![]));
}

#[tokio::test]
async fn a_check_without_data_does_not_pass() {
    for (flaw, passing) in [("declares-nothing", &[][..]), ("has-no-rows", &["catalog"])] {
        let found = report(&Lab::new(flaw).await.check(&["--format", "json"]).await, 1);
        assert_eq!(checks(&found, "passed"), passing, "{flaw}");
        assert_eq!(checks(&found, "failed"), ["known-values"], "{flaw}");
    }
    let options = ["--only", "live", "--wait", "100ms", "--format", "json"];
    assert_eq!(checks(&report(&Lab::new("emits-nothing").await.check(&options).await, 1), "no-data"), ["live"]);
}
