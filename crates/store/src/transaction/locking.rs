//! Taking locks, and reading the rows under them.

use std::sync::Arc;

use arrow::array::ArrayRef;

use super::locked_rows::{Batch, Slot};
use super::{LockedRows, Transaction};
use crate::layer::{Reader, Stack, Trace};
use crate::lock::{Claim, Outcome, Owner, Probed, TransactionId};
use crate::rowkey::Span;
use crate::table::Snapshot;
use crate::{Error, Result, RowLock, TableId, TableLock, Timestamp, Wait};

/// A transaction remembers this many of its table locks, to spare itself asking again.
const REMEMBERED_TABLES_MAX: usize = 16;

impl Transaction {
    /// Fails with `Error::TableChanged` if DDL on the table committed after the snapshot, so that the statement was
    /// bound to a stale catalog. The lock is held even then. Other calls take the table locks that they need
    /// themselves, but wait for them forever.
    pub async fn lock_table(&self, table: TableId, mode: TableLock, wait: Wait) -> Result<()> {
        let (owner, snapshot) = {
            let mut state = self.open_state()?;
            if mode == TableLock::Write && state.work.writable.contains(&table) {
                return Ok(());
            }
            (state.owner(), state.basis(self.shared()).0.clone())
        };
        self.shared().locks.lock_table(owner, table, mode, wait).await?;
        self.confirm_open(owner)?;
        let last_ddl = |snapshot: &Snapshot| snapshot.tables.get(&table).map(|table| table.definition.changed);
        if last_ddl(&snapshot) != last_ddl(&self.shared().log.snapshot()) {
            return Err(Error::TableChanged { table });
        }
        let writable = &mut self.state().work.writable;
        if mode == TableLock::Write && writable.len() < REMEMBERED_TABLES_MAX {
            writable.push(table);
        }
        Ok(())
    }

    /// Locks rows, present or not, and reads their newest state, this transaction's writes included.
    /// `keys` has one array for each key column.
    pub async fn lock_rows(&self, table: TableId, keys: &[ArrayRef], mode: RowLock, wait: Wait) -> Result<LockedRows> {
        let (owner, batch) = self.batch(table, keys).await?;
        let mut skipped = Vec::new();
        if mode != RowLock::Covered && !self.shared().locks.try_lock_rows(owner, table, &batch.hashes, mode) {
            skipped = Box::pin(self.lock_one_by_one(owner, &batch, mode, wait)).await?;
        }
        self.confirm_open(owner)?;
        if mode != RowLock::Covered {
            self.note_read_under_savepoint(&batch);
        }
        let reading = self.reading(batch.clone(), skipped)?;
        Ok(LockedRows::new(batch, self.0.store.read(move |reader| reading.slots(reader)).await?))
    }

    /// Deletes rows that are [`RowLock::Covered`], without reading them. A key with no row only costs a shadow.
    pub async fn delete_covered(&self, table: TableId, keys: &[ArrayRef]) -> Result<()> {
        let (_, batch) = self.batch(table, keys).await?;
        let slots = std::iter::repeat_with(|| Slot { replaces: true, ..Slot::default() }).take(batch.len()).collect();
        self.delete(&mut LockedRows::new(batch, slots), None).await
    }

    async fn batch(&self, table: TableId, keys: &[ArrayRef]) -> Result<(Owner, Arc<Batch>)> {
        self.lock_table(table, TableLock::Write, Wait::Forever).await?;
        let (owner, definition) = {
            let mut state = self.open_state()?;
            (state.owner(), state.work.own.definition(table, &self.shared().log.snapshot())?.clone())
        };
        Ok((owner, Arc::new(Batch::new(table, definition, keys)?)))
    }

    /// A lock keeps true what was read under it. A rollback to a savepoint frees the lock, while the caller still knows
    /// what it read, so a serializable transaction must validate these keys as it does those of a scan.
    fn note_read_under_savepoint(&self, batch: &Batch) {
        let state = self.state();
        if let Some(reads) = state.reads.as_ref().filter(|_| !state.savepoints.is_empty()) {
            reads.note(batch.table, batch.keys.iter().flatten().map(Span::prefix));
        }
    }

    /// Another handle may have rolled back while this one waited.
    fn confirm_open(&self, owner: Owner) -> Result<()> {
        self.open_state().map(drop).inspect_err(|_| self.shared().locks.release(owner.transaction))
    }

    /// Goes in the order of the keys, so that two batches never deadlock. Gives the positions that it skipped, sorted.
    async fn lock_one_by_one(&self, owner: Owner, batch: &Arc<Batch>, mode: RowLock, wait: Wait) -> Result<Vec<usize>> {
        let locks = &self.shared().locks;
        let mut pending: Vec<_> = batch.distinct().collect();
        pending.sort_unstable_by_key(|position| std::cmp::Reverse(batch.keys.value(*position)));
        let mut skipped = Vec::new();
        while !pending.is_empty() {
            let (claims, claims_version) = locks.claims_against(owner, batch.table);
            let (probed, positions) = (batch.clone(), pending.clone());
            let claimants = self.0.store.read(move |reader| {
                positions.iter().map(|position| claimant(&claims, &probed, *position, mode, reader)).collect()
            });
            let claimants: Vec<_> = claimants.await?;
            while let Some(&position) = pending.last() {
                let probed = Probed { claims_version, claimant: claimants[pending.len() - 1] };
                match locks.lock_row(owner, batch.table, (batch.hashes[position], probed), mode, wait).await? {
                    Outcome::Granted => {}
                    Outcome::Skipped => skipped.push(position),
                    Outcome::Stale => break,
                }
                pending.pop();
            }
        }
        skipped.sort_unstable();
        Ok(skipped)
    }

    fn reading(&self, batch: Arc<Batch>, skipped: Vec<usize>) -> Result<Reading> {
        let (shared, id) = (self.shared(), batch.table);
        let mut state = self.state();
        let (snapshot, latest) = (state.basis(shared).0.clone(), shared.log.snapshot());
        let has_moved = snapshot.tables.get(&id).zip(latest.tables.get(&id)).is_some_and(|(then, now)| {
            !Arc::ptr_eq(then, now)
                || latest.through > snapshot.through && now.last_commit(latest.through) > snapshot.through
        });
        let narrowed = |stack: Result<Stack>| stack?.narrowed_to(&batch.key_columns, &batch.hashes);
        Ok(Reading {
            newest: narrowed(state.work.own.stack(id, &latest))?,
            at_snapshot: has_moved.then(|| narrowed(state.work.own.stack(id, &snapshot))).transpose()?,
            snapshot_time: snapshot.through,
            statement_start: state.statement_start,
            now: shared.clock.now(),
            batch,
            skipped,
        })
    }
}

fn claimant(
    claims: &[Claim],
    batch: &Batch,
    position: usize,
    mode: RowLock,
    reader: &Reader,
) -> Result<Option<TransactionId>> {
    for claim in claims {
        if claim.lock_on(batch.keys.value(position), batch.hashes[position], reader)?.conflicts_with(mode) {
            return Ok(Some(claim.by));
        }
    }
    Ok(None)
}

/// All that it takes to read a batch of locked rows, on any thread.
struct Reading {
    batch: Arc<Batch>,
    skipped: Vec<usize>,
    newest: Stack,
    /// The statement's picture of the table, if the table has moved on since.
    at_snapshot: Option<Stack>,
    snapshot_time: Timestamp,
    statement_start: Timestamp,
    now: Timestamp,
}

impl Reading {
    fn slots(&self, reader: &Reader) -> Result<Vec<Slot>> {
        let (batch, definition) = (&*self.batch, &*self.batch.definition);
        let unexpired = |row, commit| definition.retention.apply(row, &definition.spec, commit, self.now);
        let mut slots: Vec<_> = std::iter::repeat_with(Slot::default).take(batch.len()).collect();
        self.skipped.iter().for_each(|position| slots[*position].skipped = true);
        let keyed = |position: usize| (position, batch.keys.value(position), batch.hashes[position]);

        let sought = batch.distinct().filter(|position| !slots[*position].skipped).map(keyed);
        for (position, Trace { time, row }) in self.newest.traces(sought, reader)? {
            let slot = &mut slots[position];
            slot.replaces = row.is_some();
            slot.written_by_statement = time > self.statement_start;
            slot.settle(row.and_then(|row| unexpired(row, time)), time);
            slot.changed = slot.is_present() && !time.is_private() && time > self.snapshot_time;
        }

        // A deletion may have left no trace but that the snapshot has a row where the present has none.
        let Some(at_snapshot) = &self.at_snapshot else { return Ok(slots) };
        let absent = batch.distinct().filter(|position| !slots[*position].skipped && !slots[*position].is_present());
        for (position, Trace { time, row }) in at_snapshot.traces(absent.map(keyed), reader)? {
            slots[position].replaces |= row.is_some();
            slots[position].changed = row.and_then(|row| unexpired(row, time)).is_some();
        }
        Ok(slots)
    }
}
