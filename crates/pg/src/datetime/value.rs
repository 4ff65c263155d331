//! Dates, times and timestamps: their ranges, conversions and arithmetic.
//!
//! Each wraps the integer that Arrow holds, counted from 1970, and the least and greatest integer are the infinities.
//! Every operation checks its result against the type's range, so a finite value never becomes infinite by accident.

use super::calendar::{CivilDate, ClockTime, DAY, HOUR, JULIAN_1970, MINUTE, SECOND};
use super::{Interval, TimeZone, out_of_range};
use crate::Result;

/// PostgreSQL's binary forms count from 2000-01-01.
const WIRE_EPOCH_DAYS: i64 = 10_957;
/// 5874897-12-31, PostgreSQL's last date. The first is Julian day 0, in 4714 BC.
const DATE_DAYS_MAX: i64 = 2_145_042_905;
/// The end of 294246. PostgreSQL goes 30 years further, as its microseconds count from 30 years later.
const TIMESTAMP_DAYS_END: i64 = 106_751_982;

/// Days since 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(pub i32);

/// Microseconds since midnight, up to and including 24:00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// A reading of a calendar and a clock in no particular zone, as microseconds since 1970-01-01 00:00.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

/// An instant, as microseconds since 1970-01-01 00:00 UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamptz(pub i64);

impl Date {
    pub const INFINITY: Self = Self(i32::MAX);
    pub const NEGATIVE_INFINITY: Self = Self(i32::MIN);

    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEGATIVE_INFINITY
    }

    pub(super) fn from_days(days: i64) -> Result<Self> {
        if (-JULIAN_1970..=DATE_DAYS_MAX).contains(&days) { Ok(Self(days as i32)) } else { Err(out_of_range("date")) }
    }

    pub fn from_wire(days: i32) -> Result<Self> {
        Self(days).add_days(WIRE_EPOCH_DAYS)
    }

    pub fn to_wire(self) -> i32 {
        if self.is_finite() { self.0.saturating_sub(WIRE_EPOCH_DAYS as i32) } else { self.0 }
    }

    pub(super) fn add_days(self, days: i64) -> Result<Self> {
        if self.is_finite() { Self::from_days(i64::from(self.0) + days) } else { Ok(self) }
    }

    pub fn to_timestamp(self) -> Result<Timestamp> {
        self.at(Time(0))
    }

    pub fn to_timestamptz(self, zone: &TimeZone) -> Result<Timestamptz> {
        self.to_timestamp()?.to_timestamptz(zone)
    }

    pub(super) fn at(self, time: Time) -> Result<Timestamp> {
        match self {
            Self::INFINITY => Ok(Timestamp::INFINITY),
            Self::NEGATIVE_INFINITY => Ok(Timestamp::NEGATIVE_INFINITY),
            Self(days) => Timestamp::from_parts(days.into(), time.0),
        }
    }
}

impl Time {
    pub fn from_wire(micros: i64) -> Result<Self> {
        if (0..=DAY).contains(&micros) { Ok(Self(micros)) } else { Err(out_of_range("time")) }
    }

    pub fn to_wire(self) -> i64 {
        self.0
    }

    /// Keeps `precision` decimals of the seconds.
    pub fn round(self, precision: u8) -> Self {
        Self(round_micros(self.0, precision))
    }

    pub fn to_interval(self) -> Interval {
        Interval { months: 0, days: 0, micros: self.0 }
    }

    /// Moves round the clock.
    pub(super) fn add_micros(self, micros: i64) -> Self {
        Self((self.0 % DAY + micros % DAY).rem_euclid(DAY))
    }
}

impl Timestamp {
    pub const INFINITY: Self = Self(i64::MAX);
    pub const NEGATIVE_INFINITY: Self = Self(i64::MIN);

    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEGATIVE_INFINITY
    }

    /// The finite timestamp of a checked computation.
    pub(super) fn checked(micros: Option<i64>) -> Result<Self> {
        micros
            .filter(|micros| (-JULIAN_1970 * DAY..TIMESTAMP_DAYS_END * DAY).contains(micros))
            .map(Self)
            .ok_or_else(|| out_of_range("timestamp"))
    }

    pub(super) fn from_parts(days: i64, micros: i64) -> Result<Self> {
        Self::checked(days.checked_mul(DAY).and_then(|midnight| midnight.checked_add(micros)))
    }

    /// The day, and the microseconds since its midnight.
    pub(super) fn parts(self) -> (i64, i64) {
        (self.0.div_euclid(DAY), self.0.rem_euclid(DAY))
    }

    pub fn from_wire(micros: i64) -> Result<Self> {
        Self(micros).add_micros(WIRE_EPOCH_DAYS * DAY)
    }

    pub fn to_wire(self) -> i64 {
        if self.is_finite() { self.0.saturating_sub(WIRE_EPOCH_DAYS * DAY) } else { self.0 }
    }

    /// Keeps `precision` decimals of the seconds. As in PostgreSQL, halves round away from the year 2000.
    pub fn round(self, precision: u8) -> Self {
        if !self.is_finite() {
            return self;
        }
        Self(round_micros(self.to_wire(), precision).saturating_add(WIRE_EPOCH_DAYS * DAY))
    }

    pub fn date(self) -> Date {
        match self {
            Self::INFINITY => Date::INFINITY,
            Self::NEGATIVE_INFINITY => Date::NEGATIVE_INFINITY,
            _ => Date(self.parts().0 as i32),
        }
    }

    /// The time of day, which the infinities lack.
    pub fn time(self) -> Option<Time> {
        self.is_finite().then(|| Time(self.parts().1))
    }

    /// The instant at which the zone's clocks show this.
    pub fn to_timestamptz(self, zone: &TimeZone) -> Result<Timestamptz> {
        self.at_offset(zone.offset_of_local(self.0))
    }

    pub(super) fn at_offset(self, offset: i32) -> Result<Timestamptz> {
        self.add_micros(-i64::from(offset) * SECOND).map(|utc| Timestamptz(utc.0))
    }

    pub(super) fn add_micros(self, micros: i64) -> Result<Self> {
        if self.is_finite() { Self::checked(self.0.checked_add(micros)) } else { Ok(self) }
    }

    fn add_calendar(self, months: i32, days: i32) -> Result<Self> {
        if !self.is_finite() {
            return Ok(self);
        }
        let (mut day, time) = self.parts();
        if months != 0 {
            day = CivilDate::from_days(day).add_months(months.into()).days();
        }
        Self::from_parts(day + i64::from(days), time)
    }

    pub fn add_interval(self, interval: Interval) -> Result<Self> {
        self.add_calendar(interval.months, interval.days)?.add_micros(interval.micros)
    }

    /// The difference, in days of 24 hours and a remainder.
    pub(super) fn since(self, earlier: Self) -> Result<Interval> {
        if !self.is_finite() || !earlier.is_finite() {
            return Err(super::overflow("cannot subtract infinite timestamps"));
        }
        let micros = self.0.checked_sub(earlier.0).ok_or_else(|| out_of_range("interval"))?;
        Interval::new(0, micros / DAY, micros % DAY)
    }

    /// The difference field by field, as people state an age. Days are borrowed from the earlier date's month.
    pub(super) fn age(self, other: Self) -> Result<Interval> {
        if !self.is_finite() || !other.is_finite() {
            return Err(out_of_range("timestamp"));
        }
        if self < other {
            return other.age(self)?.negate();
        }
        let ((later_day, later_time), (earlier_day, earlier_time)) = (self.parts(), other.parts());
        let (later, earlier) = (CivilDate::from_days(later_day), CivilDate::from_days(earlier_day));
        let micros = later_time - earlier_time;
        let mut days = later.day - earlier.day + micros.div_euclid(DAY);
        let mut months = (later.year - earlier.year) * 12 + later.month - earlier.month;
        if days < 0 {
            days += earlier.days_in_month();
            months -= 1;
        }
        Interval::new(months, days, micros.rem_euclid(DAY))
    }
}

impl Timestamptz {
    pub const INFINITY: Self = Self(i64::MAX);
    pub const NEGATIVE_INFINITY: Self = Self(i64::MIN);

    pub fn is_finite(self) -> bool {
        self.in_utc().is_finite()
    }

    pub(super) fn in_utc(self) -> Timestamp {
        Timestamp(self.0)
    }

    pub fn from_wire(micros: i64) -> Result<Self> {
        Timestamp::from_wire(micros)?.at_offset(0)
    }

    pub fn to_wire(self) -> i64 {
        self.in_utc().to_wire()
    }

    /// Keeps `precision` decimals of the seconds.
    pub fn round(self, precision: u8) -> Self {
        Self(self.in_utc().round(precision).0)
    }

    pub(super) fn from_epoch_seconds(seconds: f64) -> Result<Self> {
        match seconds {
            f64::INFINITY => Ok(Self::INFINITY),
            f64::NEG_INFINITY => Ok(Self::NEGATIVE_INFINITY),
            _ if seconds.is_nan() => Err(super::overflow("timestamp cannot be NaN")),
            _ => {
                let since_wire_epoch = seconds - (WIRE_EPOCH_DAYS * 86_400) as f64;
                let micros = (since_wire_epoch * 1e6).round_ties_even() as i64;
                Timestamp::checked(micros.checked_add(WIRE_EPOCH_DAYS * DAY))?.at_offset(0)
            }
        }
    }

    /// What the zone's clocks show at this instant.
    pub fn to_local(self, zone: &TimeZone) -> Result<Timestamp> {
        self.in_utc().add_micros(i64::from(zone.offset_at(self.0)) * SECOND)
    }

    /// Months and days move the zone's calendar and keep its time of day; the rest is elapsed time.
    pub fn add_interval(self, interval: Interval, zone: &TimeZone) -> Result<Self> {
        let mut instant = self;
        for step @ (months, days) in [(interval.months, 0), (0, interval.days)] {
            if step != (0, 0) {
                instant = instant.to_local(zone)?.add_calendar(months, days)?.to_timestamptz(zone)?;
            }
        }
        instant.in_utc().add_micros(interval.micros)?.at_offset(0)
    }
}

/// Rounds to `precision` decimals of a second, halves away from zero.
pub(super) fn round_micros(micros: i64, precision: u8) -> i64 {
    let step = 10_i64.pow(6 - u32::from(precision.min(6)));
    micros.saturating_add(micros.signum() * (step / 2)) / step * step
}

/// `make_date`. A negative year is before Christ.
pub(super) fn make_date(year: i32, month: i32, day: i32) -> Result<Date> {
    let date = CivilDate::new(i64::from(year) + i64::from(year < 0), month.into(), day.into());
    if year == 0 || !date.is_valid() {
        return Err(super::overflow(format!("date field value out of range: {year}-{month:02}-{day:02}")));
    }
    Date::from_days(date.days())
}

pub(super) fn make_time(hour: i32, minute: i32, seconds: f64) -> Result<Time> {
    let whole = ClockTime { hour: hour.into(), minute: minute.into(), ..ClockTime::default() };
    whole
        .time_of_day()
        .filter(|_| (0.0..=60.0).contains(&seconds))
        .map(|_| whole.hour * HOUR + whole.minute * MINUTE + (seconds * 1e6).round_ties_even() as i64)
        .filter(|micros| *micros <= DAY)
        .map(Time)
        .ok_or_else(|| super::overflow(format!("time field value out of range: {hour}:{minute:02}:{seconds:02}")))
}
