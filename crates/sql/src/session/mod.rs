//! A session: what a connection shows to the code that runs on its behalf, and to other connections.
//!
//! The binder, functions and DDL know the session, and never the [`Connection`](crate::Connection) that drives it.
//! Bound expressions hold their session, and may run on any thread, so all that changes is behind a lock.

mod activity;
mod advisory;
mod identity;
mod interrupt;
mod notice;
mod settings;

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bennu_pg::datetime::TimeZone;
use bennu_pg::{Error, Reg, Result, bail};
use parking_lot::Mutex;

pub use activity::{Activity, TransactionStatus};
pub use advisory::{AdvisoryLocks, Hold, Key};
pub use interrupt::Interrupt;
pub use notice::{Notice, Severity};
pub use settings::{REPORTED, SERVER_VERSION, Scope, Scopes, Settings};

use crate::catalog::{Catalog, Oid, Role, SearchPath};
use crate::execute::Execution;
use crate::write::Deferred;
use crate::{Engine, system};

/// A statement can raise a notice for each row. Past this many unread ones, the rest are dropped.
const NOTICES_MAX: usize = 10_000;

pub struct Session {
    engine: Engine,
    process_id: i32,
    role: Arc<Role>,
    database: Oid,
    database_name: String,
    pub(crate) interrupt: Interrupt,
    pub(crate) scopes: Mutex<Scopes>,
    pub(crate) activity: Mutex<Activity>,
    pub(crate) notices: Mutex<Vec<Notice>>,
    pub(crate) deferred: Deferred,
    /// The newest statement's. It outlives the transaction, since clients may still be reading `regclass` values.
    catalog: Mutex<Arc<Catalog>>,
    /// The newest statement of the open transaction. It holds the session in turn, so it must be let go of.
    execution: Mutex<Option<Execution>>,
    states: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
    /// Set by reading the clock or raising a notice: a plan that did so while being bound is good for one run only.
    pub(crate) did_unrepeatable: AtomicBool,
}

impl Session {
    pub(crate) fn new(engine: Engine, process_id: i32, role: Arc<Role>, catalog: Arc<Catalog>) -> Self {
        let now = engine.store().now().0;
        let activity = Activity {
            connected: now,
            transaction_started: now,
            statement_started: now,
            statement: "".into(),
            idle: Some(TransactionStatus::Idle),
        };
        Self {
            engine,
            process_id,
            database: catalog.database().oid,
            database_name: catalog.database().name.clone(),
            interrupt: Interrupt::default(),
            scopes: Mutex::new(Scopes::starting_from(Settings::for_role(&role).into())),
            role,
            activity: Mutex::new(activity),
            notices: Mutex::default(),
            deferred: Deferred::default(),
            catalog: Mutex::new(catalog),
            execution: Mutex::default(),
            states: Mutex::default(),
            did_unrepeatable: AtomicBool::new(false),
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Stands where PostgreSQL has the process id of a backend.
    pub fn process_id(&self) -> i32 {
        self.process_id
    }

    /// The role that logged in, as it was then.
    pub(crate) fn role(&self) -> &Role {
        &self.role
    }

    pub fn user(&self) -> &str {
        &self.role.name
    }

    pub(crate) fn database(&self) -> Oid {
        self.database
    }

    pub fn database_name(&self) -> &str {
        &self.database_name
    }

    pub fn activity(&self) -> Activity {
        self.activity.lock().clone()
    }

    /// Ends the connection, from another.
    pub(crate) fn terminate(&self) {
        self.interrupt.terminate();
    }

    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.scopes.lock().in_force.clone()
    }

    pub(crate) fn search_path(&self) -> SearchPath {
        let resolve = |name: &String| if name == "$user" { self.current_user() } else { name.clone() };
        SearchPath { schemas: self.settings().search_path.iter().map(resolve).collect(), backend: self.process_id }
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().clone()
    }

    /// The running statement, for functions that read or change the database.
    pub(crate) fn execution(&self) -> Result<Execution> {
        self.execution.lock().clone().ok_or_else(|| Error::internal("no statement is running"))
    }

    /// State that another module keeps for each connection, such as the values of `currval`.
    pub(crate) fn state<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let state = self.states.lock().entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default())).clone();
        state.downcast().expect("each state is kept under its own type")
    }

    pub(crate) fn notice(&self, severity: Severity, report: Error) {
        self.did_unrepeatable.store(true, Ordering::Relaxed);
        let wanted = self.settings().least_severity.is_some_and(|least| severity >= least);
        let mut notices = self.notices.lock();
        if wanted && notices.len() < NOTICES_MAX {
            notices.push(Notice { severity, report });
        }
    }

    /// Refuses the named action in a read-only transaction.
    pub(crate) fn require_writable(&self, action: &str) -> Result<()> {
        let settings = self.settings();
        if settings.as_of.is_some() {
            bail!(ReadOnlySqlTransaction, "cannot execute {action} while bennu.as_of is set");
        }
        if settings.read_only {
            bail!(ReadOnlySqlTransaction, "cannot execute {action} in a read-only transaction");
        }
        Ok(())
    }

    /// This session as PostgreSQL's types and functions know it.
    pub(crate) fn as_pg(self: &Arc<Self>) -> Arc<dyn bennu_pg::Session> {
        self.clone()
    }

    pub(crate) fn set_execution(&self, execution: Option<Execution>) {
        if let Some(execution) = &execution {
            *self.catalog.lock() = execution.catalog.clone();
        }
        // Dropping the old one can end a transaction, which is no work to do under a lock.
        let _previous = std::mem::replace(&mut *self.execution.lock(), execution);
    }

    /// For a statement that needs the catalog as it is now, and must take no snapshot.
    pub(crate) async fn refresh_catalog(&self, transaction: &bennu_store::Transaction) -> Result<()> {
        let catalog = self.engine.catalogs().at(&transaction.latest_view(), self.database).await?;
        *self.catalog.lock() = catalog;
        Ok(())
    }

    /// Whether the open transaction has taken a snapshot.
    pub(crate) fn has_executed(&self) -> bool {
        self.execution.lock().is_some()
    }

    pub(crate) fn forget_state<T: Any>(&self) {
        self.states.lock().remove(&TypeId::of::<T>());
    }

    /// With no `value`, resets the setting.
    pub(crate) fn set(self: &Arc<Self>, name: &str, value: Option<&str>, scope: Scope) -> Result<()> {
        self.change_settings(|scopes, session| scopes.set(name, value, scope, session))
    }

    /// Changes the settings wholly or not at all. `change` runs outside the lock, as reading a time asks for the zone.
    pub(crate) fn change_settings(
        self: &Arc<Self>,
        change: impl FnOnce(&mut Scopes, &Arc<dyn bennu_pg::Session>) -> Result<()>,
    ) -> Result<()> {
        let mut scopes = self.scopes.lock().clone();
        let before = scopes.in_force.clone();
        change(&mut scopes, &self.as_pg())?;
        self.check_identity(&before, &scopes.in_force)?;
        if self.has_executed() {
            if scopes.in_force.isolation != before.isolation {
                bail!(ActiveSqlTransaction, "SET TRANSACTION ISOLATION LEVEL must be called before any query");
            }
            if before.read_only && !scopes.in_force.read_only {
                bail!(ActiveSqlTransaction, "transaction read-write mode must be set before any query");
            }
        }
        *self.scopes.lock() = scopes;
        Ok(())
    }

    fn unrepeatable(&self, time: i64) -> i64 {
        self.did_unrepeatable.store(true, Ordering::Relaxed);
        time
    }
}

impl bennu_pg::Session for Session {
    fn time_zone(&self) -> TimeZone {
        self.scopes.lock().in_force.time_zone.clone()
    }

    fn transaction_time(&self) -> i64 {
        self.unrepeatable(self.activity.lock().transaction_started)
    }

    fn statement_time(&self) -> i64 {
        self.unrepeatable(self.activity.lock().statement_started)
    }

    fn clock_time(&self) -> i64 {
        self.unrepeatable(self.engine.store().now().0)
    }

    fn extra_float_digits(&self) -> i32 {
        self.scopes.lock().in_force.extra_float_digits
    }

    fn object_name(&self, kind: Reg, oid: u32) -> Option<String> {
        system::object_name(&self.catalog(), &self.search_path(), kind, oid)
    }

    fn object_oid(&self, kind: Reg, name: &str) -> Result<u32> {
        system::object_oid(&self.catalog(), &self.search_path(), kind, name)
    }

    fn random(&self) -> Arc<bennu_pg::Random> {
        self.state()
    }

    fn check_cancelled(&self) -> Result<()> {
        self.interrupt.check()
    }
}
