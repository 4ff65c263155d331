//! Phoenix's date functions. They read a timestamptz in the session's zone, as `extract` and `date_trunc` do.

use std::rc::Rc;

use crate::datetime::bucket::{Buckets, Rounding};
use crate::datetime::extract::whole_field;
use crate::datetime::input::zone_or_offset;
use crate::datetime::unit::UnitArgument;
use crate::datetime::{Date, Time, TimeZone, Timestamp, Timestamptz, Unit};
use crate::routine::Recent;
use crate::{Result, Routines, Type, bail};

use Type::{Int4, Text};

const FIELDS: [(&str, Unit); 10] = [
    ("year", Unit::Year),
    ("month", Unit::Month),
    ("week", Unit::Week),
    ("day", Unit::Day),
    ("dayofmonth", Unit::Day),
    ("dayofweek", Unit::IsoDayOfWeek),
    ("dayofyear", Unit::DayOfYear),
    ("hour", Unit::Hour),
    ("minute", Unit::Minute),
    ("second", Unit::Second),
];

const ROUNDINGS: [(&str, Rounding); 4] =
    [("trunc", Rounding::Down), ("floor", Rounding::Down), ("ceil", Rounding::Up), ("round", Rounding::Nearest)];

pub(super) fn register(routines: &mut Routines) {
    for (name, unit) in FIELDS {
        let field = move |value: Timestamp| whole_field(unit, value);
        routines.function(name, [Type::Timestamp], Int4).rows(field);
        routines.function(name, [Type::Date], Int4).rows(move |value: Date| value.to_timestamp().map(field));
        routines
            .function(name, [Type::Timestamptz], Int4)
            .stable()
            .rows(move |value: Timestamptz, zone: &TimeZone| value.to_local(zone).map(field));
        if matches!(unit, Unit::Hour | Unit::Minute | Unit::Second) {
            routines.function(name, [Type::Time], Int4).rows(move |value: Time| field(Timestamp(value.0)));
        }
    }
    for (name, rounding) in ROUNDINGS {
        let round =
            move |value: Timestamp, unit: UnitArgument, count: i32| buckets(unit, count)?.round(value, rounding);
        routines.function(name, [Type::Timestamp, Text, Int4], Type::Timestamp).defaults(&["1"]).rows(round);
        routines.function(name, [Type::Date, Text, Int4], Type::Date).defaults(&["1"]).rows(
            move |value: Date, unit: UnitArgument, count: i32| {
                round(value.to_timestamp()?, unit, count).map(Timestamp::date)
            },
        );
        routines.function(name, [Type::Time, Text, Int4], Type::Time).defaults(&["1"]).rows(
            move |value: Time, unit: UnitArgument, count: i32| {
                round(Timestamp(value.0), unit, count).map(Timestamp::time)
            },
        );
        routines.function(name, [Type::Timestamptz, Text, Int4], Type::Timestamptz).stable().defaults(&["1"]).rows(
            move |value: Timestamptz, unit: UnitArgument, count: i32, zone: &TimeZone| {
                buckets(unit, count)?.round_in_zone(value, rounding, zone)
            },
        );
    }
    routines.function("convert_tz", [Type::Timestamp, Text, Text], Type::Timestamp).rows(convert_zone);
    // Phoenix has one kind of timestamp, which it keeps in UTC.
    routines.function("convert_tz", [Type::Timestamptz, Text, Text], Type::Timestamptz).rows(convert_zone);
    routines
        .function("convert_tz", [Type::Date, Text, Text], Type::Timestamp)
        .rows(|value: Date, from: &str, to: &str| convert_zone(value.to_timestamp()?, from, to));
}

fn buckets(unit: UnitArgument, count: i32) -> Result<Buckets> {
    if count < 1 {
        bail!(InvalidParameterValue, "the number of units in a bucket must be greater than zero");
    }
    unit.lengths_only().apply("timestamp", |unit| Buckets::since_1970(unit, count))
}

/// What the clocks of one zone show when those of another show `value`.
fn convert_zone(value: Timestamp, from: &str, to: &str) -> Result<Timestamp> {
    thread_local!(static ZONES: Recent<TimeZone> = const { Recent::new() });
    let zone =
        |name: &str| -> Result<Rc<TimeZone>> { ZONES.with(|zones| zones.get(name, (), || zone_or_offset(name))) };
    value.to_timestamptz(&*zone(from)?)?.to_local(&*zone(to)?)
}
