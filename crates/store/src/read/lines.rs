//! Lines: the output rows that each read mode makes of a stored row, and their way into arrays.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{self, DataType, Int64Type, Schema, SchemaRef, TimestampMicrosecondType};

use super::{Field, ReadMode};
use crate::table::{Row, Version};
use crate::value::{ColumnBuilder, Datum, ValueType};
use crate::{Result, TableSpec, TimeRange, Timestamp};

/// One output row: a stored row, showing of each cell the newest version within some stamps.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    row: &'a Row,
    shown: TimeRange,
    /// The position of the only cell shown, if there is just one.
    cell: Option<usize>,
    pub stamp: Timestamp,
    version: usize,
}

impl<'a> Line<'a> {
    /// The row as the present shows it.
    pub fn newest(row: &'a Row) -> Self {
        Self { row, shown: TimeRange::ALL, cell: None, stamp: row.stamp, version: 1 }
    }

    fn exactly_at(row: &'a Row, stamp: Timestamp, cell: Option<usize>, version: usize) -> Self {
        Self { row, shown: TimeRange { from: stamp, to: stamp.next() }, cell, stamp, version }
    }

    pub fn append_all(row: &'a Row, mode: ReadMode, spec: &TableSpec, lines: &mut Vec<Self>) {
        match mode {
            ReadMode::Rows | ReadMode::Changes { .. } => lines.push(Self::newest(row)),
            ReadMode::TimeRange(shown) => {
                let stamp = row.stamps(spec).into_iter().find(|stamp| shown.contains(*stamp));
                lines.extend(stamp.map(|stamp| Self { shown, stamp, ..Self::newest(row) }));
            }
            ReadMode::Versions => {
                let stamps = row.stamps(spec).into_iter().zip(1..);
                lines.extend(stamps.map(|(stamp, version)| Self::exactly_at(row, stamp, None, version)));
            }
            ReadMode::Cells => {
                for (position, cell) in row.cells.iter().enumerate() {
                    let versions = cell.iter().filter(|_| !spec.is_key(spec.columns[position].id)).zip(1..);
                    lines.extend(versions.map(|(each, number)| Self::exactly_at(row, each.stamp, Some(position), number)));
                }
            }
        }
    }

    fn version_shown(&self, position: usize) -> Option<&'a Version> {
        let cell = &self.row.cells[position];
        let newest = cell.get(cell.partition_point(|version| version.stamp >= self.shown.to))?;
        (newest.stamp >= self.shown.from && self.cell.is_none_or(|only| only == position)).then_some(newest)
    }
}

/// Where a field's values come from.
enum Origin {
    Key(usize),
    Cell(usize),
    Written(usize),
    Stamp,
    Version,
    CellColumn,
    /// The field says something of a change, which no single row knows.
    Nowhere,
}

pub(crate) struct LineBuilder<'a> {
    spec: &'a TableSpec,
    columns: Vec<(Origin, ColumnBuilder)>,
}

impl<'a> LineBuilder<'a> {
    pub fn new(fields: &[Field], spec: &'a TableSpec, capacity: usize) -> Result<Self> {
        let column = |field: &Field| {
            let origin = match *field {
                Field::Column(id) | Field::Before(id) if spec.is_key(id) => Origin::Key(spec.position(id)?),
                Field::Column(id) | Field::Before(id) => Origin::Cell(spec.position(id)?),
                Field::Written(id) => Origin::Written(spec.position(id)?),
                Field::Stamp => Origin::Stamp,
                Field::Version => Origin::Version,
                Field::CellColumn => Origin::CellColumn,
                Field::Commit | Field::ExistedBefore | Field::ExistsAfter => Origin::Nowhere,
            };
            Ok((origin, ColumnBuilder::new(&type_of(field, spec)?, capacity)?))
        };
        Ok(Self { spec, columns: fields.iter().map(column).collect::<Result<_>>()? })
    }

    pub fn append(&mut self, line: &Line) -> Result<()> {
        for (origin, builder) in &mut self.columns {
            match *origin {
                Origin::Key(position) => builder.append(line.row.value(position)),
                Origin::Cell(position) => builder.append(line.version_shown(position).map_or(&Datum::Null, |shown| &shown.value)),
                Origin::Written(position) => {
                    let is_cell = !self.spec.is_key(self.spec.columns[position].id);
                    builder.append(&Datum::Boolean(is_cell && line.version_shown(position).is_some()))
                }
                Origin::Stamp => builder.append(&Datum::Int(line.stamp.0)),
                Origin::Version => builder.append(&Datum::Int(line.version as i64)),
                Origin::CellColumn => {
                    let id = line.cell.map(|position| self.spec.columns[position].id);
                    builder.append(&id.map_or(Datum::Null, |id| Datum::Int(id.0.into())))
                }
                Origin::Nowhere => builder.append(&Datum::Null),
            }?;
        }
        Ok(())
    }

    pub fn append_nulls(&mut self) {
        self.columns.iter_mut().for_each(|(_, builder)| builder.append_null());
    }

    pub fn finish(self) -> Result<Vec<ArrayRef>> {
        self.columns.into_iter().map(|(_, builder)| Ok(builder.finish()?)).collect()
    }
}

fn type_of(field: &Field, spec: &TableSpec) -> Result<DataType> {
    Ok(match field {
        Field::Column(id) | Field::Before(id) => spec.column(*id)?.data_type.clone(),
        Field::Stamp | Field::Commit => ValueType::TimestampUtc.data_type(),
        Field::Version => DataType::Int64,
        Field::CellColumn => DataType::UInt32,
        Field::Written(_) | Field::ExistedBefore | Field::ExistsAfter => DataType::Boolean,
    })
}

/// The store knows no names, so the columns have none.
pub(crate) fn schema_of(fields: &[Field], spec: &TableSpec) -> Result<SchemaRef> {
    let columns = fields.iter().map(|field| Ok(datatypes::Field::new("", type_of(field, spec)?, true)));
    Ok(Arc::new(Schema::new(columns.collect::<Result<Vec<_>>>()?)))
}

/// Stored times, as readers see them.
pub(crate) fn stamp_array(times: &ArrayRef) -> ArrayRef {
    let stamps = times.as_primitive::<Int64Type>().reinterpret_cast::<TimestampMicrosecondType>();
    Arc::new(stamps.with_data_type(ValueType::TimestampUtc.data_type()))
}
