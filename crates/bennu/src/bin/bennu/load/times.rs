//! Dates and times as files have them.
//!
//! SQL's own input is too forgiving for a file: it takes 03/04/2024 as March, and drops an offset, a time of day or
//! nanoseconds that the type has no room for. Two keys could so become one, and a row be lost unnoticed.

use std::borrow::Cow;

use bennu_sql::pg::{Result, Type, error};
use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::reading::Reading;

pub const DATE_FORMAT_HINT: &str =
    "Say how dates are written, as in --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y %H:%M'.";
/// Times are kept in microseconds.
const DECIMALS_KEPT: usize = 6;

/// What a date or time says beyond its day.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: Option<Time>,
    pub offset: Option<Offset>,
}

/// The value as its column will read it without loss. Those of other types than dates and times pass as they are.
pub fn exact<'a>(text: Cow<'a, str>, ty: &Type, reading: &Reading) -> Result<Cow<'a, str>> {
    let text = match ty.base() {
        Type::Date | Type::Timestamp | Type::Timestamptz => exact_moment(text, ty, reading.date_format.as_deref())?,
        _ => text,
    };
    if !reading.round_times && keeps_microseconds(ty) && has_nanoseconds(&text) {
        return Err(error!(InvalidDatetimeFormat, "a column of type {ty} would lose the nanoseconds of \"{text}\"")
            .with_hint(
                "To round them to microseconds, pass --round-times. To keep them, give the column the type text.",
            ));
    }
    Ok(text)
}

fn keeps_microseconds(ty: &Type) -> bool {
    match ty.base() {
        Type::Array(element) => keeps_microseconds(element),
        other => matches!(other, Type::Time | Type::Timestamp | Type::Timestamptz | Type::Interval),
    }
}

fn has_nanoseconds(text: &str) -> bool {
    let is_finer =
        |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).skip(DECIMALS_KEPT).any(|digit| digit != b'0');
    text.split('.').skip(1).any(is_finer)
}

fn exact_moment<'a>(text: Cow<'a, str>, ty: &Type, date_format: Option<&str>) -> Result<Cow<'a, str>> {
    let Some((iso, moment)) = read_moment(text.trim(), date_format) else {
        return unclear_date(&text, date_format).map(|()| text);
    };
    let lost = match ty.base() {
        Type::Date if moment.time.is_some_and(|time| time != Time::midnight()) => ("time of day", "timestamp"),
        Type::Timestamp if moment.offset.is_some_and(|offset| !offset.is_zero()) => ("offset", "timestamptz"),
        _ => return Ok(iso.map_or(text, Cow::Owned)),
    };
    let refusal = error!(InvalidDatetimeFormat, "a column of type {ty} would lose the {} of \"{text}\"", lost.0);
    Err(refusal.with_hint(format!("Give the column the type {}.", lost.1)))
}

/// Reads a date by the given format, or else as ISO 8601. The text is its ISO form, where it had another.
pub fn read_moment(text: &str, date_format: Option<&str>) -> Option<(Option<String>, Moment)> {
    if let Some(parts) = date_format.and_then(|format| BrokenDownTime::parse(format, text).ok()) {
        let date = parts.to_date().ok()?;
        let moment = Moment { time: parts.hour().and_then(|_| parts.to_time().ok()), offset: parts.offset() };
        let offset = moment.offset.map(|offset| offset.to_string()).unwrap_or_default();
        return Some((Some(format!("{date} {}{offset}", moment.time.unwrap_or_default())), moment));
    }
    let pieces = Pieces::parse(text).ok().filter(|_| text.as_bytes().get(4) == Some(&b'-'))?;
    Some((None, Moment { time: pieces.time(), offset: pieces.to_numeric_offset() }))
}

/// Passes what can be read in one way only, such as 2024/03/04 or infinity, and leaves it to the server to judge.
fn unclear_date(text: &str, date_format: Option<&str>) -> Result<()> {
    let leading_digits = text.trim().bytes().take_while(u8::is_ascii_digit).count();
    let is_clear = matches!(leading_digits, 4 | 5) || text.trim().trim_start_matches('-') == "infinity";
    match date_format {
        _ if is_clear => Ok(()),
        Some(format) => Err(error!(InvalidDatetimeFormat, "\"{text}\" is not a date of the form {format}")),
        None => Err(error!(InvalidDatetimeFormat, "\"{text}\" is not a date of the form 2024-12-31")
            .with_hint(format!("{DATE_FORMAT_HINT} If the value stands for NULL, pass it to --null."))),
    }
}

/// Whether it is a date in one of the forms that people write, perhaps with a time after it.
pub fn looks_like_date(text: &str) -> bool {
    const FORMS: [&str; 11] = [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d-%m-%Y",
        "%m-%d-%Y",
        "%d.%m.%Y",
        "%Y/%m/%d",
        "%d %b %Y",
        "%d %B %Y",
        "%d-%b-%Y",
        "%b %d, %Y",
        "%B %d, %Y",
    ];
    let is_of_form = |form: &&str| {
        BrokenDownTime::parse_prefix(form, text).is_ok_and(|(parts, length)| {
            // With dots or dashes, a short year is likelier to be part of a version or a code.
            let has_year = parts.year().is_some_and(|year| year >= 1000 || form.ends_with("/%Y") && year < 100);
            let rest = &text.as_bytes()[length..];
            has_year && parts.to_date().is_ok() && (rest.is_empty() || rest[0] == b' ' && rest.contains(&b':'))
        })
    };
    FORMS.iter().any(is_of_form)
}
