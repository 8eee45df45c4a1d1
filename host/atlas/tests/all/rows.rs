//! The direct encoder, held to what rmp-serde writes.

use bulkhead_atlas::{Problem, Profile};
use bulkhead_model::{Applied, Column, Table, Ticks, Uuid, Values};
use fastrand::Rng;
use rmpv::Value;

use crate::pack;

/// Any width, and often one of the values at which the width changes.
fn integer(random: &mut Rng) -> i64 {
    let edge = (1_i64 << random.u8(..63)) - random.i64(0..2);
    let any = random.i64(..) >> random.u8(..64);
    random.choice([edge, -edge, -edge - 1, any]).unwrap()
}

fn column(random: &mut Rng, rows: usize) -> Column {
    let values: Values = match random.u8(..7) {
        0 => Vec::from_iter((0..rows).map(|_| Ticks(integer(random)))).into(),
        1 => Vec::from_iter((0..rows).map(|_| f64::from_bits(random.u64(..)))).into(),
        2 => Vec::from_iter((0..rows).map(|_| integer(random) as i32)).into(),
        3 => Vec::from_iter((0..rows).map(|_| integer(random))).into(),
        4 => Vec::from_iter((0..rows).map(|_| random.bool())).into(),
        5 => Vec::from_iter((0..rows).map(|_| "x".repeat(random.choice([0, 31, 32, 255, 256]).unwrap()))).into(),
        _ => Vec::from_iter((0..rows).map(|_| Uuid::from_u128(random.u128(..)))).into(),
    };
    let nulls = if random.bool() { (0..rows).map(|_| random.bool()).collect() } else { Vec::new() };
    Column { name: "é".repeat(random.choice([1, 16, 128, 32_768]).unwrap()), values, nulls }
}

fn oracle(column: &Column, nulls_form: &str) -> (u8, (String, Value, Vec<Value>)) {
    fn cells<T: Clone, U: Into<Value>>(column: &Column, cells: &[T], null: Value, to: fn(T) -> U) -> Vec<Value> {
        (0..)
            .zip(cells)
            .map(|(row, cell)| if column.is_null(row) { null.clone() } else { to(cell.clone()).into() })
            .collect()
    }
    let (tag, cells) = match &column.values {
        Values::DateTime(all) => (0, cells(column, all, 0.into(), |ticks| ticks.0)),
        Values::Double(all) => (1, cells(column, all, 0.0.into(), Value::from)),
        Values::Int(all) => (2, cells(column, all, 0.into(), Value::from)),
        Values::Long(all) => (3, cells(column, all, 0.into(), Value::from)),
        Values::Bool(all) => (4, cells(column, all, false.into(), Value::from)),
        Values::String(all) => (5, cells(column, all, Value::Nil, Value::from)),
        Values::Guid(all) => (6, cells(column, all, Uuid::nil().to_string().into(), |guid| guid.to_string())),
    };
    let null_rows = (0..cells.len()).filter(|&row| column.is_null(row));
    let nulls = match nulls_form {
        _ if column.nulls.is_empty() => Value::Nil,
        "flags" => column.nulls.iter().copied().collect(),
        "indexes" => null_rows.collect(),
        _ => {
            let mut bitmap = vec![0; cells.len().div_ceil(8)];
            null_rows.for_each(|row| bitmap[row / 8] |= 1 << (row % 8));
            Value::Binary(bitmap)
        }
    };
    (tag, (column.name.clone(), nulls, cells))
}

#[test]
fn rows_encode_as_rmp_serde_does_and_decode_again() {
    let mut random = Rng::with_seed(2);
    for form in ["flags", "indexes", "bitmap"] {
        let profile = Profile::with_overrides(&format!("nulls = {form:?}")).unwrap();
        let request = profile.decode_range_request(&pack!(["p"])).unwrap();
        for rows in [0, 1, 8, 15, 16, 300].repeat(20).into_iter().chain([2_041, 65_536]) {
            let table = Table::new((0..3).map(|_| column(&mut random, rows)).collect()).unwrap();
            let columns: Vec<_> = table.columns().iter().map(|column| oracle(column, form)).collect();
            let expected = rmp_serde::to_vec(&(rows, columns)).unwrap();
            assert!(profile.encode(&table) == expected, "{rows} rows with nulls as {form}");
            assert!(profile.encode(&profile.decode::<Table>(&expected).unwrap()) == expected);

            let too_large = profile.encode_reply(&request, &table, &Applied::default(), 0).unwrap_err();
            assert_eq!(too_large.size, expected.len() + 6, "the size is known exactly beforehand");
        }
    }
}

#[test]
fn one_cell_of_another_width_among_equal_ones_keeps_its_own() {
    let edges = [i64::MIN, -1, 0, 0x7f, 0x80, 0xff, 0x100, 0xffff_ffff, 0x1_0000_0000, i64::MAX];
    for (usual, odd) in edges.into_iter().flat_map(|usual| edges.map(|odd| (usual, odd))) {
        for place in [0, 1, 511, 512, 1_099] {
            let cells = (0..1_100).map(|row| if row == place { odd } else { usual });
            let column = Column::new("N", cells.collect::<Vec<_>>());
            let expected = rmp_serde::to_vec(&(1_100, [oracle(&column, "flags")])).unwrap();
            assert!(Profile::default().encode(&Table::new(vec![column]).unwrap()) == expected, "{odd} among {usual}");
        }
    }
}

#[test]
fn the_row_count_decides_how_many_cells_are_read() {
    let decode = |rows: u32| Profile::default().decode::<Table>(&pack!([rows, [[2, ["Q", null, [7, 8]]]]]));
    assert_eq!(decode(1).unwrap(), Table::new(vec![Column::new("Q", vec![7])]).unwrap());
    assert_eq!(decode(u32::MAX).unwrap_err().problem, Problem::ShortColumn { cells: 2, rows: u32::MAX as usize });
}

#[test]
fn nulls_in_another_form_point_at_the_profile() {
    let error = Profile::default().decode::<Table>(&pack!([2, [[2, ["Q", [1], [7, 0]]]]])).unwrap_err();
    assert_eq!(error.problem, Problem::Nulls { found: "[1]".into() });
}
