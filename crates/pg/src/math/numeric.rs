//! Operators and functions of `numeric`.
//!
//! Sums and products of decimals have a scale that is known while binding, so they stay 128-bit integers. Everything
//! else goes through [`Numeric`].

use arrow::array::ArrayRef;
use arrow::datatypes::DECIMAL128_MAX_PRECISION;
use datafusion::common::ScalarValue;

use super::float::{bucket, check_buckets};
use super::integer::register_plus;
use crate::Type::{Int4, Int8};
use crate::numeric::{Rounding, overflow};
use crate::typing::exactly;
use crate::{Call, CastContext, Error, Numeric, Result, Routines, Type, Typed, Typing, bail, error};

/// A result whose digits cannot be shown to fit a decimal stays one, checked, if its scale is at most this. That leaves
/// it 30 digits before the point, and keeps products of a few prices and rates fast.
const CHECKED_SCALE_MAX: i8 = 8;

/// The greatest n whose factorial a numeric can hold.
const FACTORIAL_MAX: i64 = 32_177;

type OfDecimal = fn(i128) -> i128;
type Unary = fn(&Numeric) -> Result<Numeric>;
type Binary = fn(&Numeric, &Numeric) -> Result<Numeric>;

pub(super) fn register(routines: &mut Routines) {
    const NUMERIC: Type = Type::Numeric;
    for operation in [Operation::Add, Operation::Subtract, Operation::Multiply] {
        routines
            .function(operation.symbol(), [NUMERIC, NUMERIC], NUMERIC)
            .rewrite(move |typing, operands, _| operation.bind(typing, exactly(operands)?));
    }
    let signs: [(_, OfDecimal, Unary); 2] =
        [("-", i128::wrapping_neg, |value| Ok(-value)), ("abs", i128::wrapping_abs, |value| Ok(value.abs()))];
    for (name, decimal, bare) in signs {
        routines.function(name, [NUMERIC], NUMERIC).rewrite(move |typing, operands, _| {
            let result = operands[0].ty.computed();
            Ok(typing.kernel(name, operands, result, move |call| match call.result_type().decimal() {
                Some(_) => call.map(decimal),
                None => call.map(|value: Numeric| bare(&value)),
            }))
        });
    }
    register_plus(routines, NUMERIC);

    let unary: [(_, Unary); 9] = [
        ("ceil", |value| Ok(value.rescale(0, Rounding::Up))),
        ("floor", |value| Ok(value.rescale(0, Rounding::Down))),
        ("sign", |value| Ok(if value.is_nan() { Numeric::NAN } else { (value.cmp(&0.into()) as i64).into() })),
        ("trim_scale", |value| Ok(value.trim_scale())),
        ("sqrt", Numeric::sqrt),
        ("exp", Numeric::exp),
        ("ln", Numeric::ln),
        ("log", |value| value.log(&10.into())),
        ("log10", |value| value.log(&10.into())),
    ];
    for (name, function) in unary {
        routines.function(name, [NUMERIC], NUMERIC).rows(move |value: Numeric| function(&value));
    }
    let binary: [(_, Binary); 7] = [
        ("/", Numeric::divided_by),
        ("%", Numeric::remainder),
        ("div", |dividend, divisor| dividend.quotient(divisor, 0, Rounding::TowardsZero)),
        ("gcd", |left, right| Ok(left.gcd(right))),
        ("lcm", Numeric::lcm),
        ("power", Numeric::power),
        ("log", |base, value| value.log(base)),
    ];
    for (name, function) in binary {
        routines
            .function(name, [NUMERIC, NUMERIC], NUMERIC)
            .rows(move |left: Numeric, right: Numeric| function(&left, &right));
    }
    routines
        .function("round", [NUMERIC, Int4], NUMERIC)
        .defaults(&["0"])
        .rewrite(|typing, arguments, _| round(typing, exactly(arguments)?));
    routines
        .function("trunc", [NUMERIC, Int4], NUMERIC)
        .defaults(&["0"])
        .rows(|value: Numeric, scale: i32| value.trunc(scale));
    routines.function("scale", [NUMERIC], Int4).rows(|value: Numeric| value.scale());
    routines.function("min_scale", [NUMERIC], Int4).rows(|value: Numeric| value.trim_scale().scale());
    routines.function("factorial", [Int8], NUMERIC).rows(factorial);
    routines.function("width_bucket", [NUMERIC, NUMERIC, NUMERIC, Int4], Int4).rows(width_bucket);
}

/// The decimal type for a result that may need this many digits, unless it must be a bare numeric.
pub(crate) fn decimal_result(precision: u8, scale: i8) -> Option<Type> {
    let fits = precision <= DECIMAL128_MAX_PRECISION || scale <= CHECKED_SCALE_MAX;
    fits.then(|| Type::known_scale(precision.min(DECIMAL128_MAX_PRECISION), scale))
}

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Subtract,
    Multiply,
}

impl Operation {
    fn symbol(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
        }
    }

    fn exact(self, left: &Numeric, right: &Numeric) -> Result<Numeric> {
        match self {
            Self::Add => left.plus(right),
            Self::Subtract => left.minus(right),
            Self::Multiply => left.times(right),
        }
    }

    fn bind(self, typing: &mut Typing, mut operands: [Typed; 2]) -> Result<Typed> {
        if let [Some(left), Some(right)] =
            operands.each_ref().map(|operand| Numeric::from_scalar(operand.as_literal()?))
            && let Ok(constant) = self.exact(&left, &right)
        {
            return Ok(Typed::numeric(&constant));
        }
        let Some((result, scale)) = self.decimal_type(&operands) else {
            let exact = move |call: &Call| call.map(|left: Numeric, right: Numeric| self.exact(&left, &right));
            return Ok(typing.kernel(self.symbol(), operands.into(), Type::Numeric, exact));
        };
        for operand in &mut operands {
            if self != Self::Multiply && operand.ty.decimal().is_some_and(|(_, own_scale)| own_scale < scale) {
                *operand = typing.cast(operand.clone(), &result, CastContext::Implicit)?;
            }
        }
        Ok(typing.kernel(self.symbol(), operands.into(), result, move |call| match self {
            Self::Add => decimal_arithmetic(call, i128::wrapping_add, i128::checked_add),
            Self::Subtract => decimal_arithmetic(call, i128::wrapping_sub, i128::checked_sub),
            Self::Multiply => decimal_arithmetic(call, i128::wrapping_mul, i128::checked_mul),
        }))
    }

    /// The result's type and scale, if it is a decimal.
    fn decimal_type(self, [left, right]: &[Typed; 2]) -> Option<(Type, i8)> {
        let ((left_precision, left_scale), (right_precision, right_scale)) = (left.ty.decimal()?, right.ty.decimal()?);
        let (left_whole, right_whole) = (left_precision - left_scale as u8, right_precision - right_scale as u8);
        let (whole, scale) = match self {
            Self::Multiply => (left_whole + right_whole, left_scale + right_scale),
            _ => (left_whole.max(right_whole) + 1, left_scale.max(right_scale)),
        };
        // An operand that was declared or written with that many digits may well use them.
        let is_huge = |operand: &Typed, whole| {
            whole >= DECIMAL128_MAX_PRECISION - CHECKED_SCALE_MAX as u8
                && (operand.ty.typmod() >= 0 || operand.as_literal().is_some())
        };
        let precision = whole + scale as u8;
        if precision > DECIMAL128_MAX_PRECISION && (is_huge(left, left_whole) || is_huge(right, right_whole)) {
            return None;
        }
        Some((decimal_result(precision, scale)?, scale))
    }
}

/// Operands that fit in 64 bits, as nearly all do, cannot overflow a decimal, and multiply in one instruction.
fn decimal_arithmetic(
    call: &Call,
    wrapping: impl Fn(i128, i128) -> i128,
    checked: impl Fn(i128, i128) -> Option<i128>,
) -> Result<ArrayRef> {
    let narrow = |value: i128| i128::from(value as i64);
    call.arithmetic(
        |left, right| (wrapping(narrow(left), narrow(right)), (narrow(left) != left) | (narrow(right) != right)),
        |left, right| within_decimal(checked(left, right)),
    )
}

#[inline]
pub(crate) fn within_decimal(unscaled: Option<i128>) -> Result<i128> {
    const LIMIT: u128 = 10u128.pow(DECIMAL128_MAX_PRECISION as u32);
    unscaled.filter(|unscaled| unscaled.unsigned_abs() < LIMIT).ok_or_else(too_many_digits)
}

#[cold]
fn too_many_digits() -> Error {
    error!(NumericValueOutOfRange, "numeric result has more than {DECIMAL128_MAX_PRECISION} digits")
        .with_hint("Cast an operand to numeric with no precision.")
}

/// Rounding a decimal to a constant scale is a cast to another decimal.
fn round(typing: &mut Typing, [value, scale]: [Typed; 2]) -> Result<Typed> {
    if let (Some((precision, own_scale)), Some(&ScalarValue::Int32(Some(scale @ 0..)))) =
        (value.ty.decimal(), scale.as_literal())
        && scale < own_scale.into()
    {
        return typing.cast(value, &Type::known_scale(precision, scale as i8), CastContext::Explicit);
    }
    Ok(typing.kernel("round", vec![value, scale], Type::Numeric, |call| {
        call.map(|value: Numeric, scale: i32| value.round(scale))
    }))
}

fn factorial(count: i64) -> Result<Numeric> {
    match count {
        ..0 => bail!(NumericValueOutOfRange, "factorial of a negative number is undefined"),
        0..=FACTORIAL_MAX => (2..=count).try_fold(Numeric::from(1), |product, factor| product.times(&factor.into())),
        _ => Err(overflow()),
    }
}

fn width_bucket(value: Numeric, low: Numeric, high: Numeric, count: i32) -> Result<i32> {
    check_buckets(
        count,
        value.is_nan() || low.is_nan() || high.is_nan(),
        low.is_finite() && high.is_finite(),
        low == high,
    )?;
    let count = Numeric::from(i64::from(count));
    let before = value.minus(&low)?.times(&count)?.quotient(&high.minus(&low)?, 0, Rounding::Down)?;
    bucket(before.clamp((-1).into(), count).to_integer("integer")?)
}
