//! Reading Arrow columns as plain Rust values, so that a routine can be a closure over one row.
//!
//! | A closure takes | for |
//! |---|---|
//! | `bool`, `i16`, `i32`, `i64`, `u32`, `f32`, `f64`, any [`Primitive`] | types of that width |
//! | `&str`, `&[u8]`, `Uuid`, `Numeric` | strings and json, bytea, uuid, numeric |
//! | `ScalarValue` | any type, slowly |
//! | `Option<T>` | an argument that may be NULL |
//! | `Vec<Option<T>>`, or `ArrayRef` | an array's elements |
//! | [`Rest<T>`] | all the remaining arguments |
//! | `&Call` | no argument: the session and the types |

use arrow::array::{Array, ArrayRef, BinaryViewArray, BooleanArray, FixedSizeBinaryArray, ListArray, StringViewArray};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, IntervalMonthDayNano};
use datafusion::common::ScalarValue;
use uuid::Uuid;

use super::{Call, Output};
use crate::{Error, Result};

/// A Rust type that a row closure can take.
pub trait Argument {
    /// This type, borrowing from the reader.
    type Value<'a>;
    /// What is prepared once for a batch.
    type Reader: 'static;

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader>;

    /// `None` makes the row's result NULL without calling the closure.
    fn read(reader: &Self::Reader, row: usize) -> Option<Self::Value<'_>>;
}

/// The arguments of a call that no reader has taken yet.
pub struct Arguments<'a> {
    pub call: &'a Call,
    remaining: &'a [ArrayRef],
}

impl Arguments<'_> {
    /// Takes the next argument, as the array that `view` makes of it.
    pub(crate) fn take_as<A>(&mut self, view: impl FnOnce(&ArrayRef) -> Option<A>) -> Result<Column<A>> {
        let mismatch = || Error::internal("a routine's implementation does not match its declaration");
        let array = self.remaining.split_off_first().ok_or_else(mismatch)?;
        let row_mask = if array.len() == 1 { 0 } else { usize::MAX };
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        Ok(Column { array: view(array).ok_or_else(mismatch)?, nulls, row_mask })
    }

    /// Takes the next argument, which is an array of this type.
    pub fn take<A: Array + Clone + 'static>(&mut self) -> Result<Column<A>> {
        self.take_as(|array| array.as_any().downcast_ref().cloned())
    }
}

/// An argument that may be constant, in which case every row reads its only value.
pub struct Column<A> {
    pub array: A,
    nulls: Option<NullBuffer>,
    row_mask: usize,
}

impl<A> Column<A> {
    /// Where in the array a row's value is, unless it is NULL.
    #[inline]
    pub fn index(&self, row: usize) -> Option<usize> {
        let index = row & self.row_mask;
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)).then_some(index)
    }
}

/// A value that is held as one fixed-width Arrow value. It is both an [`Argument`] and an [`Output`].
pub trait Primitive: Sized + 'static {
    type Native: ArrowNativeType;

    fn from_native(native: Self::Native) -> Self;

    fn into_native(self) -> Result<Self::Native>;
}

macro_rules! natives {
    ($($native:ty),*) => {$(
        impl Primitive for $native {
            type Native = Self;

            #[inline]
            fn from_native(native: Self) -> Self {
                native
            }

            #[inline]
            fn into_native(self) -> Result<Self> {
                Ok(self)
            }
        }
    )*};
}

natives!(i16, i32, i64, i128, u32, f32, f64, IntervalMonthDayNano);

/// The values of any fixed-width array whose width is `N`'s.
pub(crate) fn native_values<N: ArrowNativeType>(array: &dyn Array) -> Option<ScalarBuffer<N>> {
    let bytes = arrow::downcast_primitive_array!(array => array.values().inner(), _ => return None);
    (array.data_type().primitive_width() == Some(size_of::<N>())).then(|| bytes.clone().into())
}

impl<T: Primitive> Argument for T {
    type Value<'a> = T;
    type Reader = Column<ScalarBuffer<T::Native>>;

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        arguments.take_as(|array| native_values(array))
    }

    #[inline]
    fn read(column: &Self::Reader, row: usize) -> Option<T> {
        Some(T::from_native(column.array[column.index(row)?]))
    }
}

macro_rules! array_arguments {
    ($($ty:ty, $value:ty, $array:ty, $convert:expr;)*) => {$(
        impl Argument for $ty {
            type Value<'a> = $value;
            type Reader = Column<$array>;

            fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
                arguments.take()
            }

            #[inline]
            fn read(column: &Self::Reader, row: usize) -> Option<Self::Value<'_>> {
                $convert(column.array.value(column.index(row)?))
            }
        }
    )*};
}

array_arguments! {
    bool, bool, BooleanArray, Some;
    &str, &'a str, StringViewArray, Some;
    &[u8], &'a [u8], BinaryViewArray, Some;
    Uuid, Uuid, FixedSizeBinaryArray, |bytes| Uuid::from_slice(bytes).ok();
    ArrayRef, ArrayRef, ListArray, Some;
}

impl Argument for ScalarValue {
    type Value<'a> = Self;
    type Reader = Column<ArrayRef>;

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        arguments.take_as(|array| Some(array.clone()))
    }

    fn read(column: &Self::Reader, row: usize) -> Option<Self> {
        Self::try_from_array(&column.array, column.index(row)?).ok()
    }
}

impl<T: Argument> Argument for Option<T> {
    type Value<'a> = Option<T::Value<'a>>;
    type Reader = T::Reader;

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        T::reader(arguments)
    }

    #[inline]
    fn read(reader: &Self::Reader, row: usize) -> Option<Self::Value<'_>> {
        Some(T::read(reader, row))
    }
}

impl<T: Argument> Argument for Vec<Option<T>> {
    type Value<'a> = Vec<Option<T::Value<'a>>>;
    type Reader = (Column<ListArray>, T::Reader);

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        let lists = arguments.take::<ListArray>()?;
        let remaining = std::slice::from_ref(lists.array.values());
        let elements = T::reader(&mut Arguments { call: arguments.call, remaining })?;
        Ok((lists, elements))
    }

    fn read((lists, elements): &Self::Reader, row: usize) -> Option<Self::Value<'_>> {
        let offsets = &lists.array.value_offsets()[lists.index(row)?..];
        Some((offsets[0]..offsets[1]).map(|element| T::read(elements, element as usize)).collect())
    }
}

/// The arguments that a variadic parameter stands for. Take `Rest<Option<T>>` if they may be NULL.
pub struct Rest<T>(pub Vec<T>);

impl<T: Argument> Argument for Rest<T> {
    type Value<'a> = Rest<T::Value<'a>>;
    type Reader = Vec<T::Reader>;

    fn reader(arguments: &mut Arguments) -> Result<Self::Reader> {
        (0..arguments.remaining.len()).map(|_| T::reader(arguments)).collect()
    }

    fn read(readers: &Self::Reader, row: usize) -> Option<Self::Value<'_>> {
        readers.iter().map(|reader| T::read(reader, row)).collect::<Option<_>>().map(Rest)
    }
}

impl Argument for &Call {
    type Value<'a> = &'a Call;
    type Reader = Call;

    fn reader(arguments: &mut Arguments) -> Result<Call> {
        Ok(arguments.call.clone())
    }

    fn read(call: &Call, _: usize) -> Option<&Call> {
        Some(call)
    }
}

/// A closure from [`Argument`]s to an [`Output`], which may keep state from row to row.
pub trait RowClosure<Signature> {
    fn map(self, call: &Call) -> Result<ArrayRef>;
}

/// A closure from [`Argument`]s to an [`Output`]. Its parameters need type annotations, and its result is owned.
pub trait RowFunction<Signature>: Send + Sync + 'static {
    fn apply(&self, call: &Call) -> Result<ArrayRef>;
}

impl<Signature, F: Send + Sync + 'static> RowFunction<Signature> for F
where
    for<'a> &'a F: RowClosure<Signature>,
{
    fn apply(&self, call: &Call) -> Result<ArrayRef> {
        self.map(call)
    }
}

macro_rules! row_closures {
    ($(($($ty:ident $name:ident),*))*) => {$(
        // The first bound lets the compiler infer the argument types; the second is the one that is called.
        impl<Closure, Out: Output, $($ty: Argument),*> RowClosure<fn($($ty),*) -> Out> for Closure
        where
            Closure: FnMut($($ty),*) -> Out + for<'a> FnMut($($ty::Value<'a>),*) -> Out,
        {
            #[allow(unused_mut, unused_variables, irrefutable_let_patterns, reason = "a closure may take no arguments")]
            fn map(mut self, call: &Call) -> Result<ArrayRef> {
                #[allow(clippy::too_many_arguments, reason = "it has as many as the closure")]
                fn invoke<Out, $($ty),*>(mut closure: impl FnMut($($ty),*) -> Out, $($name: $ty),*) -> Out {
                    closure($($name),*)
                }
                let mut arguments = Arguments { call, remaining: call.arguments() };
                $(let $name = $ty::reader(&mut arguments)?;)*
                let mut builder = Out::builder(call.rows());
                for row in 0..call.rows() {
                    if let ($(Some($name),)*) = ($($ty::read(&$name, row),)*) {
                        invoke::<Out, $($ty::Value<'_>),*>(&mut self, $($name),*).append(&mut builder)?;
                    } else {
                        Out::append_null(&mut builder);
                    }
                }
                Out::finish(builder, &call.result_type().arrow_type())
            }
        }
    )*};
}

row_closures! {
    ()
    (A a)
    (A a, B b)
    (A a, B b, C c)
    (A a, B b, C c, D d)
    (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f)
    (A a, B b, C c, D d, E e, F f, G g)
    (A a, B b, C c, D d, E e, F f, G g, H h)
}
