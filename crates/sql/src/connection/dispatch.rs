//! Running one statement: the checks that all pass, and the way to the module that does the work.

use std::pin::pin;
use std::sync::Arc;

use bennu_pg::{Result, SqlState, bail};
use bennu_store::Isolation;
use datafusion::common::ScalarValue;
use futures::{StreamExt, TryStreamExt, stream};

use super::outcome::{Batches, Outflow, next_with_rows};
use super::prepared::Plan;
use super::{Connection, CopyIn, CopyOut, Outcome, Prepared, Rows, Tag};
use crate::execute::{Execution, Query};
use crate::session::TransactionStatus;
use crate::syntax::control::Control;
use crate::syntax::setting::Setting;
use crate::syntax::{Plannable, Statement};
use crate::{copy, ddl};

/// Each retry follows another connection's committed DDL, so only a storm of DDL on one table gets this far.
const RETRIES_MAX: usize = 100;

impl Connection {
    pub(super) fn start_statement(&mut self, text: &Arc<str>) {
        self.session.interrupt.rearm(self.session.settings().statement_timeout);
        let now = self.session.engine().store().now().0;
        let mut activity = self.session.activity.lock();
        (activity.statement, activity.statement_started, activity.idle) = (text.clone(), now, None);
    }

    pub(super) fn refuse_if_failed(&self, statement: Option<&Statement>) -> Result<()> {
        let may_run = matches!(
            statement,
            None | Some(Statement::Control(Control::Commit { .. } | Control::Rollback { .. } | Control::RollbackTo(_)))
        );
        if self.status() == TransactionStatus::Failed && !may_run {
            bail!(
                InFailedSqlTransaction,
                "current transaction is aborted, commands ignored until end of transaction block"
            );
        }
        Ok(())
    }

    /// Takes the statement's snapshot, and the catalog as of it.
    pub(super) async fn begin_execution(&mut self, parameters: Arc<[ScalarValue]>) -> Result<Execution> {
        let transaction = self.transaction().store.clone();
        transaction.set_isolation(self.session.settings().isolation);
        Execution::begin(&self.session, &transaction, parameters).await
    }

    pub(super) async fn dispatch(&mut self, prepared: &Prepared, parameters: Vec<ScalarValue>) -> Result<Outcome> {
        let Some(statement) = prepared.statement.as_deref() else { return Ok(Outcome::Empty) };
        self.refuse_if_failed(Some(statement))?;
        self.transaction().statements += 1;
        let interrupt = self.interrupt();
        match statement {
            Statement::Control(control) => Ok(Outcome::Done(self.control(control).await?)),
            Statement::Plannable(plannable) => {
                interrupt.guard(pin!(self.run_plan(prepared, plannable, parameters))).await
            }
            _ => interrupt.guard(Box::pin(self.run_other(prepared, statement, parameters))).await,
        }
    }

    async fn run_other(
        &mut self,
        prepared: &Prepared,
        statement: &Statement,
        parameters: Vec<ScalarValue>,
    ) -> Result<Outcome> {
        let tag = match statement {
            Statement::Control(_) | Statement::Plannable(_) => unreachable!("dispatch runs these itself"),
            Statement::Copy(copy) => return self.run_copy(copy).await,
            Statement::Backup => return self.backup().await,
            Statement::Setting(setting) => {
                if matches!(setting, Setting::Set { name, .. } if name == "role") {
                    let transaction = self.transaction().store.clone();
                    self.session.refresh_catalog(&transaction).await?;
                }
                return self.run_setting(prepared, setting);
            }
            Statement::Cursor(command) => return self.run_cursor_command(command).await,
            Statement::Explain(explain) => return self.explain(prepared, explain, parameters).await,
            Statement::Execute(execute) => {
                let (prepared, arguments) = self.resolve_execute(execute).await?;
                return Box::pin(self.dispatch(&prepared, arguments)).await;
            }
            Statement::Ddl(ddl) => self.run_ddl(ddl).await?,
            Statement::Declare(declare) => self.declare(prepared, declare, parameters).await?,
            Statement::Prepare(prepare) => self.run_prepare(prepared, prepare).await?,
            Statement::Deallocate(name) => self.deallocate(name.as_deref())?,
            Statement::Discard(what) => self.discard(*what).await?,
            Statement::Upkeep(upkeep) => self.upkeep(upkeep).await?,
            Statement::SetConstraints(statement) => self.set_constraints(statement).await?,
            Statement::Unlisten => Tag::Command("UNLISTEN"),
        };
        Ok(Outcome::Done(tag))
    }

    async fn run_plan(
        &mut self,
        prepared: &Prepared,
        plannable: &Plannable,
        parameters: Vec<ScalarValue>,
    ) -> Result<Outcome> {
        let parameters: Arc<[ScalarValue]> = parameters.into();
        let mut attempts = Attempts::default();
        loop {
            let execution = self.begin_execution(parameters.clone()).await?;
            let bound = prepared.bound(plannable, &execution)?;
            execution.authorize(&bound.accesses).await?;
            let work = pin!(run_bound(&bound.plan, &execution));
            if matches!(bound.plan, Plan::Query { locks_rows: false, .. }) {
                return work.await;
            }
            if let Some(outcome) = attempts.attempt(&execution, work).await? {
                return Ok(outcome);
            }
        }
    }

    async fn run_ddl(&mut self, statement: &crate::syntax::ddl::Ddl) -> Result<Tag> {
        if statement.writes() {
            self.session.require_writable(statement.tag())?;
        }
        if statement.needs_own_transaction() {
            self.require_own_transaction(statement.tag())?;
        }
        if statement.needs_block() {
            self.require_block(statement.tag())?;
        }
        let mut attempts = Attempts::default();
        loop {
            let execution = self.begin_execution(Arc::default()).await?;
            if let Some(tag) = attempts.attempt(&execution, ddl::run(statement, &execution)).await? {
                return Ok(tag);
            }
        }
    }

    async fn run_copy(&mut self, statement: &crate::syntax::copy::Statement) -> Result<Outcome> {
        if statement.writes() {
            self.session.require_writable("COPY")?;
        }
        let mut attempts = Attempts::default();
        loop {
            let (execution, interrupt) = (self.begin_execution(Arc::default()).await?, self.interrupt());
            match attempts.attempt(&execution, copy::start(statement, &execution)).await? {
                Some(copy::Copy::In(loader)) => {
                    return Ok(Outcome::CopyIn(CopyIn { loader, interrupt }));
                }
                Some(copy::Copy::Out(unloader)) => {
                    return Ok(Outcome::CopyOut(CopyOut { outflow: Outflow::Rows(unloader.into()), interrupt }));
                }
                None => {}
            }
        }
    }
}

/// READ COMMITTED never gives 40001. There it can only mean that DDL committed while the statement waited for a table,
/// and then the statement is undone, to be bound and run again.
#[derive(Default)]
struct Attempts(usize);

impl Attempts {
    /// `None` asks for another attempt.
    async fn attempt<T>(&mut self, execution: &Execution, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        let transaction = &execution.transaction;
        if transaction.isolation() != Isolation::ReadCommitted || self.0 == RETRIES_MAX {
            return work.await.map(Some);
        }
        self.0 += 1;
        let before = transaction.savepoint();
        let result = match work.await {
            Err(error) if error.state == SqlState::SerializationFailure => {
                transaction.rollback_to(before);
                Ok(None)
            }
            other => other.map(Some),
        };
        transaction.release(before);
        result
    }
}

impl Plan {
    /// Refuses a plan that writes or locks rows, in a transaction that may not.
    pub(super) fn check_access(&self, execution: &Execution) -> Result<()> {
        match self {
            Self::Query { locks_rows: false, .. } => Ok(()),
            Self::Query { .. } => execution.session.require_writable("SELECT FOR UPDATE"),
            Self::Write(write) => execution.session.require_writable(write.verb().trim_end_matches(" 0")),
        }
    }
}

async fn run_bound(plan: &Plan, execution: &Execution) -> Result<Outcome> {
    plan.check_access(execution)?;
    let session = &execution.session;
    match plan {
        Plan::Query { query, columns, .. } => {
            // A query runs, and fails or takes its locks, when it is executed, whether or not its rows are read.
            let mut batches = batches(query, execution).await?;
            let batches = match next_with_rows(&mut batches).await? {
                Some(first) => stream::iter([Ok(first)]).chain(batches).left_stream(),
                None => stream::empty().right_stream(),
            };
            Ok(Outcome::Rows(Rows::new(columns.clone(), batches, Tag::Counted("SELECT", 0), session)))
        }
        Plan::Write(write) => {
            let written = Box::pin(write.run(execution)).await?;
            let tag = Tag::Counted(write.verb(), written.rows);
            Ok(match write.columns() {
                Some(columns) => {
                    Outcome::Rows(Rows::new(columns.clone(), stream::iter(written.returned).map(Ok), tag, session))
                }
                None => Outcome::Done(tag),
            })
        }
    }
}

pub(super) async fn batches(query: &Query, execution: &Execution) -> Result<Batches> {
    Ok(query.run(execution).await?.err_into().boxed())
}
