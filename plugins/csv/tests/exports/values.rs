use bulkhead_sdk::prelude::*;

use crate::folder::{Folder, series};

/// The kind of the column, and its values.
fn read(settings: &str, separator: char, cells: &[&str]) -> String {
    let mut folder = Folder::of(settings, series(separator, cells));
    let values = folder.values("a/v").join(" ");
    format!("{}: {values}", folder.harness.columns("a/v").unwrap().kind_of("Value").unwrap())
}

#[test]
fn a_column_takes_the_kind_of_its_cells() {
    assert_eq!(read("{}", ',', &["1", "-2"]), "double: 1 -2");
    assert_eq!(read("{}", ',', &["1", "9007199254740993"]), "long: 1 9007199254740993");
    assert_eq!(read("{}", ',', &["True", "FALSE"]), "bool: true false");
    assert_eq!(read("{}", ',', &["007", "1.50", "NA", "idle", "\"a \"\"b\"\"\""]), "string: 007 1.50 NA idle a \"b\"");
    assert_eq!(read(r#"{ "kinds": { "v": "bool" } }"#, ',', &["on", "0"]), "bool: true false");
    assert_eq!(read(r#"{ "kinds": { "v": "int" } }"#, ',', &["12.0", "1.5"]), "int: 12 null");
}

#[test]
fn an_empty_cell_is_no_sample_and_a_marker_is_a_bad_one() {
    let cells = ["", "?", "nan", "N/A", "#N/A", "Bad", "-", "-9999.0", "Offline", "5"];
    let mut folder = Folder::of(r#"{ "missing": ["-9999", "offline"] }"#, series(',', &cells));
    assert_eq!(folder.values("a/v").join(" "), "null null null null null null null null 5");
    assert_eq!(folder.column("a/v", "Quality").join(" "), "0 0 0 0 0 0 0 0 192");
    assert_eq!(folder.schema("a"), "time: datetime, v: double");
    assert_eq!(folder.notes(Severity::Warning), [""; 0]);
}

#[test]
fn a_stray_word_among_numbers_is_null_and_reported() {
    let mut folder = Folder::of("{}", series(',', &["1", "about 2", "3"]));
    assert_eq!(folder.values("a/v"), ["1", "null", "3"]);
    let warning = "a.csv: \"v\": null stands for 1 cell not of kind double (line 3); set `missing` or `kinds`";
    assert_eq!(folder.notes(Severity::Warning), [warning]);
}

#[test]
fn any_number_in_the_file_can_settle_the_decimal_mark() {
    assert_eq!(read("{}", ';', &["1.234", "9.892,75"]), "double: 1234 9892.75");
    assert_eq!(read("{}", ';', &["1.234", "0.5"]), "double: 1.234 0.5");
    assert_eq!(read("{}", '\t', &["1,234", "0,5"]), "double: 1.234 0.5");
    assert_eq!(read("{}", ',', &["\"1,234\"", "\"1,234,567\""]), "double: 1234 1234567");
    assert_eq!(Folder::of("{}", "time;v;w\n2024-03-01;1.234;0,5\n").values("a/v"), ["1234"]);
}

#[test]
fn without_a_sign_the_separator_settles_only_its_customary_mark() {
    assert_eq!(read("{}", ',', &["1.234"]), "double: 1.234");
    assert_eq!(read("{}", ';', &["1,234"]), "double: 1.234");
    let refusal = "a.csv: line 3: the numbers do not settle whether \"1.234\" has a decimal mark or a thousands \
        separator; set `decimal` to \".\" or \",\"";
    assert_eq!(Folder::of("{}", series(';', &["999", "1.234"])).notes(Severity::Error), [refusal]);
    assert_eq!(read(r#"{ "decimal": "." }"#, ';', &["999", "1.234"]), "double: 999 1.234");
}
