//! Aggregates that are called with WITHIN GROUP: percentiles and `mode`, the ranks of a hypothetical row, and Phoenix's
//! `first_value`, `last_value` and `nth_value`.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{filter, is_not_null, partition};
use arrow::datatypes::{Float64Type, IntervalMonthDayNanoType};
use datafusion::common::ScalarValue;
use datafusion::functions_aggregate::first_last::{first_value_udaf, last_value_udaf};
use datafusion::logical_expr::{Expr, lit};

use super::{Aggregation, SortKey};
use crate::RoutineKind::OrderedSet;
use crate::Type::{Any, AnyArray, AnyElement, Float8, Int4, Int8};
use crate::datetime::Interval;
use crate::routine::{Kernel, rows_kernel};
use crate::{Call, Comparison, Error, Result, Routines, Type, Typed, bail, comparable_array, error};

/// The value at a fraction of the way through sorted values, of which there is at least one.
type Percentile = fn(&ArrayRef, f64) -> Result<ScalarValue>;

pub(super) fn register(routines: &mut Routines) {
    let percentiles: [(_, _, _, Percentile); 3] = [
        ("percentile_cont", Float8, Float8.array(), interpolate_floats),
        ("percentile_cont", Type::Interval, Type::Interval.array(), interpolate_intervals),
        ("percentile_disc", AnyElement, AnyArray, |values, fraction| {
            Ok(ScalarValue::try_from_array(values, ((fraction * values.len() as f64).ceil() as usize).max(1) - 1)?)
        }),
    ];
    for (name, ty, array, percentile) in percentiles {
        let at = move |values: &ArrayRef, fraction: f64| match fraction {
            0.0..=1.0 => percentile(values, fraction),
            _ => bail!(NumericValueOutOfRange, "percentile value {fraction} is not between 0 and 1"),
        };
        let one = rows_kernel(move |fraction: f64, values: ArrayRef| {
            present(&values)?.map(|values| at(&values, fraction)).transpose()
        });
        let many = rows_kernel(move |fractions: Vec<Option<f64>>, values: ArrayRef| {
            let each = |values| {
                fractions.iter().map(|fraction| fraction.map(|fraction| at(&values, fraction))).collect::<Vec<_>>()
            };
            present(&values).map(|values| values.map(each))
        });
        routines
            .declare(OrderedSet, name, [Float8, ty.clone()], ty.clone())
            .accumulate(move |call| over_sorted(call, &one));
        routines
            .declare(OrderedSet, name, [Float8.array(), ty], array)
            .accumulate(move |call| over_sorted(call, &many));
    }
    let mode = rows_kernel(mode);
    routines.declare(OrderedSet, "mode", [AnyElement], AnyElement).accumulate(move |call| over_sorted(call, &mode));

    for (name, function) in [("first_value", first_value_udaf as fn() -> _), ("last_value", last_value_udaf)] {
        routines.declare(OrderedSet, name, [AnyElement, Any], AnyElement).variadic().accumulate(move |call| {
            require_direct(&call, 1)?;
            let sort =
                |key: &SortKey| Ok(call.typing.comparable(key.value.clone())?.sort(!key.descending, key.nulls_first));
            let order_by = call.order_by.iter().map(sort).collect::<Result<_>>()?;
            Ok(Typed::new(call.grouped(function(), call.argument_exprs(), false, order_by), call.result))
        });
    }
    routines.declare(OrderedSet, "nth_value", [AnyElement, Int4, Any], AnyElement).variadic().accumulate(|mut call| {
        require_direct(&call, 2)?;
        let position = call.arguments.split_off(1);
        call.collect(
            position,
            rows_kernel(|position: i32, values: ArrayRef| {
                let index = super::window::nth_index(position)?;
                (index < values.len())
                    .then(|| ScalarValue::try_from_array(&values, index).map_err(Error::from))
                    .transpose()
            }),
        )
    });
    for (name, result) in [("rank", Int8), ("dense_rank", Int8), ("percent_rank", Float8), ("cume_dist", Float8)] {
        routines.declare(OrderedSet, name, [Any], result).variadic().accumulate(hypothetical_rank);
    }
}

fn require_direct(call: &Aggregation, count: usize) -> Result<()> {
    if call.arguments.len() != count {
        return Err(error!(UndefinedFunction, "function {} does not take these arguments", call.name)
            .with_hint(format!("It requires {count} direct arguments, not {}.", call.arguments.len())));
    }
    Ok(())
}

/// Gives the kernel the direct arguments, then the values of the only sort key, in order.
fn over_sorted(mut call: Aggregation, kernel: &Kernel) -> Result<Typed> {
    require_direct(&call, call.arguments.len() + call.order_by.len() - 1)?;
    let direct = std::mem::replace(&mut call.arguments, vec![call.order_by[0].value.clone()]);
    call.collect(direct, kernel.clone())
}

/// The values that are not NULL, if there are any.
fn present(values: &ArrayRef) -> Result<Option<ArrayRef>> {
    Ok(Some(filter(values, &is_not_null(values)?)?).filter(|values| !values.is_empty()))
}

/// The rows on either side of a fraction of the way through `count` rows, and how far it is from the first to the second.
fn neighbours(count: usize, fraction: f64) -> (usize, usize, f64) {
    let position = fraction * (count - 1) as f64;
    (position.floor() as usize, position.ceil() as usize, position.fract())
}

fn interpolate_floats(values: &ArrayRef, fraction: f64) -> Result<ScalarValue> {
    let (values, (low, high, share)) =
        (values.as_primitive::<Float64Type>().values(), neighbours(values.len(), fraction));
    Ok(if low == high { values[low] } else { values[low] + share * (values[high] - values[low]) }.into())
}

fn interpolate_intervals(values: &ArrayRef, fraction: f64) -> Result<ScalarValue> {
    let (low, high, share) = neighbours(values.len(), fraction);
    let [low, high] =
        [low, high].map(|row| Interval::from_arrow(values.as_primitive::<IntervalMonthDayNanoType>().value(row)));
    Ok(ScalarValue::IntervalMonthDayNano(Some(high.minus(low)?.times(share)?.plus(low)?.to_arrow()?)))
}

/// The first of the longest runs of equal values.
fn mode(call: &Call, values: ArrayRef) -> Result<Option<ScalarValue>> {
    let Some(values) = present(&values)? else { return Ok(None) };
    let runs = partition(&[comparable_array(call.result_type(), &values)?])?.ranges();
    let longest = runs.into_iter().rev().max_by_key(ExactSizeIterator::len);
    Ok(longest.map(|run| ScalarValue::try_from_array(&values, run.start)).transpose()?)
}

/// Counts the rows that would sort before a row of the direct arguments.
fn hypothetical_rank(mut call: Aggregation) -> Result<Typed> {
    require_direct(&call, call.order_by.len())?;
    let mut precedes = lit(call.name == "cume_dist");
    for (key, own) in call.order_by.iter().zip(&call.arguments).rev() {
        let before = if key.descending { Comparison::Greater } else { Comparison::Less };
        let (value, own) = call.typing.comparison_operands(before, key.value.clone(), own.clone())?;
        let (null, other) = if key.nulls_first { (&value, &own) } else { (&own, &value) };
        let by_nulls = null.clone().is_null().and(other.clone().is_not_null());
        let test = |comparison: Comparison| {
            datafusion::logical_expr::binary_expr(value.clone(), comparison.operator(), own.clone())
        };
        precedes = test(before).is_true().or(by_nulls).or(test(Comparison::NotDistinct).and(precedes));
    }
    let all = call.count(lit(1i64), false);
    call.filter = Some(call.filter.take().into_iter().fold(precedes, Expr::and));
    let preceding = match call.name {
        "dense_rank" => {
            let keys = call.typing.record(
                call.order_by.iter().enumerate().map(|(index, key)| (index.to_string(), key.value.clone())).collect(),
            )?;
            let keys = call.typing.comparable(keys)?;
            call.count(keys, true)
        }
        _ => call.count(lit(1i64), false),
    };
    let name = call.name;
    Ok(call.typing.kernel(name, vec![preceding, all], call.result, move |call| match name {
        "percent_rank" => call.map(|preceding: i64, all: i64| preceding as f64 / all.max(1) as f64),
        "cume_dist" => call.map(|preceding: i64, all: i64| (preceding + 1) as f64 / (all + 1) as f64),
        _ => call.map(|preceding: i64| preceding + 1),
    }))
}
