use bulkhead_sdk::prelude::*;

use crate::folder::Folder;

const BERLIN: &str = r#"{ "timezone": "Europe/Berlin" }"#;

fn file(header: &str, times: &[impl AsRef<str>]) -> String {
    let rows = times.iter().zip(1..).map(|(time, value)| format!("{},{value}\n", time.as_ref()));
    format!("{header},v\n{}", rows.collect::<String>())
}

fn instants(settings: &str, header: &str, times: &[&str]) -> Vec<String> {
    Folder::of(settings, file(header, times)).column("a/v", "Timestamp")
}

#[test]
fn times_are_found_in_numbers_and_across_columns() {
    for (header, time) in [
        ("epoch", "1709296200"),
        ("Timestamp_ms", "1709296200000"),
        ("ts", "1709296200000000000"),
        ("MESS_DATUM", "202403011230"),
        ("Date,Time", "2024-03-01,12:30 PM"),
        ("Time,Date", "12:30,2024-03-01 00:00:00"),
        ("Date,Time", "20240301,12:30"),
        ("End,Start", "2024-03-01 12:45,2024-03-01 12:30"),
    ] {
        assert_eq!(instants("{}", header, &[time]), ["2024-03-01T12:30:00Z"], "{header}");
    }
    assert_eq!(instants("{}", "Date,Time", &["2024-02-29,24:00"]), ["2024-03-01T00:00:00Z"]);
    assert_eq!(Folder::of("{}", file("counter", &["1709296200"])).paths(), ["a"]);
}

#[test]
fn a_spreadsheets_day_numbers_need_their_setting() {
    let folder = Folder::of("{}", file("Time", &["45352.520833333"]));
    assert_eq!(folder.paths(), ["a"]);
    assert!(folder.notes(Severity::Warning)[0].contains("set `time_format` (\"excel\""));
    assert_eq!(instants(r#"{ "time_format": "excel" }"#, "Time", &["45352.520833333"]), ["2024-03-01T12:30:00Z"]);
}

#[test]
fn one_date_settles_the_order_of_all() {
    assert_eq!(instants("{}", "day", &["01/02/24", "13/02/24"])[0], "2024-02-01T00:00:00Z");
    assert_eq!(instants("{}", "day", &["01/02/24", "01/13/24"])[0], "2024-01-02T00:00:00Z");
    assert_eq!(instants("{}", "day", &["03/03/2024"]), ["2024-03-03T00:00:00Z"]);
    assert_eq!(instants(r#"{ "date_order": "ymd" }"#, "day", &["24/03/14"]), ["2024-03-14T00:00:00Z"]);

    let mut late = vec!["01/02/2024 00:00:00.000000"; 40_000];
    late.push("01/13/2024");
    let times = instants("{}", "day", &late);
    assert_eq!((times.len(), times[0].as_str()), (40_001, "2024-01-02T00:00:00Z"));
}

#[test]
fn dates_that_read_two_ways_are_refused() {
    let refusal = "a.csv: line 3: the dates, such as \"01/02/2024\", do not settle whether they are day first or month \
        first; set `date_order` to \"dmy\" or \"mdy\"";
    assert_eq!(Folder::of("{}", file("day", &["01/01/2024", "01/02/2024"])).notes(Severity::Error), [refusal]);
    for dates in [["13/01/2024", "01/14/2024"], ["24/03/14", "24/03/15"], ["01.02.2024", "02.02.2024"]] {
        assert_eq!(Folder::of("{}", file("day", &dates)).paths(), [""; 0], "{dates:?}");
    }
}

#[test]
fn the_repeated_hour_follows_file_order_in_either_direction() {
    for clocks in ["01:30 02:00 02:30 02:00 02:30 03:00", "01:00 02:00 02:00 03:00", "02:40 02:10 02:55", "02:00 02:00"]
    {
        let mut times: Vec<_> = clocks.split(' ').map(|clock| format!("2023-10-29 {clock}")).collect();
        let mut order: Vec<_> = (1..=times.len()).map(|value| value.to_string()).collect();
        for _ in 0..if times.len() > 3 { 2 } else { 1 } {
            let mut folder = Folder::of(BERLIN, file("time", &times));
            assert_eq!(folder.values("a/v"), order, "{times:?}");
            assert!(folder.column("a/v", "Timestamp").is_sorted_by(|a, b| a < b), "{times:?}");
            times.reverse();
            order.reverse();
        }
    }
}

#[test]
fn equal_times_and_other_tags_do_not_end_the_first_pass() {
    let times = ["01:45", "02:00", "02:00", "02:15"].map(|clock| format!("2023-10-29 {clock}"));
    assert_eq!(Folder::of(BERLIN, file("time", &times)).rows("a/v")[2], "2023-10-29T00:00:00Z 3 192");

    let rows = "2023-10-29 02:00,x,1\n2023-10-29 02:00,y,1\n".repeat(2);
    let mut folder = Folder::of(BERLIN, format!("time,tag,value\n{rows}"));
    assert_eq!(folder.column("a/y", "Timestamp"), ["2023-10-29T00:00:00Z", "2023-10-29T01:00:00Z"]);
}

#[test]
fn a_grid_export_keeps_its_intervals_across_the_change_of_clocks() {
    let text = "\u{feff}Datum von;Datum bis;Last [MWh]\n29.10.2023 02:30;29.10.2023 02:45;1.200,25\n\
        29.10.2023 02:45;29.10.2023 02:00;1.100,00\n29.10.2023 02:00;29.10.2023 02:15;950,50\n\
        29.10.2023 02:15;29.10.2023 02:30;900,00\n";
    let expected =
        ["2023-10-29T00:45:00Z 2023-10-29T01:00:00Z 1100", "2023-10-29T01:00:00Z 2023-10-29T01:15:00Z 950.5"];
    assert_eq!(Folder::of(BERLIN, text).rows("a")[1..3], expected);
}

#[test]
fn an_offset_wins_over_the_zone_and_a_skipped_time_is_reported() {
    let mut folder = Folder::of(BERLIN, file("time", &["2023-03-26 02:30-07:00", "2023-03-26 02:30"]));
    assert_eq!(folder.rows("a/v"), ["2023-03-26T09:30:00Z 1 192"]);
    assert!(folder.notes(Severity::Warning)[0].starts_with("a.csv: 1 row not read (line 3): the clocks skipped"));
}
