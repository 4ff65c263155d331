//! The tables and views of `pg_catalog`, with the OIDs and columns that PostgreSQL 15 gives them.

use super::SystemTable;
use super::table::system_table;

pub(super) fn tables() -> Vec<SystemTable> {
    vec![system_table! { 2615 pg_namespace, |viewer| for schema in viewer.catalog.schemas() =>
        oid oid = schema.oid, nspname name = schema.name, nspowner oid = schema.owner, nspacl _aclitem,
    }]
}
