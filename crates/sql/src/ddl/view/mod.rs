//! Views: binding the query once, and pinning what each of its names means.

mod names;

use std::sync::Arc;

use bennu_pg::{Error, Result, bail, error};
use bennu_store::ColumnId;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use sqlparser::ast::{self, Expr, SelectItem, TableFactor, VisitMut};

use self::names::Pin;
use super::change::CatalogChange;
use super::expression::refuse_parameters;
use crate::bind::{BoundQuery, Origin, type_of};
use crate::catalog::{Catalog, Extent, Header, Object, Oid, Relation, Table, View, ViewColumn, ViewSource};
use crate::ddl::table::column;
use crate::syntax::ddl::{ColumnName, CreateView, ObjectKind};
use crate::syntax::words::NAME_BYTES_MAX;
use crate::syntax::{QualifiedName, to_ident};
use crate::write;

impl CatalogChange<'_> {
    pub async fn create_view(&mut self, statement: &CreateView) -> Result<()> {
        let (mut columns, mut text, mut sources) = self.view_definition(&statement.query, &statement.names)?;
        let is_temporary = |source: &ViewSource| {
            self.catalog().relation(source.oid).is_some_and(|relation| self.catalog().is_temporary(relation.schema()))
        };
        let temporary = statement.temporary || sources.iter().any(is_temporary);
        if temporary && !statement.temporary {
            self.notice(format!("view \"{}\" will be a temporary view", statement.name.name));
        }

        let schema = self.creation_schema(&statement.name, temporary).await?;
        let (header, old) = match self.catalog().relation_in(schema, &statement.name.name) {
            Some(Relation::View(old)) if statement.replace => {
                self.check_owns(&Relation::View(old.clone()))?;
                if reads(self.catalog(), &sources, old.header.oid) {
                    bail!(
                        InvalidObjectDefinition,
                        "infinite recursion detected in rules for relation \"{}\"",
                        old.header.name
                    );
                }
                if !statement.added.is_empty() || added_columns(self.catalog(), &old).next().is_some() {
                    return Err(Error::unsupported("replacing a view that adds columns"));
                }
                (old.header.clone(), old.columns.clone())
            }
            Some(other) if statement.replace => return ObjectKind::View.check(&other),
            _ => match self.new_header(ObjectKind::View, &statement.name, temporary, statement.if_not_exists).await? {
                Some(header) => (header, Vec::new()),
                None => return Ok(()),
            },
        };
        if !statement.added.is_empty() {
            let query = self.add_view_columns(statement, &header).await?;
            (columns, text, sources) = self.view_definition(&query, &[])?;
            let default = sources.iter().find_map(|it| Some(&self.catalog().table(it.oid)?.families[0].name));
            for (column, added) in columns.iter_mut().rev().zip(statement.added.iter().rev()) {
                column.family = added.name.family.as_ref().or(default).cloned();
            }
        }
        let (hides_tenant, check_option) = (self.execution.session.tenant().is_some(), statement.check_option);
        let view =
            Arc::new(View { header, columns: replacing(&old, columns)?, text, sources, hides_tenant, check_option });
        self.editor.put(Object::View(view.clone())).await?;
        if check_option.is_some() && !write::is_updatable(&mut self.binder(), &view) {
            bail!(FeatureNotSupported, "WITH CHECK OPTION is supported only on automatically updatable views");
        }
        Ok(())
    }

    /// Stores a Phoenix view's own columns in its table, as `"view.column"`, and gives the query that shows them too.
    async fn add_view_columns(&mut self, statement: &CreateView, view: &Header) -> Result<ast::Query> {
        let refusal = || Error::unsupported("adding columns in a view other than SELECT * FROM table [WHERE ..]");
        let mut query = ast::Query::clone(&statement.query);
        let ast::SetExpr::Select(select) = &mut *query.body else { return Err(refusal()) };
        let ([SelectItem::Wildcard(_)], [ast::TableWithJoins { relation: TableFactor::Table { name, .. }, joins }]) =
            (select.projection.as_slice(), select.from.as_slice())
        else {
            return Err(refusal());
        };
        let relation = self.catalog().resolve(&self.path, &QualifiedName::from_ast(name)?)?;
        if !joins.is_empty() || query.with.is_some() || !matches!(relation, Relation::Table(_)) {
            return Err(refusal());
        }
        self.check_owns(&relation)?;
        if self.catalog().is_temporary(view.schema) {
            return Err(Error::unsupported("adding columns in a temporary view"));
        }
        let mut table = self.draft(relation.oid())?;
        for added in &statement.added {
            let name = self.choose_column_name(&table, &view.name, &added.name.name);
            let stored = ColumnName { family: added.name.family.clone(), name };
            let id = column::append(&mut table, &stored, type_of(&added.ty)?)?;
            table.column_mut(id)?.view = Some(view.oid);
            let (expr, alias) = (Expr::Identifier(to_ident(&stored.name)), to_ident(&added.name.name));
            select.projection.push(SelectItem::ExprWithAlias { expr, alias });
        }
        self.put_table(table).await.map(|_| query)
    }

    fn family_of(&self, Origin { relation, column }: Origin) -> Option<String> {
        let id = ColumnId(column.unsigned_abs().into());
        match self.catalog().relation(relation)? {
            Relation::Table(table) if !table.is_key(id) => Some(table.family_of(table.column(id)?).name.clone()),
            Relation::View(view) => view.columns.get((id.0 as usize).checked_sub(1)?)?.family.clone(),
            _ => None,
        }
    }

    fn choose_column_name(&self, table: &Table, view: &str, column: &str) -> String {
        let name = format!("{view}.{column}");
        let is_free = name.len() <= NAME_BYTES_MAX && table.columns.iter().all(|other| other.label != name);
        if is_free { name } else { format!("view.{}", table.last_column.0 + 1) }
    }

    fn view_definition(
        &self,
        query: &ast::Query,
        names: &[String],
    ) -> Result<(Vec<ViewColumn>, String, Vec<ViewSource>)> {
        let mut binder = self.binder();
        let BoundQuery { plan, columns: outputs } = binder.query(query)?;
        refuse_parameters(&binder)?;
        if names.len() > outputs.len() {
            bail!(SyntaxError, "CREATE VIEW specifies more column names than columns");
        }
        let mut columns: Vec<ViewColumn> = Vec::new();
        for (position, output) in outputs.iter().enumerate() {
            let (name, ty) = (names.get(position).unwrap_or(&output.name).clone(), output.ty.for_column());
            column::check_storable(&name, &ty)?;
            if columns.iter().any(|earlier| earlier.name == name) {
                bail!(DuplicateColumn, "column \"{name}\" specified more than once");
            }
            columns.push(ViewColumn {
                name,
                family: output.origin.and_then(|it| self.family_of(it)),
                ty,
                comment: None,
            });
        }

        let (mut query, mut pin) = (query.clone(), Pin::new(&binder, &self.path));
        let _ = query.visit(&mut pin);
        for relation in self.pin_relations(&mut query)?.into_iter().filter_map(|oid| self.catalog().relation(oid)) {
            pin.source(&relation);
        }
        let mut expressions = Vec::new();
        plan.apply(|node| {
            expressions.extend(node.expressions());
            Ok(TreeNodeRecursion::Continue)
        })?;
        self.fix_times(&mut query, &expressions)?;
        let mut sources = pin.sources;
        let accesses = binder.finish()?.accesses;
        for source in &mut sources {
            // Its readers will need no privilege on the schema, so this is the only time that one is asked for.
            if let Some(relation) = self.catalog().relation(source.oid) {
                self.catalog().check_usage(self.role, relation.schema())?;
            }
            let own = accesses.iter().filter(|access| access.relation == source.oid && access.view.is_none());
            source.used =
                own.filter_map(|it| if let Extent::Column(id) = it.extent { Some(id) } else { None }).collect();
        }
        Ok((columns, query.to_string(), sources))
    }

    pub async fn rename_view_column(&mut self, view: &View, from: &str, to: &str) -> Result<()> {
        let mut view = view.clone();
        if view.columns.iter().any(|column| column.name == to) {
            bail!(DuplicateColumn, "column \"{to}\" of relation \"{}\" already exists", view.header.name);
        }
        let column = view.columns.iter_mut().find(|column| column.name == from);
        column.ok_or_else(|| error!(UndefinedColumn, "column \"{from}\" does not exist"))?.name = to.to_owned();
        self.editor.put(view).await
    }
}

/// The columns that a view added, each with its table.
pub(super) fn added_columns<'a>(catalog: &'a Catalog, view: &'a View) -> impl Iterator<Item = (Oid, ColumnId)> {
    view.sources.iter().filter_map(|source| catalog.table(source.oid)).flat_map(move |table| {
        let added = table.columns.iter().filter(move |column| column.view == Some(view.header.oid));
        added.map(move |column| (table.oid(), column.id))
    })
}

/// Whether a query over these sources reaches the view, directly or through other views.
fn reads(catalog: &Catalog, sources: &[ViewSource], view: Oid) -> bool {
    let mut reached: Vec<Oid> = sources.iter().map(|source| source.oid).collect();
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
