//! Intervals: months, days and microseconds, kept apart because months and days have no fixed length.
//!
//! For comparing, and for fractions, a month is 30 days and a day 24 hours.

use arrow::datatypes::IntervalMonthDayNano;

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use super::value::round_micros;
use super::{Time, Unit, out_of_range};
use crate::{Error, Result};

pub(super) const DAYS_PER_MONTH: i64 = 30;
/// Arrow keeps the time part in nanoseconds, which reach 2,562,047 hours (292 years).
const MICROS_MAX: i64 = i64::MAX / 1000;

/// Equality here is of the fields; SQL compares [`Interval::span`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    /// An interval whose fields are all in range.
    pub(super) fn new(months: impl TryInto<i32>, days: impl TryInto<i32>, micros: impl TryInto<i64>) -> Result<Self> {
        match (months.try_into(), days.try_into(), micros.try_into()) {
            (Ok(months), Ok(days), Ok(micros)) if (-MICROS_MAX..=MICROS_MAX).contains(&micros) => {
                Ok(Self { months, days, micros })
            }
            _ => Err(out_of_range("interval")),
        }
    }

    pub fn from_arrow(value: IntervalMonthDayNano) -> Self {
        Self { months: value.months, days: value.days, micros: value.nanoseconds / 1000 }
    }

    pub fn to_arrow(self) -> Result<IntervalMonthDayNano> {
        let nanoseconds = self.micros.checked_mul(1000).ok_or_else(|| out_of_range("interval"))?;
        Ok(IntervalMonthDayNano::new(self.months, self.days, nanoseconds))
    }

    /// The length in microseconds by which intervals compare.
    pub fn span(self) -> i128 {
        let (months, days, micros) = self.wide();
        (months * i128::from(DAYS_PER_MONTH) + days) * i128::from(DAY) + micros
    }

    fn wide(self) -> (i128, i128, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    /// Keeps `precision` decimals of the seconds.
    pub fn round(self, precision: u8) -> Self {
        Self { micros: round_micros(self.micros, precision), ..self }
    }

    pub fn to_time(self) -> Time {
        Time(self.micros.rem_euclid(DAY))
    }

    pub fn negate(self) -> Result<Self> {
        Self::default().minus(self)
    }

    pub(crate) fn plus(self, other: Self) -> Result<Self> {
        let (left, right) = (self.wide(), other.wide());
        Self::new(left.0 + right.0, left.1 + right.1, left.2 + right.2)
    }

    pub(crate) fn minus(self, other: Self) -> Result<Self> {
        let (left, right) = (self.wide(), other.wide());
        Self::new(left.0 - right.0, left.1 - right.1, left.2 - right.2)
    }

    pub fn times(self, factor: f64) -> Result<Self> {
        self.scale(|field| field * factor)
    }

    pub(crate) fn divided_by(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            return Err(Error::division_by_zero());
        }
        self.scale(|field| field / divisor)
    }

    /// Scales each field. Fractions cascade down, from months to days to time, and nothing carries up.
    fn scale(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        let to_six_places = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let spilled_days = to_six_places(months.fract() * DAYS_PER_MONTH as f64);
        let spilled_seconds = to_six_places((days.fract() + spilled_days.fract()) * 86_400.0);
        let days = days.trunc() + spilled_days.trunc() + (spilled_seconds / 86_400.0).trunc();
        let micros = (scale(self.micros as f64) + spilled_seconds % 86_400.0 * 1e6).round_ties_even();
        if !(months + days + micros).is_finite() {
            return Err(out_of_range("interval"));
        }
        Self::new(months as i64, days as i64, micros as i64)
    }

    /// Turns each 24 hours into a day.
    pub(super) fn justify_hours(self) -> Result<Self> {
        let total = Self { months: 0, ..self }.span();
        Self::new(self.months, total / i128::from(DAY), total % i128::from(DAY))
    }

    /// Turns each 30 days into a month.
    pub(super) fn justify_days(self) -> Result<Self> {
        let total = i64::from(self.months) * DAYS_PER_MONTH + i64::from(self.days);
        Self::new(total / DAYS_PER_MONTH, total % DAYS_PER_MONTH, self.micros)
    }

    /// Both, leaving every field with one sign.
    pub(super) fn justify(self) -> Result<Self> {
        let (total, day, month) = (self.span(), i128::from(DAY), i128::from(DAY * DAYS_PER_MONTH));
        Self::new(total / month, total % month / day, total % day)
    }

    /// Drops the fields smaller than `unit`. Intervals have no weeks, so that and the non-units give `None`.
    pub fn truncate(self, unit: Unit) -> Option<Self> {
        if let Some(months) = unit.months() {
            return Some(Self { months: self.months - self.months % months as i32, days: 0, micros: 0 });
        }
        match unit {
            Unit::Week => None,
            Unit::Day => Some(Self { micros: 0, ..self }),
            _ => unit.micros().map(|step| Self { micros: self.micros - self.micros % step, ..self }),
        }
    }

    /// `make_interval`, from years, months, weeks, days, hours and minutes, and seconds.
    pub(super) fn make(fields: [i32; 6], seconds: f64) -> Result<Self> {
        if !seconds.is_finite() {
            return Err(out_of_range("interval"));
        }
        let [years, months, weeks, days, hours, minutes] = fields.map(i128::from);
        let micros = i128::from((seconds * SECOND as f64).round_ties_even() as i64);
        Self::new(
            years * 12 + months,
            weeks * 7 + days,
            hours * i128::from(HOUR) + minutes * i128::from(MINUTE) + micros,
        )
    }
}
