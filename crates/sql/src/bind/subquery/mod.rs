//! Subqueries: from a marker in an expression to a join in the plan.
//!
//! While a subquery is bound, the columns of enclosing queries are outer references in its plan. It is then closed into
//! a [`Subplan`], whose parameters are those references. When the expression around it is put into a plan, the subplan
//! is joined to that plan: once, if its correlated conditions can be pulled up, and otherwise for each outer row.
//!
//! Every form reduces to one of two. IN, ANY and ALL become EXISTS; a scalar subquery and `ARRAY(..)` become a value
//! computed from the single row of an aggregate.

mod correlate;
mod forms;
mod lift;
mod pull_up;

use bennu_pg::Result;
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan};

pub(super) use correlate::shared;

use super::plan::{self, contains, intern, replace, visit, visit_expressions};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Subplan {
    plan: LogicalPlan,
    /// Computed from the plan's only row. Without it, the subquery asks whether the plan has any row.
    value: Option<Expr>,
    parameters: Vec<Column>,
}

impl Subplan {
    /// A subquery with no parameters runs once, whatever it calls.
    pub fn is_volatile(&self) -> bool {
        !self.parameters.is_empty() && (plan::is_volatile(&self.plan) || self.value.iter().any(Expr::is_volatile))
    }
}

/// The distinct outer references in a plan and in expressions over it.
pub(super) fn outer_references(plan: &LogicalPlan, exprs: &[Expr]) -> Vec<Expr> {
    let mut found = Vec::new();
    let mut collect = |expr: &Expr| {
        visit(expr, |expr| {
            if referenced(expr).is_some() {
                intern(&mut found, expr);
            }
        });
    };
    visit_expressions(plan, &mut collect);
    exprs.iter().for_each(collect);
    found
}

/// The column that an outer reference names.
pub(super) fn referenced(expr: &Expr) -> Option<&Column> {
    if let Expr::OuterReferenceColumn(_, column) = expr { Some(column) } else { None }
}

pub(super) fn is_correlated(expr: &Expr) -> bool {
    contains(expr, |expr| referenced(expr).is_some())
}

/// Turns the plan's columns, in an expression, into outer references to them.
pub(super) fn refer_outwards(expr: &mut Expr, outer: &LogicalPlan) -> Result<()> {
    replace(expr, |expr| match expr.try_as_col().filter(|column| outer.schema().has_column(column)) {
        Some(column) => {
            let field = arrow::datatypes::Field::new("", expr.get_type(outer.schema())?, true);
            Ok(Some(Expr::OuterReferenceColumn(field.into(), column.clone())))
        }
        None => Ok(None),
    })
}

/// The values that an enclosing query gives to a subplan's parameters.
#[derive(Clone, Copy)]
struct Arguments<'a> {
    parameters: &'a [Column],
    values: &'a [Expr],
}

impl Arguments<'_> {
    /// Rewrites expressions of the subquery as expressions of the enclosing query.
    fn substitute<'e>(self, exprs: impl IntoIterator<Item = &'e mut Expr>) -> Result<()> {
        let value = |column: &Column| Some(self.values[self.parameters.iter().position(|own| own == column)?].clone());
        exprs.into_iter().try_for_each(|expr| replace(expr, |expr| Ok(referenced(expr).and_then(value))))
    }
}
