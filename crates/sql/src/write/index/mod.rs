//! Keeps an index in step with its table.
//!
//! Invariant: a row's entry is a function of the row as a read would now see it, and has the row's `_ts`. So every
//! kind of write, back-dated ones and erasures too, maintains the index the same way: from the row before and after.

mod verify;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray};
use arrow::datatypes::TimestampMicrosecondType;
use bennu_pg::{Error, Result};
use bennu_store::{Isolation, LockedRows, RowLock};

pub use self::verify::verify_indexes;
use super::batch::{Expressions, Rows, has_null, sameness};
use super::rules::{RowScope, Violation};
use super::storage::{Cells, Storage, concurrent_change, require_taken_in_snapshot};
use crate::bind::Binder;
use crate::catalog::{Index, IndexField, Lifetime, Table};
use crate::execute::Execution;

pub(super) struct IndexWriter {
    pub index: Arc<Index>,
    pub storage: Storage,
    owner: Arc<Storage>,
    predicate: Expressions,
    terms: Expressions,
    parts: Vec<EntryPart>,
    values: Vec<usize>,
    /// Where an entry holds its row's key.
    pub row_key: Vec<usize>,
    goes_stale: bool,
}

/// Where a column of an entry comes from.
enum EntryPart {
    Column(usize),
    Term(usize),
    Tiebreak,
}

/// What to do about a unique value that another row holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clash {
    Fail,
    /// Hand the entry back if the statement has yet to reach the other row, which may then give the value up.
    Postpone,
}

impl IndexWriter {
    pub fn bind(binder: &mut Binder, owner: &Arc<Storage>, row: &RowScope, index: &Arc<Index>) -> Result<Self> {
        let table = &owner.table;
        let layout = index.layout(table);
        let (mut terms, mut parts) = (Vec::new(), Vec::new());
        for (field, column) in layout.fields.iter().zip(&layout.entries.columns) {
            parts.push(match field {
                IndexField::Column(id) => EntryPart::Column(table.position(*id).ok_or_else(|| lost_column(index))?),
                IndexField::Tiebreak => EntryPart::Tiebreak,
                IndexField::Expression(expression) => {
                    terms.push(row.value(binder, expression, &column.ty)?);
                    EntryPart::Term(terms.len() - 1)
                }
            });
        }
        let predicate = index.predicate.as_ref().map(|predicate| row.condition(binder, predicate)).transpose()?;
        let copy_of =
            |column: &usize| parts.iter().position(|part| matches!(part, EntryPart::Column(at) if at == column));
        let row_key = owner.key.iter().map(copy_of).collect::<Option<_>>().ok_or_else(|| lost_column(index))?;
        let storage = Storage::new(Arc::new(layout.entries))?;
        Ok(Self {
            index: index.clone(),
            owner: owner.clone(),
            predicate: Expressions::new(&row.schema, predicate)?,
            terms: Expressions::new(&row.schema, terms)?,
            values: storage.all_cells(),
            storage,
            parts,
            row_key,
            goes_stale: index.goes_stale(table),
        })
    }

    /// For work on one index outside any writing statement.
    pub fn alone(table: &Arc<Table>, index: &Index, execution: &Execution) -> Result<Self> {
        let (owner, row) = (Arc::new(Storage::new(table.clone())?), RowScope::new(table)?);
        Self::bind(&mut execution.binder(), &owner, &row, &Arc::new(index.clone()))
    }

    /// The entries of the rows that the index covers. Each keeps its row's position.
    pub fn entries(&self, rows: &Rows, execution: &Execution) -> Result<Rows> {
        let rows = self.predicate.filter(rows, execution)?;
        let terms = self.terms.evaluate(&rows, execution)?;
        let mut columns = Vec::with_capacity(self.parts.len() + 1);
        for part in &self.parts {
            columns.push(match part {
                EntryPart::Column(at) => rows.columns[*at].clone(),
                EntryPart::Term(at) => terms[*at].clone(),
                EntryPart::Tiebreak => self.tiebreaks(&rows, &columns)?,
            });
        }
        columns.push(rows.columns[self.owner.stamp_column()].clone());
        Ok(rows.with(columns))
    }

    fn tiebreaks(&self, rows: &Rows, terms: &[ArrayRef]) -> Result<ArrayRef> {
        if self.index.nulls_equal || terms.iter().all(|term| term.null_count() == 0) {
            return Ok(no_tiebreaks(rows.len()));
        }
        let rowkeys = self.owner.rowkeys(&rows.pick(&self.owner.key))?;
        let tiebreak = |row| if has_null(terms, row) { rowkeys.value(row) } else { &[] };
        Ok(Arc::new(BinaryViewArray::from_iter_values((0..rows.len()).map(tiebreak))))
    }

    /// Replaces the entries of the rows `before` with those of the rows `after`. Both are present rows, paired by
    /// position. Gives the entries that it postponed.
    pub async fn follow(
        &self,
        before: Option<&Rows>,
        after: Option<&Rows>,
        clash: Clash,
        execution: &Execution,
    ) -> Result<Option<Rows>> {
        let entries = |rows: Option<&Rows>| rows.map(|rows| self.entries(rows, execution)).transpose();
        let (mut old, mut new) = (entries(before)?, entries(after)?);
        if let (Some(old), Some(new)) = (&mut old, &mut new) {
            let (old_stays, new_stays) = self.staying(old, new)?;
            *old = old.filter(|entry| !old_stays[entry])?;
            if self.index.unique {
                let staying;
                (staying, *new) = new.partition(|entry| new_stays[entry])?;
                // Only if the entry expired could another row claim it meanwhile.
                let expires = self.storage.table.options.ttl != Lifetime::Forever || self.goes_stale;
                self.overwrite(staying, if expires { RowLock::NoKeyUpdate } else { RowLock::Covered }, execution)
                    .await?;
            }
        }
        if let Some(old) = old.filter(|old| !old.is_empty()) {
            self.remove(old, execution).await?;
        }
        match new {
            Some(new) => self.add(new, clash, execution).await,
            None => Ok(None),
        }
    }

    async fn remove(&self, mut entries: Rows, execution: &Execution) -> Result<()> {
        if !self.index.unique {
            // Entries are scattered, so reading them first would visit a block for each.
            return self.storage.delete_covered(&entries, execution).await;
        }
        let mut locked = self.storage.lock(&mut entries, RowLock::Update, execution).await?;
        self.storage.delete(&mut locked, &entries, execution).await
    }

    /// Marks the old and new entries that a put can turn into each other. A put cannot lower a stamp.
    fn staying(&self, old: &Rows, new: &Rows) -> Result<(Vec<bool>, Vec<bool>)> {
        let same_key = sameness(&old.pick(&self.storage.key), &new.pick(&self.storage.key))?;
        let stamp = |entries: &Rows, entry| {
            entries.columns[self.storage.stamp_column()].as_primitive::<TimestampMicrosecondType>().value(entry)
        };
        let (mut old_stays, mut new_stays) = (vec![false; old.len()], vec![false; new.len()]);
        for (from, position) in old.positions.iter().enumerate() {
            if let Ok(to) = new.positions.binary_search(position) {
                old_stays[from] = same_key(from, to) && stamp(old, from) <= stamp(new, to);
                new_stays[to] = old_stays[from];
            }
        }
        Ok((old_stays, new_stays))
    }

    /// Adds entries, and gives those that it postponed.
    pub async fn add(&self, mut entries: Rows, clash: Clash, execution: &Execution) -> Result<Option<Rows>> {
        if !self.index.unique || entries.is_empty() {
            return self.overwrite(entries, RowLock::Covered, execution).await.map(|()| None);
        }
        let mut locked = self.claim(&mut entries, execution).await?;
        let is_final = |entry: &usize| {
            let state = locked.state(*entry);
            state.repeated || state.present && (clash == Clash::Fail || state.written_by_statement)
        };
        if let Some(entry) = (0..entries.len()).find(is_final) {
            require_taken_in_snapshot(locked.state(entry), execution)?;
            return Err(self.duplicate(&entries, entry, execution));
        }
        let (postponed, free) = entries.partition(|entry| locked.state(entry).present)?;
        self.put(&mut locked, &free, execution).await?;
        Ok(Some(postponed).filter(|postponed| !postponed.is_empty()))
    }

    /// Locks unique entries in order to write them. Those then present belong to other rows.
    pub async fn claim(&self, entries: &mut Rows, execution: &Execution) -> Result<LockedRows> {
        let mode = if self.goes_stale { RowLock::Update } else { RowLock::NoKeyUpdate };
        let mut locked = self.storage.lock(entries, mode, execution).await?;
        if let Some(vanished) = self.storage.vanished(&locked, entries, execution)? {
            Box::pin(self.require_free_in_snapshot(&vanished, execution)).await?;
        }
        if !self.goes_stale {
            return Ok(locked);
        }
        let taken = entries.filter(|entry| locked.state(entry).present)?;
        let (_, holders) = self.holders(&locked, &taken, RowLock::Covered, execution).await?;
        let stale = taken.filter(|entry| holders.positions.binary_search(&entry).is_err())?;
        if !stale.is_empty() && execution.transaction.isolation() != Isolation::ReadCommitted {
            Box::pin(self.require_free_in_snapshot(&stale, execution)).await?;
        }
        self.storage.delete(&mut locked, &stale, execution).await?;
        Ok(locked)
    }

    /// A unique value has one entry. To take it from a row that the snapshot still shows would hide that row from the
    /// transaction's reads through the index.
    async fn require_free_in_snapshot(&self, entries: &Rows, execution: &Execution) -> Result<()> {
        let keys = entries.pick(&self.storage.key);
        let seen = self.storage.visible(&keys, execution).await?;
        let held = self.entries(&self.owner.visible(&seen.pick(&self.row_key), execution).await?, execution)?;
        let (wanted, held) = (self.storage.rowkeys(&keys)?, self.storage.rowkeys(&held.pick(&self.storage.key))?);
        let wanted: HashSet<_> = wanted.iter().collect();
        if held.iter().any(|key| wanted.contains(&key)) { Err(concurrent_change("update")) } else { Ok(()) }
    }

    /// Locks the rows that the present entries `taken` point at, and gives those that still hold the entry's value.
    /// A row's position is its entry's index in `taken`.
    pub async fn holders(
        &self,
        locked: &LockedRows,
        taken: &Rows,
        mode: RowLock,
        execution: &Execution,
    ) -> Result<(LockedRows, Rows)> {
        let mut stored = self.storage.newest(locked, taken)?;
        stored.positions = (0..stored.len()).collect();
        let locked_rows = self.owner.lock_keys(&stored.pick(&self.row_key), mode, execution).await?;
        let rows = self.owner.present(&self.owner.newest(&locked_rows, &stored)?)?;

        let held = self.entries(&rows, execution)?;
        let held_keys = self.storage.rowkeys(&held.pick(&self.storage.key))?;
        let wanted_keys = self.storage.rowkeys(&taken.pick(&self.storage.key))?;
        let holds = |row: usize| {
            let position = rows.positions[row];
            held.positions.binary_search(&position).is_ok_and(|at| held_keys.value(at) == wanted_keys.value(position))
        };
        Ok((locked_rows, rows.filter(holds)?))
    }

    async fn overwrite(&self, mut entries: Rows, mode: RowLock, execution: &Execution) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut locked = self.storage.lock(&mut entries, mode, execution).await?;
        self.put(&mut locked, &entries, execution).await
    }

    async fn put(&self, locked: &mut LockedRows, entries: &Rows, execution: &Execution) -> Result<()> {
        let stamps = &entries.columns[self.storage.stamp_column()];
        self.storage.put(locked, entries, Cells::always(&self.values), stamps, execution).await
    }

    fn duplicate(&self, entries: &Rows, row: usize, execution: &Execution) -> Error {
        let violation = Violation { table: &self.owner.table, rows: entries, row, execution };
        violation.unique(&self.index.name, &violation.index_key(&self.index, &self.storage.table.columns))
    }
}

/// The last key column of unique entries that hold no NULL.
pub(super) fn no_tiebreaks(count: usize) -> ArrayRef {
    Arc::new(BinaryViewArray::from_iter_values(std::iter::repeat_n([0_u8; 0], count)))
}

fn lost_column(index: &Index) -> Error {
    Error::internal(format!("index \"{}\" names a column that its table lacks", index.name))
}
