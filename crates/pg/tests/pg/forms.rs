//! Whatever is written reads back as it was, and damaged input is refused without a panic.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray};
use arrow::buffer::OffsetBuffer;
use bennu_pg::{ColumnBuilder, ColumnEncoder, Format, Numeric, SqlState, Type};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::{read, seeded, session, values, write};

fn binary(ty: &Type, column: &ArrayRef) -> Vec<Option<Vec<u8>>> {
    let encoder = ColumnEncoder::new(ty, column, Format::Binary, &session()).unwrap();
    let bytes = |row| {
        let mut out = Vec::new();
        encoder.write(row, &mut out).unwrap();
        out
    };
    (0..column.len()).map(|row| (!encoder.is_null(row)).then(|| bytes(row))).collect()
}

/// The column itself, and its values as arrays of none, one and five elements.
fn plain_and_nested(ty: Type, texts: &[Option<String>]) -> [(Type, ArrayRef); 2] {
    let column = read(&ty, texts).unwrap();
    let lists = ListArray::new(ty.field("item"), OffsetBuffer::from_lengths([0, 1, 5]), column.clone(), None);
    [(ty.clone(), column), (ty.array(), Arc::new(lists))]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn text_reads_back((ty, texts) in values::column()) {
        for (ty, column) in plain_and_nested(ty, &texts) {
            prop_assert_eq!(&read(&ty, &write(&ty, &column)).unwrap(), &column);
        }
    }

    #[test]
    fn binary_reads_back((ty, texts) in values::column()) {
        for (ty, column) in plain_and_nested(ty, &texts) {
            let mut builder = ColumnBuilder::new(&ty, &session(), 0);
            for bytes in binary(&ty, &column) {
                match bytes {
                    Some(bytes) => builder.append_binary(&bytes).unwrap(),
                    None => builder.append_null(),
                }
            }
            prop_assert_eq!(&builder.finish().unwrap(), &column);
        }
    }

    #[test]
    fn damaged_input_is_refused_or_is_a_value((ty, texts) in values::column(), place: Index, byte: u8, cuts: bool) {
        for (ty, column) in plain_and_nested(ty, &texts) {
            let damage = |mut bytes: Vec<u8>| {
                let place = place.index(bytes.len() + 1);
                bytes.splice(place..if cuts { bytes.len() } else { bytes.len().min(place + 1) }, [byte]);
                bytes
            };
            let binaries = binary(&ty, &column).into_iter().flatten().map(|bytes| ty.read_binary(&damage(bytes), &session()));
            let texts = write(&ty, &column).into_iter().flatten().map(|text| damage(text.into_bytes()));
            let texts = texts.map(|bytes| ty.read_text(bennu_pg::utf8(&bytes)?, &session()));
            for outcome in binaries.chain(texts) {
                match outcome {
                    Ok(value) => prop_assert!(ty.to_text(&value, &session()).unwrap().is_some()),
                    Err(error) => prop_assert_ne!(error.state, SqlState::InternalError),
                }
            }
        }
    }

    #[test]
    fn stored_numerics_sort_by_value(texts in values::texts("numeric")) {
        let mut numbers: Vec<Numeric> = texts.iter().flatten().map(|text| text.parse().unwrap()).collect();
        numbers.sort_by_key(Numeric::to_bytes);
        prop_assert!(numbers.is_sorted());
    }
}

#[test]
fn the_stored_form_of_numerics_is_fixed() {
    let bytes = |text: &str| text.parse::<Numeric>().unwrap().to_bytes();
    assert_eq!(bytes("123.40"), [0x41, 0x00, 0x02, 0x03, 0x2f, 0x50, 0x00, 0x02]);
    assert_eq!(bytes("-123.40"), [0x2e, 0xff, 0xfd, 0xfc, 0xd0, 0xaf, 0x00, 0x02]);
    assert_eq!(bytes("0"), [0x30, 0x00, 0x00]);
}
