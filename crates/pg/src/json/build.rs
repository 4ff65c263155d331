//! Making JSON of SQL values, a column at a time: `to_json`, the builders and the aggregates.
//!
//! Each function writes json with PostgreSQL's own spacing for that function; its jsonb twin normalises the same text.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray};
use arrow::datatypes::TimestampMicrosecondType;

use super::Texts;
use super::document::{Document, Kind, quoted};
use super::tree::normalize_valid;
use crate::Type::{Any, AnyArray, AnyElement, AnyRecord, Bool, Json, Jsonb, Text};
use crate::array::Lists;
use crate::datetime::{Timestamp, Timestamptz};
use crate::limits::join;
use crate::text::{map_converted, output_column};
use crate::{Call, Result, Routines, Session, Type, bail};

pub(super) fn register(routines: &mut Routines) {
    for (ty, [convert, array, object, pairs, array_aggregate, object_aggregate]) in [
        (Json, ["to_json", "json_build_array", "json_build_object", "json_object", "json_agg", "json_object_agg"]),
        (
            Jsonb,
            ["to_jsonb", "jsonb_build_array", "jsonb_build_object", "jsonb_object", "jsonb_agg", "jsonb_object_agg"],
        ),
    ] {
        routines.function(convert, [AnyElement], ty.clone()).stable().columns(|call| convert_with(call, ","));
        routines.function(array, [], ty.clone()).rows(|| "[]");
        routines.function(array, [Any], ty.clone()).variadic().stable().columns(|call| {
            map_converted(call, json_column, |values| finish(call, write_array(values.iter().copied(), ", ")?))
        });
        routines.function(object, [], ty.clone()).rows(|| "{}");
        routines.function(object, [Any], ty.clone()).variadic().stable().columns(build_object);
        routines.function(pairs, [Text.array()], ty.clone()).rows(|texts: Texts, call: &Call| {
            let (pairs, []) = texts.as_chunks::<2>() else {
                bail!(ArraySubscriptError, "array must have even number of elements");
            };
            object_of_texts(call, pairs.iter().map(|[key, value]| (*key, *value)))
        });
        routines.function(pairs, [Text.array(), Text.array()], ty.clone()).rows(
            |keys: Texts, values: Texts, call: &Call| {
                if keys.len() != values.len() {
                    bail!(ArraySubscriptError, "mismatched array dimensions");
                }
                object_of_texts(call, keys.into_iter().zip(values))
            },
        );
        routines.aggregate(array_aggregate, [AnyElement], ty.clone()).stable().columns(|call| {
            let has_structure = matches!(call.argument_types()[0].element(), Some(Type::Array(_) | Type::Record(_)));
            convert_with(call, if has_structure { ", \n " } else { ", " })
        });
        routines.aggregate(object_aggregate, [Any, Any], ty).stable().columns(aggregate_object);
    }
    for (name, parameter) in [("array_to_json", AnyArray), ("row_to_json", AnyRecord)] {
        routines.function(name, [parameter, Bool], Json).defaults(&["false"]).stable().columns(|call| {
            let pretty = call.column(1)?;
            let plain = convert_with(call, ",")?;
            let chosen = match pretty.as_boolean() {
                pretty if pretty.true_count() == 0 => plain,
                pretty => arrow::compute::kernels::zip::zip(pretty, &convert_with(call, ",\n ")?, &plain)?,
            };
            Ok(arrow::compute::nullif(&chosen, &arrow::compute::is_null(&pretty)?)?)
        });
    }
}

/// `to_jsonb` of a column of any type.
pub fn to_jsonb(ty: &Type, values: &ArrayRef, session: &Arc<dyn Session>) -> Result<ArrayRef> {
    Ok(Arc::new(map_texts(&json_column(ty, values, session)?, normalize_valid)?))
}

/// The first argument as JSON, with this between its own elements or fields.
fn convert_with(call: &Call, separator: &str) -> Result<ArrayRef> {
    let json = separated_column(&call.argument_types()[0], &call.column(0)?, call.session(), separator)?;
    Ok(Arc::new(if *call.result_type() == Jsonb { map_texts(&json, normalize_valid)? } else { json }))
}

fn finish(call: &Call, json: String) -> Result<String> {
    if *call.result_type() == Jsonb { normalize_valid(&json) } else { Ok(json) }
}

fn map_texts(texts: &StringViewArray, function: impl Fn(&str) -> Result<String>) -> Result<StringViewArray> {
    texts.iter().map(|text| text.map(&function).transpose()).collect()
}

fn json_column(ty: &Type, values: &ArrayRef, session: &Arc<dyn Session>) -> Result<StringViewArray> {
    separated_column(ty, values, session, ",")
}

/// Each value as json. A NULL stays NULL.
fn separated_column(
    ty: &Type,
    values: &ArrayRef,
    session: &Arc<dyn Session>,
    separator: &str,
) -> Result<StringViewArray> {
    if let Some(element) = ty.element() {
        let lists = Lists::new(values);
        let elements = json_column(element, &lists.elements, session)?;
        let write =
            |range: std::ops::Range<usize>| write_array(range.map(|index| text_at(&elements, index)), separator);
        return (0..values.len()).map(|row| lists.range(row).map(write).transpose()).collect();
    }
    let texts = || output_column(ty, values, session);
    match ty.base() {
        Type::Json | Type::Jsonb | Type::Int2 | Type::Int4 | Type::Int8 => texts(),
        Type::Bool => Ok(values.as_boolean().iter().map(|value| Some(if value? { "true" } else { "false" })).collect()),
        // JSON has no number for NaN and the infinities.
        Type::Float4 | Type::Float8 | Type::Numeric => map_texts(&texts()?, |text| {
            Ok(if text.ends_with(char::is_alphabetic) { quoted(text) } else { text.to_owned() })
        }),
        Type::Timestamp | Type::Timestamptz => {
            let zone = (*ty.base() == Type::Timestamptz).then(|| session.time_zone());
            let write = |micros| {
                let mut text = Vec::new();
                match &zone {
                    Some(zone) => Timestamptz(micros).write_json(zone, &mut text),
                    None => Timestamp(micros).write_json(&mut text),
                }
                quoted(&String::from_utf8_lossy(&text))
            };
            Ok(values.as_primitive::<TimestampMicrosecondType>().iter().map(|micros| micros.map(write)).collect())
        }
        Type::Record(fields) => {
            let convert =
                |((name, ty), column): (&(String, Type), _)| Ok((quoted(name), json_column(ty, column, session)?));
            let columns: Vec<_> =
                fields.iter().zip(values.as_struct().columns()).map(convert).collect::<Result<_>>()?;
            let write = |row| {
                let members =
                    columns.iter().map(|(key, column)| [key, ":", text_at(column, row).unwrap_or("null")].concat());
                Ok(format!("{{{}}}", join(members, separator)?))
            };
            (0..values.len()).map(|row| values.is_valid(row).then(|| write(row)).transpose()).collect()
        }
        _ => map_texts(&texts()?, |text| Ok(quoted(text))),
    }
}

fn text_at(texts: &StringViewArray, index: usize) -> Option<&str> {
    texts.is_valid(index).then(|| texts.value(index))
}

fn write_array<'a>(elements: impl Iterator<Item = Option<&'a str>>, separator: &str) -> Result<String> {
    Ok(format!("[{}]", join(elements.map(|element| element.unwrap_or("null")), separator)?))
}

/// The inside of an object, from its keys and values as json. A key that is a number or a boolean is quoted.
fn write_members<'a>(members: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> Result<String> {
    let member = |(key, value): (Option<&str>, Option<&str>)| {
        let Some(key) = key else { bail!(InvalidParameterValue, "object key must not be null") };
        let quote = if Document(key).kind() == Kind::String { "" } else { "\"" };
        Ok([quote, key, quote, " : ", value.unwrap_or("null")].concat())
    };
    join(members.map(member).collect::<Result<Vec<_>>>()?, ", ")
}

fn check_key_type(ty: &Type) -> Result<()> {
    if ty.element().is_some() || matches!(ty, Type::Record(_) | Json | Jsonb) {
        bail!(InvalidParameterValue, "key value must be scalar, not array, composite, or json");
    }
    Ok(())
}

fn build_object(call: &Call) -> Result<ArrayRef> {
    if call.arguments().len() % 2 == 1 {
        bail!(InvalidParameterValue, "argument list must have even number of elements");
    }
    call.argument_types().iter().step_by(2).try_for_each(check_key_type)?;
    map_converted(call, json_column, |values| {
        finish(call, format!("{{{}}}", write_members(values.chunks(2).map(|pair| (pair[0], pair[1])))?))
    })
}

fn object_of_texts<'a>(call: &Call, pairs: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> Result<String> {
    let pairs: Vec<_> = pairs.map(|(key, value)| (key.map(quoted), value.map(quoted))).collect();
    if pairs.iter().any(|(key, _)| key.is_none()) {
        bail!(NullValueNotAllowed, "null value not allowed for object key");
    }
    finish(call, format!("{{{}}}", write_members(pairs.iter().map(|(key, value)| (key.as_deref(), value.as_deref())))?))
}

fn aggregate_object(call: &Call) -> Result<ArrayRef> {
    let element_type = |index: usize| call.argument_types()[index].element().unwrap_or(&Text);
    check_key_type(element_type(0))?;
    let [key_lists, value_lists] = [0, 1].map(|index| Lists::new(&call.arguments()[index]));
    let keys = json_column(element_type(0), &key_lists.elements, call.session())?;
    let values = json_column(element_type(1), &value_lists.elements, call.session())?;
    let group = |row| {
        let indices = key_lists.range(row)?.zip(value_lists.range(row)?);
        let members = write_members(indices.map(|(key, value)| (text_at(&keys, key), text_at(&values, value))));
        Some(members.and_then(|members| finish(call, format!("{{ {members} }}"))))
    };
    Ok(Arc::new((0..call.rows()).map(|row| group(row).transpose()).collect::<Result<StringViewArray>>()?))
}
