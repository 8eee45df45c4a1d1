use bulkhead_plugin_csv::{Options, sniff};
use bulkhead_sdk::prelude::*;

use crate::folder::{Folder, series};

fn refusal(settings: &str, content: impl AsRef<[u8]>) -> String {
    Folder::of(settings, content).notes(Severity::Error).concat()
}

#[test]
fn a_refused_file_names_its_line_and_setting_and_spares_the_others() {
    let mut folder = Folder::of("{}", b"time,v\r2024-03-01,1\r2024-03-02,\xb0\r");
    folder.write("b.csv", series(',', &["1"]));
    let expected = "a.csv: line 3: the bytes are not UTF-8; set `encoding` to the file's own, such as \"windows-1252\"";
    assert_eq!(folder.notes(Severity::Error), [expected]);
    assert_eq!(folder.paths(), ["b", "b/v"]);
}

#[test]
fn a_file_that_the_settings_do_not_fit_is_refused() {
    let clean = series(',', &["1"]);
    assert!(refusal(r#"{ "time_column": "when" }"#, &clean).starts_with("a.csv: line 1: no column is named \"when\""));
    assert!(refusal(r#"{ "time_format": "%d/%m/%Y" }"#, &clean).starts_with("a.csv: line 2: no row can be read"));
    assert!(refusal(r#"{ "header_line": 9 }"#, &clean).contains("`header_line`"));
    assert!(refusal("{}", "level\n1,5\n2,5\n").contains("check `separator`"));
    assert!(refusal("{}", series(',', &["1,5", "2,5"])).contains("\"5\" lies past the last column"));
    assert!(refusal("{}", clean.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).contains("utf-16le"));
}

#[test]
fn unreadable_rows_are_counted_with_their_lines() {
    let text = "time,v,note\r\n2024-03-01,1,\"two\r\nlines\"\r\n\r\nsoon,2,\r\n2024-03-02,3,,x\r\n2024-03-03,4\r\n\
        2024-03-04,5,\"open\r\n2024-03-05,6,\r\nTotal,21,\r\n";
    let mut folder = Folder::of("{}", text);
    folder.wait(60);
    assert_eq!(folder.values("a/v"), ["1", "4", "6"]);
    let warnings = folder.notes(Severity::Warning);
    let counts: Vec<_> = warnings.iter().map(|warning| warning.split(": ").nth(1).unwrap()).collect();
    let expected = ["1 row not read (line 8)", "1 row not read (line 6)", "2 rows not read (lines 5, 10)"];
    assert_eq!(counts, [&expected[..], &["1 row read in part (line 7)"]].concat());
}

#[test]
fn a_file_past_a_limit_is_refused() {
    assert!(refusal("{}", series(',', &["1", &"x".repeat(300_000)])).contains("line 3: the line is longer than"));
    assert!(refusal("{}", "x".repeat(2 << 20)).contains("line 1: the line is longer than the limit of 256 KiB"));
    assert!(refusal("{}", "x,".repeat(4096) + "x\n").contains("4097 columns are more than the limit of 4096"));
    let tags: String = (0..=50_000).map(|tag| format!("2024-03-01,{tag},\n")).collect();
    assert!(refusal("{}", format!("time,tag,value\n{tags}")).contains("line 50002: there are more tags than"));

    let mut folder = Folder::new("{}");
    std::fs::File::create(folder.directory.path().join("a.csv")).unwrap().set_len((4 << 30) + 1).unwrap();
    folder.wait(0);
    assert!(folder.notes(Severity::Error)[0].contains("larger than the limit of 4 GiB"));
}

#[test]
fn a_wrong_setting_is_named() {
    for (settings, start) in [
        (r#"{ "time_zone": "UTC" }"#, "settings.time_zone: unknown field"),
        (r#"{ "timezone": "Berlin" }"#, "settings.timezone: \"Berlin\" is not known"),
        (r#"{ "date_order": "dd/mm" }"#, "settings.date_order: unknown variant"),
        (r#"{ "files": { "a": { "encoding": "ansi" } } }"#, "settings.files.\"a\".encoding: \"ansi\" is not supported"),
        (r#"{ "files": { "a": { "sep": ";" } } }"#, "settings.files.a.sep: unknown field"),
    ] {
        let described = Folder::new(settings).harness.describe();
        assert!(matches!(&described, Err(Error::Configuration(text)) if text.starts_with(start)), "{described:?}");
    }
    let unused = Folder::of(r#"{ "files": { "b*": {} } }"#, series(',', &["1"]));
    assert_eq!(unused.notes(Severity::Warning), ["settings.files.\"b*\" matches no file"]);
}

#[test]
fn a_mangled_file_is_served_or_explained() {
    let clean =
        "Report\ntime;tag;value;quality\n29.10.23 02:30;\"a;b\";1.234,5;Good\n2023-10-29T02:00:00.5+01:00;c;-7;0\n";
    let alphabet = b"\"\r\n;,.:-/ 019TZe\0\xff\xc3";
    let mut random = fastrand::Rng::with_seed(5);
    let mut folder = Folder::new(r#"{ "timezone": "Europe/Berlin" }"#);
    for _ in 0..500 {
        let mut bytes = clean.as_bytes().to_vec();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..bytes.len());
            let noise: Vec<_> = (0..random.usize(..4)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            bytes.splice(at..bytes.len().min(at + random.usize(..8)), noise);
        }
        folder.write("a.csv", &bytes);
        let paths: Vec<_> = folder.paths().into_iter().map(String::from).collect();
        assert!(paths.iter().all(|path| folder.harness.get_range(path, Window::ALL).is_ok()));
        assert!(!folder.catalog.notes.is_empty());
        assert!(paths.is_empty() || sniff(&bytes, &Options::default()).is_ok());
    }
}
