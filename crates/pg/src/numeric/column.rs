//! [`Numeric`] as a routine's argument, from either Arrow form, and as its result, in the form of a bare `numeric`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, Decimal128Array};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;

use super::Numeric;
use crate::{Argument, Arguments, Column, Output, Result};

/// A column of numerics in either Arrow form.
pub enum Numerics {
    Decimal(Decimal128Array),
    Bare(BinaryViewArray),
}

impl Numerics {
    pub(crate) fn of(array: &ArrayRef) -> Option<Self> {
        let decimal = array.as_primitive_opt().cloned().map(Self::Decimal);
        decimal.or_else(|| array.as_binary_view_opt().cloned().map(Self::Bare))
    }

    /// `None` for NULL.
    pub(crate) fn get(&self, index: usize) -> Option<Numeric> {
        match self {
            Self::Decimal(array) => {
                array.is_valid(index).then(|| Numeric::new(array.value(index), array.scale().into()))
            }
            Self::Bare(array) => array.is_valid(index).then(|| Numeric::from_bytes(array.value(index)))?,
        }
    }
}

impl Numeric {
    /// The value of an integer or numeric constant that is not NULL.
    pub(crate) fn from_scalar(value: &ScalarValue) -> Option<Self> {
        match value {
            ScalarValue::Int16(value) => value.map(|value| i64::from(value).into()),
            ScalarValue::Int32(value) => value.map(|value| i64::from(value).into()),
            ScalarValue::Int64(value) => value.map(Self::from),
            ScalarValue::Decimal128(value, _, scale) => value.map(|value| Self::new(value, (*scale).into())),
            ScalarValue::BinaryView(bytes) => Self::from_bytes(bytes.as_ref()?),
            _ => None,
        }
    }
}

impl Argument for Numeric {
    type Value<'a> = Self;
    type Reader = Column<Numerics>;

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        arguments.take_as(Numerics::of)
    }

    fn read(column: &Self::Reader, row: usize) -> Option<Self> {
        column.array.get(column.index(row)?)
    }
}

impl Output for Numeric {
    /// With room to encode one value.
    type Builder = (BinaryViewBuilder, Vec<u8>);

    fn builder(rows: usize) -> Self::Builder {
        (BinaryViewBuilder::with_capacity(rows), Vec::new())
    }

    fn append(self, (builder, bytes): &mut Self::Builder) -> Result<()> {
        bytes.clear();
        self.checked()?.encode(bytes);
        builder.append_value(bytes);
        Ok(())
    }

    fn append_null((builder, _): &mut Self::Builder) {
        builder.append_null();
    }

    fn finish((mut builder, _): Self::Builder, _: &DataType) -> Result<ArrayRef> {
        Ok(Arc::new(builder.finish()))
    }
}
