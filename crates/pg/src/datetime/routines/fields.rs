//! Taking values apart and putting them together: fields, buckets, zones, constructors and templates.

use std::rc::Rc;

use crate::datetime::bucket::{Buckets, Rounding};
use crate::datetime::input::zone_or_offset;
use crate::datetime::template::Template;
use crate::datetime::unit::UnitArgument;
use crate::datetime::value::{make_date, make_time};
use crate::datetime::{Date, Interval, Time, TimeZone, Timestamp, Timestamptz, extract};
use crate::routine::Recent;
use crate::{Result, Routines, Type};

use Type::{Bool, Float8, Int4, Text};

pub(super) fn register(routines: &mut Routines) {
    register_extraction(routines);
    register_buckets(routines);
    register_zones(routines);
    register_constructors(routines);
    register_templates(routines);
}

fn zone_named(name: &str) -> Result<Rc<TimeZone>> {
    thread_local!(static ZONES: Recent<TimeZone> = const { Recent::new() });
    ZONES.with(|zones| zones.get(name, (), || TimeZone::lookup(name)))
}

fn template(text: &str) -> Result<Rc<Template>> {
    thread_local!(static TEMPLATES: Recent<Template> = const { Recent::new() });
    TEMPLATES.with(|templates| templates.get(text, (), || Ok(Template::parse(text))))
}

fn register_extraction(routines: &mut Routines) {
    use extract::{Part, of_date, of_interval, of_time, of_timestamp, of_timestamptz};
    routines
        .function("extract", [Text, Type::Date], Type::Numeric)
        .rows(|unit: UnitArgument, value: Date| of_date(unit, value)?.to_numeric());
    routines
        .function("extract", [Text, Type::Time], Type::Numeric)
        .rows(|unit: UnitArgument, value: Time| of_time(unit, value)?.to_numeric());
    routines
        .function("extract", [Text, Type::Timestamp], Type::Numeric)
        .rows(|unit: UnitArgument, value: Timestamp| of_timestamp(unit, value)?.to_numeric());
    routines.function("extract", [Text, Type::Timestamptz], Type::Numeric).stable().rows(
        |unit: UnitArgument, value: Timestamptz, zone: &TimeZone| of_timestamptz(unit, value, zone)?.to_numeric(),
    );
    routines
        .function("extract", [Text, Type::Interval], Type::Numeric)
        .rows(|unit: UnitArgument, value: Interval| of_interval(unit, value)?.to_numeric());

    routines
        .function("date_part", [Text, Type::Date], Float8)
        .rows(|unit: UnitArgument, value: Date| of_timestamp(unit, value.to_timestamp()?).map(Part::to_float));
    routines
        .function("date_part", [Text, Type::Time], Float8)
        .rows(|unit: UnitArgument, value: Time| of_time(unit, value).map(Part::to_float));
    routines
        .function("date_part", [Text, Type::Timestamp], Float8)
        .rows(|unit: UnitArgument, value: Timestamp| of_timestamp(unit, value).map(Part::to_float));
    routines.function("date_part", [Text, Type::Timestamptz], Float8).stable().rows(
        |unit: UnitArgument, value: Timestamptz, zone: &TimeZone| of_timestamptz(unit, value, zone).map(Part::to_float),
    );
    routines
        .function("date_part", [Text, Type::Interval], Float8)
        .rows(|unit: UnitArgument, value: Interval| of_interval(unit, value).map(Part::to_float));

    routines.function("isfinite", [Type::Date], Bool).rows(Date::is_finite);
    routines.function("isfinite", [Type::Timestamp], Bool).rows(Timestamp::is_finite);
    routines.function("isfinite", [Type::Timestamptz], Bool).rows(Timestamptz::is_finite);
    routines.function("isfinite", [Type::Interval], Bool).rows(|_: Interval| true);
}

fn register_buckets(routines: &mut Routines) {
    fn truncate_in_zone(unit: UnitArgument, value: Timestamptz, zone: &TimeZone) -> Result<Timestamptz> {
        unit.lengths_only().apply("timestamp with time zone", Buckets::of_unit)?.round_in_zone(
            value,
            Rounding::Down,
            zone,
        )
    }
    routines.function("date_trunc", [Text, Type::Timestamp], Type::Timestamp).rows(
        |unit: UnitArgument, value: Timestamp| {
            unit.lengths_only().apply("timestamp without time zone", Buckets::of_unit)?.round(value, Rounding::Down)
        },
    );
    routines.function("date_trunc", [Text, Type::Timestamptz], Type::Timestamptz).stable().rows(truncate_in_zone);
    routines
        .function("date_trunc", [Text, Type::Timestamptz, Text], Type::Timestamptz)
        .rows(|unit: UnitArgument, value: Timestamptz, zone: &str| truncate_in_zone(unit, value, &*zone_named(zone)?));
    routines
        .function("date_trunc", [Text, Type::Interval], Type::Interval)
        .rows(|unit: UnitArgument, value: Interval| unit.lengths_only().apply("interval", |unit| value.truncate(unit)));
    for ty in [Type::Timestamp, Type::Timestamptz] {
        routines.function("date_bin", [Type::Interval, ty.clone(), ty.clone()], ty).rows(
            |stride: Interval, value: Timestamp, origin: Timestamp| {
                Buckets::of_stride(stride, origin)?.round(value, Rounding::Down)
            },
        );
    }
}

/// `value AT TIME ZONE zone` is `timezone(zone, value)`.
fn register_zones(routines: &mut Routines) {
    routines
        .function("timezone", [Text, Type::Timestamp], Type::Timestamptz)
        .rows(|zone: &str, value: Timestamp| value.to_timestamptz(&*zone_named(zone)?));
    routines
        .function("timezone", [Text, Type::Timestamptz], Type::Timestamp)
        .rows(|zone: &str, value: Timestamptz| value.to_local(&*zone_named(zone)?));
    routines
        .function("timezone", [Type::Interval, Type::Timestamp], Type::Timestamptz)
        .rows(|offset: Interval, value: Timestamp| value.to_timestamptz(&TimeZone::from_interval(offset)?));
    routines
        .function("timezone", [Type::Interval, Type::Timestamptz], Type::Timestamp)
        .rows(|offset: Interval, value: Timestamptz| value.to_local(&TimeZone::from_interval(offset)?));
}

fn register_constructors(routines: &mut Routines) {
    const NAMES: &[&str] = &["year", "month", "mday", "hour", "min", "sec", "timezone"];
    fn make(year: i32, month: i32, day: i32, hour: i32, minute: i32, seconds: f64) -> Result<Timestamp> {
        make_date(year, month, day)?.at(make_time(hour, minute, seconds)?)
    }
    let fields = [Int4, Int4, Int4, Int4, Int4, Float8];
    routines.function("make_date", &fields[..3], Type::Date).named(&["year", "month", "day"]).rows(make_date);
    routines.function("make_time", &fields[3..], Type::Time).named(&NAMES[3..6]).rows(make_time);
    routines.function("make_timestamp", &fields[..], Type::Timestamp).named(&NAMES[..6]).rows(make);
    routines.function("make_timestamptz", &fields[..], Type::Timestamptz).stable().named(&NAMES[..6]).rows(
        |year: i32, month: i32, day: i32, hour: i32, minute: i32, seconds: f64, zone: &TimeZone| {
            make(year, month, day, hour, minute, seconds)?.to_timestamptz(zone)
        },
    );
    routines.function("make_timestamptz", [&fields[..], &[Text]].concat(), Type::Timestamptz).named(NAMES).rows(
        |year: i32, month: i32, day: i32, hour: i32, minute: i32, seconds: f64, zone: &str| {
            make(year, month, day, hour, minute, seconds)?.to_timestamptz(&zone_or_offset(zone)?)
        },
    );
    routines
        .function("make_interval", [&[Int4], &fields[..]].concat(), Type::Interval)
        .named(&["years", "months", "weeks", "days", "hours", "mins", "secs"])
        .defaults(&["0"; 7])
        .rows(|years: i32, months: i32, weeks: i32, days: i32, hours: i32, minutes: i32, seconds: f64| {
            Interval::make([years, months, weeks, days, hours, minutes], seconds)
        });
    routines.function("to_timestamp", [Float8], Type::Timestamptz).rows(Timestamptz::from_epoch_seconds);
}

fn register_templates(routines: &mut Routines) {
    routines
        .function("to_char", [Type::Timestamp, Text], Text)
        .rows(|value: Timestamp, text: &str| template(text)?.write_timestamp(value));
    routines
        .function("to_char", [Type::Timestamptz, Text], Text)
        .stable()
        .rows(|value: Timestamptz, text: &str, zone: &TimeZone| template(text)?.write_timestamptz(value, zone));
    routines
        .function("to_char", [Type::Interval, Text], Text)
        .rows(|value: Interval, text: &str| template(text)?.write_interval(value));
    routines
        .function("to_date", [Text, Text], Type::Date)
        .rows(|value: &str, text: &str| template(text)?.read_date(value));
    routines
        .function("to_timestamp", [Text, Text], Type::Timestamptz)
        .stable()
        .rows(|value: &str, text: &str, zone: &TimeZone| template(text)?.read_timestamptz(value, zone));
}
