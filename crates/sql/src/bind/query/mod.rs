//! Queries: WITH, a body, and then the order and the limit.
//!
//! Invariant: a query's order is carried beside its plan, as [`Rows::order`], and not left to the order in which
//! DataFusion happens to deliver rows. It becomes a sort where it matters: under LIMIT, in `array_agg`, at the top.

mod cte;
mod grouping;
mod limit;
mod locking;
mod select;
mod set_operation;
mod targets;
mod values;
mod windows;

use std::sync::Arc;

use bennu_pg::{Error, Result, SortKey, Typed, bail};
use datafusion::common::Column;
use datafusion::logical_expr::{Expr, LogicalPlan, Sort, SortExpr};
use recursive::recursive;
use sqlparser::ast::{self, OrderByKind, SetExpr};

pub(super) use cte::Cte;

use self::limit::Limit;
use super::marker::has_subquery;
use super::plan::{check_size, named, projection};
use super::{Binder, BoundQuery, OutputColumn, Scope, ScopeColumn, ScopedPlan, Target, refuse};

/// A query whose select list has yet to be computed, since its user may cast it, or need none of it.
#[derive(Clone)]
pub(super) struct Rows {
    pub plan: LogicalPlan,
    /// May hold subqueries, and literals and parameters of unknown type.
    pub targets: Vec<Target>,
    /// Columns of the plan.
    pub order: Vec<SortKey>,
    /// Whether the plan itself gives its rows in that order.
    pub is_sorted: bool,
}

impl Rows {
    pub fn new(plan: LogicalPlan, targets: Vec<Target>) -> Self {
        Self { plan, targets, order: Vec::new(), is_sorted: false }
    }

    fn values_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let targets = self.targets.iter_mut().map(|target| &mut target.value);
        targets.chain(self.order.iter_mut().map(|key| &mut key.value)).map(|value| &mut value.expr)
    }
}

/// The clauses that follow a query's body.
struct Ending<'a> {
    order_by: &'a [ast::OrderByExpr],
    limit: Limit<'a>,
    locks: &'a [ast::LockClause],
}

impl Binder {
    /// The cells of a VALUES list are cast to `assigned` one by one, rather than to a type common to their column.
    #[recursive]
    pub(super) fn rows(&mut self, query: &ast::Query, assigned: &[OutputColumn]) -> Result<Rows> {
        refuse([(query.for_clause.is_some(), "FOR XML, JSON or BROWSE")])?;
        self.in_own_with_scope(|binder| {
            binder.with_counted(query)?;
            binder.rows_after_with(query, assigned)
        })
    }

    fn rows_after_with(&mut self, query: &ast::Query, assigned: &[OutputColumn]) -> Result<Rows> {
        let order_by = match query.order_by.as_ref().map(|order_by| &order_by.kind) {
            Some(OrderByKind::Expressions(keys)) => keys.as_slice(),
            Some(OrderByKind::All(_)) => return Err(Error::unsupported("ORDER BY ALL")),
            None => &[],
        };
        let ending = Ending { order_by, limit: self.limit(query)?, locks: &query.locks };
        if let SetExpr::Select(select) = &*query.body {
            return self.select(select, ending);
        }
        refuse([
            (!ending.locks.is_empty(), "FOR UPDATE or FOR SHARE after anything but a plain SELECT"),
            (ending.limit.after_key.is_some(), "OFFSET by key after anything but a plain SELECT"),
        ])?;
        let mut rows = self.body(&query.body, if order_by.is_empty() { assigned } else { &[] })?;
        if !order_by.is_empty() {
            let ScopedPlan { plan, scope, .. } = self.relation(rows, "")?;
            rows = Rows::new(plan, scope.columns().map(ScopeColumn::target).collect());
            let is_set_operation = matches!(*query.body, SetExpr::SetOperation { .. });
            rows.order =
                self.within(&scope, super::Clause::From, |binder| binder.order_by(order_by, &mut rows.targets))?;
            if is_set_operation
                && rows.order.iter().any(|key| rows.targets.iter().all(|target| target.value != key.value))
            {
                bail!(FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause");
            }
            rows = self.compute_order(rows)?;
        }
        self.limited(rows, ending.limit)
    }

    #[recursive]
    fn body(&mut self, body: &SetExpr, assigned: &[OutputColumn]) -> Result<Rows> {
        match body {
            SetExpr::Select(select) => {
                self.select(select, Ending { order_by: &[], limit: Limit::default(), locks: &[] })
            }
            SetExpr::Query(query) => self.rows(query, assigned),
            SetExpr::Values(values) => self.values(values, assigned),
            SetExpr::SetOperation { op, set_quantifier, .. } => {
                let sides = self.set_operation_sides(body)?;
                self.set_operation(sides, *op, *set_quantifier)
            }
            SetExpr::Table(_) => Err(Error::unsupported("TABLE in this place")),
            SetExpr::Merge(_) => Err(Error::unsupported("MERGE")),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) => {
                bail!(FeatureNotSupported, "WITH clause containing a data-modifying statement must be at the top level")
            }
        }
    }

    /// Makes columns of the ordering keys. A target that is a key too is not computed a second time.
    fn compute_order(&mut self, mut rows: Rows) -> Result<Rows> {
        let written: Vec<Expr> = rows.order.iter().map(|key| key.value.expr.clone()).collect();
        let mut keys: Vec<&mut Expr> = rows.order.iter_mut().map(|key| &mut key.value.expr).collect();
        let plan = self.lower(rows.plan, &mut keys)?;
        rows.plan = self.compute(plan, keys)?;
        for target in &mut rows.targets {
            if let Some(key) = written.iter().position(|key| *key == target.value.expr && key.as_literal().is_none()) {
                target.value.expr = rows.order[key].value.expr.clone();
            }
        }
        Ok(rows)
    }

    fn sorted(&mut self, mut rows: Rows) -> Result<Rows> {
        if !rows.is_sorted && !rows.order.is_empty() {
            rows.plan =
                LogicalPlan::Sort(Sort { expr: self.sorts(&rows.order)?, input: Arc::new(rows.plan), fetch: None });
        }
        Ok(Rows { is_sorted: true, ..rows })
    }

    pub(super) fn sorts(&mut self, keys: &[SortKey]) -> Result<Vec<SortExpr>> {
        keys.iter().map(|key| Ok(self.comparable(key.value.clone())?.sort(!key.descending, key.nulls_first))).collect()
    }

    pub(super) fn comparable(&mut self, value: Typed) -> Result<Expr> {
        let value = self.typing.known(value)?;
        self.typing.comparable(value)
    }

    /// The finished plan of a statement's query.
    pub(super) fn result(&mut self, rows: Rows) -> Result<BoundQuery> {
        let rows = self.ready_to_project(rows)?;
        let mut rows = self.sorted(rows)?;
        rows.order.clear();
        let Rows { plan, targets, .. } = self.projected(rows)?;
        Ok(BoundQuery { plan, columns: targets.iter().map(Target::column).collect() })
    }

    /// A query as an item of another's FROM.
    pub(super) fn relation(&mut self, rows: Rows, name: &str) -> Result<ScopedPlan> {
        let rows = self.materialized(rows)?;
        let column = |target: Target| {
            let column = target.value.expr.try_as_col().cloned().expect("a projected target is a column");
            ScopeColumn { origin: target.origin, ..ScopeColumn::new(target.name, target.value.ty, column) }
        };
        let columns = rows.targets.into_iter().map(column).collect();
        let scope = Scope::of_item(name.to_owned(), None, columns, super::scope::ItemKind::Query);
        Ok(ScopedPlan { order: rows.order, ..ScopedPlan::new(rows.plan, scope) })
    }

    /// Computes the select list. The plan then has its columns, under new names, followed by those of the order.
    fn materialized(&mut self, rows: Rows) -> Result<Rows> {
        check_size(&rows.plan)?;
        let mut rows = self.ready_to_project(rows)?;
        if rows.targets.iter().any(|target| target.value.expr.is_volatile()) {
            rows = self.sorted(rows)?;
        }
        self.projected(rows)
    }

    fn ready_to_project(&mut self, mut rows: Rows) -> Result<Rows> {
        rows.targets = self.known_targets(rows.targets)?;
        let mut values: Vec<&mut Expr> = rows.targets.iter_mut().map(|target| &mut target.value.expr).collect();
        rows.is_sorted &= !values.iter().any(|value| has_subquery(value));
        rows.plan = self.lower(rows.plan, &mut values)?;
        Ok(rows)
    }

    fn projected(&mut self, mut rows: Rows) -> Result<Rows> {
        let hints = rows.targets.iter().map(|target| target.name.as_str()).chain(rows.order.iter().map(|_| "order"));
        let names: Vec<Column> = hints.map(|hint| self.fresh(hint)).collect();
        let rename =
            |(value, name): (&mut Expr, Column)| named(std::mem::replace(value, Expr::Column(name.clone())), &name);
        let exprs = rows.values_mut().zip(names).map(rename).collect();
        Ok(Rows { plan: projection(rows.plan, exprs)?, ..rows })
    }
}
