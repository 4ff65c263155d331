//! Rowkeys sort as their tuples do.

use std::cmp::Ordering;

use bennu_store::rowkey::{Collation, Direction, KeyColumn, KeySpec, ROWKEY_BYTES_MAX, Span};
use bennu_store::value::FormatError;

use super::*;

fn encode(spec: &KeySpec, row: &[Datum]) -> Result<Vec<u8>, FormatError> {
    let arrays = spec.columns.iter().zip(row).map(|(column, value)| value.to_array(&column.value_type.data_type(), 1));
    Ok(spec.encode(&arrays.collect::<Result<Vec<_>, _>>()?)?.value(0).to_vec())
}

fn compare(column: &KeyColumn, left: &Datum, right: &Datum) -> Ordering {
    let order = match (left, right, column.collation) {
        (Datum::Bytes(left), Datum::Bytes(right), Collation::PadSpace) => {
            let trimmed = |bytes| str::from_utf8(bytes).unwrap().trim_end_matches(' ');
            trimmed(left).cmp(trimmed(right))
        }
        _ => left.compare(right),
    };
    if column.direction == Direction::Descending { order.reverse() } else { order }
}

#[test]
fn keys_sort_as_their_tuples_and_none_is_a_prefix_of_another() {
    for seed in 0..300 {
        let random = &mut StdRng::seed_from_u64(seed);
        let columns = (0..random.random_range(1..=3)).map(|_| {
            let value_type = scalar_types().choose(random).unwrap().clone();
            let padded = value_type == ValueType::Text && random.random();
            KeyColumn {
                value_type,
                collation: if padded { Collation::PadSpace } else { Collation::Exact },
                direction: if random.random() { Direction::Descending } else { Direction::Ascending },
                nullable: random.random(),
            }
        });
        let spec = KeySpec { columns: columns.collect(), salt_buckets: random.random_bool(0.3).then_some(7) };
        let rows: Vec<Vec<Datum>> = (0..30)
            .map(|_| {
                let value = |column: &KeyColumn| {
                    random_datum(&column.value_type, if column.nullable { 0.2 } else { 0.0 }, random)
                };
                spec.columns.iter().map(value).collect()
            })
            .collect();
        let keys: Vec<_> = rows.iter().map(|row| encode(&spec, row).unwrap()).collect();
        for (left, left_key) in rows.iter().zip(&keys) {
            assert_eq!(&spec.salted(spec.unsalted(left_key)), left_key);
            let mut rest = spec.unsalted(left_key);
            for (column, value) in spec.columns.iter().zip(left) {
                let mut alone = Vec::new();
                column.append(value, &mut alone).unwrap();
                assert_eq!(rest.split_off(..column.encoded_length(rest)), Some(&alone[..]), "seed {seed}");
            }
            for (right, right_key) in rows.iter().zip(&keys) {
                let orders = spec.columns.iter().enumerate().map(|(at, column)| compare(column, &left[at], &right[at]));
                let expected = orders.fold(Ordering::Equal, Ordering::then);
                assert_eq!(spec.unsalted(left_key).cmp(spec.unsalted(right_key)), expected, "seed {seed}");
                assert_eq!(Span::prefix(left_key).contains(right_key), expected.is_eq(), "seed {seed}");
            }
        }
    }
}

#[test]
fn the_encoding_is_pinned() {
    use ValueType::*;
    let plain = KeyColumn::new;
    let descending = |column| KeyColumn { direction: Direction::Descending, ..column };
    let nullable = |column| KeyColumn { nullable: true, ..column };
    let one_day = Datum::Interval(super::Interval { months: 0, days: 1, nanoseconds: 0 });
    let cases = [
        (plain(Boolean), Datum::Boolean(true), "01"),
        (plain(Int16), Datum::Int(-1), "7f ff"),
        (plain(Int32), Datum::Int(7), "80 00 00 07"),
        (descending(plain(Date)), Datum::Int(7), "7f ff ff f8"),
        (plain(UInt32), Datum::Int(7), "00 00 00 07"),
        (plain(Timestamp), Datum::Int(256), "80 00 00 00 00 00 01 00"),
        (plain(Float64), Datum::Float(-0.0), "80 00 00 00 00 00 00 00"),
        (plain(Float32), Datum::Float(-1.0), "40 0f ff ff ff ff ff ff"),
        (plain(Float64), Datum::Float(-f64::NAN), "ff ff ff ff ff ff ff ff"),
        (plain(Interval), one_day, "80 00 00 00 00 00 00 00 00 00 4e 94 91 4f 00 00"),
        (plain(Text), text("a\0b"), "61 00 ff 62 00 01"),
        (descending(plain(Text)), text(""), "ff fe"),
        (KeyColumn { collation: Collation::PadSpace, ..plain(Text) }, text("a  "), "61 00 01"),
        (
            KeyColumn { collation: Collation::Numeric, ..plain(Binary) },
            Datum::Bytes(vec![9, 0, 0, 2]),
            "09 00 ff 00 01",
        ),
        (nullable(plain(Int16)), Datum::Int(0), "01 80 00"),
        (nullable(plain(Int16)), Datum::Null, "02"),
        (descending(nullable(plain(Int16))), Datum::Null, "fd"),
    ];
    for (column, value, expected) in cases {
        let spec = KeySpec { columns: vec![column], salt_buckets: None };
        assert_eq!(hex(&encode(&spec, &[value]).unwrap()), expected, "{spec:?}");
    }
}

#[test]
fn the_salt_is_pinned() {
    let spec = KeySpec { columns: vec![KeyColumn::new(ValueType::Int32)], salt_buckets: Some(256) };
    let salts: Vec<u8> = (0..4).map(|value| encode(&spec, &[Datum::Int(value)]).unwrap()[0]).collect();
    assert_eq!(hex(&salts), "d9 66 82 aa");
    assert_eq!(spec.buckets().count(), 256);
}

#[test]
fn null_and_oversized_keys_are_refused() {
    let spec = KeySpec { columns: vec![KeyColumn::new(ValueType::Text); 2], salt_buckets: None };
    assert_eq!(encode(&spec, &[text(""), Datum::Null]), Err(FormatError::NullInKey { position: 1 }));
    let of_length = |bytes: usize| encode(&spec, &[text(""), text(&"x".repeat(bytes - 4))]);
    assert!(of_length(ROWKEY_BYTES_MAX).is_ok());
    assert_eq!(of_length(ROWKEY_BYTES_MAX + 1), Err(FormatError::KeyTooLong { bytes: ROWKEY_BYTES_MAX + 1 }));
}

#[test]
fn spans_combine_as_sets_do() {
    let random = &mut StdRng::seed_from_u64(2);
    let key = |random: &mut StdRng| match random_datum(&ValueType::Binary, 0.0, random) {
        Datum::Bytes(bytes) => bytes,
        other => panic!("{other:?} is not binary"),
    };
    for _ in 0..2_000 {
        let mut span = || Span { start: key(random), end: random.random_bool(0.8).then(|| key(random)) };
        let spans = vec![span(), span(), span()];
        let (merged, both) = (Span::normalize(spans.clone()), spans[0].intersect(&spans[1]));
        let probe = key(random);
        let holders = merged.iter().filter(|span| span.contains(&probe)).count();
        assert_eq!(holders, usize::from(spans.iter().any(|span| span.contains(&probe))));
        assert_eq!(both.is_some_and(|both| both.contains(&probe)), spans[..2].iter().all(|span| span.contains(&probe)));
        assert_eq!(spans[0].in_bucket(255).contains(&[&[255], &probe[..]].concat()), spans[0].contains(&probe));
    }
}
