//! What a statement writes to: a table, seen directly or through simple views.
//!
//! A view is reduced to conditions and expressions over the row of the table under it, so the rest of binding
//! deals only with that row.

mod names;
mod privileges;
mod views;

use std::sync::Arc;

use bennu_pg::{Error, Result, Type, Typed, bail, error};
use datafusion::common::DFSchemaRef;
use datafusion::logical_expr::{Expr, LogicalPlan};
use sqlparser::ast;

pub use self::names::Names;
pub use self::views::is_updatable;
use crate::bind::{Binder, OutputColumn, STAMP, has_subquery};
use crate::catalog::{DynamicColumn, Table, View};
use crate::syntax::error::at;
use crate::syntax::words::fold;
use crate::write::batch::Expressions;
use crate::write::rules::{Rules, ViewCondition};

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

/// The outermost view, and each of its columns over the table's row.
struct Through {
    view: Arc<View>,
    columns: Vec<Typed>,
}

impl Destination {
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

    /// The table's columns, then `_ts`.
    pub fn row(&self) -> &DFSchemaRef {
        self.scan.schema()
    }

    /// Where `_ts` is in a row.
    pub fn stamp_column(&self) -> usize {
        self.table.columns.len()
    }

    pub fn is_view(&self) -> bool {
        self.view.is_some()
    }

    /// The name of the table or of the outermost view.
    pub fn relation_name(&self) -> &str {
        self.view.as_ref().map_or(self.table.name(), |through| &through.view.header.name)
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
            (None, [name]) if name == STAMP => Ok(self.stamp_column()),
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
