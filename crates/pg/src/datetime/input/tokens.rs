//! Cuts lower-case date and time text into tokens by their shape alone, and reads the tokens that mean the same in
//! timestamps and intervals.

use super::{Fault, Parsed, fraction_micros};
use crate::datetime::calendar::ClockTime;

/// PostgreSQL's bound. No meaningful text has so many.
const TOKENS_MAX: usize = 25;
/// No zone has ever been further from Greenwich.
const OFFSET_HOURS_MAX: i64 = 15;

#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    /// Digits with at most one point: `12`, `1.5`, `.5`.
    Number(&'a str),
    /// Digits with colons: `04:05:06.789`.
    Clock(&'a str),
    /// Parts joined by punctuation, a date or a zone's name: `1999-01-08`, `8-jan-99`, `europe/paris`.
    Joined(&'a str),
    /// A sign and digits, an offset or an interval's field: `-08:00`, `+ 3`.
    Signed(&'a str),
    /// Letters, perhaps after a sign: `january`, `-infinity`.
    Word(&'a str),
}

/// `is_keyword` tells a word that digits may follow, as in `t0405`, from the start of a zone's name, as in `utc+3`.
pub(super) fn tokenize(text: &str, is_keyword: impl Fn(&str) -> bool) -> Parsed<Vec<Token<'_>>> {
    let bytes = text.as_bytes();
    let at = |index: usize| bytes.get(index).copied().unwrap_or(0);
    let run = |from: usize, class: fn(&u8) -> bool, also: &[u8]| {
        from + bytes[from..].iter().take_while(|byte| class(byte) || also.contains(byte)).count()
    };
    let mut tokens = Vec::new();
    let mut start = 0;
    while start < bytes.len() {
        let (token, end): (fn(_) -> _, _) = match at(start) {
            b'0'..=b'9' => {
                let end = run(start, u8::is_ascii_digit, b"");
                match at(end) {
                    b':' => (Token::Clock, run(end, u8::is_ascii_digit, b":.")),
                    joint @ (b'-' | b'/' | b'.') if at(end + 1).is_ascii_digit() => {
                        let second_end = run(end + 1, u8::is_ascii_digit, b"");
                        if joint == b'.' && at(second_end) != b'.' {
                            (Token::Number, second_end)
                        } else {
                            (Token::Joined, run(second_end, u8::is_ascii_digit, &[joint]))
                        }
                    }
                    joint @ (b'-' | b'/' | b'.') => (Token::Joined, run(end, u8::is_ascii_alphanumeric, &[joint])),
                    _ => (Token::Number, end),
                }
            }
            b'.' => (Token::Number, run(start + 1, u8::is_ascii_digit, b"")),
            b'a'..=b'z' => {
                let end = run(start, u8::is_ascii_alphabetic, b"");
                let is_joined = match at(end) {
                    b'-' | b'/' | b'.' => true,
                    b'+' | b'0'..=b'9' => !is_keyword(&text[start..end]),
                    _ => false,
                };
                if is_joined {
                    (Token::Joined, run(end, u8::is_ascii_alphanumeric, b"+-/_.:"))
                } else {
                    (Token::Word, end)
                }
            }
            b'+' | b'-' => {
                let body = run(start + 1, u8::is_ascii_whitespace, b"");
                match at(body) {
                    b'0'..=b'9' => (Token::Signed, run(body, u8::is_ascii_digit, b":.-")),
                    b'a'..=b'z' => (Token::Word, run(body, u8::is_ascii_alphabetic, b"")),
                    _ => return Err(Fault::Syntax),
                }
            }
            byte if byte.is_ascii_whitespace() || byte.is_ascii_punctuation() => {
                start += 1;
                continue;
            }
            _ => return Err(Fault::Syntax),
        };
        if tokens.len() == TOKENS_MAX {
            return Err(Fault::Syntax);
        }
        tokens.push(token(&text[start..end]));
        start = end;
    }
    Ok(tokens)
}

/// Whether the text starts with a minus, and the text after any sign.
pub(super) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text).trim_start())
}

/// The leading digits as a number (0 if there are none), and the text after them.
pub(super) fn leading_number(text: &str) -> Parsed<(i64, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let value = if digits.is_empty() { 0 } else { digits.parse().map_err(|_| Fault::FieldRange)? };
    Ok((value, rest))
}

/// A fraction written as `.ddd`, or as nothing.
pub(super) fn fraction(text: &str) -> Parsed<f64> {
    match text.strip_prefix('.') {
        None if text.is_empty() => Ok(0.0),
        Some("") => Ok(0.0),
        Some(digits) if digits.bytes().all(|byte| byte.is_ascii_digit()) => text.parse().map_err(|_| Fault::Syntax),
        _ => Err(Fault::Syntax),
    }
}

/// Reads `h:m`, `h:m:s[.f]` or `m:s.f`. Hours are not bounded, as intervals have any number of them.
pub(super) fn clock(text: &str, two_parts_end_in_seconds: bool) -> Parsed<ClockTime> {
    let (first, rest) = leading_number(text)?;
    let (second, rest) = leading_number(rest.strip_prefix(':').ok_or(Fault::Syntax)?)?;
    let clock = match rest.strip_prefix(':') {
        Some(seconds) => {
            let (third, rest) = leading_number(seconds)?;
            ClockTime { hour: first, minute: second, second: third, microsecond: fraction_micros(rest)? }
        }
        None if rest.is_empty() && !two_parts_end_in_seconds => {
            ClockTime { hour: first, minute: second, ..ClockTime::default() }
        }
        None => ClockTime { hour: 0, minute: first, second, microsecond: fraction_micros(rest)? },
    };
    if clock.minute > 59 || clock.second > 60 { Err(Fault::FieldRange) } else { Ok(clock) }
}

/// Reads `±h`, `±hhmm`, `±h:m` or `±h:m:s` as seconds east.
pub(super) fn offset(text: &str) -> Parsed<i32> {
    if !text.starts_with(['+', '-']) {
        return Err(Fault::Syntax);
    }
    let (negative, digits) = split_sign(text);
    let (mut hours, mut rest) = leading_number(digits)?;
    let mut smaller = [0, 0];
    if rest.is_empty() && digits.len() > 2 {
        (hours, smaller[0]) = (hours / 100, hours % 100);
    }
    for part in &mut smaller {
        if let Some(after_colon) = rest.strip_prefix(':') {
            (*part, rest) = leading_number(after_colon)?;
        }
    }
    let seconds = offset_seconds(hours, smaller[0], smaller[1]).ok_or(Fault::OffsetRange)?;
    if rest.is_empty() { Ok(if negative { -seconds } else { seconds }) } else { Err(Fault::Syntax) }
}

pub(super) fn offset_seconds(hours: i64, minutes: i64, seconds: i64) -> Option<i32> {
    (hours <= OFFSET_HOURS_MAX && minutes < 60 && seconds < 60).then(|| (hours * 3600 + minutes * 60 + seconds) as i32)
}
