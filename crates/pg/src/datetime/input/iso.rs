//! The fast path: `YYYY-MM-DD[( |T)hh:mm[:ss[.ffffff]][Z|±hh[[:]mm]]]`, read without allocating.
//!
//! It never refuses a text: what it does not recognise, or finds out of range, is left to the general reader.

use super::{Reading, StatedZone};
use crate::datetime::calendar::{CivilDate, ClockTime};

pub(super) fn read(text: &[u8]) -> Option<Reading> {
    let [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2, rest @ ..] = text else { return None };
    let date = CivilDate::new(pair(y1, y2)? * 100 + pair(y3, y4)?, pair(m1, m2)?, pair(d1, d2)?);
    let (micros, rest) = match rest {
        [] => (0, rest),
        [b' ' | b'T', time @ ..] => time_of_day(time)?,
        _ => return None,
    };
    let zone = match rest {
        [] => StatedZone::None,
        [b'Z'] => StatedZone::Offset(0),
        [b'+', digits @ ..] => StatedZone::Offset(offset(digits)?),
        [b'-', digits @ ..] => StatedZone::Offset(-offset(digits)?),
        _ => return None,
    };
    (date.year > 0 && date.is_valid()).then(|| Reading::Local { days: date.days(), micros, zone })
}

/// Microseconds since midnight, and the text after them.
pub(super) fn time_of_day(text: &[u8]) -> Option<(i64, &[u8])> {
    let [h1, h2, b':', m1, m2, after_minutes @ ..] = text else { return None };
    let mut clock = ClockTime { hour: pair(h1, h2)?, minute: pair(m1, m2)?, ..ClockTime::default() };
    let mut rest = after_minutes;
    if let [b':', s1, s2, after_seconds @ ..] = rest {
        clock.second = pair(s1, s2)?;
        rest = after_seconds;
        if let [b'.', fraction @ ..] = rest {
            let length = fraction.iter().take(6).take_while(|byte| byte.is_ascii_digit()).count();
            let value = fraction[..length].iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0'));
            clock.microsecond = value * 10_i64.pow(6 - length as u32);
            rest = &fraction[length..];
        }
    }
    Some((clock.time_of_day()?, rest))
}

fn offset(digits: &[u8]) -> Option<i32> {
    let (hours, minutes) = match digits {
        [h1, h2] => (pair(h1, h2)?, 0),
        [h1, h2, b':', m1, m2] | [h1, h2, m1, m2] => (pair(h1, h2)?, pair(m1, m2)?),
        _ => return None,
    };
    super::tokens::offset_seconds(hours, minutes, 0)
}

fn pair(tens: &u8, ones: &u8) -> Option<i64> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| i64::from((tens - b'0') * 10 + (ones - b'0')))
}
