use bulkhead_sdk::model::Request;
use bulkhead_sdk::prelude::*;

use crate::folder::{Folder, series};

const START: i64 = 1_700_000_000;

/// Writes the rows as two joined files, of which the second grows, and compares windows with a plain stable sort.
fn windows_match_a_sort(seconds: &[i64], random: &mut fastrand::Rng) {
    let mut rows: Vec<_> = seconds.iter().zip(0..).map(|(second, row)| (START + second, f64::from(row))).collect();
    let text = |rows: &[(i64, f64)]| rows.iter().map(|(time, value)| format!("{time},{value}\n")).collect::<String>();
    let (first, second) = rows.split_at(rows.len() / 2);
    let mut folder = Folder::of(r#"{ "join": "all" }"#, "time,v\n");
    folder.write("0.csv", format!("time,v\n{}", text(first)));
    second.chunks(900).for_each(|chunk| folder.append(text(chunk)));

    rows.sort_by_key(|(time, _)| *time);
    let times: Vec<_> = rows.iter().map(|(time, _)| Ticks::from_unix_seconds(*time)).collect();
    for _ in 0..40 {
        let start = START + random.i64(-500..10_500);
        let [start, end] = [start, start + random.i64(0..50).pow(2)].map(Ticks::from_unix_seconds);
        let window = Window { start, end };
        let expected = Layout::SERIES.table(window.select(&times).map(|row| (times[row], rows[row].1, GOOD)));
        assert!(folder.harness.get_range("all/v", window).unwrap() == expected, "{window}");
    }
}

#[test]
fn a_window_has_its_leading_row_and_equal_times_keep_file_order() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut seconds: Vec<_> = (0..12_000).map(|_| 3 * random.i64(0..3333)).collect();
    windows_match_a_sort(&seconds, &mut random);
    seconds.sort_unstable();
    windows_match_a_sort(&seconds, &mut random);
    seconds.reverse();
    windows_match_a_sort(&seconds, &mut random);
    windows_match_a_sort(&[5000; 12_000], &mut random);
}

#[test]
fn a_rowset_stops_at_the_last_row_that_a_limit_can_reach() {
    let mut folder = Folder::of("{}", series(',', &["1", "2", "3", "4"]));
    let request = Request::new(folder.harness.target("a").unwrap(), Window::ALL);
    let (rows, applied) = folder.harness.call(&Request { skip: Some(1), limit: Some(2), ..request }).unwrap();
    assert_eq!((rows.len(), applied), (3, Default::default()));
}

#[test]
fn a_shuffled_file_too_large_to_sort_at_once_comes_out_in_order() {
    let padding = "x".repeat(16_000);
    let second = |row: i64| row * 7 % 500;
    let rows: String = (0..2200).map(|row| format!("{},{row} {padding}\n", START + second(row))).collect();
    let mut folder = Folder::of(r#"{ "separator": "," }"#, format!("time,v\n{rows}"));
    let mut expected: Vec<_> = (0..2200).collect();
    expected.sort_by_key(|&row| second(row));
    let found = folder.values("a/v");
    assert!(found.iter().map(|text| text.split_once(' ').unwrap().0.parse::<i64>().unwrap()).eq(expected));
}
