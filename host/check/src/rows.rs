//! Comparing tables where the contract leaves the order of tied rows open.

use std::collections::HashMap;

use bulkhead_model::Table;

/// `1 row` or `2 rows`.
pub(crate) fn count(rows: usize) -> String {
    format!("{rows} {}", if rows == 1 { "row" } else { "rows" })
}

/// One row, for a message.
pub(crate) fn show(rows: &Table, row: usize) -> String {
    format!("({})", rows.row(row).map(|cell| cell.to_string()).collect::<Vec<_>>().join(", "))
}

/// The first of `rows` that `others` lacks, or holds less often.
pub(crate) fn first_not_in(rows: &Table, others: &Table) -> Option<String> {
    let key = |table: &Table, row| format!("{:?}", table.row(row).collect::<Vec<_>>());
    let mut spare = HashMap::<_, usize>::new();
    (0..others.len()).for_each(|row| *spare.entry(key(others, row)).or_default() += 1);
    let mut take = |row| spare.get_mut(&key(rows, row)).filter(|left| **left > 0).map(|left| *left -= 1);
    (0..rows.len()).find(|&row| take(row).is_none()).map(|row| show(rows, row))
}

/// How `got` differs from `expected`, in any order.
pub(crate) fn difference(got: &Table, expected: &Table) -> Option<String> {
    if got.is_identical(expected) {
        return None;
    }
    let missing = first_not_in(expected, got).map(|row| format!("{row} is missing"));
    let example = missing.or_else(|| first_not_in(got, expected).map(|row| format!("{row} is extra")))?;
    Some(format!("{} against {}, and {example}", count(got.len()), expected.len()))
}

#[cfg(test)]
mod tests {
    use bulkhead_model::Column;

    use super::*;

    fn table<const N: usize>(cells: [Option<f64>; N]) -> Table {
        Table::new(vec![Column::nullable("Load", cells)]).unwrap()
    }

    #[test]
    fn order_does_not_count_but_repeats_do() {
        let (one, nan) = (Some(1.0), Some(f64::NAN));
        assert_eq!(difference(&table([one, None, nan]), &table([nan, one, None])), None);
        assert_eq!(difference(&table([one, one]), &table([one])).unwrap(), "2 rows against 1, and (1) is extra");
        assert_eq!(difference(&table([one]), &table([None])).unwrap(), "1 row against 1, and (null) is missing");
    }
}
