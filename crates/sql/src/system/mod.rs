//! `pg_catalog`, `information_schema` and the functions that describe the catalog.
//!
//! A system table stores nothing. A scan computes the columns that it needs from its statement's [`Catalog`], and
//! the query around it runs as any other does.
//!
//! | Modules | Hold |
//! |---|---|
//! | `table`, `rows`, `provider` | How a system table is declared, filled and scanned |
//! | `pg_catalog`, `information_schema`, `bennu`, `absent` | The tables |
//! | `functions` | The functions |
//! | `viewer`, `definition`, `acl`, `comments`, `names`, `procedures` | What both show, in PostgreSQL's spelling |
//!
//! Invariant: a row is true of Bennu. A feature that Bennu lacks has a table with PostgreSQL's columns and no rows.
//!
//! [`Catalog`]: crate::catalog::Catalog

mod absent;
mod acl;
mod bennu;
mod comments;
mod definition;
mod functions;
mod information_schema;
mod names;
mod pg_catalog;
mod procedures;
mod provider;
mod rows;
mod table;
mod viewer;

use std::sync::LazyLock;

pub use absent::is_unsupported;
pub use bennu::PREFIX as BENNU_PREFIX;
pub use functions::register;
pub use names::{object_name, object_oid};
pub use provider::{CatalogRows, columns, scan};
pub use table::SystemTable;

/// Every table and view of the two system schemas.
pub fn tables() -> &'static [SystemTable] {
    static TABLES: LazyLock<Vec<SystemTable>> = LazyLock::new(|| {
        [pg_catalog::tables(), information_schema::tables(), bennu::tables()]
            .into_iter()
            .flatten()
            .chain(absent::tables())
            .collect()
    });
    &TABLES
}
