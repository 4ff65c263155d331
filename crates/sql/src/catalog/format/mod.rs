//! Pins the names in stored definitions. serde reads a field that it cannot find as `None` or as its default, so a
//! rename would lose what users stored without any error.
//!
//! `1.json` has every field and variant of format 1, each with a value that is not its default. It is never changed.

use serde_json::Value;

use super::Object;

/// Whether all that was stored is still there. A later release may add fields.
fn keeps(stored: &Value, read: &Value) -> bool {
    match (stored, read) {
        (Value::Object(fields), _) => fields.iter().all(|(name, value)| keeps(value, &read[name])),
        (Value::Array(stored), Value::Array(read)) => {
            stored.len() == read.len() && stored.iter().zip(read).all(|(stored, read)| keeps(stored, read))
        }
        _ => stored == read,
    }
}

#[test]
fn every_field_and_variant_of_format_1_is_read() {
    for stored in serde_json::from_str::<Vec<Value>>(include_str!("1.json")).unwrap() {
        let object: Object = serde_json::from_value(stored.clone()).unwrap();
        let read = serde_json::to_value(object).unwrap();
        assert!(keeps(&stored, &read), "{stored}\nwas read as\n{read}");
    }
}
