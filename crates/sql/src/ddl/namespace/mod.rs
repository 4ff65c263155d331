//! Schemas and databases, and the ALTER that they share with roles: none of the three lies in a schema.

mod database;
mod schema;
mod temporary;

use std::sync::Arc;

use bennu_pg::{Error, Result, bail};

use self::schema::check_schema_name;
pub use self::temporary::{before_commit, drop_temporary};
use super::access::check_role_name;
use super::change::CatalogChange;
use crate::catalog::{Catalog, InitialSettings, Object, oids};
use crate::session::Settings;
use crate::syntax::ddl::{Alteration, ObjectKind, SettingChange};

impl CatalogChange<'_> {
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
