//! The regular-expression operators and functions.
//!
//! `syntax` translates a pattern for Rust's engines, and `matcher` makes them choose the match that POSIX would.

mod matcher;
mod syntax;

use std::ops::Range;
use std::rc::Rc;

use matcher::{Match, Regex};
use syntax::Flags;

use super::like::similar_to_regex;
use super::{byte_offset, position_at};
use crate::Type::{Bool, Bpchar, Int4, Text};
use crate::limits::{append, check_length, collect_bounded};
use crate::{Result, Routines, bail};

pub(super) fn register(routines: &mut Routines) {
    for (symbol, letters, negated) in [("~", "", false), ("~*", "i", false), ("!~", "", true), ("!~*", "i", true)] {
        for ty in [Text, Bpchar] {
            routines
                .function(symbol, [ty, Text], Bool)
                .rows(move |text: &str, pattern: &str| like(text, pattern, letters).map(|matches| matches != negated));
        }
    }
    routines.function("regexp_like", [Text, Text, Text], Bool).defaults(&[""]).rows(like);
    routines.function("substring", [Text, Text], Text).rows(substring);
    routines
        .function("substring", [Text, Text, Text], Text)
        .rows(|text: &str, pattern: &str, escape: &str| substring(text, &similar_to_regex(pattern, escape)?));
    routines.function("regexp_match", [Text, Text, Text], Text.array()).defaults(&[""]).rows(
        |text: &str, pattern: &str, flags: &str| {
            single(pattern, flags)?.find(text, 0).map(|found| Some(captured(text, &found?)))
        },
    );
    routines.set_function("regexp_matches", [Text, Text, Text], Text.array()).defaults(&[""]).rows(matches);
    routines.function("regexp_split_to_array", [Text, Text, Text], Text.array()).defaults(&[""]).rows(split);
    routines.set_function("regexp_split_to_table", [Text, Text, Text], Text).defaults(&[""]).rows(split);
    // Phoenix's name.
    routines.alias("regexp_split", "regexp_split_to_array");
    routines.function("regexp_count", [Text, Text, Int4, Text], Int4).defaults(&["1", ""]).rows(count);
    routines
        .function("regexp_instr", [Text, Text, Int4, Int4, Int4, Text, Int4], Int4)
        .defaults(&["1", "1", "0", "", "0"])
        .rows(position);
    routines.function("regexp_substr", [Text, Text, Int4, Int4, Text, Int4], Text).defaults(&["1", "1", "", "0"]).rows(
        |text: &str, pattern: &str, start: i32, occurrence: i32, flags: &str, group: i32| {
            locate(text, pattern, start, occurrence, flags, group).map(|range| Some(text[range?].to_owned()))
        },
    );
    routines
        .function("regexp_replace", [Text, Text, Text, Text], Text)
        .defaults(&[""])
        .rows(|text: &str, pattern: &str, new: &str, flags: &str| replace(text, pattern, new, 1, None, flags));
    routines
        .function("regexp_replace", [Text, Text, Text, Int4], Text)
        .rows(|text: &str, pattern: &str, new: &str, start: i32| replace(text, pattern, new, start, None, ""));
    routines.function("regexp_replace", [Text, Text, Text, Int4, Int4, Text], Text).defaults(&[""]).rows(
        |text: &str, pattern: &str, new: &str, start: i32, occurrence: i32, flags: &str| {
            replace(text, pattern, new, start, Some(at_least(0, occurrence, "n")?), flags)
        },
    );
}

/// The pattern of a function that has no use for the `g` flag.
fn single(pattern: &str, flags: &str) -> Result<Rc<Regex>> {
    let flags = Flags::parse(flags)?;
    if flags.global {
        bail!(InvalidParameterValue, "this function does not support the \"global\" option");
    }
    Regex::get(pattern, flags)
}

fn at_least(least: i32, value: i32, parameter: &str) -> Result<usize> {
    if value < least {
        bail!(InvalidParameterValue, "invalid value for parameter \"{parameter}\": {value}");
    }
    Ok(value as usize)
}

/// The matches from a position on. There are none, not even empty ones, once it is past the end.
fn matches_from(regex: &Regex, text: &str, start: i32) -> Result<impl Iterator<Item = Result<Match>>> {
    let skipped = at_least(1, start, "start")? - 1;
    let is_within = skipped == 0 || text.chars().nth(skipped - 1).is_some();
    Ok(regex.find_all(text, byte_offset(text, skipped)).take_while(move |_| is_within))
}

pub(crate) fn like(text: &str, pattern: &str, flags: &str) -> Result<bool> {
    single(pattern, flags)?.is_match(text)
}

/// The text of each group, or of the whole match if the pattern has none.
fn captured(text: &str, found: &Match) -> Vec<Option<String>> {
    let numbers = found.groups.len().min(1)..=found.groups.len();
    numbers.map(|number| Some(text[found.group(number)?].to_owned())).collect()
}

fn substring(text: &str, pattern: &str) -> Result<Option<String>> {
    let found = single(pattern, "")?.find(text, 0)?;
    Ok(found.and_then(|found| captured(text, &found).swap_remove(0)))
}

fn matches(text: &str, pattern: &str, flags: &str) -> Result<Vec<Vec<Option<String>>>> {
    let flags = Flags::parse(flags)?;
    let regex = Regex::get(pattern, flags)?;
    let found = regex.find_all(text, 0).take(if flags.global { usize::MAX } else { 1 });
    found.enumerate().map(|(count, found)| check_length(count).and(found).map(|found| captured(text, &found))).collect()
}

fn count(text: &str, pattern: &str, start: i32, flags: &str) -> Result<i32> {
    let regex = single(pattern, flags)?;
    matches_from(&regex, text, start)?.try_fold(0, |count, found| found.map(|_| count + 1))
}

/// A group of one match. Where the pattern has no groups, the first is the whole match.
fn locate(
    text: &str,
    pattern: &str,
    start: i32,
    occurrence: i32,
    flags: &str,
    group: i32,
) -> Result<Option<Range<usize>>> {
    let (regex, group) = (single(pattern, flags)?, at_least(0, group, "subexpr")?);
    let found = matches_from(&regex, text, start)?.nth(at_least(1, occurrence, "n")? - 1).transpose()?;
    Ok(found.and_then(|found| found.group(if group == 1 && found.groups.is_empty() { 0 } else { group })))
}

fn position(
    text: &str,
    pattern: &str,
    start: i32,
    occurrence: i32,
    end_option: i32,
    flags: &str,
    group: i32,
) -> Result<i32> {
    if !(0..=1).contains(&end_option) {
        bail!(InvalidParameterValue, "invalid value for parameter \"endoption\": {end_option}");
    }
    let range = locate(text, pattern, start, occurrence, flags, group)?;
    Ok(range.map_or(0, |range| position_at(text, if end_option == 0 { range.start } else { range.end })))
}

/// An empty match does not split at either end of the text, nor straight after another match.
fn split(text: &str, pattern: &str, flags: &str) -> Result<Vec<String>> {
    let regex = single(pattern, flags)?;
    let (mut pieces, mut previous_end) = (Vec::new(), 0);
    for found in regex.find_all(text, 0) {
        let delimiter = found?.whole;
        if delimiter.start < text.len() && delimiter.end > previous_end {
            check_length(pieces.len())?;
            pieces.push(&text[previous_end..delimiter.start]);
            previous_end = delimiter.end;
        }
    }
    collect_bounded(pieces.into_iter().chain([&text[previous_end..]]).map(str::to_owned))
}

/// Replaces one match, counted from 1, or all of them for 0. Without an `occurrence` the `g` flag decides.
fn replace(text: &str, pattern: &str, new: &str, start: i32, occurrence: Option<usize>, flags: &str) -> Result<String> {
    let flags = Flags::parse(flags)?;
    let (skipped, replaced) = match occurrence.unwrap_or(usize::from(!flags.global)) {
        0 => (0, usize::MAX),
        number => (number - 1, 1),
    };
    let regex = Regex::get(pattern, flags)?;
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for found in matches_from(&regex, text, start)?.skip(skipped).take(replaced) {
        let found = found?;
        append(&mut out, &text[copied..found.whole.start])?;
        expand(new, text, &found, &mut out)?;
        copied = found.whole.end;
    }
    append(&mut out, &text[copied..])?;
    Ok(out)
}

/// Writes a replacement, in which `\1` to `\9` are groups, `\&` is the whole match and `\\` is a backslash.
fn expand(mut replacement: &str, text: &str, found: &Match, out: &mut String) -> Result<()> {
    let group = |number| found.group(number).map_or("", |range| &text[range]);
    while let Some((before, rest)) = replacement.split_once('\\') {
        let (piece, length) = match rest.bytes().next() {
            Some(digit @ b'1'..=b'9') => (group(usize::from(digit - b'0')), 1),
            Some(b'&') => (group(0), 1),
            next => ("\\", usize::from(next == Some(b'\\'))),
        };
        append(out, before)?;
        append(out, piece)?;
        replacement = &rest[length..];
    }
    append(out, replacement)
}
