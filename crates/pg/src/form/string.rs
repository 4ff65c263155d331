//! Fitting text to the string types that limit its length.

use std::borrow::Cow;

use crate::{CastContext, Modifier, Result, Type, bail};

/// PostgreSQL's NAMEDATALEN, less the terminator.
const NAME_BYTES_MAX: usize = 63;

/// Text as a value of `ty`. Only an explicit cast may cut off anything but spaces from a `varchar(n)` or `char(n)`.
pub(crate) fn fit<'a>(text: &'a str, ty: &Type, context: CastContext) -> Result<Cow<'a, str>> {
    let length = match (ty, ty.modifier()) {
        (Type::Name, _) => return Ok(text[..text.floor_char_boundary(NAME_BYTES_MAX)].into()),
        (Type::Char, _) => return Ok(text[..text.ceil_char_boundary(1)].into()),
        (_, Some(Modifier::Length(length))) => length as usize,
        _ => return Ok(text.into()),
    };
    let is_padded = *ty.base() == Type::Bpchar;
    if text.len() <= length && !is_padded {
        return Ok(text.into());
    }
    match text.char_indices().nth(length) {
        Some((end, _)) if context == CastContext::Explicit || text[end..].bytes().all(|byte| byte == b' ') => {
            Ok(text[..end].into())
        }
        Some(_) => bail!(StringDataRightTruncation, "value too long for type {ty}"),
        None => Ok(match length - text.chars().count() {
            padding @ 1.. if is_padded => (text.to_owned() + &" ".repeat(padding)).into(),
            _ => text.into(),
        }),
    }
}
