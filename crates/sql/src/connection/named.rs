//! PREPARE, EXECUTE and DEALLOCATE: SQL's way to the named statements that the protocol also makes.

use std::sync::Arc;

use bennu_pg::{CastContext, Result, error};
use datafusion::common::{DFSchema, ScalarValue};

use super::prepared::Preparer;
use super::{Connection, Prepared, Tag};
use crate::bind::{Clause, Scope, type_of};
use crate::execute::Compiled;
use crate::syntax::utility::{Execute, Prepare};

impl Connection {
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
            let value = binder.expression(argument, &Scope::empty(), Clause::Argument)?;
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
}
