//! What a write does with each row that its query gives. There is a file for each [`Operation`].
//!
//! Invariant: an operation decides from the newest version of a row, which it has locked, and leaves constraints,
//! indexes and foreign keys to the [`RowWriter`].

mod cells;
mod change;
mod conflict;
mod erasure;
mod insertion;
mod merge;
mod proposal;

use std::sync::Arc;

use bennu_pg::{Result, Session};
use futures::TryStreamExt;

pub use self::cells::CellPuts;
pub use self::change::Change;
pub use self::conflict::{Arbiter, Assignments, ConflictClause, Resolution};
pub use self::erasure::Erasing;
pub use self::insertion::{Insertion, WhenPresent};
pub use self::merge::{Arm, Effect, Merge};
pub use self::proposal::Proposal;
use super::batch::{Formula, Rows};
use super::foreign_key::Duties;
use super::rules::Rules;
use super::writer::{Outcome, RowWriter};
use crate::execute::{Execution, Query};

/// One write to one table.
pub(super) struct Step {
    pub rules: Rules,
    pub source: Query,
    pub operation: Operation,
    pub returning: Option<Arc<Formula>>,
}

pub(super) enum Operation {
    Insert(Insertion),
    Change(Change),
    Merge(Box<Merge>),
    Erase(Erasing),
    PutCells(CellPuts),
}

impl Step {
    pub fn verb(&self) -> &'static str {
        match &self.operation {
            Operation::Insert(_) | Operation::PutCells(_) => "INSERT 0",
            Operation::Change(Change { assigned: Some(_), .. }) => "UPDATE",
            Operation::Change(_) | Operation::Erase(_) => "DELETE",
            Operation::Merge(_) => "MERGE",
        }
    }

    pub fn takes_scn(&self) -> bool {
        match &self.operation {
            Operation::Insert(insertion) => insertion.takes_scn(&self.rules),
            Operation::PutCells(puts) => puts.proposal.takes_scn(&self.rules),
            Operation::Change(_) | Operation::Merge(_) | Operation::Erase(_) => false,
        }
    }

    pub async fn run(&self, duties: &mut Duties, execution: &Execution) -> Result<Outcome> {
        let mut writer = RowWriter::new(&self.rules, duties, execution).returning(self.returning.as_deref());
        if matches!(self.operation, Operation::Change(_) | Operation::Erase(_)) {
            writer = writer.postponing_clashes();
        }
        let mut source = self.source.run(execution).await?;
        let mut held_back = None;
        while let Some(batch) = source.try_next().await? {
            execution.session.check_cancelled()?;
            let rows = Rows::of(batch);
            match &self.operation {
                _ if rows.is_empty() => {}
                Operation::Insert(insertion) => insertion.write(&mut writer, rows).await?,
                Operation::Change(change) => change.write(&mut writer, rows).await?,
                Operation::Merge(merge) => Box::pin(merge.write(&mut writer, rows)).await?,
                Operation::PutCells(puts) => Box::pin(puts.write(&mut writer, rows)).await?,
                Operation::Erase(erasing) => {
                    if let Some(rows) = Rows::concat(held_back.take().into_iter().chain([rows]).collect())? {
                        held_back = Some(Box::pin(erasing.write_whole_rows(&mut writer, rows)).await?);
                    }
                }
            }
            writer.returned.compute(execution).await?;
        }
        if let (Operation::Erase(erasing), Some(rows)) = (&self.operation, held_back) {
            Box::pin(erasing.write(&mut writer, rows)).await?;
        }
        writer.finish().await
    }
}
