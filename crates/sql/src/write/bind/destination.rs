//! What a statement writes to: a table, seen directly or through simple views.
//!
//! A view is reduced to conditions and expressions over the row of the table under it, so the rest of binding
//! deals only with that row.

use std::collections::HashMap;
use std::sync::Arc;

use bennu_pg::{CastContext, Error, Result, SqlState, Type, Typed, bail, error};
use bennu_store::ColumnId;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchemaRef};
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast;

use crate::bind::{Binder, Clause, OutputColumn, Scope, ScopeColumn, has_subquery};
use crate::catalog::{CheckOption, DynamicColumn, Extent, Privilege, Relation, Table, View};
use crate::syntax::QualifiedName;
use crate::syntax::error::at;
use crate::syntax::words::fold;
use crate::syntax::write::{Action, Write};
use crate::write::formula::Expressions;
use crate::write::rules::{Rules, ViewCondition, row_scope};

const STAMP: &str = "_ts";

/// A view cannot refer to itself, but a long chain of views would still exhaust the stack.
const VIEW_DEPTH_MAX: usize = 64;

pub(super) struct Destination {
    pub table: Arc<Table>,
    /// What the statement calls it.
    pub name: String,
    /// The table's rows, each with its `_ts`.
    pub scan: LogicalPlan,
    /// What the views require of a row.
    pub conditions: Vec<Expr>,
    /// The same conditions as a value for each of some columns, if they are all of that form.
    pub constants: Option<Vec<(usize, Expr)>>,
    /// Where the tenant is in the row, if the connection is a tenant's. It is filled in, and cannot be written.
    tenant: Option<usize>,
    /// For each condition, its view, and whether a CHECK OPTION holds written rows to it.
    checks: Vec<(String, bool)>,
    view: Option<Through>,
    /// The views that it is seen through, innermost first.
    layers: Vec<Layer>,
}

struct Layer {
    view: Arc<View>,
    /// Where its columns are in the row.
    shown: Vec<Option<usize>>,
    /// Where the columns are that its own WHERE gives a constant.
    fixed: Vec<usize>,
}

/// How a statement comes to a relation.
#[derive(Clone, Copy)]
struct Approach<'a> {
    /// As in "cannot insert into view".
    verb: &'static str,
    hints: &'a [String],
    /// The number of views passed through so far.
    views: usize,
}

/// The outermost view, and each of its columns over the table's row.
struct Through {
    view: Arc<View>,
    columns: Vec<Typed>,
}

/// A scope for the user's expressions, some of whose columns may stand for a view's expressions.
pub(super) struct Names {
    pub scope: Scope,
    meanings: HashMap<Column, Expr>,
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

    pub fn of_table(binder: &mut Binder, table: Arc<Table>, name: String, hints: &[String]) -> Result<Self> {
        let scan = binder.hinted_table_relation(&table, &name, hints)?.plan;
        let tenant = binder.tenant_of(&table)?.map(|(position, _)| position);
        let (conditions, constants) = (Vec::new(), Some(Vec::new()));
        Ok(Self {
            table,
            name,
            scan,
            conditions,
            constants,
            tenant,
            checks: Vec::new(),
            view: None,
            layers: Vec::new(),
        })
    }

    /// The table's rules, and those of the views' CHECK OPTION.
    pub fn rules(&self, binder: &mut Binder) -> Result<Rules> {
        let mut rules = Rules::bind(binder, &self.table)?;
        for ((name, _), condition) in self.checks.iter().zip(&self.conditions).filter(|(check, _)| check.1) {
            if has_subquery(condition) {
                return Err(Error::unsupported("writing through a view that has both CHECK OPTION and a subquery"));
            }
            let condition = Expressions::new(self.row(), [condition.clone()])?;
            rules.views.push(ViewCondition { name: name.clone(), condition });
        }
        Ok(rules)
    }

    /// Notes that the statement needs a privilege on these columns of the row, and so does the owner of each view.
    pub fn require(&self, binder: &mut Binder, privilege: Privilege, positions: &[usize]) {
        self.require_beneath(binder, self.layers.len(), privilege, positions);
    }

    /// What a view fills in is written by its owner, who may be anyone that can make a temporary view.
    pub fn require_for_constants(&self, binder: &mut Binder, privilege: Privilege) {
        for (depth, layer) in self.layers.iter().enumerate() {
            self.require_beneath(binder, depth, privilege, &layer.fixed);
        }
    }

    /// Notes the privilege on the table and on the innermost `views`, each for whoever names it.
    fn require_beneath(&self, binder: &mut Binder, views: usize, privilege: Privilege, positions: &[usize]) {
        let of_table = self.table.columns.iter().map(|column| (column.id, self.table.position(column.id)));
        let columns_of = |layer: &Layer| (1..).map(ColumnId).zip(layer.shown.clone()).collect();
        let of_views = self.layers[..views].iter().map(|layer| (layer.view.header.oid, columns_of(layer)));
        let relations = std::iter::once((self.table.oid(), of_table.collect::<Vec<_>>())).chain(of_views);
        for (depth, (relation, columns)) in relations.enumerate() {
            let written = columns.iter().filter(|(_, at)| at.is_some_and(|at| positions.contains(&at)));
            let least = if privilege == Privilege::Delete { Extent::Whole } else { Extent::AnyColumn };
            for extent in written.map(|(id, _)| Extent::Column(*id)).chain([least]) {
                match self.layers.get(depth) {
                    Some(user) => binder.within_view(&user.view, |binder| binder.require(relation, privilege, extent)),
                    None => binder.require(relation, privilege, extent),
                }
            }
        }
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

    /// The table's columns, then `_ts`.
    pub fn row(&self) -> &DFSchemaRef {
        self.scan.schema()
    }

    /// Where `_ts` is in a row.
    pub fn stamp(&self) -> usize {
        self.table.columns.len()
    }

    pub fn is_view(&self) -> bool {
        self.view.is_some()
    }

    /// The name of the table or of the outermost view.
    pub fn relation_name(&self) -> &str {
        self.view.as_ref().map_or(self.table.name(), |through| &through.view.header.name)
    }

    /// The names of its own row.
    pub fn names(&self, binder: &mut Binder) -> Result<Names> {
        self.names_over(binder, &self.name, &self.row().columns())
    }

    /// The same columns under another name, for a row that is held in other plan columns.
    pub fn names_over(&self, binder: &mut Binder, name: &str, row: &[Column]) -> Result<Names> {
        let Some(Through { view, columns }) = &self.view else {
            let scope = self.table_names(name, row).scope;
            let hidden = self.tenant.filter(|_| binder.hides_tenant());
            return Ok(Names::of(hidden.iter().fold(scope, |scope, &tenant| scope.hiding(&row[tenant]))));
        };
        let moved = self.row().columns().into_iter().zip(row.iter().cloned().map(Expr::Column)).collect();
        let (mut shown, mut meanings) = (Vec::new(), HashMap::new());
        for ((number, column), value) in (1..).zip(&view.columns).zip(columns) {
            let stand_in = binder.fresh(&column.name);
            meanings.insert(stand_in.clone(), substitute(value.expr.clone(), &moved)?);
            let mut column =
                ScopeColumn::of_view(column, value.ty.clone(), stand_in).stored_in(view.header.oid, number);
            column.hidden = binder.hides_tenant() && self.is_tenant(self.position_of(&value.expr));
            shown.push(column);
        }
        Ok(Names { scope: Scope::of_columns(name, shown), meanings })
    }

    /// The table's own names, whatever views it is seen through.
    pub fn table_names(&self, name: &str, row: &[Column]) -> Names {
        Names::of(row_scope(&self.table, name, row))
    }

    /// The columns that a write with no column list fills. `None` is one that a view computes.
    pub fn default_columns(&self) -> Vec<(String, Option<usize>)> {
        self.shown_columns().into_iter().filter(|(_, position)| !self.is_tenant(*position)).collect()
    }

    pub fn is_tenant(&self, position: Option<usize>) -> bool {
        position.is_some() && position == self.tenant
    }

    fn shown_columns(&self) -> Vec<(String, Option<usize>)> {
        match &self.view {
            None => self.table.visible_columns().map(|it| (it.label.clone(), self.table.position(it.id))).collect(),
            Some(Through { view, columns }) => view
                .columns
                .iter()
                .zip(columns)
                .map(|(it, value)| (it.name.clone(), self.position_of(&value.expr)))
                .collect(),
        }
    }

    /// Where a column that is named for writing is in the row.
    pub fn column(&self, name: &ast::ObjectName) -> Result<usize> {
        let parts: Vec<String> = name.0.iter().filter_map(|part| part.as_ident().map(fold)).collect();
        let found = match (&self.view, parts.as_slice()) {
            (None, [name]) if name == STAMP => Ok(self.stamp()),
            (None, [family @ .., name]) if family.len() <= 1 => {
                let column = self.table.column_named(family.first().map(String::as_str), name);
                column.map(|column| self.table.position(column.id).unwrap_or_default())
            }
            _ => {
                let in_family = match (&self.view, parts.as_slice()) {
                    (Some(Through { view, .. }), [family, name]) => view.find_column(Some(family), name),
                    _ => None,
                };
                let name = in_family.map_or_else(|| parts.join("."), |column| column.name.clone());
                match self.shown_columns().into_iter().find(|(own, _)| *own == name) {
                    Some((_, position)) => position.ok_or_else(|| self.computed_column(&name)),
                    None => Err(error!(
                        UndefinedColumn,
                        "column \"{name}\" of relation \"{}\" does not exist",
                        self.relation_name()
                    )),
                }
            }
        };
        if self.is_tenant(found.as_ref().ok().copied()) {
            bail!(InsufficientPrivilege, "a tenant cannot write the tenant column \"{name}\": it is filled in");
        }
        found.map_err(|error| at(error, ast::Spanned::span(name).start))
    }

    pub fn dynamic_column(&self, name: &ast::ObjectName, ty: Type) -> Result<DynamicColumn> {
        let parts: Vec<String> = name.0.iter().filter_map(|part| part.as_ident().map(fold)).collect();
        match parts.as_slice() {
            [family @ .., name] if family.len() <= 1 => {
                DynamicColumn::new(&self.table, family.first().map(String::as_str), name, ty)
            }
            _ => bail!(SyntaxError, "improper qualified name (too many dotted names): {name}"),
        }
    }

    pub fn computed_column(&self, name: &str) -> Error {
        error!(FeatureNotSupported, "cannot write column \"{name}\" of view \"{}\"", self.relation_name())
            .with_detail("View columns that are not columns of their base relation are not updatable.")
    }

    /// The name and type of a column of the row.
    pub fn describe(&self, position: usize) -> OutputColumn {
        match self.table.columns.get(position) {
            Some(column) => OutputColumn::new(&column.label, column.ty.clone()),
            None => OutputColumn::new(STAMP, Type::Timestamptz),
        }
    }

    /// As [`Self::describe`], but a DATE key is read as a timestamp, so that UPSERT can refuse a time of day.
    pub fn describe_for_upsert(&self, position: usize) -> OutputColumn {
        match self.table.columns.get(position) {
            Some(column) if column.ty == Type::Date && self.table.is_key(column.id) => {
                OutputColumn::new(&column.label, Type::Timestamp)
            }
            _ => self.describe(position),
        }
    }

    fn position_of(&self, expr: &Expr) -> Option<usize> {
        self.row().maybe_index_of_column(expr.try_as_col()?)
    }
}

impl Names {
    pub fn of(scope: Scope) -> Self {
        Self { scope, meanings: HashMap::new() }
    }

    /// Both sets of names at once.
    pub fn join(mut self, other: Self) -> Result<Self> {
        self.meanings.extend(other.meanings);
        Ok(Self { scope: self.scope.join(other.scope)?, ..self })
    }

    /// An expression bound in the scope, as one over real columns.
    pub fn resolve(&self, expr: Expr) -> Result<Expr> {
        if self.meanings.is_empty() { Ok(expr) } else { substitute(expr, &self.meanings) }
    }

    pub fn value(&self, binder: &mut Binder, expr: &ast::Expr, clause: Clause) -> Result<Typed> {
        let value = binder.expression(expr, &self.scope, clause)?;
        Ok(Typed::new(self.resolve(value.expr)?, value.ty))
    }

    pub fn condition(&self, binder: &mut Binder, expr: &ast::Expr) -> Result<Expr> {
        self.resolve(binder.condition(expr, &self.scope, Clause::Where)?)
    }
}

fn substitute(expr: Expr, meanings: &HashMap<Column, Expr>) -> Result<Expr> {
    let replaced = expr.transform_up(|part| {
        Ok(part
            .try_as_col()
            .and_then(|column| meanings.get(column))
            .cloned()
            .map_or(Transformed::no(part), Transformed::yes))
    });
    Ok(replaced?.data)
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
