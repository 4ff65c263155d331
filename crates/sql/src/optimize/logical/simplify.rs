//! Folds constants, and brings conditions into the forms that later rules look for.
//!
//! This stands in for DataFusion's simplifier, which merges IN lists as if they were sets of distinct values that are
//! never NULL. Invariant: every rewrite here holds in three-valued logic, whatever the operands turn out to be.

use bennu_pg::{ConstantList, Membership};
use datafusion::common::tree_node::TreeNodeRecursion::{Continue, Stop};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Like, LogicalPlan, Operator, binary_expr, lit};
use datafusion::optimizer::OptimizerConfig;

use crate::execute::evaluate_constant;

/// Comparing a column with this many values in turn is quicker than hashing it.
const SHORT_LIST: usize = 3;

pub(super) fn simplify_node(plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let names = NamePreserver::new(&plan);
    let keeping_name = |expr: Expr| {
        let name = names.save(&expr);
        Ok(simplify(expr)?.update_data(|expr| name.restore(expr)))
    };
    plan.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(keeping_name),
        _ => keeping_name(expr),
    })
}

pub fn simplify(expr: Expr) -> Result<Transformed<Expr>> {
    expr.transform_up(|expr| {
        // A failure is left for execution, which may never reach it.
        if is_foldable(&expr)?
            && let Ok(value) = evaluate_constant(&expr)
        {
            return Ok(Transformed::yes(lit(value)));
        }
        if let Some(membership) = Membership::of(&expr)
            && let Some(list) = membership.list.as_literal()
        {
            return Ok(Transformed::yes(simplify(membership.as_in_list(list)?)?.data));
        }
        Ok(match expr {
            Expr::Not(inner) => Transformed::yes(negation(*inner)),
            Expr::BinaryExpr(binary @ BinaryExpr { op: Operator::And | Operator::Or, .. }) => connective(binary),
            Expr::BinaryExpr(binary) if is_comparison(binary.op) => comparison(binary),
            Expr::InList(list) => in_list(list)?,
            Expr::Case(case @ Case { expr: None, .. }) => searched_case(case),
            other => Transformed::no(other),
        })
    })
}

fn is_foldable(expr: &Expr) -> Result<bool> {
    let needs_rows = matches!(
        expr,
        Expr::Column(_)
            | Expr::Placeholder(_)
            | Expr::AggregateFunction(_)
            | Expr::WindowFunction(_)
            | Expr::GroupingSet(_)
    );
    if needs_rows || expr.is_volatile_node() || expr.as_literal().is_some() {
        return Ok(false);
    }
    let visited = expr.apply_children(|operand| Ok(if operand.as_literal().is_some() { Continue } else { Stop }))?;
    Ok(visited == Continue)
}

fn is_comparison(op: Operator) -> bool {
    matches!(op, Operator::Eq | Operator::NotEq | Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq)
}

fn truth(expr: &Expr) -> Option<bool> {
    match expr {
        Expr::Literal(ScalarValue::Boolean(value), _) => *value,
        _ => None,
    }
}

#[recursive::recursive]
fn negation(expr: Expr) -> Expr {
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => negation(*left).or(negation(*right)),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => negation(*left).and(negation(*right)),
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op.negate() {
            Some(opposite) => binary_expr(*left, opposite, *right),
            None => !binary_expr(*left, op, *right),
        },
        Expr::Not(inner) => *inner,
        Expr::IsNull(inner) => Expr::IsNotNull(inner),
        Expr::IsNotNull(inner) => Expr::IsNull(inner),
        Expr::InList(list) => Expr::InList(InList { negated: !list.negated, ..list }),
        Expr::Like(like) => Expr::Like(Like { negated: !like.negated, ..like }),
        other => Expr::Not(other.into()),
    }
}

fn connective(BinaryExpr { left, op, right }: BinaryExpr) -> Transformed<Expr> {
    let decisive = op == Operator::Or;
    match (truth(&left), truth(&right)) {
        (Some(value), _) => Transformed::yes(if value == decisive { *left } else { *right }),
        (_, Some(value)) => Transformed::yes(if value == decisive { *right } else { *left }),
        _ if op == Operator::Or => factored(*left, *right),
        _ => Transformed::no(left.and(*right)),
    }
}

/// `(a AND b) OR (a AND c)` as `a AND (b OR c)`, since `a` may be a join's key.
fn factored(left: Expr, right: Expr) -> Transformed<Expr> {
    let on_the_right = split_conjunction(&right);
    let is_common = |test: &&Expr| on_the_right.contains(test) && !test.is_volatile();
    let common: Vec<Expr> = split_conjunction(&left).into_iter().filter(is_common).cloned().collect();
    let Some(factor) = conjunction(common.iter().cloned()) else { return Transformed::no(left.or(right)) };
    let rest = |side| conjunction(split_conjunction_owned(side).into_iter().filter(|test| !common.contains(test)));
    Transformed::yes(match (rest(left), rest(right)) {
        (Some(left), Some(right)) => factor.and(left.or(right)),
        _ => factor,
    })
}

fn comparison(BinaryExpr { left, op, right }: BinaryExpr) -> Transformed<Expr> {
    if let (Some(_), None, Some(swapped)) = (left.as_literal(), right.as_literal(), op.swap()) {
        return Transformed::yes(comparison(BinaryExpr::new(right, swapped, left)).data);
    }
    match (op, truth(&right)) {
        _ if right.as_literal().is_some_and(ScalarValue::is_null) && !left.is_volatile() => {
            Transformed::yes(lit(ScalarValue::Boolean(None)))
        }
        (Operator::Eq, Some(true)) | (Operator::NotEq, Some(false)) => Transformed::yes(*left),
        (Operator::Eq, Some(false)) | (Operator::NotEq, Some(true)) => Transformed::yes(negation(*left)),
        _ => Transformed::no(binary_expr(*left, op, *right)),
    }
}

fn in_list(InList { expr, list, negated }: InList) -> Result<Transformed<Expr>> {
    if list.len() > if expr.try_as_col().is_some() { SHORT_LIST } else { 1 } {
        let test = ConstantList::test(*expr, list, negated)?;
        let has_changed = !matches!(test, Expr::InList(_));
        return Ok(Transformed::new_transformed(test, has_changed));
    }
    let any = list.into_iter().map(|item| Expr::clone(&expr).eq(item)).reduce(Expr::or).unwrap_or(lit(false));
    Ok(Transformed::yes(if negated { negation(any) } else { any }))
}

/// Drops the leading branches that cannot be taken, and all the others if the first one must be.
fn searched_case(mut case: Case) -> Transformed<Expr> {
    let is_never = |when: &Expr| when.as_literal().is_some() && truth(when) != Some(true);
    let Some(first) = case.when_then_expr.iter().position(|(when, _)| !is_never(when)) else {
        return match case.else_expr {
            Some(otherwise) => Transformed::yes(*otherwise),
            None => Transformed::no(Expr::Case(case)),
        };
    };
    if truth(&case.when_then_expr[first].0) == Some(true) {
        return Transformed::yes(*case.when_then_expr.swap_remove(first).1);
    }
    case.when_then_expr.drain(..first);
    Transformed::new_transformed(Expr::Case(case), first > 0)
}
