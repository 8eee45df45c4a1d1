//! Times the archive against a bare prepared bulk insert of the same rows into SQLite.
//!
//! `cargo run --release -p bulkhead-archive --example ingest -- [SLOTS]`

use std::error::Error;
use std::time::{Duration, Instant};

use bulkhead_archive::Archive;
use bulkhead_model::{Column, Table, Ticks};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SLOTS_PER_SERIES: i64 = 35_040;
const CONFIG: &str = r#"
    kind = "time-range"
    period = "15m"
    columns = { Value = "double", Quality = "int", DocumentDate = "datetime" }
    precedence = [{ column = "Quality", order = "lower-wins" }, { column = "DocumentDate", order = "higher-wins" }]
    rollups.daily = { bucket = "1d", timezone = "Europe/Vienna", aggregate = { Value = ["sum", "max"] } }
"#;

fn slot(n: i64) -> Ticks {
    Ticks::from_unix_seconds(1_704_067_200 + n * 900)
}

fn value(n: i64) -> f64 {
    (n % 97) as f64 / 100.0
}

/// One transaction, with the archive's key and durability, and no conflicts, anchors or rollups.
fn bare(slots: i64) -> Result<Duration> {
    let dir = tempfile::tempdir()?;
    let file = rusqlite::Connection::open(dir.path().join("bare.sqlite"))?;
    file.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
        CREATE TABLE slots (series, starts, ends, value, quality, date, PRIMARY KEY (series, starts, ends))
        WITHOUT ROWID",
    )?;
    let began = Instant::now();
    file.execute_batch("BEGIN")?;
    let mut insert = file.prepare("INSERT INTO slots VALUES (?, ?, ?, ?, ?, ?)")?;
    for (series, n) in (0..slots).map(|n| (n / SLOTS_PER_SERIES, n % SLOTS_PER_SERIES)) {
        insert.execute((series, slot(n).0, slot(n + 1).0, value(n), 1, slot(0).0))?;
    }
    file.execute_batch("COMMIT")?;
    Ok(began.elapsed())
}

async fn deliver(archive: &Archive, slots: i64) -> Result<Duration> {
    let began = Instant::now();
    let mut batch = archive.batch("meters");
    for first in (0..slots).step_by(SLOTS_PER_SERIES as usize) {
        let numbers = || 0..SLOTS_PER_SERIES.min(slots - first);
        let rows = Table::new(vec![
            Column::new("Timestamp", Vec::from_iter(numbers().map(slot))),
            Column::new("WindowEnd", Vec::from_iter(numbers().map(|n| slot(n + 1)))),
            Column::new("Value", Vec::from_iter(numbers().map(value))),
            Column::new("Quality", Vec::from_iter(numbers().map(|_| 1))),
            Column::new("DocumentDate", Vec::from_iter(numbers().map(|_| slot(0)))),
        ])?;
        batch.add(&format!("meter{first}"), None, rows)?;
    }
    archive.write(batch).await?;
    Ok(began.elapsed())
}

#[tokio::main]
async fn main() -> Result<()> {
    let slots = std::env::args().nth(1).map_or(Ok(316_268), |slots| slots.parse())?;
    let dir = tempfile::tempdir()?;
    let archive = Archive::open("energy", &toml::from_str(CONFIG)?, dir.path(), dir.path(), None).await?;
    let bare = bare(slots)?;
    println!("{slots} slots, bare insert: {bare:.2?}");
    for label in ["archive", "delivered again"] {
        let took = deliver(&archive, slots).await?;
        println!("{label}: {took:.2?}, {:.2} times the bare insert", took.div_duration_f64(bare));
    }
    Ok(())
}
