//! Turns selections of stored rows into what a request asks for.
//!
//! Where the metadata proves that every cell's stored value is the one to show, the stored columns are handed on as
//! they are. Otherwise each row is assembled with its versions and passed through retention.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{prep_null_mask_filter, take};
use arrow::datatypes::SchemaRef;

use super::cursor::to_batch;
use super::dynamic::CellTables;
use super::prefix::Prefix;
use super::{BlockFilter, Field, Line, LineBuilder, ReadMode, RowFilter, ScanRequest, Shape, schema_of, stamp_array};
use crate::layer::{Block, BlockRows, Chunk, Part, Reader, RowTimes, Run, Selection, times};
use crate::rowkey::Rowkeys;
use crate::table::{Definition, NO_DYNAMIC_CELLS};
use crate::time::TimeBounds;
use crate::{Error, Result, TableSpec, TimeRange, Timestamp};

/// With fewer than one row in this many selected, it is cheaper to copy those out than to filter the others too.
const SPARSE: usize = 8;

pub(super) struct Output {
    pub definition: Arc<Definition>,
    cell_tables: Option<CellTables>,
    /// When expiry is judged.
    time: Timestamp,
    mode: ReadMode,
    /// The request's fields, and after them those of its row filter.
    pub fields: Vec<Field>,
    asked: usize,
    /// The stored part that each of `fields` is, if they all are one.
    parts: Option<Vec<Part>>,
    pub time_range: TimeRange,
    block_filter: Option<Arc<dyn BlockFilter>>,
    row_filter: Option<(Arc<dyn RowFilter>, SchemaRef)>,
    ends_of_prefix: Option<usize>,
}

impl Output {
    pub fn new(
        request: &ScanRequest,
        definition: Arc<Definition>,
        cell_tables: Option<CellTables>,
        time: Timestamp,
    ) -> Result<Self> {
        let filter_fields = request.row_filter.as_ref().map_or(&[][..], |filter| filter.fields());
        let fields = [&request.fields, filter_fields].concat();
        let part = |field: &Field| match field {
            Field::Column(id) => Some(Part::Column(*id)),
            Field::Stamp => Some(Part::Stamp),
            _ => None,
        };
        let row_filter = match &request.row_filter {
            Some(filter) => Some((filter.clone(), schema_of(filter_fields, &definition.spec)?)),
            None => None,
        };
        Ok(Self {
            definition,
            cell_tables,
            time,
            mode: request.mode,
            parts: fields.iter().map(part).collect(),
            fields,
            asked: request.fields.len(),
            time_range: request.time_range,
            block_filter: request.block_filter.clone(),
            row_filter,
            ends_of_prefix: request.ends_of_prefix,
        })
    }

    fn spec(&self) -> &TableSpec {
        &self.definition.spec
    }

    fn prefix(&self) -> Option<Prefix<'_>> {
        self.ends_of_prefix.map(|columns| Prefix { key: &self.spec().key, columns })
    }

    /// Whether each row with these times, unless it has expired whole, gives one line that holds its stored values.
    fn shows_stored_values(&self, known: &RowTimes) -> bool {
        let shows_newest = match self.mode {
            ReadMode::Rows => true,
            ReadMode::TimeRange(range) => range.covers(known.versions()),
            ReadMode::Versions | ReadMode::Cells | ReadMode::Changes { .. } => false,
        };
        shows_newest
            && self.definition.retention.cutoffs(known.commits.least, self.time).versions < known.oldest_version
    }

    /// The stamps that a row stored at `commit` must have, to be shown.
    fn stamps_shown(&self, commit: Timestamp) -> TimeRange {
        let from = self.definition.retention.cutoffs(commit, self.time).rows.next();
        self.time_range.intersect(TimeRange { from, to: Timestamp::MAX })
    }

    fn stored_values(
        &self,
        mut selection: Selection,
        parts: &[Part],
        known: &RowTimes,
        with_keys: bool,
        reader: &Reader,
    ) -> Result<Chunk> {
        let strictest = self.stamps_shown(known.commits.least);
        if !strictest.covers(known.stamps) {
            let stamps = selection.part(Part::Stamp, self.spec(), reader)?;
            let keep = if strictest == self.stamps_shown(known.commits.greatest) {
                BooleanBuffer::from_iter(times(&stamps).map(|stamp| strictest.contains(stamp)))
            } else {
                let commits = selection.part(Part::Commit, self.spec(), reader)?;
                let rows = times(&stamps).zip(times(&commits));
                BooleanBuffer::from_iter(rows.map(|(stamp, commit)| self.stamps_shown(commit).contains(stamp)))
            };
            selection.retain(keep);
        }
        let read = |selection: &Selection, parts: &[Part], with_keys| {
            if selection.len() == 0 {
                return Ok(Chunk::empty());
            }
            let mut chunk = selection.chunk(parts, with_keys, self.spec(), reader)?;
            let stamps = chunk.columns.iter_mut().zip(parts).filter(|(_, part)| **part == Part::Stamp);
            stamps.for_each(|(column, _)| *column = stamp_array(column));
            Ok::<_, Error>(chunk)
        };
        let (asked, filtered) = parts.split_at(self.asked);
        if let Some((filter, _)) = &self.row_filter {
            let selected = selection.len();
            match &mut selection {
                Selection::Block(rows) if filter.is_infallible() && selected * SPARSE > rows.range.len() => {
                    let whole_range = Selection::Block(BlockRows { keep: None, ..rows.clone() });
                    if let Some(keep) = self.evaluate(read(&whole_range, filtered, false)?)? {
                        rows.narrow(keep.into_parts().0);
                    }
                }
                _ => {
                    if let Some(keep) = self.evaluate(read(&selection, filtered, false)?)? {
                        selection.retain(keep.into_parts().0);
                    }
                }
            }
        }
        if let (Some(prefix), Selection::Block(rows)) = (self.prefix(), &mut selection) {
            let keys = rows.run.keys(rows.section, rows.block, self.spec(), reader)?;
            prefix.keep_ends(rows, &keys);
        }
        read(&selection, asked, with_keys)
    }

    fn assembled_rows(&self, selection: &Selection, with_keys: bool, reader: &Reader) -> Result<Chunk> {
        let spec = self.spec();
        // Every cell's stamps count in the other modes, and only its value tells whether a plain cell has one.
        let wanted = |id| self.mode != ReadMode::Rows || self.fields.iter().any(|field| field.column() == Some(id));
        let rows = selection.rows(wanted, spec, reader)?;
        let mut builder = LineBuilder::new(&self.fields, spec, rows.len())?;
        let mut origins = Vec::with_capacity(rows.len());
        let keys = (with_keys || self.cell_tables.is_some()).then(|| selection.keys(spec, reader)).transpose()?;
        let dynamic = self.cell_tables.as_ref().zip(keys.as_ref());
        let dynamic = dynamic
            .map(|(tables, keys)| Ok::<_, Error>((tables.read(keys.iter().flatten(), reader)?, keys)))
            .transpose()?;
        for ((commit, row), origin) in rows.into_iter().zip(0..) {
            let Some(row) = self.definition.retention.apply(row, spec, commit, self.time) else { continue };
            let mut lines = Vec::new();
            let dynamic = dynamic.as_ref().and_then(|(cells, keys)| cells.get(keys.value(origin as usize)));
            Line::append_all(&row, dynamic.unwrap_or(&NO_DYNAMIC_CELLS), self.mode, spec, &mut lines);
            for line in lines.iter().filter(|line| self.time_range.contains(line.stamp)) {
                builder.append(line)?;
                origins.push(origin);
            }
        }
        let rows = origins.len();
        let keys = keys.filter(|_| with_keys).map(|keys| repeat_keys(&keys, origins)).transpose()?;
        self.filter(Chunk { rows, keys, columns: builder.finish()? })
    }

    /// Applies the row filter to a chunk of all of `fields`, and leaves those that were asked for.
    pub fn filter(&self, mut chunk: Chunk) -> Result<Chunk> {
        let filtered = Chunk { rows: chunk.rows, keys: None, columns: chunk.columns.split_off(self.asked) };
        match self.evaluate(filtered)? {
            Some(keep) => chunk.filter(&keep),
            None => Ok(chunk),
        }
    }

    /// The row filter's verdict, without NULLs, on a chunk of its fields. `None` if there is nothing to judge.
    fn evaluate(&self, chunk: Chunk) -> Result<Option<BooleanArray>> {
        let Some((filter, schema)) = self.row_filter.as_ref().filter(|_| chunk.rows > 0) else { return Ok(None) };
        let rows = chunk.rows;
        let keep = filter.evaluate(&to_batch(chunk, schema.clone())?)?;
        if keep.len() != rows {
            return Err(Error::Internal("a row filter judged the wrong number of rows".into()));
        }
        Ok(Some(if keep.null_count() > 0 { prep_null_mask_filter(&keep) } else { keep }))
    }
}

impl Shape for Output {
    fn reads_other_tables(&self) -> bool {
        self.cell_tables.is_some()
    }

    fn wants(&self, run: &Run, block: &Block) -> bool {
        let known = run.times(block);
        // A block knows nothing of its rows' dynamic cells, but that they are not newer than the rows.
        let least = if self.cell_tables.is_some() { Timestamp::MIN } else { known.oldest_version };
        let versions = TimeBounds { least, ..known.versions() };
        let has_stamps = match self.mode {
            ReadMode::Rows | ReadMode::Changes { .. } => self.time_range.overlaps(known.stamps),
            ReadMode::TimeRange(range) => self.time_range.intersect(range).overlaps(versions),
            ReadMode::Versions | ReadMode::Cells => self.time_range.overlaps(versions),
        };
        let all_expired =
            known.stamps.greatest <= self.definition.retention.cutoffs(known.commits.greatest, self.time).rows;
        has_stamps
            && !all_expired
            && self.block_filter.as_ref().is_none_or(|filter| {
                let stored = self.shows_stored_values(&known);
                filter.may_match(block.rows, &|id| run.summary(block, id).filter(|_| stored || self.spec().is_key(id)))
            })
    }

    fn spares_between(&self, run: &Run, before: &Block, after: &Block) -> bool {
        let shows_every_row = |block| {
            let known = run.times(block);
            self.stamps_shown(known.commits.least).covers(known.stamps) && self.wants(run, block)
        };
        self.prefix().is_some_and(|prefix| after.first_key.starts_with(prefix.of(&before.last_key)))
            && self.mode == ReadMode::Rows
            && self.row_filter.is_none()
            && [before, after].into_iter().all(shows_every_row)
    }

    fn chunk(&self, selection: Selection, with_keys: bool, reader: &Reader) -> Result<Chunk> {
        let known = selection.times()?;
        match &self.parts {
            Some(parts) if self.shows_stored_values(&known) => {
                self.stored_values(selection, parts, &known, with_keys, reader)
            }
            _ => self.assembled_rows(&selection, with_keys, reader),
        }
    }
}

/// The keys at `origins`.
pub(super) fn repeat_keys(keys: &Rowkeys, origins: Vec<u32>) -> Result<Rowkeys> {
    Ok(take(keys, &UInt32Array::from(origins), None)?.as_binary().clone())
}
