//! SET, SHOW, RESET, DISCARD and EXPLAIN.

use std::sync::Arc;

use bennu_pg::{Error, Result};
use datafusion::common::ScalarValue;

use super::prepared::Plan;
use super::transaction::outside_block;
use super::{Connection, Outcome, Prepared, Rows, Tag};
use crate::ddl;
use crate::execute::explain;
use crate::routines::CurrentValues;
use crate::session::{Scope, Settings};
use crate::syntax::setting::Setting;
use crate::syntax::utility::{Discard, Explain, Explained};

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
            self.session.forget_state::<CurrentValues>();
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
}
