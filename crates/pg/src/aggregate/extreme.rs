//! Aggregates that give a value of their argument's own type: `min`, `max`, `any_value`, and those of bits and booleans.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StructArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};
use datafusion::functions_aggregate::any_value::any_value_udaf;
use datafusion::functions_aggregate::min_max::{max_udaf, min_udaf};
use datafusion::logical_expr::AggregateUDF;
use num_traits::{Float, PrimInt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Aggregation;
use super::fold::Fold;
use crate::Type::*;
use crate::routine::native_values;
use crate::{CastContext, Primitive, Result, Routines, Type, Typed, Typing, comparable_array};

pub(super) fn register(routines: &mut Routines) {
    register_extreme::<Least>(routines, "min", min_udaf);
    register_extreme::<Greatest>(routines, "max", max_udaf);
    routines.aggregate("any_value", [AnyElement], AnyElement).accumulate(|call| match call.result.arrow_type() {
        // Any member will do, and DataFusion's `any_value` is slow for many groups.
        DataType::Float32 => reduce::<f32, Least>(call),
        DataType::Float64 => reduce::<f64, Least>(call),
        DataType::Utf8View | DataType::BinaryView => Ok(by_arrow_order(call, min_udaf())),
        _ => Ok(by_arrow_order(call, any_value_udaf())),
    });
    register_bits::<And>(routines, "bit_and");
    register_bits::<Or>(routines, "bit_or");
    register_bits::<Xor>(routines, "bit_xor");
    routines.aggregate("bool_and", [Bool], Bool).accumulate(booleans::<And>);
    routines.aggregate("bool_or", [Bool], Bool).accumulate(booleans::<Or>);
    routines.alias("every", "bool_and");
}

fn register_extreme<C: Combine<f32> + Combine<f64>>(
    routines: &mut Routines,
    name: &'static str,
    native: fn() -> Arc<AggregateUDF>,
) {
    // A bare numeric's bytes sort by value first, so they need no comparable form here.
    for ty in [Int2, Int4, Int8, Numeric, Oid, Text, Bytea, Date, Time, Timestamp, Timestamptz] {
        routines.aggregate(name, [ty.clone()], ty).accumulate(move |call| Ok(by_arrow_order(call, native())));
    }
    // DataFusion's own are wrong for NaN and for infinities.
    routines.aggregate(name, [Float4], Float4).accumulate(reduce::<f32, C>);
    routines.aggregate(name, [Float8], Float8).accumulate(reduce::<f64, C>);
    for ty in [Bpchar, Interval, Uuid, AnyArray] {
        routines.aggregate(name, [ty.clone()], ty).accumulate(move |call| {
            // DataFusion cannot compare records that hold arrays, so an array goes along as its text.
            let (value, ty) = (call.arguments[0].clone(), call.arguments[0].ty.computed());
            let carried = match ty {
                Type::Array(_) => call.typing.cast(value.clone(), &Text, CastContext::Explicit)?,
                _ => value.clone(),
            };
            let pairs = keyed(call.typing, value, carried)?;
            let best = Typed::new(call.native(native(), vec![pairs.expr]), pairs.ty);
            let best = call.typing.field_at(best, 1)?;
            call.typing.cast(best, &ty, CastContext::Explicit)
        });
    }
}

fn by_arrow_order(call: Aggregation, function: Arc<AggregateUDF>) -> Typed {
    Typed::new(call.native(function, call.argument_exprs()), call.arguments[0].ty.computed())
}

/// A record of a value's comparable form and what is carried along with it, or NULL for NULL.
pub(super) fn keyed(typing: &mut Typing, value: Typed, carried: Typed) -> Result<Typed> {
    let key = typing.comparable_typed(value.clone())?.ty;
    let ty = carried.ty.computed();
    let fields = vec![key.field("key"), ty.field("value")];
    Ok(typing.kernel("keyed", vec![value, carried], Type::record([("key", key), ("value", ty)]), move |call| {
        let values = &call.arguments()[0];
        let columns = vec![comparable_array(&call.argument_types()[0], values)?, call.arguments()[1].clone()];
        Ok(Arc::new(StructArray::try_new(fields.clone().into(), columns, values.nulls().cloned())?))
    }))
}

fn register_bits<C: Combine<i16> + Combine<i32> + Combine<i64>>(routines: &mut Routines, name: &'static str) {
    routines.aggregate(name, [Int2], Int2).accumulate(reduce::<i16, C>);
    routines.aggregate(name, [Int4], Int4).accumulate(reduce::<i32, C>);
    routines.aggregate(name, [Int8], Int8).accumulate(reduce::<i64, C>);
}

fn booleans<C: Combine<i32>>(mut call: Aggregation) -> Result<Typed> {
    call.arguments[0] = call.typing.cast(call.arguments[0].clone(), &Int4, CastContext::Explicit)?;
    call.fold(|bit: &Reduced<i32, C>| bit.0.map(|bit| bit != 0))
}

trait Value: Primitive + ArrowNativeType + Serialize + DeserializeOwned {}

impl<N: Primitive + ArrowNativeType + Serialize + DeserializeOwned> Value for N {}

fn reduce<N: Value, C: Combine<N>>(call: Aggregation) -> Result<Typed> {
    call.fold(|reduced: &Reduced<N, C>| reduced.0)
}

trait Combine<N>: Clone + Default + Send + Sync + 'static {
    fn combine(earlier: N, later: N) -> N;
}

macro_rules! combiners {
    ($($name:ident: $bound:ident, |$earlier:ident, $later:ident| $combined:expr;)*) => {$(
        #[derive(Clone, Default)]
        struct $name;

        impl<N: $bound> Combine<N> for $name {
            #[inline]
            fn combine($earlier: N, $later: N) -> N {
                $combined
            }
        }
    )*};
}

combiners! {
    And: PrimInt, |earlier, later| earlier & later;
    Or: PrimInt, |earlier, later| earlier | later;
    Xor: PrimInt, |earlier, later| earlier ^ later;
    Least: Float, |earlier, later| if later < earlier || earlier.is_nan() { later } else { earlier };
    Greatest: Float, |earlier, later| if later > earlier || later.is_nan() { later } else { earlier };
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Reduced<N, C>(Option<N>, PhantomData<C>);

impl<N: Value, C: Combine<N>> Fold for Reduced<N, C> {
    type Input = ScalarBuffer<N>;

    fn input(arguments: &[ArrayRef]) -> Option<Self::Input> {
        native_values(&arguments[0])
    }

    #[inline]
    fn add(&mut self, input: &Self::Input, row: usize) -> Result<()> {
        self.merge(&Self(Some(input[row]), PhantomData))
    }

    #[inline]
    fn merge(&mut self, later: &Self) -> Result<()> {
        self.0 = match (self.0, later.0) {
            (Some(earlier), Some(later)) => Some(C::combine(earlier, later)),
            (earlier, later) => earlier.or(later),
        };
        Ok(())
    }
}
