//! The operators and functions of arrays, which have one dimension.
//!
//! Nothing here looks at an element's type. A function that makes an array only picks which elements of its arguments
//! to take, and one that searches compares their comparable forms as bytes.

mod lists;
mod reshape;
mod search;
mod syntax;

pub(crate) use lists::Lists;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};

use crate::Type::{AnyArray, AnyElement, Bool, Int4, Text};
use crate::limits::join;
use crate::routine::{Argument, Arguments};
use crate::text::output_column;
use crate::{Call, Result, Routines, Type, Typed};

pub(crate) fn register(routines: &mut Routines) {
    reshape::register(routines);
    search::register(routines);
    register_bounds(routines);

    routines
        .set_function("unnest", [AnyArray], AnyElement)
        .rewrite(|_, mut arguments, ty| Ok(Typed::new(arguments.swap_remove(0).expr, ty)));
    routines.set_function("generate_subscripts", [AnyArray, Int4, Bool], Int4).defaults(&["false"]).rows(
        |array: Bounds, dimension: i32, reverse: bool| {
            let subscripts = array.of(dimension).into_iter().flat_map(|(lower, upper)| lower..=upper);
            if reverse { subscripts.rev().collect::<Vec<_>>() } else { subscripts.collect() }
        },
    );
    routines.function("array_to_string", [AnyArray, Text], Text).stable().columns(to_string);
    routines.function("array_to_string", [AnyArray, Text, Text], Text).stable().columns(to_string);
}

fn register_bounds(routines: &mut Routines) {
    routines.function("cardinality", [AnyArray], Int4).rows(|array: Bounds| array.length);
    routines.function("array_ndims", [AnyArray], Int4).rows(|array: Bounds| array.of(1).map(|_| 1));
    routines
        .function("array_dims", [AnyArray], Text)
        .rows(|array: Bounds| array.of(1).map(|(lower, upper)| format!("[{lower}:{upper}]")));
    routines
        .function("array_lower", [AnyArray, Int4], Int4)
        .rows(|array: Bounds, dimension: i32| Some(array.of(dimension)?.0));
    routines
        .function("array_upper", [AnyArray, Int4], Int4)
        .rows(|array: Bounds, dimension: i32| Some(array.of(dimension)?.1));
    routines
        .function("array_length", [AnyArray, Int4], Int4)
        .rows(|array: Bounds, dimension: i32| array.of(dimension).map(|_| array.length));
    // Phoenix's, which takes no dimension and gives 0 for an empty array.
    routines.function("array_length", [AnyArray], Int4).rows(|array: Bounds| array.length);
}

/// The first argument, for a function that needs only its subscripts.
#[derive(Clone, Copy)]
struct Bounds {
    lower: i32,
    length: i32,
}

impl Bounds {
    /// The first and last subscript of a dimension. An empty array has no dimensions.
    fn of(self, dimension: i32) -> Option<(i32, i32)> {
        (dimension == 1 && self.length > 0).then(|| (self.lower, self.lower + self.length - 1))
    }
}

impl Argument for Bounds {
    type Value<'a> = Self;
    type Reader = (Lists, i32);

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        let lower = arguments.call.argument_types()[0].lower_bound();
        Ok((arguments.take_as(|array| Some(Lists::new(array)))?.array, lower))
    }

    fn read((lists, lower): &Self::Reader, row: usize) -> Option<Self> {
        Some(Self { lower: *lower, length: lists.range(row)?.len() as i32 })
    }
}

/// NULL elements are left out, unless a third argument gives their text.
fn to_string(call: &Call) -> Result<ArrayRef> {
    let lists = Lists::new(&call.arguments()[0]);
    let texts = output_column(element_type(call), &lists.elements, call.session())?;
    let options: Vec<_> = (1..call.arguments().len()).map(|index| call.column(index)).collect::<Result<_>>()?;
    let option = |index: usize, row| {
        let column = options.get(index)?.as_string_view();
        column.is_valid(row).then(|| column.value(row))
    };
    let joined = |row| {
        let pieces =
            lists.range(row)?.filter_map(|index| texts.is_valid(index).then(|| texts.value(index)).or(option(1, row)));
        Some(join(pieces, option(0, row)?))
    };
    Ok(Arc::new((0..call.rows()).map(|row| joined(row).transpose()).collect::<Result<StringViewArray>>()?))
}

/// The element type of the first argument.
fn element_type(call: &Call) -> &Type {
    let ty = &call.argument_types()[0];
    ty.element().unwrap_or(ty)
}
