//! States, and changes to the configuration and the format.

use bulkhead_archive::{Error, FORMAT, State};
use bulkhead_model::{Column, Window};

use crate::Site;
use crate::rows::*;

pub(crate) async fn disabling_stops_every_handle_and_keeps_the_data(site: &Site) {
    let host = site.open(ENERGY).await;
    write(&host, "m", slots([0], 1.0)).await;
    site.open(ENERGY).await.disable().await.unwrap();
    assert_eq!(host.anchor("m").await, Err(Error::Inactive(State::Disabled)));
    assert_eq!(host.write(host.batch("meters")).await, Err(Error::Inactive(State::Disabled)));

    let command = site.open(ENERGY).await;
    let status = command.status().await.unwrap();
    assert_eq!((status.state, status.series, status.rows), (State::Disabled, 1, 1));
    command.enable().await.unwrap();
    assert_eq!(read(&host, "m").await.len(), 1);
}

pub(crate) async fn a_failed_archive_says_why_and_can_be_enabled(site: &Site) {
    site.execute("CREATE TABLE writers (taken TEXT)");
    let archive = site.open(ENERGY).await;
    assert!(archive.status().await.unwrap().failure.unwrap().contains("writers"));
    assert_eq!(archive.series(NO_CAP).await, Err(Error::Inactive(State::Failed)));
    assert!(archive.enable().await.is_err());

    site.execute("DROP TABLE writers");
    archive.enable().await.unwrap();
    let status = archive.status().await.unwrap();
    assert_eq!((status.state, status.failure), (State::Activated, None));
}

pub(crate) async fn columns_and_rollups_can_be_added(site: &Site) {
    let before = site.open(&RAW.replace("raw", "time-range")).await;
    write(&before, "m", slots(0..2, 1.5)).await;

    let after = site.open(ENERGY).await;
    write(&after, "m", with(slots([2], 2.0), Column::new("Quality", vec![1]))).await;
    assert_eq!(column(&read(&after, "m").await, "Quality"), "null null 1");
    assert_eq!(row(&daily(&after, "m").await, 0, 2), "5 2");
    assert_eq!(before.read("m", Window::ALL, NO_CAP).await, Err(Error::Redefined));

    let changed = site.open(&ENERGY.replace("\"max\"", "\"min\"")).await;
    assert_eq!(row(&daily(&changed, "m").await, 0, 2), "5 1.5");
}

pub(crate) async fn an_incompatible_change_is_refused(site: &Site) {
    let config = ENERGY.replace("columns = {", "columns = { Unit = 'string',");
    let archive = site.open(&config).await;
    write(&archive, "m", slots([0], 1.0)).await;
    for (old, new, expected) in [
        ("time-range", "raw", "kind: the stored rows are of the other kind"),
        ("Unit = 'string',", "", "columns.Unit: it is stored as string"),
        ("\"int\"", "\"long\"", "columns.Quality: it is stored as int"),
        ("lower-wins", "higher-wins", "keys can only be appended"),
    ] {
        let error = site.try_open(&config.replace(old, new)).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(read(&archive, "m").await.len(), 1);
    }
    site.execute(&format!("UPDATE archive SET format = {}", FORMAT + 1));
    assert!(site.try_open(&config).await.unwrap_err().to_string().contains("upgrade Bulkhead"));
}

pub(crate) async fn format_1_still_opens(site: &Site) {
    let dump = include_str!("format-1.sql");
    // The two spell a byte string differently, and only SQLite chooses how a table is laid out.
    let for_postgres = dump.replace("WITHOUT ROWID", "").replace("X'", "'\\x");
    site.execute(if site.server.is_some() { &for_postgres } else { dump });

    let archive = site.open(ENERGY).await;
    let anchor = "m plant 2024-02-29T23:00:00Z 2024-02-29T23:15:00Z 2.5 1 2023-12-31T23:00:00Z false meters";
    assert_eq!(row(&archive.anchors(NO_CAP).await.unwrap(), 0, 0), anchor);
    assert_eq!(archive.checkpoint("meters", "a.json").await, Ok(Some(vec![1, 2])));
    assert_eq!(column(&daily(&archive, "m").await, "Value_sum"), "1.5 2.5");
    assert_eq!(archive.status().await.unwrap().rollups["daily"].stale.as_ref().unwrap().buckets, 1);

    write(&archive, "m", slots([60 * DAY + 1], 1.0)).await;
    archive.recompute(None, Window::ALL).await.unwrap();
    assert_eq!(column(&daily(&archive, "m").await, "Value_sum"), "4 3.5");
}
