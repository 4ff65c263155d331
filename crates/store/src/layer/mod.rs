//! Layers: a table's rows, in the order in which they arrived.
//!
//! A write stores its row whole, so nothing ever folds partial rows together. Each stored row is visible for one
//! stretch of commit time, from its own commit until it is replaced or deleted:
//!
//! ```text
//! memstore   k2 @9           shadows: k2 @9           the present: k1 from the older run, and k2 from the memstore
//! run        k2 @5 until 7   shadows: k3 @6           as of 6:     k1, and k2 @5
//!            k2 @7
//! run        k1 @1   k3 @2
//! ```
//!
//! Within a layer, a replaced row knows when it ended. Across layers, the newer one keeps a *shadow*: the key, and the
//! time at which it ended the row below. A deletion is just a shadow. So each layer can be read alone, through a mask
//! made from the shadows above it, and only ordered scans need to merge. Inserts cast no shadow, and cost readers
//! nothing. Masks are derived and cached, never stored, so commits, flushes and compactions need not agree on them.
//!
//! Invariant: at any commit time, at most one stored row of a key is visible.

mod block;
mod cache;
mod chunk;
mod find;
mod load;
mod memstore;
mod run;
mod run_writer;
mod selection;
mod shadows;

use std::sync::Arc;

pub(crate) use block::{Block, Part, RowTimes, Section};
pub(crate) use cache::{BlockCache, Reach, Reader};
pub(crate) use chunk::{Chunk, row_widths, search_keys, time_array, times};
pub(crate) use find::{Found, Trace};
pub(crate) use load::{NewRows, write_load};
pub(crate) use memstore::{MemoryRow, Memstore, Visit, Write};
pub(crate) use run::{Place, Run, RunAddress};
pub(crate) use run_writer::RunWriter;
pub(crate) use selection::{BlockRows, Selection};
pub(crate) use shadows::Ends;

use crate::table::Definition;
use crate::time::TimeBounds;
use crate::{Result, TableId, TableSpec, TimeRange, Timestamp};

#[derive(Clone)]
pub(crate) enum Layer {
    Memory(Arc<Memstore>),
    Run(Run),
}

impl Layer {
    pub fn as_run(&self) -> Option<&Run> {
        match self {
            Self::Memory(_) => None,
            Self::Run(run) => Some(run),
        }
    }
}

/// Identity, not contents.
impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Memory(left), Self::Memory(right)) => Arc::ptr_eq(left, right),
            (Self::Run(left), Self::Run(right)) => left.id() == right.id(),
            _ => false,
        }
    }
}

/// How much of a memstore a reader sees. Of a run it sees all, as it holds no run that is newer than itself.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sight {
    pub committed: Timestamp,
    pub private: Timestamp,
}

impl Sight {
    pub const ALL: Self = Self { committed: Timestamp::MAX, private: Timestamp::MAX };

    pub fn through(committed: Timestamp) -> Self {
        Self { committed, private: Timestamp::MIN }
    }

    pub fn sees(self, time: Timestamp) -> bool {
        time <= if time.is_private() { self.private } else { self.committed }
    }
}

/// Which stored rows are wanted, by the stretch of commit time in which each is visible. A row that has not ended is
/// visible until [`Timestamp::MAX`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Window {
    Present,
    At(Timestamp),
    /// Those that began or ended in the range.
    ChangedIn(TimeRange),
    /// Those that have ended, but later than this.
    EndedAfter(Timestamp),
}

impl Window {
    pub fn admits(self, commit: Timestamp, until: Timestamp) -> bool {
        match self {
            Self::Present => until == Timestamp::MAX,
            Self::At(time) => commit <= time && time < until,
            // A commit that spilled may have replaced its own rows, which nobody ever saw.
            Self::ChangedIn(range) => commit < until && (range.contains(commit) || range.contains(until)),
            Self::EndedAfter(time) => commit < until && time < until && until < Timestamp::MAX,
        }
    }

    /// False only if no row with times in these bounds is wanted.
    pub fn may_admit(self, commits: TimeBounds, untils: TimeBounds) -> bool {
        match self {
            Self::Present => untils.greatest == Timestamp::MAX,
            Self::At(time) => commits.least <= time && time < untils.greatest,
            Self::ChangedIn(range) => range.overlaps(commits) || range.overlaps(untils),
            Self::EndedAfter(time) => time < untils.greatest && untils.least < Timestamp::MAX,
        }
    }
}

/// Some adjacent layers of one table, as one reader sees them.
#[derive(Clone)]
pub(crate) struct Stack {
    pub table: TableId,
    pub definition: Arc<Definition>,
    /// Oldest first.
    pub layers: Vec<Layer>,
    pub sight: Sight,
}

impl Stack {
    pub fn spec(&self) -> &TableSpec {
        &self.definition.spec
    }

    /// The time of the last commit in `range` that left a trace in these layers.
    pub fn last_commit_in(&self, mut range: TimeRange, reader: &Reader) -> Result<Option<Timestamp>> {
        let mut last = None;
        for layer in self.layers.iter().rev() {
            let found = match layer {
                Layer::Memory(memstore) => Some(memstore.last_write(Timestamp(range.to.0.saturating_sub(1)))),
                Layer::Run(run) => run.last_commit_in(range, self.spec(), reader)?,
            };
            if let Some(found) = found.filter(|found| *found > Timestamp::MIN && range.contains(*found)) {
                (last, range.from) = (Some(found), found.next());
            }
        }
        Ok(last)
    }
}
