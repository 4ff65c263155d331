//! Lifts the subqueries out of expressions, and into the plan that the expressions are evaluated over.

use bennu_pg::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, ScalarValue};
use datafusion::logical_expr::expr::Case;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator, lit};
use recursive::recursive;

use crate::bind::Binder;
use crate::bind::marker::{Marker, has_subquery};
use crate::bind::plan::{one_row, selection, when};

impl Binder {
    /// The rows of the plan for which the condition holds. They may gain columns.
    pub fn filter(&mut self, plan: LogicalPlan, condition: Expr) -> Result<LogicalPlan> {
        let mut conjuncts = Vec::new();
        split(condition, &mut conjuncts);
        let (late, plain): (Vec<_>, Vec<_>) =
            conjuncts.into_iter().partition(|part| has_subquery(part) || part.is_volatile());
        let mut plan = selection(plan, plain)?;
        for mut conjunct in late {
            if let Some(joined) = self.existence(&plan, &conjunct)? {
                plan = joined;
                continue;
            }
            plan = self.lift(plan, &mut [&mut conjunct])?;
            if conjunct.is_volatile() {
                // As a column, it is not moved below a join, where it would be decided once for several rows.
                plan = self.compute(plan, [&mut conjunct])?;
            }
            plan = selection(plan, vec![conjunct])?;
        }
        Ok(plan)
    }

    fn existence(&mut self, plan: &LogicalPlan, conjunct: &Expr) -> Result<Option<LogicalPlan>> {
        let (exists, kind) = if let Expr::Not(inner) = conjunct {
            (&**inner, JoinType::LeftAnti)
        } else {
            (conjunct, JoinType::LeftSemi)
        };
        match Marker::of(exists) {
            Some((Marker::Subquery(subplan), values, _))
                if subplan.value.is_none()
                    && !values.iter().any(|value| has_subquery(value) || value.is_volatile()) =>
            {
                self.join_existence(plan, subplan, values, kind)
            }
            _ => Ok(None),
        }
    }

    /// Joins to the plan each subquery whose outer values it has, and puts the result in the subquery's place.
    pub(in crate::bind) fn lift(&mut self, plan: LogicalPlan, exprs: &mut [&mut Expr]) -> Result<LogicalPlan> {
        let mut lifter = Lifter { binder: self, plan, lifted: Vec::new() };
        for expr in exprs {
            lifter.lift(expr, None)?;
        }
        Ok(lifter.plan)
    }
}

/// Splits at AND. Since a filter treats NULL as false, it also drops the half of ANY that tells those two apart.
#[recursive]
fn split(condition: Expr, conjuncts: &mut Vec<Expr>) {
    for conjunct in split_conjunction_owned(condition) {
        let (negated, inner) = match &conjunct {
            Expr::Not(inner) => (true, &**inner),
            _ => (false, &conjunct),
        };
        match (negated, inner, as_any(inner)) {
            (true, Expr::Not(positive), _) => split((**positive).clone(), conjuncts),
            (false, _, Some((holds, _))) => conjuncts.push(holds.clone()),
            (true, _, Some((holds, undecided))) => conjuncts.extend([!holds.clone(), !undecided.clone()]),
            _ => conjuncts.push(conjunct),
        }
    }
}

/// The two parts of `holds OR undecided AND NULL`.
fn as_any(expr: &Expr) -> Option<(&Expr, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left: holds, op: Operator::Or, right }) = expr else { return None };
    let Expr::BinaryExpr(BinaryExpr { left: undecided, op: Operator::And, right }) = &**right else { return None };
    (right.as_literal() == Some(&ScalarValue::Boolean(None))).then_some((holds, undecided))
}

struct Lifter<'a> {
    binder: &'a mut Binder,
    plan: LogicalPlan,
    /// Each subquery so far, the rows that needed it, and its result.
    lifted: Vec<(Expr, Option<Expr>, Expr)>,
}

impl Lifter<'_> {
    /// `needed` holds for the rows on which CASE lets the expression be evaluated.
    #[recursive]
    fn lift(&mut self, expr: &mut Expr, needed: Option<&Expr>) -> Result<()> {
        if !has_subquery(expr) {
            return Ok(());
        }
        if let Expr::Case(case) = expr {
            return self.lift_case(case, needed);
        }
        let lift_child = |mut child| Ok(self.lift(&mut child, needed).map(|()| Transformed::yes(child))?);
        *expr = std::mem::take(expr).map_children(lift_child)?.data;
        let Some((Marker::Subquery(subplan), values, _)) = Marker::of(expr) else { return Ok(()) };
        let is_available = |expr: &Expr| {
            !has_subquery(expr) && expr.column_refs().iter().all(|column| self.plan.schema().has_column(column))
        };
        if !values.iter().all(is_available) {
            return Ok(());
        }
        let needed = needed.filter(|needed| is_available(needed) && !needed.is_volatile()).cloned();
        let serves =
            |(subquery, rows, _): &&(Expr, Option<Expr>, Expr)| subquery == expr && (rows.is_none() || *rows == needed);
        if let Some((.., result)) = self.lifted.iter().find(serves) {
            *expr = result.clone();
            return Ok(());
        }
        let mut values = values.to_vec();
        let plan = std::mem::replace(&mut self.plan, one_row());
        let plan = self.binder.compute(plan, values.iter_mut().filter(|value| value.is_volatile()))?;
        let result;
        (self.plan, result) = self.binder.join_subquery(plan, subplan, &values, needed.clone())?;
        self.lifted.push((std::mem::replace(expr, result.clone()), needed, result));
        Ok(())
    }

    /// A branch is needed where the same CASE, cut off after that branch, would reach it.
    fn lift_case(&mut self, case: &mut Case, needed: Option<&Expr>) -> Result<()> {
        if let Some(operand) = &mut case.expr {
            self.lift(operand, needed)?;
        }
        let operand = case.expr.clone();
        let guard = |decided: &[Box<Expr>], taken: Option<&Expr>| {
            let passed = decided.iter().map(|condition| (condition.clone(), Box::new(lit(false))));
            let branches: Vec<_> =
                passed.chain(taken.map(|own| (Box::new(own.clone()), Box::new(lit(true))))).collect();
            if branches.is_empty() {
                return needed.cloned();
            }
            let reached = Expr::Case(Case::new(operand.clone(), branches, Some(Box::new(lit(taken.is_none())))));
            Some(needed.map_or_else(|| reached.clone(), |needed| when(needed.clone(), reached.clone(), None)))
        };
        let mut decided = Vec::new();
        for (condition, result) in &mut case.when_then_expr {
            if has_subquery(condition) {
                self.lift(condition, guard(&decided, None).as_ref())?;
            }
            if has_subquery(result) {
                self.lift(result, guard(&decided, Some(condition)).as_ref())?;
            }
            decided.push(condition.clone());
        }
        case.else_expr.iter_mut().try_for_each(|result| self.lift(result, guard(&decided, None).as_ref()))
    }
}
