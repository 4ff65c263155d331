//! Relations that FROM names: CTEs, tables, views and system tables.

use std::sync::Arc;

use bennu_pg::{Error, Result, bail};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::Expr;
use sqlparser::ast::{self, FunctionArg, TableVersion};

use super::ScopedPlan;
use super::dynamic::{dynamic_column, pass_down, with_dynamic_columns};
use super::hints::Hints;
use crate::bind::scope::ItemKind;
use crate::bind::{Binder, Scope, ScopeColumn, refuse};
use crate::catalog::{Extent, Relation, Table, View};
use crate::scan::{Read, Source};
use crate::syntax::QualifiedName;
use crate::syntax::words::fold;
use crate::system;

/// Each view in a chain takes stack, and a copy of the plans below it.
const VIEW_DEPTH_MAX: usize = 200;

/// A chain of views that each read the one below twice doubles with every link.
const VIEWS_READ_MAX: usize = 2_000;

/// A relation's name in FROM, and what follows it.
pub(super) struct Reference<'a> {
    pub name: &'a ast::ObjectName,
    pub alias: Option<&'a ast::TableAlias>,
    pub version: Option<&'a TableVersion>,
    pub dynamic: &'a [FunctionArg],
}

impl Binder {
    /// A table's present rows, read as the hints in `comments` ask. The plan has its columns, in order, and then `_ts`.
    pub fn hinted_table_relation(&mut self, table: &Arc<Table>, name: &str, comments: &[String]) -> Result<ScopedPlan> {
        let hints = Hints::of(comments);
        let source = Source::new(table.clone(), Read::Present).with_hints(hints.for_table(table.name(), name));
        self.report_unused(hints);
        self.read_source(source, name, ItemKind::Table(table.clone()))
    }

    pub(super) fn named_relation(&mut self, reference: Reference, hints: &Hints) -> Result<ScopedPlan> {
        let name = QualifiedName::from_ast(reference.name)?;
        let has_dynamic = !reference.dynamic.is_empty();
        if name.schema.is_none()
            && let Some(cte) = self.read_cte(&name.name)?
        {
            refuse([
                (reference.version.is_some(), "FOR SYSTEM_TIME on a WITH query"),
                (has_dynamic, "dynamic columns of a WITH query"),
            ])?;
            return Ok(cte);
        }
        let relation = self.catalog.resolve(&self.session.search_path(), &name)?;
        self.depend(relation.oid(), Extent::AnyColumn);
        let mut as_of = match reference.version {
            Some(TableVersion::ForSystemTimeAsOf(time)) => Some(self.moment(time, "FOR SYSTEM_TIME AS OF")?),
            Some(other) => bail!(SyntaxError, "syntax error at or near \"{}\"", other.to_string().trim()),
            None => None,
        };
        let time = self.precompute(&mut as_of)?;
        let alias = reference.alias.map_or_else(|| name.name.clone(), |alias| fold(&alias.name));
        let mut read = match &relation {
            Relation::Table(table) => {
                let hints = [hints.for_table(table.name(), &alias), self.view_hints.clone()].concat();
                let source = Source::new(table.clone(), Read::Present).with_hints(hints);
                let source = with_dynamic_columns(source, reference.dynamic)?;
                match as_of.or_else(|| self.as_of.clone()) {
                    Some(time) => self.read_source(source.with_as_of(time), &alias, ItemKind::Query)?,
                    None => self.read_source(source, &alias, ItemKind::Table(table.clone()))?,
                }
            }
            Relation::View(view) => {
                let outer_hints = self.view_hints.len();
                if view.only_table(&self.catalog).is_some() {
                    self.view_hints.extend(hints.for_table(&view.header.name, &alias));
                }
                let read = self.read_view(view, as_of, reference.dynamic);
                self.view_hints.truncate(outer_hints);
                read?
            }
            _ if has_dynamic => return Err(Error::unsupported("dynamic columns of anything but a table or a view")),
            Relation::Index { .. } => bail!(WrongObjectType, "\"{}\" is an index", relation.name()),
            _ if as_of.is_some() => return Err(Error::unsupported("FOR SYSTEM_TIME on a catalog or sequence")),
            _ => self.read_system(&relation, &alias)?,
        };
        read.scope = read.scope.in_schema(relation.schema());
        self.read_at(time, read)
    }

    pub(super) fn read_source(&mut self, source: Source, name: &str, kind: ItemKind) -> Result<ScopedPlan> {
        let (table, shown) = (source.table().clone(), source.columns().to_vec());
        let plan = self.scan(name, provider_as_source(Arc::new(source)))?;
        let columns = shown.into_iter().zip(plan.schema().columns()).map(|(shown, place)| {
            if let Some(dynamic) = shown.dynamic() {
                return ScopeColumn { label: shown.name.clone(), ..dynamic_column(&table, dynamic, place) };
            }
            match shown.id.and_then(|id| table.column(id)) {
                Some(stored) => ScopeColumn::of_table(&table, stored, place),
                None => ScopeColumn {
                    hidden: shown.hidden,
                    reads: (shown.name == "_written").then(|| (table.oid(), Extent::Whole)),
                    ..ScopeColumn::new(shown.name, shown.ty, place)
                },
            }
        });
        let mut columns: Vec<_> = columns.collect();
        let plan = self.confine(plan, &table, &mut columns)?;
        let scope = Scope::of_item(name.to_owned(), None, columns, kind);
        Ok(ScopedPlan::new(plan, scope))
    }

    fn read_system(&mut self, relation: &Relation, name: &str) -> Result<ScopedPlan> {
        let plan = system::scan(relation, self.table_alias(name))?;
        let stored = system::columns(relation);
        let columns = stored.iter().zip(plan.schema().columns());
        let columns = columns.map(|(stored, place)| ScopeColumn::stored(relation.oid(), stored, place)).collect();
        Ok(ScopedPlan::new(plan, Scope::of_columns(name, columns)))
    }

    /// A view's query sees none of the statement's names. Its tables are read `as_of` the time that the view is.
    fn read_view(&mut self, view: &View, as_of: Option<Expr>, dynamic: &[FunctionArg]) -> Result<ScopedPlan> {
        self.views_read += 1;
        if self.views.len() == VIEW_DEPTH_MAX || self.views_read > VIEWS_READ_MAX {
            bail!(StatementTooComplex, "views are nested too deeply, or read too many times");
        }
        let mut query = view.query(&self.catalog)?;
        let dynamic = pass_down(self, dynamic, view, &mut query)?;
        let as_of = as_of.or_else(|| self.as_of.clone());
        let outer = (
            std::mem::take(&mut self.levels),
            std::mem::take(&mut self.ctes),
            std::mem::replace(&mut self.as_of, as_of),
        );
        let rows = self.within_view(view, |binder| binder.rows(&query, &[]));
        (self.levels, self.ctes, self.as_of) = outer;

        let mut relation = self.relation(rows?, &view.header.name)?;
        let columns = (1..).zip(&view.columns).zip(relation.scope.columns()).map(|((number, shown), output)| {
            let column = ScopeColumn::of_view(shown, output.ty.clone(), output.column.clone());
            ScopeColumn { hidden: self.is_hidden_tenant(output), ..column.stored_in(view.header.oid, number) }
        });
        let last_outputs = relation.scope.columns().skip(relation.scope.columns().count() - dynamic.len());
        let dynamic = dynamic.iter().zip(last_outputs);
        let dynamic = dynamic.map(|((table, column), output)| dynamic_column(table, column, output.column.clone()));
        let columns = columns.chain(dynamic).collect();
        relation.scope = Scope::of_item(view.header.name.clone(), None, columns, ItemKind::Query);
        Ok(relation)
    }
}
