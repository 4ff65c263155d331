//! Takes adjacent inner joins apart, and puts them together in a better order.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::common::{JoinConstraint, JoinType, NullEquality, Result};
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, Join, LogicalPlan, Operator, TableType, binary_expr};
use recursive::recursive;

use super::estimate::{Domain, selectivity};
use super::search::{Graph, Pair};
use super::{Planner, Sized};
use crate::bind::conjunction;
use crate::scan::Source;

/// The inputs of some adjacent inner joins, and all their conditions.
#[derive(Default)]
pub(super) struct Region {
    inputs: Vec<Sized>,
    conditions: Vec<Expr>,
}

impl Region {
    pub fn starts_at(plan: &LogicalPlan) -> bool {
        match plan {
            LogicalPlan::Join(join) => join.join_type == JoinType::Inner,
            LogicalPlan::Filter(filter) => !filter.predicate.is_volatile() && Self::starts_at(&filter.input),
            _ => false,
        }
    }

    pub fn of(plan: LogicalPlan, planner: &mut Planner) -> Result<Self> {
        let mut region = Self::default();
        region.absorb(plan, planner)?;
        Ok(region)
    }

    #[recursive]
    fn absorb(&mut self, plan: LogicalPlan, planner: &mut Planner) -> Result<()> {
        match (Self::starts_at(&plan), plan) {
            (true, LogicalPlan::Join(Join { left, right, on, filter, null_equality, .. })) => {
                let equals = match null_equality {
                    NullEquality::NullEqualsNothing => Operator::Eq,
                    NullEquality::NullEqualsNull => Operator::IsNotDistinctFrom,
                };
                self.conditions.extend(on.into_iter().map(|(left, right)| binary_expr(left, equals, right)));
                self.conditions.extend(filter.into_iter().flat_map(split_conjunction_owned));
                [left, right].into_iter().try_for_each(|input| self.absorb(Arc::unwrap_or_clone(input), planner))
            }
            (true, LogicalPlan::Filter(Filter { input, predicate, .. })) => {
                self.conditions.extend(split_conjunction_owned(predicate));
                self.absorb(Arc::unwrap_or_clone(input), planner)
            }
            (_, input) => planner.plan(input).map(|input| self.inputs.push(input)),
        }
    }

    /// A semi join that thins out one input is made before the others.
    pub fn ordered_with_semi_join(mut self, join: Join, right: Sized, planner: &Planner) -> Result<Sized> {
        match self.inputs_of(join.on.iter().map(|(key, _)| key))[..] {
            [only] if join.filter.is_none() && right.rows < self.inputs[only].rows => {
                let input = self.inputs.remove(only);
                self.inputs.insert(only, planner.join(join, input, right)?);
                self.ordered(planner)
            }
            _ => planner.join(join, self.ordered(planner)?, right),
        }
    }

    pub fn ordered(self, planner: &Planner) -> Result<Sized> {
        let links = self.links(planner);
        let is_of_catalogs = self.inputs.iter().all(|input| is_catalog(&input.plan));
        let reads: Vec<_> = self.conditions.iter().map(|condition| self.inputs_of([condition])).collect();
        let mut waiting: Vec<(Expr, Vec<usize>)> = self.conditions.into_iter().zip(reads).collect();
        // Each tree is known by the first of its inputs.
        let mut tree_of: Vec<usize> = (0..self.inputs.len()).collect();
        let mut trees: BTreeMap<usize, Sized> = self.inputs.into_iter().enumerate().collect();
        for (condition, read) in waiting.iter().filter(|(_, read)| read.len() == 1) {
            trees.entry(read[0]).and_modify(|input| input.rows *= selectivity(condition));
        }
        let graph = Graph { rows: trees.values().map(|input| input.rows).collect(), links };
        for ((first, second), rows) in graph.steps() {
            tree_of.iter_mut().filter(|tree| **tree == second).for_each(|tree| *tree = first);
            let ready = waiting.extract_if(.., |(_, read)| read.iter().all(|input| tree_of[*input] == first));
            let conditions = ready.map(|(condition, _)| condition).collect();
            let mut sides = [first, second].map(|tree| trees.remove(&tree).expect("the pair is of two trees"));
            // Drivers count on catalogs' rows coming in the order of the first one named, as the streamed side's do.
            match is_of_catalogs {
                true => sides.reverse(),
                false => sides.sort_by(|left, right| left.rows.total_cmp(&right.rows)),
            }
            trees.insert(first, Sized { plan: inner_join(sides, conditions)?, rows });
        }
        Ok(trees.into_values().next().expect("a region has inputs"))
    }

    /// The inputs that some expressions read, in order.
    fn inputs_of<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<usize> {
        let columns: Vec<_> = exprs.into_iter().flat_map(Expr::column_refs).collect();
        let is_read = |input: &usize| columns.iter().any(|column| self.inputs[*input].plan.schema().has_column(column));
        (0..self.inputs.len()).filter(is_read).collect()
    }

    /// For each pair of inputs that conditions connect, the share of their cross product that those keep.
    fn links(&self, planner: &Planner) -> BTreeMap<Pair, f64> {
        let (mut links, mut equalities) = (BTreeMap::new(), Vec::new());
        for condition in &self.conditions {
            let [first, second] = self.inputs_of([condition])[..] else { continue };
            let side = |value: &Expr| match self.inputs_of([value])[..] {
                [only] => Some(planner.domain_of(value, self.inputs[only].rows)),
                _ => None,
            };
            match equated(condition).and_then(|values| Some((values, [side(values[0])?, side(values[1])?]))) {
                Some((values, domains)) => equalities.push(((first, second), values, domains)),
                None => *links.entry((first, second)).or_insert(1.0) *= selectivity(condition),
            }
        }
        let mut keys: BTreeMap<Pair, Vec<(f64, [Domain; 2])>> = BTreeMap::new();
        for (pair, values, domains) in &equalities {
            // Values that are equated with these two in turn come from the same set.
            let related = equalities.iter().filter(|(_, others, _)| others.iter().any(|other| values.contains(other)));
            keys.entry(*pair).or_default().push((Domain::shared(related.flat_map(|(.., domains)| *domains)), *domains));
        }
        for (pair, keys) in keys {
            *links.entry(pair).or_insert(1.0) /= Domain::combinations(&keys);
        }
        links
    }
}

/// Whether the plan reads just one system table.
fn is_catalog(mut plan: &LogicalPlan) -> bool {
    while let [input] = plan.inputs()[..] {
        plan = input;
    }
    matches!(plan, LogicalPlan::TableScan(scan) if Source::of(scan).is_none() && scan.source.table_type() == TableType::View)
}

fn equated(condition: &Expr) -> Option<[&Expr; 2]> {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) => {
            Some([left, right])
        }
        _ => None,
    }
}

/// The optimizer's next pass finds the equalities among the conditions.
fn inner_join(sides: [Sized; 2], conditions: Vec<Expr>) -> Result<LogicalPlan> {
    let [left, right] = sides.map(|side| Arc::new(side.plan));
    let (filter, nulls) = ((!conditions.is_empty()).then(|| conjunction(conditions)), NullEquality::NullEqualsNothing);
    Join::try_new(left, right, Vec::new(), filter, JoinType::Inner, JoinConstraint::On, nulls, false)
        .map(LogicalPlan::Join)
}
