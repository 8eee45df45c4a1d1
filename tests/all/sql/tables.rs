//! Tables without SQL, and queries with lists, units and zones.

use std::time::Duration;

use bulkhead_atlas::Status;
use bulkhead_model::{Column, Kind, Pushdown, Table, Ticks};
use fastrand::Rng;

use super::on_both_servers;
use crate::live::{outage_row, samples, subscribe};
use crate::support::{Database, Rig, between, oracle::Oracle, random, soon, time};

on_both_servers!(
    every_layout_agrees_with_the_oracle,
    tags_are_listed_and_keep_their_kinds,
    units_and_comments_become_labels_under_an_allow_list,
    validate_names_what_is_wrong_and_spares_the_rest,
    one_statement_polls_a_whole_table_and_finds_late_rows,
);

const REQUESTS: usize = 40;

pub fn paths(rig: &Rig) -> Vec<String> {
    let (_, service) = rig.host.services().pop().unwrap();
    let mut paths: Vec<_> = service.routes().bindings().map(|binding| binding.path.as_str().to_owned()).collect();
    paths.sort();
    paths
}

/// Each row as its cells, with spaces between.
pub fn lines(rows: &Table) -> Vec<String> {
    (0..rows.len()).map(|row| rows.row(row).map(|cell| cell.to_string()).collect::<Vec<_>>().join(" ")).collect()
}

pub async fn assert_agrees_with_oracle(rig: &Rig, path: &str, history: &Table, rng: &mut Rng) {
    // Bounds come from the history's times, and from a little before and after them.
    let mut literals = history.clone();
    for offset in [-1, 3, 3_600 * Ticks::PER_SECOND] {
        let mut columns = history.clone().into_columns();
        columns[0] = Column::new(
            "Timestamp",
            Vec::from_iter(history.times("Timestamp").unwrap().iter().map(|at| Ticks(at.0 + offset))),
        );
        literals.append(Table::new(columns).unwrap()).unwrap();
    }
    let lookback = Ticks::count(Duration::from_hours(1));
    let oracle = Oracle { history, axis: Some("Timestamp"), now: bulkhead_sandbox::now().0, lookback };
    for _ in 0..REQUESTS {
        let request = random::pushdown(rng, &literals, oracle.axis);
        let reply = soon(rig.atlas.get_range(path, &request)).await.unwrap();
        assert_eq!(rig.report("db").last_error, None, "{path}: {request:?}");
        oracle.assert_answers(&request, &reply.rows, &reply.residual);
    }
    assert_eq!(rig.report("db").repairs, 0, "{path}");
}

pub fn series(samples: impl IntoIterator<Item = (Ticks, Option<f64>, i32)>) -> Table {
    let (times, values, qualities): (Vec<_>, Vec<_>, Vec<_>) = samples.into_iter().collect();
    let columns =
        vec![Column::new("Timestamp", times), Column::nullable("Value", values), Column::new("Quality", qualities)];
    Table::new(columns).unwrap()
}

/// The data has tied times and nulls, and lies around the end of summer time in Berlin, at 01:00 UTC.
async fn every_layout_agrees_with_the_oracle(server: Database) {
    let mut rng = Rng::with_seed(19);
    let (midnight, hour) = (time("2025-10-26T00:00Z"), Duration::from_hours(1));
    let is_repeated = |at: Ticks| (midnight..midnight + hour).contains(&at);
    let mut rows = Vec::new();
    let mut inserts = Vec::new();
    while rows.len() < 120 {
        let at = midnight - 2 * hour + Duration::from_secs(rng.u64(..36) * 600);
        // The second coming of the repeated hour cannot be written as a local time.
        if is_repeated(at - hour) {
            continue;
        }
        let (tag, value) =
            (["a", "A", "b"][rng.usize(..3)], rng.choice([None, Some(-1.5), Some(0.25), Some(7.0)]).unwrap());
        let local = at + if at < midnight + hour { 2 * hour } else { hour };
        let [utc, local] = [at, local].map(|time| time.to_string().replace('T', " ").replace('Z', ""));
        let (seconds, cell) = (at.unix_seconds(), value.map_or("NULL".into(), |value: f64| value.to_string()));
        inserts.push(format!(
            "('{tag}', '{utc}', '{local}', {seconds}, {seconds}000, {seconds}000000000, {seconds}, {cell})"
        ));
        rows.push((tag, at, value));
    }
    server.execute(&format!(
        "CREATE TABLE sample (tag varchar(9), at INSTANT, wall LOCAL, s int, ms bigint, ns bigint, exact double precision,
            v double precision); INSERT INTO sample VALUES {}",
        inserts.join(", ")
    ));
    let mut config = String::from("settings.timezone = 'Europe/Berlin'\n");
    let forms = [("at", ""), ("wall", ""), ("s", "s"), ("ms", "ms"), ("ns", "ns"), ("exact", "s")];
    for (column, unit) in forms {
        let unit = if unit.is_empty() { String::new() } else { format!(", time_unit = '{unit}'") };
        config += &format!(
            "settings.tables.{column} = {{ table = 'sample', time = '{column}'{unit}, key = 'tag', value = 'v' }}\n"
        );
    }
    let select =
        |time| format!(r#"SELECT {time} AS "Timestamp", v AS "Value", 192 AS "Quality" FROM sample WHERE tag = @Tag"#);
    config += &format!(
        "settings.tables.wide = {{ table = 'sample', time = 'ms', time_unit = 'ms', columns = ['v'] }}
        [connectors.db.settings.queries]
        'epoch/[Tag]' = {{ sql = '{}', time_axis = 'Timestamp', time_unit = 'ms' }}
        'local/[Tag]' = {{ sql = '{}', time_axis = 'Timestamp' }}
        'window/[Tag]' = {{ sql = '{} AND at >= @start AND at <= @end', time_axis = 'Timestamp', lookback = '3000000d' }}",
        select("ms"),
        select("wall"),
        select("at")
    );
    let plant = server.plant(&config);
    let rig = plant.start().await;

    for (column, _) in forms {
        let quality = |at, value: Option<f64>| match value {
            None => 0,
            Some(_) if column == "wall" && is_repeated(at) => 64,
            Some(_) => 192,
        };
        let history = rows.iter().filter(|row| row.0 == "a").map(|&(_, at, value)| (at, value, quality(at, value)));
        assert_agrees_with_oracle(&rig, &format!("db/{column}/a"), &series(history), &mut rng).await;
    }
    let history = rows.iter().filter(|row| row.2.is_some()).map(|&(_, at, value)| (at, value, 192));
    assert_agrees_with_oracle(&rig, "db/wide/v", &series(history), &mut rng).await;
    for query in ["epoch", "local", "window"] {
        let history = rows.iter().filter(|row| row.0 == "b").map(|&(_, at, value)| (at, value, 192));
        assert_agrees_with_oracle(&rig, &format!("db/{query}/b"), &series(history), &mut rng).await;
    }
}

async fn units_and_comments_become_labels_under_an_allow_list(server: Database) {
    let comment = match server {
        Database::Postgres(_) => "COMMENT ON COLUMN kiln.speed IS 'Of the drum'",
        Database::MariaDb(_) => "ALTER TABLE kiln MODIFY speed int COMMENT 'Of the drum'",
    };
    server.execute(&format!(
        "CREATE TABLE tag (id int, label text, eu text, about text); INSERT INTO tag VALUES (1, 'Temp', 'K', NULL);
        CREATE TABLE eav (id int, ts INSTANT, n int); CREATE TABLE kiln (ts INSTANT, speed int); {comment}"
    ));
    let plant = server.plant(
        "grants.sql.db.tables = ['tag', 'eav', 'kiln']
        settings.tables.kiln.time = 'ts'
        [connectors.db.settings.tables.eav]
        time = 'ts'
        key = 'id'
        value = 'n'
        tags = { table = 'tag', id = 'id', name = 'label', unit = 'eu', description = 'about' }",
    );
    let rig = plant.start().await;
    let (_, service) = rig.host.services().pop().unwrap();
    let [temp, speed] = ["eav/Temp", "kiln/speed"].map(|path| service.label(service.routes().route(path).unwrap().0));
    assert_eq!(
        (temp.unit.as_deref(), temp.description, speed.description.as_deref()),
        (Some("K"), None, Some("Of the drum"))
    );
    assert!(rig.report("db").recent_denials.is_empty());
}

async fn tags_are_listed_and_keep_their_kinds(server: Database) {
    let (flag, bytes) = if matches!(server, Database::Postgres(_)) { ("bool", "bytea") } else { ("bit(1)", "blob") };
    server.execute(&format!(
        "CREATE TABLE tag (id int, label text); INSERT INTO tag VALUES (1, 'Kiln/Temp'), (2, 'Mode'), (3, 'Open'), (4, 'Mode');
        CREATE TABLE eav (id int, ts INSTANT, n int, x double precision, word char(8), flag {flag}, q int);
        CREATE INDEX by_time ON eav (id, ts DESC);
        INSERT INTO eav VALUES (1, '2026-03-01 00:00', NULL, 1.5, NULL, NULL, 64), (1, '2026-03-01 01:00', 2, NULL, NULL, NULL, 500),
            (2, '2026-03-01 00:00', NULL, NULL, 'auto', NULL, NULL), (3, '2026-03-01 00:00', NULL, NULL, NULL, true, 192);
        CREATE TABLE kiln (ts INSTANT, ts_status text, photo {bytes}, speed int); CREATE INDEX kiln_time ON kiln (ts);
        INSERT INTO kiln VALUES ('2026-02-01 00:00', 'cold', NULL, NULL), ('2026-02-02 00:00', NULL, NULL, 3)"
    ));
    let plant = server.plant(
        r#"[connectors.db.settings]
        tables.kiln.time = "TS"
        queries."by-id/[Id]" = { sql = "SELECT ts AS \"Timestamp\", x FROM eav WHERE id = @Id -- all", time_axis = "Timestamp", list = "SELECT id FROM eav" }
        [connectors.db.settings.tables.eav]
        time = "ts"
        key = "id"
        tags = { table = "tag", id = "id", name = "label" }
        value = ["n", "x", "word", "flag"]
        quality = "q""#,
    );
    let rig = plant.start().await;
    let expected = "by-id/1 by-id/2 by-id/3 eav/Kiln/Temp eav/Mode (2) eav/Mode (4) eav/Open kiln/speed kiln/ts_status";
    assert_eq!(paths(&rig).join(" "), expected);

    let march = between(time("2026-03-01T00:00Z"), time("2026-03-02T00:00Z"));
    for (path, kind, rows) in [
        ("eav/Kiln/Temp", Kind::Double, "2026-03-01T00:00:00Z 1.5 64, 2026-03-01T01:00:00Z 2 0"),
        ("eav/Mode (2)", Kind::String, "2026-03-01T00:00:00Z auto 192"),
        ("eav/Open", Kind::Bool, "2026-03-01T00:00:00Z true 192"),
        ("kiln/speed", Kind::Int, "2026-02-02T00:00:00Z 3 192"),
        ("kiln/ts_status", Kind::String, "2026-02-01T00:00:00Z cold 192"),
    ] {
        let read = rig.read(&format!("db/{path}"), &march).await;
        assert_eq!((read.columns()[1].values.kind(), lines(&read).join(", ")), (kind, rows.into()), "{path}");
    }
    assert_eq!(rig.read("db/by-id/1", &march).await.len(), 2);
    for misspelt in ["db/eav/kiln/temp", "db/by-id/9"] {
        assert_eq!(
            soon(rig.atlas.subscribe(misspelt, &Pushdown::default())).await.unwrap().ack.status,
            Status::Rejected
        );
    }
    let notes = rig.host.services().pop().unwrap().1.notes().to_vec();
    assert!(notes.len() == 1 && notes[0].text.contains("\"photo\", which is left out"), "{notes:?}");
}

async fn validate_names_what_is_wrong_and_spares_the_rest(server: Database) {
    server.execute(
        "CREATE TABLE heap (tag varchar(9), ts LOCAL, ms bigint, v int); CREATE TABLE secret (ts INSTANT, v int);
        CREATE TABLE tidy (tag varchar(9), ts INSTANT, v int); CREATE INDEX by_time ON tidy (tag, ts);
        INSERT INTO heap VALUES ('1', '2026-03-01', 1772323200000, 1), ('1', '2026-03-02', 1772409600000, 2);
        INSERT INTO tidy VALUES ('1', '2026-03-01', 1)",
    );
    let (broken, expression) = match &server {
        Database::Postgres(_) => {
            server.execute("REVOKE SELECT ON secret FROM app");
            ("SELECT 'x'::int AS n", "to_timestamp(ms / 1000)")
        }
        Database::MariaDb(_) => {
            server.execute("REVOKE ALL ON app.* FROM app; GRANT SELECT ON heap TO app; GRANT SELECT ON tidy TO app");
            ("SELECT 'a' COLLATE latin1_bin = 1 AS n", "from_unixtime(ms / 1000)")
        }
    };
    let plant = server.plant(&format!(
        r#"[connectors.db.settings.tables]
        heap = {{ time = "ts", key = "tag", value = "v" }}
        seconds = {{ table = "heap", time = "ms", time_unit = "s", columns = ["v"] }}
        unitless = {{ table = "heap", time = "ms" }}
        misspelt = {{ table = "tidy", time = "time" }}
        secret.time = "ts"
        tidy = {{ time = "ts", key = "tag", value = "v" }}
        [connectors.db.settings.queries]
        broken.sql = "{broken}"
        elsewhere.sql = "SELECT nowhere.f(1)"
        hidden.sql = "SELECT * FROM secret"
        grafana.sql = "SELECT * FROM tidy WHERE $__timeFilter(ts)"
        computed = {{ sql = "SELECT {expression} AS t, v FROM heap", time_axis = "t", timezone = "UTC" }}
        "scan/[Tag]" = {{ sql = "SELECT ms AS t, v FROM heap WHERE tag = @Tag", time_axis = "t", time_unit = "ms" }}
        "seek/[Tag]" = {{ sql = "SELECT ts AS t, v FROM tidy WHERE tag = @Tag", time_axis = "t" }}"#
    ));
    let validate = plant.bulkhead(&["validate"]).await;
    let findings = validate.exited(1).replace('`', "\"");
    for (level, subject, words) in [
        ("warning", "table \"heap\"", "\"ts\" has no time zone"),
        ("warning", "table \"heap\"", r#"ON "heap" ("tag", "ts")"#),
        ("warning", "table \"seconds\"", r#"looks like time_unit = "ms""#),
        ("warning", "query \"computed\"", "its time is an expression"),
        ("warning", "query \"scan/[Tag]\"", "ON heap (tag, ms)"),
        ("error", "table \"unitless\"", "set time_unit"),
        ("error", "table \"misspelt\"", "it has tag, ts, v"),
        ("error", "table \"secret\"", "denied"),
        ("error", "query \"hidden\"", "denied"),
        ("error", "query \"broken\"", "is not served"),
        ("error", "query \"elsewhere\"", "is not served"),
        ("error", "query \"grafana\"", "is Grafana's"),
        ("ok", "db: ", "serves 6 paths"),
    ] {
        let says = |line: &str| line.starts_with(level) && line.contains(subject) && line.contains(words);
        assert!(findings.lines().any(says), "no {level} on {subject} says {words}:\n{findings}");
    }
    assert!(!findings.contains("table \"tidy\"") && !findings.contains("seek/"), "{findings}");
}

async fn one_statement_polls_a_whole_table_and_finds_late_rows(server: Database) {
    const TAGS: usize = 100;
    let at = Ticks::from_unix_seconds;
    let insert = |second: i64| {
        format!("INSERT INTO readings SELECT concat('t', seq), {second} + seq, {second} FROM {}", server.numbers(TAGS))
    };
    server.execute("CREATE TABLE readings (tag varchar(9), s bigint, v int, PRIMARY KEY (tag, s))");
    server.execute(&format!(
        "{}; CREATE TABLE wide (s bigint, a int, b int); INSERT INTO wide VALUES (1, 1, NULL), (2, NULL, 2)",
        insert(1000)
    ));
    let plant = server.plant(
        "[connectors.db.settings]
        live = { poll_interval = '200ms', late_commits = '10m' }
        tables.readings = { time = 's', time_unit = 's', key = 'tag', value = 'v' }
        tables.wide = { time = 's', time_unit = 's' }",
    );
    let rig = plant.start().await;
    let mut subscriptions = Vec::new();
    for tag in 1..=TAGS {
        let mut subscription = subscribe(&rig, &format!("db/readings/t{tag}")).await;
        assert_eq!(samples(&mut subscription, 1).await, [(at(1000 + tag as i64), 1000.0)]);
        subscriptions.push(subscription);
    }
    // The second rows are older than the first, as when their transaction commits late.
    let arriving = async {
        for second in [3000, 2000, 4000] {
            server.execute(&insert(second));
            for (tag, subscription) in (1..).zip(&mut subscriptions) {
                assert_eq!(samples(subscription, 1).await, [(at(second + tag), second as f64)]);
            }
        }
    };
    let statements = server.statements_during(arriving).await;
    let polls: Vec<_> =
        statements.iter().filter(|statement| statement.contains("SELECT") && statement.contains("WHERE (")).collect();
    assert!(polls.len() >= 3 && polls.iter().all(|poll| poll.matches(" OR ").count() == TAGS - 1), "{statements:#?}");
    assert!(statements.len() < 25 * polls.len(), "{statements:#?}");

    server.execute("INSERT INTO readings VALUES ('t1', 3500, 3500)");
    assert_eq!(samples(&mut subscriptions[0], 1).await, [(at(3500), 3500.0)]);
    assert_eq!(samples(&mut subscribe(&rig, "db/readings/t1").await, 1).await, [(at(4001), 4000.0)]);

    let mut sparse = subscribe(&rig, "db/wide/a").await;
    assert_eq!(samples(&mut sparse, 1).await, [(at(1), 1.0)]);
    server.execute("INSERT INTO wide VALUES (3, NULL, 3), (4, 4, NULL)");
    assert_eq!(samples(&mut sparse, 1).await, [(at(4), 4.0)]);
    server.execute("ALTER TABLE wide RENAME TO away");
    outage_row(&mut sparse).await;
    server.execute("INSERT INTO away VALUES (5, 5, NULL), (6, 6, NULL); ALTER TABLE away RENAME TO wide");
    assert_eq!(samples(&mut sparse, 2).await, [(at(5), 5.0), (at(6), 6.0)]);
}
