//! Types as format 1 stores them: by name in the catalog, and by position before the value of a dynamic cell.

use bennu_pg::{Modifier, Reg, Type};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Each variant as JSON, in the order of their positions. A bare word stands for that string.
const TYPES: &str = r#"
    Bool Int2 Int4 Int8 Float4 Float8 Numeric Text Varchar Bpchar Name Char Bytea Date Time Timestamp Timestamptz
    Interval Uuid Json Jsonb Oid Xid {"Reg":"Class"} Int2Vector OidVector AclItem NodeTree Void Unknown
    {"Array":"Text"} {"Record":[["a","Text"]]} {"Modified":["Int4","Unsigned"]}
    Any AnyElement AnyArray AnyNonArray AnyCompatible AnyCompatibleArray AnyRecord JsonPath"#;
const MODIFIERS: &str = r#"
    {"Length":5} {"Precision":3} {"Digits":{"precision":12,"scale":2}} {"KnownScale":{"precision":12,"scale":2}} Unsigned"#;
const REGS: &str = "Class Type Proc Procedure Oper Operator Namespace Role Collation Config";

fn assert_in_place<T: Serialize + DeserializeOwned>(variants: &str) {
    for (position, variant) in (0..).zip(variants.split_whitespace()) {
        let json = if variant.starts_with('{') { variant.to_owned() } else { format!("\"{variant}\"") };
        let value: T = serde_json::from_str(&json).unwrap();
        assert_eq!(postcard::to_stdvec(&value).unwrap()[0], position, "{variant} has moved");
    }
}

#[test]
fn variants_keep_their_names_and_positions() {
    assert_in_place::<Type>(TYPES);
    assert_in_place::<Modifier>(MODIFIERS);
    assert_in_place::<Reg>(REGS);
}

#[test]
fn modifiers_keep_their_bytes() {
    let bytes = |name| postcard::to_stdvec(&Type::parse(name).unwrap()).unwrap();
    assert_eq!(bytes("numeric(12,2)"), [32, 6, 2, 12, 4]);
    assert_eq!(bytes("varchar(300)[]"), [30, 32, 8, 0, 172, 2]);
    assert_eq!(bytes("time(3)"), [32, 14, 1, 3]);
}
