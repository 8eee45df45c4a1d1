//! A window of a series, read as Atlas would read it and reduced to what a chart can show.

use std::{collections::BTreeMap, sync::Arc};

use axum::Json;
use axum::extract::{Query, State};
use bulkhead_model::{Comparison, Kind, Predicate, Pushdown, Schema, Table, Ticks, Value, Window, read::quality};
use bulkhead_net::excerpt;
use bulkhead_runtime::Scan;
use serde::{Deserialize, Deserializer, Serialize};

use super::Refusal;
use super::rows::{PAGE_SIZE, Rows};
use crate::console::{Console, Shared, envelope::Envelope, envelope::Point};

const MAX_WIDTH: u16 = 4096;
/// The rows up to a page are all held while the window is read.
const MAX_OFFSET: usize = 50_000;
/// More lanes than this could not be told apart. Further texts share one.
const MAX_STATES: usize = 16;

#[derive(Deserialize)]
pub(super) struct TrendQuery {
    path: String,
    #[serde(deserialize_with = "rfc_3339")]
    from: Ticks,
    #[serde(deserialize_with = "rfc_3339")]
    to: Ticks,
    /// In pixels.
    width: u16,
    /// The column to draw. Without one there are only the newest rows.
    column: Option<String>,
    /// How many of the newest rows to leave out of the table.
    #[serde(default)]
    offset: usize,
}

fn rfc_3339<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Ticks, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

#[derive(Serialize)]
pub(super) struct Trend {
    /// How many rows lie inside the window.
    rows: usize,
    /// The time of the row before it, whose value holds at its start.
    leading: Option<String>,
    /// Milliseconds since the Unix epoch.
    times: Vec<f64>,
    /// For a column of texts, positions in `states`.
    values: Vec<Option<f64>>,
    /// Whether each value's quality is good.
    good: Vec<bool>,
    states: Vec<String>,
    /// By their positions, the values that `values` does not tell: texts that share a lane, and very large integers.
    exact: BTreeMap<usize, String>,
    /// A page of the last rows, as they are.
    newest: Rows,
    page_size: usize,
}

pub(super) async fn trend(State(console): Shared, Query(query): Query<TrendQuery>) -> Result<Json<Trend>, Refusal> {
    if !(1..=MAX_WIDTH).contains(&query.width) {
        return Err(Refusal::Invalid(format!("`width` must be from 1 to {MAX_WIDTH} pixels")));
    }
    if !(query.from.is_valid() && query.to.is_valid() && query.from <= query.to) {
        return Err(Refusal::Invalid("`from` must not be after `to`, and both must be in the years 1 to 9999".into()));
    }
    if query.offset > MAX_OFFSET {
        return Err(Refusal::Invalid(format!("the table goes back {MAX_OFFSET} rows; end the window earlier")));
    }
    console.reading(read(&console, query)).await.map(Json)
}

async fn read(
    console: &Console,
    TrendQuery { path, from, to, width, column, offset }: TrendQuery,
) -> Result<Trend, Refusal> {
    let schema = console.schema(&path).await?;
    let axis = axis_to_draw_on(&schema, column.as_deref())?;
    let predicate = Predicate::all(
        [(Comparison::Gte, from), (Comparison::Lte, to)].map(|(op, time)| Predicate::compare(axis, op, time)),
    );
    let mut scan = Scan::new(console.host.clone(), &path, &schema, &Pushdown { predicate, ..Pushdown::default() });
    let has_states =
        column.as_ref().is_some_and(|name| matches!(schema.kind_of(name), Some(Kind::String | Kind::Guid)));
    let mut reduction = Reduction {
        axis: axis.into(),
        envelope: Envelope::new(Window { start: from, end: to }, width, has_states),
        states: Vec::new(),
        newest: Table::headers(&schema),
        leading: None,
        rows: 0,
        column,
        from,
        offset,
    };
    while let Some(slice) = scan.next().await.map_err(|why| Refusal::unread(&path, why))? {
        reduction = tokio::task::spawn_blocking(move || reduction.with(&slice)).await??;
    }
    Ok(reduction.into_trend())
}

fn axis_to_draw_on<'a>(schema: &'a Schema, column: Option<&str>) -> Result<&'a str, Refusal> {
    if let Some(column) = column.filter(|name| matches!(schema.kind_of(name), None | Some(Kind::DateTime))) {
        return Err(Refusal::Invalid(format!(
            "the path has no column of numbers or texts named {:?}",
            excerpt(column)
        )));
    }
    schema.time_axis.as_deref().ok_or(Refusal::Invalid("a rowset has no time axis; ask /api/rows for it".into()))
}

/// What is kept of the slices so far.
struct Reduction {
    axis: String,
    column: Option<String>,
    from: Ticks,
    offset: usize,
    envelope: Envelope,
    states: Vec<String>,
    newest: Table,
    leading: Option<Ticks>,
    rows: usize,
}

impl Reduction {
    fn with(mut self, slice: &Table) -> Result<Self, Refusal> {
        let times = slice.times(&self.axis).unwrap_or_default();
        if let Some(column) = self.column.as_ref().and_then(|name| slice.column(name)) {
            let qualities = slice.column("Quality");
            for (row, &time) in times.iter().enumerate() {
                let quality = qualities.and_then(|qualities| qualities.get(row).as_f64());
                let (value, exact) = self.level(column.get(row));
                self.envelope.add(Point {
                    time,
                    value,
                    exact,
                    is_good: quality.is_none_or(|quality| quality >= quality::GOOD.into()),
                });
            }
        }
        let (before, inside) = times.split_at(times.partition_point(|&time| time < self.from));
        self.leading = self.leading.or(before.last().copied());
        self.rows += inside.len();
        let (kept, changed) = (self.offset + PAGE_SIZE, "the path's columns changed during the read; try again");
        self.newest
            .append(last_rows(slice, kept.min(inside.len())))
            .map_err(|_| Refusal::Unavailable(changed.into()))?;
        self.newest = last_rows(&self.newest, kept);
        Ok(self)
    }

    /// Where a value is drawn, and its words if that does not tell it.
    fn level(&mut self, value: Value<'_>) -> (Option<f64>, Option<Arc<str>>) {
        match value {
            Value::Bool(flag) => (Some(flag.into()), None),
            Value::String(text) => {
                let text = excerpt(&text);
                let lane =
                    self.states.iter().position(|state| *state == text).unwrap_or(self.states.len()).min(MAX_STATES);
                if lane == self.states.len() {
                    self.states.push(if lane < MAX_STATES { text.clone() } else { "(any other)".into() });
                }
                (Some(lane as f64), (lane == MAX_STATES).then(|| text.into()))
            }
            Value::Int(number) if number.unsigned_abs() >> f64::MANTISSA_DIGITS > 0 => {
                (Some(number as f64), Some(number.to_string().into()))
            }
            other => (other.as_f64(), None),
        }
    }

    fn into_trend(self) -> Trend {
        let milliseconds = |time: Ticks| time.unix_ticks() as f64 / (Ticks::PER_SECOND / 1000) as f64;
        let points: Vec<_> = self.envelope.points().collect();
        let page = Vec::from_iter(0..self.newest.len().saturating_sub(self.offset));
        Trend {
            rows: self.rows,
            leading: self.leading.map(|time| time.to_string()),
            times: points.iter().map(|point| milliseconds(point.time)).collect(),
            values: points.iter().map(|point| point.value).collect(),
            good: points.iter().map(|point| point.is_good).collect(),
            states: self.states,
            exact: points
                .iter()
                .enumerate()
                .filter_map(|(at, point)| Some((at, point.exact.as_deref()?.into())))
                .collect(),
            newest: Rows::of(&self.newest.take(&page)),
            page_size: PAGE_SIZE,
        }
    }
}

fn last_rows(table: &Table, count: usize) -> Table {
    table.take(&Vec::from_iter(table.len().saturating_sub(count)..table.len()))
}
