//! INSERT, UPSERT and COPY: proposed rows, and what becomes of those that meet a row already there.
//!
//! Proposals take effect in order. A batch is cut wherever a key repeats, and each run is written as a whole.

use bennu_pg::Result;
use bennu_store::RowLock;

use super::conflict::{Arbiter, Resolution, replace, runs_by};
use super::proposal::Proposal;
use crate::write::batch::Rows;
use crate::write::rules::{Rules, ViewCondition};
use crate::write::storage::{Cells, require_all_unchanged};
use crate::write::writer::RowWriter;

pub struct Insertion {
    pub proposal: Proposal,
    pub when_present: WhenPresent,
    /// The WHERE of a view that is upserted into, which every proposed row must meet.
    pub view: Option<ViewCondition>,
}

pub enum WhenPresent {
    Refuse,
    Overwrite,
    /// An ON CONFLICT on the key that only assigns columns their proposed values, and so need not read the row.
    Replace {
        assigned: Vec<usize>,
        on_creation: Vec<usize>,
    },
    Resolve(Resolution),
}

impl Insertion {
    /// Whether `bennu.current_scn` can stamp what this writes.
    pub fn takes_scn(&self, rules: &Rules) -> bool {
        matches!(self.when_present, WhenPresent::Refuse | WhenPresent::Overwrite) && self.proposal.takes_scn(rules)
    }

    pub async fn write(&self, writer: &mut RowWriter<'_>, supplied: Rows) -> Result<()> {
        let rows = self.proposal.complete(writer.rules, supplied, writer.execution)?;
        if let Some(view) = &self.view {
            view.check(writer.rules.table(), &rows, writer.execution)?;
        }
        self.write_complete(writer, rows).await
    }

    pub async fn write_complete(&self, writer: &mut RowWriter<'_>, rows: Rows) -> Result<()> {
        match &self.when_present {
            WhenPresent::Refuse => writer.insert(rows, self.proposal.new_cells()).await,
            WhenPresent::Overwrite => self.overwrite(writer, rows).await,
            WhenPresent::Replace { assigned, on_creation } => {
                replace(writer, rows, Cells { always: assigned, on_creation, dynamic: &[] }).await
            }
            WhenPresent::Resolve(resolution) => {
                Box::pin(resolution.write(writer, rows, self.proposal.new_cells())).await
            }
        }
    }

    async fn overwrite(&self, writer: &mut RowWriter<'_>, rows: Rows) -> Result<()> {
        writer.rules.check_key(&rows, writer.execution)?;
        let runs = if writer.inspects(&rows) { runs_by(writer, rows, &[Arbiter::Key])? } else { vec![rows] };
        for mut run in runs {
            let mut locked = writer.storage.lock(&mut run, RowLock::NoKeyUpdate, writer.execution).await?;
            require_all_unchanged(&locked, writer.execution)?;
            writer.upsert(&mut locked, None, &run, self.proposal.cells()).await?;
        }
        Ok(())
    }
}
