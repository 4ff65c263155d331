//! The views of the SQL standard. They show a role only what it owns or has some privilege on.
//!
//! Their columns have the types behind PostgreSQL's domains, which is also what its clients are sent.

mod constraints;
mod measures;
mod privileges;
mod relations;

pub(super) use measures::register;

use super::SystemTable;
use super::viewer::Viewer;
use crate::catalog::{Column, Oid, Privilege, Relation};

pub(super) fn tables() -> Vec<SystemTable> {
    [relations::tables, constraints::tables, privileges::tables].iter().flat_map(|tables| tables()).collect()
}

fn yes_or_no(answer: bool) -> &'static str {
    if answer { "YES" } else { "NO" }
}

impl Viewer {
    /// The standard calls a database a catalog.
    fn database(&self) -> &str {
        &self.catalog.database().name
    }

    fn schema(&self, oid: Oid) -> &str {
        self.catalog.schema_name(oid)
    }

    /// Whether the role has any privilege on the relation or a part of it, and it is no other connection's own.
    fn sees(&self, relation: &Relation) -> bool {
        let has_privilege = matches!(relation, Relation::System(_))
            || self.catalog.acts_as(self.role(), relation.owner())
            || relation.grants().iter().any(|grant| self.catalog.is_member(self.role(), grant.grantee));
        has_privilege && !self.is_others_temporary(relation.schema())
    }

    fn sees_column(&self, relation: &Relation, column: &Column) -> bool {
        Privilege::OF_COLUMNS.iter().any(|&it| self.catalog.may_on_column(self.role(), relation, column, it))
    }

    fn tables_and_views(&self) -> impl Iterator<Item = Relation> {
        self.relations().filter(|it| !matches!(it, Relation::Index { .. } | Relation::Sequence(_)) && self.sees(it))
    }
}
