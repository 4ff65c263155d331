//! Joins: ON, USING and NATURAL, and the lateral ones, whose right side reads the left's columns.

use std::sync::Arc;

use bennu_pg::{CastContext, Error, Result, Typed, bail, error};
use datafusion::common::JoinType;
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast::{JoinConstraint, JoinOperator};

use super::ScopedPlan;
use crate::bind::marker::has_subquery;
use crate::bind::plan::{self, conjunction};
use crate::bind::scope::find;
use crate::bind::subquery::{outer_references, referenced};
use crate::bind::{Binder, Clause, Scope, ScopeColumn};
use crate::lateral::Unmatched;
use crate::syntax::QualifiedName;

pub(super) fn kind_of(operator: &JoinOperator) -> Result<(JoinType, &JoinConstraint)> {
    use JoinOperator::*;
    let (kind, constraint) = match operator {
        CrossJoin(constraint) => return Ok((JoinType::Inner, constraint)),
        Join(constraint) | Inner(constraint) => (JoinType::Inner, constraint),
        Left(constraint) | LeftOuter(constraint) => (JoinType::Left, constraint),
        Right(constraint) | RightOuter(constraint) => (JoinType::Right, constraint),
        FullOuter(constraint) => (JoinType::Full, constraint),
        _ => return Err(Error::unsupported("this kind of join")),
    };
    if *constraint == JoinConstraint::None {
        bail!(SyntaxError, "a join must have ON or USING, or be a CROSS or NATURAL join");
    }
    Ok((kind, constraint))
}

/// A column that USING names, on both sides.
type Pair = [Arc<ScopeColumn>; 2];

impl Binder {
    pub(super) fn join(
        &mut self,
        left: ScopedPlan,
        right: ScopedPlan,
        kind: JoinType,
        constraint: &JoinConstraint,
    ) -> Result<ScopedPlan> {
        let pairs = pairs(&left.scope, &right.scope, constraint)?;
        let condition = match constraint {
            JoinConstraint::On(condition) => Some(self.condition(
                condition,
                &left.scope.clone().join(right.scope.clone())?,
                Clause::JoinCondition,
            )?),
            JoinConstraint::None => None,
            _ => Some(conjunction(pairs.iter().map(|pair| self.equality(pair)).collect::<Result<_>>()?)),
        };
        let side =
            |scope: Scope, kept| if kind == JoinType::Inner || kind == kept { scope } else { scope.on_nullable_side() };
        let mut scope = side(left.scope, JoinType::Left).join(side(right.scope, JoinType::Right))?;
        let conditions = match kind {
            JoinType::Inner => [left.conditions, right.conditions, condition.iter().cloned().collect()].concat(),
            JoinType::Left => left.conditions,
            JoinType::Right => right.conditions,
            _ => Vec::new(),
        };
        let plan = self.join_plans(left.plan, right.plan, kind, condition)?;

        let mut merged: Vec<Typed> = pairs.iter().map(|pair| self.merged(pair, kind)).collect::<Result<_>>()?;
        let plan = self.compute(plan, merged.iter_mut().map(|value| &mut value.expr))?;
        scope.columns.retain(|column| !pairs.iter().flatten().any(|paired| Arc::ptr_eq(paired, column)));
        let shown = pairs.iter().zip(merged).filter_map(|(pair, value)| {
            let column = value.expr.try_as_col()?;
            let unchanged = pair.iter().find(|side| side.column == *column && side.ty == value.ty);
            Some(
                unchanged
                    .cloned()
                    .unwrap_or_else(|| Arc::new(ScopeColumn::new(&pair[0].label, value.ty, column.clone()))),
            )
        });
        scope.columns.splice(..0, shown);
        Ok(ScopedPlan { conditions, ..ScopedPlan::new(plan, scope) })
    }

    fn join_plans(
        &mut self,
        left: LogicalPlan,
        right: LogicalPlan,
        kind: JoinType,
        condition: Option<Expr>,
    ) -> Result<LogicalPlan> {
        let is_lateral =
            outer_references(&right, &[]).iter().filter_map(referenced).any(|column| left.schema().has_column(column));
        match (kind, condition) {
            (JoinType::Inner, condition) => {
                let joined = match is_lateral {
                    true => self.join_lateral(left, right, None, Unmatched::Dropped)?,
                    false if condition.as_ref().is_some_and(|on| !has_subquery(on) && !on.is_volatile()) => {
                        return plan::join(left, right, kind, condition.into_iter().collect());
                    }
                    false => plan::join(left, right, kind, Vec::new())?,
                };
                condition.into_iter().try_fold(joined, |joined, condition| self.filter(joined, condition))
            }
            (JoinType::Left, condition) if is_lateral => self.join_lateral(left, right, condition, Unmatched::Kept),
            _ if is_lateral => {
                bail!(InvalidColumnReference, "the combining JOIN type must be INNER or LEFT for a LATERAL reference")
            }
            (_, condition) => {
                let mut condition = conjunction(condition.into_iter().collect());
                let left = self.lift(left, &mut [&mut condition])?;
                let right = self.lift(right, &mut [&mut condition])?;
                match kind {
                    _ if !has_subquery(&condition) => plan::join(left, right, kind, vec![condition]),
                    JoinType::Left => self.join_lateral(left, right, Some(condition), Unmatched::Kept),
                    JoinType::Right => self.join_lateral(right, left, Some(condition), Unmatched::Kept),
                    _ => Err(Error::unsupported("a subquery that reads both sides in the condition of a FULL JOIN")),
                }
            }
        }
    }

    fn equality(&mut self, [left, right]: &Pair) -> Result<Expr> {
        self.typing.common_type("JOIN/USING", [&left.ty, &right.ty])?;
        let (left, right) = (self.target(left, false), self.target(right, false));
        Ok(self.typing.operator("=", left.value, right.value)?.expr)
    }

    /// The one column that stands for a pair.
    fn merged(&mut self, [left, right]: &Pair, kind: JoinType) -> Result<Typed> {
        let ty = self.typing.common_type("JOIN/USING", [&left.ty, &right.ty])?;
        let value = match kind {
            JoinType::Full => self.typing.function("coalesce", vec![left.value(), right.value()])?,
            JoinType::Right => right.value(),
            _ => left.value(),
        };
        self.typing.cast(value, &ty, CastContext::Implicit)
    }
}

fn pairs(left: &Scope, right: &Scope, constraint: &JoinConstraint) -> Result<Vec<Pair>> {
    let visible = |scope: &Scope| {
        scope.columns().filter(|column| !column.hidden).map(|column| column.label.clone()).collect::<Vec<_>>()
    };
    let names: Vec<String> = match constraint {
        JoinConstraint::Using(names) => {
            names.iter().map(|name| Ok(QualifiedName::from_ast(name)?.to_string())).collect::<Result<_>>()?
        }
        JoinConstraint::Natural => visible(left).into_iter().filter(|name| visible(right).contains(name)).collect(),
        _ => Vec::new(),
    };
    let column = |scope: &Scope, side: &str, name: &str| {
        let missing =
            || error!(UndefinedColumn, "column \"{name}\" specified in USING clause does not exist in {side} table");
        find(&scope.columns, None, name)?.cloned().ok_or_else(missing)
    };
    let pair = |(position, name): (usize, &String)| {
        if names[..position].contains(name) {
            bail!(DuplicateColumn, "column name \"{name}\" appears more than once in USING clause");
        }
        Ok([column(left, "left", name)?, column(right, "right", name)?])
    };
    names.iter().enumerate().map(pair).collect()
}
