//! Window frames with EXCLUDE, which DataFusion lacks.
//!
//! What is left of such a frame is up to three runs of rows. The function is computed anew over them for each row, as
//! PostgreSQL does it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::compute::{partition, take_arrays};
use arrow::datatypes::{DataType, Field, FieldRef, Int32Type, Schema};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    AggregateUDF, Expr, PartitionEvaluator, Signature, Volatility, WindowFunctionDefinition, WindowUDF, WindowUDFImpl,
};
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::Column;

use super::window::nth_index;
use crate::Session;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exclusion {
    NoOthers,
    CurrentRow,
    /// The current row and its peers.
    Group,
    /// Its peers alone.
    Ties,
}

/// What is computed over the rows that are left.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Over<A> {
    Aggregate(A),
    First,
    Last,
    Nth,
}

impl Exclusion {
    /// Makes a call leave out these rows, and those not `kept`. One that pays no heed to its frame stays as it is.
    pub fn apply(self, call: &mut WindowFunction, kept: Expr, session: Arc<dyn Session>) {
        let over = match (&call.fun, call.fun.name()) {
            (WindowFunctionDefinition::AggregateUDF(aggregate), _) => Over::Aggregate(aggregate.clone()),
            (_, "first_value") => Over::First,
            (_, "last_value") => Over::Last,
            (_, "nth_value") => Over::Nth,
            _ => return,
        };
        call.params.args.push(call.params.filter.take().into_iter().fold(kept, |kept, filter| kept.and(*filter)));
        let (name, signature) =
            (format!("{}_excluding_{self:?}", call.fun.name()), Signature::variadic_any(Volatility::Immutable));
        let excluding = Excluding { name, over, exclusion: self, signature, caller: Caller(session) };
        call.fun = Arc::new(WindowUDF::new_from_impl(excluding)).into();
    }
}

/// Takes the function's arguments, and then its FILTER.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Excluding {
    name: String,
    over: Over<Arc<AggregateUDF>>,
    exclusion: Exclusion,
    signature: Signature,
    caller: Caller,
}

/// The session, which can stop the work but has no part in its result. So all are equal.
#[derive(Clone)]
struct Caller(Arc<dyn Session>);

impl PartialEq for Caller {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Caller {}

impl Hash for Caller {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Caller {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Caller")
    }
}

impl Excluding {
    fn result_type(&self, inputs: &[FieldRef]) -> Result<DataType> {
        Ok(match &self.over {
            Over::Aggregate(aggregate) => aggregate.return_field(&inputs[..inputs.len() - 1])?.data_type().clone(),
            _ => inputs[0].data_type().clone(),
        })
    }
}

impl WindowUDFImpl for Excluding {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn field(&self, call: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(call.name(), self.result_type(call.input_fields())?, true)))
    }

    fn partition_evaluator(&self, call: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        let arguments = &call.input_fields()[..call.input_fields().len() - 1];
        let over = match &self.over {
            Over::Aggregate(aggregate) => {
                let columns =
                    arguments.iter().enumerate().map(|(index, field)| Arc::new(Column::new(field.name(), index)) as _);
                let builder = AggregateExprBuilder::new(aggregate.clone(), columns.collect());
                Over::Aggregate(builder.schema(Arc::new(Schema::new(arguments.to_vec()))).alias(&self.name).build()?)
            }
            Over::First => Over::First,
            Over::Last => Over::Last,
            Over::Nth => Over::Nth,
        };
        let (exclusion, caller) = (self.exclusion, self.caller.clone());
        Ok(Box::new(Evaluator { over, exclusion, caller, arity: arguments.len(), row: 0, peers: Vec::new() }))
    }
}

#[derive(Debug)]
struct Evaluator {
    over: Over<AggregateFunctionExpr>,
    exclusion: Exclusion,
    caller: Caller,
    arity: usize,
    /// The row of the partition that is evaluated next.
    row: usize,
    /// The partition's groups of peers, from the current row's on, last first.
    peers: Vec<Range<usize>>,
}

impl Evaluator {
    fn peers_of(&mut self, row: usize, keys: &[ArrayRef], rows: usize) -> Result<Range<usize>> {
        if row == 0 && !keys.is_empty() {
            self.peers = partition(keys)?.ranges().into_iter().rev().collect();
        }
        self.peers.pop_if(|peers| peers.end == row);
        Ok(self.peers.last().cloned().unwrap_or(0..rows))
    }
}

impl PartitionEvaluator for Evaluator {
    fn uses_window_frame(&self) -> bool {
        true
    }

    /// After the call's own arguments, DataFusion passes the window's ordering keys.
    fn evaluate(&mut self, columns: &[ArrayRef], frame: &Range<usize>) -> Result<ScalarValue> {
        // A partition is computed without a pause, in time that grows with the square of its rows.
        self.caller.0.check_cancelled()?;
        let (arguments, filter) = (&columns[..self.arity], columns[self.arity].as_boolean());
        let (row, exclusion) = (self.row, self.exclusion);
        self.row += 1;
        let peers = self.peers_of(row, &columns[self.arity + 1..], filter.len())?;
        let is_excluded = |other: usize| match exclusion {
            Exclusion::NoOthers => false,
            Exclusion::CurrentRow => other == row,
            Exclusion::Group => peers.contains(&other),
            Exclusion::Ties => other != row && peers.contains(&other),
        };
        let mut rows =
            frame.clone().filter(|&other| !is_excluded(other) && filter.is_valid(other) && filter.value(other));
        let chosen = match &self.over {
            Over::Aggregate(aggregate) => {
                let (rows, mut accumulator) =
                    (UInt64Array::from_iter_values(rows.map(|row| row as u64)), aggregate.create_accumulator()?);
                accumulator.update_batch(&take_arrays(arguments, &rows, None)?)?;
                return accumulator.evaluate();
            }
            Over::First => rows.next(),
            Over::Last => rows.next_back(),
            Over::Nth if arguments[1].is_null(row) => None,
            Over::Nth => rows.nth(nth_index(arguments[1].as_primitive::<Int32Type>().value(row))?),
        };
        chosen
            .map_or_else(|| arguments[0].data_type().try_into(), |row| ScalarValue::try_from_array(&arguments[0], row))
    }
}
