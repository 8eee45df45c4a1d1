//! `/api/v1`, read as a program would.

use serde_json::{Value, json};
use tokio::process::Command;

use super::{CSV, Console, GENERATOR, ROGUE};
use crate::support::{Finished, Plant, guest, real, soon};

const PUMP: &str = "time,flow,on,note\n2026-03-01T00:00:00.000001Z,1.5,true,=1+1\n2026-03-02T12:00:00Z,-2,false,Öl\n";
const WINDOW: &str = "from=2026-03-01&to=2026-04-01";

/// What pyarrow makes of a reply that was saved to a file, which keeps no sign of how the connection ended.
async fn pyarrow(plant: &Plant, format: &str, reply: &[u8]) -> Option<Finished> {
    let script = "import sys, pyarrow.csv, pyarrow.ipc
table = pyarrow.csv.read_csv('reply') if sys.argv[1] == 'csv' else pyarrow.ipc.open_stream('reply').read_all()
table.validate(full=True)
for name, column in zip(table.column_names, table.columns):
    print(name, column.type, *column.cast('string').to_pylist()[:9], sep='|')";
    plant.write("reply", reply);
    let mut python = Command::new("python3");
    python.env("PYTHONPATH", real("BULKHEAD_TEST_PYARROW", "pyarrow's reading")?).env("PYTHONUTF8", "1");
    Some(Finished::of(python.args(["-c", script, format]).current_dir(plant.path(""))).await)
}

#[tokio::test]
async fn every_format_has_the_same_rows_and_json_fits_the_openapi_file() {
    let console = Console::of(Plant::new(CSV).with("exports/pump.csv", PUMP)).await;
    console.settled().await;
    let body = async |route: &str| {
        console.get(&format!("api/v1/{route}")).await.error_for_status().unwrap().bytes().await.unwrap()
    };
    let rows =
        console.json(&format!("api/v1/range?path=plant/pump/flow&{WINDOW}&where=Value<0&timezone=Asia/Kolkata")).await;
    assert_eq!(rows, json!([{ "Timestamp": "2026-03-02T17:30:00+05:30", "Value": -2.0, "Quality": 192 }]));
    let paths = console.json("api/v1/paths?path=*/flow").await;
    assert_eq!((paths.as_array().unwrap().len(), &paths[0]["Path"]), (1, &json!("plant/pump/flow")));
    let described = console.json("api/v1/openapi.json").await;
    for (name, row) in [("Row", &rows[0]), ("Path", &paths[0])] {
        assert_eq!(
            bulkhead_schema::JsonSchema::new(described["components"]["schemas"][name].clone()).unwrap().problems(row),
            []
        );
    }
    assert_eq!(
        body("range?path=plant/pump&limit=1&format=csv").await,
        "time,flow,on,note\n2026-03-01T00:00:00.000001Z,1.5,true,'=1+1\n"
    );

    let times = "timestamp[us, tz=UTC]|2026-03-01 00:00:00.000001Z|2026-03-02 12:00:00.000000Z";
    for (query, expected) in [
        (
            "range?path=plant/pump".into(),
            format!("time|{times}\nflow|double|1.5|-2\non|bool|true|false\nnote|string|=1+1|Öl\n"),
        ),
        (
            format!("range?path=plant/pump/flow&path=plant/pump/on&{WINDOW}"),
            "Value|double|1.5|-2|1|0\nQuality|int32".into(),
        ),
        ("range?path=plant/pump/flow&from=2020-01-01&to=2020-01-02".into(), "Value|double\n".into()),
        ("live?path=plant/pump/note&limit=1".into(), "Value|string|Öl\n".into()),
        ("paths?path=plant/pump".into(), "Path|string|plant/pump\nTemplate|bool|false\nTimeAxis|string|None\n".into()),
    ] {
        let Some(read) = pyarrow(&console.plant, "arrow", &body(&format!("{query}&format=arrow")).await).await else {
            return;
        };
        assert!(read.exited(0).contains(&expected), "{query}: {}", read.stdout);
    }
}

#[tokio::test]
async fn what_fails_at_once_has_its_status() {
    let config = format!("connectors.lost.plugin = 'absent.wasm'\n{ROGUE}");
    let console = Console::of(Plant::new(&config).with("rogue.wasm", guest("rogue"))).await;
    console.settled().await;
    for (route, status) in [
        ("range", 400),
        ("range?path=rogue/fine&form=-1h", 400),
        ("range?path=rogue/fine&from=soon", 400),
        ("range?path=rogue/fine&format=xml", 400),
        ("range?path=rogue/absent", 404),
        ("range?path=rogue/source-down", 502),
        ("range?path=lost/*", 503),
        ("paths", 503),
        ("paths?path=rogue/*", 200),
    ] {
        assert_eq!(console.get(&format!("api/v1/{route}")).await.status(), status, "{route}");
    }
}

#[tokio::test]
async fn a_failure_in_mid_stream_passes_for_whole_neither_on_the_wire_nor_in_a_file() {
    let console = Console::of(Plant::new(&GENERATOR.replace("1s", "1m"))).await;
    console.settled().await;
    let mut replies = Vec::new();
    for format in ["json", "csv", "arrow"] {
        let reply = console.get(&format!("api/v1/range?path=sim/ramp/a&from=2000-01-01&format={format}")).await;
        replies.push((format, reply.error_for_status().unwrap()));
    }
    console.plant.configure("");
    console.process.line("removed").await;
    for (format, mut reply) in replies {
        let mut bytes = Vec::new();
        while let Ok(chunk) = soon(reply.chunk()).await {
            bytes.extend(chunk.expect("the reply ended as if it were whole"));
        }
        assert!(
            String::from_utf8_lossy(&bytes[bytes.len() - 200..])
                .contains("this reply is incomplete: no connector serves")
        );
        if format == "json" {
            serde_json::from_slice::<Value>(&bytes).unwrap_err();
        } else if let Some(read) = pyarrow(&console.plant, format, &bytes).await {
            assert!(
                read.status == 1 && (read.stderr.contains("ArrowInvalid") || read.stderr.contains("OSError")),
                "{read:#?}"
            );
        }
    }
}
