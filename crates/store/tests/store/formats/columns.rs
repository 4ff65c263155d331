//! Columns come back as they went in, are small, and survive any damage without a panic.

use bennu_store::column::{BloomFilter, Compression, KeyHash, Summary, decode, encode};

use super::*;
use crate::fuzz;

const COMPRESSIONS: [Compression; 4] = [Compression::Measured, Compression::None, Compression::Lz4, Compression::Zstd];

/// Values in runs, with a random share of NULLs; sliced, so that the array has an offset.
fn random_column(value_type: &ValueType, rows: usize, random: &mut StdRng) -> ArrayRef {
    let null_share = *[0.0, 0.0, 0.3, 1.0].choose(random).unwrap();
    let run_max = *[1, 20].choose(random).unwrap();
    let runs = std::iter::repeat_with(|| {
        std::iter::repeat_n(random_datum(value_type, null_share, random), random.random_range(1..=run_max))
    });
    to_array(value_type, &runs.flatten().take(rows + 3).collect::<Vec<_>>()).slice(3, rows)
}

/// Columns as a block of readings has them, with the bits that a row of each may take.
fn shaped_columns(rows: i64) -> Vec<(&'static str, ArrayRef, f64)> {
    let random = &mut StdRng::seed_from_u64(3);
    let mut column = |name, value_type, bits, value: &dyn Fn(i64, &mut StdRng) -> Datum| {
        (name, to_array(&value_type, &(0..rows).map(|row| value(row, random)).collect::<Vec<_>>()), bits)
    };
    use {Datum::Int, ValueType::*};
    vec![
        column("host", Text, 0.3, &|row, _| text(&format!("host-{:04}.example.org", row / 1_000))),
        column("region", Text, 4.4, &|_, random| text(&format!("region-{}", random.random_range(0..12)))),
        column("time", Timestamp, 0.2, &|row, _| Int(1_700_000_000_000_000 + row % 1_000 * 10_000_000)),
        column("seconds", Timestamp, 12.1, &|_, random| Int(random.random_range(0..3_600) * 1_000_000)),
        column("percent", Float64, 14.1, &|_, random| Datum::Float(f64::from(random.random_range(0..10_000)) / 100.0)),
        column("real", Float32, 10.1, &|_, random| Datum::Float((random.random_range(0..1_000) as f32 / 10.0).into())),
        column("random", Int32, 17.1, &|_, random| Int(random.random_range(0..100_000))),
        column("counter", Int64, 5.5, &|row, random| Int(row % 1_000 * 1_000 + random.random_range(0..16))),
        column("status", Int16, 0.8, &|_, random| Int(if random.random_bool(0.98) { 200 } else { 500 })),
        column("price", Decimal { precision: 12, scale: 2 }, 10.1, &|_, random| {
            Datum::Decimal(random.random_range(-500..500))
        }),
    ]
}

#[test]
fn every_type_comes_back_exactly() {
    for seed in 0..24 {
        let random = &mut StdRng::seed_from_u64(seed);
        for value_type in all_types() {
            let array = random_column(&value_type, *[0, 1, 2, 33, 400].choose(random).unwrap(), random);
            let bytes = encode(&array, *COMPRESSIONS.choose(random).unwrap()).unwrap();
            assert_eq!(&decode(&bytes, array.data_type(), array.len()).unwrap(), &array, "seed {seed}");
        }
    }
}

#[test]
fn integers_of_every_width_come_back() {
    let random = &mut StdRng::seed_from_u64(4);
    for shift in 0..64 {
        let values: Vec<_> = (0..67).map(|_| Datum::Int(random.random::<i64>() >> shift)).collect();
        let array = to_array(&ValueType::Int64, &values);
        let bytes = encode(&array, Compression::None).unwrap();
        assert_eq!(&decode(&bytes, array.data_type(), values.len()).unwrap(), &array);
    }
}

#[test]
fn readings_take_few_bits() {
    for (name, array, bits_max) in shaped_columns(4_096) {
        let bytes = encode(&array, Compression::Measured).unwrap();
        assert_eq!(&decode(&bytes, array.data_type(), array.len()).unwrap(), &array, "{name}");
        let bits = bytes.len() as f64 * 8.0 / array.len() as f64;
        assert!(bits <= bits_max, "{name} takes {bits} bits a row");
    }
}

#[test]
fn the_encoding_is_pinned() {
    let encoded =
        |value_type, values: &[Datum]| hex(&encode(&to_array(&value_type, values), Compression::None).unwrap());
    let integers = |values: &mut dyn Iterator<Item = i64>| values.map(Datum::Int).collect::<Vec<_>>();
    assert_eq!(encoded(ValueType::Int32, &[Datum::Null, Datum::Null]), "00 02");
    assert_eq!(
        encoded(ValueType::Int32, &integers(&mut [10, 40, 20].into_iter())),
        "00 00 00 14 02 0a 1c 00 00 00 00 00 00 00"
    );
    assert_eq!(encoded(ValueType::Int64, &integers(&mut (5..1_000))), "00 00 02 0a 00 02 00");
    assert_eq!(encoded(ValueType::Float64, &[Datum::Float(0.25)]), "00 00 02 00 32 00");
    assert_eq!(encoded(ValueType::Text, &[text("ab"), text("ab")]), "00 00 01 01 00 04 00 02 61 62 00 00 00");
}

#[test]
fn damaged_bytes_give_an_error_or_a_valid_array() {
    let random = &mut StdRng::seed_from_u64(5);
    let mut arrays: Vec<_> = all_types().iter().map(|value_type| random_column(value_type, 80, random)).collect();
    arrays.extend(shaped_columns(1_100).into_iter().map(|(_, array, _)| array));
    for array in arrays {
        for compression in COMPRESSIONS {
            let bytes = encode(&array, compression).unwrap();
            for _ in 0..40 {
                // Most of the structure is in the first bytes.
                let reach = *[24, usize::MAX].choose(random).unwrap();
                let at = random.random_range(0..bytes.len().min(reach));
                assert!(decode(&bytes[..at], array.data_type(), array.len()).is_err());
                let mut damaged = bytes.clone();
                damaged[at] ^= random.random_range(1..=255);
                if let Ok(decoded) = decode(&damaged, array.data_type(), array.len()) {
                    assert_eq!((decoded.len(), decoded.data_type()), (array.len(), array.data_type()));
                    decoded.to_data().validate_full().unwrap();
                }
            }
        }
    }
}

#[test]
fn fuzzed_bytes_give_an_error_or_a_valid_array() {
    let (random, spares) = (&mut StdRng::seed_from_u64(7), fuzz::spare_bytes());
    let mut arrays: Vec<_> = all_types().iter().cycle().take(60).map(|of| random_column(of, 80, random)).collect();
    arrays.extend(shaped_columns(300).into_iter().map(|(_, array, _)| array));
    let encodings = arrays.iter().flat_map(|array| COMPRESSIONS.map(|way| (array, encode(array, way).unwrap())));
    let encodings: Vec<_> = encodings.collect();
    for (round, mut random) in fuzz::rounds(20_000) {
        let (array, bytes) = encodings.choose(&mut random).unwrap();
        if let Ok(decoded) = decode(&fuzz::mutate(bytes, &spares, &mut random), array.data_type(), array.len()) {
            assert_eq!((decoded.len(), decoded.data_type()), (array.len(), array.data_type()), "round {round}");
            decoded.to_data().validate_full().unwrap_or_else(|error| panic!("round {round}: {error}"));
        }
    }
}

#[test]
fn a_summary_spans_every_value_of_its_column() {
    let random = &mut StdRng::seed_from_u64(6);
    for value_type in scalar_types().iter().cycle().take(400) {
        let array = random_column(value_type, 5, random);
        let summary = Summary::of(&array).unwrap();
        assert_eq!((summary.rows, summary.nulls), (5, array.null_count()));
        for value in to_datums(&array).iter().filter(|value| !value.is_null()) {
            assert!(summary.least.compare(value).is_le() && value.compare(&summary.greatest).is_le());
        }
    }
}

#[test]
fn a_summary_is_tight_but_for_long_strings() {
    let extremes = |value_type, values: &[Datum]| {
        let summary = Summary::of(&to_array(&value_type, values)).unwrap();
        [summary.least, summary.greatest]
    };
    assert_eq!(extremes(ValueType::Int32, &[Datum::Int(20), Datum::Null, Datum::Int(10)]), [10, 20].map(Datum::Int));
    let cut = "a".repeat(47);
    assert_eq!(
        extremes(ValueType::Text, &[text(&"a".repeat(99))]),
        ["a", "b"].map(|last| text(&[&cut, last].concat()))
    );
}

#[test]
fn a_bloom_filter_finds_its_keys_and_few_others() {
    let hash = |key: u32| KeyHash::of(&key.to_be_bytes());
    let mut filter = BloomFilter::with_capacity(10_000);
    (0..10_000).for_each(|key| filter.insert(hash(key)));
    let filter = BloomFilter::from_bytes(&filter.to_bytes()).unwrap();
    assert!((0..10_000).all(|key| filter.may_contain(hash(key))));
    assert!((10_000..20_000).filter(|key| filter.may_contain(hash(*key))).count() < 100);
    assert!(BloomFilter::from_bytes(&[]).is_err());

    let mut small = BloomFilter::with_capacity(1);
    small.insert(hash(1));
    assert_eq!(hex(&small.to_bytes()[..12]), "00 80 00 00 00 00 20 00 00 00 00 10");
}
