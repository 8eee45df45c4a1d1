//! Random requests. Their literals come from the rows, so that filters cut through the data and hit its values exactly.

use bulkhead_model::{Comparison, Direction, Expr, Predicate, SortKey, Table, Ticks, Value, Window};
use fastrand::Rng;

use super::case::Case;

const COMPARISONS: [Comparison; 6] =
    [Comparison::Eq, Comparison::Neq, Comparison::Lt, Comparison::Lte, Comparison::Gt, Comparison::Gte];

pub(super) struct Dice<'a> {
    rng: Rng,
    rows: &'a Table,
    windows: [Window; 2],
}

impl<'a> Dice<'a> {
    pub(super) fn new(seed: u64, rows: &'a Table, axis: Option<&str>, window: Window) -> Self {
        // Starting just after a row makes that the leading row, which filters must treat as any other.
        let start = axis.map_or(window.start, |_| Ticks(window.start.0 + 1).min(window.end));
        Self { rng: Rng::with_seed(seed), rows, windows: [window, Window { start, ..window }] }
    }

    pub(super) fn case(&mut self) -> Case {
        let [on_a_row, after_a_row] = self.windows;
        Case {
            window: if self.rng.bool() { on_a_row } else { after_a_row },
            filters: (0..self.few()).filter_map(|_| self.filter(2)).collect(),
            sort: (0..self.few()).filter_map(|_| self.sort_key()).collect(),
            skip: (self.rng.u8(..3) == 0).then(|| self.rng.i64(0..5)),
            limit: self.rng.bool().then(|| self.rng.i64(1..8)),
        }
    }

    /// Often none, since a skip or limit can be claimed only with all that comes before it.
    fn few(&mut self) -> usize {
        self.rng.choice([0, 0, 1, 1, 1, 2]).unwrap_or_default()
    }

    fn filter(&mut self, depth: u8) -> Option<Predicate> {
        Some(match self.rng.u8(..8) {
            0 if depth > 0 => Predicate::Not(self.filter(depth - 1)?.into()),
            1 if depth > 0 => Predicate::Or(vec![self.filter(depth - 1)?, self.filter(depth - 1)?]),
            2 if depth > 0 => Predicate::And(vec![self.filter(depth - 1)?, self.filter(depth - 1)?]),
            _ => self.comparison()?,
        })
    }

    fn comparison(&mut self) -> Option<Predicate> {
        let column = self.rng.choice(self.rows.columns())?;
        let cell = column.get(self.rng.choice(0..self.rows.len())?).into_owned();
        let literal = Expr::Literal(if self.rng.u8(..4) == 0 { near_miss(cell) } else { cell });
        let (field, op) = (Expr::Field(column.name.as_str().into()), self.rng.choice(COMPARISONS)?);
        let (left, right) = if self.rng.u8(..5) == 0 { (literal, field) } else { (field, literal) };
        Some(Predicate::Compare { op, left, right })
    }

    fn sort_key(&mut self) -> Option<SortKey> {
        let field = self.rng.choice(self.rows.columns())?.name.as_str().into();
        Some(SortKey { field, direction: self.rng.choice([Direction::Ascending, Direction::Descending])? })
    }
}

/// A value that a source would take for `cell` if it rounded, or ignored case.
fn near_miss(cell: Value<'static>) -> Value<'static> {
    match cell {
        Value::DateTime(time) => Ticks(time.0 + 1).min(Ticks::MAX).into(),
        Value::Double(number) => number.next_up().into(),
        Value::Int(number) => (number as f64 + 0.5).into(),
        Value::String(text) if text.chars().any(char::is_lowercase) => text.to_uppercase().into(),
        Value::String(text) => text.to_lowercase().into(),
        Value::Null | Value::Bool(_) => Value::Null,
    }
}
