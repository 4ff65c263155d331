//! The text forms of booleans, integers, OIDs, bytea and uuid.

use std::num::{IntErrorKind, ParseIntError};
use std::str::FromStr;

use uuid::Uuid;

use super::{is_space, trim};
use crate::{Error, Reg, Result, Session, Type, bail, error};

/// Any unambiguous start of true, false, yes, no, on or off; or 1 or 0.
pub fn parse_bool(text: &str) -> Result<bool> {
    let word = trim(text);
    let starts = |whole: &str, least: usize| {
        word.len() >= least && whole.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    match () {
        _ if starts("true", 1) || starts("yes", 1) || starts("on", 2) || word == "1" => Ok(true),
        _ if starts("false", 1) || starts("no", 1) || starts("off", 2) || word == "0" => Ok(false),
        _ => Err(Error::invalid_text("boolean", text)),
    }
}

pub(super) fn parse_integer<I: FromStr<Err = ParseIntError>>(text: &str, type_name: &str) -> Result<I> {
    text.parse().or_else(|_| trim(text).parse()).map_err(|error: ParseIntError| match error.kind() {
        IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => out_of_range(text, type_name),
        _ => Error::invalid_text(type_name, text),
    })
}

fn out_of_range(text: &str, type_name: &str) -> Error {
    error!(NumericValueOutOfRange, "value \"{text}\" is out of range for type {type_name}")
}

/// A negative number wraps around, as it does in PostgreSQL.
pub(super) fn parse_oid(text: &str) -> Result<u32> {
    let value: i64 = parse_integer(text, "oid")?;
    u32::try_from(value).or(i32::try_from(value).map(i32::cast_unsigned)).map_err(|_| out_of_range(text, "oid"))
}

pub(super) fn parse_reg(text: &str, kind: Reg, session: &dyn Session) -> Result<u32> {
    match text {
        "-" => Ok(0),
        _ if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) => parse_oid(text),
        _ if kind == Reg::Type => Type::parse(text).map(|ty| ty.oid()).or_else(|_| session.object_oid(kind, text)),
        _ => session.object_oid(kind, text),
    }
}

pub(super) fn reg_name(oid: u32, kind: Reg, session: &dyn Session) -> String {
    match Type::from_oid(oid) {
        _ if oid == 0 => "-".to_owned(),
        Some(ty) if kind == Reg::Type => ty.to_string(),
        _ => session.object_name(kind, oid).unwrap_or_else(|| oid.to_string()),
    }
}

/// Hexadecimal after `\x`, or else text with octal escapes.
pub(super) fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        let mut bytes = Vec::with_capacity(digits.len() / 2);
        for run in digits.split(is_space) {
            if let Some(odd) = run.chars().find(|digit| !digit.is_ascii_hexdigit()) {
                bail!(InvalidParameterValue, "invalid hexadecimal digit: \"{odd}\"");
            }
            let odd_count = |_| error!(InvalidParameterValue, "invalid hexadecimal data: odd number of digits");
            bytes.extend(hex::decode(run).map_err(odd_count)?);
        }
        return Ok(bytes);
    }
    unescape_bytea(text)
}

pub(crate) fn unescape_bytea(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', ..] => {
                ((high - b'0') << 6 | (middle - b'0') << 3 | (low - b'0'), 4)
            }
            [b'\\', ..] => bail!(InvalidTextRepresentation, "invalid input syntax for type bytea"),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

pub(super) fn write_bytea(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|&byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]));
}

/// 32 hexadecimal digits, with an optional hyphen after any four and optional braces around them all.
pub(super) fn parse_uuid(text: &str) -> Result<Uuid> {
    let invalid = || Error::invalid_text("uuid", text);
    let mut rest = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text).as_bytes();
    let mut bytes = [0; 16];
    for (index, pair) in bytes.chunks_mut(2).enumerate() {
        if index > 0 {
            rest = rest.strip_prefix(b"-").unwrap_or(rest);
        }
        hex::decode_to_slice(rest.split_off(..4).ok_or_else(invalid)?, pair).map_err(|_| invalid())?;
    }
    if rest.is_empty() { Ok(Uuid::from_bytes(bytes)) } else { Err(invalid()) }
}
