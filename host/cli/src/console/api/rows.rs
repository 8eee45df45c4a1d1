//! Rows as the page shows them in a table.

use axum::Json;
use axum::extract::{Query, State};
use bulkhead_model::{Column, Field, Pushdown, Table, Value};
use bulkhead_net::excerpt;
use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::{console::Shared, output};

/// The most rows in one answer.
pub(super) const PAGE_SIZE: usize = 100;
const MAX_COLUMNS: usize = 200;
/// JavaScript reads a JSON number as a double, which rounds a larger integer.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// A few rows, with long texts and very wide tables cut short.
#[derive(Serialize)]
pub(super) struct Rows {
    columns: Vec<Field>,
    more_columns: usize,
    rows: Vec<Vec<serde_json::Value>>,
}

impl Rows {
    /// The table's first rows.
    pub(super) fn of(table: &Table) -> Self {
        let row = |row| table.row(row).take(MAX_COLUMNS).map(cell).collect();
        Self {
            columns: table.columns().iter().take(MAX_COLUMNS).map(Column::field).collect(),
            more_columns: table.columns().len().saturating_sub(MAX_COLUMNS),
            rows: (0..table.len().min(PAGE_SIZE)).map(row).collect(),
        }
    }
}

fn cell(value: Value<'_>) -> serde_json::Value {
    match value {
        Value::String(text) => excerpt(&text).into(),
        Value::Int(number) if number.unsigned_abs() > MAX_EXACT_INTEGER => number.to_string().into(),
        other => output::rows::json(other),
    }
}

#[derive(Deserialize)]
pub(super) struct PageQuery {
    path: String,
    #[serde(default)]
    offset: u32,
}

#[derive(Serialize)]
pub(super) struct Page {
    #[serde(flatten)]
    rows: Rows,
    page_size: usize,
    more: bool,
}

/// One page of a rowset.
pub(super) async fn page(State(console): Shared, Query(query): Query<PageQuery>) -> Result<Json<Page>, Refusal> {
    // One row too many shows whether there is another page.
    let request =
        Pushdown { skip: Some(query.offset.into()), limit: Some(PAGE_SIZE as i64 + 1), ..Pushdown::default() };
    let paging = async {
        let rows = console.host.read(&query.path, &request).await.map_err(|why| Refusal::unread(&query.path, why))?;
        Ok(Json(Page { rows: Rows::of(&rows), page_size: PAGE_SIZE, more: rows.len() > PAGE_SIZE }))
    };
    console.reading(paging).await
}
