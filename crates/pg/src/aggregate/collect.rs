//! Aggregates that need a whole group at once.
//!
//! DataFusion's `array_agg` gathers a record of the arguments and sort keys of each row. A scalar function over that
//! then sorts each group, drops duplicates, and hands one array for each argument to the aggregate's kernel.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::{SortOptions, take};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::functions_aggregate::array_agg::array_agg_udaf;

use super::{Aggregation, SortKey};
use crate::Type::{AnyArray, AnyNonArray, Bytea, Text};
use crate::routine::{Function, Kernel, ListShape, columns_kernel};
use crate::typing::types_of;
use crate::{Error, Result, Routines, Type, Typed, comparable_array};

pub(super) fn register(routines: &mut Routines) {
    routines.aggregate("array_agg", [AnyNonArray], AnyArray).accumulate(|call| {
        if call.distinct || !call.order_by.is_empty() {
            return call.collect(Vec::new(), columns_kernel(|call| call.column(0)));
        }
        Ok(Typed::new(call.native(array_agg_udaf(), call.argument_exprs()), call.result))
    });
    routines.aggregate("array_agg", [AnyArray], AnyArray).accumulate(|_| Err(Error::multidimensional()));
    routines.aggregate("string_agg", [Text, Text], Text).rows(
        |values: Vec<Option<&str>>, separators: Vec<Option<&str>>| {
            pieces(values, separators).map(|pieces| pieces.concat())
        },
    );
    routines.aggregate("string_agg", [Bytea, Bytea], Bytea).rows(
        |values: Vec<Option<&[u8]>>, separators: Vec<Option<&[u8]>>| {
            pieces(values, separators).map(|pieces| pieces.concat())
        },
    );
}

/// The values that are not NULL, each but the first after its own separator.
fn pieces<T>(values: Vec<Option<T>>, separators: Vec<Option<T>>) -> Option<Vec<T>> {
    let present = values.into_iter().zip(separators).filter(|(value, _)| value.is_some());
    let pieces: Vec<T> = present.flat_map(|(value, separator)| [separator, value]).skip(1).flatten().collect();
    Some(pieces).filter(|pieces| !pieces.is_empty())
}

impl Aggregation<'_> {
    /// Calls `kernel` with `direct`, which are evaluated once for each group, and then an array for each argument.
    pub(super) fn collect(self, direct: Vec<Typed>, kernel: Kernel) -> Result<Typed> {
        let mut fields = self.arguments.clone();
        let mut keys = Vec::new();
        let distinct_keys = self.arguments.iter().filter(|_| self.distinct);
        let distinct_keys =
            distinct_keys.map(|value| SortKey { value: value.clone(), descending: false, nulls_first: false });
        for SortKey { value, descending, nulls_first } in self.order_by.iter().cloned().chain(distinct_keys) {
            self.typing.comparable(value.clone())?;
            let field = fields.iter().position(|field| *field == value).unwrap_or(fields.len());
            if field == fields.len() {
                fields.push(value);
            }
            keys.push((field, SortOptions { descending, nulls_first }));
        }
        let row = self
            .typing
            .record(fields.into_iter().enumerate().map(|(index, field)| (index.to_string(), field)).collect())?;
        let Type::Record(fields) = &row.ty else { return Err(Error::internal("a row is not a record")) };
        let types: Vec<Type> = fields.iter().map(|(_, ty)| ty.clone()).collect();
        let groups = Groups { types, arguments: self.arguments.len(), keys, distinct: self.distinct };

        let lists = groups.types[..groups.arguments].iter().map(|ty| ty.clone().array());
        let parameters = types_of(&direct).into_iter().chain(lists).collect();
        let finish = Function::new(self.name, parameters, self.result.clone(), self.typing.session(), kernel);
        let mut arguments = direct;
        arguments.push(Typed::new(self.native(array_agg_udaf(), vec![row.expr]), row.ty.array()));
        Ok(self.typing.kernel(groups.name(self.name), arguments, self.result, move |call| {
            let last = call.arguments().len() - 1;
            finish.evaluate([&call.arguments()[..last], &groups.arrange(&call.column(last)?)?].concat(), call.rows())
        }))
    }
}

/// What is in the collected records, and what to do with them.
struct Groups {
    types: Vec<Type>,
    /// How many of the first fields are arguments.
    arguments: usize,
    /// Fields to sort by. With DISTINCT, the arguments are among them.
    keys: Vec<(usize, SortOptions)>,
    distinct: bool,
}

impl Groups {
    /// Tells apart calls that arrange their rows differently.
    fn name(&self, aggregate: &str) -> String {
        let keys = self.keys.iter().map(|(field, options)| format!(" BY {} {options}", field + 1));
        format!("{aggregate}{}{}", if self.distinct { " DISTINCT" } else { "" }, keys.collect::<String>())
    }

    /// From a list of records for each group, to a column of lists for each argument.
    fn arrange(&self, groups: &ArrayRef) -> Result<Vec<ArrayRef>> {
        let groups = groups.as_list::<i32>();
        let fields = groups.values().as_struct().columns();
        let keys = self.sort_keys(fields)?;
        let (mut order, mut lengths) = (Vec::new(), Vec::new());
        for (group, bounds) in groups.value_offsets().windows(2).enumerate() {
            let mut rows: Vec<u32> = (bounds[0] as u32..bounds[1] as u32).filter(|_| groups.is_valid(group)).collect();
            if let Some(keys) = &keys {
                rows.sort_by_key(|&row| keys.row(row as usize));
                rows.dedup_by(|&mut row, &mut previous| {
                    self.distinct && keys.row(row as usize) == keys.row(previous as usize)
                });
            }
            lengths.push(rows.len());
            order.append(&mut rows);
        }
        let order = UInt32Array::from(order);
        let lists = |(values, ty): (&ArrayRef, &Type)| {
            let mut shape = ListShape::new(lengths.len());
            for &length in &lengths {
                if length == 0 { shape.push_null() } else { shape.push(length)? }
            }
            shape.finish(&ty.clone().array().arrow_type(), |_| Ok(take(values, &order, None)?))
        };
        fields.iter().zip(&self.types).take(self.arguments).map(lists).collect()
    }

    fn sort_keys(&self, fields: &[ArrayRef]) -> Result<Option<Rows>> {
        if self.keys.is_empty() {
            return Ok(None);
        }
        let columns = self.keys.iter().map(|&(field, _)| comparable_array(&self.types[field], &fields[field]));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let sort_field = |(column, (_, options)): (&ArrayRef, &(_, _))| {
            SortField::new_with_options(column.data_type().clone(), *options)
        };
        let converter = RowConverter::new(columns.iter().zip(&self.keys).map(sort_field).collect())?;
        Ok(Some(converter.convert_columns(&columns)?))
    }
}
