//! The query that `COPY table TO` stands for.

use bennu_pg::{Result, error};
use sqlparser::ast;

use crate::bind::{Binder, BoundQuery};
use crate::catalog::Relation;
use crate::syntax::{QualifiedName, from_item};

/// The listed columns of a table, or else all that COPY FROM would read.
pub fn whole_table(name: &ast::ObjectName, listed: &[ast::ObjectName], binder: &mut Binder) -> Result<BoundQuery> {
    let table = match binder.catalog.resolve(&binder.session.search_path(), &QualifiedName::from_ast(name)?)? {
        Relation::Table(table) => Some(table),
        Relation::System(_) => None,
        other => {
            return Err(error!(WrongObjectType, "cannot copy from {} \"{}\"", other.kind(), other.name())
                .with_hint("Try the COPY (SELECT ...) TO variant."));
        }
    };
    let item = |name: &ast::ObjectName| {
        let parts: Vec<ast::Ident> = name.0.iter().filter_map(|part| part.as_ident().cloned()).collect();
        ast::SelectItem::UnnamedExpr(match parts.as_slice() {
            [only] => ast::Expr::Identifier(only.clone()),
            _ => ast::Expr::CompoundIdentifier(parts),
        })
    };
    let items = if listed.is_empty() {
        vec![ast::SelectItem::Wildcard(Default::default())]
    } else {
        listed.iter().map(item).collect()
    };
    let rows = binder.from(None, &[from_item(name, None, None)])?;
    let mut targets = binder.select_list(&items, &rows.scope)?;
    if let Some(table) = table.filter(|_| listed.is_empty()) {
        targets.retain(|target| !table.columns.iter().any(|it| it.label == target.name && it.generated().is_some()));
    }
    let columns = targets.iter().map(|target| target.column()).collect();
    Ok(BoundQuery {
        plan: binder.project_by_position(rows.plan, targets.into_iter().map(|target| target.value.expr))?,
        columns,
    })
}
