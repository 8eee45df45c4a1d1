use bulkhead_sdk::prelude::*;

use crate::folder::{Folder, series};

const CLEAN: &str = "time,flow,state\n2024-03-01 00:00,1.5,ok\n2024-03-01 00:15,2.5,low\n";

#[test]
fn every_way_to_save_a_table_gives_the_same_rows() {
    let (header, rows) = CLEAN.split_once('\n').unwrap();
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect();
    let texts = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " , "),
        CLEAN.replace(",ok", ", \"ok\""),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n,,,\n\n"),
        CLEAN.replace("time", " TIME "),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}\x1a"),
        format!("sep=,\n{CLEAN}"),
        format!("Mill 3; daily report\nExported:,2024-03-02 06:00\nStation,North,12\n\n{CLEAN}"),
        format!(",Line 1,Line 1\n{header}\nUTC,m³/h,\n{rows}"),
        format!("\"TOA5\",\"North\",\"CR1000\",\"1481\"\n{header}\nTS,,\n,Avg,Smp\n{rows}"),
        CLEAN.replace("ok\n", &format!("ok\n{header}\n")),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        let (mut folder, shown) = (Folder::of("{}", &bytes), String::from_utf8_lossy(&bytes));
        assert_eq!(folder.paths(), ["a", "a/flow", "a/state"], "{shown}");
        assert_eq!(folder.rows("a"), ["2024-03-01T00:00:00Z 1.5 ok", "2024-03-01T00:15:00Z 2.5 low"], "{shown}");
        assert_eq!(folder.rows("a/flow"), ["2024-03-01T00:00:00Z 1.5 192", "2024-03-01T00:15:00Z 2.5 192"]);
        assert_eq!(folder.notes(Severity::Warning), [""; 0], "{shown}");
    }
}

#[test]
fn a_monitoring_export_has_its_names_on_the_third_of_four_rows() {
    let bytes = b",Site,Site\r,Mast 1,Mast 2\rTimestamp,\"Mast 1, Air\",\"Mast 2, Air\"\r,\xb0F,\xb0F\r\
        6/12/98 23:55,61.5,60\r6/13/98 0:00,61.25,\r";
    let mut folder = Folder::of(r#"{ "encoding": "windows-1252" }"#, bytes);
    assert_eq!(folder.rows("a/Mast 2, Air"), ["1998-06-12T23:55:00Z 60 192"]);
    let understood = "a.csv: 2 rows from 1998-06-12T23:55:00Z to 1998-06-13T00:00:00Z, separator ',', names on line 3, \
        data from line 5, time in \"Timestamp\", dates month first, zone UTC, decimal point";
    assert_eq!(folder.notes(Severity::Info), [understood]);
}

#[test]
fn columns_without_a_name_of_their_own_get_one() {
    assert_eq!(Folder::of("{}", "2024-03-01,1,2\n").paths(), ["a", "a/Column2", "a/Column3"]);
    let repeated = Folder::of("{}", ",\"Flow\nin\",x,x\n2024-03-01,1,2,3\n");
    assert_eq!(repeated.paths(), ["a", "a/Flow in", "a/x", "a/x (4)"]);
    assert_eq!(Folder::of("{}", "Date,Time,Level\n").paths(), ["a", "a/Level"]);
}

#[test]
fn a_long_file_gives_a_series_for_each_tag() {
    let mut folder = Folder::of(
        "{}",
        "Tag Name,DateTime,Value,Quality\nFT1,2024-03-01 00:00,1.5,Good\nMode,2024-03-01 00:00,auto,Good\n\
         FT1,2024-03-01 00:01,2.50,Bad\nRun,2024-03-01 00:01,TRUE,Uncertain\nFT1,2024-03-01 00:02,?,Good\n",
    );
    assert_eq!(folder.paths(), ["a", "a/FT1", "a/Mode", "a/Run"]);
    let flow = ["2024-03-01T00:00:00Z 1.5 192", "2024-03-01T00:01:00Z 2.5 0", "2024-03-01T00:02:00Z null 0"];
    assert_eq!(folder.rows("a/FT1"), flow);
    assert_eq!(folder.rows("a/Run"), ["2024-03-01T00:01:00Z true 64"]);
    assert_eq!(folder.rows("a")[2], "FT1 2024-03-01T00:01:00Z 2.50 Bad");
    assert_eq!(folder.notes(Severity::Warning), [""; 0]);
}

#[test]
fn a_table_without_times_is_a_rowset() {
    let mut folder = Folder::of("{}", "Name;Rating;Spare\npump;unknown;true\nfan;7,5;false\nmill;90;true\n");
    assert_eq!(folder.paths(), ["a"]);
    assert_eq!(folder.schema("a"), "Name: string, Rating: double, Spare: bool");
    assert_eq!(folder.rows("a"), ["pump null true", "fan 7.5 false", "mill 90 true"]);
    assert_eq!(Folder::of("{}", "Crew list\nName,Shift\nAda,early\nBo,late\n").rows("a"), ["Ada early", "Bo late"]);
}

#[test]
fn a_row_without_a_date_stays_in_the_rowset() {
    let mut folder = Folder::of("{}", "name,installed\npump,2020-01-13\nfan,\n");
    assert_eq!(folder.rows("a"), ["pump 2020-01-13T00:00:00Z", "fan null"]);
    assert!(folder.notes(Severity::Warning)[0].starts_with("a.csv: 1 row read in part (line 3): the time is empty"));
}

#[test]
fn totals_below_a_short_table_do_not_hide_its_times() {
    assert_eq!(Folder::of("{}", series(',', &["1"]) + "\nMin,1\nMax,1\nMean,1\n").values("a/v"), ["1"]);
}

#[test]
fn files_keep_their_folders_and_join_by_a_pattern() {
    let mut folder = Folder::new(r#"{ "files": { "day-*": { "join": "days" }, "notes.txt": { "ignore": true } } }"#);
    folder.write("2024/day-2.csv", "time,w,v\n2024-03-02,5,2.5\n");
    folder.write("2024/day-1.csv", "time,v\n2024-03-01,1\n");
    for name in ["north/b.CSV", "north/b.dat", "notes.txt", "photo.png"] {
        folder.write(name, series(',', &["1"]));
    }
    assert_eq!(folder.paths(), ["days", "days/v", "days/w", "north/b", "north/b.dat", "north/b.dat/v", "north/b/v"]);
    assert_eq!(folder.values("days/v"), ["1", "2.5"]);
    assert_eq!(folder.rows("days"), ["2024-03-01T00:00:00Z 1 null", "2024-03-02T00:00:00Z 2.5 5"]);
}

#[test]
fn every_guess_can_be_overridden_and_the_closest_pattern_wins() {
    let settings = r#"{ "timezone": "Asia/Tokyo", "files": {
        "a.csv": { "timezone": "+01:00", "header_line": 2, "data_line": 4, "time_column": ["y", "doy", "h"],
            "time_format": "%Y %j %H", "tag_column": ["site", "what"], "value_column": "x", "quality_column": "flag",
            "kinds": { "N/flow": "long" } },
        "*.csv": { "timezone": "UTC", "separator": "~", "decimal": "," } } }"#;
    let text = "a~b~c~d~e~f~g\ny~doy~h~site~what~x~flag\n1999~1~0~N~flow~1~0\n2024~061~07~N~flow~1.234~64\n";
    let mut folder = Folder::of(settings, text);
    assert_eq!(folder.rows("a/N/flow"), ["2024-03-01T06:00:00Z 1234 64"]);
    assert_eq!(folder.schema("a/N/flow"), "Timestamp: datetime, Value: long, Quality: int");

    let long = "time,tag,value\n2024-03-01,x,1\n";
    assert_eq!(Folder::of(r#"{ "tag_column": [] }"#, long).paths(), ["a", "a/tag", "a/value"]);
    assert_eq!(Folder::of(r#"{ "time_column": [] }"#, long).paths(), ["a"]);
}
