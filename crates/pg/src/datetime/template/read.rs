//! `to_date` and `to_timestamp`: matches text against a template, then assembles the fields that it found.
//!
//! As in PostgreSQL the matching is loose: spaces are skipped, any separator matches any other, and text that ends
//! early leaves the remaining fields at their least values.

use super::{Code, Field, Item, ROMAN_MONTHS, Template};
use crate::datetime::calendar::{CivilDate, ClockTime, DAY_NAMES, JULIAN_1970, MONTH_NAMES, SECOND, iso_week_start};
use crate::datetime::value::round_micros;
use crate::datetime::{Date, TimeZone, Timestamp, Timestamptz, overflow};
use crate::{Error, Result, bail, error};

impl Template {
    pub fn read_date(&self, text: &str) -> Result<Date> {
        let found = self.find(text)?;
        found.time_of_day(text)?;
        Date::from_days(found.days(text)?)
    }

    pub fn read_timestamptz(&self, text: &str, zone: &TimeZone) -> Result<Timestamptz> {
        let found = self.find(text)?;
        let local = Timestamp::from_parts(found.days(text)?, found.time_of_day(text)?)?;
        match found.zone_sign {
            0 => local.to_timestamptz(zone),
            sign if (0..16).contains(&found.zone_hours) && (0..60).contains(&found.zone_minutes) => {
                local.at_offset((sign * (found.zone_hours * 3600 + found.zone_minutes * 60)) as i32)
            }
            _ => bail!(InvalidTimeZoneDisplacementValue, "time zone displacement out of range: \"{text}\""),
        }
    }

    fn find(&self, text: &str) -> Result<Found> {
        let mut reader = Reader { text, rest: text, exact: false, surplus: 0 };
        let mut found = Found::default();
        for (index, item) in self.items.iter().enumerate() {
            if reader.rest.is_empty() {
                break;
            }
            match *item {
                Item::Field(Field { code: Code::Exact, .. }) => reader.exact = true,
                Item::Field(field) => {
                    reader.skip_spaces();
                    let digits_follow = match self.items.get(index + 1) {
                        Some(Item::Field(next)) => next.code.is_number(),
                        Some(Item::Literal(next)) => next.is_ascii_digit(),
                        _ => false,
                    };
                    found.take(field, &mut reader, digits_follow && !field.fill_mode && field.ordinal.is_none())?;
                    reader.surplus = 0;
                    reader.skip_spaces();
                }
                item => {
                    if index == 0 {
                        reader.skip_spaces();
                    }
                    reader.skip_text(item);
                }
            }
        }
        Ok(found)
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    exact: bool,
    /// Characters skipped since the last field, less those that the template had there.
    surplus: i64,
}

impl Reader<'_> {
    fn skip_spaces(&mut self) {
        if !self.exact {
            let trimmed = self.rest.trim_ascii_start();
            self.surplus += (self.rest.len() - trimmed.len()) as i64;
            self.rest = trimmed;
        }
    }

    fn skip_character(&mut self) {
        self.rest = &self.rest[self.rest.ceil_char_boundary(1)..];
    }

    fn skip_text(&mut self, item: Item) {
        let consumes = match item {
            Item::Separator(_) => self.rest.starts_with(|c: char| c.is_ascii_punctuation() || c.is_ascii_whitespace()),
            _ => self.surplus <= 0,
        };
        if consumes || self.exact {
            self.skip_character();
        } else {
            self.surplus -= 1;
        }
    }

    fn invalid(&self, field: Field, length: usize) -> Error {
        let shown = &self.rest[..self.rest.ceil_char_boundary(length)];
        error!(InvalidDatetimeFormat, "invalid value \"{shown}\" for \"{}\"", field.name)
    }

    /// A number and its length. It has exactly `width` characters if it is `fixed`, or else all that there are.
    fn number(&mut self, field: Field, width: usize, fixed: bool) -> Result<(i64, usize)> {
        self.rest = self.rest.trim_ascii_start();
        if fixed && self.rest.len() < width {
            bail!(InvalidDatetimeFormat, "source string too short for \"{}\" formatting field", field.name);
        }
        let sign = usize::from(self.rest.starts_with(['+', '-']));
        let available = sign + self.rest[sign..].bytes().take_while(u8::is_ascii_digit).count();
        let length = if fixed { width } else { available };
        if length <= sign || length > available {
            return Err(self.invalid(field, width));
        }
        let (digits, rest) = self.rest.split_at(length);
        let value: i32 = digits
            .parse()
            .map_err(|_| overflow(format!("value for \"{}\" in source string is out of range", field.name)))?;
        self.rest = rest;
        if field.ordinal.is_some() {
            self.skip_character();
            self.skip_character();
        }
        Ok((value.into(), length))
    }

    /// Which of the words comes next, counted from 1. The longest wins.
    fn word<'w>(&mut self, field: Field, words: impl IntoIterator<Item = &'w str>) -> Result<i64> {
        let comes_next = |word: &str| self.rest.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        let Some((number, word)) =
            (1..).zip(words).filter(|(_, word)| comes_next(word)).max_by_key(|(_, word)| word.len())
        else {
            return Err(self.invalid(field, self.rest.find(' ').unwrap_or(self.rest.len())));
        };
        self.rest = &self.rest[word.len()..];
        Ok(number)
    }

    /// An offset's sign. A minus may already have been taken for a separator.
    fn zone_sign(&mut self) -> i64 {
        let negative = if self.rest.starts_with(['+', '-', ' ']) {
            let negative = self.rest.starts_with('-');
            self.skip_character();
            negative
        } else {
            self.surplus > 0 && self.text[..self.text.len() - self.rest.len()].ends_with('-')
        };
        if negative { -1 } else { 1 }
    }
}

/// The fields of the text. Zero means absent.
#[derive(Default)]
struct Found {
    iso_calendar: Option<bool>,
    century: i64,
    year: i64,
    year_digits: u32,
    /// 1 for AD, 2 for BC.
    era: i64,
    month: i64,
    week_of_year: i64,
    week_of_month: i64,
    day_of_year: i64,
    day: i64,
    /// Sunday is 1.
    weekday: i64,
    julian_day: i64,
    twelve_hours: bool,
    /// 1 for AM, 2 for PM.
    meridiem: i64,
    clock: ClockTime,
    second_of_day: i64,
    precision: Option<u8>,
    zone_sign: i64,
    zone_hours: i64,
    zone_minutes: i64,
}

impl Found {
    fn take(&mut self, field: Field, reader: &mut Reader, fixed: bool) -> Result<()> {
        use Code::*;
        self.note_calendar(field.code)?;
        let abbreviated = |name: &'static str| &name[..3];
        let mut number = |width| reader.number(field, width, fixed).map(|(value, _)| value);
        let (slot, value) = match field.code {
            Year(digits) | IsoYear(digits) => {
                let (year, length) = reader.number(field, digits as usize, fixed)?;
                self.year_digits = digits;
                (&mut self.year, if digits < 4 && length < 4 { nearest_to_2020(year) } else { year })
            }
            YearWithComma => {
                let thousands = reader.number(Field { ordinal: None, ..field }, 1, false)?.0;
                reader.word(field, [","])?;
                self.year_digits = 4;
                (&mut self.year, thousands * 1000 + reader.number(field, 3, true)?.0)
            }
            Century => (&mut self.century, number(2)?),
            Era => (&mut self.era, reader.word(field, field.words())?),
            Month => (&mut self.month, number(2)?),
            MonthName => (&mut self.month, reader.word(field, MONTH_NAMES)?),
            MonthAbbreviation => (&mut self.month, reader.word(field, MONTH_NAMES.map(abbreviated))?),
            RomanMonth => (&mut self.month, reader.word(field, ROMAN_MONTHS)?),
            WeekOfYear | IsoWeek => (&mut self.week_of_year, number(2)?),
            WeekOfMonth => (&mut self.week_of_month, number(1)?),
            DayOfYear | IsoDayOfYear => (&mut self.day_of_year, number(3)?),
            Day => (&mut self.day, number(2)?),
            Weekday => (&mut self.weekday, number(1)?),
            IsoWeekday => (&mut self.weekday, number(1)? % 7 + 1),
            DayName => (&mut self.weekday, reader.word(field, DAY_NAMES)?),
            DayAbbreviation => (&mut self.weekday, reader.word(field, DAY_NAMES.map(abbreviated))?),
            JulianDay => (&mut self.julian_day, number(1)?),
            Hour12 | Hour24 => (&mut self.clock.hour, number(2)?),
            Meridiem => (&mut self.meridiem, reader.word(field, field.words())?),
            Minute => (&mut self.clock.minute, number(2)?),
            Second => (&mut self.clock.second, number(2)?),
            SecondOfDay => (&mut self.second_of_day, number(field.name.len())?),
            Fraction(digits) => {
                let (value, length) = reader.number(field, digits as usize, fixed)?;
                let decimals = length.min(if field.name == "MS" { 3 } else { 6 }) as u32;
                self.precision = field.name.starts_with("FF").then_some(digits as u8).or(self.precision);
                (&mut self.clock.microsecond, value * 10_i64.pow(6 - decimals))
            }
            ZoneHours => {
                self.zone_sign = reader.zone_sign();
                (&mut self.zone_hours, reader.number(field, 2, fixed)?.0)
            }
            ZoneMinutes => {
                self.zone_sign |= 1;
                (&mut self.zone_minutes, number(2)?)
            }
            ZoneAbbreviation | ZoneOffset => {
                bail!(FeatureNotSupported, "formatting field \"{}\" is only supported in to_char", field.name)
            }
            // A quarter does not say which of its days is meant.
            Quarter => return number(1).map(drop),
            Exact => return Ok(()),
        };
        if *slot != 0 && *slot != value {
            bail!(InvalidDatetimeFormat, "conflicting values for \"{}\" field in formatting string", field.name);
        }
        *slot = value;
        self.twelve_hours |= matches!(field.code, Hour12 | Meridiem);
        Ok(())
    }

    fn note_calendar(&mut self, code: Code) -> Result<()> {
        use Code::*;
        let is_iso = match code {
            IsoYear(_) | IsoWeek | IsoDayOfYear | IsoWeekday => true,
            Year(_) | YearWithComma | Month | MonthName | MonthAbbreviation | RomanMonth | WeekOfYear | WeekOfMonth
            | DayOfYear | Day | Weekday => false,
            _ => return Ok(()),
        };
        if self.iso_calendar.replace(is_iso) == Some(!is_iso) {
            return Err(error!(InvalidDatetimeFormat, "invalid combination of date conventions")
                .with_hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
        }
        Ok(())
    }

    /// The astronomical year. Without one, it is 1 BC.
    fn year(&self) -> i64 {
        let magnitude = match (self.century, self.year) {
            (0, year) => year,
            (century, 0) => (century - 1) * 100 + 1,
            (century, year) if self.year_digits <= 2 => (century - 1) * 100 + (year + 99) % 100 + 1,
            (_, year) => year,
        };
        let signed = if self.era == 2 { -magnitude } else { magnitude };
        signed + i64::from(signed < 0)
    }

    fn days(&self, text: &str) -> Result<i64> {
        let year = self.year();
        let is_iso = self.iso_calendar == Some(true);
        if self.julian_day != 0 {
            return Ok(self.julian_day - JULIAN_1970);
        }
        if is_iso && self.week_of_year != 0 {
            let after_monday = if self.weekday == 0 { 0 } else { (self.weekday + 5) % 7 };
            return Ok(iso_week_start(year, self.week_of_year) + after_monday);
        }
        let first_of_week = |week: i64, otherwise: i64| if week == 0 { otherwise } else { (week - 1) * 7 + 1 };
        let day_of_year = first_of_week(self.week_of_year, self.day_of_year);
        let or_first = |value: i64| if value == 0 { 1 } else { value };
        let mut date =
            CivilDate::new(year, or_first(self.month), or_first(first_of_week(self.week_of_month, self.day)));
        if day_of_year != 0 && (date.month <= 1 || date.day <= 1) {
            if self.year == 0 && self.century == 0 {
                bail!(InvalidDatetimeFormat, "cannot calculate day of year without year information");
            }
            if is_iso {
                return Ok(iso_week_start(year, 1) + day_of_year - 1);
            }
            date = CivilDate::from_days(CivilDate::new(year, 1, day_of_year).days());
        }
        if date.year == year && date.is_valid() { Ok(date.days()) } else { Err(field_out_of_range(text)) }
    }

    fn time_of_day(&self, text: &str) -> Result<i64> {
        let base = ClockTime::from_micros(self.second_of_day * SECOND);
        let or = |given: i64, otherwise: i64| if given == 0 { otherwise } else { given };
        let mut clock = ClockTime {
            hour: or(self.clock.hour, base.hour),
            minute: or(self.clock.minute, base.minute),
            second: or(self.clock.second, base.second),
            microsecond: self.clock.microsecond,
        };
        if self.twelve_hours {
            if !(1..=12).contains(&clock.hour) {
                return Err(error!(InvalidDatetimeFormat, "hour \"{}\" is invalid for the 12-hour clock", clock.hour)
                    .with_hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            clock.hour = clock.hour % 12 + if self.meridiem == 2 { 12 } else { 0 };
        }
        let micros = clock.time_of_day().filter(|_| clock.hour < 24 && clock.second < 60 && clock.microsecond < SECOND);
        Ok(round_micros(micros.ok_or_else(|| field_out_of_range(text))?, self.precision.unwrap_or(6)))
    }
}

fn field_out_of_range(text: &str) -> Error {
    overflow(format!("date/time field value out of range: \"{text}\""))
}

/// Completes a year of up to three digits.
fn nearest_to_2020(year: i64) -> i64 {
    year + match year {
        ..70 | 100..520 => 2000,
        70..100 => 1900,
        _ => 1000,
    }
}
