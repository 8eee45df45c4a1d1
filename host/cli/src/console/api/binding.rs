//! What is at one path.

use axum::Json;
use axum::extract::{Query, State};
use bulkhead_model::{Comparison, Predicate, Pushdown, Table, Ticks};
use serde_json::{Value, json};

use super::{PathQuery, Refusal, rows::Rows};
use crate::console::{Console, Shared};

const MAX_WARNINGS: usize = 10;

/// A path's columns, and for a series its newest row, which is where a chart of it should open.
pub(super) async fn binding(
    State(console): Shared,
    Query(PathQuery { path }): Query<PathQuery>,
) -> Result<Json<Value>, Refusal> {
    let described = async {
        let (schema, now) = (console.schema(&path).await?, bulkhead_sandbox::now());
        let newest = match &schema.time_axis {
            Some(axis) => newest(&console, &path, axis, now).await,
            None => None,
        };
        let (connector, rest) = path.split_once('/').unwrap_or_default();
        let service = console.service(connector).ok_or_else(|| Refusal::not_served(&path))?;
        let label = service.routes().route(rest).map(|(binding, _)| service.label(binding)).unwrap_or_default();
        Ok(Json(json!({
            "unit": label.unit,
            "description": label.description,
            "columns": schema.fields,
            "time_axis": schema.time_axis,
            "now": now.to_string(),
            "newest": newest.as_ref().map(|(time, _)| time.to_string()),
            "newest_row": newest.as_ref().map(|(_, row)| Rows::of(row)),
            "warnings": Vec::from_iter(service.warnings_on(rest).take(MAX_WARNINGS).map(|note| &note.text)),
        })))
    };
    console.reading(described).await
}

/// The leading row of an instant is the newest row up to it. The end of time is asked only for a series that has not
/// begun, because a computed one has a row there. A failure is left for the chart's own read to show.
async fn newest(console: &Console, path: &str, axis: &str, now: Ticks) -> Option<(Ticks, Table)> {
    for instant in [now, Ticks::MAX] {
        let predicate = Some(Predicate::compare(axis, Comparison::Eq, instant));
        let rows = console.host.read(path, &Pushdown { predicate, ..Pushdown::default() }).await.ok()?;
        if let Some(&newest) = rows.times(axis)?.last() {
            return Some((newest, rows.last_row()));
        }
    }
    None
}
