//! Creating and dropping databases. One is dropped or renamed only while nobody is connected to it.

use std::time::Duration;

use bennu_pg::{Error, Result, bail, error};

use crate::catalog::{Database, Oid, oids};
use crate::ddl::change::CatalogChange;
use crate::syntax::ddl::{ObjectKind, RoleName, TableOption};

/// A client that has just said goodbye may not have gone yet. As PostgreSQL does, look again for five seconds.
const DEPARTURE_PAUSE: Duration = Duration::from_millis(20);
const DEPARTURE_LOOKS: usize = 250;

impl CatalogChange<'_> {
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

    pub(super) async fn await_departures(&self, database: Oid, name: &str, force: bool) -> Result<()> {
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

    /// As in PostgreSQL, `public` belongs to whoever owns its database, until it is given to another.
    pub(super) async fn hand_over_public_schema(&mut self, database: &Database, owner: Oid) -> Result<()> {
        let mut other = self.editor.in_database(database.oid).await?;
        let editor = if database.oid == self.catalog().database().oid { &mut self.editor } else { &mut other };
        let public = editor.catalog().object(oids::PUBLIC_SCHEMA);
        let Some(mut public) = public.filter(|public| public.owner() == Some(database.owner)) else { return Ok(()) };
        public.set_owner(owner);
        editor.describe(public).await
    }
}
