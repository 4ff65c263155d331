//! What one transaction holds of one table.
//!
//! Everything is listed with the private time at which it was taken, so that a savepoint can give back what came later.

use std::sync::Arc;

use super::{Owner, RowLock, TableLock, TransactionId};
use crate::column::{ByHash, KeyHash};
use crate::layer::{Reader, Run, Section};
use crate::{Result, TableSpec, Timestamp};

pub(super) struct Holder {
    pub transaction: TransactionId,
    modes: Vec<(Timestamp, TableLock)>,
    rows: ByHash<KeyHash, RowLock>,
    /// Each change to `rows`, with the lock that it replaced.
    undo: Vec<(Timestamp, KeyHash, RowLock)>,
    claims: Vec<(Timestamp, Claim)>,
}

/// A run that an open transaction has spilled. Its rows are their own locks.
#[derive(Clone)]
pub(crate) struct Claim {
    pub by: TransactionId,
    pub run: Run,
    pub spec: Arc<TableSpec>,
}

impl Claim {
    /// The lock that stands for a spilled write.
    pub fn lock_of(leaves_row: bool) -> RowLock {
        if leaves_row { RowLock::NoKeyUpdate } else { RowLock::Update }
    }

    pub fn lock_on(&self, key: &[u8], hash: KeyHash, reader: &Reader) -> Result<RowLock> {
        if self.run.may_contain(hash) {
            for section in [Section::Current, Section::Shadows] {
                if self.run.locate(section, key, &self.spec, reader)?.is_some() {
                    return Ok(Self::lock_of(section == Section::Current));
                }
            }
        }
        Ok(RowLock::Covered)
    }
}

impl Holder {
    pub fn new(transaction: TransactionId) -> Self {
        Self { transaction, modes: Vec::new(), rows: ByHash::default(), undo: Vec::new(), claims: Vec::new() }
    }

    pub fn modes(&self) -> impl Iterator<Item = TableLock> {
        self.modes.iter().map(|(_, mode)| *mode)
    }

    pub fn row(&self, key: KeyHash) -> RowLock {
        self.rows.get(&key).copied().unwrap_or(RowLock::Covered)
    }

    pub fn claims(&self) -> impl ExactSizeIterator<Item = &Claim> {
        self.claims.iter().map(|(_, claim)| claim)
    }

    pub fn take_table(&mut self, owner: Owner, mode: TableLock) {
        if !self.modes().any(|held| held == mode) {
            self.modes.push((owner.time, mode));
        }
    }

    pub fn take_row(&mut self, owner: Owner, key: KeyHash, mode: RowLock) {
        if mode == RowLock::Passing {
            return;
        }
        let held = self.rows.entry(key).or_insert(RowLock::Covered);
        if *held < mode {
            self.undo.push((owner.time, key, std::mem::replace(held, mode)));
        }
    }

    /// Adds a claim, and forgets the locks taken from `since` on that it makes needless. `claimed` gives its lock on a key.
    pub fn claim(&mut self, owner: Owner, claim: Claim, since: Timestamp, claimed: impl Fn(KeyHash) -> RowLock) {
        self.claims.push((owner.time, claim));
        if since == Timestamp::MIN && self.rows.iter().all(|(key, held)| *held <= claimed(*key)) {
            self.rows.clear();
            self.undo.clear();
        }
        let recent = self.undo.split_off(self.undo.partition_point(|(time, ..)| *time < since));
        let mut kept = Vec::new();
        for (time, key, before) in recent.into_iter().rev() {
            if self.row(key) <= claimed(key) { self.restore(key, before) } else { kept.push((time, key, before)) }
        }
        self.undo.extend(kept.into_iter().rev());
    }

    /// Gives back all that was taken from `since` on. True if anything is left.
    pub fn roll_back(&mut self, since: Timestamp) -> bool {
        while let Some((_, key, before)) = self.undo.pop_if(|(time, ..)| *time >= since) {
            self.restore(key, before);
        }
        self.claims.retain(|(time, _)| *time < since);
        self.modes.retain(|(time, _)| *time < since);
        !self.modes.is_empty()
    }

    fn restore(&mut self, key: KeyHash, mode: RowLock) {
        match mode {
            RowLock::Covered => self.rows.remove(&key),
            _ => self.rows.insert(key, mode),
        };
    }
}
