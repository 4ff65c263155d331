//! The [`Catalog`] of one database at one version, which statements share, and finding objects in it.
//!
//! Invariant: a catalog that a statement holds never changes. An editor changes its own copy.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock};

use bennu_pg::{Result, error};
use bennu_store::{ColumnId, TableVersion};

use super::{
    Column, ColumnDefault, Constraint, Database, ForeignKey, Object, Oid, Relation, Role, Schema, Sequence, Table, View,
};
use crate::system;

/// Equal versions mean equal catalogs, so a bound statement stays good while the version stays the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CatalogVersion {
    pub(super) database: Oid,
    pub(super) rows: TableVersion,
}

#[derive(Clone, Debug)]
pub struct Catalog {
    pub(super) version: CatalogVersion,
    database: Arc<Database>,
    databases: BTreeMap<Oid, Arc<Database>>,
    roles: BTreeMap<Oid, Arc<Role>>,
    schemas: BTreeMap<Oid, Arc<Schema>>,
    relations: BTreeMap<Oid, Relation>,
    /// Relations by schema and then by name.
    names: HashMap<Oid, HashMap<String, Oid>>,
    /// For each object, those that refer to it. It is worked out when DDL first asks.
    dependents: OnceLock<Arc<HashMap<Oid, Vec<Object>>>>,
}

impl Catalog {
    pub(super) fn new(version: CatalogVersion, database: Arc<Database>) -> Self {
        let (databases, roles, schemas, relations, names, dependents) = Default::default();
        Self { version, database, databases, roles, schemas, relations, names, dependents }
    }

    pub(super) fn insert(&mut self, object: Object) {
        self.dependents.take();
        let oid = object.oid();
        match object {
            Object::Database(database) => {
                if oid == self.database.oid {
                    self.database = database.clone();
                }
                self.databases.insert(oid, database);
            }
            Object::Role(role) => drop(self.roles.insert(oid, role)),
            Object::Schema(schema) => drop(self.schemas.insert(oid, schema)),
            _ => object.relations().into_iter().for_each(|relation| {
                self.names.entry(relation.schema()).or_default().insert(relation.name().to_owned(), relation.oid());
                self.relations.insert(relation.oid(), relation);
            }),
        }
    }

    pub(super) fn remove(&mut self, object: &Object) {
        self.dependents.take();
        let oid = object.oid();
        self.databases.remove(&oid);
        self.roles.remove(&oid);
        self.schemas.remove(&oid);
        for relation in object.relations() {
            self.names.entry(relation.schema()).or_default().remove(relation.name());
            self.relations.remove(&relation.oid());
        }
    }

    /// The stored object with this OID. An index is not one: it is part of its table.
    pub fn object(&self, oid: Oid) -> Option<Object> {
        (self.relations.get(&oid).and_then(Object::of_relation))
            .or_else(|| self.schemas.get(&oid).cloned().map(Object::Schema))
            .or_else(|| self.roles.get(&oid).cloned().map(Object::Role))
            .or_else(|| self.databases.get(&oid).cloned().map(Object::Database))
    }

    /// The objects that refer to this one.
    pub fn dependents(&self, oid: Oid) -> Vec<Object> {
        self.dependents.get_or_init(|| Arc::new(self.all_dependents())).get(&oid).cloned().unwrap_or_default()
    }

    fn all_dependents(&self) -> HashMap<Oid, Vec<Object>> {
        let objects = (self.relations().filter_map(Object::of_relation))
            .chain(self.schemas().cloned().map(Object::Schema))
            .chain(self.roles().cloned().map(Object::Role))
            .chain(self.databases().cloned().map(Object::Database));
        let mut dependents: HashMap<Oid, Vec<Object>> = HashMap::new();
        for object in objects {
            object.references().into_iter().for_each(|oid| dependents.entry(oid).or_default().push(object.clone()));
        }
        dependents
    }

    pub fn version(&self) -> CatalogVersion {
        self.version
    }

    pub fn database(&self) -> &Arc<Database> {
        &self.database
    }

    /// Every database of the store.
    pub fn databases(&self) -> impl Iterator<Item = &Arc<Database>> {
        self.databases.values()
    }

    pub fn find_database(&self, name: &str) -> Option<&Arc<Database>> {
        self.databases().find(|database| database.name == name)
    }

    pub fn database_named(&self, name: &str) -> Result<&Arc<Database>> {
        self.find_database(name).ok_or_else(|| error!(InvalidCatalogName, "database \"{name}\" does not exist"))
    }

    pub fn roles(&self) -> impl Iterator<Item = &Arc<Role>> {
        self.roles.values()
    }

    pub fn role(&self, oid: Oid) -> Option<&Arc<Role>> {
        self.roles.get(&oid)
    }

    pub fn find_role(&self, name: &str) -> Option<&Arc<Role>> {
        self.roles().find(|role| role.name == name)
    }

    pub fn role_named(&self, name: &str) -> Result<&Arc<Role>> {
        self.find_role(name).ok_or_else(|| error!(UndefinedObject, "role \"{name}\" does not exist"))
    }

    /// The name of an object's owner or grantee.
    pub fn role_name(&self, oid: Oid) -> &str {
        self.role(oid).map_or("", |role| &role.name)
    }

    pub fn is_temporary(&self, schema: Oid) -> bool {
        self.schema(schema).is_some_and(|schema| schema.temporary_for.is_some())
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        self.schemas.values()
    }

    pub fn schema(&self, oid: Oid) -> Option<&Arc<Schema>> {
        self.schemas.get(&oid)
    }

    /// The name of a relation's schema.
    pub fn schema_name(&self, oid: Oid) -> &str {
        self.schema(oid).map_or("", |schema| &schema.name)
    }

    /// The relations that users made, oldest first.
    pub fn relations(&self) -> impl Iterator<Item = &Relation> {
        self.relations.values()
    }

    pub fn relation(&self, oid: Oid) -> Option<Relation> {
        let system = || system::tables().iter().find(|table| table.oid == oid).map(Relation::System);
        self.relations.get(&oid).cloned().or_else(system)
    }

    pub fn relation_in(&self, schema: Oid, name: &str) -> Option<Relation> {
        if Self::is_system_schema(schema) {
            return system::tables()
                .iter()
                .find(|table| table.schema == schema && table.name == name)
                .map(Relation::System);
        }
        self.relation(*self.names.get(&schema)?.get(name)?)
    }

    pub fn table(&self, oid: Oid) -> Option<&Arc<Table>> {
        if let Relation::Table(table) = self.relations.get(&oid)? { Some(table) } else { None }
    }

    pub fn sequence(&self, oid: Oid) -> Option<&Arc<Sequence>> {
        if let Relation::Sequence(sequence) = self.relations.get(&oid)? { Some(sequence) } else { None }
    }

    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.relations().filter_map(|relation| if let Relation::Table(table) = relation { Some(table) } else { None })
    }

    pub fn views(&self) -> impl Iterator<Item = &Arc<View>> {
        self.relations().filter_map(|relation| if let Relation::View(view) = relation { Some(view) } else { None })
    }

    pub fn sequences(&self) -> impl Iterator<Item = &Arc<Sequence>> {
        self.relations().filter_map(|relation| if let Relation::Sequence(it) = relation { Some(it) } else { None })
    }

    /// The sequences that are dropped with a table.
    pub fn sequences_of(&self, table: Oid) -> impl Iterator<Item = &Arc<Sequence>> {
        self.sequences().filter(move |sequence| sequence.owned_by.is_some_and(|(owner, _)| owner == table))
    }

    /// The identity column that a sequence counts for.
    pub fn identity_of(&self, sequence: &Sequence) -> Option<(&Arc<Table>, &Column)> {
        let (table, column) = sequence.owned_by?;
        let table = self.table(table)?;
        let counts = |column: &&Column| column.default == Some(ColumnDefault::Sequence(sequence.header.oid));
        Some((table, table.column(column).filter(counts).filter(|column| column.identity.is_some())?))
    }

    pub fn views_using(&self, table: Oid, column: ColumnId) -> impl Iterator<Item = &Arc<View>> {
        self.views()
            .filter(move |view| view.sources.iter().any(|source| source.oid == table && source.used.contains(&column)))
    }

    /// The foreign keys that point at a table, each with the table that has it.
    pub fn references_to(&self, parent: Oid) -> impl Iterator<Item = (&Arc<Table>, &Constraint, &ForeignKey)> {
        self.tables().flat_map(move |child| {
            let to_parent = child.foreign_keys().filter(move |(_, key)| key.parent == parent);
            to_parent.map(move |(constraint, key)| (child, constraint, key))
        })
    }
}
