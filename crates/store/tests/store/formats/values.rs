//! Datums: arrays and bytes, there and back.

use bennu_store::value::{FormatError, skip};

use super::*;

#[test]
fn the_byte_form_is_pinned() {
    let row = [
        Datum::Null,
        Datum::Boolean(true),
        Datum::Int(-65),
        Datum::Float(1.0),
        text("ab"),
        Datum::Interval(Interval { months: 1, days: -1, nanoseconds: 0 }),
        Datum::List(vec![Datum::Int(1), Datum::Null]),
        Datum::Decimal(258),
    ];
    let mut bytes = Vec::new();
    row.iter().for_each(|value| value.write(&mut bytes));
    assert_eq!(
        hex(&bytes),
        "00 02 03 81 01 04 00 00 00 00 00 00 f0 3f 06 02 61 62 07 02 01 00 08 02 03 02 00 \
         05 02 01 00 00 00 00 00 00 00 00 00 00 00 00 00 00"
    );
}

#[test]
fn every_type_survives_arrays_and_bytes() {
    let random = &mut StdRng::seed_from_u64(1);
    for value_type in all_types() {
        assert_eq!(ValueType::try_from(&value_type.data_type()), Ok(value_type.clone()));
        let values: Vec<_> = (0..200).map(|_| random_datum(&value_type, 0.2, random)).collect();
        let array = to_array(&value_type, &values);
        assert_eq!(to_datums(&array), values);

        let (reader, mut bytes) = (ColumnReader::new(&array).unwrap(), Vec::new());
        (0..values.len()).for_each(|row| reader.write(row, &mut bytes));
        let (mut read, mut skipped, mut built) = (&bytes[..], &bytes[..], &bytes[..]);
        let mut builder = ColumnBuilder::new(array.data_type(), 0).unwrap();
        for value in &values {
            assert_eq!(&Datum::read(&mut read).unwrap(), value);
            skip(&mut skipped).unwrap();
            builder.append_encoded(&mut built).unwrap();
            assert_eq!((skipped.len(), built.len()), (read.len(), read.len()));
        }
        assert_eq!(&builder.finish().unwrap(), &array);
    }
}

#[test]
fn damaged_values_are_errors() {
    let endless_list = [8, 1].repeat(100_000);
    for mut bytes in [&[][..], &[9], &[6, 5, 0], &[3, 0x80], &[8, 0xff, 0xff, 0xff, 0xff, 0x7f], &endless_list] {
        assert!(matches!(Datum::read(&mut bytes), Err(FormatError::Damaged(_))));
    }
    assert!(Datum::Bytes(vec![0xff]).to_array(&ValueType::Text.data_type(), 1).is_err());
    assert!(Datum::Int(1 << 15).to_array(&ValueType::Int16.data_type(), 1).is_err());
    assert_eq!(text("1").to_array(&ValueType::Int16.data_type(), 1), Err(FormatError::Mismatch));
}
