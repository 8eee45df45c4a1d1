//! What a reply must amount to, worked out row by row. It shares no code with the planner, the guard or the evaluator.
//!
//! Let B be the rows inside the window, plus the last row before it unless one sits exactly on its start. Applying the
//! residual to the reply must give what applying the request, minus its bounds, to B gives.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use bulkhead_model::{Comparison, Direction, Expr, Predicate, Pushdown, Table, Value};

type Row = BTreeMap<String, Value<'static>>;

/// All that a source holds, and how its connector is set up.
pub struct Oracle<'a> {
    pub history: &'a Table,
    /// `None` for a rowset.
    pub axis: Option<&'a str>,
    pub now: i64,
    pub lookback: i64,
}

impl Oracle<'_> {
    /// Panics unless `reply` and `residual` are a right answer to `request`. Among tied rows, any choice will do.
    #[track_caller]
    pub fn assert_answers(&self, request: &Pushdown, reply: &Table, residual: &Pushdown) {
        let actual = page(select(rows(reply), &residual.predicate.iter().collect::<Vec<_>>(), residual), residual);
        let mut conjuncts = Vec::new();
        request.predicate.iter().for_each(|predicate| flatten(predicate, &mut conjuncts));
        let (bounds, filters): (Vec<_>, Vec<_>) =
            conjuncts.into_iter().partition(|conjunct| self.bound(conjunct).is_some());
        // Without a sort, a series ascends.
        let keys: Vec<String> = match request.sort.as_slice() {
            [] => self.axis.iter().map(|axis| axis.to_string()).collect(),
            keys => keys.iter().map(|key| key.field.0.join(".")).collect(),
        };
        let in_key_order = |rows: &[Row]| {
            rows.iter().map(|row| keys.iter().map(|key| cell(row, key)).collect::<Vec<_>>()).collect::<Vec<_>>()
        };
        let mut expected = Vec::new();
        for base in self.choices_of_b(&bounds, &filters) {
            let matching = select(base, &filters, request);
            expected = page(matching.clone(), request);
            let same_keys = format!("{:?}", in_key_order(&actual)).replace("-0.0", "0.0")
                == format!("{:?}", in_key_order(&expected)).replace("-0.0", "0.0");
            if same_keys && all_among(&actual, &matching) {
                return;
            }
        }
        panic!(
            "wrong answer\nrequest: {request:?}\nresidual: {residual:?}\nexpected: {expected:#?}\nactual: {actual:#?}"
        );
    }

    /// B, once for each row that could be the leading one.
    fn choices_of_b(&self, bounds: &[&Predicate], filters: &[&Predicate]) -> Vec<Vec<Row>> {
        let mut all = rows(self.history);
        let Some(axis) = self.axis else { return vec![all] };
        let time = |row: &Row| {
            if let Value::DateTime(time) = row[axis] { i128::from(time.0) } else { panic!("a row has no time") }
        };
        all.sort_by_key(time);
        let exact = self.extent(&Predicate::And(bounds.iter().copied().cloned().collect()));
        let hull = self.extent(&Predicate::And(
            filters.iter().copied().filter(|filter| matches!(filter, Predicate::Or(_))).cloned().collect(),
        ));
        let end = exact.1.or(hull.1).unwrap_or(self.now.into());
        let start = exact.0.or(hull.0).unwrap_or(end - i128::from(self.lookback));
        if start > end {
            return vec![Vec::new()];
        }
        let inside: Vec<Row> = all.iter().filter(|row| (start..=end).contains(&time(row))).cloned().collect();
        match all.iter().map(time).filter(|&time| time <= start).max() {
            Some(last) if last < start => all
                .iter()
                .filter(|row| time(row) == last)
                .map(|row| [vec![row.clone()], inside.clone()].concat())
                .collect(),
            _ => vec![inside],
        }
    }

    fn bound(&self, predicate: &Predicate) -> Option<(Option<i128>, Option<i128>)> {
        let Predicate::Compare { op, left, right } = predicate else { return None };
        let (field, time, axis_is_left) = match (left, right) {
            (Expr::Field(field), Expr::Literal(Value::DateTime(time))) => (field, i128::from(time.0), true),
            (Expr::Literal(Value::DateTime(time)), Expr::Field(field)) => (field, i128::from(time.0), false),
            _ => return None,
        };
        match (op, axis_is_left) {
            _ if Some(field.0.join(".").as_str()) != self.axis => None,
            (Comparison::Neq, _) => None,
            (Comparison::Eq, _) => Some((Some(time), Some(time))),
            (Comparison::Gte, true) | (Comparison::Lte, false) => Some((Some(time), None)),
            (Comparison::Gt, true) | (Comparison::Lt, false) => Some((Some(time + 1), None)),
            (Comparison::Lte, true) | (Comparison::Gte, false) => Some((None, Some(time))),
            (Comparison::Lt, true) | (Comparison::Gt, false) => Some((None, Some(time - 1))),
        }
    }

    fn extent(&self, predicate: &Predicate) -> (Option<i128>, Option<i128>) {
        let sides = |parts: &[Predicate]| parts.iter().map(|part| self.extent(part)).unzip::<_, _, Vec<_>, Vec<_>>();
        match predicate {
            Predicate::And(parts) => {
                let (mins, maxes) = sides(parts);
                (mins.into_iter().flatten().max(), maxes.into_iter().flatten().min())
            }
            Predicate::Or(parts) => {
                let (mins, maxes) = sides(parts);
                let every = |side: Vec<Option<i128>>| {
                    side.into_iter().collect::<Option<Vec<_>>>().unwrap_or_default().into_iter()
                };
                (every(mins).min(), every(maxes).max())
            }
            other => self.bound(other).unwrap_or_default(),
        }
    }
}

fn rows(table: &Table) -> Vec<Row> {
    let row = |row| table.columns().iter().map(|column| (column.name.clone(), column.get(row).into_owned())).collect();
    (0..table.len()).map(row).collect()
}

fn cell(row: &Row, name: &str) -> Value<'static> {
    row.get(name).cloned().unwrap_or(Value::Null)
}

fn all_among(some: &[Row], all: &[Row]) -> bool {
    let mut left: Vec<_> = all.iter().map(|row| format!("{row:?}")).collect();
    some.iter().all(|row| {
        left.iter().position(|text| *text == format!("{row:?}")).map(|found| left.swap_remove(found)).is_some()
    })
}

fn flatten<'a>(predicate: &'a Predicate, conjuncts: &mut Vec<&'a Predicate>) {
    match predicate {
        Predicate::And(parts) => parts.iter().for_each(|part| flatten(part, conjuncts)),
        other => conjuncts.push(other),
    }
}

/// Filters and sorts.
fn select(mut rows: Vec<Row>, filters: &[&Predicate], pushdown: &Pushdown) -> Vec<Row> {
    rows.retain(|row| filters.iter().all(|filter| truth(filter, row) == TRUE));
    for key in pushdown.sort.iter().rev() {
        let name = key.field.0.join(".");
        let (nulls, mut rest): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| cell(row, &name) == Value::Null);
        let is_nan = |value: &Value<'_>| matches!(value, Value::Double(number) if number.is_nan());
        rest.sort_by(|a, b| {
            let (a, b) =
                if key.direction == Direction::Ascending { (&a[&name], &b[&name]) } else { (&b[&name], &a[&name]) };
            order(a, b).unwrap_or(is_nan(a).cmp(&is_nan(b)))
        });
        rows = [rest, nulls].concat();
    }
    rows
}

fn page(rows: Vec<Row>, pushdown: &Pushdown) -> Vec<Row> {
    rows.into_iter()
        .skip(pushdown.skip.unwrap_or(0) as usize)
        .take(pushdown.limit.unwrap_or(i64::MAX) as usize)
        .collect()
}

// Kleene's logic as numbers: `And` is the minimum, `Or` the maximum, and `Not` the negation.
const FALSE: i8 = -1;
const UNKNOWN: i8 = 0;
const TRUE: i8 = 1;

fn truth(predicate: &Predicate, row: &Row) -> i8 {
    let value = |expr: &Expr| match expr {
        Expr::Field(field) => cell(row, &field.0.join(".")),
        Expr::Literal(value) => value.clone(),
    };
    let holds = match predicate {
        Predicate::And(parts) => return parts.iter().map(|part| truth(part, row)).min().unwrap_or(TRUE),
        Predicate::Or(parts) => return parts.iter().map(|part| truth(part, row)).max().unwrap_or(FALSE),
        Predicate::Not(inner) => return -truth(inner, row),
        // Atlas knows what it means. Here it stands for a condition that about half of all rows meet.
        Predicate::Unknown(_) => format!("{row:?}").len().is_multiple_of(2),
        Predicate::Compare { op, left, right } => {
            let (left, right) = (value(left), value(right));
            let is_number = |value: &Value<'_>| matches!(value, Value::Int(_) | Value::Double(_));
            match (op, order(&left, &right)) {
                _ if left == Value::Null || right == Value::Null => return UNKNOWN,
                (Comparison::Eq, order) => order == Some(Ordering::Equal),
                (Comparison::Neq, order) => order != Some(Ordering::Equal),
                (_, None) if is_number(&left) && is_number(&right) => false,
                (_, None) => return UNKNOWN,
                (Comparison::Lt, Some(order)) => order == Ordering::Less,
                (Comparison::Lte, Some(order)) => order != Ordering::Greater,
                (Comparison::Gt, Some(order)) => order == Ordering::Greater,
                (Comparison::Gte, Some(order)) => order != Ordering::Less,
            }
        }
    };
    if holds { TRUE } else { FALSE }
}

fn order(a: &Value<'_>, b: &Value<'_>) -> Option<Ordering> {
    match (a, b) {
        (Value::DateTime(a), Value::DateTime(b)) => a.0.partial_cmp(&b.0),
        (Value::Int(a), Value::Int(b)) => a.partial_cmp(b),
        (Value::Double(a), Value::Double(b)) => a.partial_cmp(b),
        (Value::Int(a), Value::Double(b)) if b.fract() == 0.0 => i128::from(*a).partial_cmp(&(*b as i128)),
        (Value::Int(a), Value::Double(b)) => (*a as f64).partial_cmp(b),
        (Value::Double(_), Value::Int(_)) => order(b, a).map(Ordering::reverse),
        (Value::Bool(a), Value::Bool(b)) => a.partial_cmp(b),
        (Value::String(a), Value::String(b)) => {
            a.encode_utf16().collect::<Vec<_>>().partial_cmp(&b.encode_utf16().collect())
        }
        _ => None,
    }
}
