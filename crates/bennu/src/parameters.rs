//! The caller's Arrow values as a statement's parameters.
//!
//! Invariant: a value reaches the statement whole, or is refused.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::DataType;
use bennu_sql::pg::{self, Result, Type, bail, error};
use bennu_sql::{Connection, Prepared};

use crate::ScalarValue;

/// Prepares a statement for these values, and gives them in the forms that it takes.
pub(crate) async fn bind(
    connection: &mut Connection,
    sql: &str,
    parameters: &[ScalarValue],
) -> Result<(Arc<Prepared>, Vec<ScalarValue>)> {
    let offered = parameters.iter().map(offered_type).collect::<Result<Vec<_>>>()?;
    let mut statement = connection.prepare(sql, &offered).await?;
    if statement.awaits_tables() {
        let text = |index: usize| Some(parameters.get(index)?.try_as_str()??.as_bytes());
        statement = connection.name_tables(&statement, text).await?;
    }
    let types = statement.parameter_types();
    if types.len() != parameters.len() {
        bail!(UndefinedParameter, "the statement takes {} parameters, but got {}", types.len(), parameters.len());
    }
    let session: Arc<dyn pg::Session> = connection.session().clone();
    let values = parameters.iter().zip(types).map(|(value, ty)| match value.try_as_str() {
        _ if value.is_null() => Ok(ty.null()),
        Some(Some(text)) => ty.read_text(pg::utf8(text.as_bytes())?, &session),
        // Cut off, they could make two keys one.
        _ if has_nanoseconds(value) => {
            Err(error!(InvalidDatetimeFormat, "a {ty} parameter would lose its nanoseconds")
                .with_hint("Times are kept in microseconds. Round the value first."))
        }
        _ => Ok(value.cast_to(&ty.arrow_type())?),
    });
    let values = values.collect::<Result<_>>()?;
    Ok((statement, values))
}

fn offered_type(value: &ScalarValue) -> Result<Type> {
    match value.data_type() {
        DataType::Null | DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Ok(Type::Unknown),
        other => Type::from_arrow(&other)
            .ok_or_else(|| pg::Error::unsupported(format_args!("a parameter of Arrow type {other}"))),
    }
}

fn has_nanoseconds(value: &ScalarValue) -> bool {
    use ScalarValue::*;
    let in_any = |items: &dyn Array| {
        let has = |index| ScalarValue::try_from_array(items, index).is_ok_and(|item| has_nanoseconds(&item));
        !items.data_type().is_numeric() && !items.data_type().is_string() && (0..items.len()).any(has)
    };
    match value {
        TimestampNanosecond(Some(count), _) | Time64Nanosecond(Some(count)) | DurationNanosecond(Some(count)) => {
            count % 1000 != 0
        }
        IntervalMonthDayNano(Some(interval)) => interval.nanoseconds % 1000 != 0,
        Dictionary(_, value) => has_nanoseconds(value),
        List(list) => in_any(&list.value(0)),
        LargeList(list) => in_any(&list.value(0)),
        _ => false,
    }
}
