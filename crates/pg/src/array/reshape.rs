//! Arrays made from others by position: joined, trimmed or filled.

use std::iter::repeat_n;

use arrow::array::ArrayRef;

use super::lists::{Lists, gather, picks};
use crate::Type::{AnyArray, AnyCompatible, AnyCompatibleArray, AnyElement, Int4};
use crate::{Call, Error, Result, Routines, bail};

pub(super) fn register(routines: &mut Routines) {
    for (function, parameters) in [
        ("array_cat", [AnyCompatibleArray, AnyCompatibleArray]),
        ("array_append", [AnyCompatibleArray, AnyCompatible]),
        ("array_prepend", [AnyCompatible, AnyCompatibleArray]),
    ] {
        for name in [function, "||"] {
            routines.function(name, parameters.clone(), AnyCompatibleArray).columns(concatenate);
        }
    }
    routines.function("trim_array", [AnyArray, Int4], AnyArray).columns(trim);
    routines.function("array_fill", [AnyElement, Int4.array()], AnyArray).columns(fill);
}

/// A NULL array adds nothing, and a NULL element is an element.
fn concatenate(call: &Call) -> Result<ArrayRef> {
    let arguments = Lists::of_arguments(call);
    let (left, right) = (&arguments[0], &arguments[1]);
    gather(call, &[&left.elements, &right.elements], |row| {
        Ok(match (left.range(row), right.range(row)) {
            (None, None) => None,
            (first, second) => Some(picks(0, first.unwrap_or(0..0)).chain(picks(1, second.unwrap_or(0..0)))),
        })
    })
}

fn trim(call: &Call) -> Result<ArrayRef> {
    let arguments = Lists::of_arguments(call);
    gather(call, &[&arguments[0].elements], |row| {
        let Some((range, count)) = arguments[0].range(row).zip(arguments[1].integer(row)) else { return Ok(None) };
        match usize::try_from(count) {
            Ok(count) if count <= range.len() => Ok(Some(picks(0, range.start..range.end - count))),
            _ => bail!(ArraySubscriptError, "number of elements to trim must be between 0 and {}", range.len()),
        }
    })
}

fn fill(call: &Call) -> Result<ArrayRef> {
    let arguments = Lists::of_arguments(call);
    let (value, dimensions) = (&arguments[0], &arguments[1]);
    gather(call, &[&value.elements], |row| {
        let length = match dimensions.range(row) {
            Some(range) if range.len() > 1 => return Err(Error::multidimensional()),
            Some(mut range) => range.next().map_or(Some(0), |index| dimensions.integer_at(index)),
            None => None,
        };
        let Some(length) = length else { bail!(NullValueNotAllowed, "dimension values cannot be null") };
        Ok(Some(repeat_n((0, value.single(row)), length as u32 as usize)))
    })
}
