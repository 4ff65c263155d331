//! INSERT, UPSERT and COPY: proposed rows, and what becomes of those that meet a row already there.
//!
//! Proposals take effect in order. A batch is cut wherever a key repeats, and each run is written as a whole.

use std::sync::Arc;

use bennu_pg::{Error, Result, bail, error};
use bennu_store::{Isolation, LockedRows, RowLock};

use super::formula::Formula;
use super::index::IndexWriter;
use super::proposal::Proposal;
use super::rows::{Rows, take_all};
use super::rules::{Rules, ViewCondition};
use super::storage::{Cells, Keyed, distinct_runs, require_unchanged};
use super::writer::RowWriter;

/// A proposal that loses a race goes round again, but then holds the lock that it lost. More rounds than this mean
/// that an index points at a row which lacks the value.
const ROUNDS_MAX: usize = 8;

pub(super) struct Insertion {
    pub proposal: Proposal,
    pub when_present: WhenPresent,
    /// The WHERE of a view that is upserted into, which every proposed row must meet.
    pub view: Option<ViewCondition>,
}

pub(super) enum WhenPresent {
    Refuse,
    Overwrite,
    /// An ON CONFLICT on the key that only assigns columns their proposed values, and so need not read the row.
    Replace {
        assigned: Vec<usize>,
        on_creation: Vec<usize>,
    },
    Resolve(Resolution),
}

/// ON CONFLICT, or ON DUPLICATE KEY.
pub(super) struct Resolution {
    pub arbiters: Vec<Arbiter>,
    /// Evaluated over the stored row, with the proposed one beside it. `None` leaves the stored row alone.
    pub update: Option<Assignments>,
    pub manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    /// Every proposal must be a sound row, and no row may be written twice.
    OnConflict,
    OnDuplicateKey,
    /// As `OnDuplicateKey`, but a proposal that meets no row is dropped.
    UpdateOnly,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arbiter {
    Key,
    /// By its number in [`Rules::indexes`].
    Index(usize),
}

pub(super) struct Assignments {
    pub columns: Vec<usize>,
    pub formula: Arc<Formula>,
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
        let runs = if writer.inspects(&rows) { runs(writer, rows, &[Arbiter::Key])? } else { vec![rows] };
        for mut run in runs {
            let mut locked = writer.storage.lock(&mut run, RowLock::NoKeyUpdate, writer.execution).await?;
            (0..run.len()).try_for_each(|row| require_unchanged(locked.state(row), writer.execution))?;
            writer.merge(&mut locked, None, &run, self.proposal.cells()).await?;
        }
        Ok(())
    }
}

async fn replace(writer: &mut RowWriter<'_>, mut rows: Rows, cells: Cells<'_>) -> Result<()> {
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
    writer.merge(&mut locked, None, &rows, cells).await
}

impl Resolution {
    async fn write(&self, writer: &mut RowWriter<'_>, rows: Rows, written: Cells<'_>) -> Result<()> {
        match self.manner {
            Manner::OnConflict => writer.rules.check(&rows, writer.execution)?,
            Manner::OnDuplicateKey | Manner::UpdateOnly => writer.rules.check_key(&rows, writer.execution)?,
        }
        'runs: for mut pending in runs(writer, rows, &self.arbiters)? {
            for _ in 0..ROUNDS_MAX {
                for &arbiter in &self.arbiters {
                    pending = self.resolve(writer, arbiter, pending).await?;
                }
                if pending.is_empty() || self.manner == Manner::UpdateOnly {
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
        // two transactions that both go on to lock it. SERIALIZABLE must keep one, since it has read that the row exists.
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
            if state.written_by_statement && self.manner == Manner::OnConflict && self.update.is_some() {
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
        if self.manner != Manner::OnConflict {
            writer.rules.check(&free, writer.execution)?;
        }
        writer.create(&mut locked, free, written).await?;
        Ok(opposed)
    }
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
fn runs(writer: &RowWriter, mut rows: Rows, arbiters: &[Arbiter]) -> Result<Vec<Rows>> {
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
