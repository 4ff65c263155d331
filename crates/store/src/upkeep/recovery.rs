//! Recovery: the last checkpoint, then the log's later records in order.
//!
//! Records are numbered without gaps. Only the very last may be incomplete, and only if no note says that it was
//! synced: that is a commit which was never acknowledged. Anything else is damage, and an error.

use std::collections::BTreeSet;

use super::Checkpoint;
use crate::commit::{CounterValues, Record, Staged, Written};
use crate::disk::{Control, Note, ObjectId, Objects, Space};
use crate::layer::Run;
use crate::{Error, Result, Timestamp};

pub(crate) struct Recovered {
    pub checkpoint: Checkpoint,
    pub staged: Staged,
    pub written: Written,
    pub counters: CounterValues,
    /// The clock has shown at least this time.
    pub clock: Timestamp,
}

pub(crate) fn recover(objects: &Objects) -> Result<Recovered> {
    let control = objects.read_note(Note::Control)?.map(|bytes| Control::decode(&bytes)).transpose()?;
    let (mut checkpoint, clock) = Checkpoint::load(control.unwrap_or_default(), objects)?;
    let (mut staged, mut counters) = (Staged::new(checkpoint.snapshot.clone()), checkpoint.counters.clone());
    let mut written = Written { last_record: checkpoint.last_record, synced_record: 0 };
    while let Some(record) = read_record(written.last_record + 1, objects)? {
        counters.overlay(record.counters);
        for commit in record.commits {
            staged.advance(commit.open_runs(&staged.snapshot, objects)?)?;
        }
        written.last_record += 1;
    }
    let unreadable = ObjectId(written.last_record + 1);
    let synced_record = checkpoint.noted_record.max(objects.read_number(Note::Synced)?.unwrap_or(0));
    if unreadable.0 <= synced_record || objects.first_from(Space::Log, ObjectId(unreadable.0 + 1))?.is_some() {
        return Err(lost_record(unreadable.0));
    }
    objects.remove(Space::Log, unreadable, unreadable)?;
    objects.remove(Space::Log, ObjectId(0), ObjectId(checkpoint.last_record))?;
    // What was read may have been no further than the kernel's cache, and readers are about to see it.
    written.sync(written.last_record, objects)?;
    checkpoint.note(written.last_record, objects)?;

    let runs = checkpoint.snapshot.tables.values().flat_map(|table| table.runs()).chain(&staged.backlog.runs);
    let held: BTreeSet<_> = runs.map(Run::id).chain(checkpoint.manifest.as_ref().map(|object| object.id)).collect();
    for orphan in objects.list(Space::Blocks)?.into_iter().filter(|id| !held.contains(id)) {
        drop(objects.adopt(orphan));
    }
    Ok(Recovered { clock: clock.max(staged.snapshot.through), checkpoint, staged, written, counters })
}

/// `None` if it is missing in part, or fails its checksum.
pub(super) fn read_record(number: u64, objects: &Objects) -> Result<Option<Record>> {
    let bytes = objects.read_document(Space::Log, ObjectId(number))?;
    bytes.map(|bytes| Record::decode(&bytes).map_err(|_| lost_record(number))).transpose()
}

pub(super) fn lost_record(number: u64) -> Error {
    Error::corrupt("the commit log in \"log\"", format!("record {number} is missing or fails its checksum"))
}
