//! Short ways to write rows and to compare what comes back.

use bulkhead_archive::{Archive, Written};
use bulkhead_model::{Column, Table, Ticks, Window};

pub(crate) const NO_CAP: usize = usize::MAX;
pub(crate) const RAW: &str = "kind = 'raw'\ncolumns = { Value = 'double' }\n";
pub(crate) const ENERGY: &str = r#"
    kind = "time-range"
    period = "15m"
    columns = { Value = "double", Quality = "int", DocumentDate = "datetime" }
    precedence = [{ column = "Quality", order = "lower-wins" }, { column = "DocumentDate", order = "higher-wins" }]
    max_retroactive_reach = "45d"
    rollups.daily = { bucket = "1d", timezone = "Europe/Vienna", aggregate = { Value = ["sum", "max"] } }
"#;
/// Slots in a day.
pub(crate) const DAY: i64 = 96;

/// The start of the `n`th quarter of an hour of 2024 in Vienna.
pub(crate) fn slot(n: i64) -> Ticks {
    Ticks::from_unix_seconds(1_704_063_600 + n * 900)
}

pub(crate) fn samples(rows: impl IntoIterator<Item = (Ticks, f64)>) -> Table {
    let (times, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    Table::new(vec![Column::new("Timestamp", times), Column::new("Value", values)]).unwrap()
}

/// Each row is its first slot, the slot after its last, and its value.
pub(crate) fn spans(rows: impl IntoIterator<Item = (i64, i64, f64)>) -> Table {
    let rows = Vec::from_iter(rows);
    let ends = Column::new("WindowEnd", Vec::from_iter(rows.iter().map(|row| slot(row.1))));
    with(samples(rows.iter().map(|row| (slot(row.0), row.2))), ends)
}

/// One value in each of the slots.
pub(crate) fn slots(numbers: impl IntoIterator<Item = i64>, value: f64) -> Table {
    spans(numbers.into_iter().map(|n| (n, n + 1, value)))
}

pub(crate) fn with(table: Table, column: Column) -> Table {
    Table::new([table.into_columns(), vec![column]].concat()).unwrap()
}

pub(crate) async fn write(archive: &Archive, series: &str, rows: Table) -> Written {
    let mut batch = archive.batch("meters");
    batch.add(series, None, rows).unwrap();
    archive.write(batch).await.unwrap()
}

pub(crate) async fn read(archive: &Archive, series: &str) -> Table {
    archive.read(series, Window::ALL, NO_CAP).await.unwrap().unwrap()
}

pub(crate) async fn daily(archive: &Archive, series: &str) -> Table {
    archive.read_rollup("daily", series, Window::ALL, NO_CAP).await.unwrap().unwrap()
}

/// A column's cells, with spaces between them.
pub(crate) fn column(table: &Table, name: &str) -> String {
    Vec::from_iter((0..table.len()).map(|row| table.column(name).unwrap().get(row).to_string())).join(" ")
}

/// A row's cells after the first `skip`, with spaces between them.
pub(crate) fn row(table: &Table, row: usize, skip: usize) -> String {
    Vec::from_iter(table.row(row).skip(skip).map(|cell| cell.to_string())).join(" ")
}

pub(crate) fn schemas(config: &str) -> bulkhead_archive::Schemas {
    toml::from_str::<bulkhead_archive::ArchiveConfig>(config).unwrap().schemas("any").unwrap()
}
