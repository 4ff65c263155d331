//! Writing adjacent layers as one run. Flushes, compactions and spills are all this.
//!
//! Invariant: from the horizon on, every read of the run gives what the same read of the layers would.

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;

use crate::column::KeyHash;
use crate::layer::{
    Block, BlockCache, Chunk, Layer, MemoryRow, Part, Reach, Reader, Run, RunWriter, Section, Selection, Stack, Window,
    times, write_load,
};
use crate::read::{Plan, Shape};
use crate::store::Shared;
use crate::table::{CELL_ROWKEY, Definition};
use crate::{Error, Result, Timestamp};

/// A rewrite has a cache of its own, so that it evicts nothing of the readers'. It needs each block for a moment only.
const CACHE_BYTES: usize = 16 << 20;

pub(crate) struct Rewrite<'a> {
    pub stack: &'a Stack,
    /// What had ended or expired by this commit time is left out.
    pub horizon: Timestamp,
    /// False for a transaction's own layers, whose past nobody else has seen.
    pub keeps_past: bool,
    /// False if there is no layer below.
    pub keeps_shadows: bool,
    /// For all the layers of a cell table, its owner as of the same commit. Orphans are then left out.
    pub owner: Option<Stack>,
}

impl Rewrite<'_> {
    /// The run, not yet synced, unless it would be empty.
    pub fn write(&self, shared: &Shared) -> Result<Option<Run>> {
        let (stack, cache) = (self.stack, BlockCache::new(CACHE_BYTES));
        let reader = Reader { objects: &shared.objects, cache: &cache, reach: Reach::Disk };
        let keys = stack.layers.iter().map(|layer| match layer {
            Layer::Memory(memstore) => memstore.key_count(),
            Layer::Run(run) => run.entries(),
        });
        let mut writer =
            RunWriter::new(&shared.objects, stack.table, stack.spec(), shared.options.block_rows, keys.sum());
        if let ([Layer::Memory(memstore)], Timestamp::MIN) = (stack.layers.as_slice(), self.horizon)
            && let Some(load) = memstore.load_of(stack.spec())
        {
            write_load(&load, &mut writer)?;
            return writer.finish(self.horizon);
        }
        let sections =
            [(Section::Current, true), (Section::Past, self.keeps_past), (Section::Shadows, self.keeps_shadows)];
        for (section, _) in sections.into_iter().filter(|(_, kept)| *kept) {
            let (mut walk, mut last_shadow) = (self.plan(section).walk(), None);
            while let Some(mut chunk) = walk.next(&reader)? {
                if shared.upkeep.is_stopping() {
                    return Err(Error::Closed);
                }
                if section == Section::Shadows && chunk.rows > 0 {
                    chunk = first_of_each_key(chunk, &mut last_shadow)?;
                }
                writer.append(section, &chunk)?;
            }
        }
        writer.finish(self.horizon)
    }

    fn plan(&self, section: Section) -> Plan {
        let definition = self.stack.definition.clone();
        let owner = self.owner.clone().filter(|_| section == Section::Current);
        let shape =
            Survivors { parts: section.parts(&definition.spec), definition, owner, section, horizon: self.horizon };
        let window = if section == Section::Past { Window::EndedAfter(self.horizon) } else { Window::Present };
        Plan { shadows: section == Section::Shadows, ..Plan::stored_order(self.stack.clone(), window, Arc::new(shape)) }
    }
}

/// Of a key's shadows, only the oldest fell on the layers below. It comes first.
fn first_of_each_key(chunk: Chunk, last: &mut Option<Vec<u8>>) -> Result<Chunk> {
    let keys = chunk.keys()?;
    let before = |row: usize| if row == 0 { last.as_deref() } else { Some(keys.value(row - 1)) };
    let is_first = BooleanBuffer::collect_bool(chunk.rows, |row| before(row) != Some(keys.value(row)));
    *last = Some(keys.value(chunk.rows - 1).to_vec());
    chunk.filter(&BooleanArray::new(is_first, None))
}

/// A row that has ended counts too: reads of the past may find cells through it that expired before it ended.
fn stores_any_row(table: &Stack, key: &[u8], reader: &Reader) -> Result<bool> {
    let hash = KeyHash::of(key);
    for run in table.layers.iter().filter_map(Layer::as_run).filter(|run| run.may_contain(hash)) {
        for section in [Section::Current, Section::Past] {
            if run.locate(section, key, table.spec(), reader)?.is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Stored rows as retention leaves them at the horizon, with all their parts.
struct Survivors {
    definition: Arc<Definition>,
    owner: Option<Stack>,
    section: Section,
    parts: Vec<Part>,
    horizon: Timestamp,
}

impl Survivors {
    fn survivors(&self, mut selection: Selection, reader: &Reader) -> Result<Selection> {
        let Definition { spec, retention, .. } = &*self.definition;
        if let Some(owner) = &self.owner {
            let rowkeys = selection.part(Part::Column(CELL_ROWKEY), spec, reader)?;
            let has_row = rowkeys.as_binary_view().iter().flatten().map(|rowkey| stores_any_row(owner, rowkey, reader));
            selection.retain(has_row.collect::<Result<_>>()?);
        }
        let known = selection.times()?;
        let cutoffs = retention.cutoffs(known.commits.least, self.horizon);
        if cutoffs.versions < known.oldest_version && !retention.changed_after(known.commits.least) {
            if cutoffs.rows >= known.stamps.least {
                let stamps = selection.part(Part::Stamp, spec, reader)?;
                selection.retain(times(&stamps).map(|stamp| stamp > cutoffs.rows).collect());
            }
            return Ok(selection);
        }
        let (keys, untils) = (selection.keys(spec, reader)?, selection.part(Part::Until, spec, reader)?);
        let rows = selection.rows(|_| true, spec, reader)?.into_iter().zip(times(&untils)).zip(keys.iter().flatten());
        let mut left = Vec::new();
        for (((commit, row), until), key) in rows {
            if let Some(row) = retention.apply(row, spec, commit, self.horizon) {
                left.push(MemoryRow { key: key.into(), commit, until, row: Some(row.pack(spec)?) });
            }
        }
        Ok(Selection::Memory(left))
    }
}

impl Shape for Survivors {
    fn wants(&self, run: &Run, block: &Block) -> bool {
        let known = run.times(block);
        self.section == Section::Shadows
            || known.stamps.greatest > self.definition.retention.cutoffs(known.commits.greatest, self.horizon).rows
    }

    fn chunk(&self, selection: Selection, with_keys: bool, reader: &Reader) -> Result<Chunk> {
        let selection = if self.section == Section::Shadows { selection } else { self.survivors(selection, reader)? };
        selection.chunk(&self.parts, with_keys, &self.definition.spec, reader)
    }
}
