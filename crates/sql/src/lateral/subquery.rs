//! Runs a subquery for each distinct row of outer values.
//!
//! The values go into the plan as literals before it is optimized, so each run gets the key ranges, order and limit
//! that the same query would get if a client had sent it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::concat;
use bennu_pg::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, ScalarValue};
use datafusion::datasource::provider_as_source;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use futures::{StreamExt, stream};

use super::generator::{Generated, Generation, Generator};
use super::shared::Collected;
use crate::execute::Turn;
use crate::scan::Source;

/// Results go on after this many runs even if they make a small batch, so that a LIMIT above can stop the rest.
const RUNS_PER_BATCH: usize = 32;

/// Results are remembered for one batch of outer rows, if they have at most this many rows.
const REMEMBERED_ROWS_MAX: usize = 64;

/// Takes a value for each parameter, and last a boolean: whether the row needs the subquery at all.
#[derive(Debug)]
pub struct Subquery {
    pub plan: LogicalPlan,
    /// The outer references in the plan.
    pub parameters: Vec<Column>,
    pub volatile: bool,
}

impl Subquery {
    fn instantiate(&self, values: &[ScalarValue]) -> Result<LogicalPlan> {
        let replace = |expr: Expr| {
            let Expr::OuterReferenceColumn(_, column) = &expr else { return Ok(Transformed::no(expr)) };
            Ok(match self.parameters.iter().position(|parameter| parameter == column) {
                Some(position) => Transformed::yes(Expr::Literal(values[position].clone(), None)),
                None => Transformed::no(expr),
            })
        };
        let plan = self.plan.clone().transform_up(|mut node| {
            if let LogicalPlan::TableScan(scan) = &mut node
                && let Some(source) = Source::of(scan).filter(|source| source.times().any(Expr::contains_outer))
            {
                let mut source = source.clone();
                for time in source.times_mut() {
                    *time = std::mem::take(time).transform_up(replace)?.data;
                }
                scan.source = provider_as_source(Arc::new(source));
            }
            let names = NamePreserver::new(&node);
            let node = node.map_expressions(|expr| {
                if matches!(expr, Expr::GroupingSet(_)) {
                    return expr.transform_up(replace);
                }
                let name = names.save(&expr);
                Ok(expr.transform_up(replace)?.update_data(|expr| name.restore(expr)))
            })?;
            // A literal is not nullable, as the reference was, and DataFusion checks that schemas say so.
            node.map_data(LogicalPlan::recompute_schema).map(|node| Transformed::yes(node.data))
        })?;
        Ok(plan.data)
    }
}

impl Generator for Subquery {
    fn generate(self: Arc<Self>, arguments: RecordBatch, task: Arc<TaskContext>) -> Generation {
        let cursor = Cursor { subquery: self, arguments, task, row: 0, remembered: HashMap::new() };
        let step = |mut cursor: Cursor| async move { Ok(cursor.next().await?.map(|generated| (generated, cursor))) };
        stream::try_unfold(cursor, step).boxed()
    }

    fn is_volatile(&self) -> bool {
        self.volatile
    }
}

struct Cursor {
    subquery: Arc<Subquery>,
    arguments: RecordBatch,
    task: Arc<TaskContext>,
    row: usize,
    remembered: HashMap<Vec<ScalarValue>, Vec<RecordBatch>>,
}

impl Cursor {
    async fn next(&mut self) -> Result<Option<Generated>> {
        let (mut origins, mut batches, mut runs) = (Vec::new(), Vec::new(), 0);
        let (batch_size, mut turn) = (self.task.session_config().batch_size(), Turn::begin());
        while self.row < self.arguments.num_rows()
            && (origins.is_empty() || origins.len() < batch_size && runs < RUNS_PER_BATCH)
        {
            if let Some(values) = self.outer_values()? {
                runs += usize::from(!self.remembered.contains_key(&values));
                for batch in self.result(values).await? {
                    origins.resize(origins.len() + batch.num_rows(), self.row as u32);
                    batches.push(batch);
                }
            }
            self.row += 1;
            turn.pass_if_over().await;
        }
        let Some(first) = batches.first() else { return Ok(None) };
        let column = |index| concat(&batches.iter().map(|batch| batch.column(index).as_ref()).collect::<Vec<_>>());
        let columns = (0..first.num_columns()).map(column).collect::<Result<_, _>>()?;
        Ok(Some(Generated { origins: origins.into(), columns }))
    }

    /// The current row's values, if it needs the subquery.
    fn outer_values(&self) -> Result<Option<Vec<ScalarValue>>> {
        let (values, needed) = self.arguments.columns().split_at(self.subquery.parameters.len());
        let needed = needed[0].as_boolean();
        if needed.is_null(self.row) || !needed.value(self.row) {
            return Ok(None);
        }
        Ok(Some(values.iter().map(|values| ScalarValue::try_from_array(values, self.row)).collect::<Result<_, _>>()?))
    }

    async fn result(&mut self, values: Vec<ScalarValue>) -> Result<Vec<RecordBatch>> {
        if let Some(batches) = self.remembered.get(&values) {
            return Ok(batches.clone());
        }
        let batches = Collected::run(self.subquery.instantiate(&values)?, &self.task).await?.batches;
        if !self.subquery.volatile && batches.iter().map(RecordBatch::num_rows).sum::<usize>() <= REMEMBERED_ROWS_MAX {
            self.remembered.insert(values, batches.clone());
        }
        Ok(batches)
    }
}

impl fmt::Display for Subquery {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("subquery for each row")
    }
}
