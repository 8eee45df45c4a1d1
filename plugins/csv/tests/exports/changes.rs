use std::{fs, time::Duration};

use bulkhead_sdk::prelude::*;

use crate::folder::{Folder, series};

#[test]
fn a_file_that_grows_byte_by_byte_ends_as_if_read_at_once() {
    let text = "time;v;note\r\n29.10.2023 01:30;0,5;ä\r\n29.10.2023 02:00;1.234;\"b\r\nc\"\r\nnever;0;\r\n\
        29.10.2023 02:30;3;d\r\n29.10.2023 02:00;4;e\r\n29.10.2023 01:00;5;f\r\n29.10.2023 03:00;6;g\r\n";
    let settings = r#"{ "timezone": "Europe/Berlin" }"#;
    let (mut grown, mut whole) = (Folder::of(settings, ""), Folder::of(settings, text));
    text.bytes().for_each(|byte| grown.append([byte]));
    assert_eq!(grown.catalog, whole.catalog);
    assert_eq!(whole.values("a/v"), ["5", "0.5", "1234", "3", "4", "6"]);
    for path in ["a", "a/v", "a/note"] {
        assert_eq!(grown.rows(path), whole.rows(path));
    }
}

#[test]
fn an_append_does_not_parse_the_earlier_rows_again() {
    let rows: String = (0..30_000).map(|second| format!("{},1.5\n", 1_700_000_000 + second)).collect();
    let mut folder = Folder::of("{}", format!("time,v\n{rows}"));
    // An edit between two of the pieces that the fingerprint samples would show if those rows were read again.
    let edited = rows.replace("1700001500,1.5", "1700001500,9.9");
    folder.write("a.csv", format!("time,v\n{edited}1700030000,2.5\n"));
    let values = folder.values("a/v");
    assert_eq!((values.len(), values[1500].as_str(), values[30_000].as_str()), (30_001, "1.5", "2.5"));
}

#[test]
fn a_later_row_can_overturn_a_guess() {
    let mut folder = Folder::of("{}", series('\t', &["1.234", "2"]));
    folder.append("2024-03-02\t0,5\n");
    assert_eq!(folder.values("a/v"), ["1234", "2", "0.5"]);
    folder.append("2024-03-03\tstop\n".repeat(3));
    assert_eq!(folder.values("a/v")[..4], ["1.234", "2", "0,5", "stop"]);
}

#[test]
fn replaced_truncated_and_rotated_files_are_noticed() {
    let mut folder = Folder::of("{}", series(',', &["1", "2"]));
    // The clock stands still, so this keeps the file's size and time.
    folder.write("a.csv", series(',', &["3", "4"]));
    assert_eq!(folder.values("a/v"), ["3", "4"]);
    folder.wait(folder.catalog.refresh.unwrap().as_secs());
    assert_eq!(folder.catalog.refresh, None);

    for cells in [&["5", "6", "7"][..], &["5"], &[]] {
        folder.write("a.csv", series(',', cells));
        assert_eq!(folder.values("a/v"), cells);
    }
    folder.append("2024-03-02,8\n");
    fs::rename(folder.directory.path().join("a.csv"), folder.directory.path().join("old.csv")).unwrap();
    folder.wait(1);
    assert_eq!(folder.paths(), ["old", "old/v"]);
    assert_eq!(folder.values("old/v"), ["8"]);
}

#[test]
fn a_last_line_that_looks_whole_needs_no_line_end() {
    for cells in [["1.5", "2.25"], ["12", "34"], ["192", "0"], ["false", "true"], ["running", "\"up\""]] {
        assert_eq!(Folder::of("{}", series(',', &cells).trim_end()).values("a/v").len(), 2, "{cells:?}");
    }
}

#[test]
fn a_half_written_line_waits_for_its_end() {
    for (half, rest) in [("2024-03-0", "2,12.75\n"), ("2024-03-02,", "12.75\n"), ("2024-03-02,12.7", "5\n")] {
        let mut folder = Folder::of("{}", series(',', &["10.25"]) + half);
        folder.wait(30);
        assert_eq!(folder.values("a/v"), ["10.25"]);
        assert!(folder.notes(Severity::Warning)[0].starts_with("a.csv: line 3 has no line end"));
        folder.append(rest);
        assert_eq!(folder.values("a/v"), ["10.25", "12.75"]);
    }
}

#[test]
fn a_doubtful_line_is_taken_once_the_file_lies_still() {
    let mut folder = Folder::of("{}", series(',', &["10.25", "12"]).trim_end());
    folder.wait(5);
    assert_eq!(folder.catalog.refresh, Some(Duration::from_secs(55)));
    folder.wait(55);
    assert_eq!(folder.values("a/v"), ["10.25", "12"]);

    // It was half a line after all, so this writer's next one waits longer.
    folder.append(".75\n2024-03-02,13.25");
    folder.wait(600);
    assert_eq!(folder.values("a/v"), ["10.25", "12.75"]);
}

#[test]
fn a_growing_file_is_trusted_only_if_its_writer_never_ends_the_last_line() {
    let mut ends_lines = Folder::of("{}", series(',', &["1.5"]));
    ends_lines.append("2024-03-02,2.5");
    assert_eq!(ends_lines.values("a/v"), ["1.5"]);

    let mut starts_lines = Folder::of("{}", series(',', &["1.5"]).trim_end());
    starts_lines.append("\nnever,0\n2024-03-02,2.5");
    assert_eq!(starts_lines.values("a/v"), ["1.5", "2.5"]);
    assert!(starts_lines.notes(Severity::Warning)[0].contains("(line 3)"));
}
