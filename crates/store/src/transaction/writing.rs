//! Writing locked rows. Each write merges into the newest row, applies retention, and stores what is left whole.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, TimestampMicrosecondArray};

use super::locked_rows::{Batch, Contents, Slot};
use super::own::Moment;
use super::{LockedRows, Transaction};
use crate::layer::Write;
use crate::table::{Cutoffs, PackedRow, Row, Version, write_null_version};
use crate::value::{ColumnReader, Datum};
use crate::{ColumnId, Error, Result, Timestamp};

/// Cells to write. Every array has one value for each position written.
#[derive(Clone, Debug, Default)]
pub struct Put {
    /// The positions to write, in order, so that the last write of a repeated key wins. `None` is all of them.
    pub positions: Option<Vec<usize>>,
    /// Columns outside the key. Those not named get no version.
    pub columns: Vec<(ColumnId, ArrayRef)>,
    /// More columns, written only where the put creates the row.
    pub defaults: Vec<(ColumnId, ArrayRef)>,
    /// NULL, or `None`, asks for an automatic stamp.
    pub stamps: Option<TimestampMicrosecondArray>,
}

/// Versions to erase from a locked row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Erasure {
    pub position: usize,
    pub stamp: Timestamp,
    /// One cell's version, or with `None` every version at the stamp.
    pub column: Option<ColumnId>,
}

impl Transaction {
    /// Creates rows, or adds versions to their cells.
    pub async fn put(&self, rows: &mut LockedRows, put: Put) -> Result<()> {
        let count = put.positions.as_ref().map_or(rows.len(), Vec::len);
        self.write(rows, |writer| {
            let sources = Sources::new(writer.batch, &put, count)?;
            (0..count).try_for_each(|index| writer.put(&sources, index))
        })?;
        self.spill_if_full().await
    }

    /// Removes rows with all their versions. `None` is every position.
    pub async fn delete(&self, rows: &mut LockedRows, positions: Option<&[usize]>) -> Result<()> {
        let count = positions.map_or(rows.len(), <[usize]>::len);
        self.write(rows, |writer| {
            let position = |index| positions.map_or(index, |positions| positions[index]);
            (0..count).try_for_each(|index| writer.store(writer.batch.first(position(index)), None, false))
        })?;
        self.spill_if_full().await
    }

    /// Removes versions. A row's `_ts` falls back to the newest that is left, and a row with none left is gone.
    pub async fn erase(&self, rows: &mut LockedRows, erasures: &[Erasure]) -> Result<()> {
        let mut by_row = BTreeMap::<_, Vec<_>>::new();
        for erasure in erasures {
            by_row.entry(rows.batch.first(erasure.position)).or_default().push((erasure.stamp, erasure.column));
        }
        self.write(rows, |writer| by_row.iter().try_for_each(|(position, doomed)| writer.erase(*position, doomed)))?;
        self.spill_if_full().await
    }

    fn write(&self, rows: &mut LockedRows, work: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
        self.shared().objects.check_writable()?;
        let mut state = self.open_state()?;
        let (batch, moment, now) = (&*rows.batch, Moment::next(), self.shared().clock.now());
        let cutoffs = batch.definition.retention.cutoffs(moment.end(), now);
        let mut writer = Writer { batch, slots: &mut rows.slots, moment, now, cutoffs, writes: Vec::new() };
        work(&mut writer)?;
        if !writer.writes.is_empty() {
            state.work.own.change(batch.table, moment).memstore.apply(writer.writes);
        }
        Ok(())
    }
}

/// Where a put finds the value of a column.
enum Source<'a> {
    /// By the position in the batch; the others go by the index in the put.
    Key(ColumnReader<'a>),
    Always(ColumnReader<'a>),
    OnCreation(ColumnReader<'a>),
    Nowhere,
}

struct Sources<'a> {
    put: &'a Put,
    /// One for each column of the spec.
    columns: Vec<Source<'a>>,
}

impl<'a> Sources<'a> {
    fn new(batch: &'a Batch, put: &'a Put, count: usize) -> Result<Self> {
        let spec = &batch.definition.spec;
        let mut columns: Vec<_> = spec.columns.iter().map(|_| Source::Nowhere).collect();
        let mut add = |id: ColumnId, array: &'a ArrayRef, rows: usize, source: fn(ColumnReader<'a>) -> Source<'a>| {
            let position = spec.position(id)?;
            if array.len() != rows || !array.data_type().equals_datatype(&spec.columns[position].data_type) {
                return Err(Error::Internal(format!("the values for column {} of {} do not fit it", id.0, spec.name)));
            }
            columns[position] = source(ColumnReader::new(array)?);
            Ok(())
        };
        put.defaults.iter().try_for_each(|(id, array)| add(*id, array, count, Source::OnCreation))?;
        put.columns.iter().try_for_each(|(id, array)| add(*id, array, count, Source::Always))?;
        let mut keys = spec.key_columns.iter().zip(&batch.key_columns);
        keys.try_for_each(|(id, array)| add(*id, array, batch.len(), Source::Key))?;
        let allowed = Timestamp::FIRST_STAMP.0..=Timestamp::LAST_STAMP.0;
        if put.stamps.iter().flatten().flatten().any(|stamp| !allowed.contains(&stamp)) {
            return Err(Error::StampOutOfRange);
        }
        Ok(Self { put, columns })
    }

    fn position(&self, index: usize) -> usize {
        self.put.positions.as_ref().map_or(index, |positions| positions[index])
    }

    fn stamp(&self, index: usize) -> Option<Timestamp> {
        self.put.stamps.as_ref().filter(|stamps| stamps.is_valid(index)).map(|stamps| Timestamp(stamps.value(index)))
    }
}

struct Writer<'a> {
    batch: &'a Batch,
    slots: &'a mut [Slot],
    moment: Moment,
    now: Timestamp,
    cutoffs: Cutoffs,
    writes: Vec<(Timestamp, Write)>,
}

impl Writer<'_> {
    fn put(&mut self, sources: &Sources, index: usize) -> Result<()> {
        let position = self.batch.first(sources.position(index));
        let (slot, asked) = (&mut self.slots[position], sources.stamp(index));
        let Some(mut row) = slot.take_row(&self.batch.definition.spec)? else {
            return self.create(position, sources, index);
        };
        let automatic = if slot.has_own_stamp { row.stamp } else { self.now.max(row.stamp.next()) };
        let stamp = asked.unwrap_or(automatic);
        let has_own_stamp = asked.is_none() || slot.has_own_stamp && stamp <= row.stamp;
        row.stamp = row.stamp.max(stamp);
        for (column, source) in sources.columns.iter().enumerate() {
            if let Source::Always(values) = source {
                row.write(column, Version { stamp, value: values.datum(index) });
            }
        }
        self.store(position, Some(row), has_own_stamp)
    }

    /// Packs a new row straight from the arrays.
    fn create(&mut self, position: usize, sources: &Sources, index: usize) -> Result<()> {
        let (spec, asked) = (&*self.batch.definition.spec, sources.stamp(index));
        let (stamp, mut history) = (asked.unwrap_or(self.now), Vec::new());
        for (column, source) in spec.columns.iter().zip(&sources.columns) {
            if matches!(source, Source::Always(values) | Source::OnCreation(values) if values.is_null(index)) {
                write_null_version(column.id, &mut history);
            }
        }
        let row = PackedRow::new(spec, stamp, stamp, &history, |column, out| match &sources.columns[column] {
            Source::Key(values) => values.write(sources.position(index), out),
            Source::Always(values) | Source::OnCreation(values) => values.write(index, out),
            Source::Nowhere => Datum::Null.write(out),
        })?;
        if stamp <= self.cutoffs.rows.max(self.cutoffs.versions) {
            return self.store(position, Some(row.unpack(spec)?), asked.is_none());
        }
        self.slots[position].contents = Contents::Packed(row.clone());
        self.slots[position].has_own_stamp = asked.is_none();
        self.record(position, Some(row));
        Ok(())
    }

    fn erase(&mut self, position: usize, doomed: &[(Timestamp, Option<ColumnId>)]) -> Result<()> {
        let (slot, spec) = (&mut self.slots[position], &*self.batch.definition.spec);
        let Some(row) = slot.take_row(spec)? else { return Ok(()) };
        let stamp = row.stamp;
        let left = row.erase(spec, doomed);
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
            let write = Write { key: self.batch.keys.value(position).into(), row, replaces: slot.replaces };
            self.writes.push((self.moment.time(slot.has_own_stamp), write));
            (slot.replaces, slot.written_by_statement) = (true, true);
        }
    }
}
