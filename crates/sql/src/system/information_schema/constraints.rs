//! Constraints. The standard counts each NOT NULL as a check, which takes its name from its column's place.

use std::sync::Arc;

use bennu_pg::Result;
use bennu_store::ColumnId;

use super::yes_or_no;
use crate::catalog::{Column, Constraint, ForeignKey, Relation, Rule, Table, Timing};
use crate::system::SystemTable;
use crate::system::definition::{Speller, Style};
use crate::system::table::system_table;
use crate::system::viewer::Viewer;

pub(super) fn tables() -> Vec<SystemTable> {
    vec![
        system_table! { 13020 table_constraints, |viewer| for (table, it) in all(viewer) =>
            constraint_catalog name = viewer.database(), constraint_schema name = viewer.schema(table.header.schema),
            constraint_name name = it.name(table), table_catalog name = viewer.database(),
            table_schema name = viewer.schema(table.header.schema), table_name name = table.name(),
            constraint_type varchar = it.kind(),
            is_deferrable varchar = yes_or_no(it.timing() != Timing::NotDeferrable),
            initially_deferred varchar = yes_or_no(it.timing() == Timing::Deferred),
            enforced varchar = "YES", nulls_distinct varchar = it.has_distinct_nulls(table).map(yes_or_no),
        },
        system_table! { 13021 check_constraints, |viewer|
            for (table, it) in all(viewer).filter(|(_, it)| it.kind() == "CHECK") =>
            constraint_catalog name = viewer.database(), constraint_schema name = viewer.schema(table.header.schema),
            constraint_name name = it.name(table), check_clause varchar = it.clause(viewer, table)?,
        },
        system_table! { 13022 key_column_usage, |viewer|
            for (table, constraint, position, column) in key_columns(viewer) =>
            constraint_catalog name = viewer.database(), constraint_schema name = viewer.schema(table.header.schema),
            constraint_name name = constraint.name, table_catalog name = viewer.database(),
            table_schema name = viewer.schema(table.header.schema), table_name name = table.name(),
            column_name name = table.column(column).map(|column| &column.label), ordinal_position int4 = position + 1,
            position_in_unique_constraint int4 = position_in_parent(viewer, constraint, position),
        },
        system_table! { 13023 referential_constraints, |viewer| for (table, constraint, key) in foreign_keys(viewer) =>
            constraint_catalog name = viewer.database(), constraint_schema name = viewer.schema(table.header.schema),
            constraint_name name = constraint.name,
            unique_constraint_catalog name = parent_key(viewer, constraint).map(|_| viewer.database()),
            unique_constraint_schema name = parent_key(viewer, constraint).map(|it| viewer.schema(it.0.header.schema)),
            unique_constraint_name name = parent_key(viewer, constraint).map(|it| &it.1.name),
            match_option varchar = if key.match_full { "FULL" } else { "NONE" },
            update_rule varchar = key.on_update.words(), delete_rule varchar = key.on_delete.words(),
        },
        system_table! { 13024 constraint_table_usage, |viewer|
            for (table, constraint, used, _) in uses(viewer).filter(|it| !matches!(it.1.rule, Rule::Check(_))) =>
            table_catalog name = viewer.database(), table_schema name = viewer.schema(used.header.schema),
            table_name name = used.name(), constraint_catalog name = viewer.database(),
            constraint_schema name = viewer.schema(table.header.schema), constraint_name name = constraint.name,
        },
        system_table! { 13025 constraint_column_usage, |viewer|
            for (table, constraint, used, column) in column_uses(viewer) =>
            table_catalog name = viewer.database(), table_schema name = viewer.schema(used.header.schema),
            table_name name = used.name(), column_name name = used.column(column).map(|column| &column.label),
            constraint_catalog name = viewer.database(), constraint_schema name = viewer.schema(table.header.schema),
            constraint_name name = constraint.name,
        },
    ]
}

enum Listed<'a> {
    Named(&'a Constraint),
    NotNull(&'a Column),
}

impl Listed<'_> {
    fn name(&self, table: &Table) -> String {
        match self {
            Self::Named(constraint) => constraint.name.clone(),
            Self::NotNull(column) => format!("{}_{}_{}_not_null", table.header.schema, table.oid(), column.number()),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Named(Constraint { rule: Rule::PrimaryKey { .. }, .. }) => "PRIMARY KEY",
            Self::Named(Constraint { rule: Rule::Unique { .. }, .. }) => "UNIQUE",
            Self::Named(Constraint { rule: Rule::ForeignKey(_), .. }) => "FOREIGN KEY",
            Self::Named(Constraint { rule: Rule::Check(_), .. }) | Self::NotNull(_) => "CHECK",
        }
    }

    fn timing(&self) -> Timing {
        if let Self::Named(constraint) = self { constraint.timing() } else { Timing::NotDeferrable }
    }

    fn has_distinct_nulls(&self, table: &Table) -> Option<bool> {
        let Self::Named(Constraint { rule: Rule::Unique { index }, .. }) = self else { return None };
        table.index(*index).map(|index| !index.nulls_equal)
    }

    fn clause(&self, viewer: &Viewer, table: &Table) -> Result<Option<String>> {
        Ok(match self {
            Self::Named(Constraint { rule: Rule::Check(condition), .. }) => {
                Some(format!("({})", Speller::new(viewer, Some(table), Style::Plain).stored(condition)?))
            }
            Self::NotNull(column) => Some(format!("{} IS NOT NULL", column.label)),
            Self::Named(_) => None,
        })
    }
}

fn seen_tables(viewer: &Viewer) -> impl Iterator<Item = &Arc<Table>> {
    viewer.catalog.tables().filter(|table| viewer.sees(&Relation::Table((*table).clone())))
}

fn named(viewer: &Viewer) -> impl Iterator<Item = (&Arc<Table>, &Constraint)> {
    seen_tables(viewer).flat_map(|table| table.constraints.iter().map(move |constraint| (table, constraint)))
}

fn all(viewer: &Viewer) -> impl Iterator<Item = (&Arc<Table>, Listed<'_>)> {
    seen_tables(viewer).flat_map(|table| {
        let required = table.visible_columns().filter(|column| !column.nullable).map(Listed::NotNull);
        table.constraints.iter().map(Listed::Named).chain(required).map(move |listed| (table, listed))
    })
}

fn foreign_keys(viewer: &Viewer) -> impl Iterator<Item = (&Arc<Table>, &Constraint, &ForeignKey)> {
    seen_tables(viewer).flat_map(|table| table.foreign_keys().map(move |(constraint, key)| (table, constraint, key)))
}

fn key_columns(viewer: &Viewer) -> impl Iterator<Item = (&Arc<Table>, &Constraint, usize, ColumnId)> {
    named(viewer).filter(|(_, it)| !matches!(it.rule, Rule::Check(_))).flat_map(|(table, key)| {
        key.columns(table).into_iter().enumerate().map(move |(position, column)| (table, key, position, column))
    })
}

/// The constraint that a foreign key refers to, and its table. A unique index alone has none.
fn parent_key<'a>(viewer: &'a Viewer, constraint: &Constraint) -> Option<(&'a Arc<Table>, &'a Constraint)> {
    let key = constraint.foreign_key()?;
    let (parent, index) = (viewer.catalog.table(key.parent)?, viewer.index_behind(constraint)?);
    parent.constraint_of_index(index).map(|it| (parent, it))
}

/// Where a foreign key's column stands in the key that it refers to, from 1.
fn position_in_parent(viewer: &Viewer, constraint: &Constraint, position: usize) -> Option<usize> {
    let key = constraint.foreign_key()?;
    let (_, index) = viewer.index(viewer.index_behind(constraint)?)?;
    Some(index.plain_columns()?.iter().position(|id| Some(id) == key.parent_columns.get(position))? + 1)
}

/// Each constraint with the table and the columns that it uses. A foreign key uses its parent's.
fn uses(viewer: &Viewer) -> impl Iterator<Item = (&Arc<Table>, &Constraint, &Arc<Table>, Vec<ColumnId>)> {
    named(viewer).filter_map(|(table, constraint)| match &constraint.rule {
        Rule::ForeignKey(key) => {
            Some((table, constraint, viewer.catalog.table(key.parent)?, key.parent_columns.clone()))
        }
        _ => Some((table, constraint, table, constraint.columns(table))),
    })
}

fn column_uses(viewer: &Viewer) -> impl Iterator<Item = (&Arc<Table>, &Constraint, &Arc<Table>, ColumnId)> {
    uses(viewer).flat_map(|(table, it, used, columns)| columns.into_iter().map(move |id| (table, it, used, id)))
}
