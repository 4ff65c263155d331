//! Text output, in PostgreSQL's default styles (`DateStyle = ISO`, `IntervalStyle = postgres`) and in JSON's.

use std::fmt;

use super::calendar::{CivilDate, ClockTime, DAY, SECOND, signed_year};
use super::{Date, Interval, Time, TimeZone, Timestamp, Timestamptz};

/// JSON has a `T` between date and time, and always shows an offset's minutes.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    Sql,
    Json,
}

impl Date {
    pub fn write(self, out: &mut Vec<u8>) {
        if !self.is_finite() {
            return write_infinity(self.0 < 0, out);
        }
        let date = CivilDate::from_days(self.0.into());
        write_date(date, out);
        write_era(date, out);
    }
}

impl Time {
    pub fn write(self, out: &mut Vec<u8>) {
        write_clock(self.0, out);
    }
}

impl Timestamp {
    pub fn write(self, out: &mut Vec<u8>) {
        write_timestamp(self, None, Style::Sql, out);
    }

    pub(crate) fn write_json(self, out: &mut Vec<u8>) {
        write_timestamp(self, None, Style::Json, out);
    }
}

impl Timestamptz {
    pub fn write(self, zone: &TimeZone, out: &mut Vec<u8>) {
        write_timestamp(self.in_utc(), Some(zone.offset_at(self.0)), Style::Sql, out);
    }

    pub(crate) fn write_json(self, zone: &TimeZone, out: &mut Vec<u8>) {
        write_timestamp(self.in_utc(), Some(zone.offset_at(self.0)), Style::Json, out);
    }
}

impl Interval {
    pub fn write(self, out: &mut Vec<u8>) {
        let start = out.len();
        // A positive field after a negative one shows its sign.
        let mut after_negative = false;
        let mut begin_field = |value: i64, out: &mut Vec<u8>| {
            if out.len() > start {
                out.push(b' ');
            }
            if value < 0 {
                out.push(b'-');
            } else if after_negative {
                out.push(b'+');
            }
            after_negative = value < 0;
        };
        for (value, unit) in [(self.months / 12, " year"), (self.months % 12, " mon"), (self.days, " day")] {
            if value != 0 {
                begin_field(value.into(), out);
                write_digits(value.into(), 1, out);
                out.extend_from_slice(unit.as_bytes());
                if value != 1 {
                    out.push(b's');
                }
            }
        }
        if self.micros != 0 || out.len() == start {
            begin_field(self.micros, out);
            write_clock(self.micros, out);
        }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        formatter.write_str(&String::from_utf8_lossy(&text))
    }
}

fn write_timestamp(utc: Timestamp, offset: Option<i32>, style: Style, out: &mut Vec<u8>) {
    if !utc.is_finite() {
        return write_infinity(utc.0 < 0, out);
    }
    let (day, time) = utc.parts();
    let time = time + i64::from(offset.unwrap_or(0)) * SECOND;
    let date = CivilDate::from_days(day + time.div_euclid(DAY));
    write_date(date, out);
    out.push(if style == Style::Json { b'T' } else { b' ' });
    write_clock(time.rem_euclid(DAY), out);
    if let Some(offset) = offset {
        write_offset(offset, out);
        if style == Style::Json && offset % 3600 == 0 {
            out.extend_from_slice(b":00");
        }
    }
    write_era(date, out);
}

fn write_infinity(negative: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if negative { b"-infinity" } else { b"infinity" });
}

fn write_date(date: CivilDate, out: &mut Vec<u8>) {
    write_digits(signed_year(date.year), 4, out);
    write_pair(b'-', date.month, out);
    write_pair(b'-', date.day, out);
}

fn write_era(date: CivilDate, out: &mut Vec<u8>) {
    if date.year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

/// Writes the magnitude as `hh:mm:ss`, and any fraction without its trailing zeros.
fn write_clock(micros: i64, out: &mut Vec<u8>) {
    let clock = ClockTime::from_micros(micros);
    write_digits(clock.hour, 2, out);
    write_pair(b':', clock.minute.abs(), out);
    write_pair(b':', clock.second.abs(), out);
    if clock.microsecond != 0 {
        out.push(b'.');
        write_digits(clock.microsecond, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub(super) fn write_offset(offset: i32, out: &mut Vec<u8>) {
    let seconds = i64::from(offset).abs();
    out.push(if offset < 0 { b'-' } else { b'+' });
    write_digits(seconds / 3600, 2, out);
    if seconds % 3600 != 0 {
        write_pair(b':', seconds / 60 % 60, out);
    }
    if seconds % 60 != 0 {
        write_pair(b':', seconds % 60, out);
    }
}

fn write_pair(separator: u8, value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(&[separator, b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]);
}

/// Writes the magnitude, padded with zeros to `width`.
fn write_digits(value: i64, width: usize, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value.unsigned_abs());
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}
