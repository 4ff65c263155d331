//! The functions of bytea: parts, bits, digests, and conversions to and from text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::{overlay_bounds, substring_range};
use crate::Type::{Bytea, Int4, Int8, Name, Text};
use crate::limits::check_size;
use crate::{Error, Result, Routines, bail, error, utf8};

/// MIME's line length, at which PostgreSQL breaks base64.
const BASE64_LINE_BYTES: usize = 76 / 4 * 3;

pub(super) fn register(routines: &mut Routines) {
    register_parts(routines);
    register_bits(routines);
    routines.function("md5", [Text], Text).rows(|text: &str| hex::encode(Md5::digest(text)));
    routines.function("md5", [Bytea], Text).rows(|bytes: &[u8]| hex::encode(Md5::digest(bytes)));
    routines.function("sha224", [Bytea], Bytea).rows(|bytes: &[u8]| Sha224::digest(bytes).to_vec());
    routines.function("sha256", [Bytea], Bytea).rows(|bytes: &[u8]| Sha256::digest(bytes).to_vec());
    routines.function("sha384", [Bytea], Bytea).rows(|bytes: &[u8]| Sha384::digest(bytes).to_vec());
    routines.function("sha512", [Bytea], Bytea).rows(|bytes: &[u8]| Sha512::digest(bytes).to_vec());
    routines.function("encode", [Bytea, Text], Text).rows(encode);
    routines.function("decode", [Text, Text], Bytea).rows(decode);
    routines.function("convert_from", [Bytea, Name], Text).rows(convert_from);
    routines.function("convert_to", [Text, Name], Bytea).rows(convert_to);
    routines
        .function("convert", [Bytea, Name, Name], Bytea)
        .rows(|bytes: &[u8], from: &str, to: &str| convert_to(&convert_from(bytes, from)?, to));
}

fn register_parts(routines: &mut Routines) {
    for name in ["length", "octet_length"] {
        routines.function(name, [Bytea], Int4).rows(|bytes: &[u8]| bytes.len() as i32);
    }
    routines.function("||", [Bytea, Bytea], Bytea).rows(|left: &[u8], right: &[u8]| concatenate(&[left, right]));
    for name in ["substr", "substring"] {
        routines.function(name, [Bytea, Int4], Bytea).rows(|bytes: &[u8], start: i32| substring(bytes, start, None));
        routines
            .function(name, [Bytea, Int4, Int4], Bytea)
            .rows(|bytes: &[u8], start: i32, length: i32| substring(bytes, start, Some(length)));
    }
    routines
        .function("position", [Bytea, Bytea], Int4)
        .rows(|bytes: &[u8], wanted: &[u8]| memchr::memmem::find(bytes, wanted).map_or(0, |offset| offset as i32 + 1));
    routines.function("overlay", [Bytea, Bytea, Int4, Int4], Bytea).rows(overlay);
    routines
        .function("overlay", [Bytea, Bytea, Int4], Bytea)
        .rows(|bytes: &[u8], new: &[u8], start: i32| overlay(bytes, new, start, new.len() as i32));
    for (name, leading, trailing) in [("btrim", true, true), ("ltrim", true, false), ("rtrim", false, true)] {
        routines.function(name, [Bytea, Bytea], Bytea).rows(move |bytes: &[u8], set: &[u8]| {
            let rest = &bytes[bytes.iter().take_while(|byte| leading && set.contains(byte)).count()..];
            rest[..rest.len() - rest.iter().rev().take_while(|byte| trailing && set.contains(byte)).count()].to_vec()
        });
    }
}

fn register_bits(routines: &mut Routines) {
    routines.function("bit_length", [Bytea], Int4).rows(bit_length);
    routines
        .function("bit_count", [Bytea], Int8)
        .rows(|bytes: &[u8]| bytes.iter().map(|byte| i64::from(byte.count_ones())).sum::<i64>());
    routines
        .function("get_byte", [Bytea, Int4], Int4)
        .rows(|bytes: &[u8], index: i32| checked_index(index.into(), bytes.len()).map(|index| i32::from(bytes[index])));
    routines.function("get_bit", [Bytea, Int8], Int4).rows(|bytes: &[u8], bit: i64| {
        checked_index(bit, bytes.len() * 8).map(|bit| i32::from(bytes[bit / 8] >> (bit % 8) & 1))
    });
    routines.function("set_byte", [Bytea, Int4, Int4], Bytea).rows(
        |bytes: &[u8], index: i32, value: i32| -> Result<_> {
            let mut changed = bytes.to_vec();
            changed[checked_index(index.into(), bytes.len())?] = value as u8;
            Ok(changed)
        },
    );
    routines.function("set_bit", [Bytea, Int8, Int4], Bytea).rows(|bytes: &[u8], bit: i64, value: i32| -> Result<_> {
        let (bit, mut changed) = (checked_index(bit, bytes.len() * 8)?, bytes.to_vec());
        match value {
            0 => changed[bit / 8] &= !(1 << (bit % 8)),
            1 => changed[bit / 8] |= 1 << (bit % 8),
            _ => bail!(InvalidParameterValue, "new bit must be 0 or 1"),
        }
        Ok(changed)
    });
}

pub(super) fn bit_length(bytes: &[u8]) -> Result<i32> {
    i32::try_from(bytes.len() * 8).map_err(|_| Error::out_of_range("integer"))
}

fn checked_index(index: i64, length: usize) -> Result<usize> {
    let valid = usize::try_from(index).ok().filter(|index| *index < length);
    valid.ok_or_else(|| error!(ArraySubscriptError, "index {index} out of valid range, 0..{}", length as i64 - 1))
}

fn concatenate(pieces: &[&[u8]]) -> Result<Vec<u8>> {
    check_size(pieces.iter().map(|piece| piece.len()).sum()).map(|()| pieces.concat())
}

fn substring(bytes: &[u8], start: i32, length: Option<i32>) -> Result<Vec<u8>> {
    let range = substring_range(start, length)?;
    Ok(bytes[range.start.min(bytes.len())..range.end.min(bytes.len())].to_vec())
}

fn overlay(bytes: &[u8], new: &[u8], start: i32, length: i32) -> Result<Vec<u8>> {
    let (end, resume) = overlay_bounds(start, length)?;
    concatenate(&[&bytes[..end.min(bytes.len())], new, &bytes[resume.min(bytes.len())..]])
}

fn encode(bytes: &[u8], format: &str) -> Result<String> {
    let mut out = String::new();
    match format.to_ascii_lowercase().as_str() {
        "hex" => return check_size(bytes.len() * 2).map(|()| hex::encode(bytes)),
        "base64" => {
            check_size(bytes.len() / 3 * 4)?;
            for line in bytes.chunks(BASE64_LINE_BYTES) {
                STANDARD.encode_string(line, &mut out);
                out.extend((line.len() == BASE64_LINE_BYTES).then_some('\n'));
            }
        }
        "escape" => {
            for &byte in bytes {
                check_size(out.len())?;
                match byte {
                    0 | 128.. => out.push_str(&format!("\\{byte:03o}")),
                    b'\\' => out.push_str("\\\\"),
                    _ => out.push(byte.into()),
                }
            }
        }
        _ => return Err(unknown_format(format)),
    }
    Ok(out)
}

fn decode(text: &str, format: &str) -> Result<Vec<u8>> {
    let unspaced = || text.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>();
    match format.to_ascii_lowercase().as_str() {
        "hex" => {
            hex::decode(unspaced()).map_err(|cause| error!(InvalidParameterValue, "invalid hexadecimal data: {cause}"))
        }
        "base64" => {
            STANDARD.decode(unspaced()).map_err(|cause| error!(InvalidParameterValue, "invalid base64 data: {cause}"))
        }
        "escape" => crate::form::unescape_bytea(text),
        _ => Err(unknown_format(format)),
    }
}

fn unknown_format(format: &str) -> Error {
    error!(InvalidParameterValue, "unrecognized encoding: \"{format}\"")
}

enum Encoding {
    Utf8,
    Latin1,
}

impl Encoding {
    fn named(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" | "unicode" | "sqlascii" => Ok(Self::Utf8),
            "latin1" | "iso88591" => Ok(Self::Latin1),
            _ => Err(Error::unsupported(format_args!("encoding \"{name}\"")).with_hint("Use UTF8 or LATIN1.")),
        }
    }
}

pub(super) fn from_latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn convert_from(bytes: &[u8], encoding: &str) -> Result<String> {
    match Encoding::named(encoding)? {
        Encoding::Utf8 => utf8(bytes).map(str::to_owned),
        Encoding::Latin1 => utf8(from_latin1(bytes).as_bytes()).map(str::to_owned),
    }
}

fn convert_to(text: &str, encoding: &str) -> Result<Vec<u8>> {
    let untranslatable =
        |c| error!(UntranslatableCharacter, "character \"{c}\" has no equivalent in encoding \"LATIN1\"");
    match Encoding::named(encoding)? {
        Encoding::Utf8 => Ok(text.into()),
        Encoding::Latin1 => text.chars().map(|c| u8::try_from(c).map_err(|_| untranslatable(c))).collect(),
    }
}
