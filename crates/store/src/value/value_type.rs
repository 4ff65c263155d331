//! The Arrow types that can be stored, in a form that can itself be stored.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float32Array, Float64Array, PrimitiveArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Int16Type, Int32Type, Int64Type, IntervalUnit, Time64MicrosecondType,
    TimeUnit, TimestampMicrosecondType, UInt32Type,
};
use serde::{Deserialize, Serialize};

use super::FormatError;

pub(crate) const UUID_BYTES: i32 = 16;

/// A storable Arrow type. The order of the variants is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ValueType {
    Boolean,
    Int16,
    Int32,
    Int64,
    UInt32,
    Float32,
    Float64,
    Decimal { precision: u8, scale: i8 },
    Text,
    Binary,
    Uuid,
    Date,
    Time,
    Timestamp,
    TimestampUtc,
    Interval,
    List(Box<ValueType>),
}

impl ValueType {
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt32 => DataType::UInt32,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale),
            Self::Text => DataType::Utf8View,
            Self::Binary => DataType::BinaryView,
            Self::Uuid => DataType::FixedSizeBinary(UUID_BYTES),
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampUtc => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::Interval => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::List(element) => DataType::new_list(element.data_type(), true),
        }
    }
}

impl TryFrom<&DataType> for ValueType {
    type Error = FormatError;

    fn try_from(data_type: &DataType) -> Result<Self, FormatError> {
        Ok(match data_type {
            DataType::Boolean => Self::Boolean,
            DataType::Int16 => Self::Int16,
            DataType::Int32 => Self::Int32,
            DataType::Int64 => Self::Int64,
            DataType::UInt32 => Self::UInt32,
            DataType::Float32 => Self::Float32,
            DataType::Float64 => Self::Float64,
            DataType::Decimal128(precision, scale) => Self::Decimal { precision: *precision, scale: *scale },
            DataType::Utf8View => Self::Text,
            DataType::BinaryView => Self::Binary,
            DataType::FixedSizeBinary(UUID_BYTES) => Self::Uuid,
            DataType::Date32 => Self::Date,
            DataType::Time64(TimeUnit::Microsecond) => Self::Time,
            DataType::Timestamp(TimeUnit::Microsecond, None) => Self::Timestamp,
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => Self::TimestampUtc,
            DataType::Interval(IntervalUnit::MonthDayNano) => Self::Interval,
            DataType::List(element) => Self::List(Box::new(element.data_type().try_into()?)),
            other => return Err(FormatError::Unsupported(other.clone())),
        })
    }
}

/// An array of any type whose values are [`Datum::Int`](super::Datum::Int).
pub(crate) fn integer_array(
    values: Vec<i64>,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef, FormatError> {
    fn typed<T: ArrowPrimitiveType>(values: Vec<T::Native>, nulls: Option<NullBuffer>, to: &DataType) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(to.clone()))
    }
    fn narrow<T: TryFrom<i64> + Default>(values: &[i64]) -> Result<Vec<T>, FormatError> {
        // Two passes without an early exit, so that both are vectorised.
        if !values.iter().fold(true, |fit, value| fit & T::try_from(*value).is_ok()) {
            return Err(FormatError::Damaged("an integer is too large for its column"));
        }
        Ok(values.iter().map(|value| T::try_from(*value).unwrap_or_default()).collect())
    }
    Ok(match data_type {
        DataType::Int16 => typed::<Int16Type>(narrow(&values)?, nulls, data_type),
        DataType::Int32 => typed::<Int32Type>(narrow(&values)?, nulls, data_type),
        DataType::UInt32 => typed::<UInt32Type>(narrow(&values)?, nulls, data_type),
        DataType::Date32 => typed::<Date32Type>(narrow(&values)?, nulls, data_type),
        DataType::Int64 => typed::<Int64Type>(values, nulls, data_type),
        DataType::Time64(TimeUnit::Microsecond) => typed::<Time64MicrosecondType>(values, nulls, data_type),
        DataType::Timestamp(TimeUnit::Microsecond, _) => typed::<TimestampMicrosecondType>(values, nulls, data_type),
        other => return Err(FormatError::Unsupported(other.clone())),
    })
}

/// An array of either width of float.
pub(crate) fn float_array(values: Vec<f64>, nulls: Option<NullBuffer>, data_type: &DataType) -> ArrayRef {
    match data_type {
        DataType::Float32 => Arc::new(Float32Array::new(values.iter().map(|value| *value as f32).collect(), nulls)),
        _ => Arc::new(Float64Array::new(values.into(), nulls)),
    }
}
