use std::io::Write;

use bulkhead_sdk::model::Value;
use bulkhead_sdk::mqtt::{Message, Origin};
use bulkhead_sdk::{prelude::*, testing::Harness};
use flate2::{Compression, write::ZlibEncoder};
use prost::{Message as _, bytes::Bytes};

use crate::Sparkplug;
use crate::payload::{Field, Metric, Payload, PropertySet, PropertyValue, Template};
use crate::value::datatype::*;

/// Times here are seconds after this.
const START: i64 = 1_772_366_400;

/// The node `G/N`, whose clock and the host's go on a second with each message.
struct Plant {
    harness: Harness<Sparkplug>,
    second: i64,
    seq: u64,
}

fn milliseconds(second: i64) -> Option<u64> {
    Some((START + second) as u64 * 1000)
}

fn encoded(metrics: impl IntoIterator<Item = Metric>) -> Vec<Bytes> {
    metrics.into_iter().map(|metric| metric.encode_to_vec().into()).collect()
}

fn named(name: &str, alias: u64, datatype: u32, value: Field) -> Metric {
    Metric { name: name.into(), datatype, ..aliased(alias, value) }
}

fn aliased(alias: u64, value: Field) -> Metric {
    Metric { alias: Some(alias), value: Some(value), ..Metric::default() }
}

fn bd_seq(number: u64) -> Metric {
    Metric { alias: None, ..named("bdSeq", 0, UINT64, Field::Long(number)) }
}

fn template(members: impl IntoIterator<Item = Metric>, is_definition: bool) -> Field {
    Field::Template(Template { metrics: encoded(members), is_definition }.encode_to_vec().into())
}

fn lines(rows: &Table) -> impl Iterator<Item = String> {
    let cell = |cell| match cell {
        Value::DateTime(time) => format!("@{}", time.unix_seconds() - START),
        other => other.to_string(),
    };
    (0..rows.len()).map(move |row| Vec::from_iter(rows.row(row).map(cell)).join(" "))
}

impl Plant {
    fn new() -> Self {
        let mut harness = Harness::new("{}").with_archive("store", Schema::series(Kind::Double));
        harness.describe().unwrap();
        Self { harness, second: 0, seq: 0 }
    }

    /// Born at 1, with `T` under the alias 0, and at 2 its device `D` with `P` under the alias 1.
    fn born() -> Self {
        let mut plant = Self::new();
        plant.send("NBIRTH/N", [bd_seq(7), named("T", 0, INT16, Field::Int(20))]);
        plant.send("DBIRTH/N/D", [named("P", 1, DOUBLE, Field::Double(1.5))]);
        plant
    }

    fn send(&mut self, topic: &str, metrics: impl IntoIterator<Item = Metric>) {
        self.seq = if topic.starts_with("NBIRTH") { 0 } else { self.seq + 1 };
        let timestamp = milliseconds(self.second + 1);
        let payload = Payload { timestamp, metrics: encoded(metrics), seq: Some(self.seq), ..Payload::default() };
        self.send_bytes(topic, Some(payload.encode_to_vec()), Origin::Live);
    }

    fn send_bytes(&mut self, topic: &str, payload: Option<Vec<u8>>, origin: Origin) {
        self.second += 1;
        let received = Ticks::from_unix_seconds(START + self.second);
        self.harness.set_time(received);
        self.harness.publish([Message { topic: format!("spBv1.0/G/{topic}"), payload, received, origin }]).unwrap();
    }

    fn history(&mut self, series: &str) -> String {
        Vec::from_iter(lines(&self.harness.get_range(&format!("G/N/{series}"), Window::ALL).unwrap())).join("; ")
    }

    fn series(&mut self) -> Vec<String> {
        self.harness.describe().unwrap().bindings.iter().skip(1).map(|binding| binding.path.as_str().into()).collect()
    }

    fn emitted(&mut self) -> String {
        let tables = Vec::from_iter(self.harness.take_emitted().into_iter().filter_map(|(_, rows)| rows.ok()));
        Vec::from_iter(tables.iter().flat_map(lines)).join("; ")
    }

    fn reports(&mut self) -> String {
        let reports = self.harness.take_reports().into_iter();
        Vec::from_iter(reports.map(|report| format!("{} lost {}: {}", report.subject, report.dropped, report.problem)))
            .join("\n")
    }
}

#[test]
fn a_birth_gives_aliases_their_names_and_types() {
    let mut plant = Plant::born();
    let at = |second, bits| Metric { timestamp: milliseconds(second), ..aliased(0, Field::Int(bits)) };
    plant.second = 10;
    plant.send("NDATA/N", [at(5, 65449), at(3, 1), at(4, 2)]);
    plant.send("DDATA/N/D", [Metric { is_null: true, ..aliased(1, Field::Double(0.0)) }]);
    plant.send("NCMD/N", [named("T", 0, INT16, Field::Int(99))]);
    assert_eq!(plant.series(), ["G/N/D/P", "G/N/T"]);
    assert_eq!(plant.history("T"), "@1 20 192; @3 1 192; @4 2 192; @5 -87 192");
    assert_eq!(plant.history("D/P"), "@2 1.5 192; @12 null 0");
    plant.harness.subscribe("G/N/T").unwrap();
    assert_eq!((plant.emitted().as_str(), plant.reports().as_str()), ("@5 -87 192", ""));
}

#[test]
fn a_death_ends_the_values_of_its_own_session_only() {
    let mut plant = Plant::born();
    plant.send("NDEATH/N", [bd_seq(6)]);
    assert_eq!(plant.history("T"), "@1 20 192");
    let will = Payload { timestamp: milliseconds(0), metrics: encoded([bd_seq(7)]), ..Payload::default() };
    plant.send_bytes("NDEATH/N", Some(will.encode_to_vec()), Origin::Live);
    assert_eq!(plant.history("T"), "@1 20 192; @4 null 0");
    assert_eq!(plant.history("D/P"), "@2 1.5 192; @4 null 0");

    let mut plant = Plant::born();
    plant.send("DDEATH/N/D", []);
    assert_eq!((plant.history("T").as_str(), plant.history("D/P").as_str()), ("@1 20 192", "@2 1.5 192; @3 null 0"));
    plant.send("NDEATH/N", []);
    assert_eq!(plant.history("T"), "@1 20 192; @4 null 0");
}

#[test]
fn a_new_birth_replaces_the_aliases_and_ends_what_it_lacks() {
    let mut plant = Plant::born();
    plant.send("NBIRTH/N", [named("U", 0, INT8, Field::Int(1))]);
    plant.send("NDATA/N", [aliased(0, Field::Int(255))]);
    assert_eq!(plant.history("U"), "@3 1 192; @4 -1 192");
    assert_eq!(plant.history("T"), "@1 20 192; @2 null 0");
}

#[test]
fn a_value_that_is_older_than_a_death_holds_again_from_the_next_birth() {
    let mut plant = Plant::born();
    plant.send("NDEATH/N", []);
    plant.send("NBIRTH/N", [Metric { timestamp: milliseconds(1), ..named("T", 0, INT16, Field::Int(20)) }]);
    assert_eq!(plant.history("T"), "@1 20 192; @3 null 0; @4 20 192");
}

#[test]
fn data_without_its_birth_is_counted_and_only_what_it_names_is_kept() {
    let mut plant = Plant::new();
    let untyped = named("I", 2, UNKNOWN, Field::Int(65449));
    plant.send("NDATA/N", [aliased(0, Field::Double(1.0)), untyped, named("F", 3, UNKNOWN, Field::Float(2.5))]);
    assert_eq!(plant.series(), ["G/N/F"]);
    let report = plant.reports();
    assert!(report.starts_with("spBv1.0/G/NDATA/N lost 2: its birth was missed") && report.contains("rebirth = true"));
}

#[test]
fn a_gap_is_reported_and_one_that_may_hide_a_birth_voids_the_aliases() {
    let mut plant = Plant::born();
    plant.harness = plant.harness.with_rebirths();
    plant.seq += 3;
    plant.send("NDATA/N", [aliased(0, Field::Int(21))]);
    assert!(plant.reports().contains("3 messages were lost"));
    assert_eq!(plant.harness.take_rebirths(), ["G/N"]);

    plant.seq = 0;
    plant.send("NDATA/N", [aliased(0, Field::Int(22))]);
    assert!(plant.reports().contains("lost 1: its birth was missed"));
    assert_eq!(plant.history("T"), "@1 20 192; @3 21 192");
}

#[test]
fn a_lost_broker_and_a_restart_both_make_values_stale_and_aliases_void() {
    let mut plant = Plant::born();
    plant.harness.set_time(Ticks::from_unix_seconds(START + 3));
    assert!(plant.harness.deliver(&Event::Interrupted("gone".into())).is_err());
    plant.send("NDATA/N", [aliased(0, Field::Int(21))]);
    assert_eq!(plant.history("T"), "@1 20 192; @3 null 0");

    let mut plant = Plant::born();
    let add_foreign = |sparkplug: &mut Sparkplug| {
        sparkplug.recorder.add("G/Other/T", bulkhead_sdk::recorder::Reading::new(Ticks::UNIX_EPOCH, 1, GOOD));
        sparkplug.recorder.commit()
    };
    plant.harness.live(add_foreign).unwrap();
    plant.harness.restart();
    plant.second = 100;
    plant.send("NDATA/N", [aliased(0, Field::Int(21))]);
    assert_eq!(plant.history("T"), "@1 20 192; @2 null 0");
    assert_eq!(plant.history("D/P"), "@2 1.5 192; @2 null 0");
    assert_eq!(plant.harness.get_range("G/Other/T", Window::ALL).unwrap().len(), 1);
}

#[test]
fn historical_values_are_only_stored_and_transient_ones_only_live() {
    let mut plant = Plant::born();
    plant.send("NDATA/N", [Metric { is_historical: true, ..aliased(0, Field::Int(21)) }]);
    plant.harness.subscribe("G/N/T").unwrap();
    plant.send("NDATA/N", [Metric { is_transient: true, ..aliased(0, Field::Int(22)) }]);
    assert_eq!(plant.history("T"), "@1 20 192; @3 21 192");
    assert_eq!(plant.emitted(), "@1 20 192; @4 22 192");
}

#[test]
fn the_quality_500_is_bad() {
    let mut plant = Plant::born();
    for quality in [500, 192, 0] {
        let value = PropertyValue { int_value: Some(quality), ..PropertyValue::default() };
        let set = PropertySet { keys: vec!["Quality".into()], values: vec![value.encode_to_vec().into()] };
        plant.send("NDATA/N", [Metric { properties: set.encode_to_vec().into(), ..aliased(0, Field::Int(1)) }]);
    }
    assert_eq!(plant.history("T"), "@1 20 192; @3 1 0; @4 1 192; @5 1 0");
}

#[test]
fn templates_and_arrays_give_a_series_for_each_part() {
    let mut plant = Plant::new();
    let member = |name, datatype, bits| Metric { alias: None, ..named(name, 0, datatype, Field::Int(bits)) };
    let motor = |is_definition| template([member("rpm", INT16, 5), member("amps", INT16, 6)], is_definition);
    let array = |bytes: &'static [u8]| Field::Bytes(bytes.into());
    let definition = named("Motor", 1, TEMPLATE, motor(true));
    plant.send(
        "NBIRTH/N",
        [definition, named("M1", 2, TEMPLATE, motor(false)), named("A", 3, INT8_ARRAY, array(&[1, 2]))],
    );
    plant.send("NDATA/N", [aliased(2, template([member("rpm", UNKNOWN, 65535)], false)), aliased(3, array(&[255]))]);
    assert_eq!(plant.series(), ["G/N/A/0", "G/N/A/1", "G/N/M1/amps", "G/N/M1/rpm"]);
    assert_eq!(
        (plant.history("M1/rpm").as_str(), plant.history("M1/amps").as_str()),
        ("@1 5 192; @2 -1 192", "@1 6 192")
    );
    assert_eq!(
        (plant.history("A/0").as_str(), plant.history("A/1").as_str()),
        ("@1 1 192; @2 -1 192", "@1 2 192; @2 null 0")
    );
}

#[test]
fn a_malformed_or_oversized_payload_costs_only_itself() {
    let compressed = |bytes: &[u8]| {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(bytes).unwrap();
        let body = encoder.finish().unwrap().into();
        Payload { uuid: "SPBV1.0_COMPRESSED".into(), body, ..Payload::default() }.encode_to_vec()
    };
    let nest = |inner, _| named("x", 9, TEMPLATE, template([inner], false));
    let deep = Payload { metrics: encoded([(0..50).fold(Metric::default(), nest)]), ..Payload::default() };
    for (payload, problem) in [
        (b"{ \"value\": 1 }".to_vec(), "not Sparkplug B"),
        (compressed(&vec![0; 5 << 20]), "inflates to over 4 MiB"),
        (compressed(&[0x12, 0].repeat(200_000)), "too many metrics"),
        (deep.encode_to_vec(), "too deeply"),
    ] {
        let mut plant = Plant::born();
        plant.send_bytes("NDATA/N", Some(payload), Origin::Live);
        assert!(plant.reports().contains(problem), "{problem}");
        let good = Payload { metrics: encoded([aliased(0, Field::Int(21))]), ..Payload::default() };
        plant.send_bytes("NDATA/N", Some(compressed(&good.encode_to_vec())), Origin::Live);
        assert_eq!(plant.history("T"), "@1 20 192; @4 21 192");
    }
}

#[test]
fn a_birth_that_was_too_large_voids_the_last_ones_aliases() {
    let mut plant = Plant::born();
    plant.send_bytes("NBIRTH/N", None, Origin::Live);
    plant.send("NDATA/N", [aliased(0, Field::Int(21))]);
    assert_eq!(plant.history("T"), "@1 20 192; @3 null 0");
}

#[test]
fn a_retained_birth_explains_aliases_and_is_never_dated_by_its_arrival() {
    let mut plant = Plant::new();
    let birth = Payload { metrics: encoded([named("T", 0, INT16, Field::Int(20))]), ..Payload::default() };
    plant.send_bytes("NBIRTH/N", Some(birth.encode_to_vec()), Origin::Retained);
    plant.send("NDATA/N", [aliased(0, Field::Int(21))]);
    assert_eq!(plant.history("T"), "@2 21 192");
    assert!(plant.reports().contains("lost 1: it is retained"));
}

#[test]
fn a_birth_gives_each_metric_its_unit_and_description() {
    let text = |text: &str| {
        PropertyValue { string_value: Some(text.into()), ..PropertyValue::default() }.encode_to_vec().into()
    };
    let properties =
        PropertySet { keys: vec!["engUnit".into(), "Documentation".into()], values: vec![text("kW"), text("Drive")] };
    let mut plant = Plant::new();
    plant.send(
        "NBIRTH/N",
        [Metric { properties: properties.encode_to_vec().into(), ..named("P", 0, DOUBLE, Field::Double(1.5)) }],
    );
    plant.harness.describe().unwrap();
    assert_eq!(plant.harness.label("G/N/P"), (Some("kW"), Some("Drive")));
}
