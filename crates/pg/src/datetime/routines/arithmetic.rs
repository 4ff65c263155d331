//! Sums, differences, ages, overlaps and series.

use crate::datetime::{Date, Interval, Time, TimeZone, Timestamp, Timestamptz, overflow};
use crate::limits::check_size;
use crate::math::check_step;
use crate::routine::RowFunction;
use crate::{Call, Result, Routines, Type, Typed, Typing};

pub(super) fn register(routines: &mut Routines) {
    register_sums(routines);
    register_differences(routines);
    register_intervals(routines);
    register_overlaps(routines, Type::Time, overlaps::<Time>);
    register_overlaps(routines, Type::Timestamp, overlaps::<Timestamp>);
    register_overlaps(routines, Type::Timestamptz, overlaps::<Timestamptz>);

    routines.set_function("generate_series", [Type::Timestamp, Type::Timestamp, Type::Interval], Type::Timestamp).rows(
        |first: Timestamp, last: Timestamp, step: Interval, call: &Call| {
            series(first, last, step, call, |value| value.add_interval(step))
        },
    );
    routines
        .set_function("generate_series", [Type::Timestamptz, Type::Timestamptz, Type::Interval], Type::Timestamptz)
        .stable()
        .rows(|first: Timestamptz, last: Timestamptz, step: Interval, zone: &TimeZone, call: &Call| {
            series(first, last, step, call, |value| value.add_interval(step, zone))
        });
}

fn register_sums(routines: &mut Routines) {
    routines
        .function("+", [Type::Date, Type::Int4], Type::Date)
        .rows(|date: Date, days: i32| date.add_days(days.into()));
    routines.function("+", [Type::Date, Type::Time], Type::Timestamp).rows(Date::at);
    routines
        .function("+", [Type::Date, Type::Interval], Type::Timestamp)
        .rows(|date: Date, interval: Interval| date.to_timestamp()?.add_interval(interval));
    routines
        .function("+", [Type::Time, Type::Interval], Type::Time)
        .rows(|time: Time, interval: Interval| time.add_micros(interval.micros));
    routines.function("+", [Type::Timestamp, Type::Interval], Type::Timestamp).rows(Timestamp::add_interval);
    routines
        .function("+", [Type::Timestamptz, Type::Interval], Type::Timestamptz)
        .stable()
        .rows(Timestamptz::add_interval);
    for (left, right, result) in [
        (Type::Int4, Type::Date, Type::Date),
        (Type::Time, Type::Date, Type::Timestamp),
        (Type::Interval, Type::Date, Type::Timestamp),
        (Type::Interval, Type::Time, Type::Time),
        (Type::Interval, Type::Timestamp, Type::Timestamp),
        (Type::Interval, Type::Timestamptz, Type::Timestamptz),
    ] {
        routines.function("+", [left, right], result).rewrite(|typing, operands, _| commuted(typing, "+", &operands));
    }
}

fn commuted(typing: &mut Typing, symbol: &str, operands: &[Typed]) -> Result<Typed> {
    typing.operator(symbol, operands[1].clone(), operands[0].clone())
}

fn register_differences(routines: &mut Routines) {
    routines
        .function("-", [Type::Date, Type::Int4], Type::Date)
        .rows(|date: Date, days: i32| date.add_days(-i64::from(days)));
    routines.function("-", [Type::Date, Type::Date], Type::Int4).rows(|later: Date, earlier: Date| {
        let days = later.0.checked_sub(earlier.0).filter(|_| later.is_finite() && earlier.is_finite());
        days.ok_or_else(|| overflow("cannot subtract infinite dates"))
    });
    routines
        .function("-", [Type::Date, Type::Interval], Type::Timestamp)
        .rows(|date: Date, interval: Interval| date.to_timestamp()?.add_interval(interval.negate()?));
    routines
        .function("-", [Type::Time, Type::Time], Type::Interval)
        .rows(|later: Time, earlier: Time| later.to_interval().minus(earlier.to_interval()));
    routines
        .function("-", [Type::Time, Type::Interval], Type::Time)
        .rows(|time: Time, interval: Interval| time.add_micros(-interval.micros));
    routines
        .function("-", [Type::Timestamp, Type::Interval], Type::Timestamp)
        .rows(|value: Timestamp, interval: Interval| value.add_interval(interval.negate()?));
    routines
        .function("-", [Type::Timestamptz, Type::Interval], Type::Timestamptz)
        .stable()
        .rows(|value: Timestamptz, interval: Interval, zone: &TimeZone| value.add_interval(interval.negate()?, zone));
    for ty in [Type::Timestamp, Type::Timestamptz] {
        routines.function("-", [ty.clone(), ty.clone()], Type::Interval).rows(Timestamp::since);
        routines.function("age", [ty], Type::Interval).stable().rewrite(|typing, mut arguments, _| {
            let today = typing.function("current_date", Vec::new())?;
            arguments.insert(0, typing.coerce(today, arguments[0].ty.base())?);
            typing.function("age", arguments)
        });
    }
    routines.function("age", [Type::Timestamp, Type::Timestamp], Type::Interval).rows(Timestamp::age);
    routines.function("age", [Type::Timestamptz, Type::Timestamptz], Type::Interval).stable().rows(
        |later: Timestamptz, earlier: Timestamptz, zone: &TimeZone| later.to_local(zone)?.age(earlier.to_local(zone)?),
    );
}

fn register_intervals(routines: &mut Routines) {
    routines.function("+", [Type::Interval, Type::Interval], Type::Interval).rows(Interval::plus);
    routines.function("-", [Type::Interval, Type::Interval], Type::Interval).rows(Interval::minus);
    routines.function("-", [Type::Interval], Type::Interval).rows(Interval::negate);
    routines.function("*", [Type::Interval, Type::Float8], Type::Interval).rows(Interval::times);
    routines
        .function("*", [Type::Float8, Type::Interval], Type::Interval)
        .rewrite(|typing, operands, _| commuted(typing, "*", &operands));
    routines.function("/", [Type::Interval, Type::Float8], Type::Interval).rows(Interval::divided_by);
    routines.function("justify_hours", [Type::Interval], Type::Interval).rows(Interval::justify_hours);
    routines.function("justify_days", [Type::Interval], Type::Interval).rows(Interval::justify_days);
    routines.function("justify_interval", [Type::Interval], Type::Interval).rows(Interval::justify);
}

/// Each period of OVERLAPS is a start and either an end or a length.
fn register_overlaps<Signature>(routines: &mut Routines, ty: Type, function: impl RowFunction<Signature>) {
    routines.function("overlaps", vec![ty.clone(); 4], Type::Bool).rows(function);
    for (first, second) in [(&Type::Interval, &Type::Interval), (&Type::Interval, &ty), (&ty, &Type::Interval)] {
        routines.function("overlaps", [&ty, first, &ty, second].map(Type::clone), Type::Bool).rewrite(
            |typing, mut bounds, _| {
                for end in [1, 3] {
                    if *bounds[end].ty.base() == Type::Interval {
                        bounds[end] = typing.operator("+", bounds[end - 1].clone(), bounds[end].clone())?;
                    }
                }
                typing.function("overlaps", bounds)
            },
        );
    }
}

/// Periods are half open, either end may come first, and a NULL end could be anywhere after the other.
fn overlaps<T: Ord + Copy>(a: Option<T>, b: Option<T>, c: Option<T>, d: Option<T>) -> Option<bool> {
    let period = |one: Option<T>, other: Option<T>| match one.zip(other) {
        Some((one, other)) => Some((one.min(other), Some(one.max(other)))),
        None => Some((one.or(other)?, None)),
    };
    let (first, second) = (period(a, b)?, period(c, d)?);
    let ((start, end), (later_start, later_end)) = if first.0 <= second.0 { (first, second) } else { (second, first) };
    if start == later_start {
        end.and(later_end).map(|_| true)
    } else if later_start < end? {
        Some(true)
    } else {
        later_end.map(|_| false)
    }
}

fn series<T: Ord + Copy>(
    first: T,
    last: T,
    step: Interval,
    call: &Call,
    next: impl Fn(T) -> Result<T>,
) -> Result<Vec<T>> {
    /// About a millisecond of work.
    const STEPS_BETWEEN_CHECKS: usize = 1 << 16;
    check_step(step.span() == 0)?;
    let past_the_end = step.span().cmp(&0);
    let mut values = Vec::new();
    let mut value = first;
    while value.cmp(&last) != past_the_end {
        values.push(value);
        if values.len() % STEPS_BETWEEN_CHECKS == 0 {
            check_size(size_of_val(values.as_slice()))?;
            call.session().check_cancelled()?;
        }
        value = next(value)?;
    }
    Ok(values)
}
