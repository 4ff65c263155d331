//! `extract` and `date_part`: one field of a date, time, timestamp or interval.

use super::calendar::{CivilDate, ClockTime, DAY, JULIAN_1970, SECOND, era_number, iso_weekday, signed_year, weekday};
use super::unit::UnitArgument;
use super::{Date, Interval, Time, TimeZone, Timestamp, Timestamptz, Unit};
use crate::{Numeric, Result};

/// The decimals that PostgreSQL's division gives the fraction of a Julian day.
const JULIAN_SCALE: u8 = 20;

#[derive(Clone, Copy)]
pub(super) enum Part {
    /// `unscaled / 10^scale`.
    Exact {
        unscaled: i128,
        scale: u8,
    },
    Infinite {
        negative: bool,
    },
    /// An infinite value has no month or hour.
    Undefined,
}

impl Part {
    fn whole(value: i64) -> Self {
        Self::Exact { unscaled: value.into(), scale: 0 }
    }

    fn seconds(micros: impl Into<i128>) -> Self {
        Self::Exact { unscaled: micros.into(), scale: 6 }
    }

    pub fn to_numeric(self) -> Result<Option<Numeric>> {
        match self {
            Self::Exact { unscaled, scale } => Ok(Some(Numeric::new(unscaled, scale.into()))),
            Self::Infinite { negative } => if negative { "-Infinity" } else { "Infinity" }.parse().map(Some),
            Self::Undefined => Ok(None),
        }
    }

    pub fn to_float(self) -> Option<f64> {
        match self {
            Self::Exact { unscaled, scale } => Some(unscaled as f64 / 10_f64.powi(scale.into())),
            Self::Infinite { negative } => Some(if negative { f64::NEG_INFINITY } else { f64::INFINITY }),
            Self::Undefined => None,
        }
    }

    /// What becomes of a field when the value is infinite: those that only grow are infinite too.
    fn of_infinite(unit: Unit, negative: bool) -> Self {
        use Unit::*;
        match unit {
            Year | Decade | Century | Millennium | IsoYear | Julian | Epoch => Self::Infinite { negative },
            _ => Self::Undefined,
        }
    }
}

pub(super) fn of_date(unit: UnitArgument, date: Date) -> Result<Part> {
    unit.apply("date", |unit| {
        let part = match unit {
            Unit::Epoch => Part::whole(i64::from(date.0) * 86_400),
            _ => Part::whole(calendar_field(unit, date.0.into())?),
        };
        Some(if date.is_finite() { part } else { Part::of_infinite(unit, date.0 < 0) })
    })
}

pub(super) fn of_time(unit: UnitArgument, time: Time) -> Result<Part> {
    unit.apply("time without time zone", |unit| match unit {
        Unit::Epoch => Some(Part::seconds(time.0)),
        _ => clock_field(unit, time.0),
    })
}

pub(super) fn of_timestamp(unit: UnitArgument, timestamp: Timestamp) -> Result<Part> {
    unit.apply("timestamp without time zone", |unit| timestamp_field(unit, timestamp))
}

pub(super) fn of_timestamptz(unit: UnitArgument, instant: Timestamptz, zone: &TimeZone) -> Result<Part> {
    let local = instant.to_local(zone)?;
    unit.apply("timestamp with time zone", |unit| {
        let offset = || (local.0 - instant.0) / SECOND;
        match unit {
            Unit::Timezone if instant.is_finite() => Some(Part::whole(offset())),
            Unit::TimezoneHour if instant.is_finite() => Some(Part::whole(offset() / 3600)),
            Unit::TimezoneMinute if instant.is_finite() => Some(Part::whole(offset() / 60 % 60)),
            Unit::Epoch => timestamp_field(unit, instant.in_utc()),
            _ => timestamp_field(unit, local),
        }
    })
}

pub(super) fn of_interval(unit: UnitArgument, interval: Interval) -> Result<Part> {
    let months = i64::from(interval.months);
    unit.apply("interval", |unit| match unit {
        // Here alone, a year is 365.25 days.
        Unit::Epoch => Some(Part::seconds(interval.span() + i128::from(months / 12) * i128::from(21 * DAY / 4))),
        Unit::Day => Some(Part::whole(interval.days.into())),
        Unit::Month => Some(Part::whole(months % 12)),
        Unit::Quarter => Some(Part::whole(months % 12 / 3 + 1)),
        _ => unit.months().map(|length| Part::whole(months / length)).or_else(|| clock_field(unit, interval.micros)),
    })
}

fn timestamp_field(unit: Unit, timestamp: Timestamp) -> Option<Part> {
    let (days, micros) = timestamp.parts();
    match unit {
        _ if !timestamp.is_finite() => Some(Part::of_infinite(unit, timestamp.0 < 0)),
        Unit::Epoch => Some(Part::seconds(timestamp.0)),
        Unit::Julian => {
            let (one, day) = (10_i128.pow(JULIAN_SCALE.into()), i128::from(DAY));
            let unscaled = i128::from(days + JULIAN_1970) * one + (i128::from(micros) * one + day / 2) / day;
            Some(Part::Exact { unscaled, scale: JULIAN_SCALE })
        }
        _ => clock_field(unit, micros).or_else(|| calendar_field(unit, days).map(Part::whole)),
    }
}

fn clock_field(unit: Unit, micros: i64) -> Option<Part> {
    let clock = ClockTime::from_micros(micros);
    let seconds = |scale| Part::Exact { unscaled: (clock.second * SECOND + clock.microsecond).into(), scale };
    Some(match unit {
        Unit::Microsecond => seconds(0),
        Unit::Millisecond => seconds(3),
        Unit::Second => seconds(6),
        Unit::Minute => Part::whole(clock.minute),
        Unit::Hour => Part::whole(clock.hour),
        _ => return None,
    })
}

fn calendar_field(unit: Unit, days: i64) -> Option<i64> {
    let date = CivilDate::from_days(days);
    Some(match unit {
        Unit::Day => date.day,
        Unit::Week => date.iso_week().1,
        Unit::Month => date.month,
        Unit::Quarter => (date.month - 1) / 3 + 1,
        Unit::Year => signed_year(date.year),
        Unit::Decade => date.year.div_euclid(10),
        Unit::Century => era_number(date.year, 100),
        Unit::Millennium => era_number(date.year, 1000),
        Unit::DayOfWeek => weekday(days),
        Unit::IsoDayOfWeek => iso_weekday(days),
        Unit::DayOfYear => date.day_of_year(),
        Unit::IsoYear => signed_year(date.iso_week().0),
        Unit::Julian => days + JULIAN_1970,
        _ => return None,
    })
}

/// A field as Phoenix's `YEAR` to `SECOND` give it: a whole number.
pub(super) fn whole_field(unit: Unit, timestamp: Timestamp) -> Option<i32> {
    match timestamp_field(unit, timestamp)? {
        Part::Exact { unscaled, scale } => i32::try_from(unscaled / 10_i128.pow(scale.into())).ok(),
        _ => None,
    }
}
