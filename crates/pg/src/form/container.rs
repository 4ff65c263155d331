//! The syntax of arrays and records, in text and in binary. Their elements' own forms are handled elsewhere.

use std::borrow::Cow;

use super::{is_space, trim};
use crate::{Error, Result, Type, bail, error};

/// Calls `element` with the text of each element of `{a,"b c",NULL}`.
pub(super) fn read_array_text(text: &str, mut element: impl FnMut(Option<&str>) -> Result<()>) -> Result<()> {
    let malformed =
        |why: &str| error!(InvalidTextRepresentation, "malformed array literal: \"{text}\"").with_detail(why);
    let mut rest = trim(text);
    let mut declared_length = None;
    if let Some((bounds, after)) = rest.strip_prefix('[').and_then(|bounds| bounds.split_once('=')) {
        if bounds.contains('[') {
            return Err(Error::multidimensional());
        }
        let bounds = trim(bounds).trim_end_matches(']');
        let (lower, upper) = bounds.split_once(':').unwrap_or(("1", bounds));
        if lower != "1" {
            return Err(other_lower_bound());
        }
        declared_length = Some(upper.parse().map_err(|_| malformed("Missing array dimension value."))?);
        rest = trim(after);
    }
    rest = rest
        .strip_prefix('{')
        .ok_or_else(|| malformed("Array value must start with \"{\" or dimension information."))?;
    let mut length = 0usize;
    let mut is_closed = trim(rest) == "}";
    while !is_closed {
        rest = rest.trim_start_matches(is_space);
        if rest.starts_with('{') {
            return Err(Error::multidimensional());
        }
        let (value, after) = split_element(rest).map_err(malformed)?;
        element(value.as_deref())?;
        length += 1;
        rest = match after.trim_start_matches(is_space).split_at_checked(1) {
            Some((",", after)) => after,
            Some(("}", "")) => {
                is_closed = true;
                ""
            }
            Some(("}", _)) => return Err(malformed("Junk after closing right brace.")),
            _ => return Err(malformed("Unexpected array element.")),
        };
    }
    if declared_length.is_some_and(|declared: usize| declared != length) {
        return Err(malformed("Specified array dimensions do not match array contents."));
    }
    Ok(())
}

/// The element at the start of `text` (`None` for NULL), and what follows it.
fn split_element(text: &str) -> Result<(Option<Cow<'_, str>>, &str), &'static str> {
    const CUT_SHORT: &str = "Unexpected end of input.";
    let is_quoted = text.starts_with('"');
    let stops: &[char] = if is_quoted { &['"', '\\'] } else { &['"', '\\', ',', '{', '}'] };
    let mut rest = &text[usize::from(is_quoted)..];
    let mut unescaped = String::new();
    let last_run = loop {
        let (run, after) = rest.split_at(rest.find(stops).ok_or(CUT_SHORT)?);
        let Some(escaped) = after.strip_prefix('\\') else {
            rest = &after[usize::from(is_quoted)..];
            break if is_quoted { run } else { run.trim_end_matches(is_space) };
        };
        let mut characters = escaped.chars();
        unescaped.push_str(run);
        unescaped.push(characters.next().ok_or(CUT_SHORT)?);
        rest = characters.as_str();
    };
    let value = match last_run {
        _ if !unescaped.is_empty() => Some((unescaped + last_run).into()),
        "" if !is_quoted => return Err("Unexpected delimiter."),
        _ if !is_quoted && last_run.eq_ignore_ascii_case("null") => None,
        _ => Some(last_run.into()),
    };
    Ok((value, rest))
}

fn other_lower_bound() -> Error {
    Error::unsupported("an array whose subscripts do not start at 1")
}

/// Calls `element` with the bytes of each element of an array in binary form.
pub(super) fn read_array_binary(
    mut bytes: &[u8],
    element_type: &Type,
    lower_bound: i32,
    mut element: impl FnMut(Option<&[u8]>) -> Result<()>,
) -> Result<()> {
    let damaged = || error!(InvalidBinaryRepresentation, "incorrect binary data format in array");
    let word = |bytes: &mut &[u8]| {
        let (word, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
        *bytes = rest;
        Ok::<_, Error>(i32::from_be_bytes(*word))
    };
    let (dimensions, _has_nulls, oid) = (word(&mut bytes)?, word(&mut bytes)?, word(&mut bytes)?.cast_unsigned());
    if oid != element_type.oid() {
        let (expected, name) = (element_type.oid(), element_type.plain());
        bail!(DatatypeMismatch, "binary data has array element type {oid} instead of expected {expected} ({name})");
    }
    let length = match dimensions {
        0 => 0,
        1 => match (word(&mut bytes)?, word(&mut bytes)?) {
            (length @ 0.., start) if length == 0 || start == lower_bound => length,
            (0.., _) => return Err(other_lower_bound()),
            _ => return Err(damaged()),
        },
        2..=6 => return Err(Error::multidimensional()),
        _ => return Err(damaged()),
    };
    for _ in 0..length {
        match word(&mut bytes)? {
            -1 => element(None)?,
            size => element(Some(bytes.split_off(..size.cast_unsigned() as usize).ok_or_else(damaged)?))?,
        }
    }
    if bytes.is_empty() { Ok(()) } else { Err(damaged()) }
}

/// Quotes the array element that was just written at `start`, if it needs that.
pub(super) fn quote_element(out: &mut Vec<u8>, start: usize) {
    if needs_quotes(&out[start..], b"{}") || out[start..].eq_ignore_ascii_case(b"null") {
        quote(out, start, |_| b'\\');
    }
}

/// Quotes the record field that was just written at `start`, if it needs that.
pub(super) fn quote_field(out: &mut Vec<u8>, start: usize) {
    if needs_quotes(&out[start..], b"()") {
        quote(out, start, |doubled| doubled);
    }
}

fn needs_quotes(text: &[u8], brackets: &[u8; 2]) -> bool {
    text.is_empty()
        || text.iter().any(|byte| b"\"\\,".contains(byte) || brackets.contains(byte) || is_space(char::from(*byte)))
}

fn quote(out: &mut Vec<u8>, start: usize, escape: impl Fn(u8) -> u8) {
    let text = out.split_off(start);
    out.push(b'"');
    for byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(escape(byte));
        }
        out.push(byte);
    }
    out.push(b'"');
}

/// Writes a value after its length, or -1 for NULL, as binary arrays and records hold their parts.
pub(super) fn write_sized(
    is_null: bool,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.extend((-1i32).to_be_bytes());
    if !is_null {
        let start = out.len();
        write(out)?;
        let size =
            i32::try_from(out.len() - start).map_err(|_| error!(ProgramLimitExceeded, "value is too large to send"))?;
        out[start - size_of::<i32>()..start].copy_from_slice(&size.to_be_bytes());
    }
    Ok(())
}
