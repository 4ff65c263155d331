//! Keeping an expression that can fail away from rows that an earlier condition has ruled out.
//!
//! PostgreSQL takes a row at a time and stops at the condition that decides it, so `n = 0 OR 10 / n > 1` is safe there.
//! DataFusion takes a column at a time, and spares rows only inside CASE. So such an expression is put in one.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{BinaryExpr, Case, Expr, Operator, ScalarUDFImpl, lit};

use crate::routine::{Function, Role};
use crate::{Type, Typed, Typing};

/// A guard repeats its condition. Leaving larger ones alone keeps nested guards from doubling without end.
const REPEATED_NODES_MAX: usize = 200;

/// The routines, besides division, that refuse everyday values.
const PARTIAL: &str = "ln log log10 sqrt power asin acos to_date to_timestamp to_number make_date decode \
    json_array_length jsonb_array_length";

impl Typing {
    /// Each conjunct on the right is guarded only by those on the left that name no other column, so that it can still
    /// be pushed down as far. An equality that could be a join's key is left as it is.
    pub fn and(left: Expr, right: Expr) -> Expr {
        if !may_fail(&right) {
            return left.and(right);
        }
        let guard = |test: Expr| {
            let is_about =
                |earlier: &&Expr| can_repeat(earlier) && earlier.column_refs().is_subset(&test.column_refs());
            match conjunction(split_conjunction(&left).into_iter().filter(is_about).cloned()) {
                Some(guard) if may_fail(&test) && !could_join(&test) => unless(guard, false, test),
                _ => test,
            }
        };
        let guarded = conjunction(split_conjunction_owned(right).into_iter().map(guard));
        guarded.into_iter().fold(left, Expr::and)
    }

    pub fn or(left: Expr, right: Expr) -> Expr {
        let right = if may_fail(&right) && can_repeat(&left) { unless(left.clone(), true, right) } else { right };
        left.or(right)
    }
}

/// `value` where `condition` holds, and elsewhere anything that is computed without failing.
pub(crate) fn only_where(condition: &Expr, value: Typed) -> Typed {
    if !may_fail(&value.expr) || !can_repeat(condition) {
        return value;
    }
    Typed::new(Expr::Case(Case::new(None, vec![(condition.clone().into(), value.expr.into())], None)), value.ty)
}

/// `test`, except where `earlier` is `decisive` and so has given the answer.
fn unless(earlier: Expr, decisive: bool, test: Expr) -> Expr {
    Expr::Case(Case::new(Some(earlier.into()), vec![(lit(decisive).into(), lit(decisive).into())], Some(test.into())))
}

fn could_join(test: &Expr) -> bool {
    matches!(test, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if left.any_column_refs() && right.any_column_refs())
}

/// Whether a second copy gives the same value, at little cost.
pub(crate) fn can_repeat(expr: &Expr) -> bool {
    let mut nodes = 0;
    let counted = expr.apply(|_| {
        nodes += 1;
        Ok(if nodes > REPEATED_NODES_MAX { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    });
    matches!(counted, Ok(TreeNodeRecursion::Continue)) && !expr.is_volatile()
}

/// Overflow does not count: nearly everything can overflow, and nobody guards against it.
fn may_fail(expr: &Expr) -> bool {
    let is_partial = |(function, arguments): (&Function, &[Expr])| match (function.role, function.argument_types()) {
        (Role::Cast(_), [from]) => {
            (from.is_string() || *from == Type::Jsonb)
                && !function.result_type().is_string()
                && arguments[0].any_column_refs()
        }
        (Role::Routine, [_, _]) if matches!(function.name(), "/" | "%" | "mod" | "div") => {
            arguments[1].any_column_refs()
        }
        _ => PARTIAL.split(' ').any(|name| name == function.name()) && arguments.iter().any(Expr::any_column_refs),
    };
    expr.exists(|part| Ok(Function::called_by(part).is_some_and(is_partial))).unwrap_or(false)
}
