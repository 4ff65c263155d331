//! The rules that every table's definition must keep, whichever statement changed a part of it.

use std::sync::Arc;

use bennu_pg::{Error, Result, Type, bail};
use bennu_store::ColumnId;

use crate::catalog::{Catalog, Column, ForeignKey, IndexTerm, Lifetime, Table};

/// PostgreSQL's `max_index_keys`, which drivers read to size their queries.
const KEY_COLUMNS_MAX: usize = 32;

pub fn check_table(catalog: &Catalog, table: &Table) -> Result<()> {
    check_key(table)?;
    for index in &table.indexes {
        let columns = index.columns(table);
        check_index_width(columns.len())?;
        columns[..index.keys.len()].iter().try_for_each(check_key_type)?;
    }
    let is_generated = |id: &ColumnId| table.column(*id).is_some_and(|column| column.generated().is_some());
    if table.columns.iter().filter_map(Column::generated).flat_map(|expression| &expression.columns).any(is_generated) {
        bail!(InvalidObjectDefinition, "cannot use a generated column in a column generation expression");
    }
    check_expiry(catalog, table)
}

pub(super) fn check_index_width(columns: usize) -> Result<()> {
    if columns > KEY_COLUMNS_MAX {
        bail!(TooManyColumns, "cannot use more than {KEY_COLUMNS_MAX} columns in an index");
    }
    Ok(())
}

fn check_key(table: &Table) -> Result<()> {
    if table.key.len() > KEY_COLUMNS_MAX {
        bail!(TooManyColumns, "cannot use more than {KEY_COLUMNS_MAX} columns in a key");
    }
    if table.key.iter().filter(|part| part.row_timestamp).count() > 1 {
        bail!(InvalidTableDefinition, "only one key column can be the ROW_TIMESTAMP");
    }
    if table.options.multi_tenant && table.key.len() < 2 {
        bail!(InvalidTableDefinition, "a MULTI_TENANT table needs a key of the tenant and at least one more column");
    }
    if let Some(tenant) = table.tenant_column().filter(|column| column.generated().is_some()) {
        bail!(InvalidTableDefinition, "the tenant column \"{}\" cannot be generated", tenant.name);
    }
    for (part, column) in table.key_columns() {
        check_key_type(column)?;
        if column.family != 0 {
            bail!(InvalidTableDefinition, "key column \"{}\" cannot be in a column family", column.name);
        }
        let is_time = matches!(column.ty.base(), Type::Timestamp | Type::Timestamptz | Type::Int8);
        if part.row_timestamp && (!is_time || column.nullable) {
            let name = &column.name;
            bail!(
                InvalidTableDefinition,
                "ROW_TIMESTAMP column \"{name}\" must be a timestamp, timestamptz or bigint, and NOT NULL"
            );
        }
    }
    Ok(())
}

fn check_key_type(column: &Column) -> Result<()> {
    match column.ty.base() {
        Type::Json | Type::JsonPath => {
            bail!(UndefinedObject, "data type json has no default operator class for access method \"btree\"")
        }
        ty if *ty == Type::Jsonb || ty.element().is_some() => {
            Err(Error::unsupported(format_args!("a key of type {ty}")))
        }
        _ => Ok(()),
    }
}

/// Expiry is not a write, so nothing that a write must check or compute may depend on it.
fn check_expiry(catalog: &Catalog, table: &Table) -> Result<()> {
    if let Some(column) = table.columns.iter().find(|column| !column.nullable && table.expires(column.id)) {
        bail!(InvalidTableDefinition, "column \"{}\" must be nullable, since its family has a TTL", column.label);
    }
    let terms = table.indexes.iter().flat_map(|index| &index.keys).filter_map(|key| match &key.term {
        IndexTerm::Expression(expression, _) => Some(expression),
        IndexTerm::Column(_) => None,
    });
    let expressions = (terms.chain(table.indexes.iter().flat_map(|index| &index.predicate)))
        .chain(table.checks().map(|(_, condition)| condition))
        .chain(table.columns.iter().filter_map(Column::generated));
    let mut read = (expressions.flat_map(|expression| &expression.columns))
        .chain(table.foreign_keys().flat_map(|(_, key)| &key.columns));
    if read.any(|id| table.expires(*id)) {
        return Err(Error::unsupported("a column under a family's TTL in an expression, a CHECK or a foreign key"));
    }

    let can_vanish = |parent: &Table, key: &ForeignKey| {
        parent.options.ttl != Lifetime::Forever || key.parent_columns.iter().any(|id| parent.expires(*id))
    };
    let parent_of = |key: &ForeignKey| {
        if key.parent == table.oid() { Some(table) } else { catalog.table(key.parent).map(Arc::as_ref) }
    };
    let has_ttl =
        table.options.ttl != Lifetime::Forever || table.families.iter().any(|family| family.ttl != Lifetime::Forever);
    if table.foreign_keys().any(|(_, key)| parent_of(key).is_some_and(|parent| can_vanish(parent, key)))
        || (has_ttl && catalog.references_to(table.oid()).any(|(_, _, key)| can_vanish(table, key)))
    {
        return Err(Error::unsupported("a foreign key that refers to a table with a TTL"));
    }
    Ok(())
}
