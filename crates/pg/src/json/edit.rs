//! Making one JSON value from another: joining, setting, deleting, stripping and indenting.
//!
//! Only the containers along a path are taken apart. Everything beside it is copied as text, and stays normalised.

use std::borrow::Cow;

use recursive::recursive;

use super::Texts;
use super::document::{Document, Kind, Tokens, write_string};
use super::tree::sort_members;
use crate::Type::{Bool, Int4, Json, Jsonb, Text};
use crate::limits::{append, check_size, join};
use crate::{Result, Routines, bail, error};

pub(super) fn register(routines: &mut Routines) {
    routines.function("||", [Jsonb, Jsonb], Jsonb).rows(concatenate);
    routines.function("-", [Jsonb, Text], Jsonb).rows(|text: &str, key: &str| delete_keys(text, vec![Some(key)]));
    routines.function("-", [Jsonb, Text.array()], Jsonb).rows(delete_keys);
    routines.function("-", [Jsonb, Int4], Jsonb).rows(|text: &str, index: i32| match Document::new(text).kind() {
        Kind::Object => bail!(InvalidParameterValue, "cannot delete from object using integer index"),
        _ => edit(text, &[Some(&index.to_string())], Edit::Delete),
    });
    routines
        .function("#-", [Jsonb, Text.array()], Jsonb)
        .rows(|text: &str, path: Texts| edit(text, &path, Edit::Delete));
    routines
        .function("jsonb_set", [Jsonb, Text.array(), Jsonb, Bool], Jsonb)
        .named(&["jsonb_in", "path", "replacement", "create_if_missing"])
        .defaults(&["true"])
        .rows(|text: &str, path: Texts, value: &str, create: bool| edit(text, &path, Edit::Set { value, create }));
    routines
        .function("jsonb_set_lax", [Jsonb, Text.array(), Jsonb, Bool, Text], Jsonb)
        .named(&["jsonb_in", "path", "replacement", "create_if_missing", "null_value_treatment"])
        .defaults(&["true", "use_json_null"])
        .rows(set_lax);
    routines
        .function("jsonb_insert", [Jsonb, Text.array(), Jsonb, Bool], Jsonb)
        .named(&["jsonb_in", "path", "replacement", "insert_after"])
        .defaults(&["false"])
        .rows(|text: &str, path: Texts, value: &str, after: bool| edit(text, &path, Edit::Insert { value, after }));
    routines.function("json_strip_nulls", [Json], Json).rows(|text: &str| reformat(text, Layout::Compact, true));
    routines.function("jsonb_strip_nulls", [Jsonb], Jsonb).rows(|text: &str| reformat(text, Layout::Normal, true));
    routines.function("jsonb_pretty", [Jsonb], Text).rows(|text: &str| reformat(text, Layout::Indented, false));
}

type Members<'a> = Vec<(Cow<'a, str>, Cow<'a, str>)>;

fn members(object: Document<'_>) -> Result<Members<'_>> {
    object.members().map(|(key, value)| Ok((key.unquoted()?, value.0.into()))).collect()
}

fn write_object(mut members: Members) -> Result<String> {
    sort_members(&mut members);
    let mut out = String::from("{");
    for (key, value) in members {
        out.push_str(if out.len() > 1 { ", " } else { "" });
        write_string(&key, &mut out);
        out.push_str(": ");
        append(&mut out, &value)?;
    }
    Ok(out + "}")
}

fn write_array(elements: impl IntoIterator<Item = impl AsRef<str>>) -> Result<String> {
    Ok(format!("[{}]", join(elements, ", ")?))
}

/// Two objects merge. Anything else joins as arrays, a value that is not one standing for an array of itself.
fn concatenate(left: &str, right: &str) -> Result<String> {
    let operands = [left, right].map(Document::new);
    if operands.iter().all(|operand| operand.kind() == Kind::Object) {
        return write_object([members(operands[0])?, members(operands[1])?].concat());
    }
    let elements = operands.into_iter().flat_map(Document::elements_or_self);
    write_array(elements.map(|element| element.0))
}

fn delete_keys(text: &str, keys: Texts) -> Result<String> {
    let value = Document::new(text);
    match value.kind() {
        Kind::Object => {
            write_object(members(value)?.into_iter().filter(|(key, _)| !keys.contains(&Some(key))).collect())
        }
        Kind::Array => {
            let kept = value.elements().filter(|element| !keys.iter().flatten().any(|key| element.is_string(key)));
            write_array(kept.map(|element| element.0))
        }
        _ => bail!(InvalidParameterValue, "cannot delete from scalar"),
    }
}

#[derive(Clone, Copy)]
enum Edit<'a> {
    Delete,
    Set { value: &'a str, create: bool },
    Insert { value: &'a str, after: bool },
}

fn set_lax(text: &str, path: Texts, value: Option<&str>, create: bool, treatment: Option<&str>) -> Result<String> {
    match (value, treatment) {
        (Some(value), Some(_)) => edit(text, &path, Edit::Set { value, create }),
        (None, Some("use_json_null")) => edit(text, &path, Edit::Set { value: "null", create }),
        (None, Some("delete_key")) => edit(text, &path, Edit::Delete),
        (None, Some("return_target")) => Ok(text.to_owned()),
        (None, Some("raise_exception")) => bail!(NullValueNotAllowed, "JSON value must not be null"),
        _ => bail!(
            InvalidParameterValue,
            "null_value_treatment must be \"delete_key\", \"return_target\", \"use_json_null\", or \"raise_exception\""
        ),
    }
}

fn edit(text: &str, path: &[Option<&str>], edit: Edit) -> Result<String> {
    let value = Document::new(text);
    if value.kind().is_scalar() {
        bail!(
            InvalidParameterValue,
            "cannot {} scalar",
            if matches!(edit, Edit::Delete) { "delete from" } else { "set path in" }
        );
    }
    if matches!(text, "[]" | "{}") && matches!(edit, Edit::Delete | Edit::Set { create: false, .. }) {
        return Ok(text.to_owned());
    }
    edit_at(value, path, 0, edit)
}

/// A path that leads nowhere changes nothing: only its last step may create.
#[recursive]
fn edit_at(value: Document, path: &[Option<&str>], level: usize, edit: Edit) -> Result<String> {
    let step = match path.get(level) {
        Some(None) => bail!(NullValueNotAllowed, "path element at position {} is null", level + 1),
        Some(Some(step)) if !value.kind().is_scalar() => *step,
        _ => return Ok(value.0.to_owned()),
    };
    let is_object = value.kind() == Kind::Object;
    let (mut children, place) = if is_object {
        let members = members(value)?;
        let place = members.iter().position(|(key, _)| key == step).ok_or(0);
        (members, place)
    } else {
        let not_integer = |_| {
            error!(InvalidTextRepresentation, "path element at position {} is not an integer: \"{step}\"", level + 1)
        };
        let index = i64::from(step.trim_start().parse::<i32>().map_err(not_integer)?);
        let elements: Members = value.elements().map(|element| ("".into(), element.0.into())).collect();
        let length = elements.len() as i64;
        let index = if index < 0 { index + length } else { index };
        (elements, if (0..length).contains(&index) { Ok(index as usize) } else { Err(index.clamp(0, length) as usize) })
    };
    let is_last = level + 1 == path.len();
    match (place, edit) {
        (Ok(index), _) if !is_last => {
            children[index].1 = edit_at(Document(&children[index].1), path, level + 1, edit)?.into()
        }
        (Ok(index), Edit::Delete) => drop(children.remove(index)),
        (Ok(index), Edit::Set { value, .. }) => children[index].1 = value.into(),
        (Ok(_), Edit::Insert { .. }) if is_object => {
            return Err(error!(InvalidParameterValue, "cannot replace existing key")
                .with_hint("Try using the function jsonb_set to replace key value."));
        }
        (Ok(index), Edit::Insert { value, after }) => {
            children.insert(index + usize::from(after), (step.into(), value.into()))
        }
        (Err(index), Edit::Set { value, create: true } | Edit::Insert { value, .. }) if is_last => {
            children.insert(index, (step.into(), value.into()));
        }
        (Err(_), _) => {}
    }
    if is_object { write_object(children) } else { write_array(children.into_iter().map(|(_, element)| element)) }
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Compact,
    Normal,
    Indented,
}

/// Writes the same tokens with other spacing, leaving out members whose value is null if asked to.
fn reformat(text: &str, layout: Layout, strip_nulls: bool) -> Result<String> {
    let (comma, colon) = match layout {
        Layout::Compact => (",", ":"),
        Layout::Normal => (", ", ": "),
        Layout::Indented => (",", ": "),
    };
    let mut out = String::with_capacity(text.len());
    let mut open: Vec<&str> = Vec::new();
    let mut tokens = Tokens(text);
    while let Some(mut token) = tokens.next() {
        let closes = matches!(token, "]" | "}");
        let mut key = None;
        if closes {
            open.pop();
        } else if open.last() == Some(&"{") {
            key = Some(token);
            token = tokens.next().unwrap_or("null");
            if strip_nulls && token == "null" {
                continue;
            }
        }
        if !closes && !out.is_empty() && !out.ends_with(['[', '{']) {
            out.push_str(comma);
        }
        if layout == Layout::Indented && !out.is_empty() {
            check_size(out.len())?;
            out.push('\n');
            out.extend(open.iter().map(|_| "    "));
        }
        out.extend(key.into_iter().flat_map(|key| [key, colon]).chain([token]));
        open.extend(matches!(token, "[" | "{").then_some(token));
    }
    Ok(out)
}
