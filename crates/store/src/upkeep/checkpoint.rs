//! A checkpoint: every table as of one log record, wholly in runs. Its stored form is the manifest.
//!
//! A manifest takes effect when the control file names it, which is after it and its runs have been synced.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::commit::CounterValues;
use crate::disk::{Control, Note, Object, ObjectId, Objects, Space};
use crate::layer::{Layer, Run, RunAddress};
use crate::table::{Definition, Snapshot, Table};
use crate::{Error, Result, TableId, Timestamp};

/// It keeps its runs from being freed.
#[derive(Clone)]
pub(crate) struct Checkpoint {
    /// Its tables' memstores belong to later records, and are no part of it.
    pub(super) snapshot: Snapshot,
    pub(super) counters: CounterValues,
    /// The last record that it covers.
    pub(super) last_record: u64,
    /// The last record that the control file vouches for, which may be a later one.
    pub(super) noted_record: u64,
    pub(super) manifest: Option<Arc<Object>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest<R> {
    last_record: u64,
    last_commit: Timestamp,
    /// Its runs lack what had expired by then, so the clock must never show an earlier time.
    clock: Timestamp,
    counters: CounterValues,
    tables: Vec<StoredTable<R>>,
}

#[derive(Serialize, Deserialize)]
struct StoredTable<R> {
    id: TableId,
    definition: Arc<Definition>,
    last_commit: Timestamp,
    forgotten: Timestamp,
    runs: Vec<R>,
}

impl Manifest<RunAddress> {
    pub fn read(id: ObjectId, objects: &Objects) -> Result<Self> {
        let damaged = |why| Error::corrupt("the list of tables in \"blocks\"", why);
        let bytes = objects.read_document(Space::Blocks, id)?;
        let bytes = bytes.ok_or_else(|| damaged("it is missing or fails its checksum"))?;
        postcard::from_bytes(&bytes).map_err(|_| damaged("it cannot be decoded"))
    }
}

impl Checkpoint {
    /// The checkpoint that the control file names, and the time at which it was written.
    pub(super) fn load(control: Control, objects: &Objects) -> Result<(Self, Timestamp)> {
        let (mut snapshot, noted_record) = (Snapshot::empty(), control.last_record);
        let Some(id) = control.manifest else {
            let counters = CounterValues::default();
            return Ok((Self { snapshot, counters, last_record: 0, noted_record, manifest: None }, Timestamp::MIN));
        };
        let Manifest { last_record, last_commit, clock, counters, tables } = Manifest::read(id, objects)?;
        snapshot.through = last_commit;
        for StoredTable { id, definition, last_commit, forgotten, runs } in tables {
            let open = |address| Run::open(address, id, &definition.spec, objects).map(Layer::Run);
            let sealed = runs.into_iter().map(open).collect::<Result<_>>()?;
            let table =
                Table { definition, sealed, memstore: Arc::default(), last_sealed_commit: last_commit, forgotten };
            Arc::make_mut(&mut snapshot.tables).insert(id, Arc::new(table));
        }
        Ok((Self { snapshot, counters, last_record, noted_record, manifest: Some(Arc::new(objects.adopt(id))) }, clock))
    }

    /// Makes this the checkpoint that recovery starts from.
    pub(super) fn save(&mut self, clock: Timestamp, objects: &Objects) -> Result<()> {
        let tables = self.snapshot.tables.iter().map(|(id, table)| StoredTable {
            id: *id,
            definition: table.definition.clone(),
            last_commit: table.last_sealed_commit,
            forgotten: table.forgotten,
            runs: table.runs().collect(),
        });
        let manifest = Manifest {
            last_record: self.last_record,
            last_commit: self.snapshot.through,
            clock,
            counters: self.counters.clone(),
            tables: tables.collect(),
        };
        let object = objects.create();
        objects.write_document(Space::Blocks, object.id, &postcard::to_stdvec(&manifest)?)?;
        objects.sync(Space::Blocks)?;
        self.manifest = Some(Arc::new(object));
        self.note(self.last_record, objects)
    }

    /// Writes the control file. `record` must be synced, or covered by the checkpoint.
    pub(super) fn note(&mut self, record: u64, objects: &Objects) -> Result<()> {
        self.noted_record = self.noted_record.max(record);
        let control =
            Control { manifest: self.manifest.as_ref().map(|object| object.id), last_record: self.noted_record };
        objects.write_note(Note::Control, &control.encode()?)
    }
}
