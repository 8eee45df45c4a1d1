//! What is drawn, judged by the canvas's pixels, for the same rows in a file, an archive and a database.

use serde_json::json;

use super::{CSV, Console, browser::Browser};
use crate::support::{Database, Plant};

/// The colours of a good line and of a doubtful one.
const BLUE: &str = "blue > red + 60";
const RED: &str = "red > blue + 60";

/// Tag, time, value and quality.
fn rows() -> Vec<(&'static str, String, Option<f64>, i32)> {
    let day = |day| format!("2020-01-0{day}T10:00:00Z");
    let minute = |minute: u32| format!("2020-01-01T{:02}:{:02}:00Z", minute / 60, minute % 60);
    let mut rows = vec![
        ("setpoint", day(1), Some(10.0), 192),
        ("setpoint", day(2), Some(80.0), 192),
        ("setpoint", day(3), Some(20.0), 64),
    ];
    rows.extend(
        (0..576)
            .map(|row| ("patchy", minute(row * 2), (row % 2 == 0).then_some(5.0), if row % 2 == 0 { 192 } else { 0 })),
    );
    rows.extend((0..1440).map(|row| ("meter", minute(row), Some(if row == 720 { 12_345_707.04 } else { 1.0 }), 192)));
    rows
}

fn as_csv(header: &str) -> String {
    let line = |(tag, time, value, quality): (_, _, Option<f64>, _)| {
        format!("{tag},{time},{},{quality}\n", value.map(|value| value.to_string()).unwrap_or_default())
    };
    format!("{header}\n{}", rows().into_iter().map(line).collect::<String>())
}

impl Browser {
    async fn chart(&mut self, console: &Console, path: &str, from: &str, to: &str, summary: &str) {
        self.open(&format!("{}#path={path}&from=2020-01-{from}:00:00Z&to=2020-01-{to}:00:00Z", console.url)).await;
        self.shows("main .pager", summary).await;
    }

    /// How far down the plot, in per cent, the pixels of a colour lie in a strip at a share of its width.
    async fn heights(&mut self, colour: &str, across: f64) -> Vec<i64> {
        let script = format!(
            "(() => {{
                const canvas = document.querySelector('canvas');
                const [all, plot] = [canvas, document.querySelector('.u-over')].map((it) => it.getBoundingClientRect());
                const strip = [plot.left - all.left + {across} * plot.width, plot.top - all.top, 8, plot.height];
                const pixels = canvas.getContext('2d').getImageData(...strip).data, found = new Set();
                for (let at = 0; at < pixels.length; at += 4) {{
                    const [red, , blue, alpha] = pixels.slice(at, at + 4);
                    if (alpha > 100 && {colour}) found.add(Math.round((100 * at) / pixels.length));
                }}
                return [...found];
            }})()"
        );
        serde_json::from_value(self.evaluate(&script).await).unwrap()
    }

    /// The height of a level line there.
    async fn level(&mut self, colour: &str, across: f64) -> i64 {
        let heights = self.heights(colour, across).await;
        assert!((1..=2).contains(&heights.len()), "{colour} at {across}: {heights:?}");
        heights[0]
    }

    async fn axis(&mut self) -> String {
        self.evaluate("document.querySelector('canvas').ariaLabel").await.as_str().unwrap().into()
    }
}

async fn draws_the_truth(plant: Plant, path: fn(&str) -> String) {
    let Some(mut browser) = Browser::start().await else { return };
    let console = Console::of(plant).await;

    browser
        .chart(
            &console,
            &path("setpoint"),
            "01T12",
            "01T18",
            "0 rows from 2020-01-01 12:00:00 to 2020-01-01 18:00:00 (UTC), after one at",
        )
        .await;
    assert_eq!(browser.level(BLUE, 0.01).await, browser.level(BLUE, 0.98).await);

    browser.chart(&console, &path("setpoint"), "01T10", "04T10", "3 rows").await;
    let [low, high, doubtful] =
        [browser.level(BLUE, 0.03).await, browser.level(BLUE, 0.37).await, browser.level(RED, 0.95).await];
    assert!(high < doubtful && doubtful < low);
    assert_eq!([browser.level(BLUE, 0.3).await, browser.level(BLUE, 0.63).await], [low, high]);
    assert!(browser.heights(BLUE, 0.95).await.is_empty());

    browser.chart(&console, &path("patchy"), "01T00", "02T00", "576 rows").await;
    browser.level(BLUE, 0.5).await;
    assert!(browser.heights(BLUE, 0.9).await.is_empty());

    browser.chart(&console, &path("meter"), "01T00", "02T00", "1,440 rows").await;
    browser.point_at(".u-over", 0.504, 0.1).await;
    assert!(browser.shows(".u-legend", "12345707.04").await.contains("2020-01-01 12:00:00"));

    // Three rows in two days fill the chart.
    browser.open(&format!("{}#path={}", console.url, path("setpoint"))).await;
    browser.shows("main .pager", "3 rows from 2020-01-01 05:").await;
    browser.close().await;
}

#[tokio::test]
async fn from_a_file() {
    draws_the_truth(Plant::new(CSV).with("exports/all.csv", as_csv("Tag,Time,Value,Quality")), |tag| {
        format!("plant/all/{tag}")
    })
    .await;
}

#[tokio::test]
async fn from_an_archive() {
    let plant = crate::archive::imported(as_csv("Series,Timestamp,Value,Quality")).await;
    draws_the_truth(plant, |tag| format!("bus/{tag}")).await;
}

#[tokio::test]
async fn from_a_database() {
    let Some(database) = Database::postgres() else { return };
    let values = rows()
        .into_iter()
        .map(|(tag, time, value, quality)| format!("('{tag}', '{time}', {}, {quality})", json!(value)));
    database.execute("CREATE TABLE readings (tag text, ts INSTANT, v float8, q int, PRIMARY KEY (tag, ts))");
    database.execute(&format!("INSERT INTO readings VALUES {}", Vec::from_iter(values).join(",")));
    let plant = database.plant("settings.tables.readings = { time = 'ts', key = 'tag', value = 'v', quality = 'q' }");
    draws_the_truth(plant, |tag| format!("db/readings/{tag}")).await;
}

#[tokio::test]
async fn flags_and_texts_have_lanes_and_large_numbers_their_digits() {
    let Some(mut browser) = Browser::start().await else { return };
    let line = |row: usize| {
        format!(
            "2020-01-01T{:02}:{:02}:00Z,{},{},1234570{}.04\n",
            row / 60,
            row % 60,
            row > 9,
            ["idle", "run"][row / 150],
            row / 40
        )
    };
    let file = format!("Time,Valve,Mode,Count\n{}", (0..300).map(line).collect::<String>());
    let console = Console::of(Plant::new(CSV).with("exports/a.csv", file)).await;

    browser.chart(&console, "plant/a/Valve", "02T00", "03T00", "0 rows").await;
    assert_eq!(browser.axis().await, "Value, on an axis of false, true");
    assert!(browser.level(BLUE, 0.5).await < 50);
    browser.chart(&console, "plant/a/Count", "01T00", "01T06", "300 rows").await;
    assert!(browser.axis().await.contains("12345702, "));
    browser.shows(".live", "12345707.04").await;

    browser
        .chart(&console, "plant/a/Mode", "01T00", "01T05", "300 rows from 2020-01-01 00:00:00 to 2020-01-01 05")
        .await;
    assert_eq!(browser.axis().await, "Value, on an axis of idle, run");
    for (across, lane) in [(0.2, 70..80), (0.8, 20..30)] {
        let bar = browser.heights(BLUE, across).await;
        assert!(!bar.is_empty() && bar.iter().all(|height| lane.contains(height)), "at {across}: {bar:?}");
    }
    browser.click("main .pager [aria-label='Next page']", "").await;
    browser.shows("main .pager", "Rows 101–200 of 300").await;
    browser.shows("main tbody tr:first-child", "03:19:00").await;
    browser.close().await;
}

#[tokio::test]
async fn dense_rows_lose_no_state_quality_or_digit() {
    let Some(mut browser) = Browser::start().await else { return };
    let line = |row: usize| {
        let time = format!("2020-01-01T{:02}:{:02}:{:02}Z", row / 3600, row / 60 % 60, row % 60);
        // The rare state gets the lane between the two common ones.
        let mode = if matches!(row, 1 | 9005) { "trip" } else { ["run", "idle"][row % 2] };
        let quality = if row == 9005 { 0 } else { 192 };
        format!("{time},{mode},batch {},9007199254740993,{quality}\n", row / 600)
    };
    let file = format!("Time,Mode,Batch,Count,Quality\n{}", (0..18_000).map(line).collect::<String>());
    let console = Console::of(Plant::new(CSV).with("exports/a.csv", file)).await;

    browser.chart(&console, "plant/a/Mode", "01T00", "01T05", "18,000 rows").await;
    let is_middle = |height: &i64| (40..60).contains(height);
    assert!(!browser.heights(BLUE, 0.25).await.iter().any(is_middle));
    let doubtful = browser.heights(RED, 0.497).await;
    assert!(doubtful.iter().any(is_middle) && doubtful.contains(&99), "{doubtful:?}");
    for (column, words) in [("Batch", "batch 28"), ("Count", "9007199254740993")] {
        browser.chart(&console, &format!("plant/a/{column}"), "01T00", "01T05", "18,000 rows").await;
        browser.shows("main h1", column).await;
        browser.shows("main .pager", "18,000 rows").await;
        browser.point_at(".u-over", 0.95, 0.1).await;
        browser.shows(".u-legend", words).await;
    }
    browser.close().await;
}

#[tokio::test]
async fn a_time_that_the_clocks_showed_twice_has_its_offset() {
    let Some(mut browser) = Browser::start().await else { return };
    browser.call("Emulation.setTimezoneOverride", json!({ "timezoneId": "Europe/Berlin" })).await;
    let console = Console::of(Plant::new(CSV).with("exports/a.csv", "Time,Level\n2020-10-25T00:50Z,1\n")).await;
    browser.open(&format!("{}#path=plant/a/Level&from=2020-10-25T01:10Z&to=2020-10-25T02:00Z", console.url)).await;
    browser.shows("main .pager", "from 2020-10-25 02:10:00 +01:00 to 2020-10-25 03:00:00 (Europe/Berlin)").await;
    browser.click("main button", "Show").await;
    browser.until("decodeURIComponent(location.hash).includes('from=2020-10-25T01:10:00.000Z')").await;
    browser.close().await;
}
