use super::*;

fn read(path: &str, type_name: &'static str, points: Vec<String>, start: &str, end: &str) -> Result<Table> {
    let mut harness = harness_with("{}", move |request| data(request, type_name, &points));
    harness.get_range(path, Window { start: at(start), end: at(end) })
}

fn paths(settings: &str) -> (Vec<String>, Vec<String>) {
    let catalog = harness_with(settings, |request| data(request, "Double", &[])).describe().unwrap();
    let paths = catalog.bindings.iter().map(|binding| binding.path.as_str().into()).collect();
    (paths, catalog.notes.into_iter().map(|note| note.text).collect())
}

#[test]
fn the_catalog_has_a_rowset_a_template_and_each_tag() {
    let (paths, notes) = paths("{}");
    assert_eq!(paths, ["Mill", "Mill/[Tag:path]", "Mill/Batch", "Mill/Count", "Mill/Kiln.Temp", "Mill/Line 1/Run"]);
    assert!(matches!(&notes[..], [note] if note.contains(r#""a/b" is not served"#)));
}

#[test]
fn settings_choose_what_is_listed() {
    assert!(paths(r#"{"system_tags": true}"#).0.contains(&"Mill/Writes".into()));
    let (paths, notes) = paths(r#"{"datasets": ["Mill", "Gone"], "max_listed_tags": 1}"#);
    assert_eq!(paths, ["Mill", "Mill/[Tag:path]", "Mill/Batch"]);
    assert!(notes[0].contains(r#"no dataset "Gone""#) && notes[1].contains("has 4 tags, of which 1 are listed"));
}

#[test]
fn the_filter_goes_to_the_historian_which_may_answer_with_a_plain_list() {
    let settings = r#"{"datasets": ["R&D"], "contains": "a&b", "query": "x = 1"}"#;
    let mut harness = Harness::<Historian>::new(settings).with_http("historian", |request| {
        assert_eq!(request.path_and_query(), "/api/datasets/R%26D/tags?contains=a%26b&query=x%20%3D%201");
        Ok(http::Response::new(200, r#"[{"n": "a&b"}]"#))
    });
    assert_eq!(harness.describe().unwrap().bindings[2].path.as_str(), "R&D/a&b");
}

#[test]
fn the_rowset_tells_a_unit_from_state_labels() {
    let tags = harness_with("{}", |request| data(request, "Double", &[])).get_range("Mill", Window::ALL).unwrap();
    let row = |row| tags.row(row).map(|cell| cell.to_string()).collect::<Vec<_>>();
    assert_eq!(row(2), ["Kiln.Temp", "Shell", "System.Double", "degC", "0.0"]);
    assert_eq!(row(3), ["Line 1/Run", "null", "System.Boolean", "null", "null"]);
}

#[test]
fn the_leading_point_is_kept_unless_one_sits_on_the_start() {
    let points = || vec![point("13:00", "1"), point("14:00", "2"), point("15:00", "3"), point("15:00:00.0000001", "4")];
    let read = |start, end| read("Mill/Kiln.Temp", "Double", points(), start, end).unwrap();
    assert_eq!(read("13:15", "13:45"), good([("13:00", 1.0)]));
    assert_eq!(read("14:00", "15:00"), good([("14:00", 2.0), ("15:00", 3.0)]));
}

#[test]
fn each_type_of_tag_keeps_its_values() {
    let one = |path, type_name, value| read(path, type_name, vec![point("01:00", value)], "00:00", "02:00").unwrap();
    assert_eq!(one("Mill/Count", "Int64", "2882429806056571124"), good([("01:00", 2_882_429_806_056_571_124_i64)]));
    assert_eq!(one("Mill/Line 1/Run", "Boolean", "true"), good([("01:00", true)]));
    assert_eq!(one("Mill/Batch", "String", r#""B-7""#), good([("01:00", "B-7".to_owned())]));
    assert_eq!(one("Mill/Kiln.Temp", "Double", r#""-Infinity""#), good([("01:00", f64::NEG_INFINITY)]));
    assert_eq!(one("Mill/Not/Listed", "Boolean", "0"), good([("01:00", false)]));
    // Retyped since the catalog was read.
    assert_eq!(one("Mill/Kiln.Temp", "Int64", "7"), good([("01:00", 7.0)]));
}

#[test]
fn a_point_without_a_value_is_a_null_with_its_quality() {
    let points = vec![format!(r#"{{"t": "{}", "q": 64}}"#, at("01:00")), point("03:00", "null")];
    let expected = Layout::SERIES.table([(at("01:00"), None::<f64>, 64), (at("03:00"), None, GOOD)]);
    assert_eq!(read("Mill/Kiln.Temp", "Double", points, "02:00", "04:00"), Ok(expected));
}

#[test]
fn a_value_that_its_column_would_change_is_the_sources_fault() {
    for (path, value) in [
        ("Mill/Kiln.Temp", r#""hot""#),
        ("Mill/Count", "1.5"),
        ("Mill/Count", "18446744073709551615"),
        ("Mill/Line 1/Run", "2"),
    ] {
        let error = read(path, "Double", vec![point("01:00", value)], "00:00", "02:00").unwrap_err();
        assert!(matches!(&error, Error::Source(why) if why.contains("cannot hold")), "{error}");
    }
}

#[test]
fn only_the_historians_own_word_means_not_served() {
    let answer = |status, body: &'static str| {
        harness_with("{}", move |_| http::Response::new(status, body)).get_range("Mill/Kiln.Temp", Window::ALL)
    };
    assert_eq!(answer(404, r#"{"key": "Error.TagNotFound", "errorCode": 1}"#), Err(Error::NotServed));
    for (status, body) in [(404, ""), (200, "<!doctype html>"), (200, "{}"), (200, r#"{"tl": []}"#), (200, "")] {
        assert!(matches!(answer(status, body), Err(Error::Source(_))), "{status} {body}");
    }
}
