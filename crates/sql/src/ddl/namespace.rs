//! Creating, altering and dropping schemas and databases.

use std::sync::Arc;
use std::time::Duration;

use bennu_pg::{Error, Result, bail, error};

use super::Change;
use crate::catalog::{Catalog, Database, Object, Schema};
use crate::syntax::ddl::{Alteration, ObjectKind, RoleName, TableOption};

/// A client that has just said goodbye may not have gone yet. As PostgreSQL does, look again for five seconds.
const DEPARTURE_PAUSE: Duration = Duration::from_millis(20);
const DEPARTURE_LOOKS: usize = 250;

impl Change<'_> {
    pub async fn create_schema(
        &mut self,
        name: Option<&str>,
        owner: Option<&RoleName>,
        if_not_exists: bool,
    ) -> Result<()> {
        let owner = owner.map_or(Ok(self.role), |owner| self.new_owner(owner))?;
        let name = name.unwrap_or(self.catalog().role_name(owner)).to_owned();
        let database = self.catalog().database();
        if !self.catalog().acts_as(self.role, database.owner) {
            bail!(InsufficientPrivilege, "permission denied for database {}", database.name);
        }
        check_schema_name(&name)?;
        if self.catalog().find_schema(&self.path, &name).is_some() {
            return self.skip_or_fail(if_not_exists, error!(DuplicateSchema, "schema \"{name}\" already exists"));
        }
        let oid = self.editor.new_oid()?;
        self.editor.put(Schema { oid, name, owner, comment: None, grants: Vec::new(), temporary_for: None }).await
    }

    pub async fn create_database(&mut self, name: &str, options: &[TableOption]) -> Result<()> {
        if !self.catalog().role(self.role).is_some_and(|role| role.superuser || role.create_database) {
            bail!(InsufficientPrivilege, "permission denied to create database");
        }
        let mut owner = self.role;
        for option in options {
            let value = option.text().unwrap_or_default();
            match (option.name.as_str(), value.as_str()) {
                (_, "default")
                | ("encoding", "utf8" | "utf-8" | "unicode")
                | ("template", "template0" | "template1")
                | ("locale" | "lc_collate" | "lc_ctype", "c" | "posix" | "c.utf-8" | "c.utf8")
                | ("locale_provider", "libc")
                | ("tablespace", "pg_default")
                | ("connection_limit", "-1")
                | ("allow_connections", "true")
                | ("is_template", "false") => {}
                ("owner", _) => {
                    owner =
                        self.new_owner(&RoleName::Named(option.value.iter().map(|name| name.0.as_str()).collect()))?
                }
                ("strategy", _) => self.note_no_effect("STRATEGY"),
                _ => return Err(Error::unsupported(format_args!("a database with {} = {value}", option.title()))),
            }
        }
        self.editor
            .create_database(Database { oid: self.editor.new_oid()?, name: name.to_owned(), owner, comment: None })
            .await
    }

    pub async fn drop_database(&mut self, name: &str, if_exists: bool, force: bool) -> Result<()> {
        if self.catalog().find_database(name).is_none() {
            return self.skip_or_fail(if_exists, error!(InvalidCatalogName, "database \"{name}\" does not exist"));
        }
        let database = self.owned_namespace(ObjectKind::Database, name)?;
        if database.oid() == self.catalog().database().oid {
            bail!(ObjectInUse, "cannot drop the currently open database");
        }
        self.await_departures(database.oid(), name, force).await?;
        self.editor.in_database(database.oid()).await?.remove_all(|_| true).await?;
        self.editor.remove(&database).await
    }

    async fn await_departures(&self, database: u32, name: &str, force: bool) -> Result<()> {
        for _ in 0..DEPARTURE_LOOKS {
            let sessions = self.execution.engine.sessions();
            let mut connected = sessions.iter().filter(|session| session.database() == database).peekable();
            if connected.peek().is_none() {
                return Ok(());
            }
            connected.filter(|_| force).for_each(|session| session.terminate());
            tokio::time::sleep(DEPARTURE_PAUSE).await;
        }
        bail!(ObjectInUse, "database \"{name}\" is being accessed by other users")
    }

    /// A schema, database or role that the current role may change.
    pub fn owned_namespace(&self, kind: ObjectKind, name: &str) -> Result<Object> {
        let catalog = self.catalog();
        let (object, owner) = match kind {
            ObjectKind::Schema => {
                let schema = catalog.schema_named(&self.path, name)?;
                (Object::Schema(schema.clone()), schema.owner)
            }
            ObjectKind::Database => {
                let database = catalog.database_named(name)?;
                (Object::Database(database.clone()), database.owner)
            }
            _ => (Object::Role(catalog.role_named(name)?.clone()), crate::catalog::oids::SUPERUSER),
        };
        self.check_owner(owner, kind.word(), name).map(|()| object)
    }

    pub async fn alter_namespace(&mut self, kind: ObjectKind, name: &str, alterations: &[Alteration]) -> Result<()> {
        let mut object = self.owned_namespace(kind, name)?;
        match (&mut object, alterations) {
            (Object::Schema(schema), _) if Catalog::is_system_schema(schema.oid) || schema.temporary_for.is_some() => {
                bail!(InsufficientPrivilege, "permission denied for schema {name}")
            }
            (Object::Schema(schema), [Alteration::Owner(owner)]) => {
                Arc::make_mut(schema).owner = self.new_owner(owner)?
            }
            (Object::Database(database), [Alteration::Owner(owner)]) => {
                Arc::make_mut(database).owner = self.new_owner(owner)?
            }
            (Object::Schema(schema), [Alteration::Rename(to)]) => {
                check_schema_name(to)?;
                Arc::make_mut(schema).name = to.clone();
            }
            (Object::Database(database), [Alteration::Rename(to)]) => {
                if database.oid == self.catalog().database().oid {
                    bail!(FeatureNotSupported, "current database cannot be renamed");
                }
                self.await_departures(database.oid, name, false).await?;
                Arc::make_mut(database).name = to.clone();
            }
            (Object::Role(role), [Alteration::Rename(to)]) => {
                if role.oid == self.role {
                    bail!(FeatureNotSupported, "session user cannot be renamed");
                }
                Arc::make_mut(role).name = to.clone();
            }
            _ => bail!(SyntaxError, "a {} can only be renamed or given another owner", kind.word()),
        }
        self.editor.put(object).await
    }
}

fn check_schema_name(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        let error = error!(ReservedName, "unacceptable schema name \"{name}\"");
        return Err(error.with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    Ok(())
}
