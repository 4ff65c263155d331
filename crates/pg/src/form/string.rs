//! Fitting text to the string types that limit its length.

use crate::text::byte_offset;
use crate::{CastContext, Modifier, Result, Type, bail};

/// PostgreSQL's NAMEDATALEN, less the terminator.
const NAME_BYTES_MAX: usize = 63;

/// Text as a value of `ty`. Only an explicit cast may cut off anything but spaces from a `varchar(n)` or `char(n)`.
///
/// `padded` is room for a value that has to grow, which the caller keeps from row to row.
pub(crate) fn fit<'a>(text: &'a str, ty: &Type, context: CastContext, padded: &'a mut String) -> Result<&'a str> {
    let length = match (ty, ty.modifier()) {
        (Type::Name, _) => return Ok(&text[..text.floor_char_boundary(NAME_BYTES_MAX)]),
        (Type::Char, _) => return Ok(&text[..text.ceil_char_boundary(1)]),
        (_, Some(Modifier::Length(length))) => length as usize,
        _ => return Ok(text),
    };
    let (kept, excess) = text.split_at(byte_offset(text, length));
    if context != CastContext::Explicit && excess.bytes().any(|byte| byte != b' ') {
        bail!(StringDataRightTruncation, "value too long for type {ty}");
    }
    if *ty.base() != Type::Bpchar {
        return Ok(kept);
    }
    kept.clone_into(padded);
    padded.extend(std::iter::repeat_n(' ', length - kept.chars().count()));
    Ok(padded)
}
