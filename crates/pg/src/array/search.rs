//! Finding elements by value.
//!
//! The functions treat NULL as a value like any other. The operators do not: no array contains or shares a NULL.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int32Array, ListArray};
use arrow::datatypes::Int32Type;
use arrow::row::Rows;

use super::element_type;
use super::lists::{Lists, gather};
use crate::Type::{AnyArray, AnyCompatible, AnyCompatibleArray, Bool, Int4};
use crate::{Call, Result, Routines, bail};

/// Up to so many elements are sought one by one. For more, hashing the other array pays.
const LINEAR_SEARCH_MAX: usize = 8;

pub(super) fn register(routines: &mut Routines) {
    routines.function("@>", [AnyArray, AnyArray], Bool).columns(|call| compare(call, 0, Quantity::All));
    routines.function("<@", [AnyArray, AnyArray], Bool).columns(|call| compare(call, 1, Quantity::All));
    routines.function("&&", [AnyArray, AnyArray], Bool).columns(|call| compare(call, 0, Quantity::Any));
    routines
        .function("array_position", [AnyCompatibleArray, AnyCompatible, Int4], Int4)
        .defaults(&["1"])
        .columns(position);
    routines.function("width_bucket", [AnyCompatible, AnyCompatibleArray], Int4).columns(width_bucket);
    routines.function("array_positions", [AnyCompatibleArray, AnyCompatible], Int4.array()).columns(|call| {
        let search = Search::new(call)?;
        let positions = (0..call.rows()).map(|row| Some(search.positions(row)?.map(Some)));
        Ok(Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(positions)))
    });
    routines.function("array_remove", [AnyCompatibleArray, AnyCompatible], AnyCompatibleArray).columns(|call| {
        let search = Search::new(call)?;
        gather(call, &[&search.arguments[0].elements], |row| {
            Ok(search.marked(row).map(|elements| elements.filter(|(_, matches)| !matches).map(|(index, _)| (0, index))))
        })
    });
    routines.function("array_replace", [AnyCompatibleArray, AnyCompatible, AnyCompatible], AnyCompatibleArray).columns(
        |call| {
            let search = Search::new(call)?;
            gather(call, &[&search.arguments[0].elements, &search.arguments[2].elements], |row| {
                let replacement = (1, search.arguments[2].single(row));
                let pick = move |(index, matches)| if matches { replacement } else { (0, index) };
                Ok(search.marked(row).map(|elements| elements.map(pick)))
            })
        },
    );
}

/// A call's arguments, with keys for the elements of the first two.
struct Search {
    arguments: Vec<Lists>,
    keys: [Rows; 2],
}

impl Search {
    fn new(call: &Call) -> Result<Self> {
        let arguments = Lists::of_arguments(call);
        let keys = [arguments[0].keys(element_type(call))?, arguments[1].keys(element_type(call))?];
        Ok(Self { arguments, keys })
    }

    fn key(&self, argument: usize, index: usize) -> &[u8] {
        self.keys[argument].row(index).data()
    }

    /// Each element of a row's array, and whether it is the value sought.
    fn marked(&self, row: usize) -> Option<impl Iterator<Item = (usize, bool)>> {
        let sought = self.key(1, self.arguments[1].single(row));
        Some(self.arguments[0].range(row)?.map(move |index| (index, self.key(0, index) == sought)))
    }

    fn positions(&self, row: usize) -> Option<impl Iterator<Item = i32>> {
        Some((1..).zip(self.marked(row)?).filter(|(_, (_, matches))| *matches).map(|(position, _)| position))
    }
}

fn position(call: &Call) -> Result<ArrayRef> {
    let search = Search::new(call)?;
    let first = |row| match (search.positions(row), search.arguments[2].integer(row)) {
        (None, _) => Ok(None),
        (Some(mut positions), Some(start)) => Ok(positions.find(|position| *position >= start)),
        (Some(_), None) => bail!(NullValueNotAllowed, "initial position must not be null"),
    };
    Ok(Arc::new((0..call.rows()).map(first).collect::<Result<Int32Array>>()?))
}

/// How many of the thresholds, which are in ascending order, the value has reached.
fn width_bucket(call: &Call) -> Result<ArrayRef> {
    let search = Search::new(call)?;
    let (values, thresholds) = (&search.arguments[0], &search.arguments[1]);
    let bucket = |row| {
        let value = values.single(row);
        let Some(range) = thresholds.range(row).filter(|_| values.elements.is_valid(value)) else { return Ok(None) };
        if range.clone().any(|index| thresholds.elements.is_null(index)) {
            bail!(NullValueNotAllowed, "thresholds array must not contain NULLs");
        }
        Ok(Some(range.take_while(|&index| search.key(1, index) <= search.key(0, value)).count() as i32))
    };
    Ok(Arc::new((0..call.rows()).map(bucket).collect::<Result<Int32Array>>()?))
}

#[derive(Clone, Copy)]
enum Quantity {
    All,
    Any,
}

/// Whether the argument `whole` has all, or any, of the other argument's elements.
fn compare(call: &Call, whole: usize, quantity: Quantity) -> Result<ArrayRef> {
    let (search, part) = (Search::new(call)?, 1 - whole);
    let hash = |range: Range<usize>| range.map(|index| search.key(whole, index)).collect::<HashSet<_>>();
    let constant = call.constant(whole).and_then(|_| search.arguments[whole].range(0)).map(hash);
    let test = |row| {
        let (present, mut sought) = (search.arguments[whole].range(row)?, search.arguments[part].range(row)?);
        let hashed = (constant.is_none() && sought.len() > LINEAR_SEARCH_MAX).then(|| hash(present.clone()));
        let is_present = |index| {
            let key = search.key(part, index);
            search.arguments[part].elements.is_valid(index)
                && match constant.as_ref().or(hashed.as_ref()) {
                    Some(keys) => keys.contains(key),
                    None => present.clone().any(|other| search.key(whole, other) == key),
                }
        };
        Some(match quantity {
            Quantity::All => sought.all(is_present),
            Quantity::Any => sought.any(is_present),
        })
    };
    Ok(Arc::new((0..call.rows()).map(test).collect::<BooleanArray>()))
}
