//! The catalog: what tables, views, sequences, schemas, databases and roles exist.
//!
//! Each object is one row of an ordinary store table, so DDL commits, rolls back and recovers as any write does.
//! A statement sees an immutable [`Catalog`]: one database as it stood at the statement's snapshot.
//!
//! | Modules | Hold |
//! |---|---|
//! | `object`, and one for each kind | The definitions. Their serde names are the stored format |
//! | `lookup`, `names`, `privileges` | Questions that a statement asks of its catalog |
//! | `stored`, `editor` | Reading the definitions from the store, and changing them |
//! | `spec`, `dynamic` | What the store is told of a table, and of a dynamic column's values |
//!
//! Invariant: objects refer to each other by [`Oid`] and to columns by `ColumnId`, and neither is ever reused.

mod constraint;
mod database;
mod dynamic;
mod editor;
mod expression;
#[cfg(test)]
mod format;
mod grant;
mod index;
mod lookup;
mod names;
mod object;
mod options;
mod privileges;
mod relation;
mod role;
mod schema;
mod sequence;
mod spec;
mod stored;
mod table;
mod view;

pub use constraint::{Constraint, ForeignKey, ReferentialAction, Rule, Timing};
pub use database::{Database, InitialSettings};
pub use dynamic::{DynamicColumn, DynamicValues};
pub use editor::Editor;
pub use expression::{Expression, map_relation_names};
pub use grant::{DefaultGrant, Grant, Privilege};
pub use index::{Index, IndexField, IndexKey, IndexTerm};
pub use lookup::{Catalog, CatalogVersion};
pub use names::SearchPath;
pub use object::Object;
pub use options::{Compression, FamilyOptions, Lifetime, TableOptions};
pub use privileges::{Access, Extent};
pub use relation::{Header, Relation};
pub use role::Role;
pub use schema::Schema;
pub use sequence::{Sequence, SequenceOptions};
pub use stored::Catalogs;
pub use table::{Column, ColumnDefault, Family, Identity, KeyPart, OnCommit, Table};
pub use view::{CheckOption, View, ViewColumn, ViewSource};

/// PostgreSQL's object identifier, which clients see in `pg_catalog`.
pub type Oid = u32;

/// OIDs that every store has. They are PostgreSQL's own, as some clients know them by heart.
pub mod oids {
    use super::Oid;

    /// Stands for every role in a grant.
    pub const PUBLIC_ROLE: Oid = 0;
    pub const FIRST_DATABASE: Oid = 5;
    pub const SUPERUSER: Oid = 10;
    pub const PG_CATALOG: Oid = 11;
    pub const PUBLIC_SCHEMA: Oid = 2200;
    pub const INFORMATION_SCHEMA: Oid = 13_000;
    /// pg_dump takes every lower OID for part of the system.
    pub const FIRST_USER: Oid = 16_384;
}
