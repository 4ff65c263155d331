//! Makes a field into text that its column's type will read as the file's author meant it.
//!
//! SQL's own input is too forgiving for a file: it takes 03/04/2024 as March, and drops an offset or a time of day that
//! the type has no room for. Invariant: a value is either read exactly or refused.

use std::borrow::Cow;

use bennu_sql::pg::{Result, Type, error};
use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use serde_json::value::RawValue;

use super::source::Values;

/// What a date or time says beyond its day.
#[derive(Clone, Copy)]
pub struct Moment {
    pub time: Option<Time>,
    pub offset: Option<Offset>,
}

/// `None` is NULL.
pub fn convert<'a>(
    field: &'a str,
    values: &Values,
    ty: &Type,
    date_format: Option<&str>,
) -> Result<Option<Cow<'a, str>>> {
    let text = match (values, ty.base()) {
        (Values::Json, Type::Json | Type::Jsonb) => return Ok(Some(field.into())),
        (Values::Json, Type::Array(element)) if field.starts_with('[') => {
            return array(field, element, date_format).map(|text| Some(text.into()));
        }
        (Values::Json, _) => unquoted(field)?,
        (Values::Written, _) if field.trim().is_empty() && !ty.is_string() => return Ok(None),
        _ => field.into(),
    };
    if !matches!(ty.base(), Type::Date | Type::Timestamp | Type::Timestamptz) {
        return Ok(Some(text));
    }
    let Some((iso, moment)) = read_moment(text.trim(), date_format) else {
        return unclear_date(&text, date_format).map(|()| Some(text));
    };
    let lost = match ty.base() {
        Type::Date if moment.time.is_some_and(|time| time != Time::midnight()) => ("time of day", "timestamp"),
        Type::Timestamp if moment.offset.is_some_and(|offset| !offset.is_zero()) => ("offset", "timestamptz"),
        _ => return Ok(Some(iso.map_or(text, Cow::Owned))),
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
        None => Err(error!(InvalidDatetimeFormat, "\"{text}\" is not a date of the form 2024-12-31").with_hint(
            "Say how dates are written, as in --date-format '%d/%m/%Y' or --date-format '%m/%d/%Y %H:%M'. If the \
             value stands for NULL, pass it to --null.",
        )),
    }
}

/// A JSON string's contents, or any other JSON as it is written.
pub fn unquoted(json: &str) -> Result<Cow<'_, str>> {
    if !json.starts_with('"') {
        return Ok(json.into());
    }
    let text: String = serde_json::from_str(json).map_err(|cause| error!(InvalidTextRepresentation, "{cause}"))?;
    bennu_sql::pg::utf8(text.as_bytes())?;
    Ok(text.into())
}

fn array(json: &str, element: &Type, date_format: Option<&str>) -> Result<String> {
    let items: Vec<Option<&RawValue>> =
        serde_json::from_str(json).map_err(|cause| error!(InvalidTextRepresentation, "{cause}"))?;
    let items = items.into_iter().map(|item| {
        let text = item.map(|item| convert(item.get(), &Values::Json, element, date_format)).transpose()?.flatten();
        Ok(text.map_or("NULL".to_owned(), |text| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))))
    });
    Ok(format!("{{{}}}", items.collect::<Result<Vec<_>>>()?.join(",")))
}
