//! The range contract, held to the oracle over random histories, requests and connectors.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bulkhead_atlas::{Profile, Reply};
use bulkhead_model::*;
use bulkhead_runtime::config::OnFailure;
use bulkhead_runtime::{Outcome, Policy, Service, Source};
use bulkhead_sandbox::{Fault, FaultKind, Slot};
use fastrand::Rng;

use crate::support::{Plant, between, oracle::Oracle, random, time};

const NOW: Ticks = Ticks(1_040);
const LOOKBACK: Duration = Duration::from_nanos(1_500);

type Read = dyn FnMut(&Request) -> (Table, Applied) + Send;

struct Scripted(Mutex<Box<Read>>);

#[async_trait::async_trait]
impl Source for Scripted {
    async fn get_range(
        &self,
        _: &mut Slot,
        request: &Request,
        _: &Schema,
        _: Ticks,
    ) -> Result<Option<(Table, Applied)>, Fault> {
        Ok(Some(self.0.lock().unwrap()(request)))
    }
}

/// Serves `data`, with the columns of `sample`, from a closure.
pub fn service(
    sample: &Table,
    axis: Option<&str>,
    on_failure: OnFailure,
    read: impl FnMut(&Request) -> (Table, Applied) + Send + 'static,
) -> Service {
    let mut catalog = Catalog::default();
    catalog.path(
        "data",
        Schema { fields: sample.columns().iter().map(Column::field).collect(), time_axis: axis.map(Into::into) },
    );
    let policy = Policy { lookback: LOOKBACK, on_failure, ..Policy::default() };
    Service::new(Arc::new(Scripted(Mutex::new(Box::new(read)))), catalog, policy).unwrap()
}

/// A call as Atlas sees it, through the wire's encoding both ways.
pub async fn call(service: &Service, pushdown: &Pushdown) -> (Reply, Outcome) {
    let profile = Profile::default();
    let request = profile.decode_range_request(&profile.encode_range_request("data", pushdown)).unwrap();
    let answer = service.answer(&request.path, &request.pushdown, NOW).await;
    let reply = profile.encode_reply(&request, &answer.rows, &answer.applied, usize::MAX).unwrap();
    (profile.decode(&reply).unwrap(), answer.outcome)
}

/// Tag 99 with no fields, as a newer Atlas might send.
pub fn unknown_predicate() -> Predicate {
    Predicate::Unknown(Opaque([0x92, 99, 0x90].into()))
}

/// Ascending in `At`, with ties, nulls, NaN and every kind of column.
fn history(rng: &mut Rng) -> Table {
    let rows = rng.usize(1..25);
    let mut times: Vec<_> = (0..rows).map(|_| Ticks(rng.i64(1_000..1_050))).collect();
    times.sort();
    fn cells<T: Clone>(rng: &mut Rng, rows: usize, choices: &[T]) -> Vec<Option<T>> {
        (0..rows).map(|_| choices.get(rng.usize(..=choices.len())).cloned()).collect()
    }
    Table::new(vec![
        Column::new("At", times),
        Column::nullable("Timestamp", cells(rng, rows, &[Ticks(1_010), Ticks(1_030)])),
        Column::nullable("Value", cells(rng, rows, &[-1.5, 0.0, 2.0, 2.5, f64::NAN, f64::INFINITY])),
        Column::nullable("Quality", cells(rng, rows, &[0, 2, 192])),
        Column::nullable("Count", cells(rng, rows, &[2_i64, (1 << 53) + 1])),
        Column::nullable("Open", cells(rng, rows, &[true, false])),
        Column::nullable("Site.Name", cells(rng, rows, &["", "a", "Z", "\u{1F600}", "\u{FF21}"].map(String::from))),
        Column::nullable("Id", cells(rng, rows, &[1, 2].map(Uuid::from_u128))),
    ])
    .unwrap()
}

/// A connector that is either careless with rows and claims nothing, or careful and takes on a random share.
fn any_connector(mut rng: Rng, history: Table, axis: Option<&'static str>) -> impl FnMut(&Request) -> (Table, Applied) {
    move |request| {
        let mut rows: Vec<_> = (0..history.len()).collect();
        if rng.u8(..4) == 0 {
            rng.shuffle(&mut rows);
            return (history.take(&rows), Applied::default());
        }
        let rows = &rows[axis.map_or(0..history.len(), |axis| request.window.select(history.times(axis).unwrap()))];
        let filters: Vec<_> = (0..request.filters.len()).filter(|_| rng.u8(..4) > 0).collect();
        let sort = rng.u8(..4) > 0;
        let skip = sort && filters.len() == request.filters.len() && rng.u8(..4) > 0;
        let limit = skip && rng.bool();
        let taken_on = Pushdown {
            predicate: Predicate::all(filters.iter().map(|&filter| request.filters[filter].clone())),
            sort: if sort { request.sort.clone() } else { Vec::new() },
            skip: request.skip.filter(|_| skip).map(|skip| skip as i64),
            limit: request.limit.filter(|_| limit).map(|limit| limit as i64),
        };
        (history.take(rows).apply(&taken_on), Applied { filters, sort, skip, limit })
    }
}

#[tokio::test]
async fn every_answer_is_the_oracles() {
    let (mut with_rows, mut mended, mut paged) = (0, 0, 0);
    for seed in 0..4000 {
        let mut rng = Rng::with_seed(seed);
        let (history, axis) = (history(&mut rng), (rng.u8(..5) > 0).then_some("At"));
        let mut request = random::pushdown(&mut rng, &history, axis);
        if rng.u8(..8) == 0 {
            request.predicate = Predicate::all(request.predicate.into_iter().chain([unknown_predicate()]));
        }
        let service = service(&history, axis, OnFailure::Empty, any_connector(rng, history.clone(), axis));
        let (reply, outcome) = call(&service, &request).await;
        let Outcome::Served(repairs) = outcome else { panic!("seed {seed}: {outcome:?}") };
        let oracle = Oracle { history: &history, axis, now: NOW.0, lookback: Ticks::count(LOOKBACK) };
        oracle.assert_answers(&request, &reply.rows, &reply.residual);
        with_rows += usize::from(!reply.rows.apply(&reply.residual).is_empty());
        mended += usize::from(repairs.reordered && repairs.surplus_rows > 0);
        paged += usize::from(request.limit.is_some() && reply.residual.limit.is_none());
    }
    assert!(with_rows > 1500 && mended > 200 && paged > 200, "the cases are too easy: {with_rows}, {mended}, {paged}");
}

#[test]
#[should_panic = "wrong answer"]
fn the_oracle_notices_a_missing_leading_row() {
    let history = Table::new(vec![Column::new("Timestamp", vec![Ticks(1), Ticks(5)])]).unwrap();
    let oracle = Oracle { history: &history, axis: Some("Timestamp"), now: 9, lookback: 9 };
    oracle.assert_answers(&between(Ticks(2), Ticks(6)), &history.take(&[1]), &Pushdown::default());
}

#[tokio::test(flavor = "multi_thread")]
async fn filters_sorts_and_counts_cross_into_a_guest_intact() {
    let plant = Plant::new("connectors.rogue.plugin = 'rogue.wasm'").with("rogue.wasm", crate::support::guest("rogue"));
    let rig = plant.start().await;
    let (start, end) = (time("2026-03-01T00:00:00Z"), time("2026-03-01T00:00:30Z"));
    let history =
        rig.read("rogue/diligent", &between(start - Duration::from_secs(2), end + Duration::from_secs(1))).await;
    let literals = history.take(&(2..history.len() - 1).collect::<Vec<_>>());
    for seed in 0..100 {
        let mut request = random::pushdown(&mut Rng::with_seed(seed), &literals, Some("Timestamp"));
        request.predicate = Predicate::all(request.predicate.into_iter().chain(between(start, end).predicate));
        let reply = rig.atlas.get_range("rogue/diligent", &request).await.unwrap();
        Oracle { history: &history, axis: Some("Timestamp"), now: 0, lookback: 0 }.assert_answers(
            &request,
            &reply.rows,
            &reply.residual,
        );
        assert!(
            reply.rows.is_empty() || reply.residual == Pushdown::default(),
            "seed {seed} left {:?}",
            reply.residual
        );
    }
    let report = rig.report("rogue");
    assert_eq!((report.failures, report.repairs), (0, 0));
}

pub fn series(times: &[i64]) -> Table {
    let times: Vec<_> = times.iter().copied().map(Ticks).collect();
    let values: Vec<_> = times.iter().map(|time| time.0 as f64).collect();
    Table::new(vec![
        Column::new("Quality", vec![192; times.len()]),
        Column::new("Timestamp", times),
        Column::new("Value", values),
    ])
    .unwrap()
}

#[tokio::test]
async fn a_claim_that_could_hide_rows_is_a_fault() {
    let window = between(Ticks(10), Ticks(20));
    let filter = Predicate::compare("Value", Comparison::Gt, 11);
    let sort = vec![SortKey { field: "Value".into(), direction: Direction::Ascending }];
    let request = Pushdown {
        predicate: Predicate::all(window.predicate.into_iter().chain([filter.clone()])),
        sort,
        skip: Some(1),
        limit: Some(2),
    };
    let all = Applied { filters: vec![0], sort: true, skip: true, limit: true };
    for (case, times, claims, sound) in [
        ("everything, rightly", [12, 13].as_slice(), all.clone(), true),
        ("without the filter", &[12, 13], Applied { filters: vec![], ..all.clone() }, false),
        ("without the sort", &[12, 13], Applied { sort: false, ..all.clone() }, false),
        ("the limit without the skip", &[12, 13], Applied { skip: false, ..all.clone() }, false),
        ("a filter that was not offered", &[12, 13], Applied { filters: vec![1], ..Applied::default() }, false),
        ("out of order", &[13, 12], all.clone(), false),
        ("past the window", &[12, 21], all.clone(), false),
        ("failing the filter", &[11, 12], all.clone(), false),
        ("over the limit", &[12, 13, 14], all.clone(), false),
    ] {
        let service =
            service(&series(&[]), Some("Timestamp"), OnFailure::Empty, move |_| (series(times), claims.clone()));
        match call(&service, &request).await {
            (reply, Outcome::Served(_)) if sound => {
                assert_eq!(reply, Reply { rows: series(times), residual: Pushdown::default() })
            }
            (reply, Outcome::Failed(Fault { kind: FaultKind::Contract, .. })) if !sound => {
                assert_eq!(
                    reply,
                    Reply {
                        rows: series(&[]),
                        residual: Pushdown { predicate: Some(filter.clone()), ..request.clone() }
                    }
                );
            }
            other => panic!("{case}: {other:?}"),
        }
    }
}

#[tokio::test]
async fn a_failure_can_show_as_one_row_of_bad_quality() {
    let service =
        service(&series(&[]), Some("Timestamp"), OnFailure::BadQuality, |_| (series(&[-1]), Applied::default()));
    let (reply, outcome) = call(&service, &between(Ticks(10), Ticks(20))).await;
    assert!(matches!(outcome, Outcome::Failed(_)));
    assert_eq!(reply.rows.len(), 1);
    assert_eq!(reply.rows.row(0).collect::<Vec<_>>(), [Value::Int(0), Value::DateTime(Ticks(10)), Value::Null]);
}

#[tokio::test]
async fn a_probe_or_an_inverted_window_makes_no_call() {
    let service =
        service(&series(&[]), Some("Timestamp"), OnFailure::BadQuality, |_| panic!("the connector was called"));
    let probe = Pushdown { limit: Some(0), ..between(Ticks(10), Ticks(20)) };
    assert_eq!(call(&service, &probe).await.0, Reply { rows: series(&[]), residual: probe });
    for inverted in
        [between(Ticks(20), Ticks(10)), between(Ticks(i64::MAX), Ticks(i64::MAX)), between(Ticks(i64::MIN), Ticks(-1))]
    {
        assert_eq!(call(&service, &inverted).await.0, Reply { rows: series(&[]), residual: Pushdown::default() });
    }
}
