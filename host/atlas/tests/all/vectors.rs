//! What MessagePack-CSharp writes.

use bulkhead_atlas::{Problem, Profile, Reply};
use bulkhead_model::{Applied, Column, Direction, Expr, Predicate, Pushdown, Table, Value, Values};
use serde_json::{Value as Json, json};

use crate::{enum_forms, fixture, unhex};

const VECTORS: &str = include_str!("../fixtures/messagepack-vectors.json");

fn vectors(of_type: &str) -> Vec<Json> {
    fixture(VECTORS, "vectors").into_iter().filter(|vector| vector["type"] == of_type).collect()
}

#[test]
fn every_request_decodes_to_its_value_and_encodes_to_its_bytes() {
    let requests = vectors("ConnectorRangeRequest");
    assert_eq!(requests.len(), 11);
    for (profile, key) in enum_forms() {
        for vector in &requests {
            let bytes = unhex(&vector[key]);
            let request = profile.decode_range_request(&bytes).unwrap();
            assert_eq!(
                json!({ "BindingPath": request.path, "Pushdown": pushdown(&request.pushdown) }),
                vector["value"]
            );
            assert_eq!(profile.encode_range_request(&request.path, &request.pushdown), bytes, "{}", vector["name"]);
        }
    }
}

#[test]
fn every_reply_decodes_to_its_value_and_encodes_to_its_bytes() {
    let replies = vectors("ConnectorRangeResponse");
    assert_eq!(replies.len(), 13);
    for (profile, key) in enum_forms() {
        for vector in &replies {
            let bytes = unhex(&vector[key]);
            let reply: Reply = profile.decode(&bytes).unwrap();
            assert_eq!(json!({ "Rows": rows(&reply.rows), "Residual": pushdown(&reply.residual) }), vector["value"]);
            assert_eq!(profile.encode(&reply), bytes, "{}", vector["name"]);

            let request = profile.decode_range_request(&profile.encode_range_request("", &reply.residual)).unwrap();
            assert_eq!(profile.encode_reply(&request, &reply.rows, &Applied::default(), bytes.len()).unwrap(), bytes);
        }
    }
}

#[test]
fn both_lz4_forms_decode_to_the_plain_request() {
    let (profile, plain) = (Profile::default(), vectors("ConnectorRangeRequest"));
    let compressed = fixture(VECTORS, "lz4_vectors");
    assert_eq!(compressed.len(), 2);
    for vector in compressed {
        let plain = plain.iter().find(|plain| plain["name"] == vector["decompresses_to"]).unwrap();
        let request = profile.decode_range_request(&unhex(&vector["hex"])).unwrap();
        assert_eq!(profile.encode_range_request(&request.path, &request.pushdown), unhex(&plain["hex"]));
    }
}

#[test]
fn a_damaged_request_is_read_or_refused_but_always_gets_a_well_formed_reply() {
    let (profile, mut random) = (Profile::default(), fastrand::Rng::with_seed(3));
    for vector in vectors("ConnectorRangeRequest").into_iter().chain(fixture(VECTORS, "lz4_vectors")) {
        for _ in 0..400 {
            let mut bytes = unhex(&vector["hex"]);
            let position = random.usize(..bytes.len());
            match random.u8(..4) {
                0 => bytes.truncate(position),
                _ => bytes[position] = random.u8(..),
            }
            let applied = Applied { filters: vec![0], ..Applied::default() };
            let reply = match profile.decode_range_request(&bytes) {
                Ok(request) => profile.encode_reply(&request, &Table::default(), &applied, usize::MAX).unwrap(),
                Err(misfit) => misfit.harmless_reply(),
            };
            let problem = profile.decode::<Reply>(&reply).err().map(|error| error.problem);
            assert!(!matches!(problem, Some(Problem::Malformed | Problem::NilResidual)), "{}", hex::encode(bytes));
        }
    }
}

// The rest renders the model as the fixture renders .NET's objects.

fn pushdown(pushdown: &Pushdown) -> Json {
    let keys = pushdown.sort.iter().map(|key| {
        let direction = if key.direction == Direction::Ascending { "Asc" } else { "Desc" };
        json!({ "Field": operand(&Expr::Field(key.field.clone())), "Direction": direction })
    });
    json!({
        "Predicate": pushdown.predicate.as_ref().map(predicate),
        "SortKeys": Json::from_iter(keys),
        "Limit": pushdown.limit,
        "Skip": pushdown.skip,
    })
}

fn predicate(node: &Predicate) -> Json {
    match node {
        Predicate::Compare { op, left, right } => {
            json!({ "$type": "ComparePredicate", "Op": format!("{op:?}"), "Left": operand(left), "Right": operand(right) })
        }
        Predicate::And(all) => {
            json!({ "$type": "AndPredicate", "Operands": Json::from_iter(all.iter().map(predicate)) })
        }
        Predicate::Or(any) => json!({ "$type": "OrPredicate", "Operands": Json::from_iter(any.iter().map(predicate)) }),
        Predicate::Not(inner) => json!({ "$type": "NotPredicate", "Inner": predicate(inner) }),
        Predicate::Unknown(_) => json!("unknown"),
    }
}

fn operand(expr: &Expr) -> Json {
    match expr {
        Expr::Field(field) => json!({ "$type": "FieldRefExpr", "Path": field.0 }),
        Expr::Literal(Value::DateTime(ticks)) => json!({ "$type": "DateTimeLiteralExpr", "Ticks": ticks }),
        Expr::Literal(Value::String(text)) => json!({ "$type": "StringLiteralExpr", "Value": text }),
        Expr::Literal(Value::Double(number)) => json!({ "$type": "DoubleLiteralExpr", "Value": double(*number) }),
        Expr::Literal(Value::Int(number)) => json!({ "$type": "IntLiteralExpr", "Value": number }),
        Expr::Literal(Value::Bool(flag)) => json!({ "$type": "BoolLiteralExpr", "Value": flag }),
        Expr::Literal(Value::Null) => json!({ "$type": "NullLiteralExpr" }),
    }
}

fn double(number: f64) -> Json {
    match number.to_string().as_str() {
        special @ ("NaN" | "-0" | "inf" | "-inf") => json!(special.replace("inf", "Infinity")),
        _ if number.fract() == 0.0 => json!(number as i64),
        _ => json!(number),
    }
}

fn rows(table: &Table) -> Json {
    json!({ "RowCount": table.len(), "Columns": Json::from_iter(table.columns().iter().map(column)) })
}

fn column(column: &Column) -> Json {
    let (key, cells) = match &column.values {
        Values::DateTime(cells) => ("Ticks", json!(cells)),
        Values::Double(cells) => ("Values", cells.iter().copied().map(double).collect()),
        Values::Int(cells) => ("Values", json!(cells)),
        Values::Long(cells) => ("Values", json!(cells)),
        Values::Bool(cells) => ("Values", json!(cells)),
        Values::Guid(cells) => ("Values", cells.iter().map(ToString::to_string).collect()),
        Values::String(cells) => {
            ("Values", (0..).zip(cells).map(|(row, text)| json!((!column.is_null(row)).then_some(text))).collect())
        }
    };
    let nulls = (!column.nulls.is_empty()).then_some(&column.nulls);
    json!({ "$type": format!("{:?}Column", column.values.kind()), "Name": column.name, "Nulls": nulls, key: cells })
}
