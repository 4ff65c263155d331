//! LIKE, ILIKE and SIMILAR TO.
//!
//! LIKE becomes DataFusion's own operator, whose escape is always the backslash; `ESCAPE` rewrites the pattern to suit.
//! A constant or a parameter is rewritten before the plan runs, so scans see a literal pattern and can use its prefix.

use datafusion::logical_expr::{Expr, Like};

use crate::Type::{Bool, Bpchar, Bytea, Text};
use crate::{Result, Routines, Typed, Typing, bail, error};

pub(super) fn register(routines: &mut Routines) {
    for (symbol, negated, ignore_case) in
        [("~~", false, false), ("!~~", true, false), ("~~*", false, true), ("!~~*", true, true)]
    {
        let like = move |typing: &mut Typing, value: Typed, pattern: Typed| {
            let pattern = typing.kernel("like_pattern", vec![pattern], Text, |call| call.map(checked_pattern));
            Ok(Typed::new(
                Expr::Like(Like::new(negated, value.expr.into(), pattern.expr.into(), None, ignore_case)),
                Bool,
            ))
        };
        // char(n) has its own overload, so that its padding is not trimmed.
        for ty in [Text, Bpchar] {
            routines
                .function(symbol, [ty, Text], Bool)
                .rewrite(move |typing, operands, _| like(typing, operands[0].clone(), operands[1].clone()));
        }
        if !ignore_case {
            routines.function(symbol, [Bytea, Bytea], Bool).rewrite(move |typing, operands, _| {
                let [value, pattern] = [0, 1].map(|index| one_character_per_byte(typing, operands[index].clone()));
                like(typing, value, pattern)
            });
        }
    }
    routines.function("like_escape", [Text, Text], Text).rewrite(|typing, arguments, _| {
        Ok(typing.kernel("like_escape", arguments, Text, |call| call.map(with_backslash_escapes)))
    });
    routines.function("similar_to_escape", [Text, Text], Text).defaults(&["\\"]).rows(similar_to_regex);
}

fn one_character_per_byte(typing: &Typing, bytes: Typed) -> Typed {
    typing.kernel("latin1", vec![bytes], Text, |call| call.map(super::binary::from_latin1))
}

fn checked_pattern(pattern: &str) -> Result<String> {
    if pattern.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1 {
        bail!(InvalidEscapeSequence, "LIKE pattern must not end with escape character");
    }
    Ok(pattern.to_owned())
}

fn escape_character(escape: &str) -> Result<Option<char>> {
    if escape.chars().nth(1).is_some() {
        return Err(error!(InvalidEscapeSequence, "invalid escape string")
            .with_hint("Escape string must be empty or one character."));
    }
    Ok(escape.chars().next())
}

fn with_backslash_escapes(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    let mut out = String::with_capacity(pattern.len());
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => out.extend(['\\'].into_iter().chain(characters.next())),
            '\\' => out.push_str("\\\\"),
            _ => out.push(character),
        }
    }
    Ok(out)
}

/// The regular expression that matches what a SIMILAR TO pattern does. The part between two escaped double quotes is
/// its only capturing group, and what comes before that part matches as little as it can.
pub(super) fn similar_to_regex(pattern: &str, escape: &str) -> Result<String> {
    let escape = escape_character(escape)?;
    let mut out = String::from("^(?:");
    let mut wildcard_ends = Vec::new();
    let (mut quotes, mut in_brackets) = (0, false);
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => match characters.next() {
                Some('"') if !in_brackets => {
                    quotes += 1;
                    match quotes {
                        1 => out = made_lazy(&out, &wildcard_ends) + ")(",
                        2 => out.push_str(")(?:"),
                        _ => bail!(
                            InvalidUseOfEscapeCharacter,
                            "SQL regular expression may not contain more than two escape-double-quote separators"
                        ),
                    }
                }
                escaped => out.extend(escaped.into_iter().flat_map(|escaped| ['\\', escaped])),
            },
            '\\' => out.push_str("\\\\"),
            _ if in_brackets || character == '[' => {
                in_brackets = character != ']' || out.ends_with(':');
                out.push(character);
            }
            '%' => {
                out.push_str(".*");
                wildcard_ends.push(out.len());
            }
            '_' => out.push('.'),
            '(' => out.push_str("(?:"),
            '.' | '^' | '$' => out.extend(['\\', character]),
            _ => out.push(character),
        }
    }
    Ok(out + ")$")
}

fn made_lazy(regex: &str, quantifier_ends: &[usize]) -> String {
    let starts = [0].iter().chain(quantifier_ends);
    let ends = quantifier_ends.iter().copied().chain([regex.len()]);
    starts.zip(ends).map(|(start, end)| &regex[*start..end]).collect::<Vec<_>>().join("?")
}
