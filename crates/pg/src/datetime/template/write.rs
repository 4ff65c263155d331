//! `to_char` of timestamps and intervals.

use std::iter::repeat_n;

use super::{Code, Field, Item, ROMAN_MONTHS, Template};
use crate::datetime::calendar::{
    CivilDate, ClockTime, DAY_NAMES, JULIAN_1970, MONTH_NAMES, era_number, iso_weekday, signed_year, weekday,
};
use crate::datetime::interval::DAYS_PER_MONTH;
use crate::datetime::{Interval, TimeZone, Timestamp, Timestamptz};
use crate::text::{LetterCase, ordinal_suffix};
use crate::{Result, error};

/// The longest names of a month and of a day, to which the others are padded.
const NAME_WIDTH: usize = 9;

/// The fields of a timestamp, or the same fields of an interval.
struct Subject<'a> {
    date: CivilDate,
    clock: ClockTime,
    is_interval: bool,
    zone: Option<(&'a TimeZone, Timestamptz)>,
}

/// An empty template or an infinite value gives NULL.
impl Template {
    pub fn write_timestamp(&self, value: Timestamp) -> Result<Option<String>> {
        self.write_local(value, None)
    }

    pub fn write_timestamptz(&self, value: Timestamptz, zone: &TimeZone) -> Result<Option<String>> {
        self.write_local(value.to_local(zone)?, Some((zone, value)))
    }

    pub fn write_interval(&self, value: Interval) -> Result<Option<String>> {
        let date = CivilDate::new((value.months / 12).into(), (value.months % 12).into(), value.days.into());
        self.write(&Subject { date, clock: ClockTime::from_micros(value.micros), is_interval: true, zone: None })
    }

    fn write_local(&self, value: Timestamp, zone: Option<(&TimeZone, Timestamptz)>) -> Result<Option<String>> {
        if !value.is_finite() {
            return Ok(None);
        }
        let (days, micros) = value.parts();
        let (date, clock) = (CivilDate::from_days(days), ClockTime::from_micros(micros));
        self.write(&Subject { date, clock, is_interval: false, zone })
    }

    fn write(&self, subject: &Subject) -> Result<Option<String>> {
        let mut out = String::with_capacity(2 * self.items.len());
        for item in &self.items {
            match *item {
                Item::Field(field) => subject.write(field, &mut out)?,
                Item::Separator(character) | Item::Literal(character) => out.push(character),
            }
        }
        Ok((!self.items.is_empty()).then_some(out))
    }
}

impl Subject<'_> {
    fn write(&self, field: Field, out: &mut String) -> Result<()> {
        use Code::*;
        let Self { date, clock, is_interval, zone } = *self;
        let needs_date = field.code.is_name()
            || matches!(
                field.code,
                Era | Weekday | IsoWeekday | ZoneAbbreviation | ZoneHours | ZoneMinutes | ZoneOffset
            );
        if is_interval && needs_date {
            return Err(error!(InvalidDatetimeFormat, "invalid format specification for an interval value")
                .with_hint("Intervals are not tied to specific calendar dates."));
        }
        let shown_year = |year: i64| if is_interval { year } else { signed_year(year).abs() };
        let last_digits = |year: i64, digits| if digits < 4 { year % 10_i64.pow(digits) } else { year };
        let offset = || zone.map_or(0, |(zone, instant)| i64::from(zone.offset_at(instant.0)));
        let month_name = || MONTH_NAMES[date.month as usize - 1];
        let day_name = || DAY_NAMES[weekday(date.days()) as usize];
        match field.code {
            Year(digits) => field.number(last_digits(shown_year(date.year), digits), digits, out),
            IsoYear(digits) => field.number(last_digits(shown_year(date.iso_week().0), digits), digits, out),
            YearWithComma => {
                out.push_str(&format!("{},", shown_year(date.year) / 1000));
                Field { fill_mode: false, ..field }.number(shown_year(date.year) % 1000, 3, out);
            }
            Century => field.number(if is_interval { date.year / 100 } else { era_number(date.year, 100) }, 2, out),
            Era => field.word(field.words()[usize::from(date.year <= 0)], 0, out),
            Quarter if date.month == 0 => {}
            Quarter => field.number((date.month - 1) / 3 + 1, 1, out),
            Month => field.number(date.month, 2, out),
            MonthName => field.word(month_name(), NAME_WIDTH, out),
            MonthAbbreviation => field.word(&month_name()[..3], 0, out),
            RomanMonth if date.month == 0 && date.year == 0 => {}
            RomanMonth => {
                field.word(ROMAN_MONTHS[(date.month - i64::from(date.month >= 0)).rem_euclid(12) as usize], 4, out)
            }
            WeekOfYear => field.number((self.day_of_year() - 1) / 7 + 1, 2, out),
            WeekOfMonth => field.number((date.day - 1) / 7 + 1, 1, out),
            IsoWeek => field.number(date.iso_week().1, 2, out),
            DayOfYear => field.number(self.day_of_year(), 3, out),
            IsoDayOfYear => field.number((date.iso_week().1 - 1) * 7 + iso_weekday(date.days()), 3, out),
            Day => field.number(date.day, if date.day < 0 { 1 } else { 2 }, out),
            Weekday => field.number(weekday(date.days()) + 1, 1, out),
            IsoWeekday => field.number(iso_weekday(date.days()), 1, out),
            DayName => field.word(day_name(), NAME_WIDTH, out),
            DayAbbreviation => field.word(&day_name()[..3], 0, out),
            JulianDay => field.number(date.days() + JULIAN_1970, 1, out),
            Hour12 => field.number(if clock.hour % 12 == 0 { 12 } else { clock.hour % 12 }, 2, out),
            Hour24 => field.number(clock.hour, 2, out),
            Meridiem => field.word(field.words()[usize::from(clock.hour % 24 >= 12)], 0, out),
            Minute => field.number(clock.minute, 2, out),
            Second => field.number(clock.second, 2, out),
            SecondOfDay => field.number(clock.hour * 3600 + clock.minute * 60 + clock.second, 1, out),
            Fraction(digits) => {
                Field { fill_mode: false, ..field }.number(clock.microsecond / 10_i64.pow(6 - digits), digits, out);
            }
            ZoneAbbreviation => {
                field.word(&zone.map(|(zone, instant)| zone.abbreviation_at(instant.0)).unwrap_or_default(), 0, out);
            }
            ZoneMinutes => out.push_str(&format!("{:02}", offset().abs() % 3600 / 60)),
            ZoneHours | ZoneOffset => {
                out.push(if offset() < 0 { '-' } else { '+' });
                field.number(offset().abs() / 3600, 2, out);
                if field.code == ZoneOffset && offset() % 3600 != 0 {
                    out.push_str(&format!(":{:02}", offset().abs() % 3600 / 60));
                }
            }
            Exact => {}
        }
        Ok(())
    }

    fn day_of_year(&self) -> i64 {
        let CivilDate { year, month, day } = self.date;
        if self.is_interval { (year * 12 + month) * DAYS_PER_MONTH + day } else { self.date.day_of_year() }
    }
}

impl Field {
    fn number(self, value: i64, width: u32, out: &mut String) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(value.unsigned_abs());
        if value < 0 {
            out.push('-');
        }
        if !self.fill_mode {
            out.extend(repeat_n('0', (width as usize).saturating_sub(digits.len())));
        }
        out.push_str(digits);
        if let Some(case) = self.ordinal {
            LetterCase::write(case, ordinal_suffix(digits), out);
        }
    }

    fn word(self, word: &str, width: usize, out: &mut String) {
        self.case.write(word, out);
        if !self.fill_mode {
            out.extend(repeat_n(' ', width.saturating_sub(word.len())));
        }
    }
}
