//! Building DataFusion's plans and rewriting its expressions, with none of its builder's coercion or name resolution.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bennu_pg::{Result, Type, Typed, bail};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, JoinConstraint, JoinType, NullEquality};
use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::{Aggregate, EmptyRelation, Expr, Filter, Join, Limit, LogicalPlan, Projection, lit};

use super::Binder;
use crate::lateral::Lateral;
use crate::scan::Source;
use crate::syntax::balanced;

/// BETWEEN and its like copy an operand, so nesting them doubles a statement's size at each level. Written out in
/// full, this many nodes would take a statement of some tens of megabytes.
const NODES_COPIED_MAX: usize = 4_000_000;

/// A view, an inlined CTE or a NOT IN stands in a plan as often as it is used, so nesting them doubles it too.
const PLAN_NODES_MAX: usize = 20_000;

pub(super) fn check_size(plan: &LogicalPlan) -> Result<()> {
    let mut nodes = 0;
    visit(plan, |_| nodes += 1);
    if nodes > PLAN_NODES_MAX {
        bail!(StatementTooComplex, "statement is too complex: a subquery's plan has over {PLAN_NODES_MAX} steps");
    }
    Ok(())
}

impl Binder {
    /// A column name that nothing else in the statement has.
    pub fn fresh(&mut self, hint: &str) -> Column {
        self.names_given += 1;
        Column::new_unqualified(format!("{}#{}", hint.split('#').next().unwrap_or(hint), self.names_given))
    }

    pub(super) fn fresh_field(&mut self, hint: &str, ty: &Type) -> (FieldRef, Typed) {
        let column = self.fresh(hint);
        (ty.field(&column.name), Typed::new(Expr::Column(column), ty.clone()))
    }

    /// Computes the expressions beside the plan's own columns, and replaces each by a column. They hold no marker.
    pub(super) fn compute<'a>(
        &mut self,
        plan: LogicalPlan,
        exprs: impl IntoIterator<Item = &'a mut Expr>,
    ) -> Result<LogicalPlan> {
        let mut added = Vec::new();
        for expr in exprs.into_iter().filter(|expr| !matches!(expr, Expr::Column(_))) {
            let column = self.fresh("value");
            added.push(std::mem::replace(expr, Expr::Column(column.clone())).alias(column.name));
        }
        extend(plan, added)
    }

    /// A copy of an operand that an expression needs more than once.
    pub(super) fn copy(&mut self, value: &Typed) -> Result<Typed> {
        visit(&value.expr, |_| self.nodes_copied += 1);
        if self.nodes_copied > NODES_COPIED_MAX {
            bail!(StatementTooComplex, "statement is too complex");
        }
        Ok(value.clone())
    }
}

pub fn conjunction(conditions: Vec<Expr>) -> Expr {
    balanced(conditions, Expr::and).unwrap_or_else(|| lit(true))
}

pub(super) fn disjunction(conditions: Vec<Expr>) -> Expr {
    balanced(conditions, Expr::or).unwrap_or_else(|| lit(false))
}

/// `CASE WHEN condition THEN value [ELSE otherwise] END`.
pub(super) fn when(condition: Expr, value: Expr, otherwise: Option<Expr>) -> Expr {
    Expr::Case(Case::new(None, vec![(Box::new(condition), Box::new(value))], otherwise.map(Box::new)))
}

/// The one row, of no columns, that a query without FROM reads.
pub fn one_row() -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema: Arc::new(DFSchema::empty()) })
}

pub(super) fn is_one_row(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::EmptyRelation(empty) if empty.produce_one_row)
}

pub(super) fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().columns().into_iter().map(Expr::Column).collect()
}

pub(super) fn projection(plan: LogicalPlan, exprs: Vec<Expr>) -> Result<LogicalPlan> {
    Ok(LogicalPlan::Projection(Projection::try_new(exprs, Arc::new(plan))?))
}

/// The plan's columns, followed by these.
pub(super) fn extend(plan: LogicalPlan, added: Vec<Expr>) -> Result<LogicalPlan> {
    if added.is_empty() {
        return Ok(plan);
    }
    let exprs = columns_of(&plan).into_iter().chain(added).collect();
    projection(plan, exprs)
}

/// The expression, as a column of this name.
pub(super) fn named(expr: Expr, name: &Column) -> Expr {
    if expr.try_as_col() == Some(name) { expr } else { expr.alias_qualified(name.relation.clone(), &name.name) }
}

pub(super) fn selection(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    if conditions.is_empty() {
        return Ok(plan);
    }
    Ok(LogicalPlan::Filter(Filter::try_new(conjunction(conditions), Arc::new(plan))?))
}

/// The optimizer finds the equalities among the conditions.
pub(super) fn join(
    left: LogicalPlan,
    right: LogicalPlan,
    kind: JoinType,
    conditions: Vec<Expr>,
) -> Result<LogicalPlan> {
    let filter = (kind != JoinType::Inner || !conditions.is_empty()).then(|| conjunction(conditions));
    let (left, right, nulls) = (Arc::new(left), Arc::new(right), NullEquality::NullEqualsNothing);
    Ok(LogicalPlan::Join(Join::try_new(left, right, Vec::new(), filter, kind, JoinConstraint::On, nulls, false)?))
}

pub(super) fn aggregation(plan: LogicalPlan, keys: Vec<Expr>, aggregates: Vec<Expr>) -> Result<LogicalPlan> {
    if keys.is_empty() && aggregates.is_empty() {
        return Ok(one_row());
    }
    Ok(LogicalPlan::Aggregate(Aggregate::try_new(Arc::new(plan), keys, aggregates)?))
}

pub(super) fn limitation(plan: LogicalPlan, offset: Option<Expr>, count: Option<Expr>) -> LogicalPlan {
    LogicalPlan::Limit(Limit { skip: offset.map(Box::new), fetch: count.map(Box::new), input: Arc::new(plan) })
}

/// Whether running the plan twice may give different rows.
pub(super) fn is_volatile(plan: &LogicalPlan) -> bool {
    let mut volatile = false;
    visit(plan, |node| volatile |= Lateral::of(node).is_some_and(|lateral| lateral.generator.is_volatile()));
    visit_expressions(plan, |expr| volatile |= expr.is_volatile());
    volatile
}

/// Calls `look` on every node of an expression or plan.
pub(super) fn visit<'a, T: TreeNode>(tree: &'a T, mut look: impl FnMut(&'a T)) {
    let visited = tree.apply(|node| {
        look(node);
        Ok(TreeNodeRecursion::Continue)
    });
    debug_assert!(visited.is_ok());
}

/// Calls `look` on each whole expression in every node of a plan.
pub(super) fn visit_expressions(plan: &LogicalPlan, mut look: impl FnMut(&Expr)) {
    visit(plan, |node| {
        let visited = node.apply_expressions(|expr| {
            look(expr);
            Ok(TreeNodeRecursion::Continue)
        });
        debug_assert!(visited.is_ok());
        if let LogicalPlan::TableScan(scan) = node {
            Source::of(scan).into_iter().flat_map(Source::times).for_each(&mut look);
        }
    });
}

pub(super) fn contains(expr: &Expr, matches: impl Fn(&Expr) -> bool) -> bool {
    expr.exists(|expr| Ok(matches(expr))).unwrap_or(false)
}

/// Replaces, in place, the outermost subexpressions for which `replacement` gives something.
pub(super) fn replace(expr: &mut Expr, mut replacement: impl FnMut(&Expr) -> Result<Option<Expr>>) -> Result<()> {
    let replaced = std::mem::take(expr).transform_down(|expr| {
        Ok(match replacement(&expr)? {
            Some(replaced) => Transformed::new(replaced, true, TreeNodeRecursion::Jump),
            None => Transformed::no(expr),
        })
    })?;
    *expr = replaced.data;
    Ok(())
}

/// The position of an item in a list, which gains it if it is new.
pub(super) fn intern<T: PartialEq + Clone>(list: &mut Vec<T>, item: &T) -> usize {
    list.iter().position(|known| known == item).unwrap_or_else(|| {
        list.push(item.clone());
        list.len() - 1
    })
}
