//! The order of a query's joins, and the side of each that is held in memory.
//!
//! DataFusion joins tables in the order that FROM names them, and guesses sizes from statistics that a scan does not
//! have. This rule runs once filters have reached their scans, and works from the scans' own counts of rows.
//!
//! Invariant: a join's left input, which DataFusion holds whole, is the one that is estimated to be smaller, except
//! among system tables, which are all small.

mod estimate;
mod region;
mod search;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType, Result};
use datafusion::logical_expr::{Join, LogicalPlan, Projection};
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use recursive::recursive;

use self::estimate::Domain;
use self::region::Region;
use crate::execute::Execution;

pub(super) struct OrderJoins {
    execution: Execution,
    /// The optimizer's later passes would see each join alone, between projections.
    has_run: AtomicBool,
}

impl OrderJoins {
    pub fn new(execution: Execution) -> Self {
        Self { execution, has_run: AtomicBool::new(false) }
    }
}

impl fmt::Debug for OrderJoins {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl OptimizerRule for OrderJoins {
    fn name(&self) -> &str {
        "order_joins"
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if self.has_run.swap(true, Ordering::Relaxed)
            || !plan.exists(|node| Ok(matches!(node, LogicalPlan::Join(_))))?
        {
            return Ok(Transformed::no(plan));
        }
        Ok(Transformed::yes(Planner::new(&self.execution).plan(plan)?.plan))
    }
}

/// About how many rows an optimized plan gives.
pub fn estimated_rows(plan: LogicalPlan, execution: &Execution) -> Result<f64> {
    Ok(Planner::new(execution).plan(plan)?.rows)
}

/// A plan, and about how many rows it gives.
struct Sized {
    plan: LogicalPlan,
    rows: f64,
}

struct Planner<'a> {
    execution: &'a Execution,
    /// One map serves a whole plan, as its columns' names all differ.
    domains: HashMap<Column, Domain>,
    /// The rows of each shared plan, by its address.
    shared_rows: HashMap<usize, f64>,
}

impl<'a> Planner<'a> {
    fn new(execution: &'a Execution) -> Self {
        Self { execution, domains: HashMap::new(), shared_rows: HashMap::new() }
    }

    /// A plan with the same columns in the same order.
    #[recursive]
    fn plan(&mut self, plan: LogicalPlan) -> Result<Sized> {
        let schema = plan.schema().clone();
        let Sized { plan, rows } = match plan {
            plan if Region::starts_at(&plan) => Region::of(plan, self)?.ordered(self)?,
            LogicalPlan::Join(join) if join.join_type == JoinType::LeftSemi && Region::starts_at(&join.left) => {
                let (region, right) = (Region::of((*join.left).clone(), self)?, self.plan((*join.right).clone())?);
                region.ordered_with_semi_join(join, right, self)?
            }
            LogicalPlan::Join(join) => {
                let (left, right) = (self.plan((*join.left).clone())?, self.plan((*join.right).clone())?);
                self.join(join, left, right)?
            }
            plan => {
                let mut inputs = Vec::new();
                let plan = plan.map_children(|input| {
                    let Sized { plan, rows } = self.plan(input)?;
                    inputs.push(rows);
                    Ok(Transformed::yes(plan))
                })?;
                Sized { rows: self.rows_of(&plan.data, &inputs)?.max(1.0), plan: plan.data }
            }
        };
        let is_reordered = !plan.schema().logically_equivalent_names_and_types(&schema);
        let plan = if is_reordered {
            LogicalPlan::Projection(Projection::new_from_schema(Arc::new(plan), schema))
        } else {
            plan
        };
        Ok(Sized { plan, rows })
    }

    /// An outer, semi, anti or mark join over new inputs.
    fn join(&self, join: Join, left: Sized, right: Sized) -> Result<Sized> {
        let rows = self.rows_of_join(&join, left.rows, right.rows).max(1.0);
        let Join { on, filter, join_type, join_constraint, null_equality, null_aware, .. } = join;
        let (left, right, on, join_type) = match right.rows < left.rows {
            true => (right, left, on.into_iter().map(|(left, right)| (right, left)).collect(), join_type.swap()),
            false => (left, right, on, join_type),
        };
        let (left, right) = (Arc::new(left.plan), Arc::new(right.plan));
        let join = Join::try_new(left, right, on, filter, join_type, join_constraint, null_equality, null_aware)?;
        Ok(Sized { plan: LogicalPlan::Join(join), rows })
    }
}
