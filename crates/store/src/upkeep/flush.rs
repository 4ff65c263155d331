//! Making a checkpoint: every memstore is sealed at one point of the log and flushed, and the log up to there is removed.

use super::Checkpoint;
use crate::Result;
use crate::commit::Backlog;
use crate::disk::{ObjectId, Space};
use crate::error::without_panic;
use crate::store::Shared;

impl Shared {
    pub fn checkpoint(&self) -> Result<()> {
        // Memstores that cannot be flushed must not go on growing.
        without_panic(|| self.flush()).inspect_err(|error| self.objects.refuse_writes(error))?;
        self.collect_garbage()
    }

    fn flush(&self) -> Result<()> {
        let mut checkpoint = self.upkeep.checkpoint.lock();
        let mut pause = self.pause_commits();
        // The memstores may hold a commit that has just failed.
        self.objects.check_writable()?;
        let last_record = pause.last_record();
        if last_record == checkpoint.last_record {
            return Ok(());
        }
        let (sealed, now, counters) = (pause.seal(), self.clock.now(), self.counters.all());
        drop(pause);

        let mut next = Checkpoint { snapshot: sealed.clone(), counters, last_record, ..checkpoint.clone() };
        for (id, table) in sealed.tables.iter() {
            for place in (0..table.sealed.len()).filter(|place| table.sealed[*place].as_run().is_none()) {
                let replacement = self.rewrite(*id, table, place..place + 1, None, now)?;
                self.upkeep.flushes.add(replacement.bytes());
                replacement.apply(&mut next.snapshot);
                self.log.amend(|snapshot| replacement.apply(snapshot));
            }
        }
        next.save(now, &self.objects)?;
        let covered_records = (ObjectId(checkpoint.last_record + 1), ObjectId(next.last_record));
        *checkpoint = next;
        self.log.staged().flushing = Backlog::default();
        self.upkeep.compactor.ring();
        self.objects.remove(Space::Log, covered_records.0, covered_records.1)
    }

    /// Notes how far the synced log reaches in the control file, which outlasts a power cut.
    pub fn note_end_of_log(&self) -> Result<()> {
        let mut checkpoint = self.upkeep.checkpoint.lock();
        let synced_record = self.log.written().synced_record;
        checkpoint.note(synced_record, &self.objects)
    }
}
