//! The query engine, against a connector in memory.

use std::{
    num::NonZeroUsize,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use bulkhead_atlas::Reply;
use bulkhead_model::{
    Applied, Bounds, Column, Comparison, Direction, Kind, Predicate, Pushdown, SortKey, Table, Ticks, Values, Window,
};
use bulkhead_simulator::{Connector, Fault, Property, Query, days_ending};

const HOUR: Duration = Duration::from_secs(3_600);
pub(crate) const END: Ticks = Ticks::from_unix_seconds(100 * 86_400);

/// A sample every five hours, so that most seams have a leading row. Its value is the length of the path.
pub(crate) fn read_history(path: &str, request: &Pushdown) -> (Table, Applied) {
    let bounds = request.predicate.iter().map(|predicate| Bounds::enclosing(predicate, "Timestamp")).next();
    let times: Vec<_> = bounds.unwrap_or_default().to_window(END, 10 * HOUR).every(5 * HOUR).collect();
    let values = vec![path.len() as i32; times.len()];
    let bounds = (0..).zip(request.conjuncts()).filter(|(_, part)| Bounds::equivalent_to(part, "Timestamp").is_some());
    let applied = Applied { filters: bounds.map(|(position, _)| position).collect(), ..Applied::default() };
    (Table::new(vec![Column::new("Timestamp", times), Column::new("Value", values)]).unwrap(), applied)
}

#[derive(Default)]
struct Historian {
    running: AtomicUsize,
    most_running: AtomicUsize,
}

impl Connector for &Historian {
    async fn get_range(&self, path: &str, request: &Pushdown) -> Result<Reply, Fault> {
        self.most_running.fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::task::yield_now().await;
        self.running.fetch_sub(1, SeqCst);
        let (rows, applied) = read_history(path, request);
        match path {
            "broken" => Err(Fault::Error("the source is down".into())),
            "unserved" => Ok(Reply { rows: Table::default(), residual: request.clone() }),
            _ => Ok(Reply { rows, residual: request.without(&applied) }),
        }
    }
}

fn last(hours: u32) -> Pushdown {
    let predicate = Some(Predicate::compare("Timestamp", Comparison::Gte, END - hours * HOUR));
    Pushdown { predicate, ..Pushdown::default() }
}

#[tokio::test]
async fn a_30_day_trend_makes_30_calls_and_holds_each_sample_once() {
    let month = days_ending(END, 30);
    let trend = Query::new(&Historian::default()).trend(&[Property::bound("a")], month).await.unwrap();
    let samples: Vec<_> = month.every(5 * HOUR).collect();
    assert_eq!(trend.calls, 30);
    assert_eq!(trend.series[0].times("Timestamp").unwrap(), samples);
    assert_eq!(trend.rows_received, samples.len() + 24, "four seams in five have a leading row");
}

#[tokio::test]
async fn an_end_exactly_30_days_after_the_start_makes_a_31st_call() {
    let month = Window { end: END, ..days_ending(END, 30) };
    let trend = Query::new(&Historian::default()).trend(&[Property::bound("a")], month).await.unwrap();
    assert_eq!((trend.calls, trend.series[0].times("Timestamp").unwrap().last()), (31, Some(&END)));
}

#[tokio::test]
async fn a_changeover_inside_day_12_makes_31_calls_and_a_step_at_that_instant() {
    let month = days_ending(END, 30);
    let changeover = month.start + (11 * 24 + 7) * HOUR;
    let property = Property::bound("a").rebound_at(changeover, "bb");
    let trend = Query::new(&Historian::default()).trend(&[property], month).await.unwrap();
    assert_eq!(trend.calls, 31);

    let times = trend.series[0].times("Timestamp").unwrap();
    assert!(times.is_sorted_by(|a, b| a < b) && times.contains(&changeover));
    let expected: Vec<_> = times.iter().map(|&time| if time < changeover { 1 } else { 2 }).collect();
    assert_eq!(trend.series[0].column("Value").unwrap().values, Values::Int(expected));
}

#[tokio::test]
async fn a_calculated_stretch_calls_no_connector() {
    let property = Property::bound("a").calculated_from(END - 36 * HOUR);
    let trend = Query::new(&Historian::default()).trend(&[property], days_ending(END, 30)).await.unwrap();
    assert_eq!(trend.calls, 29);
    assert_eq!(trend.series[0].times("Timestamp").unwrap().last(), Some(&(END - 40 * HOUR)));
}

#[tokio::test]
async fn fifty_entities_make_1500_calls_a_few_at_a_time() {
    let historian = Historian::default();
    let pumps: Vec<_> = (1..=50).map(|length| Property::bound("p".repeat(length))).collect();
    let query = Query::new(&historian).with_concurrency(NonZeroUsize::new(7).unwrap());
    let trend = query.trend(&pumps, days_ending(END, 30)).await.unwrap();
    assert_eq!((trend.calls, historian.most_running.load(SeqCst)), (1_500, 7));
    for (length, series) in (1..).zip(&trend.series) {
        assert_eq!(series.column("Value").unwrap().values, Values::Int(vec![length; 144]));
    }
}

#[tokio::test]
async fn one_error_faults_the_whole_trend_but_an_unserved_path_does_not() {
    let historian = Historian::default();
    let trend = async |other| {
        Query::new(&historian).trend(&[Property::bound("a"), Property::bound(other)], days_ending(END, 2)).await
    };
    assert_eq!(trend("broken").await, Err(Fault::Error("the source is down".into())));
    assert_eq!(trend("unserved").await.unwrap().series[1], Table::default());
}

#[tokio::test]
async fn the_cache_holds_for_one_property_one_request_and_one_query() {
    let historian = Historian::default();
    let pump = Property::bound("a");
    let mut twin = pump.clone();
    twin.name = "twin".into();

    let mut query = Query::new(&historian);
    for (property, hours, calls) in [(&pump, 9, 1), (&pump, 9, 1), (&pump, 8, 2), (&twin, 9, 3), (&pump, 9, 3)] {
        assert_eq!(query.range(property, &last(hours)).await.unwrap().len(), 3);
        assert_eq!(query.calls(), calls);
    }
    let mut next = Query::new(&historian);
    next.range(&pump, &last(9)).await.unwrap();
    assert_eq!(next.calls(), 1);
}

#[tokio::test]
async fn sort_skip_and_limit_apply_once_whether_or_not_the_range_is_stitched() {
    let sort = vec![SortKey { field: "Timestamp".into(), direction: Direction::Descending }];
    let request = Pushdown { sort, skip: Some(1), limit: Some(3), ..last(50) };
    for property in [Property::bound("a"), Property::bound("a").rebound_at(END - 10 * HOUR, "bb")] {
        let rows = Query::new(&Historian::default()).range(&property, &request).await.unwrap();
        assert_eq!(rows.times("Timestamp").unwrap(), [5, 10, 15].map(|hours| END - hours * HOUR));
    }
}

#[tokio::test]
async fn the_probe_reads_columns_and_the_rowset_fetch_reads_everything() {
    let historian = Historian::default();
    let query = Query::new(&historian);
    let kinds: Vec<_> = query.columns("a").await.unwrap().iter().map(|field| field.kind).collect();
    assert_eq!(kinds, [Kind::DateTime, Kind::Int]);
    assert_eq!(query.rowset("a").await.unwrap(), read_history("a", &Pushdown::default()).0);
}
