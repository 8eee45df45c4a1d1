//! The lifecycle records, against the layouts in `docs/wire.md`.

use std::fmt::Debug;

use bulkhead_atlas::{
    Ack, Emit, EmitBatch, Handshake, HandshakeReply, Profile, Reconcile, Record, Status, SubscriptionStatus,
    Unsubscribe,
};
use bulkhead_model::{Applied, Binding, BindingPath, Column, Field, Kind, Pushdown, Schema, Table};

use crate::{enum_forms, pack};

#[track_caller]
fn assert_wire<T: Record + Debug + PartialEq>(record: T, bytes: Vec<u8>) {
    let profile = Profile::default();
    assert_eq!(profile.encode(&record), bytes);
    assert_eq!(profile.decode(&bytes), Ok(record));
}

#[test]
fn the_small_records_have_their_layouts() {
    assert_wire(Handshake { host_id: "h".into(), version: "0.1".into(), protocol_version: 1 }, pack!(["h", "0.1", 1]));
    assert_wire(HandshakeReply { accepted: false, reason: Some("old".into()) }, pack!([false, "old"]));
    assert_wire(Unsubscribe { id: "s1".into() }, pack!("s1"));
    assert_wire(
        SubscriptionStatus { id: "s1".into(), status: Status::Faulted, message: None },
        pack!(["s1", "Faulted", null]),
    );
    assert_wire(Ack { status: Status::Active, residual: Pushdown::probe() }, pack!(["Active", [null, [], 0, 0]]));
    assert_eq!(Unsubscribe::RESULT, pack!(true));
}

#[test]
fn trailing_fields_may_be_missing_or_extra() {
    for bytes in [pack!([true]), pack!([true, null, { "new": [1] }])] {
        assert_eq!(Profile::default().decode(&bytes), Ok(HandshakeReply { accepted: true, reason: None }));
    }
}

#[test]
fn a_catalog_lists_paths_and_templates_apart() {
    let rowset = Schema { fields: vec![Field::new("Name", Kind::String)], time_axis: None };
    let trucks = Binding::new(BindingPath::Template("[Id]".parse().unwrap()), Schema::series(Kind::Long));
    let mut catalog = Reconcile::default();
    catalog.push("fleet/[Id]".into(), &trucks);
    catalog.push("fleet/all".into(), &Binding::new(BindingPath::Concrete("all".into()), rowset));
    let series = [("Timestamp", 0), ("Value", 3), ("Quality", 2)];
    assert_wire(catalog, pack!([[["fleet/all", null, [["Name", 5]]]], [["fleet/[Id]", "Timestamp", series]]]));
}

#[test]
fn an_ack_hands_back_the_requests_pushdown_in_either_enum_form() {
    let acks = [pack!(["Faulted", [null, [], 0, 0]]), pack!([2, [null, [], 0, 0]])];
    for ((profile, _), ack) in enum_forms().into_iter().zip(acks) {
        let argument = profile.encode_subscribe("s1", "p", &Pushdown::probe());
        assert_eq!(argument, pack!(["s1", "p", [null, [], 0, 0]]));
        let request = profile.decode_subscribe(&argument).unwrap();
        assert_eq!([&request.id, &request.path], ["s1", "p"]);
        assert_eq!(profile.encode_ack(&request, Status::Faulted, &Applied::default()), ack);
    }
}

#[test]
fn a_subscribe_that_does_not_fit_is_rejected() {
    let misfit = Profile::default().decode_subscribe(&pack!([17, "p", [null, [], 3, null]])).unwrap_err();
    assert_eq!(misfit.harmless_reply(), pack!(["Rejected", [null, [], 3, null]]));
}

#[test]
fn a_batch_knows_its_size_and_can_be_used_again() {
    let (profile, rows) = (Profile::default(), Table::new(vec![Column::new("V", vec![7])]).unwrap());
    assert_wire(Emit(vec![("s1".into(), rows.clone())]), pack!([["s1", [1, [[2, ["V", null, [7]]]]]]]));

    let mut batch = EmitBatch::new(&profile);
    for entries in [20, 0, 1] {
        for _ in 0..entries {
            let predicted = batch.size_with("s1", &rows);
            batch.push("s1", &rows);
            assert_eq!(batch.size(), predicted);
        }
        let expected = profile.encode(&Emit(vec![("s1".into(), rows.clone()); entries]));
        assert_eq!((batch.size(), batch.finish()), (expected.len(), expected));
    }
}
