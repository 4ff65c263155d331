//! The statements that act on the connection itself: settings, cursors, named statements, EXPLAIN and upkeep.

use std::sync::Arc;

use bennu_pg::{CastContext, Error, Result, bail, error};
use datafusion::common::{DFSchema, ScalarValue};
use futures::TryStreamExt;

use super::dispatch::batches;
use super::outcome::{CopyOut, Outflow};
use super::prepared::{Plan, Preparer};
use super::settings::Scope;
use super::transaction::outside_block;
use super::{Connection, Outcome, Prepared, Rows, Settings, Tag};
use crate::bind::{self, Clause, type_of};
use crate::catalog::{Relation, Table};
use crate::ddl;
use crate::error::IntoSql;
use crate::execute::{Compiled, explain};
use crate::syntax::cursor::{CursorCommand, Declare};
use crate::syntax::setting::Setting;
use crate::syntax::utility::{Discard, Execute, Explain, Explained, Prepare, Upkeep};

impl Connection {
    pub(super) fn run_setting(&mut self, prepared: &Prepared, setting: &Setting) -> Result<Outcome> {
        let settings = self.session.settings();
        let tag = match setting {
            Setting::Show(name) => return self.text_rows(prepared, vec![vec![settings.get(name)?.to_owned()]], "SHOW"),
            Setting::ShowAll => {
                let rows = settings.all().map(|(it, value)| (it.name.into(), value.into(), it.description.into()));
                let (names, values, descriptions): (Vec<String>, Vec<String>, Vec<String>) = rows.collect();
                return self.text_rows(prepared, vec![names, values, descriptions], "SHOW");
            }
            Setting::Set { name, value, local } => {
                if *local && !self.is_in_block() {
                    self.warn(outside_block("SET LOCAL"));
                }
                let value = value.as_ref().map(|items| Settings::join(name, items)).transpose()?;
                self.session.set(
                    name,
                    value.as_deref(),
                    if *local { Scope::Transaction } else { Scope::Connection },
                )?;
                "SET"
            }
            Setting::SetTransaction(modes) => {
                if !self.is_in_block() {
                    self.warn(outside_block("SET TRANSACTION"));
                }
                self.set_modes(modes)?;
                "SET"
            }
            Setting::SetTransactionDefaults(modes) => {
                for mode in modes {
                    self.session.set(&format!("default_{}", mode.setting), Some(mode.value), Scope::Connection)?;
                }
                "SET"
            }
            Setting::Reset(name) => {
                self.session.set(name, None, Scope::Connection)?;
                "RESET"
            }
            Setting::ResetAll => {
                self.session.change_settings(|scopes, session| scopes.reset_all(session))?;
                "RESET"
            }
        };
        Ok(Outcome::Done(Tag::Command(tag)))
    }

    fn text_rows(&self, prepared: &Prepared, values: Vec<Vec<String>>, tag: &'static str) -> Result<Outcome> {
        let columns = prepared.columns().cloned().unwrap_or_default();
        Ok(Outcome::Rows(Rows::of_text(columns, values, tag, &self.session)?))
    }

    pub(super) async fn declare(
        &mut self,
        prepared: &Prepared,
        declare: &Declare,
        parameters: Vec<ScalarValue>,
    ) -> Result<Tag> {
        if !declare.hold {
            self.require_block("DECLARE CURSOR")?;
        }
        let execution = self.begin_execution(parameters.into()).await?;
        let bound = prepared.bound(&declare.query, &execution)?;
        execution.authorize(&bound.accesses).await?;
        bound.plan.check_access(&execution)?;
        let Plan::Query { query, columns, .. } = &bound.plan else {
            bail!(InvalidCursorDefinition, "a cursor cannot write")
        };
        self.cursors.declare(
            declare,
            columns.clone(),
            batches(query, &execution).await?,
            execution.reserve_memory("cursor"),
            prepared.footprint(),
        )?;
        Ok(Tag::Command("DECLARE CURSOR"))
    }

    pub(super) async fn run_cursor_command(&mut self, command: &CursorCommand) -> Result<Outcome> {
        Ok(match command {
            CursorCommand::Fetch { name, step } => {
                let cursor = self.cursors.get(name)?;
                let (columns, tag) = (cursor.columns.clone(), Tag::Counted("FETCH", 0));
                Outcome::Rows(Rows::new(columns, cursor.fetch(*step).await?, tag, &self.session))
            }
            CursorCommand::Move { name, step } => {
                let passed = self.cursors.get(name)?.fetch(*step).await?;
                let rows = passed.try_fold(0, |rows, batch| async move { Ok(rows + batch.num_rows() as u64) }).await?;
                Outcome::Done(Tag::Counted("MOVE", rows))
            }
            CursorCommand::Close(name) => {
                self.cursors.close(name)?;
                Outcome::Done(Tag::Command("CLOSE CURSOR"))
            }
            CursorCommand::CloseAll => {
                self.cursors.close_declared_after(0);
                Outcome::Done(Tag::Command("CLOSE CURSOR ALL"))
            }
        })
    }

    pub(super) async fn run_prepare(&mut self, whole: &Prepared, prepare: &Prepare) -> Result<Tag> {
        let types = prepare.parameter_types.iter().map(|name| Ok(type_of(name)?.plain()));
        let types = types.collect::<Result<Vec<_>>>()?;
        let (text, footprint) = (whole.text.clone(), whole.footprint());
        let prepared =
            self.prepare_tree(text, footprint, Some(prepare.statement.clone()), &types, Preparer::Client).await?;
        self.remember(&prepare.name, prepared)?;
        Ok(Tag::Command("PREPARE"))
    }

    /// The statement that an EXECUTE names, and the values of its arguments.
    pub(super) async fn resolve_execute(&mut self, execute: &Execute) -> Result<(Arc<Prepared>, Vec<ScalarValue>)> {
        let prepared = self.recall(&execute.name)?;
        let (wanted, given) = (prepared.parameter_types().len(), execute.arguments.len());
        if wanted != given {
            let refusal = error!(SyntaxError, "wrong number of parameters for prepared statement \"{}\"", execute.name);
            return Err(refusal.with_detail(format!("Expected {wanted} parameters but got {given}.")));
        }
        let execution = self.begin_execution(Arc::default()).await?;
        let mut binder = execution.binder();
        let values = execute.arguments.iter().zip(prepared.parameter_types()).map(|(argument, ty)| {
            let value = binder.expression(argument, &bind::Scope::empty(), Clause::Argument)?;
            let value = binder.typing.cast(value, ty, CastContext::Assignment)?;
            Compiled::new(value.expr, &DFSchema::empty())?.value(&execution)
        });
        let values = values.collect::<Result<_>>()?;
        Ok((prepared, values))
    }

    pub(super) fn deallocate(&mut self, name: Option<&str>) -> Result<Tag> {
        let Some(name) = name else {
            self.statements.named.retain(|name, _| name.is_empty());
            return Ok(Tag::Command("DEALLOCATE ALL"));
        };
        self.recall(name)?;
        self.forget(name);
        Ok(Tag::Command("DEALLOCATE"))
    }

    pub(super) async fn explain(
        &mut self,
        whole: &Prepared,
        explain: &Explain,
        parameters: Vec<ScalarValue>,
    ) -> Result<Outcome> {
        let (named, parameters) = match &explain.subject {
            Explained::Statement(_) => (None, parameters),
            Explained::Prepared(execute) => {
                self.resolve_execute(execute).await.map(|(named, values)| (Some(named), values))?
            }
        };
        let prepared = named.as_deref().unwrap_or(whole);
        let plannable = prepared.statement.as_ref().and_then(|statement| statement.plannable());
        let plannable = plannable.ok_or_else(|| Error::unsupported("EXPLAIN of a statement that has no plan"))?;
        let execution = self.begin_execution(parameters.into()).await?;
        let bound = prepared.bound(plannable, &execution)?;
        execution.authorize(&bound.accesses).await?;
        if explain.analyze {
            bound.plan.check_access(&execution)?;
        }
        let lines = match &bound.plan {
            Plan::Query { query, .. } => explain::query(query, explain, &execution).await?,
            Plan::Write(write) => explain::write(write, explain, &execution).await?,
        };
        self.text_rows(whole, vec![lines], "EXPLAIN")
    }

    pub(super) async fn discard(&mut self, what: Discard) -> Result<Tag> {
        if what == Discard::All {
            self.require_own_transaction("DISCARD ALL")?;
            self.cursors.close_declared_after(0);
            self.deallocate(None)?;
            self.session.change_settings(|scopes, session| scopes.reset_all(session))?;
            self.session.engine().advisory_locks().release_all(self.session.process_id(), Scope::Connection);
        }
        if matches!(what, Discard::All | Discard::Plans) {
            self.statements.recent.clear();
        }
        if matches!(what, Discard::All | Discard::Sequences) {
            self.session.forget_state::<ddl::CurrentValues>();
        }
        if matches!(what, Discard::All | Discard::Temporary) {
            self.drop_temporary_tables().await?;
        }
        Ok(Tag::Command(match what {
            Discard::All => "DISCARD ALL",
            Discard::Plans => "DISCARD PLANS",
            Discard::Sequences => "DISCARD SEQUENCES",
            Discard::Temporary => "DISCARD TEMP",
        }))
    }

    pub(super) async fn drop_temporary_tables(&mut self) -> Result<()> {
        ddl::drop_temporary(&self.begin_execution(Arc::default()).await?).await
    }

    pub(super) async fn backup(&mut self) -> Result<Outcome> {
        self.require_own_transaction("BACKUP")?;
        let engine = self.session.engine();
        if !engine.newest_catalog(self.session.database()).await?.is_superuser(self.session.current_role()) {
            bail!(InsufficientPrivilege, "must be a superuser to make a backup");
        }
        if self.session.tenant().is_some() {
            bail!(InsufficientPrivilege, "a tenant cannot make a backup, which holds the rows of others");
        }
        let outflow = Outflow::Backup(engine.store().backup().await.sql()?.into());
        Ok(Outcome::CopyOut(CopyOut { outflow, interrupt: self.interrupt() }))
    }

    pub(super) async fn upkeep(&mut self, upkeep: &Upkeep) -> Result<Tag> {
        let store = self.session.engine().store().clone();
        let catalog = self.session.engine().newest_catalog(self.session.database()).await?;
        let role = self.session.current_role();
        let tag = match upkeep {
            Upkeep::Checkpoint if !catalog.is_superuser(role) => {
                bail!(InsufficientPrivilege, "must be superuser to do CHECKPOINT")
            }
            Upkeep::Checkpoint => {
                store.checkpoint().await.sql()?;
                "CHECKPOINT"
            }
            Upkeep::Vacuum(names) => {
                self.require_own_transaction("VACUUM")?;
                let mut tables = self.tables_named(names).await?;
                match names.is_empty() {
                    true if catalog.is_superuser(role) => store.vacuum(None).await.sql()?,
                    true => tables.extend(catalog.tables().cloned()),
                    false => {}
                }
                for table in tables {
                    if !catalog.acts_as(role, table.header.owner) && !catalog.acts_as(role, catalog.database().owner) {
                        let name = table.name();
                        self.warn(error!(
                            Warning,
                            "skipping \"{name}\" --- only table or database owner can vacuum it"
                        ));
                        continue;
                    }
                    for storage in table.indexes.iter().map(|index| index.storage).chain([table.storage]) {
                        store.vacuum(Some(storage)).await.sql()?;
                    }
                }
                "VACUUM"
            }
            // Statistics come from the blocks' own summaries, and so are never stale.
            Upkeep::Analyze(names) => {
                self.tables_named(names).await?;
                "ANALYZE"
            }
        };
        Ok(Tag::Command(tag))
    }

    /// Takes no snapshot, which would keep VACUUM from dropping what it could.
    async fn tables_named(&mut self, names: &[crate::catalog::QualifiedName]) -> Result<Vec<Arc<Table>>> {
        let catalog = if self.is_in_block() {
            self.begin_execution(Arc::default()).await?.catalog.clone()
        } else {
            self.session.engine().newest_catalog(self.session.database()).await?
        };
        let mut tables = Vec::new();
        for name in names {
            match catalog.resolve(&self.session.search_path(), name)? {
                Relation::Table(table) => tables.push(table),
                _ => self.warn(error!(Warning, "skipping \"{name}\", which stores no rows")),
            }
        }
        Ok(tables)
    }
}
