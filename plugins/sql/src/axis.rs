//! A time column in whatever form a table has it.
//!
//! A window is converted to that form in a statement's parameters, and never the column to instants, so that its index is
//! used. Bounds are rounded outwards, and a [`Slice`](crate::Slice) then cuts the rows exactly.

use bulkhead_sdk::model::{Field, Value, Values};
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::sql::{Dialect, Output};
use serde::{Deserialize, Serialize};

use crate::{Parameters, advice, zone::Zone};

const TICKS_PER_MICROSECOND: i64 = 10;
/// 1980 to 2200. Each unit is a thousand times the next, so only one puts a number inside.
const PLAUSIBLE: Window =
    Window { start: Ticks::from_unix_seconds(315_532_800), end: Ticks::from_unix_seconds(7_258_118_400) };

/// What a number counts since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    /// Seconds.
    S,
    /// Milliseconds.
    Ms,
    /// Microseconds.
    Us,
    /// Nanoseconds.
    Ns,
}

impl Unit {
    const ALL: [(Self, &str); 4] = [(Self::S, "s"), (Self::Ms, "ms"), (Self::Us, "us"), (Self::Ns, "ns")];

    fn nanos(self) -> i64 {
        match self {
            Self::S => 1_000_000_000,
            Self::Ms => 1_000_000,
            Self::Us => 1_000,
            Self::Ns => 1,
        }
    }

    fn instant(self, count: &Value<'_>) -> Option<Ticks> {
        let nanos = match *count {
            Value::Int(count) => i128::from(count) * i128::from(self.nanos()),
            // A double holds today's date to the microsecond, and no finer.
            Value::Double(count) if count.abs() < 1e21 => (count * (self.nanos() as f64 / 1e3)).round() as i128 * 1000,
            _ => return None,
        };
        Some(Ticks::from_unix_nanos(nanos)).filter(|time| time.is_valid())
    }

    /// The whole units up to `time`.
    fn count(self, time: Ticks) -> i128 {
        (i128::from(time.unix_ticks()) * 100).div_euclid(self.nanos().into())
    }
}

/// A time column.
#[derive(Clone, Deserialize, Serialize)]
pub struct Axis {
    pub(crate) dialect: Dialect,
    pub(crate) column: Field,
    unit: Option<Unit>,
    /// Only for a column that has none of its own.
    pub(crate) zone: Option<Zone>,
}

/// Whether a column holds what some clock showed, and not instants.
pub(crate) fn is_zoneless(dialect: Dialect, column: &Output) -> bool {
    match (dialect, column.type_name.as_str()) {
        (Dialect::MySql, name) => matches!(name, "datetime" | "date"),
        (_, name) => matches!(name, "timestamp" | "date"),
    }
}

impl Axis {
    /// A `bigint` column that counts from the Unix epoch.
    pub fn epoch(dialect: Dialect, name: &str, unit: Unit) -> Self {
        Self { dialect, column: Field::new(name, Kind::Long), unit: Some(unit), zone: None }
    }

    pub(crate) fn new(dialect: Dialect, column: &Output, unit: Option<Unit>, zone: Option<&Zone>) -> Result<Self> {
        let fix = match (column.field.kind, unit) {
            (Kind::DateTime, None) | (Kind::Int | Kind::Long | Kind::Double, Some(_)) => {
                let zone = zone.filter(|_| is_zoneless(dialect, column)).cloned();
                return Ok(Self { dialect, column: column.field.clone(), unit, zone });
            }
            (Kind::DateTime, Some(_)) => "remove time_unit, which is for numbers",
            (Kind::Int | Kind::Long | Kind::Double, None) => r#"set time_unit to "s", "ms", "us" or "ns""#,
            _ => "choose a date, a timestamp or a number",
        };
        Err(Error::configuration(format!("its time column {:?} is a {}; {fix}", column.field.name, column.type_name)))
    }

    pub(crate) fn name(&self) -> String {
        self.dialect.quote(&self.column.name)
    }

    /// A cell that stands for a time before `time`, and as little before as the form allows.
    pub(crate) fn below(&self, time: Ticks) -> Value<'static> {
        let time = Ticks(time.0 - 1).max(Ticks::MIN);
        match (self.unit, &self.zone) {
            (Some(unit), _) => self.number(unit.count(time)),
            (None, Some(zone)) => whole_microseconds(zone.local(time)),
            (None, None) => whole_microseconds(time),
        }
    }

    /// No cell that stands for `time` or earlier is greater than this.
    pub(crate) fn above(&self, time: Ticks) -> Value<'static> {
        match (self.unit, &self.zone) {
            (Some(unit), _) => self.number(unit.count(Ticks(time.0 + 1)) + 1),
            (None, Some(zone)) => whole_microseconds(zone.latest_local(time)),
            (None, None) => whole_microseconds(time),
        }
    }

    /// PostgreSQL reads a parameter as the column's type, which must be able to hold it.
    fn number(&self, count: i128) -> Value<'static> {
        let (least, most) = match self.column.kind {
            Kind::Int => (i32::MIN.into(), i32::MAX.into()),
            _ => (i64::MIN.into(), i64::MAX.into()),
        };
        Value::Int(count.clamp(least, most) as i64)
    }

    /// A statement for the latest time before `time` in `rows`, which is a table with a `WHERE` and a condition.
    pub(crate) fn latest_before(&self, time: Ticks, rows: &str, parameters: &mut Parameters) -> String {
        let name = self.name();
        let (first, last) = (parameters.bind(self.below(Ticks::MIN)), parameters.bind(self.below(time)));
        let mut conditions = format!("{name} >= {first} AND {name} <= {last}");
        if self.dialect == Dialect::MySql && self.unit.is_none() {
            // It can store `2026-00-05`, which names no day.
            conditions += &format!(" AND EXTRACT(MONTH FROM {name}) > 0 AND EXTRACT(DAY FROM {name}) > 0");
        }
        format!("SELECT {name} FROM {rows} AND {conditions} ORDER BY {name} DESC LIMIT 1")
    }

    /// The end of a statement that gives the rows of `window` and perhaps a few more, oldest first.
    pub(crate) fn within(&self, window: Window, parameters: &mut Parameters) -> String {
        let name = self.name();
        let (first, last) = (parameters.bind(self.below(window.start)), parameters.bind(self.above(window.end)));
        format!("{name} >= {first} AND {name} <= {last} ORDER BY {name}")
    }

    /// The latest instant in a result of [`Self::latest_before`].
    pub(crate) fn latest_of(&self, found: Table) -> Option<Ticks> {
        let instants = self.instants(found.into_columns().pop()?);
        let Values::DateTime(times) = &instants.values else { return None };
        times.iter().enumerate().filter(|(row, _)| !instants.is_null(*row)).map(|(_, time)| *time).max()
    }

    /// The column's cells as instants. One that stands for none is null.
    pub(crate) fn instants(&self, mut column: Column) -> Column {
        if let Some(unit) = self.unit {
            let instants = (0..column.values.len()).map(|row| unit.instant(&column.get(row)));
            return Column::nullable(&column.name, instants);
        }
        if let Some(zone) = &self.zone {
            zone.resolve(&mut column);
        }
        column
    }

    /// What suggests that the column is misread, judging by its type and by one of `rows`.
    pub(crate) fn doubt(&self, column: &Output, rows: &str, parameters: &Parameters) -> Result<Option<String>> {
        let name = &self.column.name;
        if self.zone.is_none() && is_zoneless(self.dialect, column) {
            return Ok(Some(advice::set_timezone(name)));
        }
        let Some(unit) = self.unit else { return Ok(None) };
        let sample = parameters.rows(&format!("SELECT {0} FROM {rows} AND {0} > 0 LIMIT 1", self.name()))?;
        let Some(count) = (0..sample.len()).flat_map(|row| sample.row(row)).next() else { return Ok(None) };
        let fits = |unit: Unit| unit.instant(&count).is_some_and(|time| PLAUSIBLE.contains(time));
        let better = Unit::ALL.into_iter().find(|(other, _)| *other != unit && fits(*other));
        Ok(better
            .map(|(_, unit)| format!("its time column {name:?} holds {count}, which looks like time_unit = {unit:?}")))
    }
}

/// Both servers would round a finer time, which may be upwards.
fn whole_microseconds(time: Ticks) -> Value<'static> {
    Ticks(time.0 - time.0 % TICKS_PER_MICROSECOND).into()
}
