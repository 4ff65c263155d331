//! LIMIT, OFFSET and FETCH, and Phoenix's paging by key: `OFFSET (k1, k2) = (v1, v2)`.

use bennu_pg::{Comparison, Error, Result, SortKey, SqlState, Type, Typed, bail};
use datafusion::common::ScalarValue;
use datafusion::functions_window::expr_fn::rank;
use datafusion::logical_expr::{Expr, ExprFunctionExt, WindowFrame, cast, lit};
use sqlparser::ast::{self, BinaryOperator, LimitClause};

use super::Rows;
use crate::bind::expression::row_items;
use crate::bind::plan::{limitation, selection, when};
use crate::bind::scope::ItemKind;
use crate::bind::{Binder, Clause, Scope, at, refuse};
use crate::lateral::Unmatched;
use crate::syntax::without_parentheses;

#[derive(Default)]
pub(super) struct Limit<'a> {
    /// Bigints. NULL is as good as no clause.
    pub count: Option<Expr>,
    pub offset: Option<Expr>,
    with_ties: bool,
    /// The two sides of an OFFSET by key.
    pub after_key: Option<[&'a ast::Expr; 2]>,
}

impl Binder {
    pub(super) fn limit<'a>(&mut self, query: &'a ast::Query) -> Result<Limit<'a>> {
        let (count, offset) = match &query.limit_clause {
            Some(LimitClause::LimitOffset { limit, offset, .. }) => {
                (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
            }
            Some(LimitClause::OffsetCommaLimit { .. }) => bail!(SyntaxError, "LIMIT #,# syntax is not supported"),
            None => (None, None),
        };
        let mut limit = Limit::default();
        match offset {
            Some(ast::Expr::BinaryOp { left, op: BinaryOperator::Eq, right }) => limit.after_key = Some([left, right]),
            Some(offset) => {
                limit.offset = Some(self.row_count(offset, "OFFSET", SqlState::InvalidRowCountInResultOffsetClause)?)
            }
            None => {}
        }
        if let Some(fetch) = &query.fetch {
            refuse([(fetch.percent, "FETCH .. PERCENT")])?;
            if count.is_some() && (fetch.quantity.is_some() || !fetch.with_ties) {
                bail!(SyntaxError, "multiple LIMIT clauses not allowed");
            }
            if fetch.with_ties && query.order_by.is_none() {
                bail!(SyntaxError, "WITH TIES cannot be specified without ORDER BY clause");
            }
            (limit.count, limit.with_ties) = (Some(lit(1_i64)), fetch.with_ties);
        }
        if let Some(count) = count.or_else(|| query.fetch.as_ref()?.quantity.as_ref()) {
            limit.count = Some(self.row_count(count, "LIMIT", SqlState::InvalidRowCountInLimitClause)?);
        }
        Ok(limit)
    }

    fn row_count(&mut self, expr: &ast::Expr, clause: &str, negative: SqlState) -> Result<Expr> {
        let value = self.expression(expr, &Scope::empty(), Clause::Limit)?;
        let count = self.argument_of(clause, value, &Type::Int8).map_err(|error| at(error, expr))?;
        if let Some(ScalarValue::Int64(Some(..0))) = count.as_literal() {
            return Err(Error::new(negative, format!("{clause} must not be negative")));
        }
        Ok(count)
    }

    pub(super) fn limited(
        &mut self,
        mut rows: Rows,
        Limit { mut count, mut offset, with_ties, .. }: Limit,
    ) -> Result<Rows> {
        if count.is_none() && offset.is_none() {
            return Ok(rows);
        }
        let counts = self.precompute(count.iter_mut().chain(&mut offset))?;
        if let Some(count) = count.take_if(|_| with_ties) {
            let mut place =
                rank().order_by(self.sorts(&rows.order)?).window_frame(WindowFrame::new(Some(false))).build()?;
            let plan = self.windows(rows.plan, &mut [&mut place], &[])?;
            let skipped =
                offset.clone().map_or(lit(0_i64), |offset| when(offset.clone().is_null(), lit(0_i64), Some(offset)));
            let is_wanted =
                (cast(place, Type::Int8.arrow_type()) - skipped).lt_eq(count.clone()).and(count.gt(lit(0_i64)));
            rows = Rows { plan: selection(plan, vec![is_wanted])?, is_sorted: false, ..rows };
        }
        rows = self.sorted(rows)?;
        rows.plan = limitation(rows.plan, offset, count);
        if let Some(counts) = counts {
            rows = Rows {
                plan: self.join_lateral(counts, rows.plan, None, Unmatched::Dropped)?,
                is_sorted: false,
                ..rows
            };
        }
        Ok(rows)
    }

    /// The condition for the rows after a key, in the key's own order, which becomes the query's.
    pub(super) fn resume_after(
        &mut self,
        sides: [&ast::Expr; 2],
        scope: &Scope,
        order: &mut Vec<SortKey>,
    ) -> Result<Expr> {
        let [names, values] = sides.map(|side| row_items(side).unwrap_or_else(|| vec![without_parentheses(side)]));
        let names = self.within(scope, Clause::Limit, |binder| binder.values_of(names))?;
        let values = self.within(&Scope::empty(), Clause::Limit, |binder| binder.values_of(values))?;
        let mut key =
            key_order(scope).ok_or_else(|| Error::unsupported("OFFSET by key on anything but one table with a key"))?;
        if has_hidden_tenant(scope) {
            // A tenant's key begins after the tenant, which is the same in all its rows.
            key.remove(0);
        }
        if !names.iter().eq(key.iter().map(|part| &part.value)) || values.len() != key.len() {
            bail!(SyntaxError, "OFFSET by key must name the whole key, in order, and give a value for each column");
        }
        let direction = |key: &SortKey| (key.value.expr.clone(), key.descending, key.nulls_first);
        if !order.iter().map(direction).eq(key.iter().map(direction).take(order.len())) {
            return Err(Error::unsupported("OFFSET by key with an order other than the key's"));
        }
        let mut later: Option<Expr> = None;
        for (part, value) in key.iter().zip(values).rev() {
            let beyond = self.beyond(part, value.clone())?;
            let same = self.typing.compare(Comparison::NotDistinct, part.value.clone(), value)?.expr;
            later = Some(later.map_or_else(|| beyond.clone(), |later| beyond.clone().or(same.and(later))));
        }
        *order = key;
        Ok(later.unwrap_or_default())
    }

    /// Whether a key column is past a value, where NULL is greater than anything else.
    fn beyond(&mut self, part: &SortKey, value: Typed) -> Result<Expr> {
        let (column, value) = self.typing.comparison_operands(Comparison::Greater, part.value.clone(), value)?;
        let (greater, lesser) = if part.descending { (value, column) } else { (column, value) };
        Ok(greater.clone().gt(lesser.clone()).or(greater.is_null().and(lesser.is_not_null())))
    }
}

fn has_hidden_tenant(scope: &Scope) -> bool {
    scope.items.iter().any(|item| match &item.kind {
        ItemKind::Table(table) => {
            table.tenant_column().and_then(|it| table.position(it.id)).is_some_and(|at| item.columns[at].hidden)
        }
        _ => false,
    })
}

fn key_order(scope: &Scope) -> Option<Vec<SortKey>> {
    let [item] = scope.items.as_slice() else { return None };
    let ItemKind::Table(table) = &item.kind else { return None };
    table.primary_key()?;
    let key = |part: &crate::catalog::KeyPart| {
        let value = item.columns[table.position(part.column)?].value();
        Some(SortKey { value, descending: part.descending, nulls_first: part.descending })
    };
    table.key.iter().map(key).collect()
}
