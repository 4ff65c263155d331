//! A connection, without its socket: it takes statements, and runs each in its [`Session`] and its transaction.
//!
//! It has the two ways to run SQL that the protocol has, and both end in [`Connection::sync`]:
//!
//! ```text
//! text with literals:    parse   -> run (each statement) -> sync
//! text with parameters:  prepare -> execute (many times) -> sync
//! ```
//!
//! Invariant: every statement runs inside a transaction, and every error fails that transaction.

mod cursor;
mod dispatch;
mod named;
mod outcome;
mod prepared;
mod transaction;
mod upkeep;
mod utility;

use std::sync::Arc;
use std::time::Duration;

use bennu_pg::{Result, bail};
use datafusion::catalog::TableProvider;

pub use outcome::{CopyIn, CopyOut, Outcome, Rows, Tag};
pub use prepared::{Parsed, Prepared};

use crate::Engine;
use crate::bind::OutputColumn;
use crate::catalog::{Access, Extent, Privilege};
use crate::scan::{EmbeddedRead, Source};
use crate::session::{Interrupt, Notice, REPORTED, Scope, Scopes, Session, Settings};

#[derive(Clone, Debug)]
pub struct Login {
    pub user: String,
    pub database: String,
    /// RESET returns to these.
    pub settings: Vec<(String, String)>,
}

impl Default for Login {
    /// The superuser and the database that every store starts with.
    fn default() -> Self {
        Self { user: "bennu".to_owned(), database: "bennu".to_owned(), settings: Vec::new() }
    }
}

/// Dropping it rolls back its transaction and frees its locks.
pub struct Connection {
    session: Arc<Session>,
    open: Option<transaction::OpenTransaction>,
    transactions_ended: u64,
    /// Whether a simple query of several statements is running.
    in_batch: bool,
    statements: prepared::Statements,
    cursors: cursor::Cursors,
    /// The settings as the client was last told of them.
    reported: Option<Arc<Settings>>,
}

impl Connection {
    pub(crate) fn new(session: Arc<Session>, settings: &[(String, String)]) -> Result<Self> {
        let connection = Self {
            session,
            open: None,
            transactions_ended: 0,
            in_batch: false,
            statements: prepared::Statements::default(),
            cursors: cursor::Cursors::default(),
            reported: None,
        };
        let is_tied = connection.session.role().tenant.is_some();
        for (name, value) in
            settings.iter().filter(|(name, _)| !(is_tied && name.eq_ignore_ascii_case("bennu.tenant_id")))
        {
            connection.session.set(name, Some(value), Scope::Connection)?;
        }
        connection.session.scopes.lock().commit();
        let initial = connection.session.settings();
        *connection.session.scopes.lock() = Scopes::starting_from(initial);
        Ok(connection)
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    pub fn engine(&self) -> &Engine {
        self.session.engine()
    }

    pub fn interrupt(&self) -> Interrupt {
        self.session.interrupt.clone()
    }

    pub fn cursor_columns(&self, name: &str) -> Option<Arc<[OutputColumn]>> {
        self.cursors.get(name).ok().map(|cursor| cursor.columns.clone())
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.session.notices.lock())
    }

    /// The settings that clients keep track of, where they changed since the last call. The first call gives them all.
    pub fn take_setting_changes(&mut self) -> Vec<(&'static str, String)> {
        let now = self.session.settings();
        let before = self.reported.replace(now.clone());
        if before.as_ref().is_some_and(|before| Arc::ptr_eq(before, &now)) {
            return Vec::new();
        }
        let changed =
            REPORTED.into_iter().filter(|name| before.as_ref().is_none_or(|it| it.get(name) != now.get(name)));
        changed.map(|name| (name, now.get(name).unwrap_or_default().to_owned())).collect()
    }

    /// How long the client may now stay silent.
    pub fn idle_timeout(&self) -> Option<Duration> {
        let settings = self.session.settings();
        if self.open.is_some() { settings.idle_in_transaction_timeout } else { settings.idle_timeout }
    }

    /// The schema and the name of each table of the database, but for temporary ones.
    pub async fn table_names(&mut self) -> Result<Vec<(String, String)>> {
        let catalog = self.session.engine().newest_catalog(self.session.database()).await?;
        let named = catalog.tables().filter_map(|table| {
            let schema = catalog.schema(table.header.schema).filter(|schema| schema.temporary_for.is_none())?;
            Some((schema.name.clone(), table.name().to_owned()))
        });
        Ok(named.collect())
    }

    /// A table for a DataFusion context that is not Bennu's own. `table` is read as a `regclass` is.
    pub async fn provider(&mut self, table: &str, read: EmbeddedRead) -> Result<Arc<dyn TableProvider>> {
        let engine = self.session.engine();
        let catalog = engine.newest_catalog(self.session.database()).await?;
        let table = catalog.resolve_text(&self.session.search_path(), table)?.into_table()?;
        let access = Access { relation: table.oid(), privilege: Privilege::Select, extent: Extent::Whole, view: None };
        catalog.authorize(self.session.current_role(), &[access], &catalog)?;
        if table.options.multi_tenant && self.session.tenant().is_some() {
            bail!(InsufficientPrivilege, "a tenant can read the multi-tenant table \"{}\" only by SQL", table.name());
        }
        Ok(Arc::new(Source::embedded(engine.store().clone(), table, read)))
    }

    /// Ends the connection, and drops its temporary tables. If it is only dropped, they stay until the next start.
    pub async fn close(mut self) {
        self.roll_back();
        if self.has_temporary_schema()
            && let Err(error) = async { self.drop_temporary_tables().await.and(self.sync().await) }.await
        {
            tracing::warn!(%error, "could not drop a connection's temporary tables");
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.roll_back();
        let engine = self.session.engine();
        engine.advisory_locks().release_all(self.session.process_id(), Scope::Connection);
        engine.forget_session(self.session.process_id());
    }
}
