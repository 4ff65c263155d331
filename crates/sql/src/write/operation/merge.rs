//! MERGE: each source row takes the first of its WHEN clauses whose condition holds.
//!
//! A row that has a match locks it first. If another transaction has changed the match, the clauses see its newest
//! version, and if that no longer meets the join's condition, the row goes on as one without a match.

use arrow::array::{Array, BooleanArray};
use arrow::compute::kernels::zip::zip;
use bennu_pg::{Result, error};
use bennu_store::{LockedRows, RowLock};

use super::proposal::Proposal;
use crate::write::batch::{Formula, Keyed, Rows, distinct_runs};
use crate::write::storage::require_all_unchanged;
use crate::write::writer::RowWriter;

/// Its input and its formulas have the target's row, all NULL where there is no match, and then the source's columns.
pub struct Merge {
    /// The join's condition.
    pub recheck: Formula,
    pub matched: Vec<Arm>,
    pub unmatched: Vec<Arm>,
}

pub struct Arm {
    /// Its condition, and the values that it writes.
    pub formula: Formula,
    pub effect: Effect,
}

pub enum Effect {
    Nothing,
    Update(Vec<usize>),
    Delete,
    Insert(Box<Proposal>),
}

impl Merge {
    pub async fn write(&self, writer: &mut RowWriter<'_>, rows: Rows) -> Result<()> {
        let storage = writer.storage;
        let (matched, unmatched) = rows.partition(|row| rows.columns[storage.stamp_column()].is_valid(row))?;
        let mut unmatched = vec![unmatched];
        if !matched.is_empty() && !self.matched.is_empty() {
            let rowkeys = storage.rowkeys(&matched.pick(&storage.key))?;
            let keyed = Keyed { rowkeys, rows: (0..matched.len()).collect() };
            for run in distinct_runs(matched, &[keyed]) {
                unmatched.push(self.write_matched(writer, run).await?);
            }
        }
        for mut pending in unmatched {
            for Arm { formula, effect } in &self.unmatched {
                if pending.is_empty() {
                    break;
                }
                let (chosen, values) = formula.evaluate(&pending, writer.execution).await?;
                pending = without(&pending, &chosen)?;
                if let (Effect::Insert(proposal), false) = (effect, chosen.is_empty()) {
                    let rows = proposal.complete(writer.rules, chosen.with(values), writer.execution)?;
                    writer.insert(rows, proposal.new_cells()).await?;
                }
            }
        }
        Ok(())
    }

    /// Takes rows with distinct matches, and gives back those that have lost theirs.
    async fn write_matched(&self, writer: &mut RowWriter<'_>, mut rows: Rows) -> Result<Rows> {
        let deletes = self.matched.iter().any(|arm| matches!(arm.effect, Effect::Delete));
        let mode = if deletes { RowLock::Update } else { RowLock::NoKeyUpdate };
        let mut locked = writer.storage.lock(&mut rows, mode, writer.execution).await?;
        let (mut pending, lost) = self.refresh(writer, &locked, rows).await?;
        for Arm { formula, effect } in &self.matched {
            if pending.is_empty() {
                break;
            }
            let (chosen, values) = formula.evaluate(&pending, writer.execution).await?;
            pending = without(&pending, &chosen)?;
            if chosen.is_empty() || matches!(effect, Effect::Nothing) {
                continue;
            }
            if chosen.positions.iter().any(|&position| locked.state(position).written_by_statement) {
                return Err(error!(CardinalityViolation, "MERGE command cannot affect row a second time")
                    .with_hint("Ensure that not more than one source row matches any one target row."));
            }
            match effect {
                Effect::Update(assigned) => writer.update(&mut locked, chosen, assigned, values).await?,
                _ => writer.delete(&mut locked, chosen).await?,
            }
        }
        Ok(lost)
    }

    /// The rows that still have their match, as it now is, and those that do not.
    async fn refresh(&self, writer: &RowWriter<'_>, locked: &LockedRows, mut rows: Rows) -> Result<(Rows, Rows)> {
        require_all_unchanged(locked, writer.execution)?;
        let states = (0..rows.len()).map(|row| locked.state(row));
        let stale: BooleanArray =
            states.map(|it| Some(it.changed || !it.present && !it.written_by_statement)).collect();
        if stale.true_count() == 0 {
            let none = rows.slice(0..0);
            return Ok((rows, none));
        }
        let newest = writer.storage.newest(locked, &rows)?;
        for (column, newest) in rows.columns.iter_mut().zip(&newest.columns) {
            *column = zip(&stale, newest, column)?;
        }
        let doubtful = rows.filter(|row| stale.value(row) && locked.state(row).present)?;
        let (confirmed, _) = self.recheck.evaluate(&doubtful, writer.execution).await?;
        rows.partition(|row| !stale.value(row) || confirmed.positions.binary_search(&row).is_ok())
    }
}

fn without(rows: &Rows, taken: &Rows) -> Result<Rows> {
    rows.filter(|row| taken.positions.binary_search(&rows.positions[row]).is_err())
}
