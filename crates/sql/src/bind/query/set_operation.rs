//! UNION, INTERSECT and EXCEPT.
//!
//! All three put both sides' rows together. Except for UNION ALL, equal rows are then grouped and counted by side, and
//! each group comes out as many times as the operation says.

use std::sync::Arc;

use bennu_pg::{AggregateCall, CastContext, Error, Result, SortKey, Type, Typed, bail};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, Union, lit};
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::Rows;
use super::grouping::Grouping;
use crate::bind::marker::Marker;
use crate::bind::plan::{named, projection, selection, when};
use crate::bind::{Binder, Scope, Target};

impl Binder {
    /// A chain of like unions is taken at once, so that a long one takes time in proportion.
    pub(super) fn set_operation_sides(&mut self, operation: &SetExpr) -> Result<Vec<Rows>> {
        let kind = |body: &SetExpr| match body {
            SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, .. } => Some(*set_quantifier),
            _ => None,
        };
        let (mut first, mut later) = (operation, Vec::new());
        while let SetExpr::SetOperation { left, right, .. } = first
            && (later.is_empty() || kind(first).is_some() && kind(first) == kind(operation))
        {
            later.push(&**right);
            first = left;
        }
        [first].into_iter().chain(later.into_iter().rev()).map(|side| self.body(side, &[])).collect()
    }

    /// Only a union has more than two sides.
    pub(super) fn set_operation(
        &mut self,
        sides: Vec<Rows>,
        operator: SetOperator,
        quantifier: SetQuantifier,
    ) -> Result<Rows> {
        let keeps_duplicates = match quantifier {
            SetQuantifier::All => true,
            SetQuantifier::Distinct | SetQuantifier::None => false,
            _ => return Err(Error::unsupported(format_args!("{operator} {quantifier}"))),
        };
        let mut types: Vec<Type> = sides[0].targets.iter().map(|target| target.value.ty.clone()).collect();
        for side in &sides[1..] {
            if side.targets.len() != types.len() {
                bail!(SyntaxError, "each {operator} query must have the same number of columns");
            }
            for (ty, target) in types.iter_mut().zip(&side.targets) {
                *ty = self.typing.common_type(&operator.to_string(), [&*ty, &target.value.ty])?;
            }
        }
        let mut rows = self.all_sides(sides, &types)?;
        let side = rows.order[0].value.expr.clone();
        if operator == SetOperator::Union && keeps_duplicates {
            return Ok(rows);
        }
        rows.order.clear();
        if operator == SetOperator::Union {
            return self.distinct(rows);
        }
        let mut count = |number: i32| {
            let filter = Some(side.clone().eq(lit(number)));
            self.typing.aggregate("count", AggregateCall { filter, ..Default::default() }).map(|count| count.expr)
        };
        let (mut left, mut right) = (count(0)?, count(1)?);
        let keys = Grouping::by(rows.targets.iter().map(|target| target.value.clone()).collect());
        let plan = std::mem::take(&mut rows.plan);
        let plan = self.group(
            plan,
            keys,
            &mut rows.values_mut().chain([&mut left, &mut right]).collect::<Vec<_>>(),
            &Scope::empty(),
        )?;
        let copies = match (operator, keeps_duplicates) {
            (SetOperator::Intersect, _) => when(left.clone().lt(right.clone()), left, Some(right)),
            (_, true) => left - right,
            (_, false) => when(right.eq(lit(0_i64)), left, Some(lit(0_i64))),
        };
        rows.plan = if keeps_duplicates {
            self.generate(plan, &[Marker::Series.call(vec![lit(1_i64), copies, lit(1_i64)], Type::Int8).expr])?.0
        } else {
            selection(plan, vec![copies.gt(lit(0_i64))])?
        };
        Ok(rows)
    }

    /// The rows of all sides, cast to these types and ordered by side.
    fn all_sides(&mut self, sides: Vec<Rows>, types: &[Type]) -> Result<Rows> {
        let names: Vec<String> = sides[0].targets.iter().map(|target| target.name.clone()).collect();
        let columns: Vec<Column> = names.iter().map(|name| self.fresh(name)).collect();
        let branches = sides.into_iter().map(|side| self.branch(side, types)).collect::<Result<_>>()?;
        let mut rows = self.concatenation(branches, &columns)?;
        let target = |((name, column), ty): ((String, Column), &Type)| Target {
            name,
            value: Typed::new(Expr::Column(column), ty.clone()),
            origin: None,
        };
        rows.targets = names.into_iter().zip(columns).zip(types).map(target).collect();
        Ok(rows)
    }

    /// A side's plan, in its own order, and its values in these types.
    pub(super) fn branch(&mut self, side: Rows, types: &[Type]) -> Result<(LogicalPlan, Vec<Expr>)> {
        let side = self.sorted(side)?;
        let cast = |(target, ty): (Target, &Type)| Ok(self.typing.cast(target.value, ty, CastContext::Implicit)?.expr);
        Ok((side.plan, side.targets.into_iter().zip(types).map(cast).collect::<Result<_>>()?))
    }

    /// Each branch's values as these columns, one branch after another. The result has no targets yet.
    pub(super) fn concatenation(
        &mut self,
        branches: Vec<(LogicalPlan, Vec<Expr>)>,
        columns: &[Column],
    ) -> Result<Rows> {
        let number = self.fresh("branch");
        let mut inputs = Vec::new();
        for (position, (plan, mut values)) in (0_i32..).zip(branches) {
            let plan = self.lower(plan, &mut values.iter_mut().collect::<Vec<_>>())?;
            let values = values.into_iter().zip(columns).map(|(value, column)| named(value, column));
            inputs.push(Arc::new(projection(plan, values.chain([named(lit(position), &number)]).collect())?));
        }
        let by_branch =
            SortKey { value: Typed::new(Expr::Column(number), Type::Int4), descending: false, nulls_first: false };
        Ok(Rows {
            order: vec![by_branch],
            ..Rows::new(LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?), Vec::new())
        })
    }
}
