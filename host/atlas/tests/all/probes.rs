//! What MessagePack-CSharp accepts.

use bulkhead_atlas::{Profile, Reply};
use bulkhead_model::{Pushdown, Table};

use crate::{enum_forms, fixture, unhex};

/// .NET reads these without an error, but as a null or an undefined value that Atlas could not use. Here they are
/// unknown predicates or errors.
const UNUSABLE: [&str; 9] = [
    "enum undefined int, Standard",
    "union unknown tag",
    "union nil",
    "union nil body",
    "unknown Column tag in list",
    "nil residual",
    "missing residual",
    "nil response",
    "RowCount above length",
];

/// Puts a probe where a value of its type goes in a record. `None` if no record holds that type.
fn is_understood(profile: &Profile, type_name: &str, probe: &[u8]) -> Option<bool> {
    let within = |before: &[u8], after: &[u8]| [before, probe, after].concat();
    let pushdown = |bytes: Vec<u8>| {
        profile.decode::<Pushdown>(&bytes).is_ok_and(|read| read.predicate.is_none_or(|predicate| predicate.is_known()))
    };
    let table = |bytes: Vec<u8>| profile.decode::<Table>(&bytes).is_ok();
    let cells = |tag| table(within(&[0x92, 0, 0x91, 0x92, tag, 0x93, 0xa0, 0xc0], b""));
    Some(match type_name {
        "PushdownCompareOp" => pushdown(within(b"\x91\x92\x00\x93", b"\x92\x06\x90\x92\x06\x90")),
        "PushdownExpr" => pushdown(within(b"\x91\x92\x00\x93\xa2Eq", b"\x92\x06\x90")),
        "PushdownSortKey" => pushdown(within(b"\x92\xc0\x91", b"")),
        "PushdownResidual" => pushdown(probe.into()),
        "CompoundRowSet" => table(probe.into()),
        "Column" => table(within(b"\x92\x00\x91", b"")),
        "Double[]" => cells(1),
        "Int32[]" => cells(2),
        "Int64[]" => cells(3),
        "Boolean[]" => cells(4),
        "Int64" => table(within(b"\x92\x00\x91\x92\x03\x93\xa0\xc0\x91", b"")),
        "String" => profile.decode_range_request(&within(b"\x91", b"")).is_ok(),
        "ConnectorRangeRequest" => profile.decode_range_request(probe).is_ok(),
        "ConnectorRangeResponse" => profile.decode::<Reply>(probe).is_ok(),
        _ => return None,
    })
}

#[test]
fn reading_is_as_lenient_and_as_strict_as_dotnets() {
    let [(strings, _), (integers, _)] = enum_forms();
    let mut untested = Vec::new();
    for probe in fixture(include_str!("../fixtures/reader-probes.json"), "reads") {
        let (name, type_name) = (probe["name"].as_str().unwrap(), probe["type"].as_str().unwrap());
        let profile = if probe["options"] == "standard" { &integers } else { &strings };
        // LZ4 is always read here, whereas .NET must be told to.
        let expected = probe["accepted"] == true && !UNUSABLE.contains(&name) || name.ends_with("without LZ4");
        match is_understood(profile, type_name, &unhex(&probe["hex"])) {
            Some(understood) => assert_eq!(understood, expected, "{name}"),
            None => untested.push(type_name.to_owned()),
        }
    }
    assert_eq!(untested, ["Byte[]", "DateTime"]);
}
