//! The dynamic columns that follow a table or a view in FROM. A name that is declared means that column.
//!
//! Invariant: reading one takes the reader's own privilege on its family. A view says nothing of cells that it does not
//! name, so its owner's rights do not open them.

use std::sync::Arc;

use bennu_pg::{Error, Result, bail};
use datafusion::common::Column;
use sqlparser::ast::{self, FunctionArg, TableFactor};

use crate::bind::expression::function_name;
use crate::bind::scope::STAMP;
use crate::bind::{Binder, ScopeColumn, type_of};
use crate::catalog::{DynamicColumn, Extent, Privilege, Table, View};
use crate::scan::Source;
use crate::syntax::QualifiedName;
use crate::syntax::dynamic::Definition;

impl Binder {
    /// Whether the parentheses after a name hold dynamic columns rather than a function's arguments.
    pub fn has_dynamic_columns(&self, name: &ast::ObjectName, arguments: &[FunctionArg]) -> bool {
        let is_function = || function_name(name).is_ok_and(|name| self.is_function(&name));
        // A table may be called `log`. In a view every relation has its schema, so no reader's table can pose as a function.
        let is_relation = |name: QualifiedName| {
            (self.views.is_empty() || name.schema.is_some())
                && matches!(self.catalog.find_relation(&self.session.search_path(), &name), Ok(Some(_)))
        };
        !arguments.is_empty()
            && arguments.iter().all(|it| Definition::of(it).is_some())
            && (!is_function() || QualifiedName::from_ast(name).is_ok_and(is_relation))
    }
}

pub(super) fn with_dynamic_columns(mut source: Source, arguments: &[FunctionArg]) -> Result<Source> {
    for Definition { family, name, data_type, .. } in arguments.iter().filter_map(Definition::of) {
        if name == STAMP && family.is_none() || source.table().find_column(family.as_deref(), &name)?.is_some() {
            continue;
        }
        let column = DynamicColumn::new(source.table(), family.as_deref(), &name, type_of(data_type)?)?;
        if source.columns().iter().filter_map(|other| other.dynamic()).any(|other| other.is_same_cell(&column)) {
            bail!(DuplicateColumn, "column \"{name}\" specified more than once");
        }
        source = source.with_dynamic(column);
    }
    Ok(source)
}

/// Makes a view's query read dynamic columns too, as its last outputs.
pub(super) fn pass_down(
    binder: &mut Binder,
    arguments: &[FunctionArg],
    view: &View,
    query: &mut ast::Query,
) -> Result<Vec<(Arc<Table>, DynamicColumn)>> {
    let refusal = || Error::unsupported("dynamic columns of a view that does more than pick rows of one table");
    let definitions = arguments.iter().filter_map(|argument| Some((argument, Definition::of(argument)?)));
    let undeclared: Vec<_> =
        definitions.filter(|(_, it)| view.find_column(it.family.as_deref(), &it.name).is_none()).collect();
    let mut added = Vec::new();
    if undeclared.is_empty() {
        return Ok(added);
    }
    let table = view.only_table(&binder.catalog).cloned().ok_or_else(refusal)?;
    let (outputs, definitions) = lists_of(query).ok_or_else(refusal)?;
    for (argument, Definition { family, name, reference, data_type }) in undeclared {
        let column = DynamicColumn::new(&table, family.as_deref(), &name, type_of(data_type)?)?;
        binder.require(table.oid(), Privilege::Select, Extent::Family(column.family.0 as usize));
        outputs.push(ast::SelectItem::UnnamedExpr(reference.clone()));
        definitions.push(argument.clone());
        added.push((table.clone(), column));
    }
    Ok(added)
}

/// The select list of a query that picks rows of one relation, and the dynamic columns of that relation.
fn lists_of(query: &mut ast::Query) -> Option<(&mut Vec<ast::SelectItem>, &mut Vec<FunctionArg>)> {
    let ast::SetExpr::Select(select) = &mut *query.body else { return None };
    let ast::Select { distinct: None, group_by: ast::GroupByExpr::Expressions(groups, _), projection, from, .. } =
        &mut **select
    else {
        return None;
    };
    let [ast::TableWithJoins { relation: TableFactor::Table { args, .. }, joins }] = &mut from[..] else { return None };
    let definitions = &mut args.get_or_insert(ast::TableFunctionArgs { args: Vec::new(), settings: None }).args;
    let is_relation = definitions.iter().all(|it| Definition::of(it).is_some());
    // A `*` will grow, and must not move the outputs after it.
    let keeps_places = projection
        .iter()
        .rev()
        .skip(1)
        .all(|item| matches!(item, ast::SelectItem::UnnamedExpr(_) | ast::SelectItem::ExprWithAlias { .. }));
    let picks_rows = is_relation && joins.is_empty() && groups.is_empty() && query.with.is_none();
    (picks_rows && keeps_places).then_some((projection, definitions))
}

pub(super) fn dynamic_column(table: &Table, column: &DynamicColumn, place: Column) -> ScopeColumn {
    ScopeColumn {
        family: Some(table.family_name(column.family).to_owned()),
        reads: Some((table.oid(), Extent::Family(column.family.0 as usize))),
        ..ScopeColumn::new(&*column.name, column.ty.clone(), place)
    }
}
