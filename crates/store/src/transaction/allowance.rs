//! How much of its writes a transaction may keep in memory.
//!
//! Large writers have two memstores' worth between them. None can make another spill, so each takes at most half of
//! what the others have left. However many of them fall idle with what they hold, the sum stays within the whole.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::State;
use crate::store::Shared;
use crate::{Error, Result};

/// A transaction may always hold this much, uncounted: a smaller run would cost more than it saved.
const LARGE_BYTES_MIN: usize = 64 << 10;
/// A savepoint keeps the memstores that it saw, even once they are spilled. They may fill this many, or these bytes.
const SAVED_MEMSTORES_MAX: usize = 4;
const SAVED_BYTES_MIN: usize = 4 << 20;

/// The bytes that all [`Share`]s hold.
#[derive(Clone, Default)]
pub(crate) struct LargeWriters(Arc<AtomicUsize>);

/// What one transaction holds, while it is a large writer.
#[derive(Default)]
pub(super) struct Share(Option<(LargeWriters, usize)>);

impl State {
    /// Brings the transaction's share up to date.
    pub(super) fn is_over_allowance(&mut self, shared: &Shared) -> bool {
        let held = self.work.own.tables().map(|(_, table)| table.memstore.bytes()).sum();
        self.share.is_exceeded_by(held, shared.options.memstore_bytes, &shared.large_writers)
    }

    pub(super) fn check_savepoints(&self, shared: &Shared) -> Result<()> {
        let tables = self.savepoints.iter().flat_map(|saved| saved.own.tables());
        let kept: BTreeMap<_, _> =
            tables.map(|(_, table)| (Arc::as_ptr(&table.memstore), table.memstore.bytes())).collect();
        let limit = shared.options.memstore_bytes.saturating_mul(SAVED_MEMSTORES_MAX).max(SAVED_BYTES_MIN);
        if kept.values().sum::<usize>() > limit { Err(Error::SavepointsTooLarge { limit }) } else { Ok(()) }
    }
}

impl Share {
    /// Notes what the transaction holds now, and tells whether that is too much.
    fn is_exceeded_by(&mut self, held_bytes: usize, memstore_bytes: usize, writers: &LargeWriters) -> bool {
        *self = Self::default();
        if held_bytes <= LARGE_BYTES_MIN.min(memstore_bytes) {
            return false;
        }
        let others = writers.0.fetch_add(held_bytes, Relaxed);
        self.0 = Some((writers.clone(), held_bytes));
        held_bytes > memstore_bytes.saturating_sub(others / 2)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if let Some((writers, held_bytes)) = &self.0 {
            writers.0.fetch_sub(*held_bytes, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idle_writers_together_hold_two_memstores_at_most() {
        let (memstore, writers) = (64 << 20, LargeWriters::default());
        let fill = |_| {
            let mut share = Share::default();
            let mut sizes = (0..=memstore).rev().step_by(LARGE_BYTES_MIN);
            let most = sizes.find(|bytes| !share.is_exceeded_by(*bytes, memstore, &writers));
            (share, most.unwrap())
        };
        let (shares, held): (Vec<_>, Vec<_>) = (0..100).map(fill).unzip();
        assert_eq!(held[..3], [memstore, memstore / 2, memstore / 4]);
        assert!(held.iter().filter(|bytes| **bytes > LARGE_BYTES_MIN).sum::<usize>() <= 2 * memstore);
        drop(shares);
        assert_eq!(fill(0).1, memstore);
    }
}
