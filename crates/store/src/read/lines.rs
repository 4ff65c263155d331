//! Lines: the output rows that each read mode makes of a stored row, and their way into arrays.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{self, DataType, Int64Type, Schema, SchemaRef, TimestampMicrosecondType};

use super::{Field, ReadMode};
use crate::table::{DynamicCell, DynamicCells, NO_DYNAMIC_CELLS, Row, Version};
use crate::value::{ColumnBuilder, Datum, ValueType};
use crate::{FamilyId, Result, TableSpec, TimeRange, Timestamp};

/// One output row: a stored row, showing of each cell the newest version within some stamps.
#[derive(Clone, Copy)]
pub(crate) struct Line<'a> {
    row: &'a Row,
    dynamic: &'a DynamicCells,
    shown: TimeRange,
    cells: Shown<'a>,
    pub stamp: Timestamp,
    version: usize,
}

#[derive(Clone, Copy)]
enum Shown<'a> {
    All,
    /// By its position.
    Column(usize),
    Dynamic(&'a DynamicCell),
}

impl<'a> Line<'a> {
    /// The row as the present shows it.
    pub fn newest(row: &'a Row) -> Self {
        Self { row, dynamic: &NO_DYNAMIC_CELLS, shown: TimeRange::ALL, cells: Shown::All, stamp: row.stamp, version: 1 }
    }

    fn exactly_at(self, stamp: Timestamp, cells: Shown<'a>, version: usize) -> Self {
        Self { shown: TimeRange { from: stamp, to: stamp.next() }, cells, stamp, version, ..self }
    }

    pub fn append_all(
        row: &'a Row,
        dynamic: &'a DynamicCells,
        mode: ReadMode,
        spec: &TableSpec,
        lines: &mut Vec<Self>,
    ) {
        let newest = Self { dynamic, ..Self::newest(row) };
        match mode {
            ReadMode::Rows | ReadMode::Changes { .. } => lines.push(newest),
            ReadMode::TimeRange(shown) => {
                let stamp = row.stamps(spec, dynamic).into_iter().find(|stamp| shown.contains(*stamp));
                lines.extend(stamp.map(|stamp| Self { shown, stamp, ..newest }));
            }
            ReadMode::Versions => {
                let stamps = row.stamps(spec, dynamic).into_iter().zip(1..);
                lines.extend(stamps.map(|(stamp, version)| newest.exactly_at(stamp, Shown::All, version)));
            }
            ReadMode::Cells => {
                let columns =
                    row.cells.iter().enumerate().filter(|(position, _)| !spec.is_key(spec.columns[*position].id));
                let columns = columns.map(|(position, cell)| (Shown::Column(position), cell.as_slice()));
                for (cell, versions) in
                    columns.chain(dynamic.cells.iter().map(|cell| (Shown::Dynamic(cell), &cell.versions[..])))
                {
                    lines.extend(
                        versions.iter().zip(1..).map(|(each, number)| newest.exactly_at(each.stamp, cell, number)),
                    );
                }
            }
        }
    }

    fn version_shown(&self, position: usize) -> Option<&'a Version> {
        let is_shown =
            matches!(self.cells, Shown::All) || matches!(self.cells, Shown::Column(only) if only == position);
        self.newest_of(&self.row.cells[position]).filter(|_| is_shown)
    }

    fn newest_of(&self, versions: &'a [Version]) -> Option<&'a Version> {
        let newest = versions.get(versions.partition_point(|version| version.stamp >= self.shown.to))?;
        (newest.stamp >= self.shown.from).then_some(newest)
    }

    fn value_of(&self, cell: Option<&'a DynamicCell>) -> &'a Datum {
        cell.and_then(|cell| self.newest_of(&cell.versions)).map_or(&Datum::Null, |version| &version.value)
    }

    fn dynamic_cell(&self) -> Option<&'a DynamicCell> {
        if let Shown::Dynamic(cell) = self.cells { Some(cell) } else { None }
    }
}

fn name_of(cell: &DynamicCell) -> Datum {
    Datum::Bytes(cell.name.as_bytes().to_vec())
}

/// Where a field's values come from.
enum Origin {
    Key(usize),
    Cell(usize),
    Written(usize),
    Stamp,
    Version,
    Dynamic(FamilyId, Arc<str>),
    WrittenDynamic(FamilyId),
    CellColumn,
    CellFamily,
    CellName,
    CellValue,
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
                Field::Dynamic(family, ref name) => Origin::Dynamic(family, name.clone()),
                Field::WrittenDynamic(family) => Origin::WrittenDynamic(family),
                Field::CellColumn => Origin::CellColumn,
                Field::CellFamily => Origin::CellFamily,
                Field::CellName => Origin::CellName,
                Field::CellValue => Origin::CellValue,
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
                Origin::Cell(position) => {
                    builder.append(line.version_shown(position).map_or(&Datum::Null, |shown| &shown.value))
                }
                Origin::Written(position) => {
                    let is_cell = !self.spec.is_key(self.spec.columns[position].id);
                    builder.append(&Datum::Boolean(is_cell && line.version_shown(position).is_some()))
                }
                Origin::Stamp => builder.append(&Datum::Int(line.stamp.0)),
                Origin::Version => builder.append(&Datum::Int(line.version as i64)),
                Origin::Dynamic(family, ref name) => builder.append(line.value_of(line.dynamic.find(family, name))),
                Origin::WrittenDynamic(family) => {
                    let written = line.dynamic.written_at(line.stamp).filter(|cell| cell.family == family);
                    builder.append(&Datum::List(written.map(name_of).collect()))
                }
                Origin::CellColumn => builder.append(&match line.cells {
                    Shown::Column(position) => Datum::Int(self.spec.columns[position].id.0.into()),
                    _ => Datum::Null,
                }),
                Origin::CellFamily => {
                    builder.append(&line.dynamic_cell().map_or(Datum::Null, |cell| Datum::Int(cell.family.0.into())))
                }
                Origin::CellName => builder.append(&line.dynamic_cell().map_or(Datum::Null, name_of)),
                Origin::CellValue => builder.append(line.value_of(line.dynamic_cell())),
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
        Field::CellColumn | Field::CellFamily => DataType::UInt32,
        Field::CellName => DataType::Utf8View,
        Field::Dynamic(..) | Field::CellValue => DataType::BinaryView,
        Field::WrittenDynamic(_) => DataType::new_list(DataType::Utf8View, true),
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
