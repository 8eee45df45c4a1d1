//! The page, as an operator uses it.

use bulkhead_model::Pushdown;
use serde_json::json;

use super::{CSV, Console, GENERATOR, ROGUE, browser::Browser, three_days};
use crate::support::{Plant, builtin, eventually, soon};

const MARKUP: &str = "<img src=x onerror=document.title=1><b>&amp;";

#[tokio::test]
async fn an_operator_signs_in_and_browses_charts_tables_and_live_values() {
    let Some(mut browser) = Browser::start().await else { return };
    let plant = Plant::new(&format!("console.token = {{ file = 'token' }}\n{GENERATOR}{CSV}"))
        .with("token", "sésame")
        .with("exports/tank.csv", three_days(MARKUP))
        .with("exports/log.csv", format!("Time,Remark\n2020-01-01T00:00:00Z,{MARKUP}\n"));
    let console = Console::of(plant).await;
    let injected = "document.querySelectorAll('b, [onerror]').length";

    browser.open(&console.url).await;
    browser.type_into("dialog input", "wrong").await;
    browser.click("dialog button", "Open").await;
    browser.shows("dialog", "That token was refused").await;
    browser.type_into("dialog input", "sésame").await;
    browser.click("dialog button", "Open").await;
    browser.shows("#banners", "SIMULATOR").await;

    // Data from long ago opens on its newest hour, and a zoom reads again.
    browser.click("#paths a", MARKUP).await;
    browser.shows("h1", MARKUP).await;
    browser.shows("main .pager", "61 rows from 2020-01-03 22:59:00 to 2020-01-03 23:59:00").await;
    browser.shows(".live", "4319").await;
    browser.drag_across(".u-over").await;
    browser.shows("main .pager", "from 2020-01-03 23:2").await;
    browser.click("main button", "7 d").await;
    browser.shows("main .pager", "4,320 rows").await;
    assert_eq!(browser.evaluate(injected).await, 0);

    browser.open(&format!("{}#path=plant/tank", console.url)).await;
    browser.shows("main th", MARKUP).await;
    browser.click("main .pager button", "›").await;
    browser.shows("main .pager", "Rows 101–200").await;
    assert_eq!(browser.evaluate(injected).await, 0);
    browser.open(&format!("{}#path=plant/log/Remark", console.url)).await;
    browser.shows("main td", MARKUP).await;
    browser.shows(".live", MARKUP).await;
    assert_eq!(browser.evaluate(injected).await, 0);

    browser.type_into("#paths input", "RAMP").await;
    browser.shows("#paths .pager", "1 path").await;
    browser.click("#paths a", "sim/ramp/[Name]").await;
    browser.type_into("main input", "pump 1").await;
    browser.click("main button", "Read").await;
    browser.shows("h1", "sim/ramp/pump 1").await;
    browser.shows(".live", "quality 192").await;

    browser.click("#connectors a", "plant").await;
    assert!(browser.shows("main tr", "files.data").await.contains("exports"));
    browser.shows("main .events li", "tank.csv").await;
    assert_eq!(browser.evaluate(injected).await, 0);
    browser.close().await;
}

#[tokio::test]
async fn the_page_says_why_a_chart_is_empty() {
    let Some(mut browser) = Browser::start().await else { return };
    let (console, simulator, atlas) = Console::with_atlas(ROGUE).await;
    for path in ["rogue/panic", "rogue/write-index"] {
        soon(atlas.get_range(path, &Pushdown::default())).await.unwrap();
    }

    browser.open(&format!("{}#path=rogue/source-down", console.url)).await;
    browser.shows("main .callout", "Cause: its source").await;
    browser.shows("#link", "Atlas: connected").await;
    assert_eq!(browser.shows("#banners", "").await, "");

    browser.click("#connectors a", "rogue").await;
    assert!(browser.shows("main li", "the valve is stuck").await.contains("caused by the plugin"));
    browser.click("summary", "Guest backtrace").await;
    browser.shows("details ol", "panic").await;
    browser.shows("main li", "denied in get-range").await;

    console.plant.write("next.wasm", builtin("generator"));
    console.plant.write("bulkhead.toml", console.plant.config().file.text().replace("rogue.wasm", "next.wasm"));
    browser.shows("main .callout", "to approve it, set sha256").await;
    assert!(browser.shows("main .row", "Running:").await.contains("rogue.wasm"));
    assert!(browser.shows("main .row", "Configured, and not running:").await.contains("next.wasm"));
    console.plant.configure("[connectors.rogue]\nplugn = 'rogue.wasm'");
    browser.shows("#banners", "is not in force").await;
    drop((atlas, simulator));
    browser.shows("#banners", "No connection to").await;
    console.process.signal("TERM");
    browser.shows("#banners", "The host has not answered").await;
    browser.close().await;
}

#[tokio::test]
async fn a_refused_file_shows_on_the_overview_and_on_its_path() {
    let Some(mut browser) = Browser::start().await else { return };
    let plant =
        Plant::new(CSV).with("exports/notes.log", "").with("exports/tank.csv", "Time,Level\n03/04/2020 10:00,1\n");
    let console = Console::of(plant).await;
    browser.open(&console.url).await;
    browser.shows("main", "notes.log: passed over for its extension").await;
    browser.shows("main .badge.bad", "serving, with errors").await;
    browser.open(&format!("{}#path=plant/tank/Level", console.url)).await;
    browser.shows("main .callout", "date_order").await;
    browser.close().await;
}

#[tokio::test]
async fn the_address_holds_the_view_and_back_undoes_each_step() {
    let Some(mut browser) = Browser::start().await else { return };
    browser.call("Emulation.setTimezoneOverride", json!({ "timezoneId": "Europe/Berlin" })).await;
    let file = "Time,TT100,TT2,Kühlung\n2020-01-01T00:00:00Z,1,2,3\n2020-01-09T00:00:00Z,4,5,6\n";
    let console = Console::of(Plant::new(CSV).with("exports/a.csv", file)).await;
    browser.open(&console.url).await;
    assert!(browser.shows("#paths ul", "TT100").await.replace(char::is_whitespace, "").ends_with("TT2plant/a/TT100"));
    browser.enter("#paths input", "KUHL").await;
    browser.shows("h1", "plant/a/Kühlung").await;
    browser.shows("main .pager", "2 rows").await;

    browser.enter("[name=from]", "2020-01-02 1:00").await;
    browser.shows("main .pager", "from 2020-01-02 01:00:00").await;
    browser.enter("[name=to]", "2020-01-04T00:00Z").await;
    let typed = "from 2020-01-02 01:00:00 to 2020-01-04 01:00:00 (Europe/Berlin)";
    browser.shows("main .pager", typed).await;
    browser.click("main button", "6 h").await;
    browser.shows("main .pager", "from 2020-01-02 22:00:00 to 2020-01-03 04:00:00").await;
    browser.evaluate("history.back()").await;
    browser.shows("main .pager", typed).await;

    browser.evaluate("Object.assign(document.querySelector('select'), { value: 'Quality' }).onchange()").await;
    browser.click("#utc", "").await;
    browser.shows("main .pager", "from 2020-01-02 00:00:00 to 2020-01-04 00:00:00 (UTC)").await;
    browser.evaluate("window.isOld = true").await;
    browser.call("Page.reload", json!({})).await;
    browser.until("!window.isOld").await;
    browser.shows("main .pager", "from 2020-01-02 00:00:00 to 2020-01-04 00:00:00 (UTC)").await;
    assert_eq!(
        browser.evaluate("['select', '#paths input'].map(it => document.querySelector(it).value)").await,
        json!(["Quality", "KUHL"])
    );

    browser
        .call("Page.setDownloadBehavior", json!({ "behavior": "allow", "downloadPath": console.plant.path("saved") }))
        .await;
    browser.click("main button", "Download CSV").await;
    let saved = async || {
        std::fs::read_to_string(console.plant.path("saved/plant_a_Kühlung.csv")).ok().filter(|text| !text.is_empty())
    };
    assert_eq!(eventually(saved).await, "Timestamp,Value,Quality\n2020-01-01T00:00:00+00:00,3,192\n");
    browser.close().await;
}

#[tokio::test]
async fn a_refresh_keeps_focus_and_selection_and_a_phone_sees_what_it_tapped() {
    let Some(mut browser) = Browser::start().await else { return };
    let name = "north_plant_line_seven_packaging_cell_three_secondary_cooling_loop";
    let (console, _simulator, atlas) = Console::with_atlas(&GENERATOR.replace("sim", name)).await;
    browser
        .call(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": 375, "height": 600, "deviceScaleFactor": 1, "mobile": true }),
        )
        .await;
    browser.open(&console.url).await;
    browser.shows("main td .badge", "serving").await;
    browser.until("document.querySelector('main td .badge').getBoundingClientRect().right < 375").await;

    browser.evaluate("document.querySelector('main td a').focus(); getSelection().selectAllChildren(document.querySelector('.one-line'))").await;
    soon(atlas.get_range(&format!("{name}/ramp/a"), &Pushdown::default())).await.unwrap();
    browser.shows("main .tile", "1 in all").await;
    assert_eq!(
        browser.evaluate("[document.activeElement.innerText, `${getSelection()}`.includes('127.0.0.1')]").await,
        json!([name, true])
    );

    browser.evaluate("document.querySelector('#paths').scrollIntoView()").await;
    browser.click("#paths a", "ramp").await;
    browser.shows("h1", "ramp").await;
    browser
        .until("(({ top, right }) => top > 0 && right <= 375)(document.querySelector('h1').getBoundingClientRect())")
        .await;
    browser.close().await;
}

#[tokio::test]
async fn a_token_counts_from_the_restart_and_a_new_one_clears_the_page() {
    let Some(mut browser) = Browser::start().await else { return };
    let (console, simulator, atlas) = Console::with_atlas(&format!("{GENERATOR}{ROGUE}")).await;
    soon(atlas.get_range("rogue/write-index", &Pushdown::default())).await.unwrap();
    let is_logged =
        || std::fs::read_to_string(console.plant.path("state/audit.jsonl")).is_ok_and(|log| log.contains("denied"));
    eventually(async || is_logged().then_some(())).await;
    browser.open(&format!("{}#connector=rogue", console.url)).await;
    console.plant.write("token", "first");
    console
        .plant
        .write("bulkhead.toml", format!("console.token.file = 'token'\n{}", console.plant.config().file.text()));
    assert!(browser.shows("#banners", "[console] take effect at the next start").await.contains("asks for no token"));

    let console = console.restart(async { drop((atlas, simulator)) }).await;
    browser.enter("dialog input", "first").await;
    browser.shows("main li", "denied in get-range").await;
    browser.open(&format!("{}#path=sim/ramp/a", console.url)).await;
    browser.shows(".live", "quality 192").await;
    console.plant.write("token", "second");
    browser.shows("dialog", "needs its token").await;
    assert_eq!(browser.evaluate("/quality|rows|rogue/.test(document.body.innerText)").await, false);
    browser.close().await;
}
