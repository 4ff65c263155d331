//! Putting timestamps in buckets: `date_trunc`, `date_bin`, and Phoenix's `FLOOR`, `CEIL` and `ROUND`.

use super::calendar::{CivilDate, DAY, SECOND};
use super::{Interval, TimeZone, Timestamp, Timestamptz, Unit, out_of_range, overflow};
use crate::{Result, bail};

/// 1969-12-29, the Monday of 1970's first week.
const FIRST_MONDAY: i64 = -3 * DAY;

/// Consecutive spans of equal length, one of which starts at an origin.
#[derive(Clone, Copy)]
pub(super) enum Buckets {
    /// The origin is in months since the year 0.
    Months {
        length: i64,
        origin: i64,
    },
    Micros {
        length: i64,
        origin: i64,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    Down,
    Up,
    /// A value halfway goes up.
    Nearest,
}

impl Buckets {
    /// The buckets of `date_trunc`, where centuries and millennia start with a year ending in 1.
    #[inline]
    pub fn of_unit(unit: Unit) -> Option<Self> {
        let first_year = i64::from(matches!(unit, Unit::Century | Unit::Millennium));
        Self::new(unit, 1, first_year)
    }

    /// Phoenix's buckets: `count` units long, from 1970.
    pub fn since_1970(unit: Unit, count: i32) -> Option<Self> {
        Self::new(unit, count.into(), 1970)
    }

    #[inline]
    fn new(unit: Unit, count: i64, first_year: i64) -> Option<Self> {
        Some(match unit.months() {
            Some(months) => Self::Months { length: months * count, origin: first_year * 12 },
            None => Self::Micros {
                length: unit.micros()?.saturating_mul(count),
                origin: if unit == Unit::Week { FIRST_MONDAY } else { 0 },
            },
        })
    }

    /// The buckets of `date_bin`.
    pub fn of_stride(stride: Interval, origin: Timestamp) -> Result<Self> {
        if !origin.is_finite() {
            return Err(out_of_range("origin"));
        }
        if stride.months != 0 {
            bail!(FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years");
        }
        match i64::try_from(stride.span()).map_err(|_| out_of_range("interval"))? {
            length @ 1.. => Ok(Self::Micros { length, origin: origin.0 }),
            _ => Err(overflow("stride must be greater than zero")),
        }
    }

    /// The start of the bucket that is `ahead` buckets after the one holding `value`.
    #[inline]
    fn start(self, value: Timestamp, ahead: i64) -> Result<Timestamp> {
        match self {
            Self::Months { length, origin } => {
                let date = CivilDate::from_days(value.parts().0);
                let into_bucket = (date.year * 12 + date.month - 1 - origin).rem_euclid(length);
                Timestamp::from_parts(CivilDate { day: 1, ..date }.add_months(ahead * length - into_bucket).days(), 0)
            }
            Self::Micros { length, origin } => {
                let into_bucket = value.0.checked_sub(origin).map(|since| since.rem_euclid(length));
                Timestamp::checked(
                    into_bucket.and_then(|into_bucket| value.0.checked_add(ahead * length - into_bucket)),
                )
            }
        }
    }

    #[inline]
    pub fn round(self, value: Timestamp, rounding: Rounding) -> Result<Timestamp> {
        if !value.is_finite() {
            return Ok(value);
        }
        let below = self.start(value, 0)?;
        if matches!(rounding, Rounding::Down) || below == value {
            return Ok(below);
        }
        let above = self.start(value, 1)?;
        let nearer_below = value.0.abs_diff(below.0) < value.0.abs_diff(above.0);
        Ok(if matches!(rounding, Rounding::Nearest) && nearer_below { below } else { above })
    }

    /// Rounds the zone's local time. Buckets shorter than a day keep the instant's offset, so that the two hours that
    /// read alike when clocks go back stay apart.
    #[inline]
    pub fn round_in_zone(self, instant: Timestamptz, rounding: Rounding, zone: &TimeZone) -> Result<Timestamptz> {
        let local = instant.to_local(zone)?;
        let rounded = self.round(local, rounding)?;
        match self {
            Self::Micros { length, .. } if length < DAY => rounded.at_offset(((local.0 - instant.0) / SECOND) as i32),
            _ => rounded.to_timestamptz(zone),
        }
    }
}
