//! Functions and operators of text and bytea.
//!
//! Positions count characters from 1. Letters change case by Unicode's one-to-one mappings, whatever the locale.

mod binary;
mod convert;
mod format;
mod hash;
mod like;
mod names;
mod number;
mod quote;
mod regex;
mod strings;
mod template;

pub(crate) use convert::{map_converted, output_column};
pub use quote::{quote_identifier, quote_literal};
pub(crate) use regex::like as regexp_like;
pub(crate) use template::{LetterCase, ordinal_suffix, take_template_text};

use crate::{Result, Routines, bail};

pub(crate) fn register(routines: &mut Routines) {
    binary::register(routines);
    format::register(routines);
    hash::register(routines);
    like::register(routines);
    names::register(routines);
    number::register(routines);
    regex::register(routines);
    strings::register(routines);
}

/// The byte at which character number `characters` (from 0) starts, or the end.
pub(crate) fn byte_offset(text: &str, characters: usize) -> usize {
    let ascii = characters.min(text.len());
    if text.as_bytes()[..ascii].is_ascii() {
        return ascii;
    }
    text.char_indices().nth(characters).map_or(text.len(), |(offset, _)| offset)
}

/// The position, in characters from 1, of the character at a byte.
fn position_at(text: &str, offset: usize) -> i32 {
    text[..offset].chars().count() as i32 + 1
}

/// What `substring(.. FROM start FOR length)` takes, counted from 0. The value's own end may come sooner.
fn substring_range(start: i32, length: Option<i32>) -> Result<std::ops::Range<usize>> {
    let from_zero = |position: i64| (position - 1).max(0) as usize;
    let end = match length {
        Some(..0) => bail!(SubstringError, "negative substring length not allowed"),
        Some(length) => from_zero(i64::from(start) + i64::from(length)),
        None => usize::MAX,
    };
    Ok(from_zero(start.into())..end)
}

/// What `overlay(.. FROM start FOR length)` replaces, counted from 0. A negative length repeats some of the value.
fn overlay_bounds(start: i32, length: i32) -> Result<(usize, usize)> {
    let resume = start.checked_add(length).ok_or_else(|| crate::Error::out_of_range("integer"))?;
    Ok((substring_range(1, Some(start.saturating_sub(1)))?.end, substring_range(resume, None)?.start))
}
