//! The tables and views of `pg_catalog`, with the OIDs and columns that PostgreSQL 15 gives them.

mod cluster;
mod dependencies;
mod keys;
mod relations;
mod types;
mod views;

pub(super) use relations::kind;

use super::SystemTable;

/// The OIDs of the catalog tables that others refer to.
pub(super) mod class {
    use crate::catalog::Oid;

    pub const RELATION: Oid = 1259;
    pub const ROLE: Oid = 1260;
    pub const DATABASE: Oid = 1262;
    pub const DEFAULT: Oid = 2604;
    pub const CONSTRAINT: Oid = 2606;
    pub const NAMESPACE: Oid = 2615;
    pub const RULE: Oid = 2618;
}

/// Clients know tables as `heap` and ordered indexes as `btree`, so Bennu's go by those names.
const HEAP: u32 = 2;
const BTREE: u32 = 403;

/// PostgreSQL's number for UTF-8.
pub(super) const UTF8: i32 = 6;
pub(super) const DEFAULT_TABLESPACE: u32 = 1663;

pub(super) fn tables() -> Vec<SystemTable> {
    [relations::tables, keys::tables, types::tables, dependencies::tables, cluster::tables, views::tables]
        .iter()
        .flat_map(|tables| tables())
        .collect()
}
