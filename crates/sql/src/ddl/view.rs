//! CREATE VIEW: binding the query once, and pinning what each of its names means.

use std::ops::ControlFlow;

use bennu_pg::{Error, Result, bail};
use bennu_store::ColumnId;
use sqlparser::ast::{self, Expr, SelectItem, TableFactor, VisitMut, VisitorMut};

use super::{Change, column};
use crate::catalog::{Catalog, QualifiedName, Relation, SearchPath, Source, View, ViewColumn, to_ident};
use crate::syntax::ddl::{CreateView, ObjectKind};
use crate::syntax::words::fold;

impl Change<'_> {
    pub async fn create_view(&mut self, statement: &CreateView) -> Result<()> {
        let (columns, text, sources) = self.view_definition(statement)?;
        let is_temporary = |source: &Source| {
            self.catalog().relation(source.oid).is_some_and(|relation| self.catalog().is_temporary(relation.schema()))
        };
        let temporary = statement.temporary || sources.iter().any(is_temporary);
        if temporary && !statement.temporary {
            self.notice(format!("view \"{}\" will be a temporary view", statement.name.name));
        }

        let schema = self.creation_schema(&statement.name, temporary).await?;
        let view = match self.catalog().relation_in(schema, &statement.name.name) {
            Some(Relation::View(old)) if statement.replace => {
                self.check_owns(&Relation::View(old.clone()))?;
                if reads(self.catalog(), &sources, old.header.oid) {
                    bail!(
                        InvalidObjectDefinition,
                        "infinite recursion detected in rules for relation \"{}\"",
                        old.header.name
                    );
                }
                View { header: old.header.clone(), columns: replacing(&old.columns, columns)?, text, sources }
            }
            Some(other) if statement.replace => return ObjectKind::View.check(&other),
            _ => match self.new_header(&statement.name, temporary, statement.if_not_exists).await? {
                Some(header) => View { header, columns, text, sources },
                None => return Ok(()),
            },
        };
        self.editor.put(view).await
    }

    fn view_definition(&self, statement: &CreateView) -> Result<(Vec<ViewColumn>, String, Vec<Source>)> {
        let mut binder = self.binder();
        let outputs = binder.query(&statement.query)?.columns;
        if statement.names.len() > outputs.len() {
            bail!(SyntaxError, "CREATE VIEW specifies more column names than columns");
        }
        let mut columns: Vec<ViewColumn> = Vec::new();
        for (position, output) in outputs.iter().enumerate() {
            let (name, ty) = (statement.names.get(position).unwrap_or(&output.name).clone(), output.ty.for_column());
            column::check_storable(&name, &ty)?;
            if columns.iter().any(|earlier| earlier.name == name) {
                bail!(DuplicateColumn, "column \"{name}\" specified more than once");
            }
            columns.push(ViewColumn { name, ty, comment: None });
        }

        let mut query = statement.query.clone();
        let mut pin = Pin { catalog: self.catalog(), path: &self.path, scopes: Vec::new(), sources: Vec::new() };
        if let ControlFlow::Break(error) = query.visit(&mut pin) {
            return Err(error);
        }
        for relation in self.pin_relations(&mut query)?.into_iter().filter_map(|oid| self.catalog().relation(oid)) {
            pin.source(&relation);
        }
        let mut sources = pin.sources;
        let dependencies = binder.finish()?.dependencies;
        for source in &mut sources {
            let is_used = |id: &ColumnId| {
                let mut own = dependencies.iter().filter(|used| used.relation == source.oid && used.view.is_none());
                own.any(|used| used.column.is_some_and(|number| u32::try_from(number) == Ok(id.0)))
            };
            source.used = source.columns.iter().map(|column| column.0).filter(is_used).collect();
        }
        Ok((columns, query.to_string(), sources))
    }
}

/// Whether a query over these sources reaches the view, directly or through other views.
fn reads(catalog: &Catalog, sources: &[Source], view: u32) -> bool {
    let mut reached: Vec<u32> = sources.iter().map(|source| source.oid).collect();
    let mut next = 0;
    while let Some(&oid) = reached.get(next) {
        if let Some(Relation::View(inner)) = catalog.relation(oid) {
            let unseen: Vec<_> =
                inner.sources.iter().map(|source| source.oid).filter(|oid| !reached.contains(oid)).collect();
            reached.extend(unseen);
        }
        next += 1;
    }
    reached.contains(&view)
}

/// Other views may read the old columns, so OR REPLACE can only add to them.
fn replacing(old: &[ViewColumn], mut new: Vec<ViewColumn>) -> Result<Vec<ViewColumn>> {
    if new.len() < old.len() {
        bail!(InvalidTableDefinition, "cannot drop columns from view");
    }
    for (old, new) in old.iter().zip(&mut new) {
        if old.name != new.name {
            bail!(InvalidTableDefinition, "cannot change name of view column \"{}\" to \"{}\"", old.name, new.name);
        }
        if old.ty != new.ty {
            bail!(
                InvalidTableDefinition,
                "cannot change data type of view column \"{}\" from {} to {}",
                old.name,
                old.ty,
                new.ty
            );
        }
        new.comment = old.comment.clone();
    }
    Ok(new)
}

/// Replaces each relation's name in a query by its OID.
struct Pin<'a> {
    catalog: &'a Catalog,
    path: &'a SearchPath,
    scopes: Vec<WithNames>,
    sources: Vec<Source>,
}

/// The names that one query's WITH defines. Unless it is recursive, each is known only after its own definition.
struct WithNames {
    names: Vec<String>,
    known: usize,
}

impl Pin<'_> {
    fn source(&mut self, relation: &Relation) -> ast::ObjectName {
        let source = Source::new(relation);
        let name = source.stored_name();
        if self.sources.iter().all(|earlier| earlier.oid != source.oid) {
            self.sources.push(source);
        }
        name
    }

    /// The relation that a FROM item names, unless it is a WITH query or a function.
    fn relation(&self, factor: &TableFactor) -> Option<Relation> {
        let TableFactor::Table { name, args: None, .. } = factor else { return None };
        let name = QualifiedName::from_ast(name).ok()?;
        let is_with = |scope: &WithNames| scope.names.iter().take(scope.known).any(|with| *with == name.name);
        if name.schema.is_none() && self.scopes.iter().any(is_with) {
            return None;
        }
        self.catalog.find_relation(self.path, &name).ok()?
    }
}

impl VisitorMut for Pin<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<Error> {
        let names: Vec<_> =
            query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| fold(&cte.alias.name)).collect();
        let known = if query.with.as_ref().is_some_and(|with| with.recursive) { names.len() } else { 0 };
        self.scopes.push(WithNames { names, known });
        ControlFlow::Continue(())
    }

    /// A query's first subqueries are those of its WITH, in order.
    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<Error> {
        self.scopes.pop();
        self.scopes.last_mut().into_iter().for_each(|outer| outer.known += 1);
        ControlFlow::Continue(())
    }

    /// Spells out `*` over a single relation, as PostgreSQL does, so that the definition reads the same later.
    fn pre_visit_select(&mut self, select: &mut ast::Select) -> ControlFlow<Error> {
        if let [ast::TableWithJoins { relation: factor @ TableFactor::Table { alias, .. }, joins }] =
            select.from.as_slice()
            && joins.is_empty()
            && alias.as_ref().is_none_or(|alias| alias.columns.is_empty())
            && let Some(relation) = self.relation(factor)
        {
            let columns = relation.columns();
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

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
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
    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<Error> {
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
