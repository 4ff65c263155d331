//! Makes a field into text that its column's type will read as the file's author meant it.
//!
//! Invariant: a value is either read exactly or refused.

use std::borrow::Cow;

use bennu_sql::pg::{Result, Type, error};
use serde_json::value::RawValue;

use super::reading::Reading;
use super::source::Values;
use super::times;

/// `None` is NULL.
pub fn convert<'a>(field: &'a str, values: &Values, ty: &Type, reading: &Reading) -> Result<Option<Cow<'a, str>>> {
    let text = match (values, ty.base()) {
        (Values::Json, Type::Json | Type::Jsonb) => return Ok(Some(field.into())),
        (Values::Json, Type::Array(element)) if field.starts_with('[') => {
            return array(field, element, reading).map(|text| Some(text.into()));
        }
        (Values::Json, _) => unquoted(field)?,
        (Values::Written, _) if field.trim().is_empty() && !ty.is_string() => return Ok(None),
        _ => field.into(),
    };
    // A data frame writes its integers so once one of them is missing.
    if let Some(whole) = text.strip_suffix(".0").filter(|whole| ty.base().is_integer() && whole.parse::<i64>().is_ok())
    {
        return Ok(Some(whole.to_owned().into()));
    }
    times::exact(text, ty, reading).map(Some)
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

fn array(json: &str, element: &Type, reading: &Reading) -> Result<String> {
    let items: Vec<Option<&RawValue>> =
        serde_json::from_str(json).map_err(|cause| error!(InvalidTextRepresentation, "{cause}"))?;
    let items = items.into_iter().map(|item| {
        let text = item.map(|item| convert(item.get(), &Values::Json, element, reading)).transpose()?.flatten();
        Ok(text.map_or("NULL".to_owned(), |text| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))))
    });
    Ok(format!("{{{}}}", items.collect::<Result<Vec<_>>>()?.join(",")))
}
