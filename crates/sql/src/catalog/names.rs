//! What names mean under a search path.

use std::sync::Arc;

use bennu_pg::text::quote_identifier;
use bennu_pg::{Result, bail, error};

use super::{Catalog, Oid, Relation, Schema, Table, oids};
use crate::syntax::QualifiedName;

/// What a connection's bare names depend on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SearchPath {
    /// The `search_path` setting, with `$user` replaced. Names of missing schemas are passed over.
    pub schemas: Vec<String>,
    /// The connection's `pg_backend_pid()`, which identifies its temporary schema.
    pub backend: i32,
}

impl Catalog {
    pub fn temporary_schema(&self, path: &SearchPath) -> Option<&Arc<Schema>> {
        self.schemas().find(|schema| schema.temporary_for == Some(path.backend))
    }

    /// The schema that a name means to a connection, for which `pg_temp` is its own temporary schema.
    pub fn find_schema(&self, path: &SearchPath, name: &str) -> Option<&Arc<Schema>> {
        if name == "pg_temp" { self.temporary_schema(path) } else { self.schemas().find(|schema| schema.name == name) }
    }

    pub fn schema_named(&self, path: &SearchPath, name: &str) -> Result<&Arc<Schema>> {
        self.find_schema(path, name).ok_or_else(|| error!(InvalidSchemaName, "schema \"{name}\" does not exist"))
    }

    /// `current_schemas(implicit)`. Unless the path places them, the temporary schema and `pg_catalog` come first.
    pub fn searched_schemas(&self, path: &SearchPath, implicit: bool) -> Vec<&Arc<Schema>> {
        let unplaced = |name: &&str| implicit && !path.schemas.iter().any(|placed| placed == name);
        let names =
            ["pg_temp", "pg_catalog"].into_iter().filter(unplaced).chain(path.schemas.iter().map(String::as_str));
        let mut schemas: Vec<&Arc<Schema>> = Vec::new();
        for schema in names.filter_map(|name| self.find_schema(path, name)) {
            if schemas.iter().all(|earlier| earlier.oid != schema.oid) {
                schemas.push(schema);
            }
        }
        schemas
    }

    /// Refuses a name that reaches into another database.
    pub fn check_database(&self, name: &QualifiedName) -> Result<()> {
        match &name.database {
            Some(database) if *database != self.database().name => {
                Err(error!(FeatureNotSupported, "cross-database references are not implemented: \"{name}\""))
            }
            _ => Ok(()),
        }
    }

    pub fn find_relation(&self, path: &SearchPath, name: &QualifiedName) -> Result<Option<Relation>> {
        self.check_database(name)?;
        let Some(schema) = &name.schema else {
            let schemas = self.searched_schemas(path, true);
            return Ok(schemas.iter().find_map(|schema| self.relation_in(schema.oid, &name.name)));
        };
        if schema == "bennu" && self.find_schema(path, schema).is_none() {
            return Ok(self.relation_in(oids::PG_CATALOG, &format!("{}{}", crate::system::BENNU_PREFIX, name.name)));
        }
        let Some(schema) = self.find_schema(path, schema) else { return Ok(None) };
        let relation = self.relation_in(schema.oid, &name.name);
        if relation.is_some() && schema.temporary_for.is_some_and(|backend| backend != path.backend) {
            bail!(FeatureNotSupported, "cannot access temporary tables of other sessions");
        }
        Ok(relation)
    }

    pub fn resolve(&self, path: &SearchPath, name: &QualifiedName) -> Result<Relation> {
        match self.find_relation(path, name)? {
            Some(relation) => Ok(relation),
            None if crate::system::is_unsupported(name) => {
                Err(bennu_pg::Error::unsupported(format_args!("the system catalog {name}")))
            }
            None => bail!(UndefinedTable, "relation \"{name}\" does not exist"),
        }
    }

    pub fn resolve_table(&self, path: &SearchPath, name: &QualifiedName) -> Result<Arc<Table>> {
        self.resolve(path, name)?.into_table()
    }

    /// Resolves the text of a regclass: a name, or an OID in digits.
    pub fn resolve_text(&self, path: &SearchPath, text: &str) -> Result<Relation> {
        let Ok(oid) = text.parse::<Oid>() else { return self.resolve(path, &QualifiedName::parse(text)?) };
        self.relation(oid).ok_or_else(|| error!(UndefinedTable, "relation with OID {oid} does not exist"))
    }

    /// Whether the relation's bare name means it.
    pub fn is_visible(&self, path: &SearchPath, relation: &Relation) -> bool {
        let found = self.find_relation(path, &QualifiedName::bare(relation.name()));
        matches!(found, Ok(Some(found)) if found.oid() == relation.oid())
    }

    /// The relation's name as SQL text, with its schema.
    pub fn full_name(&self, relation: &Relation) -> String {
        format!("{}.{}", quote_identifier(self.schema_name(relation.schema())), quote_identifier(relation.name()))
    }

    /// The relation's name as SQL text, with its schema only if the path does not find it: a regclass's text.
    pub fn shortest_name(&self, path: &SearchPath, relation: &Relation) -> String {
        if self.is_visible(path, relation) {
            quote_identifier(relation.name()).into()
        } else {
            self.full_name(relation)
        }
    }

    /// Whether a schema is one of those whose relations Bennu computes.
    pub fn is_system_schema(oid: Oid) -> bool {
        oid == oids::PG_CATALOG || oid == oids::INFORMATION_SCHEMA
    }
}

impl Relation {
    /// The table that a statement is about to change.
    pub fn into_table(self) -> Result<Arc<Table>> {
        match self {
            Self::Table(table) => Ok(table),
            Self::System(table) => {
                Err(error!(InsufficientPrivilege, "permission denied: \"{}\" is a system catalog", table.name))
            }
            other => Err(error!(WrongObjectType, "\"{}\" is not a table", other.name())),
        }
    }
}
