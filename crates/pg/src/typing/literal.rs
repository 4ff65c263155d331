//! Constants, typed as PostgreSQL's lexer types them.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use crate::{Numeric, Result, Type, Typed};

impl Typed {
    /// `value` must be in the Arrow form of `ty`.
    pub fn literal(value: ScalarValue, ty: Type) -> Self {
        Self::new(Expr::Literal(value, None), ty)
    }

    /// A bare NULL is of [`Type::Unknown`].
    pub fn null(ty: Type) -> Self {
        Self::literal(ty.null(), ty)
    }

    /// A quoted literal, which is read as whatever type its use asks for.
    pub fn unknown(text: impl Into<String>) -> Self {
        Self::literal(ScalarValue::Utf8View(Some(text.into())), Type::Unknown)
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { ty: Type::Text, ..Self::unknown(text) }
    }

    pub fn bool(value: bool) -> Self {
        Self::literal(value.into(), Type::Bool)
    }

    pub fn int4(value: i32) -> Self {
        Self::literal(value.into(), Type::Int4)
    }

    pub fn int8(value: i64) -> Self {
        Self::literal(value.into(), Type::Int8)
    }

    /// An unquoted number: the narrower of integer and bigint that holds it, or else an exact numeric.
    ///
    /// Pass a leading minus sign along, since `-2147483648` is an integer.
    pub fn number(text: &str) -> Result<Self> {
        if let Ok(integer) = text.parse::<i64>() {
            return Ok(i32::try_from(integer).map_or_else(|_| Self::int8(integer), Self::int4));
        }
        Ok(Self::numeric(&text.parse()?))
    }

    /// A numeric constant, held as a decimal if it fits one.
    pub fn numeric(value: &Numeric) -> Self {
        match value.as_decimal() {
            Some((unscaled, precision, scale)) => Self::literal(
                ScalarValue::Decimal128(Some(unscaled), precision, scale),
                Type::known_scale(precision, scale),
            ),
            None => Self::literal(ScalarValue::BinaryView(Some(value.to_bytes())), Type::Numeric),
        }
    }
}
