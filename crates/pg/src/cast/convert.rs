//! Performing a cast on a column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StringViewBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, IntervalMonthDayNano};

use super::{CastContext, cast_array, modifier, number};
use crate::datetime::{Date, Interval, Time, Timestamp, Timestamptz};
use crate::form::string;
use crate::json::{Document, Kind};
use crate::limits::append_bounded;
use crate::{Call, ColumnBuilder, ColumnEncoder, Error, Format, Result, Type, bail};

pub(super) fn convert(call: &Call, context: CastContext) -> Result<ArrayRef> {
    use Type::*;
    let (array, session) = (&call.arguments()[0], call.session());
    let (from, to) = (call.argument_types()[0].base(), call.result_type());
    match (from, to.base()) {
        (Array(_) | Int2Vector | OidVector, Array(element)) => map_elements(array, |elements| {
            cast_array(elements, from.element().unwrap_or(from), element, context, session)
        }),
        (Record(from_fields), Record(to_fields)) => {
            let (records, DataType::Struct(fields)) = (array.as_struct(), to.arrow_type()) else {
                return Err(Error::internal("a record is not a struct"));
            };
            let columns = records.columns().iter().zip(from_fields.iter().zip(to_fields.iter()));
            let columns = columns.map(|(column, ((_, from), (_, to)))| cast_array(column, from, to, context, session));
            let (columns, nulls) = (columns.collect::<Result<_>>()?, records.nulls().cloned());
            Ok(Arc::new(StructArray::try_new_with_length(fields, columns, nulls, records.len())?))
        }
        (Char, Int4) => call.map(|text: &str| i32::from(text.bytes().next().unwrap_or(0).cast_signed())),
        (Int4, Char) => call.map(|code: i32| match u8::try_from(code) {
            Ok(0) => Ok(String::new()),
            Ok(code @ 1..=127) => Ok(char::from(code).to_string()),
            _ => Err(Error::out_of_range("\"char\"")),
        }),
        (_, Text | Varchar | Bpchar | Name | Char) => to_string(call, context),
        (Text | Varchar | Bpchar | Name | Unknown | Json, _) => {
            let mut builder = ColumnBuilder::new(to, session, array.len());
            array.as_string_view().iter().try_for_each(|text| builder.append_option(text))?;
            builder.finish()
        }
        (Jsonb, _) => from_jsonb(call),
        (Date | Time | Timestamp | Timestamptz | Interval, _) => temporal(call),
        _ => number::convert(call),
    }
}

/// The same lists with other elements. `map` sees only those that the lists use.
pub(crate) fn map_elements(lists: &ArrayRef, map: impl FnOnce(&ArrayRef) -> Result<ArrayRef>) -> Result<ArrayRef> {
    let lists = lists.as_list::<i32>();
    let (first, last) = (lists.value_offsets()[0], lists.value_offsets()[lists.len()]);
    let elements = map(&lists.values().slice(first as usize, (last - first) as usize))?;
    let item = Arc::new(arrow::datatypes::Field::new_list_field(elements.data_type().clone(), true));
    let offsets = OffsetBuffer::new(lists.offsets().iter().map(|offset| offset - first).collect());
    Ok(Arc::new(ListArray::try_new(item, offsets, elements, lists.nulls().cloned())?))
}

fn to_string(call: &Call, context: CastContext) -> Result<ArrayRef> {
    let (from, to) = (call.argument_types()[0].base(), call.result_type());
    let encoder = ColumnEncoder::new(from, &call.arguments()[0], Format::Text, call.session())?;
    let mut builder = StringViewBuilder::with_capacity(call.rows());
    let (mut bytes, mut padded) = (Vec::new(), String::new());
    for row in 0..call.rows() {
        if encoder.is_null(row) {
            builder.append_null();
            continue;
        }
        bytes.clear();
        encoder.write(row, &mut bytes)?;
        let text = match (from, str::from_utf8(&bytes).map_err(Error::internal)?) {
            (Type::Bool, "t") => "true",
            (Type::Bool, _) => "false",
            (Type::Bpchar, padded) if *to.base() != Type::Bpchar => padded.trim_end_matches(' '),
            (_, text) => text,
        };
        append_bounded(&mut builder, string::fit(text, to, context, &mut padded)?)?;
    }
    Ok(Arc::new(builder.finish()))
}

/// A jsonb number or boolean is already in the text form of a numeric or boolean.
fn from_jsonb(call: &Call) -> Result<ArrayRef> {
    let (to, session) = (call.result_type(), call.session());
    let (scalar_type, wanted) = if *to == Type::Bool { (Type::Bool, "boolean") } else { (Type::Numeric, "numeric") };
    let mut builder = ColumnBuilder::new(&scalar_type, session, call.rows());
    for text in call.arguments()[0].as_string_view() {
        let kind = match text.map(|text| Document(text).kind()) {
            None => wanted,
            Some(Kind::Number) => "numeric",
            Some(kind) => kind.name(),
        };
        if kind != wanted {
            bail!(InvalidParameterValue, "cannot cast jsonb {kind} to type {}", to.plain());
        }
        builder.append_option(text)?;
    }
    cast_array(&builder.finish()?, &scalar_type, to, CastContext::Explicit, session)
}

fn temporal(call: &Call) -> Result<ArrayRef> {
    let (from, to) = (call.argument_types()[0].base(), call.result_type());
    let zone = call.session().time_zone();
    let digits = modifier::fraction_digits(to);
    let local = |micros| match from {
        Type::Timestamptz => Timestamptz(micros).to_local(&zone),
        _ => Ok(Timestamp(micros)),
    };
    let converted = match (from, to.base()) {
        (Type::Date, Type::Date) => Ok(call.arguments()[0].clone()),
        (Type::Date, Type::Timestamp) => call.map(|days: i32| Date(days).to_timestamp().map(|time| time.0)),
        (Type::Date, _) => call.map(|days: i32| Date(days).to_timestamptz(&zone).map(|time| time.0)),
        (Type::Time, Type::Time) => call.map(|micros: i64| Time(micros).round(digits).0),
        (Type::Time, _) => call.map(|micros: i64| Time(micros).to_interval().round(digits).to_arrow()),
        (Type::Interval, Type::Time) => {
            call.map(|value: IntervalMonthDayNano| Interval::from_arrow(value).to_time().round(digits).0)
        }
        (Type::Interval, _) => {
            call.map(|value: IntervalMonthDayNano| Interval::from_arrow(value).round(digits).to_arrow())
        }
        (Type::Timestamptz, Type::Timestamptz) => call.map(|micros: i64| Timestamptz(micros).round(digits).0),
        (_, Type::Timestamptz) => {
            call.map(|micros: i64| Timestamp(micros).to_timestamptz(&zone).map(|time| time.round(digits).0))
        }
        (_, Type::Date) => call.map(|micros: i64| local(micros).map(|time| time.date().0)),
        (_, Type::Time) => call.map(|micros: i64| local(micros).map(|time| Some(time.time()?.round(digits).0))),
        _ => call.map(|micros: i64| local(micros).map(|time| time.round(digits).0)),
    };
    modifier::check_signs(converted?, to)
}
