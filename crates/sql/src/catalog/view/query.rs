//! A view's stored query in today's names.
//!
//! The text names each relation by its OID, as `"$oid"."16390" AS orders`, and each column as it was called then. If a
//! source's columns have changed in a way that the query could notice, a subquery shows them as they were.

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;

use bennu_pg::text::quote_identifier;
use bennu_pg::{Result, error};
use bennu_store::ColumnId;
use sqlparser::ast::{self, Expr, TableFactor, Visit, VisitMut, Visitor, VisitorMut};

use super::{View, ViewSource};
use crate::catalog::{Catalog, Relation};
use crate::syntax::words::fold;
use crate::syntax::{dynamic, parse_query, to_ident};

impl View {
    /// The query in today's names. It binds the same under any search path.
    pub fn query(&self, catalog: &Catalog) -> Result<ast::Query> {
        self.query_naming(catalog, |_| true)
    }

    /// The query, with a schema before only those relations that `qualify` picks.
    pub fn query_naming(&self, catalog: &Catalog, qualify: impl Fn(&Relation) -> bool) -> Result<ast::Query> {
        let mut query = parse_query(&self.text)?;
        let mut mentions = Mentions::default();
        let _ = Visit::visit(&query, &mut mentions);
        let mut today = Today { view: self, catalog, qualify: &qualify, mentions };
        VisitMut::visit(&mut query, &mut today).break_value().map_or(Ok(query), Err)
    }
}

/// What in a query could take a new meaning when a source's columns change.
#[derive(Default)]
struct Mentions {
    bare_names: HashSet<String>,
    /// It has a `*` or a natural join.
    all_columns: bool,
}

impl Visitor for Mentions {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<Infallible> {
        match expression {
            Expr::Identifier(name) => drop(self.bare_names.insert(fold(name))),
            Expr::QualifiedWildcard(..) => self.all_columns = true,
            Expr::Function(call) => self.all_columns |= call.args.to_string().contains(".*"),
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &ast::Select) -> ControlFlow<Infallible> {
        use ast::SelectItem::{QualifiedWildcard, Wildcard};
        self.all_columns |= select.projection.iter().any(|item| matches!(item, Wildcard(_) | QualifiedWildcard(..)));
        self.all_columns |= select.from.iter().any(|from| from.to_string().contains("NATURAL "));
        ControlFlow::Continue(())
    }
}

struct Today<'a> {
    view: &'a View,
    catalog: &'a Catalog,
    qualify: &'a dyn Fn(&Relation) -> bool,
    mentions: Mentions,
}

impl Today<'_> {
    fn rename(&self, factor: &mut TableFactor) -> Result<()> {
        let TableFactor::Table { name, alias: alias @ Some(_), args, .. } = factor else { return Ok(()) };
        let Some(source) = self.view.sources.iter().find(|source| source.stored_name() == *name) else { return Ok(()) };
        let relation = self.catalog.relation(source.oid);
        let relation =
            relation.ok_or_else(|| error!(DataCorrupted, "a view reads the missing relation {}", source.oid))?;
        let schema = (self.qualify)(&relation).then(|| self.catalog.schema_name(relation.schema()));
        *name = schema.into_iter().chain([relation.name()]).map(to_ident).collect::<Vec<_>>().into();

        let now = ViewSource::new(&relation).columns;
        if now == source.columns || alias.as_ref().is_some_and(|alias| self.is_unaffected(source, &now, alias)) {
            alias.take_if(|alias| alias.columns.is_empty() && fold(&alias.name) == relation.name());
            return Ok(());
        }
        let as_it_was = |(id, then): &(ColumnId, String)| match now.iter().find(|column| column.0 == *id) {
            Some((_, now)) if now == then => quote_identifier(now).into_owned(),
            Some((_, now)) => format!("{} AS {}", quote_identifier(now), quote_identifier(then)),
            None => format!("NULL AS {}", quote_identifier(then)),
        };
        let is_shown = |(id, _): &&(ColumnId, String)| !source.hidden.contains(id) || source.used.contains(id);
        let mut columns: Vec<_> = source.columns.iter().filter(is_shown).map(as_it_was).collect();
        if matches!(relation, Relation::Table(_)) && !self.mentions.all_columns && self.view.text.contains("_ts") {
            columns.push("_ts".into());
        }
        let declared =
            |it: &dynamic::Definition| it.name == "_ts" || source.columns.iter().any(|then| then.1 == it.name);
        let definitions = args.iter().flat_map(|list| &list.args).filter_map(dynamic::Definition::of);
        columns.extend(definitions.filter(|it| !declared(it)).map(|it| it.reference.to_string()));
        let alias = alias.take();
        let subquery = Box::new(parse_query(&format!("SELECT {} FROM {factor}", columns.join(", ")))?);
        *factor = TableFactor::Derived { lateral: false, subquery, alias, sample: None };
        Ok(())
    }

    /// Whether the query means the same over the source's columns as they are `now`.
    fn is_unaffected(&self, source: &ViewSource, now: &[(ColumnId, String)], alias: &ast::TableAlias) -> bool {
        let Mentions { bare_names, all_columns } = &self.mentions;
        let reads_whole_rows = *all_columns || !alias.columns.is_empty() || bare_names.contains(&fold(&alias.name));
        let lost_a_name = source.columns.iter().any(|then| source.used.contains(&then.0) && !now.contains(then));
        let captures_a_name = now.iter().any(|now| !source.columns.contains(now) && bare_names.contains(&now.1));
        !reads_whole_rows && !lost_a_name && !captures_a_name
    }
}

impl VisitorMut for Today<'_> {
    type Break = bennu_pg::Error;

    fn post_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Self::Break> {
        self.rename(factor).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}
