//! The names of units and fields, as intervals, `extract` and `date_trunc` spell them.

use arrow::array::StringViewArray;

use super::calendar::{DAY, HOUR, MINUTE, SECOND};
use crate::routine::{Argument, Arguments, Column};
use crate::{Result, error};

/// A length of time, or (from `Epoch` on) a field that can only be extracted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Microsecond,
    Millisecond,
    Second,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
    Decade,
    Century,
    Millennium,
    Epoch,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Julian,
    Timezone,
    TimezoneHour,
    TimezoneMinute,
}

impl Unit {
    pub fn from_name(name: &str) -> Option<Self> {
        // Like PostgreSQL, look at ten characters at most.
        let mut buffer = [0; 10];
        let word = &mut buffer[..name.len().min(10)];
        word.copy_from_slice(&name.as_bytes()[..word.len()]);
        word.make_ascii_lowercase();
        Some(match &*word {
            b"microsecon" | b"us" | b"usec" | b"usecs" | b"usecond" | b"useconds" => Self::Microsecond,
            b"millisecon" | b"ms" | b"msec" | b"msecs" | b"msecond" | b"mseconds" => Self::Millisecond,
            b"second" | b"seconds" | b"s" | b"sec" | b"secs" => Self::Second,
            b"minute" | b"minutes" | b"m" | b"min" | b"mins" => Self::Minute,
            b"hour" | b"hours" | b"h" | b"hr" | b"hrs" => Self::Hour,
            b"day" | b"days" | b"d" => Self::Day,
            b"week" | b"weeks" | b"w" => Self::Week,
            b"month" | b"months" | b"mon" | b"mons" => Self::Month,
            b"quarter" | b"qtr" => Self::Quarter,
            b"year" | b"years" | b"y" | b"yr" | b"yrs" => Self::Year,
            b"decade" | b"decades" | b"dec" | b"decs" => Self::Decade,
            b"century" | b"centuries" | b"c" | b"cent" => Self::Century,
            b"millennium" | b"millennia" | b"mil" | b"mils" => Self::Millennium,
            b"epoch" => Self::Epoch,
            b"dow" => Self::DayOfWeek,
            b"isodow" => Self::IsoDayOfWeek,
            b"doy" => Self::DayOfYear,
            b"isoyear" => Self::IsoYear,
            b"julian" | b"j" | b"jd" => Self::Julian,
            b"timezone" => Self::Timezone,
            b"timezone_h" => Self::TimezoneHour,
            b"timezone_m" => Self::TimezoneMinute,
            _ => return None,
        })
    }

    /// The length of a unit of a month or more.
    pub(super) fn months(self) -> Option<i64> {
        Some(match self {
            Self::Month => 1,
            Self::Quarter => 3,
            Self::Year => 12,
            Self::Decade => 120,
            Self::Century => 1200,
            Self::Millennium => 12_000,
            _ => return None,
        })
    }

    /// The length of a unit of a week or less.
    pub(super) fn micros(self) -> Option<i64> {
        Some(match self {
            Self::Microsecond => 1,
            Self::Millisecond => 1000,
            Self::Second => SECOND,
            Self::Minute => MINUTE,
            Self::Hour => HOUR,
            Self::Day => DAY,
            Self::Week => 7 * DAY,
            _ => return None,
        })
    }
}

/// A text argument that names a unit. A constant is looked up once for the batch.
#[derive(Clone, Copy)]
pub(super) struct UnitArgument<'a> {
    name: &'a str,
    unit: Option<Unit>,
}

impl UnitArgument<'_> {
    /// Runs an operation on a value of `type_name`, which gives `None` for a unit that it does not support.
    #[inline]
    pub fn apply<T>(self, type_name: &str, operation: impl FnOnce(Unit) -> Option<T>) -> Result<T> {
        let name = || self.name.to_lowercase();
        let unit = self
            .unit
            .ok_or_else(|| error!(InvalidParameterValue, "unit \"{}\" not recognized for type {type_name}", name()))?;
        operation(unit)
            .ok_or_else(|| error!(FeatureNotSupported, "unit \"{}\" not supported for type {type_name}", name()))
    }

    /// For functions that know only lengths of time.
    pub(crate) fn lengths_only(self) -> Self {
        let is_length = |unit: &Unit| unit.months().or(unit.micros()).is_some();
        Self { unit: self.unit.filter(is_length), ..self }
    }
}

impl Argument for UnitArgument<'_> {
    type Value<'a> = UnitArgument<'a>;
    type Reader = (Column<StringViewArray>, Vec<Option<Unit>>);

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        let names = arguments.take::<StringViewArray>()?;
        let units = names.array.iter().map(|name| Unit::from_name(name?)).collect();
        Ok((names, units))
    }

    #[inline]
    fn read((names, units): &Self::Reader, row: usize) -> Option<UnitArgument<'_>> {
        names.index(row).map(|index| UnitArgument { name: names.array.value(index), unit: units[index] })
    }
}
