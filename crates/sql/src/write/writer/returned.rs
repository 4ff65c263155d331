//! What a write returns. It is held until the statement has succeeded, so that a failure shows no rows.

use bennu_pg::Result;
use datafusion::execution::memory_pool::MemoryReservation;

use crate::execute::Execution;
use crate::write::batch::{Formula, Rows};

#[derive(Default)]
pub struct Returned<'a> {
    formula: Option<&'a Formula>,
    /// Rows written, for which RETURNING has not been computed yet.
    pending: Vec<Rows>,
    held: Vec<Rows>,
    /// Accounts for the rows held, once there is more than a batch of them.
    memory: Option<MemoryReservation>,
}

impl<'a> Returned<'a> {
    pub fn new(formula: Option<&'a Formula>) -> Self {
        Self { formula, ..Self::default() }
    }

    pub fn is_wanted(&self) -> bool {
        self.formula.is_some()
    }

    /// Takes rows as they were written or deleted.
    pub fn note(&mut self, mut rows: Rows) {
        if let Some(formula) = self.formula {
            rows.columns.truncate(formula.width());
            self.pending.push(rows);
        }
    }

    /// Computes RETURNING for the rows noted since the last call, in the order of the input.
    pub async fn compute(&mut self, execution: &Execution) -> Result<()> {
        let (Some(formula), Some(mut rows)) = (self.formula, Rows::concat(std::mem::take(&mut self.pending))?) else {
            return Ok(());
        };
        if !rows.numbers.is_sorted() {
            let mut order: Vec<usize> = (0..rows.len()).collect();
            order.sort_by_key(|&row| rows.numbers[row]);
            rows = rows.take(&order)?;
        }
        if !rows.is_empty() {
            let (rows, values) = formula.evaluate(&rows, execution).await?;
            self.hold(rows.with(values), execution)?;
        }
        Ok(())
    }

    /// Takes rows that are already as the statement returns them.
    pub fn hold(&mut self, rows: Rows, execution: &Execution) -> Result<()> {
        if !self.held.is_empty() {
            let memory = self.memory.get_or_insert_with(|| execution.reserve_memory("RETURNING"));
            memory.try_grow(rows.columns.iter().map(|column| column.get_array_memory_size()).sum())?;
        }
        self.held.push(rows);
        Ok(())
    }

    pub fn into_rows(self) -> Vec<Rows> {
        self.held
    }
}
