//! `sum` and `avg`. Integers and decimals add up in 128 bits, so a sum of bigints cannot overflow.

use std::marker::PhantomData;

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{ArrowNativeType, IntervalMonthDayNano};
use num_traits::{AsPrimitive, Float};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Aggregation;
use super::fold::Fold;
use crate::Type::{Float4, Float8, Int2, Int4, Int8};
use crate::datetime::Interval;
use crate::math::{checked_float, decimal_result, within_decimal};
use crate::numeric::Numerics;
use crate::routine::native_values;
use crate::{Error, Numeric, Result, Routines, Type, Typed};

/// Digits that a sum may gain: it is taken to have at most ten billion terms.
const SUM_DIGITS: u8 = 10;

pub(super) fn register(routines: &mut Routines) {
    routines.aggregate("sum", [Int2], Int8).accumulate(|call| call.fold(Total::<i16>::to_bigint));
    routines.aggregate("sum", [Int4], Int8).accumulate(|call| call.fold(Total::<i32>::to_bigint));
    routines
        .aggregate("sum", [Int8], Type::known_scale(19 + SUM_DIGITS, 0))
        .accumulate(|call| call.fold(Total::<i64>::to_decimal));
    routines.aggregate("avg", [Int2], Type::Numeric).accumulate(|call| call.fold(|total: &Total<i16>| total.mean(0)));
    routines.aggregate("avg", [Int4], Type::Numeric).accumulate(|call| call.fold(|total: &Total<i32>| total.mean(0)));
    routines.aggregate("avg", [Int8], Type::Numeric).accumulate(|call| call.fold(|total: &Total<i64>| total.mean(0)));

    routines.aggregate("sum", [Type::Numeric], Type::Numeric).accumulate(|call| {
        match decimal_sum(&call.arguments[0]) {
            Some(result) => Aggregation { result, ..call }.fold(Total::<i128>::to_decimal),
            None => call.fold(|total: &NumericTotal| (total.count > 0).then(|| total.sum.clone())),
        }
    });
    routines.aggregate("avg", [Type::Numeric], Type::Numeric).accumulate(|call| {
        match decimal_sum(&call.arguments[0]).and_then(|sum| sum.decimal()) {
            Some((_, scale)) => call.fold(move |total: &Total<i128>| total.mean(scale)),
            None => call.fold(|total: &NumericTotal| mean(&total.sum, total.count)),
        }
    });

    routines.aggregate("sum", [Float4], Float4).accumulate(|call| call.fold(FloatTotal::<f32, f32>::sum));
    routines.aggregate("sum", [Float8], Float8).accumulate(|call| call.fold(FloatTotal::<f64, f64>::sum));
    routines.aggregate("avg", [Float4], Float8).accumulate(|call| call.fold(FloatTotal::<f32, f64>::mean));
    routines.aggregate("avg", [Float8], Float8).accumulate(|call| call.fold(FloatTotal::<f64, f64>::mean));

    routines
        .aggregate("sum", [Type::Interval], Type::Interval)
        .accumulate(|call| call.fold(|total: &IntervalTotal| (total.count > 0).then(|| total.sum().to_arrow())));
    routines.aggregate("avg", [Type::Interval], Type::Interval).accumulate(|call| {
        call.fold(|total: &IntervalTotal| {
            (total.count > 0).then(|| total.sum().divided_by(total.count as f64)?.to_arrow())
        })
    });
}

/// The type of the sum of these values, if it is a decimal.
fn decimal_sum(values: &Typed) -> Option<Type> {
    let (precision, scale) = values.ty.decimal()?;
    let may_use_all_digits =
        values.ty.typmod() >= 0 && precision + SUM_DIGITS > arrow::datatypes::DECIMAL128_MAX_PRECISION;
    decimal_result(precision + SUM_DIGITS, scale).filter(|_| !may_use_all_digits)
}

fn mean(sum: &Numeric, count: i64) -> Option<Result<Numeric>> {
    (count > 0).then(|| sum.divided_by(&count.into()))
}

/// Of integers or unscaled decimals of type `N`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(bound = "")]
struct Total<N> {
    sum: i128,
    count: i64,
    input: PhantomData<N>,
}

impl<N> Total<N> {
    fn to_bigint(&self) -> Option<Result<i64>> {
        (self.count > 0).then(|| self.sum.try_into().map_err(|_| Error::out_of_range("bigint")))
    }

    fn to_decimal(&self) -> Option<Result<i128>> {
        (self.count > 0).then(|| within_decimal(Some(self.sum)))
    }

    fn mean(&self, scale: i8) -> Option<Result<Numeric>> {
        mean(&Numeric::new(self.sum, scale.into()), self.count)
    }
}

impl<N: ArrowNativeType + Into<i128>> Fold for Total<N> {
    type Input = ScalarBuffer<N>;

    fn input(arguments: &[ArrayRef]) -> Option<Self::Input> {
        native_values(&arguments[0])
    }

    #[inline]
    fn add(&mut self, input: &Self::Input, row: usize) -> Result<()> {
        self.count += 1;
        self.sum = match self.sum.overflowing_add(input[row].into()) {
            (_, true) if size_of::<N>() == size_of::<i128>() => within_decimal(None)?,
            (sum, _) => sum,
        };
        Ok(())
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.count += later.count;
        self.sum = within_decimal(self.sum.checked_add(later.sum))?;
        Ok(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct NumericTotal {
    sum: Numeric,
    count: i64,
}

impl Fold for NumericTotal {
    type Input = Numerics;

    fn input(arguments: &[ArrayRef]) -> Option<Numerics> {
        Numerics::of(&arguments[0])
    }

    fn add(&mut self, input: &Numerics, row: usize) -> Result<()> {
        input.get(row).map_or(Ok(()), |sum| self.merge(&Self { sum, count: 1 }))
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.count += later.count;
        self.sum = self.sum.plus(&later.sum)?;
        Ok(())
    }
}

/// Of floats of type `N`, added up as `Sum`.
#[derive(Clone, Default, Serialize, Deserialize)]
struct FloatTotal<N, Sum> {
    sum: Sum,
    count: i64,
    /// Without an infinite term, an infinite sum is an overflow.
    has_infinity: bool,
    input: PhantomData<N>,
}

impl<N, Sum: Float> FloatTotal<N, Sum> {
    fn sum(&self) -> Option<Result<Sum>> {
        (self.count > 0).then(|| checked_float(self.sum, self.has_infinity, true))
    }
}

impl<N> FloatTotal<N, f64> {
    fn mean(&self) -> Option<Result<f64>> {
        Some(self.sum()?.map(|sum| sum / self.count as f64))
    }
}

impl<N, Sum> Fold for FloatTotal<N, Sum>
where
    N: ArrowNativeType + AsPrimitive<Sum>,
    Sum: ArrowNativeType + Float + Serialize + DeserializeOwned,
{
    type Input = ScalarBuffer<N>;

    fn input(arguments: &[ArrayRef]) -> Option<Self::Input> {
        native_values(&arguments[0])
    }

    #[inline]
    fn add(&mut self, input: &Self::Input, row: usize) -> Result<()> {
        let sum = input[row].as_();
        self.merge(&Self { sum, count: 1, has_infinity: sum.is_infinite(), input: PhantomData })
    }

    #[inline]
    fn merge(&mut self, later: &Self) -> Result<()> {
        self.sum = self.sum + later.sum;
        self.count += later.count;
        self.has_infinity |= later.has_infinity;
        Ok(())
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct IntervalTotal {
    months: i32,
    days: i32,
    micros: i64,
    count: i64,
}

impl IntervalTotal {
    fn sum(&self) -> Interval {
        Interval { months: self.months, days: self.days, micros: self.micros }
    }

    fn grow(&mut self, by: Interval, count: i64) -> Result<()> {
        let Interval { months, days, micros } = self.sum().plus(by)?;
        *self = Self { months, days, micros, count: self.count + count };
        Ok(())
    }
}

impl Fold for IntervalTotal {
    type Input = ScalarBuffer<IntervalMonthDayNano>;

    fn input(arguments: &[ArrayRef]) -> Option<Self::Input> {
        native_values(&arguments[0])
    }

    fn add(&mut self, input: &Self::Input, row: usize) -> Result<()> {
        self.grow(Interval::from_arrow(input[row]), 1)
    }

    fn merge(&mut self, later: &Self) -> Result<()> {
        self.grow(later.sum(), later.count)
    }
}
