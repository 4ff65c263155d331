//! Builds an Arrow array from datums or from their byte forms.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryViewArray, BinaryViewBuilder, BooleanArray, Decimal128Array, FixedSizeBinaryArray,
    IntervalMonthDayNanoArray, ListArray, NullBufferBuilder,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, FieldRef, IntervalMonthDayNano};

use super::bytes::read_bytes;
use super::{Datum, FormatError, UUID_BYTES, ValueType, float_array, integer_array};

/// After an error the builder is of no further use.
pub struct ColumnBuilder {
    data_type: DataType,
    nulls: NullBufferBuilder,
    values: Values,
}

enum Values {
    Boolean(Vec<bool>),
    Int(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    Interval(Vec<IntervalMonthDayNano>),
    /// This builder tracks its NULLs itself.
    Bytes(BinaryViewBuilder),
    List {
        field: FieldRef,
        lengths: Vec<usize>,
        elements: Box<ColumnBuilder>,
    },
}

impl ColumnBuilder {
    pub fn new(data_type: &DataType, capacity: usize) -> Result<Self, FormatError> {
        let values = match (data_type, ValueType::try_from(data_type)?) {
            (DataType::List(field), _) => Values::List {
                field: field.clone(),
                lengths: Vec::with_capacity(capacity),
                elements: Box::new(Self::new(field.data_type(), capacity)?),
            },
            (_, ValueType::Boolean) => Values::Boolean(Vec::with_capacity(capacity)),
            (_, ValueType::Float32 | ValueType::Float64) => Values::Float(Vec::with_capacity(capacity)),
            (_, ValueType::Decimal { .. }) => Values::Decimal(Vec::with_capacity(capacity)),
            (_, ValueType::Interval) => Values::Interval(Vec::with_capacity(capacity)),
            (_, ValueType::Text | ValueType::Binary | ValueType::Uuid) => {
                Values::Bytes(BinaryViewBuilder::with_capacity(capacity))
            }
            _ => Values::Int(Vec::with_capacity(capacity)),
        };
        Ok(Self { data_type: data_type.clone(), nulls: NullBufferBuilder::new(capacity), values })
    }

    pub fn append_null(&mut self) {
        match &mut self.values {
            Values::Boolean(values) => values.push(false),
            Values::Int(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Decimal(values) => values.push(0),
            Values::Interval(values) => values.push(IntervalMonthDayNano::ZERO),
            Values::Bytes(values) => return values.append_null(),
            Values::List { lengths, .. } => lengths.push(0),
        }
        self.nulls.append_null();
    }

    #[inline]
    pub fn append(&mut self, datum: &Datum) -> Result<(), FormatError> {
        match (&mut self.values, datum) {
            (_, Datum::Null) => {
                self.append_null();
                return Ok(());
            }
            (Values::Boolean(values), Datum::Boolean(value)) => values.push(*value),
            (Values::Int(values), Datum::Int(value)) => values.push(*value),
            (Values::Float(values), Datum::Float(value)) => values.push(*value),
            (Values::Decimal(values), Datum::Decimal(value)) => values.push(*value),
            (Values::Interval(values), Datum::Interval(value)) => {
                values.push(IntervalMonthDayNano::new(value.months, value.days, value.nanoseconds));
            }
            (Values::Bytes(values), Datum::Bytes(value)) => {
                return values.try_append_value(value).map_err(|_| FormatError::Mismatch);
            }
            (Values::List { lengths, elements, .. }, Datum::List(value)) => {
                lengths.push(value.len());
                value.iter().try_for_each(|element| elements.append(element))?;
            }
            _ => return Err(FormatError::Mismatch),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Appends the value whose byte form starts `input`, and moves `input` past it.
    #[inline]
    pub fn append_encoded(&mut self, input: &mut &[u8]) -> Result<(), FormatError> {
        if let Values::Bytes(values) = &mut self.values
            && let Some(bytes) = read_bytes(input)?
        {
            return values.try_append_value(bytes).map_err(|_| FormatError::Mismatch);
        }
        self.append(&Datum::read(input)?)
    }

    pub fn finish(mut self) -> Result<ArrayRef, FormatError> {
        let nulls = self.nulls.finish();
        Ok(match self.values {
            Values::Boolean(values) => Arc::new(BooleanArray::new(values.into(), nulls)),
            Values::Int(values) => integer_array(values, nulls, &self.data_type)?,
            Values::Float(values) => float_array(values, nulls, &self.data_type),
            Values::Decimal(values) => {
                Arc::new(Decimal128Array::new(values.into(), nulls).with_data_type(self.data_type))
            }
            Values::Interval(values) => Arc::new(IntervalMonthDayNanoArray::new(values.into(), nulls)),
            Values::Bytes(mut values) => retype_bytes(values.finish(), &self.data_type)?,
            Values::List { field, lengths, elements } => {
                i32::try_from(lengths.iter().sum::<usize>()).map_err(|_| FormatError::Mismatch)?;
                let list = ListArray::try_new(field, OffsetBuffer::from_lengths(lengths), elements.finish()?, nulls);
                Arc::new(list.map_err(|_| FormatError::Mismatch)?)
            }
        })
    }
}

fn retype_bytes(values: BinaryViewArray, data_type: &DataType) -> Result<ArrayRef, FormatError> {
    Ok(match data_type {
        DataType::Utf8View => Arc::new(values.to_string_view().map_err(|_| FormatError::Damaged("text is not UTF-8"))?),
        DataType::FixedSizeBinary(_) => Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.iter(), UUID_BYTES)
                .map_err(|_| FormatError::Damaged("a UUID is not 16 bytes long"))?,
        ),
        _ => Arc::new(values),
    })
}
