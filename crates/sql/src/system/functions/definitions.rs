//! `format_type`, `pg_get_indexdef` and the other functions that give a definition as SQL.

use bennu_pg::Type::{Bool, Int4, NodeTree, Oid, Text};
use bennu_pg::{Result, Routines, Type, bail};
use sqlparser::ast::Expr;

use crate::catalog::Relation;
use crate::syntax::QualifiedName;
use crate::syntax::parse_expression;
use crate::system::definition::{Speller, Style, column_list, type_name};
use crate::system::procedures::Procedure;
use crate::system::viewer::Viewer;

pub(super) fn register(routines: &mut Routines) {
    routines.function("format_type", [Oid, Int4], Text).stable().rows(format_type);
    routines.function("pg_get_expr", [NodeTree, Oid, Bool], Text).defaults(&["false"]).stable().rows(expression);
    routines.function("pg_get_indexdef", [Oid, Int4, Bool], Text).defaults(&["0", "false"]).stable().rows(index);
    routines.function("pg_get_constraintdef", [Oid, Bool], Text).defaults(&["false"]).stable().rows(constraint);
    routines.function("bennu_get_tabledef", [Oid], Text).stable().rows(table);
    routines.function("pg_get_serial_sequence", [Text, Text], Text).stable().rows(serial_sequence);

    // A view's query has one layout, whatever is asked for.
    routines.function("pg_get_viewdef", [Oid, Bool], Text).defaults(&["false"]).stable().rows(view);
    routines.function("pg_get_viewdef", [Oid, Int4], Text).stable().rows(view);
    routines
        .function("pg_get_viewdef", [Text, Bool], Text)
        .defaults(&["false"])
        .stable()
        .rows(|viewer: &Viewer, name: &str| view(viewer, viewer.catalog.resolve_text(&viewer.path, name)?.oid()));
    routines.function("pg_get_ruledef", [Oid, Bool], Text).defaults(&["false"]).stable().rows(rule);

    for name in ["pg_get_function_arguments", "pg_get_function_identity_arguments"] {
        routines.function(name, [Oid], Text).rows(|oid: u32| Procedure::with_oid(oid).map(|it| it.signature(", ")));
    }
    routines.function("pg_get_function_result", [Oid], Text).rows(|oid: u32| {
        Procedure::with_oid(oid).map(|it| format!("{}{}", if it.returns_set() { "SETOF " } else { "" }, it.result))
    });

    // No OID names a trigger, a partition, a statistics object or a function that is written in SQL.
    let nothing = |_: u32| None::<String>;
    routines.function("pg_get_triggerdef", [Oid, Bool], Text).defaults(&["false"]).rows(nothing);
    for name in [
        "pg_get_partkeydef",
        "pg_get_partition_constraintdef",
        "pg_get_statisticsobjdef",
        "pg_get_statisticsobjdef_columns",
        "pg_get_functiondef",
        "pg_get_function_sqlbody",
    ] {
        routines.function(name, [Oid], Text).rows(nothing);
    }
}

fn format_type(oid: u32, typmod: Option<i32>) -> String {
    match (Type::from_oid(oid), typmod) {
        (None, _) => (if oid == 0 { "-" } else { "???" }).to_owned(),
        (Some(ty), None) => ty.to_string(),
        (Some(ty), Some(typmod)) => type_name(&ty.with_typmod(typmod)),
    }
}

/// The catalogs hold expressions in the plain style. An index's are separated by commas.
fn expression(viewer: &Viewer, text: &str, relation: u32, pretty: bool) -> Result<String> {
    if !pretty {
        return Ok(text.to_owned());
    }
    let table = viewer.catalog.table(relation).map(|table| &**table);
    let mut speller = Speller::new(viewer, table, Style::Pretty);
    let expressions = match parse_expression(&format!("({text})"))? {
        Expr::Tuple(expressions) => expressions,
        only => vec![only],
    };
    Ok(expressions.iter().map(|it| speller.whole(it)).collect::<Result<Vec<_>>>()?.join(", "))
}

/// The whole definition, or with a `column` from 1, that column's term alone.
fn index(viewer: &Viewer, oid: u32, column: i32, pretty: bool) -> Result<Option<String>> {
    let Some((table, index)) = viewer.index(oid) else { return Ok(None) };
    let position = usize::try_from(column).unwrap_or(usize::MAX).checked_sub(1);
    Ok(Some(match position {
        None => viewer.index_definition(&table, &index, Style::new(pretty))?,
        Some(position) => match index.keys.get(position) {
            Some(key) => viewer.index_term(&table, &key.term, Style::new(pretty))?,
            None => column_list(&table, index.include.get(position - index.keys.len()).copied().as_slice()),
        },
    }))
}

fn table(viewer: &Viewer, oid: u32) -> Result<Option<String>> {
    viewer.catalog.relation(oid).map(|relation| viewer.table_definition(&relation.into_table()?)).transpose()
}

fn constraint(viewer: &Viewer, oid: u32, pretty: bool) -> Result<Option<String>> {
    viewer.constraint(oid).map(|(table, it)| viewer.constraint_definition(table, it, Style::new(pretty))).transpose()
}

fn view(viewer: &Viewer, oid: u32) -> Result<Option<String>> {
    let Some(Relation::View(view)) = viewer.catalog.relation(oid) else { return Ok(None) };
    viewer.view_definition(&view).map(Some)
}

fn rule(viewer: &Viewer, oid: u32) -> Result<Option<String>> {
    let Some((relation, query)) = viewer.catalog.relation(oid).zip(view(viewer, oid)?) else { return Ok(None) };
    Ok(Some(format!(
        "CREATE RULE \"_RETURN\" AS\n    ON SELECT TO {} DO INSTEAD {query}",
        viewer.catalog.full_name(&relation)
    )))
}

fn serial_sequence(viewer: &Viewer, table: &str, column: &str) -> Result<Option<String>> {
    let table = viewer.catalog.resolve(&viewer.path, &QualifiedName::parse(table)?)?;
    let Some(column) = table.columns().into_iter().find(|it| it.label == column) else {
        bail!(UndefinedColumn, "column \"{column}\" of relation \"{}\" does not exist", table.name());
    };
    let dependents = viewer.catalog.dependents(table.oid());
    let mut sequences = dependents.iter().filter_map(|it| viewer.catalog.sequence(it.oid()));
    let sequence = sequences.find(|it| it.owned_by == Some((table.oid(), column.id)));
    Ok(sequence.map(|it| viewer.catalog.full_name(&Relation::Sequence(it.clone()))))
}
