//! The archive through the whole host, with the series connector.

mod commands;
mod series;

use std::time::Duration;

use bulkhead_model::{Table, Ticks};
use serde_json::{Value, json};

use crate::support::{Plant, Rig, between, eventually, time};

pub const WINDOWS: &str = "meters/windows/AT01_G.01";

/// The series connector as `meters`, on the archive `energy`, which has these `keys` too.
pub fn meters(keys: &str) -> Plant {
    let config = format!(
        r#"
        [archives.energy]
        kind = "time-range"
        period = "15m"
        columns = {{ Value = "double", Quality = "int", DocumentDate = "datetime" }}
        precedence = [{{ column = "Quality", order = "lower-wins" }}, {{ column = "DocumentDate", order = "higher-wins" }}]
        rollups.daily = {{ bucket = "1d", timezone = "Europe/Vienna", aggregate = {{ Value = ["sum", "max"] }} }}
        {keys}

        [connectors.meters]
        plugin = "builtin:series"
        grants.files.inbox = {{ path = "inbox" }}
        grants.archive.store = {{ archive = "energy" }}
        [connectors.meters.settings]
        path = "consumptionRecords"
        values_property = "EnergyQuantities"
        name_format = "{{MeteringPointRtId}}_{{MeterCode}}"
        from_property = "From"
        to_property = "To"
        columns = [
          {{ name = "Value", property = "Quantity" }},
          {{ name = "Quality", property = "Quality", map = {{ L1 = 1, L2 = 2, L3 = 3 }} }},
          {{ name = "DocumentDate", property = "CreationTime", scope = "series" }},
        ]"#
    );
    Plant::new(&config).with("inbox/.keep", "")
}

/// The connector `bus`, whose archive holds the rows of a CSV file, and whose broker is down.
pub async fn imported(rows: String) -> Plant {
    let plant = Plant::new("").with("rows.csv", rows);
    plant.bulkhead(&["init", "mqtt", "--name", "bus"]).await.exited(0);
    let nowhere = format!("127.0.0.1:{}", crate::support::free_port());
    plant.write("bulkhead.toml", plant.config().file.text().replace("broker.example:1883", &nowhere));
    plant.bulkhead(&["archive", "import", "rows.csv"]).await.exited(0);
    plant
}

/// A document with one quantity for each quarter hour from `start` on.
pub fn delivery(start: &str, quality: &str, quantities: &[f64]) -> String {
    let at = |slot: usize| (time(start) + Duration::from_secs(900) * slot as u32).to_string();
    let value =
        |(slot, quantity)| json!({ "From": at(slot), "To": at(slot + 1), "Quantity": quantity, "Quality": quality });
    let values = Value::from_iter(quantities.iter().enumerate().map(value));
    let record =
        json!({ "MeteringPointRtId": "AT01", "MeterCode": "G.01", "CreationTime": start, "EnergyQuantities": values });
    json!({ "consumptionRecords": [record] }).to_string()
}

pub async fn history(rig: &Rig, path: &str) -> Table {
    rig.read(path, &between(Ticks::UNIX_EPOCH, time("2100-01-01T00:00Z"))).await
}

pub fn cells(rows: &Table, column: &str) -> Vec<String> {
    rows.column(column).map_or(Vec::new(), |column| (0..rows.len()).map(|row| column.get(row).to_string()).collect())
}

/// Waits until a column of a path's whole history is as `expected`.
pub async fn until(rig: &Rig, path: &str, column: &str, expected: &[&str]) {
    eventually(async || (cells(&history(rig, path).await, column) == expected).then_some(())).await;
}

/// What `bulkhead archive status` says of the only archive.
pub async fn status(plant: &Plant) -> Value {
    let status = plant.bulkhead(&["archive", "status", "--format", "json"]).await;
    serde_json::from_str::<Value>(status.exited(0)).unwrap()["archives"][0].take()
}
