//! Looking through the casts and comparable forms around one side of a comparison, for pushdown.
//!
//! Only functions that are strictly increasing are looked through. So a constant on the other side has one place among
//! the inner values: cast it back to find the nearest, and cast that forwards again to learn on which side it lies.

use std::cmp::Ordering;

use arrow::datatypes::IntervalMonthDayNano;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use crate::datetime::{DAY, TimeZone, Timestamptz};
use crate::routine::{Function, Role};
use crate::{CastContext, Numeric, Type, cast, comparable_array};

/// One side of a comparison.
pub struct Operand<'a> {
    /// What is left under the wrappers, such as a column.
    pub expr: &'a Expr,
    /// Outermost first.
    wrappers: Vec<&'a Function>,
}

/// Where a constant lies among the values of an operand's inner expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    /// It compares equal to this value.
    At(ScalarValue),
    /// It is less than this value, and greater than every lesser one.
    JustBelow(ScalarValue),
    /// It is greater than this value, and less than every greater one.
    JustAbove(ScalarValue),
}

impl<'a> Operand<'a> {
    pub fn of(mut expr: &'a Expr) -> Self {
        let mut wrappers = Vec::new();
        while let Some((function, [inner])) = Function::called_by(expr).filter(|(function, _)| is_increasing(function))
        {
            wrappers.push(function);
            expr = inner;
        }
        Self { expr, wrappers }
    }

    /// Whether no cast lies between the operand and its inner expression, but at most the comparable form.
    pub fn is_comparable_only(&self) -> bool {
        self.wrappers.iter().all(|wrapper| wrapper.role == Role::Comparable)
    }

    /// Whether the inner expression is taken as a char(n), which plain text becomes with no function around it.
    pub fn ignores_padding(&self) -> bool {
        self.wrappers.iter().any(|wrapper| *wrapper.argument_types()[0].base() == Type::Bpchar)
    }

    /// The place of a constant that the whole operand is compared with. `None` if that cannot be told.
    pub fn place(&self, constant: &ScalarValue) -> Option<Place> {
        let nearest =
            self.wrappers.iter().try_fold(constant.clone(), |value, wrapper| nearest_input(wrapper, &value))?;
        let mut forwards = self.wrappers.iter().rev();
        let image = forwards.try_fold(nearest.clone(), |value, wrapper| wrapper.evaluate_constants(&[&value]).ok())?;
        match constant.partial_cmp(&image)? {
            Ordering::Equal => Some(Place::At(nearest)),
            // Cutting text to a length does not give its nearest neighbour.
            _ if self.ignores_padding() => None,
            Ordering::Less => Some(Place::JustBelow(nearest)),
            Ordering::Greater => Some(Place::JustAbove(nearest)),
        }
    }
}

fn is_increasing(function: &Function) -> bool {
    use Type::*;
    let ([from], to) = (function.argument_types(), function.result_type()) else { return false };
    match (function.role, from.base(), to) {
        (Role::Routine, ..) => false,
        (Role::Comparable, from, _) => matches!(from, Float4 | Float8 | Numeric | Bpchar | Interval),
        (_, Int2 | Int4 | Float4, Float8) | (_, Int2, Float4) | (_, Date, Timestamp) | (_, Bpchar, Text) => true,
        (_, Int2 | Int4 | Int8 | Numeric, Numeric) => true,
        // Except around a change of the clocks, where no constant is given a place.
        (_, Date | Timestamp, Timestamptz) => true,
        _ => from.digits().zip(to.digits()).is_some_and(|((from_precision, from_scale), (precision, scale))| {
            scale >= from_scale && precision as i8 - scale >= from_precision as i8 - from_scale
        }),
    }
}

/// An input of `function` with no other input's result between its own and `result`.
fn nearest_input(function: &Function, result: &ScalarValue) -> Option<ScalarValue> {
    let (from, to) = (&function.argument_types()[0], function.result_type());
    let cast_back = |value: &ScalarValue, ty: &Type| {
        let target = if from.is_string() { from.clone() } else { from.computed() };
        cast::function(ty, &target, CastContext::Explicit, function.session()).evaluate_constants(&[value]).ok()
    };
    match (function.role, from.base(), result) {
        _ if result.is_null() => None,
        (_, _, &ScalarValue::TimestampMicrosecond(Some(micros), Some(_)))
            if clocks_change_near(Timestamptz(micros), &function.session().time_zone()) =>
        {
            None
        }
        (Role::Comparable, Type::Numeric, ScalarValue::BinaryView(bytes)) => {
            Some(ScalarValue::BinaryView(Some(Numeric::from_comparable(bytes.as_ref()?)?.to_bytes())))
        }
        (Role::Comparable, Type::Interval, &ScalarValue::Decimal128(Some(micros), ..)) => {
            let (days, nanoseconds) =
                ((micros / i128::from(DAY)).try_into().ok()?, (micros % i128::from(DAY) * 1000) as i64);
            Some(ScalarValue::IntervalMonthDayNano(Some(IntervalMonthDayNano::new(0, days, nanoseconds))))
        }
        (Role::Comparable, Type::Float4 | Type::Float8, _) => {
            ScalarValue::try_from_array(&comparable_array(from, &result.to_array().ok()?).ok()?, 0).ok()
        }
        _ => {
            cast_back(result, to).or_else(|| extreme(from, *result < ScalarValue::new_zero(&result.data_type()).ok()?))
        }
    }
}

/// Clocks never move by more than a day, so local times further from the moment than this keep their side of it.
fn clocks_change_near(moment: Timestamptz, zone: &TimeZone) -> bool {
    let offset = |days: i64| {
        let micros = moment.0.checked_add(days * DAY)?;
        Timestamptz(micros).to_local(zone).ok()?.0.checked_sub(micros)
    };
    moment.is_finite() && (-2..=2).any(|days| offset(days) != offset(0))
}

/// The least or greatest value of an integer type, which is the nearest to a constant beyond its range.
fn extreme(ty: &Type, is_least: bool) -> Option<ScalarValue> {
    let data_type = ty.is_integer().then(|| ty.arrow_type())?;
    if is_least { ScalarValue::min(&data_type) } else { ScalarValue::max(&data_type) }
}
