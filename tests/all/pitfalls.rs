//! The fourteen mistakes that Atlas's documentation warns connector authors of, in its order.
//!
//! Three cannot be written at all, as a connector never sees a pushdown or builds a residual: looking for time fields
//! that do not exist (1), treating the residual as an enum (2), and leaving it null (3). The simulator faults any
//! query whose residual is nil, so every test that uses it also holds the host to the third.

use std::time::Duration;

use bulkhead_model::*;
use bulkhead_runtime::config::OnFailure;
use bulkhead_simulator::{Property, days_ending};
use futures::future::join_all;

use crate::containment::rogue;
use crate::contract::{call, series, service, unknown_predicate};
use crate::support::{Plant, between, time};

fn minute() -> Pushdown {
    between(time("2026-03-01T00:00:00Z"), time("2026-03-01T00:00:59Z"))
}

#[tokio::test(flavor = "multi_thread")]
async fn n04_columns_with_other_names_than_the_catalogs_never_reach_atlas() {
    let (_plant, rig) = rogue("").await;
    let fault = rig.failure("rogue/misnamed", &minute()).await;
    assert!(fault.message.contains(r#"["t", "v", "q"]"#), "{fault}");
}

#[tokio::test(flavor = "multi_thread")]
async fn n05_a_range_call_cannot_leave_anything_behind() {
    let (_plant, rig) = rogue("").await;
    assert!(rig.failure("rogue/write-index", &minute()).await.message.contains("only describe may write the index"));
    assert_eq!(rig.report("rogue").recent_denials[0].what.capability, "index");
}

#[tokio::test]
async fn n06_the_leading_row_is_kept() {
    let service =
        service(&series(&[]), Some("Timestamp"), OnFailure::Empty, |_| (series(&[1, 5, 12, 30]), Applied::default()));
    let (reply, _) = call(&service, &between(Ticks(10), Ticks(20))).await;
    assert_eq!(reply.rows.apply(&reply.residual), series(&[5, 12]));
}

#[tokio::test(flavor = "multi_thread")]
async fn n07_a_path_that_is_not_served_hands_the_whole_request_back() {
    let (_plant, rig) = rogue("").await;
    let request = Pushdown { limit: Some(3), ..minute() };
    for path in ["", "rogue", "nobody/here", "rogue/no/such/path", "rogue/absent", "rogue/typed/absent"] {
        let reply = rig.atlas.get_range(path, &request).await.unwrap();
        assert_eq!((reply.rows.columns(), &reply.residual), ([].as_slice(), &request), "{path}");
    }
    assert_eq!(rig.report("rogue").failures, 0);
}

#[tokio::test]
async fn n08_neq_and_unknown_predicates_stay_in_the_residual() {
    let kept = vec![Predicate::compare("Timestamp", Comparison::Neq, Ticks(12)), unknown_predicate()];
    let predicate = Predicate::all(between(Ticks(10), Ticks(20)).predicate.into_iter().chain(kept.clone()));
    let service = service(&series(&[]), Some("Timestamp"), OnFailure::Empty, |request| {
        assert_eq!((request.filters.len(), request.limit), (1, None));
        (series(&[12]), Applied::default())
    });
    let (reply, _) = call(&service, &Pushdown { predicate, limit: Some(1), ..Pushdown::default() }).await;
    assert_eq!(
        reply.residual,
        Pushdown { predicate: Some(Predicate::And(kept)), limit: Some(1), ..Pushdown::default() }
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn n09_a_probe_always_gets_columns() {
    let (_plant, rig) = rogue("").await;
    for (path, kind) in
        [("rogue/panic", Kind::Double), ("rogue/typed/bool", Kind::Bool), ("rogue/typed/down", Kind::Double)]
    {
        assert_eq!(rig.atlas.query().columns(path).await.unwrap(), Schema::series(kind).fields, "{path}");
    }
    assert_eq!(rig.read("rogue/typed/bool", &minute()).await.column("Value").unwrap().get(0), Value::Bool(true));
}

#[tokio::test(flavor = "multi_thread")]
async fn n10_a_failing_source_costs_its_own_series_and_not_the_query() {
    let (_plant, rig) = rogue("").await;
    let window = Window { start: time("2026-03-01T00:00:00Z"), end: time("2026-03-01T00:00:59Z") };
    let trend =
        rig.atlas.query().trend(&["rogue/source-down", "rogue/fine"].map(Property::bound), window).await.unwrap();
    assert_eq!(trend.series.iter().map(Table::len).collect::<Vec<_>>(), [0, 60]);
}

#[tokio::test]
async fn n11_a_limit_that_was_not_applied_cuts_nothing_short() {
    let service =
        service(&series(&[]), Some("Timestamp"), OnFailure::Empty, |_| (series(&[10, 11, 12]), Applied::default()));
    let (reply, _) = call(&service, &Pushdown { limit: Some(1), ..between(Ticks(10), Ticks(20)) }).await;
    assert_eq!((reply.rows.len(), reply.residual.limit), (3, Some(1)));
}

#[tokio::test]
async fn n12_the_window_comes_from_the_bindings_own_axis() {
    let rows =
        Table::new(vec![Column::new("LoggedAt", vec![Ticks(7)]), Column::new("Timestamp", vec![Ticks(1)])]).unwrap();
    let service = service(&rows.clone(), Some("LoggedAt"), OnFailure::Empty, move |request| {
        assert_eq!(request.window, Window { start: Ticks(7), end: Ticks(7) });
        (rows.clone(), Applied::default())
    });
    let other = Predicate::compare("Timestamp", Comparison::Lt, Ticks(2));
    let predicate = Predicate::all([Predicate::compare("LoggedAt", Comparison::Eq, Ticks(7)), other.clone()]);
    let (reply, _) = call(&service, &Pushdown { predicate, ..Pushdown::default() }).await;
    assert_eq!((reply.rows.len(), reply.residual.predicate), (1, Some(other)));
}

#[tokio::test(flavor = "multi_thread")]
async fn n13_calls_share_no_state_however_they_overlap() {
    let (_plant, rig) = rogue("").await;
    for path in ["rogue/counter", "rogue/random", "rogue/clock"] {
        // The ends differ, so that each of these is an execution of its own.
        let requests: Vec<_> = (0..40).map(|end| between(Ticks::UNIX_EPOCH, Ticks::from_unix_seconds(end))).collect();
        let answers = join_all(requests.iter().map(|request| rig.read(path, request))).await;
        assert!(answers.iter().all(|rows| rows.len() == 1 && *rows == answers[0]), "{path}: {answers:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn n14_day_slices_stitch_to_the_whole_window() {
    let plant = Plant::new("connectors.sim = { plugin = 'builtin:generator', settings.interval = '7h' }");
    let rig = plant.start().await;
    let month = days_ending(time("2026-04-01T00:00:00Z"), 30);
    let whole = rig.read("sim/sine/a", &between(month.start, month.end)).await;

    let trend = rig.atlas.query().trend(&[Property::bound("sim/sine/a")], month).await.unwrap();
    assert_eq!((trend.calls, &trend.series[0]), (30, &whole));
    let rebound = Property::bound("sim/sine/a").rebound_at(month.start + Duration::from_secs(100_000), "sim/ramp/a");
    assert_eq!(rig.atlas.query().trend(&[rebound], month).await.unwrap().calls, 31);
    let fleet: Vec<_> = (0..50).map(|truck| Property::bound(format!("sim/sine/{truck}"))).collect();
    let trend = rig.atlas.query().trend(&fleet, month).await.unwrap();
    assert_eq!((trend.calls, trend.series), (1500, vec![whole; 50]));
}
