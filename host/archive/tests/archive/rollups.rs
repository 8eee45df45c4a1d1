//! Buckets, their watermark and reach, and retention.

use std::time::Duration;

use bulkhead_archive::Archive;
use bulkhead_model::{Table, Ticks, Window};

use crate::Site;
use crate::rows::*;

const EVERY_FUNCTION: &str = "rollups.daily = { bucket = '1d', timezone = 'Europe/Vienna', aggregate = { Value = [
    'sum', 'avg', 'min', 'max', 'count', 'first', 'last', 'twavg'] } }";

async fn stale_buckets(archive: &Archive) -> i64 {
    archive.status().await.unwrap().rollups["daily"].stale.as_ref().map_or(0, |stale| stale.buckets)
}

pub(crate) async fn every_function_of_windows(site: &Site) {
    let config = RAW.replace("raw", "time-range") + EVERY_FUNCTION;
    let archive = site.open(&config).await;
    let (null, straddling) = (f64::NAN, (DAY - 1, DAY + 1, 100.0));
    let first_day = [(0, 1, null), (1, 2, 4.0), (2, 8, 1.0), (8, 9, 10.0), (9, 11, 3.0), straddling];
    write(&archive, "m", spans(first_day.into_iter().chain([(3 * DAY, 3 * DAY + 1, null)]))).await;

    let buckets = daily(&archive, "m").await;
    assert_eq!(buckets.take(&[]), Table::headers(&schemas(&config).rollups["daily"]));
    assert_eq!(buckets.len(), 2);
    assert_eq!(row(&buckets, 0, 0), "2023-12-31T23:00:00Z 2024-01-01T23:00:00Z 18 4.5 1 10 4 4 3 2.6");
    assert_eq!(row(&buckets, 1, 2), "null null null null 0 null null null");
}

pub(crate) async fn a_raw_sample_holds_until_the_next(site: &Site) {
    let archive = site.open(&format!("{RAW}{EVERY_FUNCTION}")).await;
    write(&archive, "m", samples([(slot(48), 2.0), (slot(72), 4.0), (slot(2 * DAY + 24), 8.0)])).await;
    assert_eq!(column(&daily(&archive, "m").await, "Value_twavg"), "3 7");
    write(&archive, "m", samples([(slot(84), 0.0)])).await;
    assert_eq!(column(&daily(&archive, "m").await, "Value_twavg"), "2 6");
}

pub(crate) async fn calendar_days_have_23_to_25_hours(site: &Site) {
    let archive = site.open(ENERGY).await;
    let (march_30, october_26) = (89 * DAY, 299 * DAY - 4);
    write(&archive, "spring", slots(march_30..march_30 + 3 * DAY - 4, 0.25)).await;
    write(&archive, "autumn", slots(october_26..october_26 + 3 * DAY + 4, 0.25)).await;
    let (spring, autumn) = (daily(&archive, "spring").await, daily(&archive, "autumn").await);
    assert_eq!([column(&spring, "Value_sum"), column(&autumn, "Value_sum")], ["24 23 24", "24 25 24"]);
    assert_eq!(row(&spring, 1, 0), "2024-03-30T23:00:00Z 2024-03-31T22:00:00Z 23 0.25");
    assert_eq!(row(&autumn, 1, 0), "2024-10-26T22:00:00Z 2024-10-27T23:00:00Z 25 0.25");

    let noon = slot(march_30 + DAY + 48);
    let leading = archive.read_rollup("daily", "spring", Window { start: noon, end: noon }, NO_CAP).await;
    assert_eq!(leading, Ok(Some(spring.take(&[1]))));
}

pub(crate) async fn a_write_beyond_the_reach_leaves_buckets_stale(site: &Site) {
    let archive = site.open(ENERGY).await;
    let days = |value| slots([0, 10 * DAY, 30 * DAY, 60 * DAY], value);
    let sums = async || column(&daily(&archive, "m").await, "Value_sum");
    write(&archive, "m", days(1.0)).await;
    assert_eq!(write(&archive, "m", days(1.0)).await.stale_buckets, 0, "the same values again");

    assert_eq!(write(&archive, "m", days(2.0)).await.stale_buckets, 2);
    assert_eq!(sums().await, "1 1 2 2");
    let status = serde_json::json!(archive.status().await.unwrap());
    let stale = serde_json::json!({ "buckets": 2, "from": "2023-12-31T23:00:00Z", "to": "2024-01-11T23:00:00Z" });
    assert_eq!(status["rollups"]["daily"], serde_json::json!({ "watermark": "2024-03-01T23:00:00Z", "stale": stale }));

    archive.rewind(Some("daily"), slot(10 * DAY + 5)).await.unwrap();
    assert_eq!((sums().await, stale_buckets(&archive).await), ("1 2 2 2".into(), 1));
    archive.recompute(None, Window::ALL).await.unwrap();
    assert_eq!((sums().await, stale_buckets(&archive).await), ("2 2 2 2".into(), 0));

    let under_the_ceiling = site.open(&ENERGY.replace("45d", "1000d")).await;
    write(&under_the_ceiling, "m", slots([120 * DAY], 1.0)).await;
    assert_eq!(write(&under_the_ceiling, "m", days(3.0)).await.stale_buckets, 2);
}

pub(crate) async fn a_bucket_appears_once_it_has_ended(site: &Site) {
    let archive = site.open(&format!("{RAW}rollups.daily = {{ bucket = '100ms', aggregate.Value = ['sum'] }}")).await;
    let soon = Ticks::from(jiff::Timestamp::now()) + Duration::from_millis(300);
    write(&archive, "m", samples([(soon, 1.0), (Ticks::MAX, 2.0)])).await;
    tokio::time::sleep(Duration::from_millis(450)).await;
    archive.maintain().await.unwrap();
    assert_eq!(column(&daily(&archive, "m").await, "Value_sum"), "1");
    assert_eq!(write(&archive, "m", samples([(soon, 3.0)])).await.stale_buckets, 0);
    assert_eq!(column(&daily(&archive, "m").await, "Value_sum"), "3");
}

pub(crate) async fn late_writes_give_what_one_write_gives(site: &Site) {
    let archive = site.open(&format!("{RAW}{EVERY_FUNCTION}")).await;
    let mut random = fastrand::Rng::with_seed(7);
    // The first write is long enough to be aggregated in two pages.
    write(&archive, "late", samples((-5000..0).map(|n| (slot(n), 1.0)))).await;
    for _ in 0..40 {
        let rows = (0..random.usize(1..4)).map(|_| (slot(random.i64(-DAY..40 * DAY)), random.f64()));
        write(&archive, "late", samples(rows)).await;
    }
    write(&archive, "once", read(&archive, "late").await).await;
    let buckets = daily(&archive, "late").await;
    assert_eq!(buckets, daily(&archive, "once").await);
    let counted: usize = column(&buckets, "Value_count").split(' ').map(|count| count.parse::<usize>().unwrap()).sum();
    assert_eq!(counted, read(&archive, "late").await.len());
}

pub(crate) async fn a_reader_never_sees_half_a_write(site: &Site) {
    let archive = site.open(ENERGY).await;
    write(&archive, "m", slots(0..3 * DAY, 0.0)).await;
    let writer = archive.clone();
    let writer = tokio::spawn(async move {
        for value in 1..15 {
            write(&writer, "m", slots(0..3 * DAY, value.into())).await;
            writer.recompute(None, Window::ALL).await.unwrap();
        }
    });
    while !writer.is_finished() {
        let buckets = daily(&archive, "m").await;
        let value = buckets.column("Value_max").unwrap().get(0).as_f64().unwrap();
        assert_eq!(column(&buckets, "Value_sum"), format!("{0} {0} {0}", value * 96.0));
    }
    writer.await.unwrap();
}

pub(crate) async fn retention_spares_anchors_and_rollups(site: &Site) {
    let config = format!("retention = '30d'\n{ENERGY}");
    let archive = site.open(&config).await;
    let last_week = (jiff::Timestamp::now().as_second() - slot(0).unix_seconds()) / 900 - 7 * DAY;
    // More series than one transaction visits.
    for series in 0..40 {
        write(&archive, &format!("idle{series}"), slots(0..2, 1.0)).await;
    }
    write(&archive, "m", slots([0, 1, last_week], 1.0)).await;
    assert_eq!(write(&archive, "m", slots([0], 5.0)).await.stale_buckets, 1);

    archive.maintain().await.unwrap();
    assert_eq!(write(&archive, "m", slots([0], 9.0)).await.expired, 1);
    archive.recompute(None, Window::ALL).await.unwrap();
    assert_eq!(read(&archive, "m").await.times("Timestamp").unwrap(), [slot(last_week)]);
    assert_eq!(read(&archive, "idle39").await.times("Timestamp").unwrap(), [slot(1)]);
    assert_eq!(column(&daily(&archive, "m").await, "Value_sum"), "6 1");
    assert_eq!((archive.status().await.unwrap().rows, stale_buckets(&archive).await), (41, 0));

    let renamed = config.replace("daily", "days");
    let error = site.try_open(&renamed).await.unwrap_err().to_string();
    assert!(error.contains("rollups.daily: changing or removing it would lose buckets"), "{error}");
    site.execute("DELETE FROM daily_rollup");
    let days = site.open(&renamed).await.read_rollup("days", "m", Window::ALL, NO_CAP).await;
    assert_eq!(column(&days.unwrap().unwrap(), "Value_sum"), "1");
}
