//! Window functions. Most are DataFusion's, which take only constants after their first argument; [`General`] covers
//! the calls that pass anything else, and gives PostgreSQL's errors.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int32Array, new_null_array};
use arrow::compute::interleave;
use arrow::datatypes::{FieldRef, Int32Type};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, rank, row_number};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{Expr, PartitionEvaluator, Signature, Volatility, WindowUDF, WindowUDFImpl, cast, lit};

use super::Aggregation;
use crate::RoutineKind::Window;
use crate::Type::{AnyCompatible, AnyElement, Float8, Int4, Int8};
use crate::{Error, Result, Routines, Typed, bail};

type Native = fn() -> Arc<WindowUDF>;

pub(super) fn register(routines: &mut Routines) {
    let ranks: [(_, Native, _); 5] = [
        ("row_number", row_number::row_number_udwf, Int8),
        ("rank", rank::rank_udwf, Int8),
        ("dense_rank", rank::dense_rank_udwf, Int8),
        ("percent_rank", rank::percent_rank_udwf, Float8),
        ("cume_dist", cume_dist::cume_dist_udwf, Float8),
    ];
    for (name, native, result) in ranks {
        routines.declare(Window, name, [], result).accumulate(move |call| {
            let Typed { expr, ty } = call.windowed(native(), Vec::new())?;
            // DataFusion counts in unsigned integers.
            Ok(Typed::new(if ty == Int8 { cast(expr, ty.arrow_type()) } else { expr }, ty))
        });
    }
    for (name, native) in
        [("first_value", nth_value::first_value_udwf as Native), ("last_value", nth_value::last_value_udwf)]
    {
        routines
            .declare(Window, name, [AnyElement], AnyElement)
            .accumulate(move |call| call.windowed(native(), call.argument_exprs()));
    }
    for (kind, native) in [(Kind::Lag, lead_lag::lag_udwf as Native), (Kind::Lead, lead_lag::lead_udwf)] {
        routines
            .declare(Window, kind.name(), [AnyElement, Int4], AnyElement)
            .defaults(&["1"])
            .accumulate(move |call| shift(call, kind, native));
        routines
            .declare(Window, kind.name(), [AnyCompatible, Int4, AnyCompatible], AnyCompatible)
            .accumulate(move |call| shift(call, kind, native));
    }
    routines
        .declare(Window, "nth_value", [AnyElement, Int4], AnyElement)
        .accumulate(|call| call.general(Kind::NthValue));
    routines.declare(Window, "ntile", [Int4], Int4).accumulate(|call| call.general(Kind::Ntile));
}

fn shift(call: Aggregation, kind: Kind, native: Native) -> Result<Typed> {
    let mut arguments = call.argument_exprs();
    match (arguments[1].as_literal(), arguments.get(2)) {
        (Some(&ScalarValue::Int32(Some(offset))), None | Some(Expr::Literal(..))) => {
            arguments[1] = lit(i64::from(offset));
            call.windowed(native(), arguments)
        }
        _ => call.general(kind),
    }
}

impl Aggregation<'_> {
    fn windowed(&self, function: Arc<WindowUDF>, arguments: Vec<Expr>) -> Result<Typed> {
        let window = self.window.as_ref().ok_or_else(|| Error::internal("a window function has no window"))?;
        Ok(Typed::new(self.over(window, function.into(), arguments), self.result.clone()))
    }

    fn general(&self, kind: Kind) -> Result<Typed> {
        let function = General { kind, signature: Signature::variadic_any(Volatility::Immutable) };
        self.windowed(Arc::new(WindowUDF::new_from_impl(function)), self.argument_exprs())
    }
}

/// The index of the row that `nth_value` asks for.
pub(super) fn nth_index(position: i32) -> Result<usize> {
    match position {
        1.. => Ok(position as usize - 1),
        _ => bail!(InvalidArgumentForNthValue, "argument of nth_value must be greater than zero"),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Lag,
    Lead,
    NthValue,
    Ntile,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Lag => "lag",
            Self::Lead => "lead",
            Self::NthValue => "nth_value",
            Self::Ntile => "ntile",
        }
    }
}

/// A window function that sees a whole partition, and whose result has the type of its first argument.
#[derive(Debug, PartialEq, Eq, Hash)]
struct General {
    kind: Kind,
    signature: Signature,
}

impl WindowUDFImpl for General {
    fn name(&self) -> &str {
        self.kind.name()
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, call: WindowUDFFieldArgs) -> DataFusionResult<FieldRef> {
        Ok(Arc::new(call.input_fields()[0].as_ref().clone().with_name(call.name()).with_nullable(true)))
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> DataFusionResult<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(Evaluator { kind: self.kind, row: 0 }))
    }
}

#[derive(Debug)]
struct Evaluator {
    kind: Kind,
    /// How many rows of the partition `evaluate` has been called for.
    row: usize,
}

impl PartitionEvaluator for Evaluator {
    fn uses_window_frame(&self) -> bool {
        self.kind == Kind::NthValue
    }

    fn evaluate(&mut self, arguments: &[ArrayRef], frame: &Range<usize>) -> DataFusionResult<ScalarValue> {
        let (values, positions) = (&arguments[0], arguments[1].as_primitive::<Int32Type>());
        let index = positions.is_valid(self.row).then(|| nth_index(positions.value(self.row))).transpose()?;
        self.row += 1;
        match index.and_then(|index| frame.clone().nth(index)) {
            Some(row) => ScalarValue::try_from_array(values, row),
            None => ScalarValue::try_from(values.data_type()),
        }
    }

    fn evaluate_all(&mut self, arguments: &[ArrayRef], rows: usize) -> DataFusionResult<ArrayRef> {
        if self.kind == Kind::Ntile {
            return Ok(ntile(arguments[0].as_primitive::<Int32Type>().iter().next().flatten(), rows)?);
        }
        let null = new_null_array(arguments[0].data_type(), rows);
        let sources = [&arguments[0], arguments.get(2).unwrap_or(&null), &null].map(AsRef::as_ref);
        let direction = if self.kind == Kind::Lag { -1 } else { 1 };
        let source = |(row, offset): (usize, Option<i32>)| match offset
            .map(|offset| row.checked_add_signed(direction * offset as isize))
        {
            Some(Some(other)) if other < rows => (0, other),
            Some(_) => (1, row),
            None => (2, row),
        };
        Ok(interleave(
            &sources,
            &arguments[1].as_primitive::<Int32Type>().iter().enumerate().map(source).collect::<Vec<_>>(),
        )?)
    }
}

/// The first buckets each take one of the rows that are left over.
fn ntile(buckets: Option<i32>, rows: usize) -> Result<ArrayRef> {
    let buckets = match buckets {
        None => return Ok(Arc::new(Int32Array::new_null(rows))),
        Some(buckets @ 1..) => buckets as usize,
        Some(_) => bail!(InvalidArgumentForNtile, "argument of ntile must be greater than zero"),
    };
    let size = |bucket: usize| rows / buckets + usize::from(bucket <= rows % buckets);
    let numbers = (1..=buckets.min(rows)).flat_map(|bucket| std::iter::repeat_n(bucket as i32, size(bucket)));
    Ok(Arc::new(numbers.collect::<Int32Array>()))
}
