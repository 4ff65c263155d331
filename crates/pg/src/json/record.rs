//! `json_to_record` and its kin: objects as rows of the columns that the query declares.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StructArray};

use super::document::{Document, Kind};
use super::inspect::require;
use crate::routine::ListShape;
use crate::{Call, ColumnBuilder, Result, Type, Typed, Typing, bail};

impl Typing {
    /// A call of `json[b]_to_record[set]` with a column definition list, as an array of records to unnest.
    pub fn json_to_record(&mut self, name: &str, argument: Typed, columns: Vec<(String, Type)>) -> Result<Typed> {
        let json = self.coerce(argument, if name.starts_with("jsonb") { &Type::Jsonb } else { &Type::Json })?;
        let (function, rows) = (name.to_owned(), Type::record(columns.clone()).array());
        Ok(self.kernel(name, vec![json], rows, move |call| to_records(call, &function, &columns)))
    }
}

fn to_records(call: &Call, function: &str, columns: &[(String, Type)]) -> Result<ArrayRef> {
    let builders = columns.iter().map(|(_, ty)| ColumnBuilder::new(ty, call.session(), call.rows()));
    let mut builders: Vec<_> = builders.collect();
    let mut shape = ListShape::new(call.rows());
    for text in call.column(0)?.as_string_view() {
        let objects = match text {
            _ if !function.ends_with("set") => vec![text.unwrap_or("{}")],
            Some(text) => require(Kind::Array, text, function)?.elements().map(|element| element.0).collect(),
            None => Vec::new(),
        };
        shape.push(objects.len())?;
        for object in objects {
            let object = require(Kind::Object, object, function)?;
            for ((name, ty), builder) in columns.iter().zip(&mut builders) {
                match object.field(name).filter(|value| value.kind() != Kind::Null) {
                    Some(value) => builder.append_text(&input_text(value, ty)?)?,
                    None => builder.append_null(),
                }
            }
        }
    }
    shape.finish(&call.result_type().arrow_type(), |_| {
        let fields = columns.iter().map(|(name, ty)| ty.field(name)).collect();
        let arrays = builders.into_iter().map(|mut builder| builder.finish()).collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new(fields, arrays, None)?))
    })
}

/// The text from which a column of this type reads a JSON value.
fn input_text<'a>(value: Document<'a>, ty: &Type) -> Result<Cow<'a, str>> {
    match (ty.element(), value.kind()) {
        _ if matches!(ty, Type::Json | Type::Jsonb) => Ok(value.0.into()),
        (Some(element_type), Kind::Array) => {
            let element = |element: Document| match element.kind() {
                Kind::Null => Ok("NULL".to_owned()),
                _ => {
                    Ok(format!("\"{}\"", input_text(element, element_type)?.replace('\\', "\\\\").replace('"', "\\\"")))
                }
            };
            Ok(format!("{{{}}}", value.elements().map(element).collect::<Result<Vec<_>>>()?.join(",")).into())
        }
        (None, _) | (_, Kind::String) => value.unquoted(),
        _ => bail!(InvalidTextRepresentation, "expected JSON array"),
    }
}
