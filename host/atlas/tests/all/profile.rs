//! An operator's overrides.

use bulkhead_atlas::Profile;
use bulkhead_model::{Column, Comparison, Predicate, Pushdown, Table};

use crate::pack;

#[test]
fn a_file_changes_only_the_keys_that_it_names() {
    for text in ["", "[methods]", Profile::DEFAULT_TOML] {
        assert_eq!(Profile::with_overrides(text), Ok(Profile::default()));
    }
    let text = "operators.gte.name = 'AtLeast'\npredicate_tags.compare = 10\n[column_tags]\nint = 3\nlong = 2";
    let profile = Profile::with_overrides(text).unwrap();
    let pushdown = Pushdown { predicate: Some(Predicate::compare("V", Comparison::Gte, 1)), ..Pushdown::default() };
    assert_eq!(profile.encode(&pushdown), pack!([[10, ["AtLeast", [0, [["V"]]], [4, [1]]]], [], null, null]));
    assert_eq!(profile.decode(&profile.encode(&pushdown)), Ok(pushdown));
    let rows = Table::new(vec![Column::new("V", vec![1_i32])]).unwrap();
    assert_eq!(profile.encode(&rows), pack!([1, [[3, ["V", null, [1]]]]]));
}

#[test]
fn a_mistake_is_refused_with_its_line_and_its_fix() {
    let cases = [
        ("\nenum = 'integers'", "line 2: the wire profile has no key enum; did you mean enums?"),
        ("[column_tags]\n\ndubble = 9", "line 3: the wire profile has no key column_tags.dubble; did you mean double?"),
        (
            "directions.up.name = 'Up'",
            "line 1: the wire profile has no key directions.up.name; in place of \"up\", use one of ascending, descending",
        ),
        (
            "[column_tags]\nint = 3",
            "line 2: column_tags.int and column_tags.long are both 3; give column_tags.long another value too",
        ),
        (
            "operators.lt = { name = 'Gt' }",
            "line 1: operators.lt.name and operators.gt.name are both \"Gt\"; give operators.gt.name another value too",
        ),
        ("operators.eq = 'Equal'", "line 1: operators.eq is a table; set one of name, ordinal"),
        ("enums = 'ints'", "line 1: enums: unknown variant `ints`, expected `strings` or `integers`"),
        ("column_tags.int = '2'", "line 1: column_tags.int: invalid type: string \"2\", expected i32"),
        ("nulls = 'flags'\nnulls = 'bitmap'", "line 2: duplicate key"),
    ];
    for (text, message) in cases {
        assert_eq!(Profile::with_overrides(text).unwrap_err().to_string(), message);
    }
}
