//! Building an Arrow column from the plain Rust values that a row closure returns.
//!
//! | A closure returns | for |
//! |---|---|
//! | `bool`, any [`Primitive`], `String`, `&'static str`, `Vec<u8>`, `Uuid`, `Numeric` | those types |
//! | `ScalarValue` | any type, slowly |
//! | `Option<T>`, `Result<T>` | NULL, an error |
//! | `Vec<T>`, or an `ArrayRef` of the elements | an array, or the rows of a set |
//! | a tuple | a record |

use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, BinaryViewBuilder, BooleanBuilder, FixedSizeBinaryBuilder, ListArray,
    NullBufferBuilder, StringViewBuilder, StructArray, make_array, new_empty_array,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::common::ScalarValue;
use uuid::Uuid;

use super::Primitive;
use crate::limits::append_bounded;
use crate::{Error, Result, error};

/// A Rust type that a row closure can return.
pub trait Output: Sized {
    type Builder;

    fn builder(rows: usize) -> Self::Builder;

    fn append(self, builder: &mut Self::Builder) -> Result<()>;

    fn append_null(builder: &mut Self::Builder);

    fn finish(builder: Self::Builder, data_type: &DataType) -> Result<ArrayRef>;
}

/// A fixed-width array of any Arrow type whose width is `N`'s.
pub(super) fn native_array<N: ArrowNativeType>(
    values: Vec<N>,
    nulls: Option<NullBuffer>,
    data_type: &DataType,
) -> Result<ArrayRef> {
    if data_type.primitive_width() != Some(size_of::<N>()) {
        return Err(mismatch(data_type));
    }
    let data = ArrayData::builder(data_type.clone()).len(values.len()).add_buffer(Buffer::from_vec(values));
    Ok(make_array(data.nulls(nulls).build()?))
}

fn mismatch(declared: &DataType) -> Error {
    Error::internal(format_args!("a routine's implementation does not return {declared}"))
}

impl<T: Primitive> Output for T {
    type Builder = (Vec<T::Native>, NullBufferBuilder);

    fn builder(rows: usize) -> Self::Builder {
        (Vec::with_capacity(rows), NullBufferBuilder::new(rows))
    }

    #[inline]
    fn append(self, (values, nulls): &mut Self::Builder) -> Result<()> {
        values.push(self.into_native()?);
        nulls.append_non_null();
        Ok(())
    }

    fn append_null((values, nulls): &mut Self::Builder) {
        values.push(T::Native::default());
        nulls.append_null();
    }

    fn finish((values, mut nulls): Self::Builder, data_type: &DataType) -> Result<ArrayRef> {
        native_array(values, nulls.finish(), data_type)
    }
}

macro_rules! array_outputs {
    ($($ty:ty, $builder:ty, $new:expr, |$target:ident, $value:ident| $append:expr;)*) => {$(
        impl Output for $ty {
            type Builder = $builder;

            fn builder(rows: usize) -> $builder {
                $new(rows)
            }

            #[inline]
            fn append(self, $target: &mut $builder) -> Result<()> {
                let $value = self;
                $append;
                Ok(())
            }

            fn append_null(builder: &mut $builder) {
                builder.append_null();
            }

            fn finish(mut builder: $builder, _: &DataType) -> Result<ArrayRef> {
                Ok(Arc::new(builder.finish()))
            }
        }
    )*};
}

array_outputs! {
    bool, BooleanBuilder, BooleanBuilder::with_capacity, |builder, value| builder.append_value(value);
    String, StringViewBuilder, StringViewBuilder::with_capacity, |builder, text| append_bounded(builder, text.as_str())?;
    &str, StringViewBuilder, StringViewBuilder::with_capacity, |builder, text| builder.try_append_value(text)?;
    Vec<u8>, BinaryViewBuilder, BinaryViewBuilder::with_capacity, |builder, bytes| append_bounded(builder, bytes.as_slice())?;
    Uuid, FixedSizeBinaryBuilder, |rows| FixedSizeBinaryBuilder::with_capacity(rows, 16), |builder, id| builder.append_value(id)?;
}

impl Output for ScalarValue {
    type Builder = Vec<Option<Self>>;

    fn builder(rows: usize) -> Self::Builder {
        Vec::with_capacity(rows)
    }

    fn append(self, values: &mut Self::Builder) -> Result<()> {
        values.push(Some(self));
        Ok(())
    }

    fn append_null(values: &mut Self::Builder) {
        values.push(None);
    }

    fn finish(values: Self::Builder, data_type: &DataType) -> Result<ArrayRef> {
        if values.is_empty() {
            return Ok(new_empty_array(data_type));
        }
        let null = Self::try_from(data_type)?;
        Ok(Self::iter_to_array(values.into_iter().map(|value| value.unwrap_or_else(|| null.clone())))?)
    }
}

macro_rules! wrapper_outputs {
    ($($wrapper:ty, |$value:ident, $builder:ident| $append:expr;)*) => {$(
        impl<T: Output> Output for $wrapper {
            type Builder = T::Builder;

            fn builder(rows: usize) -> T::Builder {
                T::builder(rows)
            }

            #[inline]
            fn append(self, $builder: &mut T::Builder) -> Result<()> {
                let $value = self;
                $append
            }

            fn append_null(builder: &mut T::Builder) {
                T::append_null(builder);
            }

            fn finish(builder: T::Builder, data_type: &DataType) -> Result<ArrayRef> {
                T::finish(builder, data_type)
            }
        }
    )*};
}

wrapper_outputs! {
    Result<T>, |result, builder| result?.append(builder);
    Option<T>, |option, builder| match option {
        Some(value) => value.append(builder),
        None => {
            T::append_null(builder);
            Ok(())
        }
    };
}

/// Where each list of a column ends, and which are NULL.
pub struct ListShape {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl ListShape {
    pub(crate) fn new(rows: usize) -> Self {
        Self { offsets: vec![0], nulls: NullBufferBuilder::new(rows) }
    }

    fn end(&self) -> i32 {
        self.offsets.last().copied().unwrap_or(0)
    }

    pub(crate) fn push(&mut self, length: usize) -> Result<()> {
        let end = i32::try_from(length).ok().and_then(|length| self.end().checked_add(length));
        self.offsets.push(end.ok_or_else(|| error!(ProgramLimitExceeded, "array size exceeds the maximum allowed"))?);
        self.nulls.append_non_null();
        Ok(())
    }

    pub(crate) fn push_null(&mut self) {
        self.offsets.push(self.end());
        self.nulls.append_null();
    }

    /// The column of these lists. `elements` is given the elements' Arrow type.
    pub(crate) fn finish(
        mut self,
        data_type: &DataType,
        elements: impl FnOnce(&DataType) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let DataType::List(item) = data_type else { return Err(mismatch(data_type)) };
        let offsets = OffsetBuffer::new(self.offsets.into());
        Ok(Arc::new(ListArray::try_new(item.clone(), offsets, elements(item.data_type())?, self.nulls.finish())?))
    }
}

impl<T: Output> Output for Vec<T> {
    type Builder = (ListShape, T::Builder);

    fn builder(rows: usize) -> Self::Builder {
        (ListShape::new(rows), T::builder(rows))
    }

    fn append(self, (shape, elements): &mut Self::Builder) -> Result<()> {
        shape.push(self.len())?;
        self.into_iter().try_for_each(|element| element.append(elements))
    }

    fn append_null((shape, _): &mut Self::Builder) {
        shape.push_null();
    }

    fn finish((shape, elements): Self::Builder, data_type: &DataType) -> Result<ArrayRef> {
        shape.finish(data_type, |item| T::finish(elements, item))
    }
}

impl Output for ArrayRef {
    type Builder = (ListShape, Vec<ArrayRef>);

    fn builder(rows: usize) -> Self::Builder {
        (ListShape::new(rows), Vec::with_capacity(rows))
    }

    fn append(self, (shape, lists): &mut Self::Builder) -> Result<()> {
        shape.push(self.len())?;
        lists.push(self);
        Ok(())
    }

    fn append_null((shape, _): &mut Self::Builder) {
        shape.push_null();
    }

    fn finish((shape, lists): Self::Builder, data_type: &DataType) -> Result<ArrayRef> {
        shape.finish(data_type, |item| concatenate(&lists, item))
    }
}

/// One array from any number of pieces.
fn concatenate(pieces: &[ArrayRef], data_type: &DataType) -> Result<ArrayRef> {
    if pieces.is_empty() {
        return Ok(new_empty_array(data_type));
    }
    Ok(arrow::compute::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?)
}

macro_rules! tuple_outputs {
    ($(($($ty:ident $index:tt),*))*) => {$(
        impl<$($ty: Output),*> Output for ($($ty,)*) {
            type Builder = (($($ty::Builder,)*), NullBufferBuilder);

            fn builder(rows: usize) -> Self::Builder {
                (($($ty::builder(rows),)*), NullBufferBuilder::new(rows))
            }

            fn append(self, (columns, nulls): &mut Self::Builder) -> Result<()> {
                $(self.$index.append(&mut columns.$index)?;)*
                nulls.append_non_null();
                Ok(())
            }

            fn append_null((columns, nulls): &mut Self::Builder) {
                $($ty::append_null(&mut columns.$index);)*
                nulls.append_null();
            }

            fn finish((columns, mut nulls): Self::Builder, data_type: &DataType) -> Result<ArrayRef> {
                let DataType::Struct(fields) = data_type else { return Err(mismatch(data_type)) };
                let field = |index: usize| fields.get(index).ok_or_else(|| mismatch(data_type));
                let columns = vec![$($ty::finish(columns.$index, field($index)?.data_type())?),*];
                Ok(Arc::new(StructArray::try_new(fields.clone(), columns, nulls.finish())?))
            }
        }
    )*};
}

tuple_outputs! {
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
}
