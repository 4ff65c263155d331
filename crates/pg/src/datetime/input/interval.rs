//! Reads intervals: PostgreSQL's `1 year 2 mons 03:04:05 ago`, SQL's `1-2 3 4:05:06`, and ISO 8601's `P1Y2M3DT4H`.
//!
//! The fraction of a unit spills into the next smaller field: of a year into months, of a month into days.

use super::tokens::{self, Token, leading_number, split_sign, tokenize};
use super::{Fault, Parsed};
use crate::datetime::calendar::DAY;
use crate::datetime::interval::DAYS_PER_MONTH;
use crate::datetime::{Interval, Unit};

pub(super) fn read(text: &str, first: Unit, last: Unit) -> Parsed<Interval> {
    let total = match text.strip_prefix('P') {
        Some(designators) => read_iso(designators)?,
        None => read_units(&text.to_ascii_lowercase(), first, last)?,
    };
    Interval::new(total.months, total.days, total.micros).map_err(|_| Fault::FieldRange)
}

/// A number of some unit. The fraction has the sign of the whole.
#[derive(Clone, Copy)]
struct Quantity {
    whole: i64,
    fraction: f64,
}

impl Quantity {
    fn whole(whole: i64) -> Self {
        Self { whole, fraction: 0.0 }
    }

    fn parse(text: &str) -> Parsed<Self> {
        let (negative, digits) = split_sign(text);
        if !digits.contains(|c: char| c.is_ascii_digit()) {
            return Err(Fault::Syntax);
        }
        let (whole, rest) = leading_number(digits)?;
        let fraction = tokens::fraction(rest)?;
        Ok(if negative { Self { whole: -whole, fraction: -fraction } } else { Self { whole, fraction } })
    }
}

/// Sums wide enough for every token to be as large as it can.
#[derive(Default)]
struct Total {
    months: i128,
    days: i128,
    micros: i128,
    /// One bit for each unit that has been given.
    seen: u32,
}

impl Total {
    fn add(&mut self, Quantity { whole, fraction }: Quantity, unit: Unit) -> Parsed<()> {
        let bit = 1 << unit as u32;
        if self.seen & bit != 0 {
            return Err(Fault::Syntax);
        }
        self.seen |= bit;
        let whole = i128::from(whole);
        match (unit, unit.months(), unit.micros()) {
            (Unit::Month, ..) => {
                self.months += whole;
                self.add_days(fraction * DAYS_PER_MONTH as f64);
            }
            (Unit::Day | Unit::Week, _, Some(micros)) => {
                self.days += whole * i128::from(micros / DAY);
                self.add_days(fraction * (micros / DAY) as f64);
            }
            (Unit::Quarter, ..) | (_, None, None) => return Err(Fault::Syntax),
            (_, Some(months), _) => self.months += scaled(whole, fraction, months),
            (_, _, Some(micros)) => self.micros += scaled(whole, fraction, micros),
        }
        Ok(())
    }

    fn add_days(&mut self, days: f64) {
        self.days += days as i128;
        self.micros += scaled(0, days.fract(), DAY);
    }

    fn add_clock(&mut self, text: &str, two_parts_end_in_seconds: bool) -> Parsed<()> {
        let (negative, digits) = split_sign(text);
        let clock = tokens::clock(digits, two_parts_end_in_seconds)?;
        let values = [clock.hour, clock.minute, clock.second, 0, clock.microsecond];
        let units = [Unit::Hour, Unit::Minute, Unit::Second, Unit::Millisecond, Unit::Microsecond];
        values
            .into_iter()
            .zip(units)
            .try_for_each(|(value, unit)| self.add(Quantity::whole(if negative { -value } else { value }), unit))
    }

    /// SQL's `years-months`, where one sign covers both.
    fn add_years_and_months(&mut self, negative: bool, years: &str, months: &str) -> Parsed<()> {
        let ((years, ""), (months, "")) = (leading_number(years)?, leading_number(months)?) else {
            return Err(Fault::Syntax);
        };
        let total = years.checked_mul(12).and_then(|total| total.checked_add(months)).filter(|_| months < 12);
        let total = total.ok_or(Fault::FieldRange)?;
        self.add(Quantity::whole(if negative { -total } else { total }), Unit::Month)
    }
}

fn scaled(whole: i128, fraction: f64, scale: i64) -> i128 {
    whole * i128::from(scale) + (fraction * scale as f64).round_ties_even() as i128
}

/// Tokens are taken right to left, so that a unit is known before its number.
fn read_units(text: &str, first: Unit, last: Unit) -> Parsed<Total> {
    let mut total = Total::default();
    let mut unit = last;
    let mut ago = false;
    for token in tokenize(text, |word| matches!(word, "y" | "mon" | "d" | "h" | "m" | "s"))?.into_iter().rev() {
        match token {
            Token::Word("ago") => ago = true,
            Token::Word(name) => unit = Unit::from_name(name).ok_or(Fault::Syntax)?,
            Token::Clock(text) | Token::Signed(text) if text.contains(':') => {
                total.add_clock(text, (first, last) == (Unit::Minute, Unit::Second))?;
                unit = Unit::Day;
            }
            Token::Clock(text) | Token::Signed(text) | Token::Number(text) | Token::Joined(text) => {
                let (negative, digits) = split_sign(text);
                if let Some((years, months)) = digits.split_once('-') {
                    total.add_years_and_months(negative, years, months)?;
                    unit = Unit::Month;
                } else {
                    total.add(Quantity::parse(text)?, unit)?;
                    if unit == Unit::Hour {
                        unit = Unit::Day;
                    }
                }
            }
        }
    }
    match total {
        Total { seen: 0, .. } => Err(Fault::Syntax),
        Total { months, days, micros, seen } if ago => {
            Ok(Total { months: -months, days: -days, micros: -micros, seen })
        }
        total => Ok(total),
    }
}

/// The text after `P`: either numbers with designators, or `y-m-dTh:m:s`.
fn read_iso(text: &str) -> Parsed<Total> {
    const DATE: [(char, Unit); 4] = [('Y', Unit::Year), ('M', Unit::Month), ('D', Unit::Day), ('W', Unit::Week)];
    const TIME: [(char, Unit); 3] = [('H', Unit::Hour), ('M', Unit::Minute), ('S', Unit::Second)];
    if text.is_empty() {
        return Err(Fault::Syntax);
    }
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let mut total = Total::default();
    for (part, units, separator) in [(date, &DATE[..], '-'), (time, &TIME[..], ':')] {
        if part.ends_with(|c: char| c.is_ascii_digit()) {
            for (index, number) in part.splitn(3, separator).enumerate() {
                total.add(Quantity::parse(number)?, units[index].1)?;
            }
            continue;
        }
        for field in part.split_inclusive(|c: char| c.is_ascii_uppercase()) {
            let designated = |&(letter, unit): &(char, Unit)| Some((field.strip_suffix(letter)?, unit));
            let (number, unit) = units.iter().find_map(designated).ok_or(Fault::Syntax)?;
            total.add(Quantity::parse(number)?, unit)?;
        }
    }
    Ok(total)
}
