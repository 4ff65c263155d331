//! The present, as the session tells it.

use crate::datetime::template::Template;
use crate::datetime::{TimeZone, Timestamp, Timestamptz};
use crate::{Call, Error, Result, Routines, Type};

pub(super) fn register(routines: &mut Routines) {
    routines.function("now", [], Type::Timestamptz).stable().rows(now);
    routines.alias("transaction_timestamp", "now");
    routines
        .function("statement_timestamp", [], Type::Timestamptz)
        .stable()
        .rows(|call: &Call| Timestamptz(call.session().statement_time()));
    routines
        .function("clock_timestamp", [], Type::Timestamptz)
        .volatile()
        .rows(|call: &Call| Timestamptz(call.session().clock_time()));
    routines.function("timeofday", [], Type::Text).volatile().rows(|call: &Call, zone: &TimeZone| {
        Template::parse("Dy Mon DD HH24:MI:SS.US YYYY TZ")
            .write_timestamptz(Timestamptz(call.session().clock_time()), zone)
    });
    routines.function("current_date", [], Type::Date).stable().rows(|call: &Call| local_now(call).map(Timestamp::date));

    // These take a precision.
    routines
        .function("current_timestamp", [Type::Int4], Type::Timestamptz)
        .stable()
        .defaults(&["6"])
        .rows(|call: &Call, digits: i32| now(call).round(precision(digits)));
    routines
        .function("localtimestamp", [Type::Int4], Type::Timestamp)
        .stable()
        .defaults(&["6"])
        .rows(|call: &Call, digits: i32| local_now(call).map(|local| local.round(precision(digits))));
    routines
        .function("localtime", [Type::Int4], Type::Time)
        .stable()
        .defaults(&["6"])
        .rows(|call: &Call, digits: i32| local_now(call).map(|local| Some(local.time()?.round(precision(digits)))));
    routines
        .function("current_time", [Type::Int4], Type::Time)
        .defaults(&["6"])
        .rewrite(|_, _, _| Err(Error::unsupported("time with time zone").with_hint("Use LOCALTIME.")));
}

fn now(call: &Call) -> Timestamptz {
    Timestamptz(call.session().transaction_time())
}

fn local_now(call: &Call) -> Result<Timestamp> {
    now(call).to_local(&call.session().time_zone())
}

fn precision(digits: i32) -> u8 {
    digits.clamp(0, 6) as u8
}
