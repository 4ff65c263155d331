//! Binds DELETE FROM `versions()` or `cells()`, and UPSERT INTO `cells()`.

use std::sync::Arc;

use bennu_pg::{Error, Result, Type, bail, error};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder};
use sqlparser::ast;

use super::change::Found;
use super::destination::{Destination, Names};
use super::insert::values_for;
use super::{BoundStep, Returning};
use crate::bind::{Binder, Clause, OutputColumn, Scope};
use crate::catalog::{Extent, Privilege, Table};
use crate::execute::Query;
use crate::scan::SourceColumn;
use crate::syntax::write::{Action, Delete, Insert, Present, Write};
use crate::syntax::{QualifiedName, from_item};
use crate::write::operation::{CellPuts, Erasing, Operation, Proposal, Step};
use crate::write::rules::Rules;

const CELL_COLUMNS: [&str; 3] = ["_family", "_column", "_value"];
const CELL_IDENTITY: [&str; 3] = ["_family", "_column", SourceColumn::IS_DYNAMIC];

pub(super) fn bind(binder: &mut Binder, write: &Write) -> Result<BoundStep> {
    let function = QualifiedName::from_ast(&write.target.name)?.name;
    match (function.as_str(), &write.action) {
        ("versions" | "cells", Action::Delete(delete)) => erase(binder, write, delete, function == "cells"),
        (
            "cells",
            Action::Insert(insert @ Insert { present: Present::Overwrite, overriding: None, source: Some(source), .. }),
        ) if write.returning.is_none() => {
            let table = named_table(binder, write)?;
            Ok((put_cells(binder, table, insert, source)?, None))
        }
        _ => Err(Error::unsupported(format_args!("this write to {function}()"))
            .with_hint("Rows can be deleted from versions() and cells(), and put into cells() by a plain UPSERT.")),
    }
}

fn named_table(binder: &mut Binder, write: &Write) -> Result<Arc<Table>> {
    let argument = write
        .target
        .argument
        .as_ref()
        .map(|it| binder.expression(it, &Scope::empty(), Clause::Argument))
        .transpose()?;
    let name = argument.as_ref().and_then(|argument| argument.as_str());
    let name = name.ok_or_else(|| Error::unsupported("writing to a table that is not named by a quoted literal"))?;
    binder.catalog.resolve_text(&binder.session.search_path(), name)?.into_table()
}

fn erase(binder: &mut Binder, write: &Write, delete: &Delete, single_cells: bool) -> Result<BoundStep> {
    let (table, target) = (named_table(binder, write)?, &write.target);
    binder.require(table.oid(), Privilege::Delete, Extent::Whole);
    let versions = binder.from(None, &[from_item(&target.name, target.argument.as_ref(), target.alias.as_ref())])?;
    let cell = if single_cells { &CELL_IDENTITY[..] } else { &[] };
    let labels =
        table.key_columns().map(|(_, column)| column.label.as_str()).chain(["_ts"]).chain(cell.iter().copied());
    let column = |label| {
        let column = versions.scope.columns().find(|column| column.label == label);
        column
            .map(|column| column.value().expr)
            .ok_or_else(|| Error::internal(format!("history has no column {label}")))
    };
    let identity = labels.map(column).collect::<Result<Vec<_>>>()?;

    let names = Names::of(versions.scope);
    let found = Found::new(binder, versions.plan, names, Vec::new(), &delete.using, delete.condition.as_ref())?;
    let found = found.limited(binder, delete)?;
    let returning = Returning::bind(binder, write.returning.as_deref(), &found.names)?;
    let found = binder.project_by_position(found.plan, identity.into_iter().chain(returning.values))?;
    let by_key =
        found.schema().columns().into_iter().take(table.key.len()).map(|key| Expr::Column(key).sort(true, false));
    let step = Step {
        source: Query::new(LogicalPlanBuilder::from(found).sort(by_key)?.build()?),
        rules: Rules::bind(binder, &table)?,
        operation: Operation::Erase(Erasing { single_cells, returns: returning.columns.is_some() }),
        returning: None,
    };
    Ok((step, returning.columns))
}

fn put_cells(binder: &mut Binder, table: Arc<Table>, insert: &Insert, source: &ast::Query) -> Result<Step> {
    binder.require(table.oid(), Privilege::Insert, Extent::Whole);
    binder.require(table.oid(), Privilege::Update, Extent::Whole);
    let name = table.name().to_owned();
    let destination = Destination::of_table(binder, table, name, &[])?;
    let rules = Rules::bind(binder, &destination.table)?;
    let (mut columns, mut supplied) = (Vec::<OutputColumn>::new(), Vec::new());
    for listed in &insert.columns {
        let name = QualifiedName::from_ast(&listed.name)?.name;
        let position =
            (!CELL_COLUMNS.contains(&name.as_str())).then(|| destination.column(&listed.name)).transpose()?;
        if !rules.storage.outside_key(position).is_empty() {
            bail!(UndefinedColumn, "column \"{name}\" of cells() does not exist");
        }
        if columns.iter().any(|earlier| earlier.name == name) {
            bail!(DuplicateColumn, "column \"{name}\" specified more than once");
        }
        columns.push(
            position.map_or_else(|| OutputColumn::new(name, Type::Text), |at| destination.describe_for_upsert(at)),
        );
        supplied.push(position);
    }
    let [family, column, value] = CELL_COLUMNS.map(|name| {
        let output = columns.iter().position(|column| column.name == name);
        output.ok_or_else(|| {
            error!(SyntaxError, "UPSERT INTO cells() must list the key columns, _family, _column and _value")
        })
    });
    let puts = CellPuts {
        family: family?,
        column: column?,
        value: value?,
        proposal: Proposal::bind(binder, &rules, supplied)?,
    };
    let source = Query::new(values_for(binder, source, &columns, columns.len(), true)?.plan);
    Ok(Step { rules, source, operation: Operation::PutCells(puts), returning: None })
}
