//! A day's slice of a PostgreSQL table.

use std::time::{Duration, SystemTime};

use bulkhead_model::{Column, Table, Ticks, Window};
use bulkhead_postgres_harness::Postgres;

use crate::measure::{Target, compare, medians_of_equals};
use crate::ranges::START;
use crate::support::{Plant, between};

pub async fn run() {
    let Some(server) = Postgres::start("the PostgreSQL benchmark").unwrap() else { return };
    let mut config = "[connectors.db]\nplugin = 'builtin:postgres'\ngrants.sql.db.url.file = 'dsn'\n".to_owned();
    let select = |table| format!(r#"SELECT ts AS "Timestamp", value AS "Value", 192 AS "Quality" FROM {table}"#);
    for (table, days) in [("small", 3), ("large", 30)] {
        let fill = format!(
            "SELECT '{START}'::timestamptz + n * interval '1 s' AS ts, (n % 977)::float8 AS value FROM generate_series(0, {days} * 86400) n"
        );
        server
            .execute(&format!(
                "CREATE TABLE {table} AS {fill}; CREATE INDEX ON {table} (ts); GRANT SELECT ON {table} TO app"
            ))
            .unwrap();
        server.execute(&format!("VACUUM ANALYZE {table}")).unwrap();
        config += &format!("settings.queries.{table} = {{ sql = '{}', time_axis = 'Timestamp' }}\n", select(table));
    }
    let plant = Plant::new(&config).with("dsn", server.url());
    let host = plant.host().await;
    let day = Window { start: START + Duration::from_secs(86_400), end: START + Duration::from_secs(2 * 86_400 - 1) };
    let sandboxed = async |path| host.answer(path, &between(day.start, day.end)).await.rows;

    let (client, connection) = tokio_postgres::connect(&server.url(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let statement =
        client.prepare(&format!("{} WHERE ts >= $1 AND ts <= $2 ORDER BY ts", select("small"))).await.unwrap();
    let native = async || {
        let [start, end] =
            [day.start, day.end].map(|time| SystemTime::UNIX_EPOCH + Duration::from_secs(time.unix_seconds() as u64));
        let rows = client.query(&statement, &[&start, &end]).await.unwrap();
        let ticks = |time: SystemTime| Ticks::UNIX_EPOCH + time.duration_since(SystemTime::UNIX_EPOCH).unwrap();
        let columns = vec![
            Column::new("Timestamp", rows.iter().map(|row| ticks(row.get(0))).collect::<Vec<_>>()),
            Column::new("Value", rows.iter().map(|row| row.get(1)).collect::<Vec<f64>>()),
            Column::new("Quality", rows.iter().map(|row| row.get(2)).collect::<Vec<i32>>()),
        ];
        assert_eq!(rows.len(), 86_400);
        Table::new(columns).unwrap().into()
    };
    compare(
        "86,400 rows, sandboxed / tokio-postgres",
        medians_of_equals(41, async || sandboxed("db/small").await, native).await,
        Target::AtMost(1.5),
    );
    let times = medians_of_equals(41, async || sandboxed("db/large").await, async || sandboxed("db/small").await).await;
    compare("a day of a table of 30 days / of 3", times, Target::None);
}
