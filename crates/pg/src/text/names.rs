//! Reading SQL's own spellings out of text: `parse_ident` and `unistr`.

use crate::Type::{Bool, Text};
use crate::form::trim;
use crate::{Result, Routines, bail, error};

pub(super) fn register(routines: &mut Routines) {
    routines
        .function("parse_ident", [Text, Bool], Text.array())
        .named(&["str", "strict"])
        .defaults(&["true"])
        .rows(parse_ident);
    routines.function("unistr", [Text], Text).rows(unistr);
}

/// The parts of a qualified name. Unless it is strict, anything may follow them.
fn parse_ident(text: &str, is_strict: bool) -> Result<Vec<String>> {
    let invalid = || error!(InvalidParameterValue, "string is not a valid identifier: \"{text}\"");
    let (mut parts, mut rest) = (Vec::new(), text);
    loop {
        let (part, after) = split_identifier(trim(rest)).ok_or_else(invalid)?;
        parts.push(part);
        rest = match trim(after).strip_prefix('.') {
            Some(rest) => rest,
            None if is_strict && !after.is_empty() => return Err(invalid()),
            None => return Ok(parts),
        };
    }
}

fn split_identifier(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let starts = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
        let rest = text.strip_prefix(starts)?.trim_start_matches(|c: char| starts(c) || c.is_ascii_digit() || c == '$');
        return Some((text[..text.len() - rest.len()].to_ascii_lowercase(), rest));
    };
    let mut end = quoted.find('"')?;
    while let Some(after_pair) = quoted[end..].strip_prefix("\"\"") {
        end += 2 + after_pair.find('"')?;
    }
    (end > 0).then(|| (quoted[..end].replace("\"\"", "\""), &quoted[end + 1..]))
}

/// Replaces `\XXXX`, `\+XXXXXX`, `\uXXXX` and `\UXXXXXXXX`. It works in UTF-16, since an escape may be half of a pair.
fn unistr(mut text: &str) -> Result<String> {
    let mut units = Vec::with_capacity(text.len());
    while let Some((before, escape)) = text.split_once('\\') {
        units.extend(before.encode_utf16());
        let (code, rest) = match escape.strip_prefix('\\') {
            Some(rest) => ('\\'.into(), rest),
            None => split_code(escape).ok_or_else(|| error!(SyntaxError, "invalid Unicode escape"))?,
        };
        match (u16::try_from(code), char::from_u32(code)) {
            (Ok(unit @ 1..), _) => units.push(unit),
            (Err(_), Some(character)) => units.extend_from_slice(character.encode_utf16(&mut [0; 2])),
            _ => bail!(InvalidParameterValue, "invalid Unicode code point: {code:04X}"),
        }
        text = rest;
    }
    units.extend(text.encode_utf16());
    String::from_utf16(&units).map_err(|_| error!(SyntaxError, "invalid Unicode surrogate pair"))
}

fn split_code(escape: &str) -> Option<(u32, &str)> {
    let (digits, rest) = match escape.split_at_checked(1)? {
        ("u", rest) => rest.split_at_checked(4)?,
        ("+", rest) => rest.split_at_checked(6)?,
        ("U", rest) => rest.split_at_checked(8)?,
        _ => escape.split_at_checked(4)?,
    };
    Some((digits.chars().try_fold(0, |code, digit| Some(code * 16 + digit.to_digit(16)?))?, rest))
}
