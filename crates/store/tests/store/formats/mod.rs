//! The stored forms of values, rowkeys and columns: golden bytes, and seeded properties.

mod columns;
mod rowkeys;
mod values;

use arrow::array::{Array, ArrayRef};
use bennu_store::value::{ColumnBuilder, ColumnReader, Datum, Interval, ValueType};
use rand::prelude::*;

fn scalar_types() -> Vec<ValueType> {
    use ValueType::*;
    let decimal = Decimal { precision: 38, scale: 2 };
    let numbers = [Int16, Int32, Int64, UInt32, Float32, Float64, decimal];
    numbers.into_iter().chain([Boolean, Text, Binary, Uuid, Date, Time, Timestamp, TimestampUtc, Interval]).collect()
}

fn all_types() -> Vec<ValueType> {
    let lists = [ValueType::Int32, ValueType::Text].map(|element| ValueType::List(Box::new(element)));
    scalar_types().into_iter().chain(lists).collect()
}

/// A value that is often an edge of its type, and often equal to another one drawn.
fn random_datum(value_type: &ValueType, null_share: f64, random: &mut StdRng) -> Datum {
    if random.random_bool(null_share) {
        return Datum::Null;
    }
    let mut integer = |least: i64, greatest: i64| {
        let any = random.random_range(least..=greatest);
        Datum::Int(*[least, greatest, 0, 1, 255, 256, least.max(-1), any, any].choose(random).unwrap())
    };
    match value_type {
        ValueType::Int16 => integer(i16::MIN.into(), i16::MAX.into()),
        ValueType::Int32 | ValueType::Date => integer(i32::MIN.into(), i32::MAX.into()),
        ValueType::UInt32 => integer(0, u32::MAX.into()),
        ValueType::Int64 | ValueType::Time | ValueType::Timestamp | ValueType::TimestampUtc => {
            integer(i64::MIN, i64::MAX)
        }
        ValueType::Boolean => Datum::Boolean(random.random()),
        ValueType::Float32 | ValueType::Float64 => {
            let any = random.random_range(-1e6..1e6);
            let edges = [0.0, -0.0, f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1.5, -1.5, 1e-45, any];
            Datum::Float((*edges.choose(random).unwrap()).into())
        }
        ValueType::Decimal { .. } => {
            let limit = 10i128.pow(38) - 1;
            let any = random.random_range(-limit..=limit);
            Datum::Decimal(*[0, -1, 1, limit, -limit, 1 << 63, -(1 << 63) - 1, any].choose(random).unwrap())
        }
        ValueType::Text => {
            let pieces = ["a", "b", " ", "\0", "\u{1}", "é", "a string too long for a view to hold"];
            Datum::Bytes((0..random.random_range(0..4)).flat_map(|_| pieces.choose(random).unwrap().bytes()).collect())
        }
        ValueType::Binary => {
            Datum::Bytes((0..random.random_range(0..4)).map(|_| *[0, 1, 254, 255].choose(random).unwrap()).collect())
        }
        ValueType::Uuid => Datum::Bytes([[random.random_range(254..=255); 8], [random.random(); 8]].concat()),
        ValueType::Interval => Datum::Interval(Interval {
            months: *[0, 1, -1, i32::MAX].choose(random).unwrap(),
            days: *[0, 1, 30, i32::MIN].choose(random).unwrap(),
            nanoseconds: *[0, 86_400_000_000_000, -1_000, i64::MAX].choose(random).unwrap(),
        }),
        ValueType::List(element) => {
            Datum::List((0..random.random_range(0..4)).map(|_| random_datum(element, 0.2, random)).collect())
        }
    }
}

fn to_array(value_type: &ValueType, values: &[Datum]) -> ArrayRef {
    let mut builder = ColumnBuilder::new(&value_type.data_type(), values.len()).unwrap();
    values.iter().for_each(|value| builder.append(value).unwrap());
    builder.finish().unwrap()
}

fn to_datums(array: &dyn Array) -> Vec<Datum> {
    let reader = ColumnReader::new(array).unwrap();
    (0..array.len()).map(|row| reader.datum(row)).collect()
}

fn text(value: &str) -> Datum {
    Datum::Bytes(value.into())
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}
