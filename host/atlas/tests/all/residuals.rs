//! Residuals that are spliced from a request's bytes.

use bulkhead_atlas::{Profile, Reply, TooLarge};
use bulkhead_model::{Applied, Comparison, Direction, Opaque, Predicate, Pushdown, SortKey, Table};
use fastrand::Rng;

use crate::{enum_forms, pack};

fn predicate(random: &mut Rng, depth: u8) -> Predicate {
    let children = |random: &mut Rng| (0..random.u8(..4)).map(|_| predicate(random, depth - 1)).collect();
    match random.u8(..if depth == 0 { 2 } else { 7 }) {
        0 => Predicate::compare("V", Comparison::Lte, random.i32(..)),
        1 => Predicate::Unknown(Opaque(pack!([99, [random.u8(..)]]).into())),
        2 => Predicate::Not(predicate(random, depth - 1).into()),
        3 => Predicate::Or(children(random)),
        _ => Predicate::And(children(random)),
    }
}

fn residual(profile: &Profile, request: &[u8], applied: &Applied) -> Vec<u8> {
    let request = profile.decode_range_request(request).unwrap();
    let reply = profile.encode_reply(&request, &Table::default(), applied, usize::MAX).unwrap();
    assert_eq!(profile.decode::<Reply>(&reply).unwrap().residual, request.pushdown.without(applied));
    reply.strip_prefix(b"\x92\x92\x00\x90").unwrap().into()
}

#[test]
fn a_spliced_residual_is_what_the_model_leaves() {
    let mut random = Rng::with_seed(1);
    for (profile, _) in enum_forms() {
        for _ in 0..1_000 {
            let pushdown = Pushdown {
                predicate: (random.u8(..8) > 0).then(|| predicate(&mut random, 4)),
                sort: vec![SortKey { field: "V".into(), direction: Direction::Descending }; random.usize(..3)],
                limit: random.bool().then(|| random.i64(0..1_000)),
                skip: random.bool().then(|| random.i64(0..1_000)),
            };
            let filters = (0..=pushdown.conjuncts().len()).filter(|_| random.bool()).collect();
            let applied = Applied { filters, sort: random.bool(), skip: random.bool(), limit: random.bool() };
            let request = profile.encode_range_request("p", &pushdown);
            assert_eq!(residual(&profile, &request, &applied), profile.encode(&pushdown.without(&applied)));
        }
    }
}

#[test]
fn wide_integers_and_extra_fields_go_back_as_they_came() {
    let profile = Profile::default();
    let pushdown = b"\x95\xc0\x90\xd2\x00\x00\x00\x05\xd0\x01\xa3new";
    let request = [&b"\x92\xa1p"[..], pushdown].concat();
    assert_eq!(residual(&profile, &request, &Applied::default()), pushdown);
    let skipped = Applied { skip: true, ..Applied::default() };
    assert_eq!(residual(&profile, &request, &skipped), b"\x95\xc0\x90\xd2\x00\x00\x00\x05\xc0\xa3new");
}

#[test]
fn a_missing_or_short_pushdown_never_gives_a_nil_residual() {
    let (profile, empty) = (Profile::default(), pack!([null, [], null, null]));
    assert_eq!(residual(&profile, &pack!(["p"]), &Applied::default()), empty);
    assert_eq!(residual(&profile, &pack!(["p", null]), &Applied::default()), empty);
    assert_eq!(residual(&profile, &pack!(["p", []]), &Applied { limit: true, ..Applied::default() }), empty);
}

#[test]
fn a_reply_one_byte_over_the_limit_is_refused() {
    let profile = Profile::default();
    let request = profile.decode_range_request(&pack!(["p"])).unwrap();
    let reply = |limit| profile.encode_reply(&request, &Table::default(), &Applied::default(), limit);
    assert_eq!(reply(9).unwrap().len(), 9);
    assert_eq!(reply(8), Err(TooLarge { size: 9, limit: 8 }));
}
