//! The writing side of COPY FROM: an INSERT or UPSERT whose rows are pushed to it.
//!
//! Foreign keys are judged when the data ends, so a child may come before its parent in the same table.

use bennu_pg::Result;

use super::batch::{Expressions, Rows};
use super::foreign_key::Duties;
use super::operation::Insertion;
use super::rules::Rules;
use super::statement::admit;
use super::writer::RowWriter;
use crate::execute::Execution;

pub struct Load {
    rules: Rules,
    insertion: Insertion,
    /// COPY's WHERE, over the completed row.
    condition: Expressions,
    execution: Execution,
    duties: Duties,
    count: u64,
}

impl Load {
    pub(super) async fn start(
        rules: Rules,
        insertion: Insertion,
        condition: Expressions,
        execution: &Execution,
    ) -> Result<Self> {
        admit(&rules, insertion.takes_scn(&rules), execution).await?;
        Ok(Self { rules, insertion, condition, execution: execution.clone(), duties: Duties::default(), count: 0 })
    }

    pub async fn write(&mut self, supplied: Rows) -> Result<()> {
        let rows = self.insertion.proposal.complete(&self.rules, supplied, &self.execution)?;
        let rows = self.condition.filter(&rows, &self.execution)?;
        if !rows.is_empty() {
            let mut writer = RowWriter::new(&self.rules, &mut self.duties, &self.execution);
            self.insertion.write_complete(&mut writer, rows).await?;
            self.count += writer.finish().await?.count;
        }
        Ok(())
    }

    /// Gives the number of rows written.
    pub async fn finish(self) -> Result<u64> {
        self.duties.discharge(&self.execution).await?;
        Ok(self.count)
    }
}
