//! The unit of storing and locking: one row of the catalog.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{ColumnDefault, Database, Grant, Header, Oid, Relation, Role, Schema, Sequence, Table, View, oids};

/// Stored as JSON, which names its fields. A later release may add any field that has a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Object {
    Database(Arc<Database>),
    Role(Arc<Role>),
    Schema(Arc<Schema>),
    Table(Arc<Table>),
    View(Arc<View>),
    Sequence(Arc<Sequence>),
}

macro_rules! from_each {
    ($($kind:ident),*) => {$(
        impl From<$kind> for Object {
            fn from(object: $kind) -> Self {
                Self::$kind(Arc::new(object))
            }
        }
    )*};
}

from_each!(Database, Role, Schema, Table, View, Sequence);

/// Names must differ within a namespace. A schema's OID is the namespace of its relations; these are the others.
pub(super) mod namespace {
    use super::Oid;

    pub const DATABASES: Oid = 1;
    pub const ROLES: Oid = 2;
    pub const SCHEMAS: Oid = 3;
}

impl Object {
    pub fn of_relation(relation: &Relation) -> Option<Self> {
        match relation {
            Relation::Table(table) => Some(Self::Table(table.clone())),
            Relation::View(view) => Some(Self::View(view.clone())),
            Relation::Sequence(sequence) => Some(Self::Sequence(sequence.clone())),
            Relation::Index { .. } | Relation::System(_) => None,
        }
    }

    pub fn oid(&self) -> Oid {
        match self {
            Self::Database(database) => database.oid,
            Self::Role(role) => role.oid,
            Self::Schema(schema) => schema.oid,
            Self::Table(table) => table.header.oid,
            Self::View(view) => view.header.oid,
            Self::Sequence(sequence) => sequence.header.oid,
        }
    }

    /// A relation's header, to change.
    pub fn header_mut(&mut self) -> Option<&mut Header> {
        match self {
            Self::Table(table) => Some(&mut Arc::make_mut(table).header),
            Self::View(view) => Some(&mut Arc::make_mut(view).header),
            Self::Sequence(sequence) => Some(&mut Arc::make_mut(sequence).header),
            Self::Database(_) | Self::Role(_) | Self::Schema(_) => None,
        }
    }

    /// Whether it belongs to the whole store rather than to one database.
    pub(super) fn is_shared(&self) -> bool {
        matches!(self, Self::Database(_) | Self::Role(_))
    }

    /// The object as a relation, and then its indexes.
    pub fn relations(&self) -> Vec<Relation> {
        match self {
            Self::Table(table) => {
                let indexes = table.index_oids().map(|oid| Relation::Index { table: table.clone(), oid });
                std::iter::once(Relation::Table(table.clone())).chain(indexes).collect()
            }
            Self::View(view) => vec![Relation::View(view.clone())],
            Self::Sequence(sequence) => vec![Relation::Sequence(sequence.clone())],
            Self::Database(_) | Self::Role(_) | Self::Schema(_) => Vec::new(),
        }
    }

    /// The names that it takes, each with its namespace.
    pub(super) fn names(&self) -> Vec<(Oid, String)> {
        match self {
            Self::Database(database) => vec![(namespace::DATABASES, database.name.clone())],
            Self::Role(role) => vec![(namespace::ROLES, role.name.clone())],
            Self::Schema(schema) => vec![(namespace::SCHEMAS, schema.name.clone())],
            _ => self.relations().iter().map(|relation| (relation.schema(), relation.name().to_owned())).collect(),
        }
    }

    /// The other objects that must exist while it does.
    pub fn references(&self) -> Vec<Oid> {
        let grantees = |grants: &[Grant]| grants.iter().map(|grant| grant.grantee).collect::<Vec<_>>();
        let (header, mut references) = match self {
            Self::Database(database) => (None, vec![database.owner]),
            Self::Role(role) => (None, role.member_of.clone()),
            Self::Schema(schema) => (None, [grantees(&schema.grants), vec![schema.owner]].concat()),
            Self::Table(table) => (Some(&table.header), table.relations_named()),
            Self::View(view) => (Some(&view.header), view.sources.iter().map(|source| source.oid).collect()),
            Self::Sequence(sequence) => (Some(&sequence.header), sequence.owned_by.iter().map(|by| by.0).collect()),
        };
        if let Some(header) = header {
            references.extend([header.schema, header.owner].into_iter().chain(grantees(&header.grants)));
        }
        references.retain(|&oid| oid != self.oid() && oid != oids::PUBLIC_ROLE);
        references.sort_unstable();
        references.dedup();
        references
    }
}

impl Table {
    /// The OIDs of its indexes as clients see them, the primary key's first.
    pub fn index_oids(&self) -> impl Iterator<Item = Oid> {
        let key = self.primary_key().and_then(|key| key.index());
        key.into_iter().chain(self.indexes.iter().map(|index| index.oid))
    }

    fn relations_named(&self) -> Vec<Oid> {
        let defaults = self.columns.iter().flat_map(|column| column.default.iter().flat_map(ColumnDefault::relations));
        let checks = self.checks().flat_map(|(_, condition)| &condition.relations);
        defaults.chain(checks).copied().chain(self.foreign_keys().map(|(_, key)| key.parent)).collect()
    }
}

impl ColumnDefault {
    pub fn relations(&self) -> &[Oid] {
        match self {
            Self::Expression(expression) | Self::Generated(expression) => &expression.relations,
            Self::Sequence(sequence) => std::slice::from_ref(sequence),
            Self::RowId => &[],
        }
    }
}
