//! The functions that sum up a bucket.

use bulkhead_model::Kind;
use serde::Deserialize;

use crate::cell::Cell;

/// What a rollup computes from a column. Nulls are left out; of nothing but nulls, `count` is 0 and the rest are null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aggregate {
    /// The total.
    Sum,
    /// The mean.
    Avg,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// How many are not null.
    Count,
    /// The earliest.
    First,
    /// The latest.
    Last,
    /// The mean, weighted by each window's length, or by how long each raw sample held.
    #[serde(rename = "twavg", alias = "time-weighted-avg")]
    TimeWeightedAvg,
}

impl Aggregate {
    /// The suffix of its column.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Avg => "avg",
            Self::Min => "min",
            Self::Max => "max",
            Self::Count => "count",
            Self::First => "first",
            Self::Last => "last",
            Self::TimeWeightedAvg => "twavg",
        }
    }

    /// What it gives for a column of this kind, if it applies to one.
    pub(crate) fn result(self, source: Kind) -> Option<Kind> {
        match self {
            Self::Min | Self::Max | Self::First | Self::Last => Some(source),
            Self::Count => Some(Kind::Long),
            Self::Sum | Self::Avg | Self::TimeWeightedAvg => {
                matches!(source, Kind::Double | Kind::Int | Kind::Long | Kind::Bool).then_some(Kind::Double)
            }
        }
    }
}

/// One function's progress through one bucket.
pub(super) struct Accumulator {
    function: Aggregate,
    chosen: Cell<'static>,
    total: f64,
    /// The number of values, or the ticks that they held for.
    weight: i64,
}

impl Accumulator {
    pub(super) fn new(function: Aggregate) -> Self {
        Self { function, chosen: Cell::Null, total: 0.0, weight: 0 }
    }

    /// Takes in a row of the bucket.
    pub(super) fn add(&mut self, cell: &Cell<'static>) {
        let first = matches!(self.chosen, Cell::Null);
        match self.function {
            _ if matches!(cell, Cell::Null) => {}
            Aggregate::Sum | Aggregate::Avg | Aggregate::Count => {
                self.total += cell.number().unwrap_or_default();
                self.weight += 1;
            }
            Aggregate::Min if first || *cell < self.chosen => self.chosen = cell.clone(),
            Aggregate::Max if first || *cell > self.chosen => self.chosen = cell.clone(),
            Aggregate::First if first => self.chosen = cell.clone(),
            Aggregate::Last => self.chosen = cell.clone(),
            Aggregate::Min | Aggregate::Max | Aggregate::First | Aggregate::TimeWeightedAvg => {}
        }
    }

    /// Takes in that `cell` was the value for `ticks` of the bucket.
    pub(super) fn hold(&mut self, cell: &Cell<'_>, ticks: i64) {
        if let (Aggregate::TimeWeightedAvg, Some(number), 1..) = (self.function, cell.number(), ticks) {
            self.total += number * ticks as f64;
            self.weight = self.weight.saturating_add(ticks);
        }
    }

    /// Gives the result, and starts afresh.
    pub(super) fn finish(&mut self) -> Cell<'static> {
        let Self { function, chosen, total, weight } = std::mem::replace(self, Self::new(self.function));
        match function {
            Aggregate::Min | Aggregate::Max | Aggregate::First | Aggregate::Last => chosen,
            Aggregate::Count => Cell::Int(weight),
            _ if weight == 0 => Cell::Null,
            Aggregate::Sum => Cell::real(total),
            Aggregate::Avg | Aggregate::TimeWeightedAvg => Cell::real(total / weight as f64),
        }
    }
}
