//! ON CONFLICT and ON DUPLICATE KEY: finding the row that each proposal meets, by the key or by a unique index.
//!
//! Invariant: a proposal is inserted only under the locks of all its arbiters. One that finds a value taken by then
//! goes round again, and meets the row that took it.

use std::sync::Arc;

use bennu_pg::{Error, Result, bail, error};
use bennu_store::{Isolation, LockedRows, RowLock};

use crate::write::batch::{Formula, Keyed, Rows, distinct_runs, take_all};
use crate::write::index::IndexWriter;
use crate::write::storage::{Cells, require_unchanged};
use crate::write::writer::RowWriter;

/// A proposal that loses a race goes round again, but then holds the lock that it lost. More rounds than this mean
/// that an index points at a row which lacks the value.
const ROUNDS_MAX: usize = 8;

/// ON CONFLICT, or ON DUPLICATE KEY.
pub struct Resolution {
    pub arbiters: Vec<Arbiter>,
    /// Evaluated over the stored row, with the proposed one beside it. `None` leaves the stored row alone.
    pub update: Option<Assignments>,
    pub clause: ConflictClause,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConflictClause {
    /// Every proposal must be a sound row, and no row may be written twice.
    OnConflict,
    OnDuplicateKey,
    /// As `OnDuplicateKey`, but a proposal that meets no row is dropped.
    UpdateOnly,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arbiter {
    Key,
    /// By its number among the table's indexes.
    Index(usize),
}

pub struct Assignments {
    pub columns: Vec<usize>,
    pub formula: Arc<Formula>,
}

impl Resolution {
    pub async fn write(&self, writer: &mut RowWriter<'_>, rows: Rows, written: Cells<'_>) -> Result<()> {
        match self.clause {
            ConflictClause::OnConflict => writer.rules.check(&rows, writer.execution)?,
            ConflictClause::OnDuplicateKey | ConflictClause::UpdateOnly => {
                writer.rules.check_key(&rows, writer.execution)?
            }
        }
        'runs: for mut pending in runs_by(writer, rows, &self.arbiters)? {
            for _ in 0..ROUNDS_MAX {
                for &arbiter in &self.arbiters {
                    pending = self.resolve(writer, arbiter, pending).await?;
                }
                if pending.is_empty() || self.clause == ConflictClause::UpdateOnly {
                    continue 'runs;
                }
                pending = self.create_unopposed(writer, pending, written).await?;
            }
            bail!(DataCorrupted, "a unique index of \"{}\" disagrees with the table", writer.rules.table().name());
        }
        Ok(())
    }

    /// Deals with the proposals that meet a row, and gives the others.
    async fn resolve(&self, writer: &mut RowWriter<'_>, arbiter: Arbiter, mut proposed: Rows) -> Result<Rows> {
        if proposed.is_empty() {
            return Ok(proposed);
        }
        // A row that is left alone is only waited for, in case it is being deleted. A lock kept on it would deadlock
        // two transactions that both go on to lock it. SERIALIZABLE must keep one, since it has read that the row
        // exists.
        let mode = match (&self.update, writer.execution.transaction.isolation()) {
            (Some(_), _) => RowLock::NoKeyUpdate,
            (None, Isolation::Serializable) => RowLock::KeyShare,
            (None, _) => RowLock::Passing,
        };
        proposed.positions = (0..proposed.len()).collect();
        let (mut locked, stored, met) = match arbiter {
            Arbiter::Key => {
                let locked = writer.storage.lock(&mut proposed, mode, writer.execution).await?;
                let met: Vec<usize> = (0..proposed.len()).filter(|&row| locked.state(row).present).collect();
                let stored = match met.is_empty() {
                    true => return Ok(proposed),
                    false => writer.storage.newest(&locked, &proposed.with(Vec::new()).take(&met)?)?,
                };
                (locked, stored, met)
            }
            Arbiter::Index(number) => holders(writer, &writer.rules.indexes[number], &proposed, mode).await?,
        };
        for &position in &stored.positions {
            let state = locked.state(position);
            require_unchanged(state, writer.execution)?;
            if state.written_by_statement && self.clause == ConflictClause::OnConflict && self.update.is_some() {
                return Err(written_twice());
            }
        }
        if let Some(Assignments { columns, formula }) = self.update.as_ref().filter(|_| !met.is_empty()) {
            let both = stored.beside(&take_all(&proposed.columns, &met)?);
            let (chosen, values) = formula.evaluate(&both, writer.execution).await?;
            writer.update(&mut locked, chosen, columns, values).await?;
        }
        proposed.filter(|row| met.binary_search(&row).is_err())
    }

    /// Creates the rows, except those for which another transaction was quicker, which it gives back.
    async fn create_unopposed(
        &self,
        writer: &mut RowWriter<'_>,
        mut proposed: Rows,
        written: Cells<'_>,
    ) -> Result<Rows> {
        // The key is locked before any entry, as in every other write, so that they cannot deadlock over the order.
        let mut locked = writer.storage.lock(&mut proposed, RowLock::NoKeyUpdate, writer.execution).await?;
        let mut is_opposed = vec![false; proposed.len()];
        for &arbiter in &self.arbiters {
            let Arbiter::Index(number) = arbiter else {
                (0..proposed.len()).for_each(|row| is_opposed[row] |= locked.state(row).present);
                continue;
            };
            let index = &writer.rules.indexes[number];
            let mut entries = index.entries(&proposed, writer.execution)?;
            let owners = entries.positions.clone();
            let claimed = index.claim(&mut entries, writer.execution).await?;
            owners.iter().enumerate().for_each(|(entry, &row)| is_opposed[row] |= claimed.state(entry).present);
        }
        let (opposed, free) = proposed.partition(|row| is_opposed[row])?;
        if self.clause != ConflictClause::OnConflict {
            writer.rules.check(&free, writer.execution)?;
        }
        writer.create(&mut locked, free, written).await?;
        Ok(opposed)
    }
}

/// Carries out [`WhenPresent::Replace`](super::WhenPresent::Replace).
pub(super) async fn replace(writer: &mut RowWriter<'_>, mut rows: Rows, cells: Cells<'_>) -> Result<()> {
    writer.rules.check(&rows, writer.execution)?;
    let mut locked = writer.storage.lock(&mut rows, RowLock::NoKeyUpdate, writer.execution).await?;
    for position in 0..rows.len() {
        let state = locked.state(position);
        if state.present {
            require_unchanged(state, writer.execution)?;
        }
        if state.repeated || state.present && state.written_by_statement {
            return Err(written_twice());
        }
    }
    writer.upsert(&mut locked, None, &rows, cells).await
}

/// Locks the rows that hold the proposals' values in a unique index. Gives them, and the proposal that each meets.
async fn holders(
    writer: &RowWriter<'_>,
    index: &IndexWriter,
    proposed: &Rows,
    mode: RowLock,
) -> Result<(LockedRows, Rows, Vec<usize>)> {
    let mut entries = index.entries(proposed, writer.execution)?;
    let owners = entries.positions.clone();
    // A write locks a row before its entries, so keeping a lock here that writers wait for would invite deadlock.
    let entry_mode = if mode == RowLock::KeyShare { mode } else { RowLock::Passing };
    let peeked = index.storage.lock(&mut entries, entry_mode, writer.execution).await?;
    let taken = entries.filter(|entry| peeked.state(entry).present)?;
    let (locked, rows) = index.holders(&peeked, &taken, mode, writer.execution).await?;
    let met = rows.positions.iter().map(|&at| owners[taken.positions[at]]).collect();
    Ok((locked, rows, met))
}

/// Cuts rows into runs in which no two have the same key under any arbiter.
pub(super) fn runs_by(writer: &RowWriter, mut rows: Rows, arbiters: &[Arbiter]) -> Result<Vec<Rows>> {
    if rows.len() == 1 {
        return Ok(vec![rows]);
    }
    rows.positions = (0..rows.len()).collect();
    let keyed = |arbiter: &Arbiter| {
        let (storage, keyed) = match *arbiter {
            Arbiter::Key => (writer.storage, rows.clone()),
            Arbiter::Index(number) => {
                let index = &writer.rules.indexes[number];
                (&index.storage, index.entries(&rows, writer.execution)?)
            }
        };
        Ok(Keyed { rowkeys: storage.rowkeys(&keyed.pick(&storage.key))?, rows: keyed.positions })
    };
    let keyings = arbiters.iter().map(keyed).collect::<Result<Vec<_>>>()?;
    Ok(distinct_runs(rows, &keyings))
}

fn written_twice() -> Error {
    error!(CardinalityViolation, "ON CONFLICT DO UPDATE command cannot affect row a second time").with_hint(
        "Ensure that no rows proposed for insertion within the same command have duplicate constrained values.",
    )
}
