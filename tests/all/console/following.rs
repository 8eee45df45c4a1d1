//! The page follows its data, and recovers by itself.

use super::{CSV, Console, browser::Browser};
use crate::support::{Database, Plant};

const ROWS: &str = "Time,Level\n2020-01-01T00:00:00Z,1\n2020-01-01T00:10:00Z,2\n";

#[tokio::test]
async fn an_old_file_is_followed_through_appends_corrections_rotation_and_a_restart() {
    let Some(mut browser) = Browser::start().await else { return };
    let console = Console::of(Plant::new(CSV).with("exports/tank.csv", ROWS)).await;
    browser.open(&format!("{}#path=plant/tank/Level&span=1y", console.url)).await;
    browser.shows("main .pager", "2 rows").await;
    for (last, value, summary) in
        [("00:20:00Z,33", "33", "00:20:00"), ("00:20:00Z,44", "44", "00:20:00"), ("00:15:00Z,55", "55", "00:15:00")]
    {
        console.plant.write("exports/tank.csv", format!("{ROWS}2020-01-01T{last}\n"));
        browser.shows(".live .figure", value).await;
        browser.shows("main tbody tr:first-child", value).await;
        assert!(browser.shows("main .pager", summary).await.starts_with("3 rows"));
    }

    std::fs::remove_file(console.plant.path("exports/tank.csv")).unwrap();
    browser.shows("main .callout", "no connector serves").await;
    console.plant.write("exports/tank.csv", ROWS);
    browser.shows("main .pager", "2 rows").await;
    browser.shows(".live", "00:10:00 · quality 192").await;

    let rowset = format!("{}#path=plant/tank", console.url);
    let opened_in_vain = async {
        browser.open(&rowset).await;
        browser.shows("main .callout", "The host does not answer").await;
    };
    let _console = console.restart(opened_in_vain).await;
    browser.shows("main .pager", "Rows 1–2").await;
    browser.close().await;
}

#[tokio::test]
async fn a_databases_outage_and_recovery_show_on_the_path_and_the_overview() {
    let (Some(mut browser), Some(database)) = (Browser::start().await, Database::postgres()) else { return };
    let Database::Postgres(server) = &database else { return };
    database
        .execute("CREATE TABLE kiln (ts INSTANT PRIMARY KEY, heat float8); INSERT INTO kiln VALUES ('2020-01-01', 7)");
    let console = Console::of(database.plant("settings.tables.kiln.time = 'ts'")).await;
    browser.open(&format!("{}#path=db/kiln/heat", console.url)).await;
    browser.shows("main .pager", "1 row").await;

    server.stop().unwrap();
    browser.shows("main .callout", "sql.db is down").await;
    assert!(!browser.shows(".live", "no live value").await.contains("2020-01-01"));
    browser.click("main button", "7 d").await;
    browser.shows("main .pager", "No answer").await;
    server.restart().unwrap();
    browser.shows("main .pager", "1 row").await;
    browser.until("!document.querySelector('main .callout')").await;

    browser.click("#connectors a", "Overview").await;
    browser.shows("main li", "sql.db is up again").await;
    browser.click("#connectors a", "db").await;
    let reach = browser.shows("main tr", "sql.db").await;
    assert!(reach.contains("app@") && reach.contains(&server.port().to_string()), "{reach}");
    browser.close().await;
}

#[tokio::test]
async fn demo_serves_the_file_itself_and_none_of_its_neighbours() {
    let plant = Plant::new("").with("tank.csv", ROWS).with("salaries.csv", ROWS).with("more/kiln.csv", ROWS);
    let listen = format!("127.0.0.1:{}", crate::support::free_port());
    let process = plant.spawn(&["demo", "tank.csv", "more/kiln.csv", "--listen", &listen]);
    let console = Console { url: process.console().await, client: crate::support::http_client(), plant, process };
    assert_eq!(console.url, format!("http://{listen}/"));
    let paths = console.json("api/v1/paths?path=*/Level").await;
    assert_eq!(
        Vec::from_iter(paths.as_array().unwrap().iter().map(|path| &path["Path"])),
        ["plant/tank/Level", "plant-2/kiln/Level"]
    );
    console.plant.write("tank.csv", format!("{ROWS}2020-01-02T00:00:00Z,3\n"));
    let newest = async || console.json("api/binding?path=plant/tank/Level").await["newest"].take();
    crate::support::eventually(async || (newest().await == "2020-01-02T00:00:00Z").then_some(())).await;
    console.process.signal("TERM");
    console.process.exit().await;
}
