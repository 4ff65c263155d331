//! The everyday functions of text: lengths, case, parts, padding, searching and splitting.

use std::collections::HashMap;

use super::{byte_offset, overlay_bounds, position_at, substring_range};
use crate::Type::{Bool, Bpchar, Int4, Int8, Text};
use crate::limits::{check_size, collect_bounded, join};
use crate::{Result, Routines, bail};

pub(super) fn register(routines: &mut Routines) {
    register_measures(routines);
    register_parts(routines);
    register_edits(routines);
    register_searches(routines);
}

fn register_measures(routines: &mut Routines) {
    for name in ["length", "char_length", "character_length"] {
        routines.function(name, [Text], Int4).rows(|text: &str| text.chars().count() as i32);
    }
    for ty in [Text, Bpchar] {
        routines.function("octet_length", [ty], Int4).rows(|text: &str| text.len() as i32);
    }
    routines.function("bit_length", [Text], Int4).rows(|text: &str| super::binary::bit_length(text.as_bytes()));
    routines.function("ascii", [Text], Int4).rows(|text: &str| text.chars().next().map_or(0, |first| first as i32));
    routines.function("chr", [Int4], Text).rows(|code: i32| match char::from_u32(code as u32) {
        _ if code < 0 => bail!(InvalidParameterValue, "character number must be positive"),
        Some('\0') => bail!(ProgramLimitExceeded, "null character not permitted"),
        Some(character) => Result::<_>::Ok(character.to_string()),
        None => bail!(ProgramLimitExceeded, "requested character not valid for encoding: {code}"),
    });
    routines.function("to_hex", [Int4], Text).rows(|value: i32| format!("{value:x}"));
    routines.function("to_hex", [Int8], Text).rows(|value: i64| format!("{value:x}"));
}

fn register_parts(routines: &mut Routines) {
    for name in ["substr", "substring"] {
        routines.function(name, [Text, Int4], Text).rows(|text: &str, start: i32| substring(text, start, None));
        routines
            .function(name, [Text, Int4, Int4], Text)
            .rows(|text: &str, start: i32, length: i32| substring(text, start, Some(length)));
    }
    routines.function("left", [Text, Int4], Text).rows(|text: &str, count: i32| {
        let end = if count < 0 { offset_from_end(text, count) } else { byte_offset(text, count as usize) };
        text[..end].to_owned()
    });
    routines.function("right", [Text, Int4], Text).rows(|text: &str, count: i32| {
        let start =
            if count < 0 { byte_offset(text, count.unsigned_abs() as usize) } else { offset_from_end(text, count) };
        text[start..].to_owned()
    });
    routines
        .function("btrim", [Text, Text], Text)
        .defaults(&[" "])
        .rows(|text: &str, set: &str| text.trim_matches(|c| set.contains(c)).to_owned());
    routines
        .function("ltrim", [Text, Text], Text)
        .defaults(&[" "])
        .rows(|text: &str, set: &str| text.trim_start_matches(|c| set.contains(c)).to_owned());
    routines
        .function("rtrim", [Text, Text], Text)
        .defaults(&[" "])
        .rows(|text: &str, set: &str| text.trim_end_matches(|c| set.contains(c)).to_owned());
    routines.function("split_part", [Text, Text, Int4], Text).rows(split_part);
    routines
        .function("string_to_array", [Text, Text], Text.array())
        .rows(|text: &str, delimiter: Option<&str>| split(text, delimiter, None));
    routines.function("string_to_array", [Text, Text, Text], Text.array()).rows(split);
    routines
        .set_function("string_to_table", [Text, Text], Text)
        .rows(|text: &str, delimiter: Option<&str>| split(text, delimiter, None));
    routines.set_function("string_to_table", [Text, Text, Text], Text).rows(split);
}

fn register_edits(routines: &mut Routines) {
    routines
        .function("lower", [Text], Text)
        .rows(|text: &str| if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().map(lower).collect() });
    routines
        .function("upper", [Text], Text)
        .rows(|text: &str| if text.is_ascii() { text.to_ascii_uppercase() } else { text.chars().map(upper).collect() });
    routines.function("initcap", [Text], Text).rows(|text: &str| {
        let in_word = [false].into_iter().chain(text.chars().map(char::is_alphanumeric));
        text.chars().zip(in_word).map(|(c, in_word)| if in_word { lower(c) } else { upper(c) }).collect::<String>()
    });
    routines.function("reverse", [Text], Text).rows(|text: &str| text.chars().rev().collect::<String>());
    routines.function("repeat", [Text, Int4], Text).rows(|text: &str, count: i32| {
        let count = count.max(0) as usize;
        check_size(text.len().saturating_mul(count)).map(|()| text.repeat(count))
    });
    routines
        .function("lpad", [Text, Int4, Text], Text)
        .defaults(&[" "])
        .rows(|text: &str, length: i32, fill: &str| pad(text, length, fill).map(|(kept, padding)| padding + kept));
    routines.function("rpad", [Text, Int4, Text], Text).defaults(&[" "]).rows(|text: &str, length: i32, fill: &str| {
        pad(text, length, fill).map(|(kept, padding)| [kept, &padding].concat())
    });
    routines.function("replace", [Text, Text, Text], Text).rows(|text: &str, from: &str, to: &str| {
        if from.is_empty() { Ok(text.to_owned()) } else { join(text.split(from), to) }
    });
    routines.function("translate", [Text, Text, Text], Text).rows(translate);
    routines.function("overlay", [Text, Text, Int4, Int4], Text).rows(overlay);
    routines
        .function("overlay", [Text, Text, Int4], Text)
        .rows(|text: &str, new: &str, start: i32| overlay(text, new, start, new.chars().count() as i32));
}

fn register_searches(routines: &mut Routines) {
    // INSTR is Phoenix's name.
    for name in ["position", "strpos", "instr"] {
        routines
            .function(name, [Text, Text], Int4)
            .rows(|text: &str, wanted: &str| text.find(wanted).map_or(0, |offset| position_at(text, offset)));
    }
    for name in ["starts_with", "^@"] {
        routines.function(name, [Text, Text], Bool).rows(|text: &str, prefix: &str| text.starts_with(prefix));
    }
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

/// A letter such as ß, whose upper case is several letters, stays as it is.
fn upper(letter: char) -> char {
    let mut mapped = letter.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(letter) } else { letter }
}

fn substring(text: &str, start: i32, length: Option<i32>) -> Result<String> {
    let range = substring_range(start, length)?;
    let rest = &text[byte_offset(text, range.start)..];
    Ok(rest[..byte_offset(rest, range.len())].to_owned())
}

/// The byte at which the last so many characters start. The count's sign is ignored.
fn offset_from_end(text: &str, count: i32) -> usize {
    text.char_indices().rev().take(count.unsigned_abs() as usize).last().map_or(text.len(), |(offset, _)| offset)
}

/// As much of the text as fits in `length` characters, and the padding that fills the rest.
fn pad<'a>(text: &'a str, length: i32, fill: &str) -> Result<(&'a str, String)> {
    let length = length.max(0) as usize;
    let kept = &text[..byte_offset(text, length)];
    let (missing, fill_length) = (length - kept.chars().count(), fill.chars().count().max(1));
    check_size(kept.len() + fill.len().saturating_mul(missing / fill_length))?;
    Ok((kept, fill.repeat(missing / fill_length) + &fill[..byte_offset(fill, missing % fill_length)]))
}

fn overlay(text: &str, new: &str, start: i32, length: i32) -> Result<String> {
    let (end, resume) = overlay_bounds(start, length)?;
    join([&text[..byte_offset(text, end)], new, &text[byte_offset(text, resume)..]], "")
}

fn translate(text: &str, from: &str, to: &str) -> String {
    let mut mapping = HashMap::new();
    let mut replacements = to.chars();
    for character in from.chars() {
        mapping.entry(character).or_insert(replacements.next());
    }
    text.chars().filter_map(|character| mapping.get(&character).copied().unwrap_or(Some(character))).collect()
}

fn split_part(text: &str, delimiter: &str, position: i32) -> Result<String> {
    let skipped = (position.unsigned_abs() as usize).wrapping_sub(1);
    let part = match position {
        0 => bail!(InvalidParameterValue, "field position must not be zero"),
        _ if delimiter.is_empty() => (skipped == 0).then_some(text),
        1.. => text.split(delimiter).nth(skipped),
        // Delimiters that overlap are always found from the left.
        _ => text.split(delimiter).count().checked_sub(skipped + 1).and_then(|index| text.split(delimiter).nth(index)),
    };
    Ok(part.unwrap_or("").to_owned())
}

/// A NULL delimiter splits into characters, and an empty one not at all.
fn split(text: &str, delimiter: Option<&str>, null: Option<&str>) -> Result<Vec<Option<String>>> {
    let element = |piece: &str| (Some(piece) != null).then(|| piece.to_owned());
    match delimiter {
        _ if text.is_empty() => Ok(Vec::new()),
        None => collect_bounded(text.split_inclusive(|_| true).map(element)),
        Some("") => Ok(vec![element(text)]),
        Some(delimiter) => collect_bounded(text.split(delimiter).map(element)),
    }
}
