//! The store: one data folder, open.

use std::ops::Range;
use std::path::Path;

use crate::{Error, Isolation, Options, Result, TableId, Timestamp, Transaction};

/// A cheap shared handle. The store closes when the last handle, transaction and view is dropped.
#[derive(Clone)]
pub struct Store {}

/// What [`Store::verify`] read, and what it found damaged.
#[derive(Debug, Default)]
pub struct Verification {
    pub tables: u64,
    pub runs: u64,
    pub blocks: u64,
    pub rows: u64,
    pub damage: Vec<Error>,
}

impl Store {
    /// Opens the folder, creating it if need be, and recovers every acknowledged commit. Blocks.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self> {
        todo!()
    }

    /// Costs almost nothing until the transaction writes. Its first statement takes the snapshot.
    pub fn begin(&self, isolation: Isolation) -> Transaction {
        todo!()
    }

    /// The commit clock: at or after every commit that has returned, and before every commit not yet begun.
    pub fn now(&self) -> Timestamp {
        todo!()
    }

    /// Positive numbers that no committed transaction has been given before, as for hidden row ids.
    pub fn unique_ids(&self, count: usize) -> Range<i64> {
        todo!()
    }

    /// Flushes every memstore. Waits for no transaction.
    pub async fn checkpoint(&self) -> Result<()> {
        todo!()
    }

    /// Flushes, then compacts a table (or with `None`, each one) into one run, dropping all that has expired.
    pub async fn vacuum(&self, table: Option<TableId>) -> Result<()> {
        todo!()
    }

    /// Reads and checks every stored byte.
    pub async fn verify(&self) -> Result<Verification> {
        todo!()
    }

    /// Syncs, stops the background work and frees the folder. Open transactions can no longer commit. Blocks.
    pub fn close(&self) -> Result<()> {
        todo!()
    }
}
