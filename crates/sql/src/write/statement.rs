//! A bound writing statement, and running it: the writes of its WITH clause in order, its own, then foreign keys.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, Schema};
use bennu_pg::{Result, error};
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;

use super::batch::Slot;
use super::foreign_key::Duties;
use super::operation::Step;
use super::rules::Rules;
use super::writer::Outcome;
use crate::bind::OutputColumn;
use crate::execute::{Execution, Query};

/// It holds no snapshot and no parameter values, so it can run any number of times.
pub struct BoundWrite {
    /// Each with the slot in which later queries read what it returned.
    pub(super) common: Vec<(Step, Arc<Slot>)>,
    pub(super) main: Main,
    pub(super) columns: Option<Arc<[OutputColumn]>>,
}

pub(super) enum Main {
    Write(Box<Step>),
    Query(Box<Query>),
}

pub struct Written {
    /// The count for the command tag.
    pub rows: u64,
    pub returned: Vec<RecordBatch>,
}

impl BoundWrite {
    /// `None` if the statement returns no rows.
    pub fn columns(&self) -> Option<&Arc<[OutputColumn]>> {
        self.columns.as_ref()
    }

    /// The command tag, up to its count.
    pub fn verb(&self) -> &'static str {
        match &self.main {
            Main::Query(_) => "SELECT",
            Main::Write(step) => step.verb(),
        }
    }

    /// For EXPLAIN: the query that feeds each part.
    pub fn plans(&self) -> impl Iterator<Item = &LogicalPlan> {
        let main = match &self.main {
            Main::Write(step) => &step.source,
            Main::Query(query) => query,
        };
        self.common.iter().map(|(step, _)| &step.source).chain([main]).map(Query::plan)
    }

    /// After an error the caller must roll back.
    pub async fn run(&self, execution: &Execution) -> Result<Written> {
        let main = if let Main::Write(step) = &self.main { Some(&**step) } else { None };
        for step in self.common.iter().map(|(step, _)| step).chain(main) {
            admit(&step.rules, step.takes_scn(), execution).await?;
        }
        let mut duties = Duties::new(!self.common.is_empty());
        let mut filled = Vec::new();
        for (step, slot) in &self.common {
            filled.push(slot.fill(Box::pin(step.run(&mut duties, execution)).await?.returned)?);
        }
        let written = match &self.main {
            Main::Write(step) => self.written(step.run(&mut duties, execution).await?)?,
            Main::Query(query) => {
                let returned: Vec<RecordBatch> = Box::pin(query.run(execution)).await?.try_collect().await?;
                Written { rows: returned.iter().map(|batch| batch.num_rows() as u64).sum(), returned }
            }
        };
        if !duties.is_empty() {
            Box::pin(duties.discharge(execution)).await?;
        }
        Ok(written)
    }

    fn written(&self, outcome: Outcome) -> Result<Written> {
        let Some(columns) = &self.columns else { return Ok(Written { rows: outcome.count, returned: Vec::new() }) };
        let fields = columns.iter().map(|column| Field::new(&column.name, column.ty.arrow_type(), true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let returned = outcome.returned.iter().map(|rows| rows.batch(&schema)).collect::<Result<_>>()?;
        Ok(Written { rows: outcome.count, returned })
    }
}

/// Takes the table's lock for a write that the connection's settings allow.
pub(super) async fn admit(rules: &Rules, takes_scn: bool, execution: &Execution) -> Result<()> {
    if !takes_scn {
        refuse_under_scn(execution)?;
    }
    rules.storage.lock_table(execution).await
}

/// For a write that `bennu.current_scn` cannot stamp.
pub fn refuse_under_scn(execution: &Execution) -> Result<()> {
    if execution.session.settings().current_scn.is_some() {
        return Err(error!(FeatureNotSupported, "this write is not supported while bennu.current_scn is set")
            .with_hint(
                "Only plain UPSERT, INSERT and COPY are, without _ts, and to a table with no ROW_TIMESTAMP column.",
            ));
    }
    Ok(())
}
