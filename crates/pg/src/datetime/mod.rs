//! Dates, times, timestamps, intervals and time zones, with PostgreSQL's input, output and arithmetic.
//!
//! `calendar` and `zone` are the base. `value` and `interval` are the types, `input`, `output` and `template` their
//! text, and `routines` the functions over them.
//!
//! Invariant: a value is the integer that Arrow holds, counted from 1970. Only the binary forms count from 2000.

mod bucket;
mod calendar;
mod extract;
mod input;
mod interval;
mod output;
mod routines;
mod template;
mod unit;
mod value;
mod zone;

pub(crate) use calendar::DAY;
pub(crate) use input::Moment;
pub use interval::Interval;
pub(crate) use routines::register;
pub use unit::Unit;
pub(crate) use value::{Date, Time, Timestamp, Timestamptz};
pub use zone::TimeZone;

use crate::{Error, SqlState};

fn overflow(message: impl Into<String>) -> Error {
    Error::new(SqlState::DatetimeFieldOverflow, message)
}

fn out_of_range(type_name: &str) -> Error {
    overflow(format!("{type_name} out of range"))
}
