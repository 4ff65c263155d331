//! Checkpoints: every memstore is sealed at one point of the log and flushed, and the log up to there is removed.

use std::ops::Range;

use super::{Checkpoint, Rewrite};
use crate::disk::{ObjectId, Space};
use crate::layer::{Layer, Reach, Run, Sight, Stack};
use crate::store::Shared;
use crate::table::{Snapshot, Table};
use crate::{Result, TableId, TimeRange, Timestamp};

/// A run that is to take the place of some adjacent layers.
pub(super) struct Replacement {
    table: TableId,
    old: Vec<Layer>,
    /// `None` if nothing is left of them.
    new: Option<Run>,
    forgotten: Timestamp,
}

impl Replacement {
    pub fn bytes(&self) -> u64 {
        self.new.as_ref().map_or(0, Run::stored_bytes)
    }

    pub fn apply(&self, snapshot: &mut Snapshot) {
        if let Ok(table) = snapshot.table_mut(self.table) {
            table.replace(&self.old, self.new.clone(), self.forgotten);
        }
    }
}

impl Shared {
    pub fn checkpoint(&self) -> Result<()> {
        // Memstores that cannot be flushed must not go on growing.
        self.flush().inspect_err(|error| self.objects.refuse_writes(error))?;
        self.collect_garbage()
    }

    fn flush(&self) -> Result<()> {
        let mut checkpoint = self.upkeep.checkpoint.lock();
        let mut pause = self.pause_commits();
        // The memstores may hold a commit that has just failed.
        self.objects.check_writable()?;
        let last_record = pause.tail.last_record;
        if last_record == checkpoint.last_record {
            return Ok(());
        }
        let sealed = pause.publish(Snapshot::seal);
        let (now, covered_runs, covered_bytes) = (self.clock.now(), pause.head.runs.len(), pause.head.bytes);
        let (snapshot, counters) = (Snapshot::clone(&sealed), self.counters.all());
        let mut next = Checkpoint { snapshot, counters, last_record, ..checkpoint.clone() };
        drop(pause);

        for (id, table) in sealed.tables.iter() {
            for place in (0..table.sealed.len()).filter(|place| table.sealed[*place].as_run().is_none()) {
                let replacement = self.merge(*id, table, place..place + 1, None, now)?;
                self.upkeep.flushes.add(replacement.bytes());
                replacement.apply(&mut next.snapshot);
                self.pause_commits().publish(|snapshot| replacement.apply(snapshot));
            }
        }
        next.save(now, &self.objects)?;
        let covered_records = (ObjectId(checkpoint.last_record + 1), ObjectId(next.last_record));
        *checkpoint = next;
        {
            let mut head = self.log.head();
            head.runs.drain(..covered_runs);
            head.bytes -= covered_bytes;
        }
        self.upkeep.compactor.ring();
        self.objects.remove(Space::Log, covered_records.0, covered_records.1)
    }

    /// The commit time before which nobody can ask for the table's history. Its definition must still hold at `now`.
    pub(super) fn horizon(&self, table: &Table, now: Timestamp) -> Timestamp {
        table.definition.oldest_readable(now).min(self.validators.oldest_snapshot())
    }

    /// Writes some of a table's sealed layers as one run.
    pub(super) fn merge(
        &self,
        id: TableId,
        table: &Table,
        layers: Range<usize>,
        owner: Option<Stack>,
        now: Timestamp,
    ) -> Result<Replacement> {
        let (keeps_shadows, horizon) = (layers.start > 0, self.horizon(table, now));
        let (definition, layers) = (table.definition.clone(), table.sealed[layers].to_vec());
        let stack = Stack { table: id, definition, layers, sight: Sight::ALL };
        let unreachable = TimeRange { from: table.forgotten, to: horizon.next() };
        let forgotten = stack.last_commit_in(unreachable, &self.reader(Reach::DiskOnly))?.unwrap_or(Timestamp::MIN);
        let new = Rewrite { stack: &stack, horizon, keeps_past: true, keeps_shadows, owner }.write(self)?;
        Ok(Replacement { table: id, old: stack.layers, new, forgotten })
    }

    /// Notes how far the synced log reaches in the control file, which outlasts a power cut.
    pub fn note_end_of_log(&self) -> Result<()> {
        let mut checkpoint = self.upkeep.checkpoint.lock();
        let synced_record = self.log.tail().synced_record;
        checkpoint.note(synced_record, &self.objects)
    }
}
