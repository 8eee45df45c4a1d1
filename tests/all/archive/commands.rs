//! `archive backup`, `export`, `import` and `delete`.

use super::{WINDOWS, delivery, meters, until};
use crate::support::{Database, Plant, eventually};

const HEADER: &str = "Series,Parent,Timestamp,WindowEnd,Value,Quality,DocumentDate,WasUpdated\n";

async fn archive(plant: &Plant, args: &[&str]) -> String {
    plant.bulkhead(&[&["archive"], args].concat()).await.exited(0).to_owned()
}

async fn import(plant: &Plant, content: impl AsRef<[u8]>, options: &[&str]) -> crate::support::Finished {
    plant.write("rows.csv", content);
    plant.bulkhead(&[&["archive", "import", "rows.csv"], options].concat()).await
}

/// Backfills, backs up, deletes and restores, all beside a serving host.
async fn whole_life(plant: Plant) {
    plant.write("inbox/a.json", delivery("2026-03-01T00:00:00Z", "L2", &[1.0, 2.0]));
    plant.write("inbox/late.csv", "");
    let rig = plant.start().await;
    until(&rig, WINDOWS, "Value", &["1", "2"]).await;
    rig.report_where("meters", |report| {
        report.warnings.iter().any(|text| text.contains("late.csv in the inbox is ignored"))
    })
    .await;

    let backfill = "Timestamp,WindowEnd,Value,Quality
        2026-03-01T00:00Z,2026-03-01T00:15Z,10,3
        2026-03-01T00:15Z,2026-03-01T00:30Z,20,1
        2026-03-02T00:00Z,2026-03-02T00:15Z,30,3";
    let imported = import(&plant, backfill, &["--series", "AT01_G.01"]).await;
    assert_eq!(imported.exited(0), "Rows: 1 new, 1 replacing stored ones, 1 outranked by stored ones.\n");
    until(&rig, WINDOWS, "Value", &["1", "20", "30"]).await;
    let exported = archive(&plant, &["export"]).await;
    archive(&plant, &["backup", "copy.sqlite"]).await;
    plant.bulkhead(&["archive", "backup", "copy.sqlite"]).await.exited(2);

    let span = ["delete", "--series", "AT01*", "--from", "2026-03-01T00:15"];
    assert!(archive(&plant, &span).await.starts_with("would delete 2 rows"));
    assert_eq!(archive(&plant, &["export"]).await, exported);
    archive(&plant, &[&span[..], &["--yes"]].concat()).await;
    until(&rig, WINDOWS, "Value", &["1"]).await;
    until(&rig, "meters/rollups/daily/AT01_G.01", "Value_sum", &["1"]).await;
    archive(&plant, &["delete", "--series", "AT01_G.01", "--yes"]).await;
    assert_eq!(archive(&plant, &["export"]).await, HEADER);
    let history = eventually(async || {
        Some(plant.bulkhead(&["audit", "--history"]).await).filter(|it| it.stdout.contains("all of it"))
    })
    .await;
    assert!(history.exited(0).contains("imported"));
    archive(&plant, &["disable"]).await;
    assert!(plant.bulkhead(&["audit", "--history"]).await.exited(0).contains("change=\"disabled\""));

    let restored = meters("").with("state/archives/energy.sqlite", std::fs::read(plant.path("copy.sqlite")).unwrap());
    assert_eq!(archive(&restored, &["export"]).await, exported);
    until(&restored.start().await, "meters/rollups/daily/AT01_G.01", "Value_sum", &["21", "30"]).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_sqlite() {
    whole_life(meters("")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_postgres() {
    let Some(Database::Postgres(server)) = Database::postgres() else { return };
    whole_life(meters("url.file = 'dsn'").with("dsn", server.url())).await;
}

fn raw() -> Plant {
    Plant::new("archives.values = { kind = 'raw', columns = { Value = 'double', Note = 'string' } }")
}

#[tokio::test]
async fn an_export_imports_as_it_was_and_so_does_a_spreadsheets_copy() {
    let exported = "Series,Parent,Timestamp,Value,Note\n'=Öl,Line 1,2026-03-14T07:00:00Z,-1234.5,''@x\n";
    let saved =
        "\u{feff}series;Parent;Timestamp;Value;Note;\r\n=Öl;Line 1;14.03.2026 08:00;-1.234,5;''@x;\r\n;;;;;\r\n";
    let utf16 = Vec::from_iter(saved.replace(';', "\t").encode_utf16().flat_map(u16::to_le_bytes));
    for file in [exported.as_bytes(), saved.as_bytes(), &utf16] {
        let plant = raw();
        import(&plant, file, &["--timezone", "Europe/Berlin"]).await.exited(0);
        assert_eq!(archive(&plant, &["export"]).await, exported);
    }
}

#[tokio::test]
async fn a_file_with_one_doubtful_line_stores_nothing() {
    let plant = raw();
    let open_quote = format!("a;2026-03-02T00:00Z;\"{}", "1\n".repeat(3 << 20));
    for (line, words) in [
        (b"a;2026-03-02 00:00;1".as_slice(), "line 3: Timestamp: \"2026-03-02 00:00\" has no offset"),
        (b"a;03/04/2026 00:00Z;1", "--date-order"),
        (b"a;2026-03-02T00:00Z;1.234", "--decimal"),
        (b"a;2026-03-02T00:00Z;high", "is no double"),
        (b"a;2026-03-02T00:00Z;1;5", "has 4 cells"),
        (b"a;;1", "has no Timestamp"),
        (b"\xd6l;2026-03-02T00:00Z;1", "line 3 is not UTF-8"),
        (open_quote.as_bytes(), "a quote that is not closed"),
    ] {
        let refused = import(&plant, [b"Series;Timestamp;Value\na;2026-03-01T00:00Z;1\n", line].concat(), &[]).await;
        assert!(refused.exited(1).is_empty() && refused.stderr.contains(words), "{words}: {refused:#?}");
    }
    for (file, words) in [
        ("Timestamp,Note\n2026-03-01T00:00Z,\"open\n2026-03-02T00:00Z,shut\n", "line 2 has a quote that is not closed"),
        ("Timestamp\tValue\n2026-03-01T00:00Z\t1.234\n2026-03-02T00:00Z\t1,5\n", "another mark than an earlier"),
        ("Timestamp,,Value\n2026-03-01T00:00Z,77,1\n", "a value in column 2"),
        ("Timestamp,Valu\n", "\"Valu\" is unknown"),
    ] {
        let refused = import(&plant, file, &["--series", "a"]).await;
        assert!(refused.exited(1).is_empty() && refused.stderr.contains(words), "{words}: {refused:#?}");
    }
    assert_eq!(archive(&plant, &["export"]).await.lines().count(), 1);
}
