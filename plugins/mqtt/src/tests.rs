use bulkhead_sdk::model::Field;
use bulkhead_sdk::{prelude::*, testing::Harness};

use crate::Mqtt;

const ARRIVAL: &str = "2026-03-01T12:00:00Z";

fn harness(settings: &str, with_text: bool) -> Harness<Mqtt> {
    let mut schema = Schema::series(Kind::Double);
    schema.fields.extend(with_text.then(|| Field::new("Text", Kind::String)));
    let mut harness = Harness::new(settings).with_archive("store", schema);
    harness.set_time(ARRIVAL.parse().unwrap());
    harness.describe().unwrap();
    harness
}

fn publish(harness: &mut Harness<Mqtt>, payload: impl Into<Vec<u8>>) {
    harness.deliver(&Event::Message { topic: "a/b".into(), payload: payload.into() }).unwrap();
}

/// Every row that one message leaves in the archive, as text.
fn stored(mut harness: Harness<Mqtt>, payload: impl Into<Vec<u8>>) -> String {
    publish(&mut harness, payload);
    let mut lines = Vec::new();
    for binding in harness.describe().unwrap().bindings.into_iter().skip(1) {
        let rows = harness.get_range(binding.path.as_str(), Window::ALL).unwrap();
        let cells = |row| Vec::from_iter(rows.row(row).map(|cell| cell.to_string())).join(" ");
        lines.extend((0..rows.len()).map(|row| format!("{} {}", binding.path.as_str(), cells(row))));
    }
    lines.join("; ").replace(ARRIVAL, "now")
}

#[test]
fn plain_and_json_payloads_become_rows() {
    for (payload, rows) in [
        (" 21.5\n", "a/b now 21.5 192"),
        ("TRUE", "a/b now 1 192"),
        ("null", "a/b now null 0"),
        (r#"{ "VALUE": "3", "quality": 64, "timestamp": 1e9 }"#, "a/b 2001-09-09T01:46:40Z 3 64"),
        (r#"{ "value": 3, "quality": "Bad" }"#, "a/b now 3 0"),
        (r#"{ "unit": "°C", "in": 1, "out": { "top": 2 } }"#, "a/b/in now 1 192; a/b/out/top now 2 192"),
        (
            r#"[{ "value": 1, "timestamp": "2026-01-01T01:00+01:00" }, { "value": 2 }]"#,
            "a/b 2026-01-01T00:00:00Z 1 192; a/b now 2 192",
        ),
    ] {
        assert_eq!(stored(harness("{}", false), payload), rows, "{payload}");
    }
}

#[test]
fn a_message_that_can_never_be_used_is_acknowledged_and_stores_nothing() {
    for payload in [&b""[..], b"\xff", b"{ \"value\": ", b"running", br#"{ "value": 1, "timestamp": "soon" }"#] {
        assert_eq!(stored(harness("{}", false), payload), "");
    }
    assert_eq!(stored(harness("{}", true), "running"), "a/b now null 192 running");
}

#[test]
fn properties_can_have_other_names() {
    let settings = r#"{ "time_property": "t", "properties": { "Value": "v" } }"#;
    assert_eq!(stored(harness(settings, false), r#"{ "t": 0, "v": 7 }"#), "a/b 1970-01-01T00:00:00Z 7 192");
}

#[test]
fn only_the_newest_value_is_live_and_an_outage_faults_it() {
    let mut harness = harness("{}", false);
    harness.subscribe("a/b").unwrap();
    publish(&mut harness, "1");
    publish(&mut harness, r#"{ "value": 2, "timestamp": 0 }"#);
    assert!(harness.deliver(&Event::Interrupted("gone".into())).is_err());
    let emitted = Vec::from_iter(harness.take_emitted().into_iter().map(|(_, rows)| rows));
    assert_eq!(emitted, [Ok(Layout::SERIES.table([(ARRIVAL.parse().unwrap(), 1.0, GOOD)])), Err("gone".into())]);

    assert_eq!(harness.subscribe("a/b"), Err(Error::source("gone")));
    harness.deliver(&Event::Connected).unwrap();
    assert!(harness.subscribe("a/b").is_ok());
}
