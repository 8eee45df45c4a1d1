use bulkhead_sdk::model::Field;
use bulkhead_sdk::mqtt::{Message, Origin};
use bulkhead_sdk::{prelude::*, testing::Harness};

use crate::Mqtt;

const ARRIVAL: &str = "2026-03-01T12:00:00Z";

fn harness_with(settings: &str, further: &[(&str, Kind)]) -> Harness<Mqtt> {
    let mut schema = Schema::series(Kind::Double);
    schema.fields.extend(further.iter().map(|&(name, kind)| Field::new(name, kind)));
    let mut harness = Harness::new(settings).with_archive("store", schema);
    harness.set_time(ARRIVAL.parse().unwrap());
    harness.describe().unwrap();
    harness
}

fn harness(settings: &str) -> Harness<Mqtt> {
    harness_with(settings, &[])
}

fn message(payload: impl Into<Vec<u8>>, origin: Origin) -> Message {
    Message { topic: "a".into(), payload: Some(payload.into()), received: ARRIVAL.parse().unwrap(), origin }
}

/// Every row in the archive, as text. Most payloads here are dated 2024-03-14.
fn stored(harness: &mut Harness<Mqtt>) -> String {
    let mut lines = Vec::new();
    for binding in harness.describe().unwrap().bindings.into_iter().skip(1) {
        let rows = harness.get_range(binding.path.as_str(), Window::ALL).unwrap();
        let cells = |row| Vec::from_iter(rows.row(row).map(|cell| cell.to_string())).join(" ");
        lines.extend((0..rows.len()).map(|row| format!("{} {}", binding.path.as_str(), cells(row))));
    }
    lines.join("; ").replace(ARRIVAL, "now").replace("2024-03-14T", "").replace(":00Z", "")
}

/// The rows and the reports that one message leaves.
fn outcome(mut harness: Harness<Mqtt>, payload: impl Into<Vec<u8>>) -> (String, String) {
    harness.publish([message(payload, Origin::Live)]).unwrap();
    let reports = harness.take_reports().into_iter();
    let reports = reports.map(|report| format!("{} lost {}: {}", report.subject, report.dropped, report.problem));
    (stored(&mut harness), Vec::from_iter(reports).join("\n"))
}

#[track_caller]
fn assert_reads(settings: &str, cases: &[(&str, &str)]) {
    for (payload, rows) in cases {
        assert_eq!(outcome(harness(settings), *payload), (rows.to_string(), String::new()), "{payload}");
    }
}

#[test]
fn plain_payloads_and_objects_become_rows() {
    assert_reads(
        "{}",
        &[
            (" 21.5\n", "a now 21.5 192"),
            ("21,5\0", "a now 21.5 192"),
            ("TRUE", "a now 1 192"),
            ("null", "a now null 0"),
            ("", ""),
            (r#"{ "unit": "°C", "in": 1, "out": { "top": 2 } }"#, "a/in now 1 192; a/out/top now 2 192"),
            (r#"{ "value": 317.5, "rate": 0.25, "unit": "m3", "id": 7 }"#, "a now 317.5 192; a/rate now 0.25 192"),
            (r#"{ "v": 230, "t": 21.5, "q": 12 }"#, "a/q now 12 192; a/t now 21.5 192; a/v now 230 192"),
            (r#"{ "v": 230, "t": 1710403200, "q": 24 }"#, "a 08:00 230 24"),
            (r#"{ "v": 230, "q": false, "seq": 3 }"#, "a now 230 0; a/seq now 3 0"),
            ("[4, 5]", "a/0 now 4 192; a/1 now 5 192"),
        ],
    );
}

#[test]
fn firmwares_liberties_with_json_are_taken_as_meant() {
    assert_reads(
        "{}",
        &[
            ("{ \"value\": 4.5 }\0left over", "a now 4.5 192"),
            (
                r#"{ "nan": nan, "b": -Infinity, "c": 1e999, "d": 2, "unit": "\" inf" }"#,
                "a/b now null 0; a/c now null 0; a/d now 2 192; a/nan now null 0",
            ),
            (r#"{ "value": "NaN", "quality": "good" }"#, "a now null 0"),
            ("{\"value\": 1, \"ts\": 1710403200}\n{\"value\": 2}", "a 08:00 1 192; a now 2 192"),
        ],
    );
    assert_eq!(outcome(harness("{}"), *b"{ \"value\": 3, \"unit\": \"\xb0C\" }").0, "a now 3 192");
}

#[test]
fn times_are_read_in_any_unit_and_under_the_usual_names() {
    for time in [
        r#""timestamp": "1710403200""#,
        r#""timestamp": 1710403200000000"#,
        r#""TIMESTAMP": "1710403200000000000""#,
        r#""Time": "2024-03-14T09:00:00+01:00""#,
        r#""ts": 1.7104032e12"#,
        r#""header": { "time": 1710403200 }"#,
        r#""date": "14.03.2024", "time": "08:00:00""#,
        r#""SourceTimestamp": "2024-03-14T08:00:00Z", "ServerTimestamp": "2024-03-14T08:00:05Z""#,
    ] {
        assert_reads("{}", &[(&format!("{{ {time}, \"Power\": 4.5 }}"), "a/Power 08:00 4.5 192")]);
    }
    let local = r#"{ "timestamp": "2024-07-14T10:00:00", "value": 4.5 }"#;
    assert_reads(r#"{ "timezone": "Europe/Berlin" }"#, &[(local, "a 2024-07-14T08:00 4.5 192")]);
    assert_reads(r#"{ "time_property": "" }"#, &[(local, "a now 4.5 192")]);
}

#[test]
fn qualities_are_numbers_words_truth_values_or_status_codes() {
    for (quality, expected) in [
        (r#""quality": true"#, 192),
        (r#""Quality": "uncertain""#, 64),
        (r#""quality": "24""#, 24),
        (r#""q": false"#, 0),
        (r#""status": "BadSensorFailure""#, 0),
        (r#""StatusCode": 0"#, 192),
        (r#""StatusCode": { "Code": 1083179008 }"#, 64),
    ] {
        assert_reads("{}", &[(&format!("{{ \"value\": 4, {quality} }}"), &format!("a now 4 {expected}"))]);
    }
    assert_reads(r#"{ "qualities": { "1": 192 } }"#, &[(r#"{ "value": 4, "quality": 1 }"#, "a now 4 192")]);
}

#[test]
fn a_list_names_its_series_or_is_a_run_of_samples() {
    assert_reads(
        "{}",
        &[
            (
                r#"{ "timestamp": 1710403500000, "values": [
                { "id": "Oven.Temp", "v": 181.5, "q": true, "t": 1710403200000 },
                { "id": "Oven.Fan", "v": 0, "q": false, "t": 1710403260000 }] }"#,
                "a/Oven.Fan 08:01 0 0; a/Oven.Temp 08:00 181.5 192",
            ),
            (r#"{ "readings": [{ "name": "inlet", "value": 40.5 }] }"#, "a/inlet now 40.5 192"),
            (
                r#"{ "pumps": [{ "id": 1, "flow": 3 }, { "id": 2, "flow": 4 }] }"#,
                "a/pumps/1/flow now 3 192; a/pumps/2/flow now 4 192",
            ),
            (
                r#"[{ "messstelle": "zu", "value": 1 }, { "messstelle": "ab", "value": 2 }]"#,
                "a/ab now 2 192; a/zu now 1 192",
            ),
            (r#"[{ "value": 1, "timestamp": 1710403200 }, { "value": 2 }]"#, "a 08:00 1 192; a now 2 192"),
            (
                r#"[{ "bn": "pump:", "bt": 1710403200, "n": "flow", "u": "l/s", "v": 3 }, { "n": "on", "t": 60, "vb": true }]"#,
                "a/pump:flow 08:00 3 192; a/pump:on 08:01 1 192",
            ),
        ],
    );
}

#[test]
fn settings_name_the_properties() {
    let settings =
        r#"{ "time_property": "at", "name_property": "wo", "properties": { "Value": "x" }, "ignore": ["mode"] }"#;
    assert_reads(settings, &[(r#"{ "at": 1710403200, "wo": "roof", "x": 7, "mode": "auto" }"#, "a/roof 08:00 7 192")]);
    let harness = harness_with("{}", &[("Text", Kind::String), ("Batch", Kind::Long)]);
    let (rows, _) = outcome(harness, r#"{ "batch": 12, "state": "running" }"#);
    assert_eq!(rows, "a/state now null 192 running 12");
}

#[test]
fn what_is_dropped_or_doubted_is_reported_with_its_topic_and_the_fix() {
    let many = format!("{:?}", [0; 1001]);
    for (payload, rows, start, fix) in [
        ("{ \"value\": ", "", "a lost 1", "malformed JSON"),
        ("\u{8}\u{1}", "", "a lost 1", "builtin:sparkplug"),
        (r#"{ "state": "running", "rpm": 3 }"#, "a/rpm now 3 192", "a/state lost 1", "named Text"),
        (r#"{ "value": 1, "timestamp": "soon" }"#, "", "a lost 1", "`time_format`"),
        (r#"{ "value": 1, "timestamp": "03/04/2024 08:00" }"#, "", "a lost 1", "`date_order`"),
        ("1,234", "", "a lost 1", "`decimal`"),
        (&many, "", "a lost 1001", "`max_values`"),
        (r#"[{ "value": 1 }, { "value": 2 }]"#, "a now 2 192", "a lost 1", "`name_property`"),
        (r#"{ "value": 1, "zeit": "2024-03-14 08:00" }"#, "a now 1 192", "a lost 0", "`zeit` looks like a time"),
        (r#"{ "value": 1, "logged_at": 1710403200 }"#, "a now 1 192", "a lost 0", "`time_property`"),
        (r#"{ "value": 1, "time": "2026-03-01 07:00" }"#, "a 2026-03-01T07:00 1 192", "a lost 0", "`timezone`"),
        (r#"{ "value": 1, "timestamp": 60 }"#, "a 1970-01-01T00:01 1 192", "a lost 0", "never set"),
        (r#"{ "value": 1, "quality": "fair" }"#, "a now 1 64", "a lost 0", "`qualities`"),
        (
            r#"[{ "id": 1, "value": 1, "ts": 1710403200 }, { "id": 2, "value": 2, "ts": 1710403260 }]"#,
            "a 08:00 1 192; a 08:01 2 192",
            "a lost 0",
            "differ in `id`",
        ),
    ] {
        let (stored, report) = outcome(harness("{}"), payload);
        assert_eq!(stored, rows, "{payload}");
        assert!(report.starts_with(start) && report.contains(fix) && !report.contains('\n'), "{payload}: {report}");
    }
}

#[test]
fn sensors_that_share_a_topic_are_noticed() {
    let mut harness = harness("{}");
    let from = |sensor| message(format!(r#"{{ "sensor": "{sensor}", "value": 1 }}"#), Origin::Live);
    harness.publish([from("inlet"), from("inlet")]).unwrap();
    assert_eq!(harness.take_reports(), []);
    harness.publish([from("outlet")]).unwrap();
    assert!(harness.take_reports()[0].problem.contains("differ in `sensor`"));
}

#[test]
fn only_a_value_without_a_time_is_uncertain_for_having_waited() {
    for origin in [Origin::Queued, Origin::Retained] {
        let mut harness = harness("{}");
        harness.publish([message(r#"{ "x": 1, "y": { "value": 2, "ts": 1710403200 } }"#, origin)]).unwrap();
        assert_eq!(stored(&mut harness), "a/x now 1 64; a/y 08:00 2 192");
    }
}

#[test]
fn a_batch_that_comes_again_is_counted_and_stored_once() {
    let mut harness = harness("{}");
    harness.fail_commits("store", Some("full"));
    assert!(harness.publish([message("1", Origin::Live), message("{", Origin::Live)]).is_err());
    harness.fail_commits("store", None);
    harness.publish([]).unwrap();
    assert_eq!((stored(&mut harness).as_str(), harness.take_reports().len()), ("a now 1 192", 1));
}

#[test]
fn a_session_counts_as_lost_only_if_there_was_one() {
    let mut harness = harness("{}");
    for (is_resumed, reports) in [(false, 0), (true, 0), (false, 1)] {
        harness.restart();
        harness.connect(is_resumed).unwrap();
        assert_eq!(harness.take_reports().len(), reports);
    }
}

#[test]
fn a_unit_and_a_description_beside_a_value_label_its_series() {
    let mut harness = harness("{}");
    let payloads =
        [r#"{"value": 1, "unit": "°C", "description": "Inlet"}"#, r#"[{"bn": "p", "bu": "bar", "n": "1", "v": 2}]"#];
    harness.publish(payloads.map(|payload| message(payload, Origin::Live))).unwrap();
    harness.restart();
    harness.describe().unwrap();
    assert_eq!([harness.label("a"), harness.label("a/p1")], [(Some("°C"), Some("Inlet")), (Some("bar"), None)]);
}
