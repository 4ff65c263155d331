//! The unit of storing and locking: one row of the catalog.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    ColumnDefault, Database, DefaultGrant, Grant, Header, Oid, Relation, Role, Schema, Sequence, Table, View, oids,
};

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
        self.identity().0
    }

    pub fn name(&self) -> &str {
        self.identity().1
    }

    /// `None` for a role.
    pub fn owner(&self) -> Option<Oid> {
        self.identity().2
    }

    pub fn grants(&self) -> &[Grant] {
        self.identity().3
    }

    fn identity(&self) -> (Oid, &str, Option<Oid>, &[Grant]) {
        let header = match self {
            Self::Database(database) => return (database.oid, &database.name, Some(database.owner), &database.grants),
            Self::Role(role) => return (role.oid, &role.name, None, &[]),
            Self::Schema(schema) => return (schema.oid, &schema.name, Some(schema.owner), &schema.grants),
            Self::Table(table) => &table.header,
            Self::View(view) => &view.header,
            Self::Sequence(sequence) => &sequence.header,
        };
        (header.oid, &header.name, Some(header.owner), &header.grants)
    }

    pub fn grants_mut(&mut self) -> Option<&mut Vec<Grant>> {
        match self {
            Self::Database(database) => Some(&mut Arc::make_mut(database).grants),
            Self::Schema(schema) => Some(&mut Arc::make_mut(schema).grants),
            _ => self.header_mut().map(|header| &mut header.grants),
        }
    }

    /// The new owner needs none of the grants that it had.
    pub fn set_owner(&mut self, owner: Oid) {
        self.grants_mut().into_iter().for_each(|grants| grants.retain(|grant| grant.grantee != owner));
        match self {
            Self::Database(database) => Arc::make_mut(database).owner = owner,
            Self::Schema(schema) => Arc::make_mut(schema).owner = owner,
            _ => self.header_mut().into_iter().for_each(|header| header.owner = owner),
        }
    }

    /// Revokes all that a role was granted on it, by default too.
    pub fn forget_grantee(&mut self, role: Oid) {
        self.grants_mut().into_iter().for_each(|grants| grants.retain(|grant| grant.grantee != role));
        let is_of_others = |default: &DefaultGrant| default.creator != role && default.grant.grantee != role;
        match self {
            Self::Database(database) => Arc::make_mut(database).default_grants.retain(is_of_others),
            Self::Schema(schema) => Arc::make_mut(schema).default_grants.retain(is_of_others),
            _ => {}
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
    pub fn is_shared(&self) -> bool {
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
        let roles = |defaults: &[DefaultGrant]| defaults.iter().flat_map(|it| [it.creator, it.grant.grantee]).collect();
        let mut references: Vec<Oid> = match self {
            Self::Database(database) => roles(&database.default_grants),
            Self::Role(role) => role.member_of.clone(),
            Self::Schema(schema) => roles(&schema.default_grants),
            Self::Table(table) => table.relations_named().chain([table.header.schema]).collect(),
            Self::View(view) => view.sources.iter().map(|source| source.oid).chain([view.header.schema]).collect(),
            Self::Sequence(it) => it.owned_by.iter().map(|by| by.0).chain([it.header.schema]).collect(),
        };
        references.extend(self.grants().iter().map(|grant| grant.grantee).chain(self.owner()));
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

    fn relations_named(&self) -> impl Iterator<Item = Oid> {
        let defaults = self.columns.iter().flat_map(|column| column.default.iter().flat_map(ColumnDefault::relations));
        let checks = self.checks().flat_map(|(_, condition)| &condition.relations);
        defaults.chain(checks).copied().chain(self.foreign_keys().map(|(_, key)| key.parent))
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
