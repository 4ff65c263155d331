//! `to_char` of a number. The value is rounded to the template's places, and each place is then a digit, a blank or,
//! if the value does not fit, `#`.

use super::{Item, Sign, Template};
use crate::text::ordinal_suffix;
use crate::{Numeric, Result};

/// The longest numeral up to 3999, to which the others are padded.
const ROMAN_WIDTH: usize = 15;

impl Template {
    pub fn write(&self, value: &Numeric) -> Result<String> {
        let text = value.to_string();
        Ok(if self.items.contains(&Item::Exponent) {
            self.scientific(&text)?
        } else if self.shift_places > 0 && text.ends_with(|c: char| c.is_ascii_digit()) {
            self.fill(&format!("{text}e{}", self.shift_places).parse::<Numeric>()?.round(0).to_string())
        } else {
            self.fill(&value.round(self.decimal_places as i32).to_string())
        })
    }

    /// Shows no more decimals than the type's `significant` digits reach.
    pub fn write_float(&self, value: f64, significant: usize) -> Result<String> {
        if !value.is_finite() {
            return self.write(&value.to_string().parse()?);
        }
        if self.items.contains(&Item::Exponent) {
            return self.write(&format!("{value:.*e}", self.decimal_places.min(f64::DIGITS as usize + 2)).parse()?);
        }
        let value = value * 10_f64.powi(self.shift_places as i32);
        let decimals = self.decimal_places.min(significant.saturating_sub(format!("{:.0}", value.abs()).len()));
        Ok(self.fill(&format!("{value:.decimals$}")))
    }

    fn scientific(&self, text: &str) -> Result<String> {
        let (sign, magnitude) = text.strip_prefix('-').map_or((' ', text), |magnitude| ('-', magnitude));
        if magnitude.starts_with(char::is_alphabetic) {
            return Ok(format!(" {}.{}", "#".repeat(self.whole_places), "#".repeat(self.decimal_places + 4)));
        }
        let point = magnitude.find('.').unwrap_or(magnitude.len()) as i64;
        let first = magnitude.find(|c| matches!(c, '1'..='9')).map_or(point - 1, |first| first as i64);
        let exponent = point - first - i64::from(first < point);
        let mantissa = format!("{magnitude}e{}", -exponent).parse::<Numeric>()?.round(self.decimal_places as i32);
        Ok(format!("{sign}{mantissa}e{exponent:+03}"))
    }

    /// Lays out a value that is already rounded.
    fn fill(&self, rounded: &str) -> String {
        let (negative, magnitude) = rounded.strip_prefix('-').map_or((false, rounded), |magnitude| (true, magnitude));
        let places = self.places(magnitude);
        let first_shown = places.iter().position(Option::is_some).unwrap_or(0);
        let last_shown = places.iter().rposition(Option::is_some).unwrap_or(0);
        let blank = if self.fill_mode { "" } else { " " };
        let sign = if negative { "-" } else { "+" };
        let (before, after) = match (self.sign, negative) {
            (Sign::Plain, true) | (Sign::Before, _) => (sign, ""),
            (Sign::Plain, false) => (blank, ""),
            (Sign::After, _) => ("", sign),
            (Sign::Placed, _) => ("", ""),
            (Sign::Brackets, true) => ("<", ">"),
            (Sign::Brackets, false) => (blank, blank),
        };
        let mut out = String::with_capacity(self.items.len() + 2);
        let mut place = 0;
        for item in &self.items {
            match *item {
                Item::Digit { .. } | Item::Point if place < places.len() && !self.is_roman() => {
                    out.extend((place == first_shown).then_some(before));
                    match places[place] {
                        Some(character) => out.push(character),
                        None => out.push_str(blank),
                    }
                    out.extend((place == last_shown).then_some(after));
                    place += 1;
                }
                Item::Group => out.push_str(if place > first_shown { "," } else { blank }),
                Item::Currency => out.push(' '),
                Item::PlacedSign { minus, plus } => {
                    out.push_str(if if negative { minus } else { plus } { sign } else { blank })
                }
                Item::Roman(case) => {
                    let width = if self.fill_mode { 0 } else { ROMAN_WIDTH };
                    case.write(&format!("{:>width$}", roman(rounded)), &mut out);
                }
                Item::Ordinal(case)
                    if !negative && !self.has_point && !self.is_roman() && !places.contains(&Some('#')) =>
                {
                    case.write(ordinal_suffix(magnitude), &mut out);
                }
                Item::Literal(character) => out.push(character),
                _ => {}
            }
        }
        out
    }

    /// What each digit place and the point show, `None` being a blank.
    fn places(&self, magnitude: &str) -> Vec<Option<char>> {
        let width = self.whole_places + self.shift_places;
        let (whole, decimals) = magnitude.split_once('.').unwrap_or((magnitude, ""));
        let point = self.has_point.then_some('.');

        if whole.len() > width || whole == "Infinity" {
            let hashes = |count| std::iter::repeat_n('#', count);
            return hashes(width).chain(point).chain(hashes(self.decimal_places)).map(Some).collect();
        }
        // A lone zero before the point is shown only if the template asks for it.
        let whole = if whole == "0" && self.decimal_places > 0 { "" } else { whole };
        let zeros: Vec<bool> = self
            .items
            .iter()
            .filter_map(|item| if let Item::Digit { shows_zero } = item { Some(*shows_zero) } else { None })
            .collect();
        let first_zero = zeros.iter().position(|shows_zero| *shows_zero).unwrap_or(width);
        let padding = (0..width - whole.len()).map(|place| (place >= first_zero).then_some('0'));
        let required =
            zeros.iter().rposition(|shows_zero| *shows_zero).map_or(0, |last| (last + 1).saturating_sub(width));
        let kept = if self.fill_mode { decimals.trim_end_matches('0').len().max(required) } else { decimals.len() };
        let mut places: Vec<_> =
            padding.chain(whole.chars().chain(point).chain(decimals.chars().take(kept)).map(Some)).collect();
        if self.fill_mode && whole.is_empty() && kept == 0 && width > 0 {
            places[width - 1] = Some('0');
        }
        places
    }
}

fn roman(number: &str) -> String {
    const NUMERALS: [(usize, &str); 13] = [
        (1000, "M"),
        (900, "CM"),
        (500, "D"),
        (400, "CD"),
        (100, "C"),
        (90, "XC"),
        (50, "L"),
        (40, "XL"),
        (10, "X"),
        (9, "IX"),
        (5, "V"),
        (4, "IV"),
        (1, "I"),
    ];
    let Ok(mut rest @ 1..4000) = number.parse() else { return "#".repeat(ROMAN_WIDTH) };
    let mut out = String::new();
    for (value, numeral) in NUMERALS {
        out.push_str(&numeral.repeat(rest / value));
        rest %= value;
    }
    out
}
