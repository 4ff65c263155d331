//! `to_number`. Each item of the template takes about one character, and whatever is not a digit or a sign is skipped.

use super::{Item, Sign, Template};
use crate::{Error, Numeric, Result};

impl Template {
    pub fn read(&self, text: &str) -> Result<Option<Numeric>> {
        if self.items.is_empty() {
            return Ok(None);
        }
        if self.is_roman() || self.items.contains(&Item::Exponent) {
            return Err(Error::unsupported("\"RN\" or \"EEEE\" in to_number"));
        }
        let mut rest = text.chars().peekable();
        let mut digits = String::new();
        let mut negative = false;
        // How many digits have been read after the point, once there has been one.
        let mut decimals = None;
        let is_data = |c: &char| c.is_ascii_digit() || matches!(c, '.' | ',' | '+' | '-');
        for item in &self.items {
            match *item {
                Item::Digit { .. } | Item::Point => {
                    rest.next_if_eq(&' ');
                    if digits.is_empty() {
                        let sign =
                            rest.next_if(|c| matches!(c, '+' | '-') || (*c == '<' && self.sign == Sign::Brackets));
                        negative |= sign.is_some_and(|sign| sign != '+');
                    }
                    match rest.next() {
                        Some('0'..='9') if decimals == Some(self.decimal_places) => {}
                        Some(digit @ '0'..='9') => {
                            digits.push(digit);
                            decimals = decimals.map(|count| count + 1);
                        }
                        Some('.') if self.has_point && decimals.is_none() => decimals = Some(0),
                        other => negative |= other == Some('-') && self.sign == Sign::Placed,
                    }
                    negative |= matches!(self.sign, Sign::Before | Sign::After)
                        && !digits.is_empty()
                        && rest.peek() == Some(&'-');
                }
                Item::Group => _ = rest.next_if_eq(&','),
                Item::PlacedSign { minus, plus } => {
                    let taken = rest.next_if(|c| (*c == '-' && minus) || (*c == '+' && plus) || !is_data(c));
                    negative |= taken == Some('-');
                }
                Item::Currency => _ = rest.next_if(|c| !is_data(c)),
                Item::Ordinal(_) => (0..2).for_each(|_| _ = rest.next_if(|c| !is_data(c))),
                Item::Literal(_) => _ = rest.next(),
                _ => {}
            }
        }
        if digits.is_empty() {
            return Err(Error::invalid_text("numeric", text));
        }
        let scale = decimals.unwrap_or(0) + self.shift_places;
        format!("{}{digits}e-{scale}", if negative { "-" } else { "" }).parse().map(Some)
    }
}
