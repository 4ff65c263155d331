//! Finding the table that a statement names, through any views that are simple enough to be written.

use std::sync::Arc;

use bennu_pg::{CastContext, Result, SqlState, Typed, bail, error};
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use super::names::Names;
use super::{Destination, Layer, Through};
use crate::bind::{Binder, Clause, has_subquery};
use crate::catalog::{CheckOption, Relation, View};
use crate::syntax::QualifiedName;
use crate::syntax::error::at;
use crate::syntax::words::fold;
use crate::syntax::write::{Action, Write};

/// A view cannot refer to itself, but a long chain of views would still exhaust the stack.
const VIEW_DEPTH_MAX: usize = 64;

/// How a statement comes to a relation.
#[derive(Clone, Copy)]
struct Approach<'a> {
    /// As in "cannot insert into view".
    verb: &'static str,
    hints: &'a [String],
    /// The number of views passed through so far.
    views: usize,
}

/// Whether a write can pass through the view to a table.
pub fn is_updatable(binder: &mut Binder, view: &Arc<View>) -> bool {
    Destination::through(binder, view.clone(), Approach { verb: "update", hints: &[], views: 0 }).is_ok()
}

impl Destination {
    pub fn open(binder: &mut Binder, write: &Write) -> Result<Self> {
        let verb = match write.action {
            Action::Insert(_) => "insert into",
            Action::Update(_) => "update",
            Action::Delete(_) => "delete from",
            Action::Merge(_) => "merge into",
        };
        let approach = Approach { verb, hints: &write.hints, views: 0 };
        Self::named(binder, &write.target.name, write.target.alias.as_ref(), approach)
    }

    fn named(
        binder: &mut Binder,
        name: &ast::ObjectName,
        alias: Option<&ast::Ident>,
        approach: Approach,
    ) -> Result<Self> {
        let relation = binder.catalog.resolve(&binder.session.search_path(), &QualifiedName::from_ast(name)?);
        let relation = relation.map_err(|error| at(error, ast::Spanned::span(name).start))?;
        let name = alias.map_or_else(|| relation.name().to_owned(), fold);
        match relation {
            Relation::Table(table) => Self::of_table(binder, table, name, approach.hints),
            Relation::View(_) if approach.views == VIEW_DEPTH_MAX => {
                bail!(StatementTooComplex, "views are nested too deeply")
            }
            Relation::View(view) => {
                Ok(Self { name, ..binder.within_view(&view.clone(), |binder| Self::through(binder, view, approach))? })
            }
            Relation::System(table) => bail!(InsufficientPrivilege, "permission denied for table {}", table.name),
            other => bail!(WrongObjectType, "cannot change {} \"{}\"", other.kind(), other.name()),
        }
    }

    fn through(binder: &mut Binder, view: Arc<View>, approach: Approach) -> Result<Self> {
        let refusal = |reason: &str| {
            error!(ObjectNotInPrerequisiteState, "cannot {} view \"{}\"", approach.verb, view.header.name)
                .with_detail(format!("Views {reason} are not automatically updatable."))
        };
        let query = view.query(&binder.catalog)?;
        let (select, name, alias) = simple_select(&query).map_err(refusal)?;
        let mut inner = Self::named(binder, name, alias, Approach { views: approach.views + 1, ..approach })?;
        let names = inner.names(binder)?;

        let targets = binder.select_list(&select.projection, &names.scope).map_err(|error| match error.state {
            SqlState::GroupingError => refusal("that return aggregate functions"),
            SqlState::WindowingError => refusal("that return window functions"),
            SqlState::FeatureNotSupported => refusal("that return set-returning functions"),
            _ => error,
        })?;
        let column = |value: Typed| Ok(Typed::new(names.resolve(value.expr)?, value.ty));
        let columns: Vec<_> = targets.into_iter().map(|target| column(target.value)).collect::<Result<_>>()?;
        let shown = columns.iter().map(|value| inner.position_of(&value.expr)).collect();
        let mut layer = Layer { view: view.clone(), shown, fixed: Vec::new() };
        if let Some(condition) = &select.selection {
            inner.conditions.push(names.condition(binder, condition)?);
            inner.checks.push((view.header.name.clone(), view.check_option.is_some()));
            let constants = inner.constants_of(binder, condition, &names)?;
            layer.fixed =
                constants.iter().flatten().map(|(at, _)| *at).filter(|at| inner.tenant != Some(*at)).collect();
            inner.constants = inner.constants.zip(constants).map(|(inner, own)| [inner, own].concat());
        }
        inner.layers.push(layer);
        if view.check_option == Some(CheckOption::Cascaded) {
            inner.checks.iter_mut().for_each(|(_, is_checked)| *is_checked = true);
        }
        Ok(Self { view: Some(Through { view, columns }), ..inner })
    }

    /// The values that a conjunction of `column = constant` gives its columns.
    fn constants_of(
        &self,
        binder: &mut Binder,
        condition: &ast::Expr,
        names: &Names,
    ) -> Result<Option<Vec<(usize, Expr)>>> {
        match condition {
            ast::Expr::Nested(inner) => self.constants_of(binder, inner, names),
            ast::Expr::BinaryOp { left, op: ast::BinaryOperator::And, right } => {
                let (left, right) = (self.constants_of(binder, left, names)?, self.constants_of(binder, right, names)?);
                Ok(left.zip(right).map(|(left, right)| [left, right].concat()))
            }
            ast::Expr::BinaryOp { left, op: ast::BinaryOperator::Eq, right } => {
                let (left, right) =
                    (names.value(binder, left, Clause::Where)?, names.value(binder, right, Clause::Where)?);
                let (column, value) = if right.expr.try_as_col().is_some() { (right, left) } else { (left, right) };
                let is_constant =
                    !(value.expr.any_column_refs() || value.expr.is_volatile() || has_subquery(&value.expr));
                let Some(position) = self.position_of(&column.expr).filter(|_| is_constant) else { return Ok(None) };
                let value = binder.typing.cast(value, &column.ty, CastContext::Assignment);
                Ok(value.ok().map(|value| vec![(position, value.expr)]))
            }
            _ => Ok(None),
        }
    }
}

/// The SELECT of a view whose rows are those of one relation, and that relation. Otherwise, why they are not.
fn simple_select(query: &ast::Query) -> Result<(&ast::Select, &ast::ObjectName, Option<&ast::Ident>), &'static str> {
    let ast::SetExpr::Select(select) = &*query.body else { return Err("containing UNION, INTERSECT, or EXCEPT") };
    let is_grouped = !matches!(&select.group_by, ast::GroupByExpr::Expressions(keys, _) if keys.is_empty());
    let obstacles = [
        (select.distinct.is_some(), "containing DISTINCT"),
        (is_grouped, "containing GROUP BY"),
        (select.having.is_some(), "containing HAVING"),
        (query.with.is_some(), "containing WITH"),
        (query.limit_clause.is_some() || query.fetch.is_some(), "containing LIMIT or OFFSET"),
    ];
    if let Some((_, reason)) = obstacles.into_iter().find(|(is_present, _)| *is_present) {
        return Err(reason);
    }
    match select.from.as_slice() {
        [
            ast::TableWithJoins {
                relation: ast::TableFactor::Table { name, alias, args: None, version: None, sample: None, .. },
                joins,
            },
        ] if joins.is_empty() && alias.as_ref().is_none_or(|alias| alias.columns.is_empty()) => {
            Ok((select, name, alias.as_ref().map(|alias| &alias.name)))
        }
        _ => Err("that do not select from a single table or view"),
    }
}
