//! Which of two writes survives, and where the anchor ends up.

use bulkhead_model::{Column, Table};

use crate::Site;
use crate::rows::*;

fn ranked(number: i64, value: f64, quality: Option<i32>, date: Option<i64>) -> Table {
    let row = with(slots([number], value), Column::nullable("Quality", [quality]));
    with(row, Column::nullable("DocumentDate", [date.map(slot)]))
}

pub(crate) async fn keys_decide_in_order_and_null_is_worst(site: &Site) {
    let archive = site.open(ENERGY).await;
    let cases = [
        ((Some(2), Some(9)), (Some(1), Some(0)), true),
        ((Some(1), Some(0)), (Some(2), Some(9)), false),
        ((Some(1), Some(0)), (Some(1), Some(9)), true),
        ((Some(1), Some(9)), (Some(1), Some(0)), false),
        ((Some(1), Some(9)), (Some(1), Some(9)), true),
        ((None, Some(9)), (Some(3), None), true),
        ((Some(3), None), (None, Some(9)), false),
        ((None, Some(0)), (None, None), false),
        ((None, None), (None, None), true),
    ];
    for case @ (first, second, wins) in cases {
        let (first, second) = (ranked(0, 1.0, first.0, first.1), ranked(0, 2.0, second.0, second.1));
        let (apart, together) = (format!("apart {case:?}"), format!("together {case:?}"));
        write(&archive, &apart, first.clone()).await;
        let mut batch = archive.batch("meters");
        batch.add(&apart, None, second.clone()).unwrap();
        batch.add(&together, None, first).unwrap();
        batch.add(&together, None, second).unwrap();
        let written = archive.write(batch).await.unwrap();

        assert_eq!((written.inserted, written.replaced, written.outranked), if wins { (1, 2, 0) } else { (1, 0, 2) });
        for series in [apart, together] {
            let rows = read(&archive, &series).await;
            assert_eq!(column(&rows, "Value"), if wins { "2" } else { "1" }, "{series}");
            assert_eq!(column(&rows, "WasUpdated"), wins.to_string(), "{series}");
        }
    }
}

pub(crate) async fn without_keys_the_last_write_wins(site: &Site) {
    let archive = site.open(RAW).await;
    write(&archive, "a", samples([(slot(1), 9.0), (slot(0), 8.0), (slot(1), 7.0)])).await;
    write(&archive, "a", samples([(slot(0), 1.0)])).await;
    assert_eq!(read(&archive, "a").await, samples([(slot(0), 1.0), (slot(1), 7.0)]));
}

pub(crate) async fn every_order_of_deliveries_leaves_the_same_values(site: &Site) {
    let archive = site.open(ENERGY).await;
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut deliveries = Vec::new();
        for number in (0..6).map(|n| n * DAY / 2) {
            // Every pair of keys is used at most once in a slot, so the keys tell all its deliveries apart.
            let mut keys =
                Vec::from_iter((0..9).map(|n| ([None, Some(1), Some(2)][n / 3], [None, Some(5), Some(6)][n % 3])));
            random.shuffle(&mut keys);
            keys.truncate(random.usize(1..6));
            deliveries.extend(keys.into_iter().map(|(quality, date)| ranked(number, random.f64(), quality, date)));
        }

        let mut outcomes = Vec::new();
        for order in 0..5 {
            let series = format!("{seed}/{order}");
            let mut shuffled = [deliveries.clone(), random.choose_multiple(deliveries.clone(), 4)].concat();
            random.shuffle(&mut shuffled);
            for group in shuffled.chunks(random.usize(1..10)) {
                let mut batch = archive.batch("meters");
                group.iter().for_each(|rows| batch.add(&series, None, rows.clone()).unwrap());
                archive.write(batch).await.unwrap();
            }
            let values =
                |table: Table| Vec::from_iter(table.into_columns().into_iter().filter(|c| c.name != "WasUpdated"));
            let anchor = archive.anchor(&series).await.unwrap().unwrap();
            outcomes.push([read(&archive, &series).await, anchor, daily(&archive, &series).await].map(values));
        }
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "seed {seed}");
    }
}

pub(crate) async fn an_anchor_never_moves_backwards(site: &Site) {
    let archive = site.open(ENERGY).await;
    for (connector, parent, rows, moves, expected) in [
        ("first", None, ranked(5, 1.0, Some(2), None), true, "null 1 first"),
        ("backfill", Some("old"), ranked(4, 2.0, Some(1), None), false, "old 1 first"),
        ("loser", Some("lost"), ranked(5, 3.0, Some(3), None), false, "old 1 first"),
        ("better", Some("new"), ranked(5, 4.0, Some(1), None), true, "new 4 better"),
        ("again", None, ranked(5, 4.0, Some(1), None), false, "new 4 again"),
        ("backfill", Some("old"), ranked(3, 5.0, None, None), false, "new 4 again"),
        ("longer", None, spans([(0, 7, 6.0)]), true, "new 6 longer"),
    ] {
        let mut batch = archive.batch(connector);
        batch.add("m", parent, rows).unwrap();
        assert_eq!(archive.write(batch).await.unwrap().changed_anchors == ["m"], moves, "{connector}");
        let anchors = archive.anchors(NO_CAP).await.unwrap();
        assert_eq!(["Parent", "Value", "WrittenBy"].map(|name| column(&anchors, name)).join(" "), expected);
        assert_eq!(column(&archive.anchor("m").await.unwrap().unwrap(), "Value"), column(&anchors, "Value"));
    }
    assert_eq!(archive.status().await.unwrap().writers.len(), 6);
}

pub(crate) async fn two_hosts_write_at_once(site: &Site) {
    let host = async |quality| {
        let archive = site.open(ENERGY).await;
        for number in 0..20 {
            write(&archive, "m", ranked(number, quality as f64, Some(quality), None)).await;
        }
        archive
    };
    let (archive, _) = tokio::join!(host(1), host(2));
    assert_eq!(row(&daily(&archive, "m").await, 0, 2), "20 1");
    assert_eq!(archive.status().await.unwrap().rows, 20);
}
