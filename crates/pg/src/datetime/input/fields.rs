//! Interprets tokens as the fields of a date and a time.
//!
//! A bare number's meaning depends on the fields already seen, so tokens are taken left to right. A field that is
//! given twice is a syntax error.

use super::tokens::{self, Token, leading_number, tokenize};
use super::{Fault, Moment, Parsed, Reading, StatedZone, fraction_micros, named_zone};
use crate::datetime::TimeZone;
use crate::datetime::calendar::{CivilDate, ClockTime, DAY, DAY_NAMES, JULIAN_1970, MONTH_NAMES};
use crate::datetime::zone::{abbreviated_zone, abbreviation_offset};

pub(super) fn read_timestamp(text: &str, moment: &Moment) -> Parsed<Reading> {
    let text = text.to_ascii_lowercase();
    let mut fields = Fields::default();
    for token in tokenize(&text, is_keyword)? {
        fields.take(token, moment)?;
    }
    if let Some(special) = fields.special.take() {
        return Ok(special);
    }
    let micros = fields.time_of_day()?.unwrap_or(0);
    Ok(Reading::Local { days: fields.days()?, micros, zone: fields.zone.unwrap_or_default() })
}

pub(super) fn read_time(text: &str, moment: &Moment) -> Parsed<i64> {
    let text = text.to_ascii_lowercase();
    let tokens = tokenize(&text, is_keyword)?;
    let has_date =
        matches!(tokens[..], [Token::Joined(_), Token::Clock(_), ..] | [Token::Joined(_), .., Token::Joined(_)]);
    let mut fields = Fields { time_only: !has_date, ..Fields::default() };
    for token in tokens {
        fields.take(token, moment)?;
    }
    if has_date {
        fields.days()?;
    }
    fields.time_of_day()?.filter(|_| fields.special.is_none()).ok_or(Fault::Syntax)
}

#[derive(Clone, Copy)]
enum Keyword {
    Month(i64),
    /// Says nothing: a day's name, `at`, `on`.
    Noise,
    Meridiem {
        afternoon: bool,
    },
    Era {
        before_christ: bool,
    },
    Label(Label),
    DaysFromToday(i64),
    Now,
    Midnight,
    Epoch,
    Infinity,
    NegativeInfinity,
}

/// A letter that says what the next number is.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Time,
    JulianDay,
}

fn keyword(word: &str) -> Option<Keyword> {
    let names = |name: &&str| name.eq_ignore_ascii_case(word) || name[..3].eq_ignore_ascii_case(word);
    Some(match word {
        "sept" => Keyword::Month(9),
        "at" | "on" | "tues" | "weds" | "thur" | "thurs" => Keyword::Noise,
        "am" | "pm" => Keyword::Meridiem { afternoon: word == "pm" },
        "ad" | "bc" => Keyword::Era { before_christ: word == "bc" },
        "t" => Keyword::Label(Label::Time),
        "j" | "jd" | "julian" => Keyword::Label(Label::JulianDay),
        "yesterday" => Keyword::DaysFromToday(-1),
        "today" => Keyword::DaysFromToday(0),
        "tomorrow" => Keyword::DaysFromToday(1),
        "now" => Keyword::Now,
        "allballs" => Keyword::Midnight,
        "epoch" => Keyword::Epoch,
        "infinity" => Keyword::Infinity,
        "-infinity" => Keyword::NegativeInfinity,
        _ if DAY_NAMES.iter().any(names) => Keyword::Noise,
        _ => Keyword::Month(MONTH_NAMES.iter().position(names)? as i64 + 1),
    })
}

fn is_keyword(word: &str) -> bool {
    keyword(word).is_some()
}

#[derive(Default)]
struct Fields {
    /// The text has no date, so every number is part of a time.
    time_only: bool,
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    /// The day is counted from the start of the year.
    day_of_year: bool,
    /// The date was computed, so its year is already astronomical.
    computed_date: bool,
    two_digit_year: bool,
    named_month: bool,
    before_christ: Option<bool>,
    clock: Option<ClockTime>,
    afternoon: Option<bool>,
    zone: Option<StatedZone>,
    label: Option<Label>,
    special: Option<Reading>,
}

fn set<T>(field: &mut Option<T>, value: T) -> Parsed<()> {
    if field.replace(value).is_some() { Err(Fault::Syntax) } else { Ok(()) }
}

impl Fields {
    fn take(&mut self, token: Token, moment: &Moment) -> Parsed<()> {
        let label = self.label.take();
        let past_date = self.time_only || label.is_some() || (self.month.is_some() && self.day.is_some());
        match token {
            Token::Clock(text) => set(&mut self.clock, tokens::clock(text, false)?),
            Token::Signed(text) => set(&mut self.zone, StatedZone::Offset(tokens::offset(text)?)),
            Token::Word(word) => self.take_word(word, moment),
            Token::Number(text) if label == Some(Label::JulianDay) => self.take_julian_day(text),
            Token::Number(text) if label.is_some() || self.time_only => self.take_packed_time(text),
            Token::Number(text) => self.take_number(text),
            Token::Joined(text) if !past_date => self.take_date(text),
            Token::Joined(text) if text.starts_with(|c: char| c.is_ascii_digit()) => {
                let (time, offset) = text.split_at(text.find('-').ok_or(Fault::Syntax)?);
                self.take_packed_time(time)?;
                set(&mut self.zone, StatedZone::Offset(tokens::offset(offset)?))
            }
            Token::Joined(name) => set(&mut self.zone, named_zone(name)?),
        }
    }

    fn take_word(&mut self, word: &str, moment: &Moment) -> Parsed<()> {
        let now = || moment.now.to_local(&moment.zone).map(|local| local.parts()).map_err(Fault::Other);
        let Some(keyword) = keyword(word) else {
            let named = || abbreviated_zone(word).or_else(|| TimeZone::named(word)).map(StatedZone::Named);
            let zone = abbreviation_offset(word).map(StatedZone::Offset).or_else(named);
            return set(&mut self.zone, zone.ok_or(Fault::Syntax)?);
        };
        match keyword {
            Keyword::Month(month) => {
                // In `8 January`, the 8 was taken for the month.
                if !self.named_month && self.day.is_none() {
                    self.day = self.month.take();
                }
                self.named_month = true;
                set(&mut self.month, month)
            }
            Keyword::Noise => Ok(()),
            Keyword::Meridiem { afternoon } => set(&mut self.afternoon, afternoon),
            Keyword::Era { before_christ } => set(&mut self.before_christ, before_christ),
            Keyword::Label(label) => set(&mut self.label, label),
            Keyword::DaysFromToday(days) => self.set_days(now()?.0 + days),
            Keyword::Now => {
                let (days, micros) = now()?;
                self.set_days(days)?;
                set(&mut self.clock, ClockTime::from_micros(micros))?;
                set(&mut self.zone, StatedZone::Offset(moment.zone.offset_at(moment.now.0)))
            }
            Keyword::Midnight => {
                set(&mut self.clock, ClockTime::default())?;
                set(&mut self.zone, StatedZone::Offset(0))
            }
            Keyword::Epoch => {
                set(&mut self.special, Reading::Local { days: 0, micros: 0, zone: StatedZone::Offset(0) })
            }
            Keyword::Infinity => set(&mut self.special, Reading::Infinity),
            Keyword::NegativeInfinity => set(&mut self.special, Reading::NegativeInfinity),
        }
    }

    fn set_days(&mut self, days: i64) -> Parsed<()> {
        self.computed_date = true;
        self.set_date(CivilDate::from_days(days))
    }

    fn set_date(&mut self, date: CivilDate) -> Parsed<()> {
        set(&mut self.year, date.year)?;
        set(&mut self.month, date.month)?;
        set(&mut self.day, date.day)
    }

    fn has_whole_date(&self) -> bool {
        self.year.is_some() && self.month.is_some() && self.day.is_some()
    }

    fn take_julian_day(&mut self, text: &str) -> Parsed<()> {
        let (day, fraction) = leading_field(text)?;
        if !fraction.is_empty() {
            set(&mut self.clock, ClockTime::from_micros((tokens::fraction(fraction)? * DAY as f64) as i64))?;
        }
        self.set_days(day - JULIAN_1970)
    }

    /// A whole date in one token. A month's name is taken first, as it settles what the numbers are.
    fn take_date(&mut self, text: &str) -> Parsed<()> {
        let parts = text
            .as_bytes()
            .chunk_by(|a, b| {
                a.is_ascii_digit() == b.is_ascii_digit() && a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
            })
            .filter_map(|part| str::from_utf8(part).ok());
        for word in parts.clone().filter(|part| part.starts_with(char::is_alphabetic)) {
            let Some(Keyword::Month(month)) = keyword(word) else { return Err(Fault::Syntax) };
            set(&mut self.month, month)?;
            self.named_month = true;
        }
        for digits in parts.filter(|part| part.starts_with(char::is_numeric)) {
            self.take_date_part(digits)?;
        }
        if self.has_whole_date() && self.clock.is_none() { Ok(()) } else { Err(Fault::Syntax) }
    }

    fn take_number(&mut self, text: &str) -> Parsed<()> {
        let has_no_date = self.year.or(self.month).or(self.day).is_none();
        if text.contains('.') {
            if has_no_date { self.take_date(text) } else { self.take_packed_time(text) }
        } else if self.has_whole_date() {
            self.take_packed_time(text)
        } else if text.len() >= 6 && (has_no_date || self.clock.is_none()) {
            let (year, month_and_day) = text.split_at(text.len() - 4);
            let month_and_day = leading_field(month_and_day)?.0;
            self.two_digit_year = year.len() == 2;
            self.set_date(CivilDate::new(leading_field(year)?.0, month_and_day / 100, month_and_day % 100))
        } else {
            self.take_date_part(text)
        }
    }

    /// One of year, month and day: in that order after a long number, and otherwise month, day, year.
    fn take_date_part(&mut self, digits: &str) -> Parsed<()> {
        let value = leading_field(digits)?.0;
        let is_long = digits.len() >= 3;
        let is_year = match (self.year, self.month, self.day) {
            (Some(_), None, None) if digits.len() == 3 && (1..=366).contains(&value) => {
                (self.month, self.day_of_year) = (Some(1), true);
                false
            }
            (None, None, None) => is_long,
            (None, Some(_), None) => is_long && self.named_month,
            (None, Some(_), Some(_)) => true,
            _ => false,
        };
        if is_year {
            self.two_digit_year = !is_long;
            set(&mut self.year, value)
        } else if self.month.is_none() {
            set(&mut self.month, value)
        } else {
            set(&mut self.day, value)
        }
    }

    /// `hhmm` or `hhmmss`, and any fraction.
    fn take_packed_time(&mut self, text: &str) -> Parsed<()> {
        let (value, fraction) = leading_number(text)?;
        let value = match text.len() - fraction.len() {
            4 => value * 100,
            6 => value,
            _ => return Err(Fault::Syntax),
        };
        let microsecond = fraction_micros(fraction)?;
        set(
            &mut self.clock,
            ClockTime { hour: value / 10_000, minute: value / 100 % 100, second: value % 100, microsecond },
        )
    }

    fn days(&self) -> Parsed<i64> {
        let plausible = self.month.is_none_or(|month| (1..=12).contains(&month))
            && self.day.is_none_or(|day| self.day_of_year || (1..=31).contains(&day));
        if !plausible {
            return Err(Fault::FieldRange);
        }
        let (Some(year), Some(month), Some(day), None) = (self.year, self.month, self.day, self.label) else {
            return Err(Fault::Syntax);
        };
        let before_christ = self.before_christ == Some(true);
        let year = match year {
            _ if self.computed_date => year,
            0..70 if self.two_digit_year && !before_christ => year + 2000,
            _ if self.two_digit_year && !before_christ => year + 1900,
            0 => return Err(Fault::FieldRange),
            _ if before_christ => 1 - year,
            _ => year,
        };
        let date = CivilDate::new(year, month, day);
        if self.day_of_year || date.is_valid() { Ok(date.days()) } else { Err(Fault::FieldRange) }
    }

    fn time_of_day(&self) -> Parsed<Option<i64>> {
        let Some(mut clock) = self.clock else { return Ok(None) };
        if let Some(afternoon) = self.afternoon {
            if clock.hour > 12 {
                return Err(Fault::FieldRange);
            }
            clock.hour = clock.hour % 12 + if afternoon { 12 } else { 0 };
        }
        clock.time_of_day().map(Some).ok_or(Fault::FieldRange)
    }
}

/// A leading number that is small enough for the calendar's arithmetic.
fn leading_field(text: &str) -> Parsed<(i64, &str)> {
    leading_number(text).and_then(|field| if field.0 <= i32::MAX.into() { Ok(field) } else { Err(Fault::FieldRange) })
}
