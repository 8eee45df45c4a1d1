//! What goes in and what comes out.

use bulkhead_archive::{Error, MAX_BATCH_BYTES};
use bulkhead_model::{Column, Table, Ticks, Uuid, Window};

use crate::Site;
use crate::rows::*;

pub(crate) async fn every_kind_of_cell_comes_back(site: &Site) {
    let columns =
        "{ xmin = 'double', 'Maß 1.a' = 'int', L = 'long', B = 'bool', S = 'string', G = 'guid', T = 'datetime' }";
    let config = format!("kind = 'raw'\ncolumns = {columns}");
    let archive = site.open(&config).await;
    let rows = Table::new(vec![
        Column::new("Timestamp", vec![Ticks::MIN, slot(0), Ticks::MAX]),
        Column::nullable("xmin", [Some(f64::NEG_INFINITY), None, Some(3.0)]),
        Column::nullable("Maß 1.a", [Some(i32::MIN), None, Some(i32::MAX)]),
        Column::nullable("L", [Some(i64::MIN), None, Some(i64::MAX)]),
        Column::nullable("B", [Some(true), None, Some(false)]),
        Column::nullable("S", [Some("007".to_owned()), None, Some("it's \"?\" 🌡".to_owned())]),
        Column::nullable("G", [Some(Uuid::from_u128(7)), None, Some(Uuid::max())]),
        Column::nullable("T", [Some(Ticks(1)), None, Some(Ticks::MAX)]),
    ])
    .unwrap();
    for series in ["a'; --", "B", "1"] {
        write(&archive, series, rows.clone()).await;
        assert_eq!(read(&archive, series).await, rows);
    }
    assert_eq!(archive.series(NO_CAP).await.unwrap(), ["1", "B", "a'; --"]);
    let anchors = archive.anchors(NO_CAP).await.unwrap();
    assert_eq!(column(&anchors, "Series"), "1 B a'; --");
    assert_eq!(anchors.take(&[]), Table::headers(&schemas(&config).anchors));
    assert_eq!(rows.take(&[]), Table::headers(&schemas(&config).series));
}

pub(crate) async fn a_window_has_its_leading_row(site: &Site) {
    let archive = site.open(ENERGY).await;
    write(&archive, "m", spans([(1, 2, 1.0), (3, 4, 2.0), (3, 9, 3.0), (5, 6, 4.0)])).await;
    write(&archive, "other", slots(0..8, 9.0)).await;
    let all = read(&archive, "m").await;
    assert_eq!(column(&all, "Value"), "1 2 3 4");
    for window in (0..49).map(|n| Window { start: slot(n / 7), end: slot(n % 7) }) {
        let expected = all.take(&Vec::from_iter(window.select(all.times("Timestamp").unwrap())));
        assert_eq!(archive.read("m", window, NO_CAP).await, Ok(Some(expected)), "{window}");
    }
    for unknown in ["M", "m\0"] {
        assert_eq!(archive.read(unknown, Window::ALL, NO_CAP).await, Ok(None));
    }
    assert!(matches!(archive.read_rollup("weekly", "m", Window::ALL, NO_CAP).await, Err(Error::Refused(_))));
}

pub(crate) async fn an_answer_over_the_cap_is_refused(site: &Site) {
    let archive = site.open(RAW).await;
    write(&archive, "m", samples((0..1000).map(|n| (slot(n), 1.0)))).await;
    assert_eq!(archive.read("m", Window::ALL, 17_999).await, Err(Error::TooLarge(17_999)));
    assert_eq!(archive.read("m", Window::ALL, 18_000).await.unwrap().unwrap().len(), 1000);
    assert_eq!(archive.anchors(8).await, Err(Error::TooLarge(8)));
    assert_eq!(archive.series(8).await, Err(Error::TooLarge(8)));
}

pub(crate) async fn bad_rows_are_refused_or_counted(site: &Site) {
    let archive = site.open(&ENERGY.replace("columns = {", "columns = { Unit = 'string',")).await;
    let mut batch = archive.batch("meters");
    let plus = |column| with(slots([0], 1.0), column);
    let huge = Table::new(vec![Column::new("Flags", vec![false; MAX_BATCH_BYTES / 32])]).unwrap();
    for (series, rows, expected) in [
        ("m", samples([(slot(0), 1.0)]), "lack the datetime column WindowEnd"),
        ("m", plus(Column::new("Quality", vec![1.0])), "write int cells"),
        ("m", plus(Column::new("Extra", vec![1])), "repeated or unknown"),
        ("m", plus(Column::new("Unit", vec!["\0".to_owned()])), "holds a NUL"),
        ("m", plus(Column::new("DocumentDate", vec![Ticks(-1)])), "outside the years"),
        ("", slots([0], 1.0), "a series' name must be"),
        ("m", huge, "one write may hold 256 MiB"),
    ] {
        let error = batch.add(series, None, rows).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(batch.memory_size(), 0);

    let bounds = [("Timestamp", [None, Some(Ticks(-5))]), ("WindowEnd", [Some(slot(1)); 2])];
    batch
        .add("unbounded", None, Table::new(bounds.map(|(name, cells)| Column::nullable(name, cells)).into()).unwrap())
        .unwrap();
    batch.add("m", None, spans([(1, 1, 1.0), (2, 1, 1.0), (0, 1, f64::NAN)])).unwrap();
    let written = archive.write(batch).await.unwrap();
    assert_eq!((written.skipped, written.inserted), (4, 1));
    assert_eq!(archive.series(NO_CAP).await.unwrap(), ["m"]);
    assert_eq!(column(&read(&archive, "m").await, "Value"), "null");
}

pub(crate) async fn checkpoints_are_private_and_listed_by_prefix(site: &Site) {
    let archive = site.open(RAW).await;
    let mut batch = archive.batch("meters");
    for key in ["file/é", "file/a", "file/gone", "File/b", "file0", "fil%"] {
        batch.checkpoint(key, Some(&[0, 255])).unwrap();
    }
    assert!(batch.checkpoint("large", Some(&[0; 70_000])).is_err());
    archive.write(batch).await.unwrap();
    let mut batch = archive.batch("meters");
    batch.checkpoint("file/gone", None).unwrap();
    batch.checkpoint("file/a", Some(b"")).unwrap();
    archive.write(batch).await.unwrap();

    let expected = [("file/a".into(), vec![]), ("file/é".into(), vec![0, 255])];
    assert_eq!(archive.checkpoints("meters", "file/", NO_CAP).await.unwrap(), expected);
    assert_eq!(archive.checkpoints("meters", "", 10).await, Err(Error::TooLarge(10)));
    assert_eq!(archive.checkpoint("meters", "file0").await, Ok(Some(vec![0, 255])));
    assert_eq!(archive.checkpoint("other", "file0").await, Ok(None));
    assert_eq!(archive.checkpoints("other", "", NO_CAP).await, Ok(vec![]));
}
