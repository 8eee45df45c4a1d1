//! Random requests, held to the oracle. The data has tied times, nulls, NaN, a collation that ignores case, integers
//! that no double holds, and a session time zone that is not UTC.

use std::time::Duration;

use bulkhead_model::{Bounds, Column, Pushdown, Table, Ticks, Uuid, Value, Values};
use fastrand::Rng;

use super::*;
use crate::support::{oracle::Oracle, random, soon, time};

const SEED: u64 = 0x5EED;
const ROWS: usize = 40;
const REQUESTS: usize = 250;
const DAY: i64 = 86_400 * Ticks::PER_SECOND;

const SCHEMA: &str = r#"
    ALTER ROLE app SET timezone = 'Asia/Kolkata';
    CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
    CREATE TABLE sample (site text, "At" timestamptz, "Local" timestamp, "Day" date, "Value" float8, "Single" float4,
        "Price" numeric(9, 2), "Quality" int2, "Count" int8, "Open" bool, "Note" text COLLATE caseless, "Id" uuid)"#;

const COLUMNS: &str = r#""At", "Local", "Day", "Value", "Single", "Price", "Quality", "Count", "Open", "Note", "Id""#;
const AXES: [Option<&str>; 4] = [Some("At"), Some("Local"), Some("Day"), None];

fn history(rng: &mut Rng, with_gaps: bool) -> Table {
    fn drawn<T: Clone + Default>(rng: &mut Rng, name: &str, nulls: bool, choices: &[T]) -> Column
    where
        Vec<T>: Into<Values>,
    {
        Column::nullable(name, (0..ROWS).map(|_| rng.choice(choices).cloned().filter(|_| !nulls || rng.u8(..6) > 0)))
    }
    let times = |step: i64| Vec::from_iter((0..30).map(|n| Ticks(time("2020-03-01T00:00:00Z").0 + n * step)));
    let odd = if with_gaps { f64::NAN } else { 7.0 };
    let notes = ["", "a", "A", "a ", "é", "it's", "\u{1F600}", "\u{FF21}"].map(String::from);
    let columns = vec![
        drawn(rng, "At", false, &times(10)),
        drawn(rng, "Local", false, &times(DAY / 4)),
        drawn(rng, "Day", false, &times(DAY)),
        drawn(rng, "Value", with_gaps, &[-1.5, -0.0, 0.0, 0.1, 2.0, 9_007_199_254_740_992.0, f64::INFINITY, odd]),
        drawn(rng, "Single", with_gaps, &[0.1_f32.into(), 2.0, 192.5, odd]),
        drawn(rng, "Price", with_gaps, &[-1.5, 0.1, 2.0, 19.99, odd]),
        drawn(rng, "Quality", with_gaps, &[-2, 0, 2, 192]),
        drawn(rng, "Count", with_gaps, &[2, (1 << 53) + 1, 2_882_429_806_056_571_124, i64::MIN]),
        drawn(rng, "Open", with_gaps, &[true, false]),
        drawn(rng, "Note", with_gaps, &notes),
        drawn(rng, "Id", with_gaps, &[1, 0xAB << 120, u128::MAX].map(Uuid::from_u128)),
    ];
    Table::new(columns).unwrap()
}

fn insert(server: &Postgres, site: &str, history: &Table) {
    let literal = |value: Value<'_>| match value {
        Value::Null => "NULL".into(),
        value => format!("'{}'", value.to_string().replace('\'', "''")),
    };
    let row = |row| format!("('{site}', {})", history.row(row).map(literal).collect::<Vec<_>>().join(", "));
    let rows = (0..history.len()).map(row).collect::<Vec<_>>().join(", ");
    server.execute(&format!("SET client_encoding = 'UTF8'; INSERT INTO sample VALUES {rows}")).unwrap();
}

/// Where literals come from: the history, and the history with its times and doubles a little off.
fn with_near_misses(history: &Table) -> Table {
    let mut columns = history.clone().into_columns();
    for column in &mut columns {
        match &mut column.values {
            Values::DateTime(times) => times.iter_mut().for_each(|time| time.0 += 3),
            Values::Double(numbers) => numbers.iter_mut().for_each(|number| *number = number.next_up()),
            _ => {}
        }
    }
    let mut both = history.clone();
    both.append(Table::new(columns).unwrap()).unwrap();
    both
}

/// How many filters, sorts and limits there are, leaving out the bounds.
fn parts(pushdown: &Pushdown, axis: Option<&str>) -> [usize; 3] {
    let is_bound = |conjunct| axis.is_some_and(|axis| Bounds::equivalent_to(conjunct, axis).is_some());
    let filters = pushdown.conjuncts().into_iter().filter(|conjunct| !is_bound(conjunct)).count();
    [filters, usize::from(!pushdown.sort.is_empty()), usize::from(pushdown.limit.is_some())]
}

#[tokio::test(flavor = "multi_thread")]
async fn pushed_down_answers_agree_with_the_oracle() {
    let Some(server) = server(SCHEMA) else { return };
    let query = |axis: Option<&str>| {
        let table = format!("[connectors.fleet.settings.queries.'{}/[Site]']", axis.unwrap_or("Rows"));
        let time_axis = axis.map(|axis| format!("time_axis = '{axis}'")).unwrap_or_default();
        format!("{table}\nsql = 'SELECT {COLUMNS} FROM sample WHERE site = @Site'\n{time_axis}\n")
    };
    let plant = fleet(&server, &format!("default_lookback = '10d'\n{}", AXES.map(query).concat()));
    let rig = plant.start().await;
    let mut rng = Rng::with_seed(SEED);
    let (mut offered, mut left, mut rows) = ([0; 3], [0; 3], 0);

    for (site, with_gaps) in [("dense", false), ("gappy", true)] {
        let history = history(&mut rng, with_gaps);
        insert(&server, site, &history);
        let literals = with_near_misses(&history);
        for axis in AXES {
            let path = format!("fleet/{}/{site}", axis.unwrap_or("Rows"));
            let lookback = Ticks::count(Duration::from_hours(240));
            let oracle = Oracle { history: &history, axis, now: bulkhead_sandbox::now().0, lookback };
            for _ in 0..REQUESTS {
                let request = random::pushdown(&mut rng, &literals, axis);
                let reply = soon(rig.atlas.get_range(&path, &request)).await.unwrap();
                assert_eq!(rig.report("fleet").last_error, None, "{request:?}");
                oracle.assert_answers(&request, &reply.rows, &reply.residual);
                rows += reply.rows.len();
                for (totals, pushdown) in [(&mut offered, &request), (&mut left, &reply.residual)] {
                    totals.iter_mut().zip(parts(pushdown, axis)).for_each(|(total, count)| *total += count);
                }
            }
        }
    }

    let pushed = [0, 1, 2].map(|part| 100 * (offered[part] - left[part]) / offered[part]);
    println!("{rows} rows; of {offered:?} filters, sorts and limits, {pushed:?} per cent were pushed down");
    assert!(pushed.iter().all(|&percent| percent >= 33) && rows > 10_000);
    assert_eq!(rig.report("fleet").repairs, 0);
}
