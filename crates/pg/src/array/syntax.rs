//! The expressions that have their own syntax: `ARRAY[..]`, `a[i]`, `a[i:j]` and `SET a[i] = v`.
//!
//! A subscript outside the array reads as NULL, and a slice is cut to the array's bounds.

use std::iter::repeat_n;

use arrow::array::{ArrayRef, UInt64Array, new_null_array};

use super::lists::{Lists, gather, picks};
use crate::{Call, CastContext, Error, Result, Type, Typed, Typing, bail, error};

impl Typing {
    /// `ARRAY[..]`. Directly under a cast, pass its element type: the elements are then cast to that one by one.
    pub fn array(&mut self, elements: Vec<Typed>, element_type: Option<&Type>) -> Result<Typed> {
        if elements.iter().any(|element| element.ty.element().is_some()) {
            return Err(Error::multidimensional());
        }
        let ty = match element_type {
            Some(ty) => ty.clone(),
            None if elements.is_empty() => {
                return Err(error!(IndeterminateDatatype, "cannot determine type of empty array")
                    .with_hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
            }
            None => self.common_type("ARRAY", elements.iter().map(|element| &element.ty))?,
        };
        if elements.is_empty() {
            return self.cast(Typed::unknown("{}"), &ty.array(), CastContext::Explicit);
        }
        let elements = elements.into_iter().map(|element| self.cast(element, &ty, CastContext::Explicit));
        let elements = elements.collect::<Result<_>>()?;
        Ok(self.kernel("array", elements, ty.array(), construct))
    }

    /// `value[index]`, of an array, a name or jsonb.
    pub fn subscript(&mut self, value: Typed, index: Typed) -> Result<Typed> {
        if value.ty == Type::Jsonb {
            if !(index.ty.is_string() || matches!(index.ty.base(), Type::Int2 | Type::Int4 | Type::Unknown)) {
                bail!(DatatypeMismatch, "subscript type {} is not supported", index.ty.plain());
            }
            let step = self.cast(index, &Type::Text, CastContext::Explicit)?;
            return self.function("jsonb_extract_path", vec![value, step]);
        }
        if value.ty == Type::Name {
            let arguments = vec![value, self.subscript_value(index)?];
            return Ok(self.kernel("subscript", arguments, Type::Char, |call| call.map(byte_of_name)));
        }
        let element = subscripted_element(&value.ty)?;
        let arguments = vec![value, self.subscript_value(index)?];
        Ok(self.kernel("subscript", arguments, element, element_at))
    }

    /// `value[lower:upper]`, where either bound may be left out.
    pub fn slice(&mut self, value: Typed, lower: Option<Typed>, upper: Option<Typed>) -> Result<Typed> {
        let element = subscripted_element(&value.ty)?;
        let lower = self.subscript_value(lower.unwrap_or(Typed::int4(i32::MIN)))?;
        let upper = self.subscript_value(upper.unwrap_or(Typed::int4(i32::MAX)))?;
        Ok(self.kernel("slice", vec![value, lower, upper], element.array(), slice))
    }

    /// The array after `array[index] = value`. Past its end, it grows with NULLs.
    pub fn assign_element(&mut self, array: Typed, index: Typed, value: Typed) -> Result<Typed> {
        if array.ty == Type::Jsonb {
            return Err(Error::unsupported("assignment to a subscript of jsonb").with_hint("Use jsonb_set."));
        }
        let (element, ty) = (subscripted_element(&array.ty)?, array.ty.clone());
        if !self.can_cast(&value.ty, &element, CastContext::Assignment) {
            bail!(
                DatatypeMismatch,
                "subscripted assignment requires type {element} but expression is of type {}",
                value.ty.plain()
            );
        }
        let arguments = vec![array, self.subscript_value(index)?, self.cast(value, &element, CastContext::Assignment)?];
        Ok(self.kernel("assign_element", arguments, ty, assign))
    }

    fn subscript_value(&mut self, index: Typed) -> Result<Typed> {
        if !self.can_cast(&index.ty, &Type::Int4, CastContext::Assignment) {
            bail!(DatatypeMismatch, "array subscript must have type integer");
        }
        self.cast(index, &Type::Int4, CastContext::Assignment)
    }
}

/// In PostgreSQL a name is an array of 64 `"char"`, counted from 0 and padded with zeros.
fn byte_of_name(name: &str, index: i32) -> Option<String> {
    let index = usize::try_from(index).ok().filter(|index| *index < 64)?;
    Some(match name.as_bytes().get(index) {
        None => String::new(),
        Some(byte) if byte.is_ascii() => char::from(*byte).into(),
        Some(byte) => format!("\\{byte:03o}"),
    })
}

fn subscripted_element(ty: &Type) -> Result<Type> {
    let refusal =
        || error!(DatatypeMismatch, "cannot subscript type {} because it does not support subscripting", ty.plain());
    ty.element().cloned().ok_or_else(refusal)
}

/// How many elements of the first argument come before a subscript. Negative if the subscript is before them all.
fn distance(call: &Call, subscript: i32) -> i64 {
    i64::from(subscript) - i64::from(call.argument_types()[0].lower_bound())
}

fn construct(call: &Call) -> Result<ArrayRef> {
    let arguments = Lists::of_arguments(call);
    let sources: Vec<_> = call.arguments().iter().collect();
    gather(call, &sources, |row| Ok(Some(arguments.iter().map(move |argument| argument.single(row)).enumerate())))
}

fn element_at(call: &Call) -> Result<ArrayRef> {
    let arguments = Lists::of_arguments(call);
    if arguments[0].elements.is_empty() {
        return Ok(new_null_array(&call.result_type().arrow_type(), call.rows()));
    }
    let index = |row| {
        let skipped = usize::try_from(distance(call, arguments[1].integer(row)?)).ok()?;
        Some(arguments[0].range(row)?.nth(skipped)? as u64)
    };
    Ok(arrow::compute::take(&arguments[0].elements, &(0..call.rows()).map(index).collect::<UInt64Array>(), None)?)
}

fn slice(call: &Call) -> Result<ArrayRef> {
    let arguments = Lists::of_arguments(call);
    let pick = |row| {
        let range = arguments[0].range(row)?;
        let within = |distance: i64| range.start + distance.clamp(0, range.len() as i64) as usize;
        let (lower, upper) = (arguments[1].integer(row)?, arguments[2].integer(row)?);
        Some(picks(0, within(distance(call, lower))..within(distance(call, upper) + 1)))
    };
    gather(call, &[&arguments[0].elements], |row| Ok(pick(row)))
}

fn assign(call: &Call) -> Result<ArrayRef> {
    let arguments = Lists::of_arguments(call);
    let (array, value) = (&arguments[0], &arguments[2]);
    let null = new_null_array(value.elements.data_type(), 1);
    gather(call, &[&array.elements, &value.elements, &null], |row| {
        let Some(subscript) = arguments[1].integer(row) else {
            bail!(NullValueNotAllowed, "array subscript in assignment must not be null");
        };
        let range = array.range(row).unwrap_or(0..0);
        let before = match usize::try_from(distance(call, subscript)) {
            Ok(before) if before == 0 || !range.is_empty() => before,
            _ => return Err(Error::unsupported("an array whose first subscript is not 1")),
        };
        let place = range.start + before;
        let head = picks(0, range.start..place.min(range.end)).chain(repeat_n((2, 0), place.saturating_sub(range.end)));
        Ok(Some(head.chain([(1, value.single(row))]).chain(picks(0, place + 1..range.end))))
    })
}
