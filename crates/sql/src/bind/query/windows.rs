//! Plan nodes for the window functions in a query's expressions: one for each distinct partitioning and order.

use std::sync::Arc;

use bennu_pg::{Result, SortKey};
use datafusion::logical_expr::{Expr, LogicalPlan, Window};

use super::targets::replace_each;
use crate::bind::Binder;
use crate::bind::marker::is_window;
use crate::bind::plan::{intern, visit};

/// Their results depend on which rows are peers, so they cannot take on a subquery's order.
const RANKING: [&str; 4] = ["rank", "dense_rank", "percent_rank", "cume_dist"];

impl Binder {
    /// Replaces each window function by a column. One with no ORDER BY sees its rows in `input_order`.
    pub(super) fn windows(
        &mut self,
        mut plan: LogicalPlan,
        exprs: &mut [&mut Expr],
        input_order: &[SortKey],
    ) -> Result<LogicalPlan> {
        let mut written = Vec::new();
        for expr in exprs.iter() {
            visit(&**expr, |expr| {
                if is_window(expr) {
                    intern(&mut written, expr);
                }
            });
        }
        let mut calls = written.clone();
        plan = self.lift(plan, &mut calls.iter_mut().collect::<Vec<_>>())?;
        let (mut layouts, mut nodes, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for mut call in calls {
            let Expr::WindowFunction(function) = &mut call else { continue };
            if function.params.order_by.is_empty() && !RANKING.contains(&function.fun.name()) {
                function.params.order_by = self.sorts(input_order)?;
            }
            let layout =
                intern(&mut layouts, &(function.params.partition_by.clone(), function.params.order_by.clone()));
            nodes.resize_with(layouts.len(), Vec::new);
            columns.push(self.output_of(&call, &mut nodes[layout]));
        }
        for calls in nodes {
            plan = LogicalPlan::Window(Window::try_new(calls, Arc::new(plan))?);
        }
        replace_each(exprs, &written, &columns)?;
        Ok(plan)
    }
}
