//! Writing locked rows. Each write merges into the newest row, applies retention, and stores what is left whole.

use std::collections::BTreeMap;

use arrow::array::{ArrayRef, TimestampMicrosecondArray};

use super::dynamic::{DynamicPut, Named};
use super::locked_rows::{Batch, Contents, Slot};
use super::own::Moment;
use super::sources::{Role, Source, Sources};
use super::{LockedRows, Transaction};
use crate::layer::Write;
use crate::rowkey::Rowkey;
use crate::table::{CellId, Cutoffs, DynamicCells, NO_DYNAMIC_CELLS, PackedRow, Row, Version};
use crate::value::Datum;
use crate::{ColumnId, Result, Timestamp};

/// A load starts with a batch that would fill this share of a block.
const LOAD_SHARE_MIN: usize = 4;
/// No row of a smaller batch can be too large to store.
const LOADED_BYTES_MAX: usize = 64 << 20;

/// Cells to write. Every array has one value for each position written.
#[derive(Clone, Debug, Default)]
pub struct Put {
    /// The positions to write, in order, so that the last write of a repeated key wins. `None` is all of them.
    pub positions: Option<Vec<usize>>,
    /// Columns outside the key. Those not named get no version.
    pub columns: Vec<(ColumnId, ArrayRef)>,
    /// More columns, written only where the put creates the row.
    pub defaults: Vec<(ColumnId, ArrayRef)>,
    pub dynamic: Vec<DynamicPut>,
    /// NULL, or `None`, asks for an automatic stamp.
    pub stamps: Option<TimestampMicrosecondArray>,
}

/// Versions to erase from a locked row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Erasure {
    pub position: usize,
    pub stamp: Timestamp,
    /// One cell's version, or with `None` every version at the stamp.
    pub cell: Option<CellId>,
}

/// What a write leaves to be done about dynamic cells.
#[derive(Default)]
pub(super) struct Aftermath {
    /// The positions at which a row ended, or began where an earlier one may have left cells.
    cleared: Vec<usize>,
    /// If a put has dynamic cells, the position of each of its writes, and the stamp unless it left no row.
    stamps: Vec<(usize, Option<Timestamp>)>,
}

impl Transaction {
    /// Creates rows, or adds versions to their cells.
    pub async fn put(&self, rows: &mut LockedRows, put: Put) -> Result<()> {
        let aftermath = self.put_columns(rows, &put)?;
        self.finish(&rows.batch, aftermath, put.dynamic).await
    }

    /// Removes rows with all their versions. `None` is every position.
    pub async fn delete(&self, rows: &mut LockedRows, positions: Option<&[usize]>) -> Result<()> {
        let aftermath = self.delete_rows(rows, positions)?;
        self.finish(&rows.batch, aftermath, Vec::new()).await
    }

    /// Removes versions. A row's `_ts` falls back to the newest that is left, and a row with none left is gone.
    pub async fn erase(&self, rows: &mut LockedRows, erasures: &[Erasure]) -> Result<()> {
        rows.unload();
        let (batch, mut whole) = (rows.batch.clone(), Vec::new());
        for Erasure { position, stamp, cell } in erasures {
            let row = rows.slots[batch.first(*position)].row(&batch.definition.spec)?;
            whole.extend(row.filter(|row| cell.is_none() || row.stamp == *stamp).map(|_| *position));
        }
        let dynamic = self.dynamic_cells(&batch, &whole).await?;
        let mut doomed = Named::new();
        for Erasure { position, stamp, cell } in erasures {
            let rowkey = batch.keys.value(*position);
            let at_stamp =
                dynamic.get(rowkey).filter(|_| cell.is_none()).unwrap_or(&NO_DYNAMIC_CELLS).written_at(*stamp);
            for cell in cell.clone().into_iter().chain(at_stamp.map(|cell| cell.id())) {
                if let CellId::Dynamic(family, name) = cell {
                    doomed.entry(family).or_default().push((rowkey.into(), name, *stamp));
                }
            }
        }
        let aftermath = self.erase_columns(rows, erasures, &dynamic)?;
        self.erase_dynamic(&batch, doomed).await?;
        self.finish(&batch, aftermath, Vec::new()).await
    }

    async fn finish(&self, batch: &Batch, aftermath: Aftermath, dynamic: Vec<DynamicPut>) -> Result<()> {
        if !aftermath.cleared.is_empty() {
            Box::pin(self.clear_dynamic(batch, &aftermath.cleared)).await?;
        }
        if !dynamic.is_empty() {
            Box::pin(self.put_dynamic(batch, dynamic, &aftermath.stamps)).await?;
        }
        self.spill_if_full().await
    }

    pub(super) fn put_columns(&self, rows: &mut LockedRows, put: &Put) -> Result<Aftermath> {
        let batch = rows.batch.clone();
        let sources = Sources::new(&batch, put)?;
        if put.positions.is_none() && put.dynamic.is_empty() && self.load(rows, &sources)? {
            let cleared = if batch.definition.retention.ends_rows() { (0..batch.len()).collect() } else { Vec::new() };
            return Ok(Aftermath { cleared, stamps: Vec::new() });
        }
        self.write(rows, |writer| {
            for index in 0..sources.rows {
                let position = batch.first(sources.position(index));
                let stamp = writer.put(position, &sources, index)?;
                if !put.dynamic.is_empty() {
                    writer.aftermath.stamps.push((position, writer.slots[position].is_present().then_some(stamp)));
                }
            }
            Ok(())
        })
    }

    pub(super) fn delete_rows(&self, rows: &mut LockedRows, positions: Option<&[usize]>) -> Result<Aftermath> {
        let count = positions.map_or(rows.len(), <[usize]>::len);
        self.write(rows, |writer| {
            let position = |index| positions.map_or(index, |positions| positions[index]);
            (0..count).try_for_each(|index| writer.store(writer.batch.first(position(index)), None, false))
        })
    }

    pub(super) fn erase_columns(
        &self,
        rows: &mut LockedRows,
        erasures: &[Erasure],
        dynamic: &BTreeMap<Rowkey, DynamicCells>,
    ) -> Result<Aftermath> {
        let mut by_row = BTreeMap::<_, Vec<_>>::new();
        for Erasure { position, stamp, cell } in erasures {
            by_row.entry(rows.batch.first(*position)).or_default().push((*stamp, cell.clone()));
        }
        self.write(rows, |writer| {
            by_row.into_iter().try_for_each(|(position, mut doomed)| {
                doomed.sort_unstable();
                writer.erase(
                    position,
                    &doomed,
                    dynamic.get(writer.batch.keys.value(position)).unwrap_or(&NO_DYNAMIC_CELLS),
                )
            })
        })
    }

    /// Adds a whole batch to the table's load, if it is large and all its rows are new. False if it did not.
    fn load(&self, rows: &mut LockedRows, sources: &Sources) -> Result<bool> {
        let (shared, mut state, batch) = (self.shared(), self.open_state()?, &*rows.batch);
        let is_loading = || state.work.own.table(batch.table).is_some_and(|table| table.memstore.holds_load());
        if rows.is_empty()
            || rows.len() < shared.options.block_rows / LOAD_SHARE_MIN && !is_loading()
            || !rows.are_all_new()
        {
            return Ok(false);
        }
        shared.objects.check_writable()?;
        let (moment, now) = (Moment::next(), shared.clock.now());
        let cutoffs = batch.definition.retention.cutoffs(moment.end(), now);
        if (0..sources.rows).any(|row| cutoffs.reach(sources.stamp(row).unwrap_or(now))) {
            return Ok(false);
        }
        rows.loaded = sources.new_rows(moment, now).filter(|new| new.bytes <= LOADED_BYTES_MAX);
        if let Some(new) = &rows.loaded {
            state.work.own.change(batch.table, moment).memstore.load(new, &batch.hashes);
        }
        Ok(rows.loaded.is_some())
    }

    fn write(&self, rows: &mut LockedRows, work: impl FnOnce(&mut Writer) -> Result<()>) -> Result<Aftermath> {
        self.shared().objects.check_writable()?;
        rows.unload();
        let mut state = self.open_state()?;
        let (batch, moment, now) = (&*rows.batch, Moment::next(), self.shared().clock.now());
        let cutoffs = batch.definition.retention.cutoffs(moment.end(), now);
        let mut writer = Writer {
            batch,
            slots: &mut rows.slots,
            moment,
            now,
            cutoffs,
            writes: Vec::with_capacity(batch.len()),
            aftermath: Aftermath::default(),
        };
        work(&mut writer)?;
        if !writer.writes.is_empty() {
            state.work.own.change(batch.table, moment).memstore.apply(writer.writes);
        }
        Ok(writer.aftermath)
    }
}

struct Writer<'a> {
    batch: &'a Batch,
    slots: &'a mut [Slot],
    moment: Moment,
    now: Timestamp,
    cutoffs: Cutoffs,
    writes: Vec<(Timestamp, Write)>,
    aftermath: Aftermath,
}

impl Writer<'_> {
    /// Gives the stamp that it wrote with.
    fn put(&mut self, position: usize, sources: &Sources, index: usize) -> Result<Timestamp> {
        let (slot, asked) = (&mut self.slots[position], sources.stamp(index));
        let Some(mut row) = slot.take_row(&self.batch.definition.spec)? else {
            if slot.replaces || self.batch.definition.retention.ends_rows() {
                self.aftermath.cleared.push(position);
            }
            return self.create(position, sources, index).map(|()| asked.unwrap_or(self.now));
        };
        // At the very last stamp the write replaces that version, and so still takes effect.
        let later = self.now.max(row.stamp.next()).min(Timestamp::LAST_STAMP);
        let automatic = if slot.has_own_stamp { row.stamp } else { later };
        let stamp = asked.unwrap_or(automatic);
        let has_own_stamp = asked.is_none() || slot.has_own_stamp && stamp <= row.stamp;
        row.stamp = row.stamp.max(stamp);
        for (column, source) in sources.columns.iter().enumerate() {
            if let Some(Source { role: Role::Always, values, versions, .. }) = source {
                row.write(column, Version { stamp, value: values.datum(index) }, *versions);
            }
        }
        self.store(position, Some(row), has_own_stamp).map(|()| stamp)
    }

    /// Packs a new row straight from the arrays.
    fn create(&mut self, position: usize, sources: &Sources, index: usize) -> Result<()> {
        let (spec, asked) = (&*self.batch.definition.spec, sources.stamp(index));
        let (stamp, history) = (asked.unwrap_or(self.now), sources.history(index));
        let row = PackedRow::new(spec, stamp, stamp, &history, |column, out| match &sources.columns[column] {
            Some(Source { role: Role::Key, values, .. }) => values.write(sources.position(index), out),
            Some(Source { values, .. }) => values.write(index, out),
            None => Datum::Null.write(out),
        })?;
        if self.cutoffs.reach(stamp) {
            return self.store(position, Some(row.unpack(spec)?), asked.is_none());
        }
        self.slots[position].contents = Contents::Packed(row.clone());
        self.slots[position].has_own_stamp = asked.is_none();
        self.record(position, Some(row));
        Ok(())
    }

    fn erase(&mut self, position: usize, doomed: &[(Timestamp, Option<CellId>)], dynamic: &DynamicCells) -> Result<()> {
        let (slot, spec) = (&mut self.slots[position], &*self.batch.definition.spec);
        let Some(row) = slot.take_row(spec)? else { return Ok(()) };
        let stamp = row.stamp;
        let left = row.erase(spec, doomed, dynamic);
        let has_own_stamp = slot.has_own_stamp && left.as_ref().is_some_and(|row| row.stamp == stamp);
        self.store(position, left, has_own_stamp)
    }

    fn store(&mut self, position: usize, row: Option<Row>, has_own_stamp: bool) -> Result<()> {
        let (definition, time) = (&*self.batch.definition, self.moment.time(has_own_stamp));
        let row = row.and_then(|row| definition.retention.apply(row, &definition.spec, time, self.now));
        let packed = row.as_ref().map(|row| row.pack(&definition.spec)).transpose()?;
        self.slots[position].settle(row, time);
        self.record(position, packed);
        Ok(())
    }

    fn record(&mut self, position: usize, row: Option<PackedRow>) {
        let slot = &mut self.slots[position];
        if row.is_some() || slot.replaces {
            self.aftermath.cleared.extend(row.is_none().then_some(position));
            let write = Write { key: self.batch.keys.value(position).into(), row, replaces: slot.replaces };
            self.writes.push((self.moment.time(slot.has_own_stamp), write));
            (slot.replaces, slot.written_by_statement) = (true, true);
        }
    }
}
