//! Making text of values of any type: `||`, `concat`, `format` and the `quote_` functions.

use std::borrow::Cow;

use super::{map_converted, output_column, quote_identifier, quote_literal};
use crate::Type::{Any, AnyElement, AnyNonArray, Text};
use crate::limits::{append, check_size, join};
use crate::{CastContext, Error, Result, Routines, Typed, Typing, bail, error};

pub(super) fn register(routines: &mut Routines) {
    routines
        .function("||", [Text, Text], Text)
        .rows(|left: &str, right: &str| check_size(left.len() + right.len()).map(|()| [left, right].concat()));
    for operands in [[Text, AnyNonArray], [AnyNonArray, Text]] {
        routines.function("||", operands, Text).rewrite(|typing, operands, _| call_on_text(typing, "||", operands));
    }
    routines
        .function("concat", [Any], Text)
        .variadic()
        .stable()
        .columns(|call| map_converted(call, output_column, |texts| join(texts.iter().flatten(), "")));
    routines.function("concat_ws", [Text, Any], Text).variadic().stable().columns(|call| {
        map_converted(call, output_column, |texts| {
            texts[0].map(|separator| join(texts[1..].iter().flatten(), separator))
        })
    });
    routines.function("format", [Text], Text).rows(|template: &str| format(template, &[]));
    routines.function("format", [Text, Any], Text).variadic().stable().columns(|call| {
        map_converted(call, output_column, |texts| texts[0].map(|template| format(template, &texts[1..])))
    });

    routines.function("quote_ident", [Text], Text).rows(|name: &str| quote_identifier(name).into_owned());
    routines.function("quote_literal", [Text], Text).rows(quote_literal);
    routines.function("quote_nullable", [Text], Text).rows(quote_nullable);
    for name in ["quote_literal", "quote_nullable"] {
        routines.function(name, [AnyElement], Text).rewrite(move |typing, value, _| call_on_text(typing, name, value));
    }
}

fn call_on_text(typing: &mut Typing, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
    let texts = arguments.into_iter().map(|argument| typing.cast(argument, &Text, CastContext::Explicit));
    let texts = texts.collect::<Result<_>>()?;
    typing.function(name, texts)
}

fn quote_nullable(text: Option<&str>) -> String {
    text.map_or_else(|| "NULL".to_owned(), quote_literal)
}

/// Fills in each `%[position$][-][width]type`, where the width may be `*` or `*position$`.
fn format(mut template: &str, values: &[Option<&str>]) -> Result<String> {
    let mut out = String::new();
    let mut next = 0;
    let mut take_value = |position: Option<usize>| {
        next = position.unwrap_or(next + 1);
        values.get(next - 1).copied().ok_or_else(|| error!(InvalidParameterValue, "too few arguments for format()"))
    };
    while let Some((before, mut rest)) = template.split_once('%') {
        append(&mut out, before)?;
        if let Some(after) = rest.strip_prefix('%') {
            out.push('%');
            template = after;
            continue;
        }
        let position = take_position(&mut rest)?;
        let flagged_left = rest.starts_with('-');
        rest = rest.trim_start_matches('-');
        let width = match rest.strip_prefix('*') {
            Some(after) => {
                rest = after;
                let width = take_value(take_position(&mut rest)?)?.unwrap_or("0");
                width.trim().parse().map_err(|_| Error::invalid_text("integer", width))?
            }
            None => take_number(&mut rest)?.unwrap_or(0),
        };
        let text: Cow<str> = match rest.chars().next() {
            Some('s') => take_value(position)?.unwrap_or("").into(),
            Some('L') => quote_nullable(take_value(position)?).into(),
            Some('I') => match take_value(position)? {
                Some(name) => quote_identifier(name),
                None => bail!(NullValueNotAllowed, "null values cannot be formatted as an SQL identifier"),
            },
            Some(other) => return Err(bad_specifier(format!("unrecognized format() type specifier \"{other}\""))),
            None => return Err(bad_specifier("unterminated format() type specifier".to_owned())),
        };
        let padding = (width.unsigned_abs() as usize).saturating_sub(text.chars().count());
        check_size(out.len() + text.len() + padding)?;
        let padding = " ".repeat(padding);
        out.extend(if flagged_left || width < 0 { [&*text, &padding] } else { [&padding, &*text] });
        template = &rest[1..];
    }
    append(&mut out, template)?;
    Ok(out)
}

fn bad_specifier(message: String) -> Error {
    error!(InvalidParameterValue, "{message}").with_hint("For a single \"%\" use \"%%\".")
}

fn take_number(text: &mut &str) -> Result<Option<i32>> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    *text = rest;
    let parse = || digits.parse().map_err(|_| error!(NumericValueOutOfRange, "number is out of range"));
    (!digits.is_empty()).then(parse).transpose()
}

/// Takes `n$`, and leaves a number with no dollar sign, which is a width.
fn take_position(text: &mut &str) -> Result<Option<usize>> {
    let mut rest = *text;
    let Some((position, after)) = take_number(&mut rest)?.zip(rest.strip_prefix('$')) else { return Ok(None) };
    if position == 0 {
        bail!(InvalidParameterValue, "format specifies argument 0, but arguments are numbered from 1");
    }
    *text = after;
    Ok(Some(position as usize))
}
