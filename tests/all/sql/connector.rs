use bulkhead_model::{Column, Comparison, Direction, Predicate, Pushdown, SortKey, Table, Ticks};
use bulkhead_simulator::Event;

use super::*;
use crate::support::{Finished, between, soon, time};

fn at(clock: &str) -> Ticks {
    time(&format!("2026-03-01T{clock}Z"))
}

fn values(rows: &Table) -> Vec<f64> {
    (0..rows.len()).map(|row| rows.column("Value").unwrap().get(row).as_f64().unwrap()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_documented_configuration_works_as_written() {
    let Some(server) = server(TRACK) else { return };
    let connector =
        "[connectors.fleet]\nplugin = \"builtin:postgres\"\ngrants.sql.db = { url = { env = \"FLEET_DSN\" } }";
    let plant = Plant::new(&format!("{connector}{TRUCKS}"));
    let window = ["--from", "2026-03-01T01:10:00Z", "--to", "2026-03-01T02:00:00Z"];
    let mut query = plant.command(&["query", "fleet/Truck/17", "--format", "csv"]);
    let finished = Finished::of(query.args(window).env("FLEET_DSN", server.url())).await;
    let expected = ["Timestamp,Value,Quality", "2026-03-01T01:00:00Z,2,192", "2026-03-01T02:00:00Z,4,192"];
    assert_eq!(finished.exited(0).lines().collect::<Vec<_>>(), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_path_parameter_is_only_ever_a_value() {
    let Some(server) = server(TRACK) else { return };
    let echo =
        "[connectors.fleet.settings.queries]\n'Echo/[Text:path]'.sql = 'SELECT @Text AS \"a \"\"b\"; -- as it came'";
    let plant = fleet(&server, &format!("{echo}{TRUCKS}"));
    let rig = plant.start().await;
    let text = "x'); DELETE FROM track; /* $1 @Text";
    let request =
        Pushdown { predicate: Some(Predicate::compare("a \"b", Comparison::Eq, text)), ..Pushdown::default() };
    assert_eq!(
        rig.read(&format!("fleet/Echo/{text}"), &request).await.columns(),
        [Column::new("a \"b", vec![text.to_owned()])]
    );
    assert!(rig.read("fleet/Truck/17 OR true", &between(at("00:00"), at("23:00"))).await.columns().is_empty());
    assert_eq!(rig.report("fleet").failures, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unmappable_column_is_named_at_load_and_spares_the_other_queries() {
    let Some(server) = server(TRACK) else { return };
    let places =
        "[connectors.fleet.settings.queries]\nPlaces.sql = 'SELECT truck, point(lat, lat) AS place FROM track'";
    let finished = fleet(&server, &format!("{places}{TRUCKS}")).bulkhead(&["validate"]).await;
    let findings = finished.exited(1);
    assert!(
        findings.contains("\"Places\" is not served: sql.db: the column \"place\" has the type point"),
        "{findings}"
    );
    assert!(findings.contains("serves 1 path"), "{findings}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slice_reads_only_its_own_rows_of_a_large_table() {
    let history = "INSERT INTO track SELECT 17, '2026-02-01Z'::timestamptz + n * interval '1 min', n
        FROM generate_series(-100000, 100000) n; ANALYZE track";
    let Some(server) = server(&format!("{TRACK}; {history}")) else { return };
    // A session reports its counts when it ends.
    let rows_read = || {
        server.restart().unwrap();
        let sql = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'track'";
        server.execute(sql).unwrap().parse::<u64>().unwrap()
    };
    let before = rows_read();
    let plant = fleet(&server, TRUCKS);
    let rig = plant.start().await;

    let slice = rig.read("fleet/Truck/17", &between(time("2026-02-01T00:00:30Z"), time("2026-02-01T01:00:00Z"))).await;
    assert_eq!(values(&slice), Vec::from_iter((0..=60).map(f64::from)));
    let sort = vec![SortKey { field: "Timestamp".into(), direction: Direction::Descending }];
    let latest =
        Pushdown { sort, limit: Some(2), ..between(time("2026-01-01T00:00:30Z"), time("2026-02-01T00:09:00Z")) };
    assert_eq!(values(&rig.read("fleet/Truck/17", &latest).await), [9.0, 8.0]);
    let read = rows_read() - before;
    assert!((61..200).contains(&read), "{read} rows were read");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_day_of_seconds_comes_whole() {
    let day = "INSERT INTO track SELECT 1, '2026-03-01Z'::timestamptz + n * interval '1 s', n FROM generate_series(0, 86399) n";
    let Some(server) = server(&format!("{TRACK}; {day}")) else { return };
    let plant = fleet(&server, TRUCKS);
    let rig = plant.start().await;
    let rows = rig.read("fleet/Truck/1", &between(at("00:00"), at("23:59:59.9999999"))).await;
    assert!(values(&rows).into_iter().eq((0..86_400).map(f64::from)));
    assert_eq!(rig.report("fleet").repairs, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn new_rows_arrive_live() {
    let Some(server) = server(&format!("{TRACK}; INSERT INTO track VALUES (1, now() - interval '1 day', 1)")) else {
        return;
    };
    let plant = fleet(&server, TRUCKS);
    let rig = plant.start().await;
    let mut subscription = soon(rig.atlas.subscribe("fleet/Truck/1", &Pushdown::default())).await.unwrap();
    for expected in [1.0, 2.0] {
        let Some(Event::Rows(rows)) = soon(futures::StreamExt::next(&mut subscription)).await else {
            panic!("no rows came")
        };
        assert_eq!(values(&rows), [expected]);
        server.execute("INSERT INTO track VALUES (1, now(), 2)").unwrap();
    }
}
