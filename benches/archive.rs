//! From delivery documents in a folder to slots that can be queried.

use std::time::{Duration, Instant};

use bulkhead_model::Ticks;

use crate::measure::{Target, compare, percentile};
use crate::process::Process;
use crate::support::between;

const SLOTS: usize = 316_268;
/// A year of quarter hours.
const SLOTS_PER_SERIES: usize = 35_040;

const CONFIG: &str = r#"
[archives.energy]
kind = "time-range"
period = "15m"
columns = { Value = "double", Quality = "int", DocumentDate = "datetime" }
precedence = [{ column = "Quality", order = "lower-wins" }, { column = "DocumentDate", order = "higher-wins" }]
rollups.daily = { bucket = "1d", timezone = "Europe/Vienna", aggregate = { Value = ["sum", "max"] } }

[connectors.meters]
plugin = "builtin:series"
grants.files.inbox = { path = "inbox" }
grants.archive.store = { archive = "energy" }
[connectors.meters.settings]
path = "records"
values_property = "Quantities"
name_format = "{Meter}"
from_property = "From"
to_property = "To"
columns = [
  { name = "Value", property = "Quantity" },
  { name = "Quality", property = "Quality", map = { L1 = 1 } },
  { name = "DocumentDate", property = "Created", scope = "series" },
]"#;

fn start(slot: usize) -> Ticks {
    Ticks::from_unix_seconds(1_704_067_200 + (slot % SLOTS_PER_SERIES) as i64 * 900)
}

fn quantity(slot: usize) -> f64 {
    (slot % 97) as f64 / 100.0
}

fn document(number: usize) -> String {
    let value = |slot| {
        format!(
            r#"{{"From":"{}","To":"{}","Quantity":{},"Quality":"L1"}}"#,
            start(slot),
            start(slot) + Duration::from_secs(900),
            quantity(slot)
        )
    };
    let record = |first: usize| {
        let values: Vec<_> = (first..SLOTS.min(first + SLOTS_PER_SERIES)).map(value).collect();
        format!(
            r#"{{"Meter":"m{number}-{}","Created":"{}","Quantities":[{}]}}"#,
            first / SLOTS_PER_SERIES,
            start(0),
            values.join(",")
        )
    };
    format!(r#"{{"records":[{}]}}"#, (0..SLOTS).step_by(SLOTS_PER_SERIES).map(record).collect::<Vec<_>>().join(","))
}

/// One transaction, with the archive's key and durability, but no parsing, conflicts, anchors or rollups.
fn bare_insert() -> Duration {
    let folder = tempfile::tempdir().unwrap();
    let file = rusqlite::Connection::open(folder.path().join("bare.sqlite")).unwrap();
    let table = "CREATE TABLE slots (series, starts, ends, value, quality, date, PRIMARY KEY (series, starts, ends)) WITHOUT ROWID";
    file.execute_batch(&format!("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; {table}")).unwrap();
    let began = Instant::now();
    file.execute_batch("BEGIN").unwrap();
    let mut insert = file.prepare("INSERT INTO slots VALUES (?, ?, ?, ?, ?, ?)").unwrap();
    for slot in 0..SLOTS {
        let end = start(slot) + Duration::from_secs(900);
        insert
            .execute(((slot / SLOTS_PER_SERIES) as i64, start(slot).0, end.0, quantity(slot), 1, start(0).0))
            .unwrap();
    }
    file.execute_batch("COMMIT").unwrap();
    began.elapsed()
}

/// The time from dropping the documents into the inbox until Atlas can read the last slot of each, and the peak memory.
async fn deliver(documents: usize) -> (Duration, f64) {
    let mut host = Process::new(CONFIG).await;
    host.plant.write("inbox/.keep", "");
    (0..documents).for_each(|number| host.plant.write(&format!("batch/{number}.json"), document(number)));
    let atlas = host.start().await;
    host.forget_peak();
    let began = Instant::now();
    std::fs::rename(host.plant.path("batch"), host.plant.path("inbox/batch")).unwrap();
    let last = between(start(SLOTS - 1), start(SLOTS - 1));
    for path in (0..documents).map(|number| format!("meters/windows/m{number}-{}", SLOTS / SLOTS_PER_SERIES)) {
        while atlas.get_range(&path, &last).await.unwrap().rows.is_empty() {
            assert!(began.elapsed() < Duration::from_secs(120), "{}", host.log());
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
    (began.elapsed(), host.peak())
}

pub async fn run() {
    let (mut times, mut peaks) = ([Vec::new(), Vec::new(), Vec::new()], [0.0_f64; 2]);
    for _ in 0..3 {
        times[0].push(bare_insert());
        for (size, documents) in [1, 10].into_iter().enumerate() {
            let (took, peak) = deliver(documents).await;
            times[size + 1].push(took);
            peaks[size] = peaks[size].max(peak);
        }
    }
    let [bare, once, tenfold] = times.map(|mut times| percentile(&mut times, 0.5));
    compare("316,268 slots from the inbox until queryable / a bare insert", [once, bare], Target::AtMost(4.0));
    compare("ten times as many / once", [tenfold, once], Target::AtMost(12.0));
    println!("  peak resident megabytes: {:.0} once, {:.0} for ten times as many", peaks[0], peaks[1]);
}
