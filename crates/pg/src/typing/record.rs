//! Records: making one from values, and taking a field out of one.

use std::sync::Arc;

use arrow::array::{Array, AsArray, StructArray};
use arrow::compute::{is_null, nullif};

use crate::{Result, Type, Typed, Typing, bail};

impl Typing {
    /// `ROW(..)`. PostgreSQL names the fields `f1`, `f2` and so on unless they come from a table.
    pub fn record(&mut self, fields: Vec<(String, Typed)>) -> Result<Typed> {
        let (names, values): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let values = values.into_iter().map(|value| self.known(value)).collect::<Result<Vec<_>>>()?;
        let fields: Vec<_> = names.iter().zip(&values).map(|(name, value)| value.ty.field(name)).collect();
        let ty = Type::record(names.into_iter().zip(super::types_of(&values)));
        Ok(self.kernel("row", values, ty, move |call| {
            let columns = (0..fields.len()).map(|index| call.column(index)).collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new_with_length(fields.clone().into(), columns, None, call.rows())?))
        }))
    }

    /// `(record).name`.
    pub fn field(&mut self, record: Typed, name: &str) -> Result<Typed> {
        let Type::Record(fields) = &record.ty else {
            bail!(
                WrongObjectType,
                "column notation .{name} applied to type {}, which is not a composite type",
                record.ty.plain()
            );
        };
        match fields.iter().position(|(field, _)| field == name) {
            Some(index) => self.field_at(record, index),
            None => bail!(UndefinedColumn, "could not identify column \"{name}\" in record data type"),
        }
    }

    /// A record's field by its position, from 0.
    pub fn field_at(&mut self, record: Typed, index: usize) -> Result<Typed> {
        let ty = match &record.ty {
            Type::Record(fields) if index < fields.len() => fields[index].1.clone(),
            other => bail!(UndefinedColumn, "type {other} has no field {}", index + 1),
        };
        Ok(self.kernel(format!("field_{}", index + 1), vec![record], ty, move |call| {
            let records = call.arguments()[0].as_struct();
            match records.null_count() {
                0 => Ok(records.column(index).clone()),
                _ => Ok(nullif(records.column(index), &is_null(records)?)?),
            }
        }))
    }
}
