//! A put's arrays, checked and lined up with the table's columns.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryViewArray, new_null_array};
use arrow::datatypes::DataType;

use super::Put;
use super::locked_rows::Batch;
use super::own::Moment;
use crate::layer::{Chunk, NewRows, Part, Section, row_widths, time_array};
use crate::table::write_null_version;
use crate::value::ColumnReader;
use crate::{ColumnId, Error, Result, Timestamp};

/// What a row of a load costs beyond its arrays: its lock, and its entries in the load's set and sort.
const NEW_ROW_OVERHEAD_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Goes by the position in the batch, where the others go by the index in the put.
    Key,
    Always,
    OnCreation,
}

pub(super) struct Source<'a> {
    pub role: Role,
    pub values: ColumnReader<'a>,
    /// How many versions the column keeps.
    pub versions: usize,
    array: &'a ArrayRef,
}

pub(super) struct Sources<'a> {
    batch: &'a Batch,
    put: &'a Put,
    pub rows: usize,
    /// One for each column of the spec.
    pub columns: Vec<Option<Source<'a>>>,
}

impl<'a> Sources<'a> {
    pub fn new(batch: &'a Batch, put: &'a Put) -> Result<Self> {
        let (spec, rows) = (&batch.definition.spec, put.positions.as_ref().map_or(batch.len(), Vec::len));
        let mut columns: Vec<_> = spec.columns.iter().map(|_| None).collect();
        let mut add = |id: ColumnId, array: &'a ArrayRef, role| {
            let (position, rows) = (spec.position(id)?, if role == Role::Key { batch.len() } else { rows });
            if array.len() != rows || !array.data_type().equals_datatype(&spec.columns[position].data_type) {
                return Err(Error::Internal(format!("the values for column {} of {} do not fit it", id.0, spec.name)));
            }
            let versions = spec.family(spec.columns[position].family).versions as usize;
            columns[position] = Some(Source { role, values: ColumnReader::new(array)?, versions, array });
            Ok(())
        };
        put.defaults.iter().try_for_each(|(id, array)| add(*id, array, Role::OnCreation))?;
        put.columns.iter().try_for_each(|(id, array)| add(*id, array, Role::Always))?;
        spec.key_columns.iter().zip(&batch.key_columns).try_for_each(|(id, array)| add(*id, array, Role::Key))?;
        let allowed = Timestamp::FIRST_STAMP.0..=Timestamp::LAST_STAMP.0;
        if put.stamps.iter().flatten().flatten().any(|stamp| !allowed.contains(&stamp)) {
            return Err(Error::StampOutOfRange);
        }
        Ok(Self { batch, put, rows, columns })
    }

    pub fn position(&self, index: usize) -> usize {
        self.put.positions.as_ref().map_or(index, |positions| positions[index])
    }

    pub fn stamp(&self, index: usize) -> Option<Timestamp> {
        self.put.stamps.as_ref().filter(|stamps| stamps.is_valid(index)).map(|stamps| Timestamp(stamps.value(index)))
    }

    /// The history of a row that the put creates, which notes the NULLs that were written.
    pub fn history(&self, index: usize) -> Vec<u8> {
        let mut history = Vec::new();
        for (id, _) in self.cells().filter(|(_, source)| source.values.is_null(index)) {
            write_null_version(id, &mut history);
        }
        history
    }

    /// The whole batch as rows that the put creates, unless some array is not exactly as a block would hold it.
    pub fn new_rows(&self, moment: Moment, now: Timestamp) -> Option<NewRows> {
        let (spec, rows) = (&self.batch.definition.spec, self.rows);
        let array = |part: Part| match part {
            Part::Stamp => Some(time_array((0..rows).map(|row| self.stamp(row).unwrap_or(now)))),
            Part::OldestAge => Some(time_array(std::iter::repeat_n(Timestamp(0), rows))),
            Part::Commit => Some(time_array((0..rows).map(|row| moment.time(self.stamp(row).is_none())))),
            Part::Until => Some(time_array(std::iter::repeat_n(Timestamp::MAX, rows))),
            Part::History => Some(self.histories()),
            Part::Rowkey => None,
            Part::Column(id) => {
                let position = spec.position(id).ok()?;
                let (source, data_type) = (self.columns[position].as_ref(), &spec.columns[position].data_type);
                let array = source.map_or_else(|| new_null_array(data_type, rows), |source| source.array.clone());
                (array.data_type() == data_type).then_some(array)
            }
        };
        let columns = Section::Current.parts(spec).into_iter().map(array).collect::<Option<Vec<_>>>()?;
        let keys = self.batch.keys.clone();
        let bytes =
            row_widths(&columns, rows).iter().sum::<usize>() + keys.values().len() + rows * NEW_ROW_OVERHEAD_BYTES;
        Some(NewRows {
            spec: spec.clone(),
            chunk: Chunk { rows, keys: Some(keys), columns },
            time: moment.time(false),
            bytes,
        })
    }

    fn histories(&self) -> ArrayRef {
        if self.cells().all(|(_, source)| source.array.null_count() == 0) {
            return new_null_array(&DataType::BinaryView, self.rows);
        }
        let histories = (0..self.rows).map(|row| Some(self.history(row)).filter(|history| !history.is_empty()));
        Arc::new(BinaryViewArray::from_iter(histories))
    }

    /// The columns outside the key that a new row gets.
    fn cells(&self) -> impl Iterator<Item = (ColumnId, &Source<'a>)> {
        let columns = self.batch.definition.spec.columns.iter().zip(&self.columns);
        columns.filter_map(|(column, source)| {
            Some((column.id, source.as_ref().filter(|source| source.role != Role::Key)?))
        })
    }
}
