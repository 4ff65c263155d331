//! Fixing what the names in a view's query mean, so that no later DDL or search path changes it.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{self, Expr, SelectItem, TableFactor, VisitorMut};

use crate::bind::Binder;
use crate::catalog::{Catalog, Column, Relation, SearchPath, ViewSource};
use crate::syntax::words::fold;
use crate::syntax::{QualifiedName, to_ident};

/// Replaces each relation's name in a query by its OID.
pub(super) struct Pin<'a> {
    binder: &'a Binder,
    catalog: &'a Catalog,
    path: &'a SearchPath,
    hides_tenant: bool,
    scopes: Vec<WithNames>,
    pub sources: Vec<ViewSource>,
}

/// The names that one query's WITH defines. Unless it is recursive, each is known only after its own definition.
struct WithNames {
    names: Vec<String>,
    known: usize,
}

impl<'a> Pin<'a> {
    pub fn new(binder: &'a Binder, path: &'a SearchPath) -> Self {
        let (catalog, hides_tenant) = (&*binder.catalog, binder.hides_tenant());
        Self { binder, catalog, path, hides_tenant, scopes: Vec::new(), sources: Vec::new() }
    }

    pub fn source(&mut self, relation: &Relation) -> ast::ObjectName {
        let mut source = ViewSource::new(relation);
        source
            .hidden
            .extend(relation.columns().iter().filter(|it| self.is_hidden_tenant(relation, it)).map(|it| it.id));
        let name = source.stored_name();
        if self.sources.iter().all(|earlier| earlier.oid != source.oid) {
            self.sources.push(source);
        }
        name
    }

    fn is_hidden_tenant(&self, relation: &Relation, column: &Column) -> bool {
        let Relation::Table(table) = relation else { return false };
        self.hides_tenant && table.tenant_column().is_some_and(|tenant| tenant.id == column.id)
    }

    /// The relation that a FROM item names, unless it is a WITH query or a function.
    fn relation(&self, factor: &TableFactor) -> Option<Relation> {
        let TableFactor::Table { name, args, .. } = factor else { return None };
        if args.as_ref().is_some_and(|list| !self.binder.has_dynamic_columns(name, &list.args)) {
            return None;
        }
        let name = QualifiedName::from_ast(name).ok()?;
        let is_with = |scope: &WithNames| scope.names.iter().take(scope.known).any(|with| *with == name.name);
        if name.schema.is_none() && self.scopes.iter().any(is_with) {
            return None;
        }
        self.catalog.find_relation(self.path, &name).ok()?
    }
}

impl VisitorMut for Pin<'_> {
    type Break = Infallible;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Infallible> {
        let names: Vec<_> =
            query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| fold(&cte.alias.name)).collect();
        let known = if query.with.as_ref().is_some_and(|with| with.recursive) { names.len() } else { 0 };
        self.scopes.push(WithNames { names, known });
        ControlFlow::Continue(())
    }

    /// A query's first subqueries are those of its WITH, in order.
    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Infallible> {
        self.scopes.pop();
        self.scopes.last_mut().into_iter().for_each(|outer| outer.known += 1);
        ControlFlow::Continue(())
    }

    /// Spells out `*` over a single relation, as PostgreSQL does, so that the definition reads the same later.
    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Infallible> {
        if let [ast::TableWithJoins { relation: factor @ TableFactor::Table { alias, args, .. }, joins }] =
            select.from.as_slice()
            && joins.is_empty()
            && args.is_none()
            && alias.as_ref().is_none_or(|alias| alias.columns.is_empty())
            && let Some(relation) = self.relation(factor)
            && (matches!(relation, Relation::Table(_)) || !self.hides_tenant)
        {
            let mut columns = relation.columns();
            columns.retain(|column| !self.is_hidden_tenant(&relation, column));
            let spell_out = |item| match item {
                SelectItem::Wildcard(_) => columns
                    .iter()
                    .map(|column| SelectItem::UnnamedExpr(Expr::Identifier(to_ident(&column.label))))
                    .collect(),
                other => vec![other],
            };
            select.projection = std::mem::take(&mut select.projection).into_iter().flat_map(spell_out).collect();
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Infallible> {
        if let Some(relation) = self.relation(factor)
            && let TableFactor::Table { name, alias, .. } = factor
        {
            *name = self.source(&relation);
            let name = to_ident(relation.name());
            alias.get_or_insert(ast::TableAlias { explicit: false, name, columns: Vec::new(), at: None });
        }
        ControlFlow::Continue(())
    }

    /// Each relation now has an alias, which no schema can qualify.
    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Infallible> {
        if let Expr::CompoundIdentifier(parts) = expression
            && let [schema, relation, _, ..] = parts.as_slice()
            && let Some(schema) = self.catalog.find_schema(self.path, &fold(schema))
            && self.catalog.relation_in(schema.oid, &fold(relation)).is_some()
        {
            parts.remove(0);
        }
        ControlFlow::Continue(())
    }
}
