//! Key order in place of a sort, forwards or in reverse; and `min` and `max` from the two ends of a key.

use std::sync::Arc;

use arrow::compute::SortOptions;
use bennu_store::value::Datum;
use bennu_store::{Order, ReadMode};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};

use super::ends::{takes_every_row, thinned_for_aggregate, thinned_for_filter};
use super::exec::ScanExec;
use super::path::Path;
use super::plan::Scan;
use super::pushdown::{Cut, KeyTree, Narrowing};

/// One column of an ORDER BY, as a position among the source's.
#[derive(Clone, Copy, Debug)]
pub(super) struct SortColumn {
    pub column: usize,
    pub options: SortOptions,
}

impl Scan {
    /// The direction in which `path` gives rows sorted by `sort`. Columns with only one value sort either way.
    pub(super) fn direction(&self, path: &Path, sort: &[SortColumn]) -> Option<Order> {
        let is_pinned = |column| self.values_of(column).pinned().is_some();
        let mut parts = path.parts().filter(|(column, _)| !column.is_some_and(is_pinned));
        let mut direction = None;
        for SortColumn { column, options } in sort.iter().filter(|sorted| !is_pinned(sorted.column)) {
            let Some((held, descending)) = parts.next() else {
                // The key is used up. Where it is unique, no ties are left to break.
                let is_unique = matches!(self.reading.mode, ReadMode::Rows | ReadMode::TimeRange(_));
                return is_unique.then_some(direction.unwrap_or(Order::Forward));
            };
            let needed = if options.descending == descending { Order::Forward } else { Order::Reverse };
            let nulls_agree = options.nulls_first == options.descending || !self.may_be_null(*column);
            if held != Some(*column) || !nulls_agree || *direction.get_or_insert(needed) != needed {
                return None;
            }
        }
        Some(direction.unwrap_or(Order::Forward))
    }

    fn values_of(&self, column: usize) -> KeyTree {
        Narrowing::new(&self.inputs.conditions, &[Some(column)]).tree
    }

    pub(super) fn may_be_null(&self, column: usize) -> bool {
        let values = self.values_of(column);
        let last = values.branches().last();
        self.columns[column].nullable && last.is_none_or(|(_, end, _)| matches!(end, Cut::After(Datum::Null)))
    }
}

/// The optimizer rule that asks the scan under a node for the order, or the ends, that the node needs.
pub fn use_key_order(plan: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let input = if let Some(sort) = plan.downcast_ref::<SortExec>() {
        ordered(sort.input(), sort.expr().to_vec(), sort.fetch())?
    } else if let Some(aggregate) = plan.downcast_ref::<AggregateExec>() {
        extremes(aggregate)?.map_or_else(|| thinned_for_aggregate(aggregate), |ends| Ok(Some(ends)))?
    } else if let Some(filter) = plan.downcast_ref::<FilterExec>() {
        thinned_for_filter(filter)?
    } else {
        None
    };
    match input {
        Some(input) => replace_children_if_necessary(plan, vec![input]).map(Transformed::yes),
        None => Ok(Transformed::no(plan)),
    }
}

/// `plan` with its rows in order, if it is a scan that has the order under operators that keep it.
#[recursive::recursive]
fn ordered(
    plan: &Arc<dyn ExecutionPlan>,
    mut order: Vec<PhysicalSortExpr>,
    fetch: Option<usize>,
) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    let input = if let Some(scan) = plan.downcast_ref::<ScanExec>() {
        return scan.ordered(&order, fetch);
    } else if let Some(projection) = plan.downcast_ref::<ProjectionExec>() {
        for sorted in &mut order {
            sorted.expr = projection.projection_expr().unproject_expr(&sorted.expr)?;
        }
        ordered(projection.input(), order, fetch)?
    } else if let Some(filter) =
        plan.downcast_ref::<FilterExec>().filter(|it| it.projection().is_none() && it.fetch().is_none())
    {
        ordered(filter.input(), order, None)?
    } else {
        None
    };
    input.map(|input| replace_children_if_necessary(plan.clone(), vec![input])).transpose()
}

/// For an aggregate of nothing but `min` and `max`, an input of only the rows that have those values.
fn extremes(aggregate: &AggregateExec) -> Result<Option<Arc<dyn ExecutionPlan>>> {
    if !takes_every_row(aggregate) || !aggregate.group_expr().is_true_no_grouping() || aggregate.aggr_expr().is_empty()
    {
        return Ok(None);
    }
    let mut ends = Vec::new();
    for call in aggregate.aggr_expr() {
        let (name @ ("min" | "max"), [argument]) = (call.fun().name(), &call.expressions()[..]) else {
            return Ok(None);
        };
        let first =
            PhysicalSortExpr::new(argument.clone(), SortOptions { descending: name == "max", nulls_first: false });
        let Some(end) = ordered(aggregate.input(), vec![first], Some(1))? else { return Ok(None) };
        ends.push(end);
    }
    // Under a filter the scans have no limit, and several would read more than the one.
    let is_filtered = aggregate.input().exists(|node| Ok(node.is::<FilterExec>()))?;
    if is_filtered { Ok(None) } else { UnionExec::try_new(ends).map(Some) }
}
