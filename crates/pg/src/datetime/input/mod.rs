//! Text input of dates, times, timestamps and intervals.
//!
//! ISO 8601 text, which is what programs send, is read directly by [`iso`]. Anything else is cut into [`tokens`],
//! which [`fields`] or [`interval`] interpret by PostgreSQL's rules with `DateStyle = MDY`. Both ways give the same
//! value for text that both accept.

mod fields;
mod interval;
mod iso;
mod tokens;

use super::calendar::SECOND;
use super::{Date, Interval, Time, TimeZone, Timestamp, Timestamptz, Unit, overflow, zone};
use crate::{Error, Result, SqlState, bail};

/// What input depends on: the zone of a time that names none, and the meaning of `now` and `today`.
#[derive(Clone, Debug)]
pub struct Moment {
    pub zone: TimeZone,
    pub now: Timestamptz,
}

/// What a text says.
enum Reading {
    Local { days: i64, micros: i64, zone: StatedZone },
    Infinity,
    NegativeInfinity,
}

#[derive(Default)]
enum StatedZone {
    #[default]
    None,
    Offset(i32),
    Named(TimeZone),
}

/// Why a text was refused. The message is made once, where the text and its type are known.
enum Fault {
    Syntax,
    FieldRange,
    IntervalFieldRange,
    OffsetRange,
    Other(Error),
}

type Parsed<T> = std::result::Result<T, Fault>;

impl Fault {
    fn explain(self, text: &str, type_name: &str) -> Error {
        let (state, problem) = match self {
            Self::Syntax => (SqlState::InvalidDatetimeFormat, &*format!("invalid input syntax for type {type_name}")),
            Self::FieldRange => (SqlState::DatetimeFieldOverflow, "date/time field value out of range"),
            Self::IntervalFieldRange => (SqlState::IntervalFieldOverflow, "interval field value out of range"),
            Self::OffsetRange => (SqlState::InvalidTimeZoneDisplacementValue, "time zone displacement out of range"),
            Self::Other(error) => return error,
        };
        Error::new(state, format!("{problem}: \"{text}\""))
    }
}

fn read(text: &str, moment: &Moment, type_name: &str) -> Result<Reading> {
    match iso::read(text.as_bytes()) {
        Some(reading) => Ok(reading),
        None => fields::read_timestamp(text, moment).map_err(|fault| fault.explain(text, type_name)),
    }
}

fn value_out_of_range(type_name: &str, text: &str) -> Error {
    overflow(format!("{type_name} out of range: \"{text}\""))
}

impl Date {
    /// A time of day or a zone in the text is checked, then ignored.
    pub fn parse(text: &str, moment: &Moment) -> Result<Self> {
        match read(text, moment, "date")? {
            Reading::Local { days, .. } => Self::from_days(days).map_err(|_| value_out_of_range("date", text)),
            Reading::Infinity => Ok(Self::INFINITY),
            Reading::NegativeInfinity => Ok(Self::NEGATIVE_INFINITY),
        }
    }
}

impl Time {
    /// A date or a zone in the text is checked, then ignored.
    pub fn parse(text: &str, moment: &Moment) -> Result<Self> {
        match iso::time_of_day(text.as_bytes()) {
            Some((micros, [])) => Ok(Self(micros)),
            _ => fields::read_time(text, moment).map(Self).map_err(|fault| fault.explain(text, "time")),
        }
    }
}

impl Timestamp {
    /// A zone in the text is checked, then ignored.
    pub fn parse(text: &str, moment: &Moment) -> Result<Self> {
        match read(text, moment, "timestamp")? {
            Reading::Local { days, micros, .. } => {
                Self::from_parts(days, micros).map_err(|_| value_out_of_range("timestamp", text))
            }
            Reading::Infinity => Ok(Self::INFINITY),
            Reading::NegativeInfinity => Ok(Self::NEGATIVE_INFINITY),
        }
    }
}

impl Timestamptz {
    pub fn parse(text: &str, moment: &Moment) -> Result<Self> {
        match read(text, moment, "timestamp with time zone")? {
            Reading::Local { days, micros, zone } => Timestamp::from_parts(days, micros)
                .and_then(|local| match zone {
                    StatedZone::None => local.to_timestamptz(&moment.zone),
                    StatedZone::Offset(offset) => local.at_offset(offset),
                    StatedZone::Named(zone) => local.to_timestamptz(&zone),
                })
                .map_err(|_| value_out_of_range("timestamp", text)),
            Reading::Infinity => Ok(Self::INFINITY),
            Reading::NegativeInfinity => Ok(Self::NEGATIVE_INFINITY),
        }
    }
}

impl Interval {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_qualified(text, Unit::Year, Unit::Second)
    }

    /// Reads `INTERVAL 'text' first TO last`: a bare number counts `last`, and smaller fields are dropped.
    pub fn parse_qualified(text: &str, first: Unit, last: Unit) -> Result<Self> {
        let interval = interval::read(text, first, last).map_err(|fault| match fault {
            Fault::FieldRange => Fault::IntervalFieldRange.explain(text, "interval"),
            fault => fault.explain(text, "interval"),
        })?;
        Ok(if last == Unit::Second { interval } else { interval.truncate(last).unwrap_or(interval) })
    }
}

/// The zone argument of `make_timestamptz` and `CONVERT_TZ`, where a signed number is an ISO offset, not a POSIX one.
pub(super) fn zone_or_offset(text: &str) -> Result<TimeZone> {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        bail!(InvalidParameterValue, "invalid input syntax for type numeric time zone: \"{text}\"");
    }
    match tokens::offset(text) {
        Ok(offset) => Ok(TimeZone::from_offset(offset)),
        Err(Fault::Syntax) => TimeZone::lookup(text),
        Err(_) => bail!(InvalidParameterValue, "numeric time zone \"{text}\" out of range"),
    }
}

/// The microseconds of a fraction of a second written as `.ddd`, or as nothing.
fn fraction_micros(text: &str) -> Parsed<i64> {
    Ok((tokens::fraction(text)? * SECOND as f64).round_ties_even() as i64)
}

fn named_zone(name: &str) -> Parsed<StatedZone> {
    TimeZone::named(name).map(StatedZone::Named).ok_or_else(|| Fault::Other(zone::unknown_zone(name)))
}
