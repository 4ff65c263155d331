//! Expressions over rows that a write has in hand: assignments, conditions and RETURNING.
//!
//! They are compiled once, when the statement is bound. Only those with a subquery need a plan, which then reads the
//! rows from a [`Slot`].

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::{SchemaRef, UInt64Type};
use bennu_pg::Result;
use datafusion::common::DFSchema;
use datafusion::logical_expr::Expr;
use futures::TryStreamExt;

use super::rows::Rows;
use super::slot::{Slot, anonymous, numbered};
use crate::bind::{Binder, has_subquery};
use crate::execute::{Compiled, Execution, Query};

/// Expressions without subqueries, over the leading columns of [`Rows`].
pub struct Expressions {
    input: SchemaRef,
    compiled: Vec<Compiled>,
}

impl Expressions {
    pub fn new(input: &DFSchema, expressions: impl IntoIterator<Item = Expr>) -> Result<Self> {
        let compiled = expressions.into_iter().map(|expression| Compiled::new(expression, input));
        Ok(Self { input: anonymous(input.as_arrow()), compiled: compiled.collect::<Result<_>>()? })
    }

    /// Expressions that read no column.
    pub fn constant(expressions: impl IntoIterator<Item = Expr>) -> Result<Self> {
        Self::new(&DFSchema::empty(), expressions)
    }

    pub fn evaluate(&self, rows: &Rows, execution: &Execution) -> Result<Vec<ArrayRef>> {
        if self.compiled.is_empty() {
            return Ok(Vec::new());
        }
        let batch = rows.batch(&self.input)?;
        self.compiled.iter().map(|compiled| compiled.evaluate(&batch, execution)).collect()
    }

    /// The rows for which every expression is true.
    pub fn filter(&self, rows: &Rows, execution: &Execution) -> Result<Rows> {
        let verdicts = self.evaluate(rows, execution)?;
        rows.filter(|row| verdicts.iter().all(|verdict| verdict.is_valid(row) && verdict.as_boolean().value(row)))
    }
}

/// A condition, and values to compute for the rows that meet it.
pub enum Formula {
    Compiled { condition: Expressions, values: Expressions },
    Planned { slot: Arc<Slot>, query: Box<Query> },
}

impl Formula {
    pub fn new(binder: &mut Binder, input: &DFSchema, condition: Option<Expr>, values: Vec<Expr>) -> Result<Self> {
        if !condition.iter().chain(&values).any(has_subquery) {
            let condition = Expressions::new(input, condition)?;
            return Ok(Self::Compiled { condition, values: Expressions::new(input, values)? });
        }
        // Subqueries become joins, which may reorder rows, so each row carries its index through the plan.
        let (input, index) = numbered(binder, input)?;
        let (slot, mut plan) = Slot::new(&input)?;
        if let Some(condition) = condition {
            plan = binder.filter(plan, condition)?;
        }
        let plan = binder.project_by_position(plan, values.into_iter().chain([Expr::Column(index)]))?;
        Ok(Self::Planned { slot, query: Box::new(Query::new(plan)) })
    }

    /// How many leading columns it reads.
    pub fn width(&self) -> usize {
        match self {
            Self::Compiled { values, .. } => values.input.fields().len(),
            Self::Planned { slot, .. } => slot.width() - 1,
        }
    }

    /// The rows that meet the condition, in order, and their values.
    pub async fn evaluate(&self, rows: &Rows, execution: &Execution) -> Result<(Rows, Vec<ArrayRef>)> {
        let (slot, query) = match self {
            Self::Planned { slot, query } => (slot, query),
            Self::Compiled { condition, values } => {
                let kept = condition.filter(rows, execution)?;
                let values = values.evaluate(&kept, execution)?;
                return Ok((kept, values));
            }
        };
        let indexes: ArrayRef = Arc::new(UInt64Array::from_iter_values(0..rows.len() as u64));
        let _filled = slot.fill(vec![rows.with(rows.columns[..self.width()].to_vec()).beside(&[indexes])])?;
        let results = Box::pin(query.run(execution)).await?;
        let schema = results.schema();
        let batches: Vec<RecordBatch> = results.try_collect().await?;
        let mut results = Rows::of(arrow::compute::concat_batches(&schema, &batches)?);

        let indexes = results.columns.split_off(results.columns.len() - 1);
        let indexes = indexes[0].as_primitive::<UInt64Type>().values();
        let mut order: Vec<usize> = (0..results.len()).collect();
        order.sort_unstable_by_key(|&result| indexes[result]);
        let kept: Vec<usize> = order.iter().map(|&result| indexes[result] as usize).collect();
        Ok((rows.take(&kept)?, results.take(&order)?.columns))
    }
}
