//! Runs a plan's uncorrelated subqueries before it is optimized, and puts their values in as constants.
//!
//! The binder makes such a subquery a cross join with the one row of an aggregate. As a constant, its value can bound a
//! scan instead: `at > (SELECT max(at) - interval '1 hour' FROM t)` reads only that hour.

use std::sync::Arc;

use arrow::datatypes::DataType;
use bennu_pg::{Error, Result};
use datafusion::catalog::cte_worktable::CteWorkTable;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, ScalarValue};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Volatility, create_udf, lit};
use datafusion::physical_plan::collect;

use crate::execute::Execution;

pub async fn inline_subqueries(mut plan: LogicalPlan, execution: &Execution) -> Result<LogicalPlan> {
    while let Some(subquery) = last_subquery(&plan)? {
        let values = values_of(&subquery, execution).await?;
        let inline = |node: LogicalPlan| {
            let Some((_, outer)) = sides(&node).filter(|(found, _)| **found == subquery) else {
                return Ok(Transformed::no(node));
            };
            let names = subquery.schema().columns().into_iter();
            let constants =
                values.iter().zip(names).map(|(value, name)| value.clone().alias_qualified(name.relation, name.name));
            let columns = constants.chain(outer.schema().columns().into_iter().map(Expr::Column)).collect();
            Projection::try_new(columns, outer.clone()).map(LogicalPlan::Projection).map(Transformed::yes)
        };
        // A constant is not nullable, as the column was, and DataFusion checks that schemas say so.
        plan =
            plan.transform_down(inline)?.data.transform_up(|node| node.recompute_schema().map(Transformed::yes))?.data;
    }
    Ok(plan)
}

/// The last has no other within it.
fn last_subquery(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let mut last = None;
    plan.apply(|node| {
        last = sides(node).or(last);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(last.map(|(subquery, _)| subquery.clone()))
}

/// The subquery and the outer rows, if the node joins such a pair.
fn sides(node: &LogicalPlan) -> Option<(&LogicalPlan, &Arc<LogicalPlan>)> {
    let LogicalPlan::Join(join) = node else { return None };
    let LogicalPlan::Projection(top) = &*join.left else { return None };
    let is_cross = join.join_type == JoinType::Inner && join.on.is_empty() && join.filter.is_none();
    let is_one_row = matches!(&*top.input, LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty());
    let is_round = |node: &LogicalPlan| {
        Ok(matches!(node, LogicalPlan::TableScan(scan) if source_as_provider(&scan.source)?.is::<CteWorkTable>()))
    };
    (is_cross && is_one_row && !top.input.exists(is_round).ok()?).then_some((&join.left, &join.right))
}

async fn values_of(subquery: &LogicalPlan, execution: &Execution) -> Result<Vec<Expr>> {
    let plan = execution.physical(subquery.clone()).await?;
    match collect(plan, execution.task_context()).await.map_err(Error::from) {
        Ok(batches) => {
            let row = batches
                .iter()
                .find(|batch| batch.num_rows() > 0)
                .ok_or_else(|| Error::internal("an aggregate gave no row"))?;
            row.columns().iter().map(|column| Ok(lit(ScalarValue::try_from_array(column, 0)?))).collect()
        }
        // As in PostgreSQL, too many rows or a bad value matter only if some outer row asks.
        Err(error) if matches!(&error.state.code()[..2], "21" | "22") => {
            Ok(subquery.schema().fields().iter().map(|field| failure(error.clone(), field.data_type())).collect())
        }
        Err(error) => Err(error),
    }
}

fn failure(error: Error, data_type: &DataType) -> Expr {
    let fail = Arc::new(move |_: &[_]| Err(error.clone().into()));
    create_udf("failed_subquery", Vec::new(), data_type.clone(), Volatility::Volatile, fail).call(Vec::new())
}
