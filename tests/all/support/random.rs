//! Random requests. Their literals come from the history itself, so that they hit rows, ties and edges often.

use bulkhead_model::{Comparison, Direction, Expr, Predicate, Pushdown, SortKey, Table, Ticks, Value};
use fastrand::Rng;

const OPERATORS: [Comparison; 6] =
    [Comparison::Eq, Comparison::Neq, Comparison::Lt, Comparison::Lte, Comparison::Gt, Comparison::Gte];

/// A request on `history`, which must have rows. It is never a probe.
pub fn pushdown(rng: &mut Rng, history: &Table, axis: Option<&str>) -> Pushdown {
    let mut conjuncts = Vec::new();
    for ops in [[Comparison::Gte, Comparison::Gt], [Comparison::Lte, Comparison::Lt]] {
        if let Some(axis) = axis.filter(|_| rng.u8(..5) > 0) {
            // The earlier of two times starts the window and the later ends it, so that few windows are empty.
            let [a, b] = [(); 2].map(|()| near(rng, history, axis));
            let time = if ops[0] == Comparison::Gte { a.min(b) } else { a.max(b) };
            let op = ops[rng.usize(..2)];
            conjuncts.push(either_way(rng, axis, op, Expr::Literal(time.into())));
        }
    }
    conjuncts.extend((0..rng.choice([0, 0, 1, 1, 2]).unwrap()).map(|_| predicate(rng, history, 2)));
    rng.shuffle(&mut conjuncts);
    if conjuncts.len() > 2 && rng.bool() {
        let nested = conjuncts.split_off(1);
        conjuncts.push(Predicate::And(nested));
    }
    let keys = 0..rng.choice([0, 0, 1, 2]).unwrap();
    let key = |_| SortKey {
        field: column(rng, history).into(),
        direction: if rng.bool() { Direction::Ascending } else { Direction::Descending },
    };
    Pushdown {
        predicate: Predicate::all(conjuncts),
        sort: keys.map(key).collect(),
        limit: rng.bool().then(|| rng.i64(1..8)),
        skip: (rng.u8(..3) == 0).then(|| rng.i64(0..4)),
    }
}

fn predicate(rng: &mut Rng, history: &Table, depth: u8) -> Predicate {
    let parts = |rng: &mut Rng| (0..rng.usize(1..=3)).map(|_| predicate(rng, history, depth - 1)).collect();
    match if depth == 0 { 0 } else { rng.u8(..8) } {
        5 => Predicate::And(parts(rng)),
        6 => Predicate::Or(parts(rng)),
        7 => Predicate::Not(predicate(rng, history, depth - 1).into()),
        _ => {
            let name = column(rng, history);
            // Now and then the other side is null, a column, or a value of another kind.
            let other = match rng.u8(..16) {
                0 => Expr::Literal(Value::Null),
                1 => Expr::Field(column(rng, history).into()),
                choice => {
                    let source = if choice == 2 { column(rng, history) } else { name };
                    Expr::Literal(history.column(source).unwrap().get(rng.usize(..history.len())).into_owned())
                }
            };
            let op = rng.choice(OPERATORS).unwrap();
            either_way(rng, name, op, other)
        }
    }
}

fn column<'a>(rng: &mut Rng, history: &'a Table) -> &'a str {
    &rng.choice(history.columns()).unwrap().name
}

/// A row's time, or a tick or two beside it.
fn near(rng: &mut Rng, history: &Table, axis: &str) -> Ticks {
    Ticks(rng.choice(history.times(axis).unwrap()).unwrap().0 + rng.choice([0, 0, 0, -1, 1, -2, 2]).unwrap())
}

fn either_way(rng: &mut Rng, column: &str, op: Comparison, other: Expr) -> Predicate {
    let field = Expr::Field(column.into());
    if rng.u8(..4) > 0 {
        Predicate::Compare { op, left: field, right: other }
    } else {
        Predicate::Compare { op: op.mirrored(), left: other, right: field }
    }
}
