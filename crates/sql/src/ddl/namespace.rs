//! Creating, altering and dropping schemas and databases.

use std::sync::Arc;
use std::time::Duration;

use bennu_pg::{Error, Result, bail, error};

use super::Change;
use super::role::check_role_name;
use crate::catalog::{Catalog, Database, InitialSettings, Object, Oid, Privilege, Schema, oids};
use crate::session::Settings;
use crate::syntax::ddl::{Alteration, ObjectKind, RoleName, SettingChange, TableOption};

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
        self.check_database_privilege(Privilege::Create)?;
        check_schema_name(&name)?;
        if self.catalog().find_schema(&self.path, &name).is_some() {
            return self.skip_or_fail(if_not_exists, error!(DuplicateSchema, "schema \"{name}\" already exists"));
        }
        let oid = self.editor.new_oid()?;
        self.editor.put(Schema::new(oid, name, owner)).await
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
        self.editor.create_database(Database::new(self.editor.new_oid()?, name.to_owned(), owner)).await
    }

    pub async fn drop_database(&mut self, name: &str, if_exists: bool, force: bool) -> Result<()> {
        if self.catalog().find_database(name).is_none() {
            return self.skip_or_fail(if_exists, error!(InvalidCatalogName, "database \"{name}\" does not exist"));
        }
        let database = self.owned_namespace(ObjectKind::Database, name)?;
        if database.oid() == self.catalog().database().oid {
            bail!(ObjectInUse, "cannot drop the currently open database");
        }
        if database.oid() == oids::FIRST_DATABASE {
            bail!(ObjectInUse, "cannot drop the first database, which the command line and logins rely on");
        }
        if self.execution.session.fixed_tenant().is_some() {
            bail!(InsufficientPrivilege, "a tenant cannot drop a database, which may hold the rows of others");
        }
        self.await_departures(database.oid(), name, force).await?;
        self.editor.in_database(database.oid()).await?.remove_all(|_| true).await?;
        self.editor.remove(&database).await
    }

    async fn await_departures(&self, database: Oid, name: &str, force: bool) -> Result<()> {
        for _ in 0..DEPARTURE_LOOKS {
            let mut connected = self.execution.engine.sessions();
            connected.retain(|session| session.database() == database);
            if connected.is_empty() {
                return Ok(());
            }
            connected.into_iter().filter(|_| force).for_each(|session| session.terminate());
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
            _ => {
                let role = catalog.role_named(name)?;
                return self.check_manages(role, "alter role").map(|()| Object::Role(role.clone()));
            }
        };
        self.check_owner(owner, kind.word(), name).map(|()| object)
    }

    pub async fn alter_namespace(&mut self, kind: ObjectKind, name: &str, alterations: &[Alteration]) -> Result<()> {
        let mut object = self.owned_namespace(kind, name)?;
        match (&mut object, alterations) {
            (Object::Schema(schema), _) if Catalog::is_system_schema(schema.oid) || schema.temporary_for.is_some() => {
                bail!(InsufficientPrivilege, "permission denied for schema {name}")
            }
            (Object::Database(database), [Alteration::Owner(owner)]) => {
                let owner = self.new_owner(owner)?;
                self.hand_over_public_schema(database, owner).await?;
                object.set_owner(owner);
            }
            (object, [Alteration::Owner(owner)]) => object.set_owner(self.new_owner(owner)?),
            (Object::Database(database), [Alteration::Setting(change)]) => {
                self.change_setting(&mut Arc::make_mut(database).settings, change)?;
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
                if [self.role, self.execution.session.role().oid, oids::SUPERUSER].contains(&role.oid) {
                    bail!(FeatureNotSupported, "the session user and the first superuser cannot be renamed");
                }
                check_role_name(to)?;
                Arc::make_mut(role).name = to.clone();
            }
            _ => bail!(SyntaxError, "a {} can only be renamed or given another owner", kind.word()),
        }
        self.editor.put(object).await
    }

    /// As in PostgreSQL, `public` belongs to whoever owns its database, until it is given to another.
    async fn hand_over_public_schema(&mut self, database: &Database, owner: Oid) -> Result<()> {
        let mut other = self.editor.in_database(database.oid).await?;
        let editor = if database.oid == self.catalog().database().oid { &mut self.editor } else { &mut other };
        let public = editor.catalog().object(oids::PUBLIC_SCHEMA);
        let Some(mut public) = public.filter(|public| public.owner() == Some(database.owner)) else { return Ok(()) };
        public.set_owner(owner);
        editor.describe(public).await
    }

    /// A value is tried on this connection's settings, so that none is stored that would keep a client out.
    pub fn change_setting(&self, settings: &mut InitialSettings, change: &SettingChange) -> Result<()> {
        match change {
            SettingChange::Set(name, items) => {
                let (name, session) = (name.to_ascii_lowercase(), &self.execution.session);
                if ["role", "session_authorization"].contains(&name.as_str()) || name.starts_with("bennu.") {
                    return Err(Error::unsupported(format_args!("storing the setting \"{name}\"")));
                }
                let value = Settings::join(&name, items)?;
                session.settings().with(&name, &value, &session.as_pg())?;
                settings.insert(name, value);
            }
            SettingChange::Reset(name) => drop(settings.remove(&name.to_ascii_lowercase())),
            SettingChange::ResetAll => settings.clear(),
        }
        Ok(())
    }
}

fn check_schema_name(name: &str) -> Result<()> {
    if name.starts_with("pg_") {
        let error = error!(ReservedName, "unacceptable schema name \"{name}\"");
        return Err(error.with_detail("The prefix \"pg_\" is reserved for system schemas."));
    }
    Ok(())
}
