//! A connection's transaction: implicit or a block, its savepoints, and the failed state.
//!
//! ```text
//!           any statement            BEGIN            an error
//!   none  ---------------> implicit -------> block ------------> failed
//!     ^   sync, an error      |                |  <------------    |
//!     +-----------------------+                |   ROLLBACK TO     |
//!     +------------- COMMIT, ROLLBACK ---------+-------------------+
//! ```
//!
//! Invariant: an error frees at once the locks and writes that no ROLLBACK TO can get back to.

use std::pin::pin;
use std::sync::Arc;

use bennu_pg::{Error, Result, bail, error};
use bennu_store::Transaction;

use super::{Connection, Tag};
use crate::ddl;
use crate::error::IntoSql;
use crate::session::{Scope, Scopes, Severity, TransactionStatus};
use crate::syntax::control::{Control, Mode};
use crate::syntax::write::SetConstraints;
use crate::write::ConstraintModes;

pub(super) struct OpenTransaction {
    pub store: Transaction,
    status: TransactionStatus,
    settings_before: Scopes,
    savepoints: Vec<Savepoint>,
    /// How many have begun to run.
    pub statements: u64,
}

struct Savepoint {
    name: String,
    store: bennu_store::Savepoint,
    settings: Scopes,
    constraints: ConstraintModes,
    /// Cursors declared since have greater numbers.
    cursors_declared: u64,
}

impl Connection {
    pub fn status(&self) -> TransactionStatus {
        self.open.as_ref().map_or(TransactionStatus::Idle, |open| open.status)
    }

    /// Changes whenever a transaction ends.
    pub fn transaction_number(&self) -> u64 {
        self.transactions_ended
    }

    /// Commits the implicit transaction, if one is open.
    pub async fn sync(&mut self) -> Result<()> {
        let result = if self.status() == TransactionStatus::Idle { self.commit().await } else { Ok(()) };
        self.in_batch = false;
        self.shelve_unnamed();
        self.session.activity.lock().go_idle(self.status());
        result
    }

    /// Fails the transaction. The connection's own methods do so on any error; callers do for errors of theirs.
    pub fn fail(&mut self) {
        let Some(open) = &mut self.open else { return };
        if open.status == TransactionStatus::Idle {
            return self.roll_back();
        }
        open.status = TransactionStatus::Failed;
        match open.savepoints.last() {
            Some(savepoint) => open.store.rollback_to(savepoint.store),
            None => open.store.rollback(),
        }
    }

    /// Ends the transaction, if one is open, and undoes all of it.
    pub fn roll_back(&mut self) {
        let Some(open) = self.open.take() else { return };
        open.store.rollback();
        *self.session.scopes.lock() = open.settings_before;
        self.cursors.roll_back();
        self.end_transaction();
    }

    /// The open transaction, or a new implicit one.
    pub(super) fn transaction(&mut self) -> &mut OpenTransaction {
        self.open.get_or_insert_with(|| {
            let store = self.session.engine().store();
            let settings_before = self.session.scopes.lock().clone();
            let mut activity = self.session.activity.lock();
            activity.transaction_started = activity.statement_started;
            OpenTransaction {
                store: store.begin(settings_before.in_force.isolation),
                status: TransactionStatus::Idle,
                settings_before,
                savepoints: Vec::new(),
                statements: 0,
            }
        })
    }

    /// Refuses a statement that cannot be undone, where it would seem to be part of a transaction.
    pub(super) fn require_own_transaction(&mut self, statement: &str) -> Result<()> {
        if self.is_in_block() || self.transaction().statements > 1 {
            bail!(ActiveSqlTransaction, "{statement} cannot run inside a transaction block");
        }
        Ok(())
    }

    pub(super) fn require_block(&self, statement: &str) -> Result<()> {
        if self.is_in_block() { Ok(()) } else { Err(outside_block(statement)) }
    }

    fn require_begin(&self, statement: &str) -> Result<()> {
        if self.status() == TransactionStatus::Idle { Err(outside_block(statement)) } else { Ok(()) }
    }

    /// A simple query of several statements is a block of its own.
    pub(super) fn is_in_block(&self) -> bool {
        self.in_batch || self.status() != TransactionStatus::Idle
    }

    pub(super) async fn control(&mut self, control: &Control) -> Result<Tag> {
        let tag = match control {
            Control::Begin { modes, tag } => {
                if self.status() == TransactionStatus::InBlock {
                    self.warn(error!(ActiveSqlTransaction, "there is already a transaction in progress"));
                }
                self.set_modes(modes)?;
                self.begin_block();
                tag
            }
            Control::Commit { chain } => self.end_block(self.status() != TransactionStatus::Failed, *chain).await?,
            Control::Rollback { chain } => self.end_block(false, *chain).await?,
            Control::Savepoint(name) => {
                self.require_begin("SAVEPOINT")?;
                let (settings, cursors_declared) = (self.session.scopes.lock().clone(), self.cursors.declared());
                let constraints = self.session.deferred.modes.lock().clone();
                let open = self.transaction();
                let store = open.store.savepoint();
                open.savepoints.push(Savepoint { name: name.clone(), store, settings, constraints, cursors_declared });
                "SAVEPOINT"
            }
            Control::Release(name) => {
                self.require_begin("RELEASE SAVEPOINT")?;
                let open = self.transaction();
                let place = open.savepoint_place(name)?;
                open.store.release(open.savepoints[place].store);
                open.savepoints.truncate(place);
                "RELEASE"
            }
            Control::RollbackTo(name) => {
                self.require_begin("ROLLBACK TO SAVEPOINT")?;
                self.roll_back_to(name)?;
                "ROLLBACK"
            }
        };
        Ok(Tag::Command(tag))
    }

    pub(super) fn set_modes(&mut self, modes: &[Mode]) -> Result<()> {
        modes.iter().try_for_each(|mode| self.session.set(mode.setting, Some(mode.value), Scope::Transaction))
    }

    pub(super) async fn set_constraints(&mut self, statement: &SetConstraints) -> Result<Tag> {
        if !self.is_in_block() {
            self.warn(outside_block("SET CONSTRAINTS"));
        }
        let execution = self.begin_execution(Arc::default()).await?;
        self.session.deferred.set(statement, &execution).await?;
        Ok(Tag::Command("SET CONSTRAINTS"))
    }

    pub(super) fn warn(&self, report: Error) {
        self.session.notice(Severity::Warning, report);
    }

    fn begin_block(&mut self) {
        self.transaction().status = TransactionStatus::InBlock;
    }

    async fn end_block(&mut self, commit: bool, chain: bool) -> Result<&'static str> {
        let verb = if commit { "COMMIT" } else { "ROLLBACK" };
        if chain {
            self.require_begin(&format!("{verb} AND CHAIN"))?;
        } else if self.status() == TransactionStatus::Idle {
            self.warn(error!(NoActiveSqlTransaction, "there is no transaction in progress"));
        }
        let ended = self.session.settings();
        if commit {
            self.commit().await?;
        } else {
            self.roll_back();
        }
        if chain {
            self.begin_block();
            self.session.change_settings(|scopes, session| scopes.adopt_modes(&ended, session))?;
        }
        Ok(verb)
    }

    fn roll_back_to(&mut self, name: &str) -> Result<()> {
        let open = self.transaction();
        let place = open.savepoint_place(name)?;
        open.savepoints.truncate(place + 1);
        open.status = TransactionStatus::InBlock;
        let savepoint = &open.savepoints[place];
        open.store.rollback_to(savepoint.store);
        let (settings, cursors_declared) = (savepoint.settings.clone(), savepoint.cursors_declared);
        let constraints = savepoint.constraints.clone();
        *self.session.deferred.modes.lock() = constraints;
        *self.session.scopes.lock() = settings;
        self.cursors.close_declared_after(cursors_declared);
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let Some(transaction) = self.open.as_ref().map(|open| open.store.clone()) else { return Ok(()) };
        if let Err(error) = self.try_commit(&transaction).await {
            self.roll_back();
            return Err(error);
        }
        self.open = None;
        self.session.scopes.lock().commit();
        self.cursors.commit();
        self.end_transaction();
        Ok(())
    }

    async fn try_commit(&mut self, transaction: &Transaction) -> Result<()> {
        if !self.session.deferred.is_empty() {
            let execution = self.begin_execution(Arc::default()).await?;
            self.session.interrupt.guard(Box::pin(self.session.deferred.before_commit(&execution))).await?;
        }
        if self.cursors.any_to_hold() {
            self.session.interrupt.guard(pin!(self.cursors.hold())).await?;
        }
        if self.session.has_executed() && self.has_temporary_schema() {
            Box::pin(async { ddl::before_commit(&self.begin_execution(Arc::default()).await?).await }).await?;
        }
        transaction.commit(self.session.settings().durability).await.sql()
    }

    pub(super) fn has_temporary_schema(&self) -> bool {
        let process_id = Some(self.session.process_id());
        self.session.catalog().schemas().any(|schema| schema.temporary_for == process_id)
    }

    fn end_transaction(&mut self) {
        self.session.set_execution(None);
        self.session.deferred.clear();
        self.session.engine().advisory_locks().release_all(self.session.process_id(), Scope::Transaction);
        self.transactions_ended += 1;
    }
}

impl OpenTransaction {
    fn savepoint_place(&self, name: &str) -> Result<usize> {
        let place = self.savepoints.iter().rposition(|savepoint| savepoint.name == name);
        place.ok_or_else(|| error!(InvalidSavepointSpecification, "savepoint \"{name}\" does not exist"))
    }
}

pub(super) fn outside_block(statement: &str) -> Error {
    error!(NoActiveSqlTransaction, "{statement} can only be used in transaction blocks")
}
