//! Filtering and sorting as Atlas is assumed to do them, which is as Cypher does: a comparison with null is unknown,
//! only rows known to match are kept, sorts are stable with nulls last, and strings compare ordinally.

use std::cmp::Ordering;

use crate::{Column, Comparison, Direction, Expr, Predicate, Pushdown, SortKey, Table, Value};

/// True, false or unknown.
type Truth = Option<bool>;

impl Table {
    /// Filters, sorts, skips and limits, in that order.
    ///
    /// ```
    /// use bulkhead_model::{Column, Comparison, Predicate, Pushdown, Table};
    ///
    /// let table = Table::new(vec![Column::nullable("Load", [Some(0.9), None, Some(0.2)])])?;
    /// let predicate = Some(Predicate::compare("Load", Comparison::Lt, 0.5));
    /// assert_eq!(table.apply(&Pushdown { predicate, ..Pushdown::default() }).len(), 1);
    /// # Ok::<(), bulkhead_model::ShapeError>(())
    /// ```
    pub fn apply(&self, pushdown: &Pushdown) -> Self {
        let mut rows: Vec<_> = (0..self.len()).collect();
        if let Some(predicate) = &pushdown.predicate {
            let matches = self.matcher(predicate);
            rows.retain(|&row| matches(row));
        }
        let order = self.comparator(&pushdown.sort);
        rows.sort_by(|&a, &b| order(a, b));
        let count = |number: i64| usize::try_from(number.max(0)).unwrap_or(usize::MAX);
        rows.drain(..pushdown.skip.map_or(0, count).min(rows.len()));
        rows.truncate(pushdown.limit.map_or(usize::MAX, count));
        self.take(&rows)
    }

    /// A test of whether a row matches. A column that the table lacks reads as null.
    pub fn matcher<'a>(&'a self, predicate: &'a Predicate) -> impl Fn(usize) -> bool + 'a {
        let truth = self.truth(predicate);
        move |row| truth(row) == Some(true)
    }

    /// The order that `keys` put two rows in.
    pub fn comparator<'a>(&'a self, keys: &[SortKey]) -> impl Fn(usize, usize) -> Ordering + use<'a> {
        let keys: Vec<(&Column, Direction)> =
            keys.iter().filter_map(|key| Some((self.column(&key.field.column())?, key.direction))).collect();
        move |a, b| {
            let mut orders =
                keys.iter().map(|(column, direction)| sort_order(&column.get(a), &column.get(b), *direction));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        }
    }

    /// Looks the columns up once, rather than for each row.
    fn truth<'a>(&'a self, predicate: &'a Predicate) -> Box<dyn Fn(usize) -> Truth + 'a> {
        match predicate {
            Predicate::Compare { op, left, right } => {
                let (left, right) = (self.operand(left), self.operand(right));
                Box::new(move |row| compare(*op, &left(row), &right(row)))
            }
            Predicate::And(parts) | Predicate::Or(parts) => {
                let deciding = matches!(predicate, Predicate::Or(_));
                let parts: Vec<_> = parts.iter().map(|part| self.truth(part)).collect();
                Box::new(move |row| combine(parts.iter().map(|part| part(row)), deciding))
            }
            Predicate::Not(inner) => {
                let inner = self.truth(inner);
                Box::new(move |row| inner(row).map(|holds| !holds))
            }
            Predicate::Unknown(_) => Box::new(|_| None),
        }
    }

    fn operand<'a>(&'a self, expr: &'a Expr) -> impl Fn(usize) -> Value<'a> {
        let column = if let Expr::Field(field) = expr { self.column(&field.column()) } else { None };
        move |row| match expr {
            Expr::Field(_) => column.map_or(Value::Null, |column| column.get(row)),
            Expr::Literal(Value::String(text)) => text.as_ref().into(),
            Expr::Literal(value) => value.clone(),
        }
    }
}

/// One `deciding` part settles it: false for `And`, true for `Or`. Failing that, an unknown part leaves it unknown.
fn combine(parts: impl Iterator<Item = Truth>, deciding: bool) -> Truth {
    let mut truth = Some(!deciding);
    for part in parts {
        match part {
            Some(holds) if holds == deciding => return part,
            Some(_) => {}
            None => truth = None,
        }
    }
    truth
}

fn compare(op: Comparison, left: &Value<'_>, right: &Value<'_>) -> Truth {
    if *left == Value::Null || *right == Value::Null {
        return None;
    }
    let Some(order) = left.order(right) else {
        // NaN is neither less nor greater than a number. Values of different kinds are unequal, and have no order.
        let numbers = left.as_f64().is_some() && right.as_f64().is_some();
        return match op {
            Comparison::Eq => Some(false),
            Comparison::Neq => Some(true),
            _ => numbers.then_some(false),
        };
    };
    Some(match op {
        Comparison::Eq => order.is_eq(),
        Comparison::Neq => order.is_ne(),
        Comparison::Lt => order.is_lt(),
        Comparison::Lte => order.is_le(),
        Comparison::Gt => order.is_gt(),
        Comparison::Gte => order.is_ge(),
    })
}

/// A total order on the cells of one column. NaN counts as the largest number.
fn sort_order(a: &Value<'_>, b: &Value<'_>, direction: Direction) -> Ordering {
    let is_nan = |value: &Value<'_>| value.as_f64().is_some_and(f64::is_nan);
    let ascending = a.order(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)));
    let nulls_last = (*a == Value::Null).cmp(&(*b == Value::Null));
    nulls_last.then(if direction == Direction::Ascending { ascending } else { ascending.reverse() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loads() -> Table {
        let loads = Column::nullable("Load", [Some(2.0), None, Some(f64::NAN), Some(1.0), Some(2.0)]);
        Table::new(vec![Column::new("Row", vec![0, 1, 2, 3, 4]), loads]).unwrap()
    }

    fn rows(pushdown: Pushdown) -> crate::Values {
        loads().apply(&pushdown).column("Row").unwrap().values.clone()
    }

    fn matching(predicate: Predicate) -> crate::Values {
        rows(Pushdown { predicate: Some(predicate), ..Pushdown::default() })
    }

    #[test]
    fn a_null_matches_neither_a_comparison_nor_its_negation() {
        let low = || Predicate::compare("Load", Comparison::Lt, 2);
        assert_eq!(matching(low()), vec![3].into());
        assert_eq!(matching(Predicate::Not(low().into())), vec![0, 2, 4].into());
        assert_eq!(
            matching(Predicate::Or(vec![low(), Predicate::compare("Row", Comparison::Eq, 1)])),
            vec![1, 3].into()
        );
    }

    #[test]
    fn sorts_are_stable_with_nulls_last_either_way() {
        let sorted = |direction| {
            rows(Pushdown { sort: vec![SortKey { field: "Load".into(), direction }], ..Pushdown::default() })
        };
        assert_eq!(sorted(Direction::Ascending), vec![3, 0, 4, 2, 1].into());
        assert_eq!(sorted(Direction::Descending), vec![2, 0, 4, 3, 1].into());
    }

    #[test]
    fn integers_compare_exactly_with_doubles() {
        let (odd, even) = (Value::Int((1 << 53) + 1), Value::Double((1_u64 << 53) as f64));
        assert_eq!(compare(Comparison::Gt, &odd, &even), Some(true));
        assert_eq!(compare(Comparison::Lt, &Value::Int(i64::MAX), &Value::Double(i64::MAX as f64)), Some(true));
    }

    #[test]
    fn strings_compare_by_utf16_code_unit() {
        assert_eq!(compare(Comparison::Lt, &"\u{1F600}".into(), &"\u{FF21}".into()), Some(true));
        assert_eq!(compare(Comparison::Lt, &"Z".into(), &"a".into()), Some(true));
    }
}
