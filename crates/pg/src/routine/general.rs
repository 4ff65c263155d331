//! Functions that belong to no family.

use datafusion::common::ScalarValue;
use uuid::Uuid;

use crate::{Reg, Routines, Type, Typed};

pub(super) fn register(routines: &mut Routines) {
    routines.function("gen_random_uuid", [], Type::Uuid).volatile().rows(Uuid::new_v4);
    routines.function("pg_typeof", [Type::Any], Type::Reg(Reg::Type)).rewrite(|typing, arguments, result| {
        let oid = arguments[0].ty.oid();
        if arguments[0].as_literal().is_some() {
            return Ok(Typed::literal(ScalarValue::from(oid), result));
        }
        // The argument is kept, since it may be an aggregate or a set, or have effects.
        Ok(typing.kernel("pg_typeof", arguments, result, move |call| call.map(|| oid)))
    });
}
