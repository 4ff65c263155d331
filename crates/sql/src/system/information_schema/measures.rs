//! A type's length, precision and scale, as the standard counts them. Each is NULL for a type that has none.

use bennu_pg::Type::{Int4, Oid};
use bennu_pg::{Modifier, Routines, Type};

/// Clients call these with a column's `atttypid` and `atttypmod`.
pub(in crate::system) fn register(routines: &mut Routines) {
    for (name, measure) in [
        ("_pg_char_max_length", length as fn(&Type) -> Option<i32>),
        ("_pg_char_octet_length", bytes),
        ("_pg_numeric_precision", precision),
        ("_pg_numeric_precision_radix", radix),
        ("_pg_numeric_scale", scale),
        ("_pg_datetime_precision", fraction_digits),
    ] {
        let of_column = move |oid: u32, typmod: i32| measure(&Type::from_oid(oid)?.with_typmod(typmod));
        routines.function(name, [Oid, Int4], Int4).rows(of_column);
    }
}

pub(super) fn length(ty: &Type) -> Option<i32> {
    if let Some(Modifier::Length(length)) = ty.modifier() { length.try_into().ok() } else { None }
}

/// A character takes up to four bytes, and PostgreSQL gives 1 GiB for no limit.
pub(super) fn bytes(ty: &Type) -> Option<i32> {
    matches!(ty.base(), Type::Text | Type::Varchar | Type::Bpchar).then(|| length(ty).map_or(1 << 30, |it| it * 4))
}

pub(super) fn precision(ty: &Type) -> Option<i32> {
    match (ty.base(), ty.modifier()) {
        (Type::Int2, _) => Some(16),
        (Type::Int4, _) => Some(32),
        (Type::Int8, _) => Some(64),
        (Type::Float4, _) => Some(24),
        (Type::Float8, _) => Some(53),
        (_, Some(Modifier::Digits { precision, .. })) => Some(precision.into()),
        _ => None,
    }
}

pub(super) fn radix(ty: &Type) -> Option<i32> {
    if *ty.base() == Type::Numeric { Some(10) } else { precision(ty).map(|_| 2) }
}

pub(super) fn scale(ty: &Type) -> Option<i32> {
    if let Some(Modifier::Digits { scale, .. }) = ty.modifier() {
        Some(scale.into())
    } else {
        ty.is_integer().then_some(0)
    }
}

pub(super) fn fraction_digits(ty: &Type) -> Option<i32> {
    match (ty.base(), ty.modifier()) {
        (_, Some(Modifier::Precision(digits))) => Some(digits.into()),
        (Type::Time | Type::Timestamp | Type::Timestamptz | Type::Interval, _) => Some(6),
        (Type::Date, _) => Some(0),
        _ => None,
    }
}
