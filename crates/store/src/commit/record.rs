//! What the log holds: one record for each group of commits.
//!
//! ```text
//! record := counters | { commit }
//! ```
//!
//! A commit that is being staged and one that recovery has read back take the same way into a snapshot,
//! [`Commit::apply`]. The types are generic only in how they name a run: by itself, or by its address on disk.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::CounterValues;
use crate::disk::Objects;
use crate::layer::{Layer, Run, RunAddress, Write};
use crate::table::{Definition, Snapshot, Table};
use crate::{Error, Result, TableId, Timestamp};

pub(crate) struct Record {
    pub counters: CounterValues,
    pub commits: Vec<Commit<RunAddress>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Commit<R = Run> {
    pub time: Timestamp,
    pub changes: Vec<Change<R>>,
}

/// All that one transaction did to one table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change<R = Run> {
    pub table: TableId,
    pub storage: Storage,
    /// Present after DDL.
    pub definition: Option<Arc<Definition>>,
    /// What the transaction spilled, oldest first.
    pub runs: Vec<R>,
    /// The writes above those, one for each key.
    pub writes: Vec<Write>,
}

/// What becomes of the rows that the table had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Storage {
    #[default]
    Kept,
    /// The table is new, or starts again empty.
    Fresh,
    Dropped,
}

impl Record {
    /// `commits` were each appended by [`Commit::encode`].
    pub fn encode(counters: &CounterValues, commits: &[u8]) -> Result<Vec<u8>> {
        Ok([&postcard::to_stdvec(counters)?, commits].concat())
    }

    pub fn decode(bytes: &[u8]) -> postcard::Result<Self> {
        let (counters, mut rest) = postcard::take_from_bytes(bytes)?;
        let mut commits = Vec::new();
        while !rest.is_empty() {
            let commit;
            (commit, rest) = postcard::take_from_bytes(rest)?;
            commits.push(commit);
        }
        Ok(Self { counters, commits })
    }
}

impl Commit {
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        Ok(postcard::to_io(self, out).map(drop)?)
    }

    /// Returns the bytes that it added to memstores. Earlier snapshots share those, but do not see the commit's time.
    pub fn apply(self, snapshot: &mut Snapshot) -> Result<usize> {
        let (time, mut bytes) = (self.time, 0);
        for Change { table: id, storage, definition, runs, writes } in self.changes {
            let definition = definition.map(|definition| Arc::unwrap_or_clone(definition).committed_at(time));
            match (storage, definition) {
                (Storage::Dropped, _) => {
                    Arc::make_mut(&mut snapshot.tables).remove(&id);
                    continue;
                }
                (Storage::Fresh, Some(definition)) => {
                    Arc::make_mut(&mut snapshot.tables).insert(id, Arc::new(Table::new(definition)));
                }
                (_, Some(definition)) => {
                    let table = snapshot.table_mut(id)?;
                    (table.definition, table.last_sealed_commit) = (Arc::new(definition), time);
                }
                (_, None) => {}
            }
            if !runs.is_empty() {
                let table = snapshot.table_mut(id)?;
                table.seal();
                table.sealed.extend(runs.into_iter().map(|run| Layer::Run(run.committed_at(time))));
                table.last_sealed_commit = time;
            }
            bytes += snapshot.table(id)?.memstore.apply(writes.into_iter().map(|write| (time, write)));
        }
        snapshot.through = time;
        Ok(bytes)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.changes.iter().flat_map(|change| &change.runs)
    }
}

impl Commit<RunAddress> {
    /// `snapshot` holds the commits before this one.
    pub fn open_runs(self, snapshot: &Snapshot, objects: &Objects) -> Result<Commit> {
        let open = |Change { table, storage, definition, runs, writes }: Change<RunAddress>| {
            let known = definition.as_ref().or(snapshot.tables.get(&table).map(|table| &table.definition));
            let open = |address| Run::open(address, table, &known.ok_or(Error::NoSuchTable(table))?.spec, objects);
            let runs = runs.into_iter().map(open).collect::<Result<_>>()?;
            Ok(Change { table, storage, definition, runs, writes })
        };
        Ok(Commit { time: self.time, changes: self.changes.into_iter().map(open).collect::<Result<_>>()? })
    }
}
