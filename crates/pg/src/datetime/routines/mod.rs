//! The operators and functions of dates and times.
//!
//! A closure that takes `&TimeZone` is given the session's, so its routine is declared stable.

mod arithmetic;
mod clock;
mod fields;
mod phoenix;

use arrow::datatypes::IntervalMonthDayNano;

use super::{Date, Interval, Time, TimeZone, Timestamp, Timestamptz};
use crate::routine::{Argument, Arguments, Primitive};
use crate::{Result, Routines};

pub(crate) fn register(routines: &mut Routines) {
    arithmetic::register(routines);
    clock::register(routines);
    fields::register(routines);
    phoenix::register(routines);
}

macro_rules! wrapped_integers {
    ($($wrapper:ident($native:ty)),*) => {$(
        impl Primitive for $wrapper {
            type Native = $native;

            #[inline]
            fn from_native(native: $native) -> Self {
                Self(native)
            }

            #[inline]
            fn into_native(self) -> Result<$native> {
                Ok(self.0)
            }
        }
    )*};
}

wrapped_integers!(Date(i32), Time(i64), Timestamp(i64), Timestamptz(i64));

impl Primitive for Interval {
    type Native = IntervalMonthDayNano;

    fn from_native(native: Self::Native) -> Self {
        Self::from_arrow(native)
    }

    fn into_native(self) -> Result<Self::Native> {
        self.to_arrow()
    }
}

impl Argument for &TimeZone {
    type Value<'a> = &'a TimeZone;
    type Reader = TimeZone;

    fn reader(arguments: &mut Arguments) -> Result<TimeZone> {
        Ok(arguments.call.session().time_zone())
    }

    fn read(zone: &TimeZone, _: usize) -> Option<&TimeZone> {
        Some(zone)
    }
}
