//! Aggregates that keep a small state for each group.
//!
//! A [`Fold`] says how to add a row to a state and how to merge two states. That is enough for all that DataFusion
//! asks: grouped and plain aggregation, partial results, and moving window frames, which never subtract and so never
//! drift.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Aggregation;
use crate::routine::columns_kernel;
use crate::typing::types_of;
use crate::{Error, Output, Result, Type, Typed};

/// The state of one group. The default is that of no rows.
pub(super) trait Fold: Clone + Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// A batch of arguments.
    type Input;

    fn input(arguments: &[ArrayRef]) -> Option<Self::Input>;

    /// Adds a row in which no argument is NULL.
    fn add(&mut self, input: &Self::Input, row: usize) -> Result<()>;

    /// Adds the rows of `later`, which came after this state's.
    fn merge(&mut self, later: &Self) -> Result<()>;
}

type Finish<F> = Arc<dyn Fn(&[F]) -> Result<ArrayRef> + Send + Sync>;

impl Aggregation<'_> {
    /// Computes this call by the fold `F`, whose last state `finish` makes a value of the result type.
    pub(super) fn fold<F: Fold, Out: Output>(
        self,
        finish: impl Fn(&F) -> Out + Send + Sync + 'static,
    ) -> Result<Typed> {
        let data_type = self.result.arrow_type();
        self.fold_columns::<F>(Arc::new(move |states| {
            let mut builder = Out::builder(states.len());
            states.iter().try_for_each(|state| finish(state).append(&mut builder))?;
            Out::finish(builder, &data_type)
        }))
    }

    fn fold_columns<F: Fold>(self, finish: Finish<F>) -> Result<Typed> {
        if self.distinct || !self.order_by.is_empty() {
            let kernel = columns_kernel(move |call| {
                let group = |row| {
                    let values: Vec<_> =
                        call.arguments().iter().map(|lists| lists.as_list::<i32>().value(row)).collect();
                    let mut state = F::default();
                    for_each_row::<F>(&values, None, |input, row| state.add(input, row)).map(|()| state)
                };
                finish(&(0..call.rows()).map(group).collect::<Result<Vec<_>>>()?)
            });
            return self.collect(Vec::new(), kernel);
        }
        // DataFusion's optimizer takes an aggregate named `sum` for its own, and applies it twice.
        let name = if self.name == "sum" { "total" } else { self.name };
        let signature = Signature::any(self.arguments.len(), Volatility::Immutable);
        let function =
            Folding { name, arguments: types_of(&self.arguments), result: self.result.clone(), signature, finish };
        let call = self.native(Arc::new(AggregateUDF::new_from_impl(function)), self.argument_exprs());
        Ok(Typed::new(call, self.result))
    }
}

/// Visits the rows that pass the filter and have no NULL argument.
#[inline]
fn for_each_row<F: Fold>(
    arguments: &[ArrayRef],
    filter: Option<&BooleanArray>,
    mut visit: impl FnMut(&F::Input, usize) -> Result<()>,
) -> Result<()> {
    let input = F::input(arguments).ok_or_else(|| Error::internal("an aggregate's input is not of its type"))?;
    let passing = filter.map(|filter| NullBuffer::new(filter.values().clone()));
    let masks =
        arguments.iter().map(|argument| argument.nulls()).chain([passing.as_ref(), filter.and_then(Array::nulls)]);
    match masks.fold(None, |all: Option<NullBuffer>, mask| NullBuffer::union(all.as_ref(), mask)) {
        Some(mask) if mask.null_count() > 0 => mask.valid_indices().try_for_each(|row| visit(&input, row)),
        _ => (0..arguments[0].len()).try_for_each(|row| visit(&input, row)),
    }
}

fn save<F: Fold>(states: &[F]) -> Result<ArrayRef> {
    let (mut builder, mut bytes) = (BinaryViewBuilder::with_capacity(states.len()), Vec::new());
    for state in states {
        bytes.clear();
        bytes = postcard::to_extend(state, bytes).map_err(Error::internal)?;
        builder.append_value(&bytes);
    }
    Ok(Arc::new(builder.finish()))
}

fn load<F: Fold>(saved: &[ArrayRef], mut visit: impl FnMut(usize, F) -> Result<()>) -> Result<()> {
    let mut states = saved[0].as_binary_view().iter().enumerate().filter_map(|(row, bytes)| Some((row, bytes?)));
    states.try_for_each(|(row, bytes)| visit(row, postcard::from_bytes(bytes).map_err(Error::internal)?))
}

struct Folding<F> {
    name: &'static str,
    arguments: Vec<Type>,
    result: Type,
    signature: Signature,
    finish: Finish<F>,
}

impl<F: Fold> AggregateUDFImpl for Folding<F> {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.result.arrow_type())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> DataFusionResult<Vec<FieldRef>> {
        Ok(vec![Type::Bytea.field(format_state_name(call.name, "state"))])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn default_value(&self, _: &DataType) -> DataFusionResult<ScalarValue> {
        ScalarValue::try_from_array(&(self.finish)(&[F::default()])?, 0)
    }

    fn accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(Frame { newer: F::default(), newer_rows: None, older: Vec::new(), finish: self.finish.clone() }))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn Accumulator>> {
        Ok(Box::new(Frame {
            newer: F::default(),
            newer_rows: Some(Vec::new()),
            older: Vec::new(),
            finish: self.finish.clone(),
        }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> DataFusionResult<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups { states: Vec::new(), finish: self.finish.clone() }))
    }
}

impl<F> PartialEq for Folding<F> {
    fn eq(&self, other: &Self) -> bool {
        (self.name, &self.arguments) == (other.name, &other.arguments)
    }
}

impl<F> Eq for Folding<F> {}

impl<F> Hash for Folding<F> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl<F> fmt::Debug for Folding<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}{:?}", self.name, self.arguments)
    }
}

struct Groups<F> {
    states: Vec<F>,
    finish: Finish<F>,
}

impl<F: Fold> GroupsAccumulator for Groups<F> {
    fn update_batch(
        &mut self,
        arguments: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> DataFusionResult<()> {
        self.states.resize_with(group_count, F::default);
        let states = self.states.as_mut_slice();
        Ok(for_each_row::<F>(arguments, filter, |input, row| states[groups[row]].add(input, row))?)
    }

    fn merge_batch(&mut self, saved: &[ArrayRef], groups: &[usize], group_count: usize) -> DataFusionResult<()> {
        self.states.resize_with(group_count, F::default);
        Ok(load(saved, |row, state| self.states[groups[row]].merge(&state))?)
    }

    fn evaluate(&mut self, emit: EmitTo) -> DataFusionResult<ArrayRef> {
        Ok((self.finish)(&emit.take_needed(&mut self.states))?)
    }

    fn state(&mut self, emit: EmitTo) -> DataFusionResult<Vec<ArrayRef>> {
        Ok(vec![save(&emit.take_needed(&mut self.states))?])
    }

    fn convert_to_state(
        &self,
        arguments: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> DataFusionResult<Vec<ArrayRef>> {
        let mut states = vec![F::default(); arguments[0].len()];
        for_each_row::<F>(arguments, filter, |input, row| states[row].add(input, row))?;
        Ok(vec![save(&states)?])
    }

    fn size(&self) -> usize {
        self.states.capacity() * size_of::<F>()
    }
}

/// One group, or a window frame. A frame that moves is a queue made of two stacks, so each row costs a few merges.
struct Frame<F> {
    /// All the rows that came since `older` was last filled.
    newer: F,
    /// The state of each of those alone, if rows will leave the frame.
    newer_rows: Option<Vec<F>>,
    /// For each of the other rows, the state of it and the later ones among them. The oldest is last.
    older: Vec<F>,
    finish: Finish<F>,
}

impl<F: Fold> Accumulator for Frame<F> {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> DataFusionResult<()> {
        // A local state can live in registers.
        let mut state = std::mem::take(&mut self.newer);
        for_each_row::<F>(arguments, None, |input, row| state.add(input, row))?;
        self.newer = state;
        if let Some(rows) = &mut self.newer_rows {
            let first = rows.len();
            rows.resize_with(first + arguments[0].len(), F::default);
            for_each_row::<F>(arguments, None, |input, row| rows[first + row].add(input, row))?;
        }
        Ok(())
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> DataFusionResult<()> {
        for _ in 0..arguments[0].len() {
            if self.older.is_empty() {
                self.newer = F::default();
                for mut state in self.newer_rows.iter_mut().flat_map(|rows| rows.drain(..).rev()) {
                    self.older.last().map_or(Ok(()), |later| state.merge(later))?;
                    self.older.push(state);
                }
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        self.newer_rows.is_some()
    }

    fn merge_batch(&mut self, saved: &[ArrayRef]) -> DataFusionResult<()> {
        Ok(load(saved, |_, state| self.newer.merge(&state))?)
    }

    fn evaluate(&mut self) -> DataFusionResult<ScalarValue> {
        let mut state = self.older.last().cloned().unwrap_or_default();
        state.merge(&self.newer)?;
        ScalarValue::try_from_array(&(self.finish)(&[state])?, 0)
    }

    fn state(&mut self) -> DataFusionResult<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&save(std::slice::from_ref(&self.newer))?, 0)?])
    }

    fn size(&self) -> usize {
        size_of::<Self>() + (self.older.capacity() + self.newer_rows.as_ref().map_or(0, Vec::capacity)) * size_of::<F>()
    }
}

impl<F> fmt::Debug for Frame<F> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Frame").finish_non_exhaustive()
    }
}
