//! Binds each form of subquery expression, as markers.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::datatypes::Int64Type;
use bennu_pg::{AggregateCall, CastContext, Quantifier, Result, Type, Typed, bail};
use datafusion::common::{Column, ScalarValue};
use datafusion::functions_aggregate::count::count_all;
use datafusion::functions_aggregate::first_last::first_value;
use datafusion::logical_expr::{Expr, LogicalPlan, lit};
use sqlparser::ast;

use super::pull_up::is_single_row;
use super::{Arguments, Subplan, is_correlated, outer_references, referenced};
use crate::bind::Binder;
use crate::bind::marker::Marker;
use crate::bind::plan::{aggregation, check_size, contains, is_one_row, limitation, replace, selection, when};
use crate::bind::query::Rows;

impl Binder {
    pub(in crate::bind) fn exists(&mut self, query: &ast::Query) -> Result<Typed> {
        let plan = match self.subquery_rows(query)?.plan {
            LogicalPlan::Limit(limit) if limit.skip.is_none() && is_positive(limit.fetch.as_deref()) => {
                Arc::unwrap_or_clone(limit.input)
            }
            plan => plan,
        };
        self.has_rows(plan, &[])
    }

    pub(in crate::bind) fn scalar_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let rows = self.subquery_rows(query)?;
        let (plan, values) = self.lowered(rows)?;
        let value = only_column(values)?;
        self.only_row(plan, value)
    }

    /// Each column of a subquery that gives at most one row, as in `(a, b) = (SELECT ..)`.
    pub(in crate::bind) fn row_subquery(&mut self, query: &ast::Query) -> Result<Vec<Typed>> {
        let rows = self.subquery_rows(query)?;
        let (plan, values) = self.lowered(rows)?;
        let record = self.row(values)?;
        let record = self.only_row(plan, record)?;
        Ok(self.fields(record)?.into_iter().map(|field| field.value).collect())
    }

    /// `ARRAY(SELECT ..)`.
    pub(in crate::bind) fn array_subquery(&mut self, query: &ast::Query) -> Result<Typed> {
        let rows = self.subquery_rows(query)?;
        let order_by = rows.order.clone();
        let (plan, values) = self.lowered(rows)?;
        let call = AggregateCall { arguments: vec![only_column(values)?], order_by, ..Default::default() };
        let mut array = self.typing.aggregate("array_agg", call)?;
        let plan = self.aggregate_all(plan, &mut array.expr)?;
        let empty = self.typing.cast(Typed::unknown("{}"), &array.ty, CastContext::Implicit)?;
        let array = Typed::new(when(array.expr.clone().is_not_null(), array.expr, Some(empty.expr)), array.ty);
        self.close(plan, Some(array), &[])
    }

    /// `left <symbol> ANY (SELECT ..)` or ALL, where `left` is one value or the fields of a row.
    ///
    /// ANY is `EXISTS (a row compares true) OR (a row compares NULL) AND NULL`, and ALL is NOT ANY of the negation.
    pub(in crate::bind) fn quantified_subquery(
        &mut self,
        left: Vec<Typed>,
        symbol: &str,
        quantifier: Quantifier,
        query: &ast::Query,
    ) -> Result<Typed> {
        let rows = self.subquery_rows(query)?;
        let (plan, right) = self.lowered(rows)?;
        if left.len() != right.len() {
            bail!(SyntaxError, "subquery has too {} columns", if left.len() < right.len() { "many" } else { "few" });
        }
        let mut operands = Vec::new();
        let left: Vec<Typed> = left.into_iter().map(|value| self.pass_inwards(value, &mut operands)).collect();
        let single = (left.len() == 1).then(|| right[0].clone());
        let is_all = matches!(quantifier, Quantifier::All);
        let compared = match (is_all, symbol) {
            (true, "<>") => self.compare_rows("=", left.clone(), right)?,
            (true, _) => !self.compare_rows(symbol, left.clone(), right)?,
            (false, _) => self.compare_rows(symbol, left.clone(), right)?,
        };
        let holds = self.has_rows(selection(plan.clone(), vec![compared.clone()])?, &operands)?;
        let undecided = match single {
            // An operator gives NULL just when an operand is NULL, so one pass over the subquery serves every outer row.
            Some(right) => {
                let mut left = left[0].clone();
                left = self.refreshed(left)?;
                let arguments = vec![Typed::new(right.expr.is_null(), Type::Bool)];
                let mut has_null =
                    self.typing.aggregate("bool_or", AggregateCall { arguments, ..Default::default() })?;
                let plan = self.aggregate_all(plan, &mut has_null.expr)?;
                let has_null = self.close(plan, Some(has_null), &[])?.expr;
                let (parameters, values): (Vec<_>, Vec<_>) = operands.into_iter().unzip();
                Arguments { parameters: &parameters, values: &values }.substitute([&mut left.expr])?;
                has_null.clone().is_not_null().and(has_null.or(left.expr.is_null()))
            }
            None => self.has_rows(selection(plan, vec![compared.is_null()])?, &operands)?.expr,
        };
        let any = holds.expr.or(undecided.and(lit(ScalarValue::Boolean(None))));
        Ok(Typed::new(if is_all { !any } else { any }, Type::Bool))
    }

    /// A parameter that had no type when it was read may have been given one since.
    fn refreshed(&mut self, value: Typed) -> Result<Typed> {
        match &value.expr {
            Expr::Placeholder(parameter) => self.parameter(&parameter.id),
            _ => Ok(value),
        }
    }

    /// Makes a value of the current query a parameter of a subquery. Constants need not be.
    fn pass_inwards(&mut self, value: Typed, operands: &mut Vec<(Column, Expr)>) -> Typed {
        if matches!(value.expr, Expr::Literal(..) | Expr::Placeholder(_)) {
            return value;
        }
        let parameter = self.fresh("operand");
        operands.push((parameter.clone(), value.expr));
        Typed::new(Expr::OuterReferenceColumn(value.ty.field(""), parameter), value.ty)
    }

    fn subquery_rows(&mut self, query: &ast::Query) -> Result<Rows> {
        self.level().clause.allow_subquery()?;
        self.rows(query, &[])
    }

    /// The plan of some rows, and their values as expressions over it that hold no marker.
    fn lowered(&mut self, rows: Rows) -> Result<(LogicalPlan, Vec<Typed>)> {
        let mut values: Vec<Typed> = self.known_targets(rows.targets)?.into_iter().map(|target| target.value).collect();
        let plan = self.lower(rows.plan, &mut values.iter_mut().map(|value| &mut value.expr).collect::<Vec<_>>())?;
        Ok((plan, values))
    }

    fn has_rows(&mut self, plan: LogicalPlan, operands: &[(Column, Expr)]) -> Result<Typed> {
        if !outer_references(&plan, &[]).is_empty() {
            return self.close(plan, None, operands);
        }
        let mut found = count_all().unalias().gt(lit(0_i64));
        let plan = self.aggregate_all(limitation(plan, None, Some(lit(1_i64))), &mut found)?;
        self.close(plan, Some(Typed::new(found, Type::Bool)), &[])
    }

    /// The value in the plan's row: NULL if it has none, and an error if it has several.
    ///
    /// The rows are counted inside, but the count is judged and the value computed outside, so that rows which no outer
    /// row asks for raise no error.
    fn only_row(&mut self, plan: LogicalPlan, mut value: Typed) -> Result<Typed> {
        if is_one_row(&plan) || is_single_row(&plan) {
            return self.close(plan, Some(value), &[]);
        }
        replace(&mut value.expr, |expr| Ok(expr.try_as_col().map(|_| first_value(expr.clone(), Vec::new()))))?;
        let count = Typed::new(count_all().unalias(), Type::Int8);
        let is_one = self.typing.kernel("is_only_row", vec![count], Type::Bool, |call| {
            let counts = call.column(0)?;
            let counts = counts.as_primitive::<Int64Type>();
            if counts.iter().any(|count| count > Some(1)) {
                bail!(CardinalityViolation, "more than one row returned by a subquery used as an expression");
            }
            Ok(Arc::new(BooleanArray::from_unary(counts, |count| count == 1)))
        });
        value.expr = when(is_one.expr, value.expr, None);
        let plan = self.aggregate_all(plan, &mut value.expr)?;
        self.close(plan, Some(value), &[])
    }

    /// Aggregates all of the plan's rows, and replaces the aggregates in the expression by the resulting columns.
    fn aggregate_all(&mut self, plan: LogicalPlan, expr: &mut Expr) -> Result<LogicalPlan> {
        let mut aggregates = Vec::new();
        replace(expr, |expr| {
            Ok(matches!(expr, Expr::AggregateFunction(_)).then(|| self.output_of(expr, &mut aggregates)))
        })?;
        aggregation(plan, Vec::new(), aggregates)
    }

    /// Makes a marker of a subquery's plan, passing it what it refers to in the current query and beyond.
    fn close(&mut self, plan: LogicalPlan, value: Option<Typed>, operands: &[(Column, Expr)]) -> Result<Typed> {
        check_size(&plan)?;
        let (value, ty) = value.map_or((None, Type::Bool), |value| (Some(value.expr), value.ty));
        let references = outer_references(&plan, value.as_slice());
        let parameters: Vec<Column> = references.iter().filter_map(referenced).cloned().collect();
        let argument = |reference: Expr| match operands.iter().find(|(name, _)| Some(name) == referenced(&reference)) {
            Some((_, operand)) => Ok(operand.clone()),
            None => self.argument(reference),
        };
        let values: Vec<Expr> = references.into_iter().map(argument).collect::<Result<_>>()?;
        match value {
            Some(mut value) if is_one_row(&plan) && (is_correlated(&value) || !value.is_volatile()) => {
                Arguments { parameters: &parameters, values: &values }.substitute([&mut value])?;
                Ok(Typed::new(value, ty))
            }
            value => Ok(Marker::Subquery(Box::new(Subplan { plan, value, parameters })).call(values, ty)),
        }
    }

    /// What an outer reference of a subquery is in the current query.
    fn argument(&self, mut reference: Expr) -> Result<Expr> {
        let level = self.level();
        let own = |expr: &Expr| referenced(expr).filter(|column| level.scope.describe(column).is_some()).cloned();
        if let Some(aggregate) = referenced(&reference).and_then(|name| self.outer_aggregates.get(name))
            && contains(aggregate, |expr| own(expr).is_some())
        {
            level.clause.allow_aggregate()?;
            reference = aggregate.clone();
        }
        replace(&mut reference, |expr| Ok(own(expr).map(Expr::Column)))?;
        Ok(reference)
    }
}

fn only_column(values: Vec<Typed>) -> Result<Typed> {
    match <[Typed; 1]>::try_from(values) {
        Ok([value]) => Ok(value),
        Err(_) => bail!(SyntaxError, "subquery must return only one column"),
    }
}

fn is_positive(count: Option<&Expr>) -> bool {
    matches!(count.and_then(Expr::as_literal), Some(ScalarValue::Int64(Some(1..))))
}
