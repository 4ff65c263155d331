//! The columns of each relation over a table, and how they are made from the fields that the store hands over.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListBuilder, RecordBatch, StringViewArray, StringViewBuilder, StructArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{self, Schema, SchemaRef, UInt32Type};
use bennu_pg::{ColumnEncoder, Format, Result, Session, Type};
use bennu_store::rowkey::{Collation, Span};
use bennu_store::value::Datum;
use bennu_store::{CellSet, ColumnId, FamilyId, Field};
use datafusion::logical_expr::Expr;

use super::Read;
use super::index::Spellings;
use super::pushdown::{Condition, Cut, ValueSet};
use crate::catalog::{Column, DynamicColumn, DynamicValues, Table};

#[derive(Clone, Debug)]
pub struct SourceColumn {
    pub name: String,
    pub ty: Type,
    /// Whether `*` leaves it out.
    pub hidden: bool,
    /// The table's column that it holds, if it is one.
    pub id: Option<ColumnId>,
    pub nullable: bool,
    pub(super) origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Stored(Field),
    Dynamic(DynamicColumn),
    Written,
    CellFamily,
    CellName,
    CellIsDynamic,
    CellValue,
    Operation,
    RowBefore,
    RowAfter,
    /// An expression that an index holds. It is known to pushdown alone.
    Term(Arc<Spellings>),
}

impl SourceColumn {
    /// A hidden column of `cells()`. A column that is added later can have the name of dynamic cells, and erasing must
    /// tell the two apart.
    pub const IS_DYNAMIC: &str = "_column.is_dynamic";

    /// Only a key is sure to have no NULL: another column may have had one in the past, or no version at some time.
    fn stored(column: &Column, is_key: bool) -> Self {
        Self {
            name: column.label.clone(),
            ty: column.ty.clone(),
            hidden: column.is_hidden(),
            id: Some(column.id),
            nullable: column.nullable || !is_key,
            origin: Origin::Stored(Field::Column(column.id)),
        }
    }

    pub(super) fn computed(name: &str, ty: Type, origin: Origin) -> Self {
        Self { name: name.into(), ty, hidden: false, id: None, nullable: true, origin }
    }

    pub(super) fn all(table: &Table, read: &Read) -> Vec<Self> {
        let extra = Self::computed;
        let columns = table.columns.iter().map(|column| Self::stored(column, table.is_key(column.id)));
        let key = table.key_columns().map(|(_, column)| Self::stored(column, true));
        let stamp = Self { nullable: false, ..extra("_ts", Type::Timestamptz, Origin::Stored(Field::Stamp)) };
        let version = || extra("_version", Type::Int8, Origin::Stored(Field::Version));
        match read {
            Read::Present | Read::TimeRange { .. } => columns.chain([Self { hidden: true, ..stamp }]).collect(),
            Read::Versions => {
                columns.chain([stamp, version(), extra("_written", Type::Text.array(), Origin::Written)]).collect()
            }
            Read::Cells => key
                .chain([
                    extra("_family", Type::Text, Origin::CellFamily),
                    extra("_column", Type::Text, Origin::CellName),
                    Self { hidden: true, ..extra(Self::IS_DYNAMIC, Type::Bool, Origin::CellIsDynamic) },
                ])
                .chain([stamp, version(), extra("_value", Type::Text, Origin::CellValue)])
                .collect(),
            Read::Changes { .. } => [extra("_commit_ts", Type::Timestamptz, Origin::Stored(Field::Commit))]
                .into_iter()
                .chain([extra("_op", Type::Text, Origin::Operation)])
                .chain(key)
                .chain([
                    extra("_before", Type::Jsonb, Origin::RowBefore),
                    extra("_after", Type::Jsonb, Origin::RowAfter),
                ])
                .collect(),
        }
    }

    pub fn dynamic(&self) -> Option<&DynamicColumn> {
        if let Origin::Dynamic(column) = &self.origin { Some(column) } else { None }
    }

    pub(super) fn is_term(&self) -> bool {
        matches!(self.origin, Origin::Term(_))
    }

    pub(super) fn collation(&self) -> Collation {
        match self.ty.base() {
            Type::Bpchar => Collation::PadSpace,
            Type::Numeric if self.ty.decimal().is_none() => Collation::Numeric,
            _ => Collation::Exact,
        }
    }
}

pub(super) fn schema_of<'a>(columns: impl IntoIterator<Item = &'a SourceColumn>) -> SchemaRef {
    let field = |column: &SourceColumn| datatypes::Field::new(&column.name, column.ty.arrow_type(), column.nullable);
    Arc::new(Schema::new(columns.into_iter().map(field).collect::<Vec<_>>()))
}

/// The position of the column that `expr` is.
pub(super) fn find_column(columns: &[SourceColumn], expr: &Expr) -> Option<usize> {
    columns.iter().position(|column| match &column.origin {
        Origin::Term(spellings) => spellings.contains(expr),
        _ => expr.try_as_col().is_some_and(|named| named.name == column.name),
    })
}

/// Makes columns from the fields of one table.
#[derive(Clone)]
pub(super) struct Shaper {
    pub table: Arc<Table>,
    pub session: Arc<dyn Session>,
    /// The columns whose cells can pass the filters. No other is decoded for `_value`.
    wanted_cells: Vec<ColumnId>,
    /// The same of dynamic cells.
    pub wanted_dynamic: Option<CellSet>,
}

impl Shaper {
    pub fn new(table: Arc<Table>, session: Arc<dyn Session>, columns: &[SourceColumn], filters: &[Condition]) -> Self {
        if columns.last().is_none_or(|column| column.origin != Origin::CellValue) {
            return Self { table, session, wanted_cells: Vec::new(), wanted_dynamic: None };
        }
        let is_wanted = |family: &str, name: Option<&str>| {
            let may_be_in = |column: usize, values: &ValueSet| match columns[column].origin {
                Origin::CellFamily => values.contains(&Datum::Bytes(family.into())),
                Origin::CellName => name.is_none_or(|name| values.contains(&Datum::Bytes(name.into()))),
                _ => true,
            };
            filters.iter().all(|filter| filter.may_hold(&may_be_in))
        };
        let cells = cell_columns(&table).filter(|cell| is_wanted(&table.family_of(cell).name, Some(&cell.name)));
        let wanted_cells = cells.map(|column| column.id).collect();
        let families = families(&table).filter(|family| is_wanted(table.family_name(*family), None)).collect();
        let wanted_dynamic = Some(CellSet { families, names: name_spans(filters, columns) });
        Self { table, session, wanted_cells, wanted_dynamic }
    }

    /// The fields that a column is made from, in the order in which [`Self::make`] takes them.
    pub fn fields(&self, origin: &Origin) -> Vec<Field> {
        let row = |exists, field: fn(ColumnId) -> Field| {
            [exists].into_iter().chain(self.table.visible_columns().map(|column| field(column.id))).collect()
        };
        match origin {
            Origin::Stored(field) => vec![field.clone()],
            Origin::Dynamic(column) => vec![Field::Dynamic(column.family, column.name.clone())],
            Origin::Written => {
                let declared = cell_columns(&self.table).map(|column| Field::Written(column.id));
                [Field::Stamp]
                    .into_iter()
                    .chain(declared)
                    .chain(families(&self.table).map(Field::WrittenDynamic))
                    .collect()
            }
            Origin::Term(_) => Vec::new(),
            Origin::CellFamily => vec![Field::CellColumn, Field::CellFamily],
            Origin::CellName => vec![Field::CellColumn, Field::CellName],
            Origin::CellIsDynamic => vec![Field::CellColumn],
            Origin::CellValue => {
                let declared = self.wanted_cells.iter().copied().map(Field::Column);
                [Field::CellColumn, Field::CellValue].into_iter().chain(declared).collect()
            }
            Origin::Operation => vec![Field::ExistedBefore, Field::ExistsAfter],
            Origin::RowBefore => row(Field::ExistedBefore, Field::Before),
            Origin::RowAfter => row(Field::ExistsAfter, Field::Column),
        }
    }

    fn make(&self, origin: &Origin, first: &ArrayRef, others: &[ArrayRef]) -> Result<ArrayRef> {
        let cells = || first.as_primitive::<UInt32Type>().iter().map(|id| self.table.column(ColumnId(id?)));
        let text: StringViewArray = match origin {
            Origin::Stored(_) | Origin::Term(_) => return Ok(first.clone()),
            Origin::Written => return Ok(self.written(first.len(), others)),
            Origin::RowBefore | Origin::RowAfter => return self.rows_as_json(first, others),
            Origin::Dynamic(column) => return column.read(first.as_binary_view(), &self.session),
            Origin::CellIsDynamic => return Ok(Arc::new(arrow::compute::is_null(first)?)),
            Origin::CellValue => self.cell_values(first, &others[0], &others[1..])?,
            Origin::CellFamily => {
                let dynamic = others[0].as_primitive::<UInt32Type>().iter();
                let families =
                    cells().zip(dynamic).map(|(cell, family)| cell.map(|cell| cell.family as u32).or(family));
                families.map(|family| Some(self.table.family_name(FamilyId(family?)))).collect()
            }
            Origin::CellName => cells()
                .zip(others[0].as_string_view())
                .map(|(cell, name)| cell.map(|cell| cell.name.as_str()).or(name))
                .collect(),
            Origin::Operation => {
                let existence = first.as_boolean().values().iter().zip(others[0].as_boolean().values());
                StringViewArray::from_iter_values(existence.map(|existence| match existence {
                    (false, _) => "insert",
                    (true, true) => "update",
                    (true, false) => "delete",
                }))
            }
        };
        Ok(Arc::new(text))
    }

    fn written(&self, rows: usize, fields: &[ArrayRef]) -> ArrayRef {
        let (flags, dynamic) = fields.split_at(fields.len() - self.table.families.len());
        let columns: Vec<_> = cell_columns(&self.table).zip(flags.iter().map(AsArray::as_boolean)).collect();
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        for row in 0..rows {
            let written = columns.iter().filter(|(_, flags)| flags.value(row));
            lists.values().extend(written.map(|(column, _)| Some(&column.label)));
            for (family, names) in families(&self.table).zip(dynamic) {
                let names = names.as_list::<i32>().value(row);
                lists
                    .values()
                    .extend(names.as_string_view().iter().map(|name| Some(self.table.dynamic_label(family, name?))));
            }
            lists.append(true);
        }
        Arc::new(lists.finish())
    }

    fn cell_values(&self, cells: &ArrayRef, dynamic: &ArrayRef, values: &[ArrayRef]) -> Result<StringViewArray> {
        let columns = self.wanted_cells.iter().filter_map(|id| self.table.column(*id));
        let encoders =
            columns.zip(values).map(|(it, values)| ColumnEncoder::new(&it.ty, values, Format::Text, &self.session));
        let encoders = encoders.collect::<Result<Vec<_>>>()?;
        let dynamic = DynamicValues::texts(dynamic.as_binary_view(), &self.session)?;
        let text = |(row, (id, dynamic)): (usize, (Option<u32>, Option<&str>))| match id {
            Some(id) => self.wanted_cells.binary_search(&ColumnId(id)).map_or(Ok(None), |at| encoders[at].text(row)),
            None => Ok(dynamic.map(str::to_owned)),
        };
        cells.as_primitive::<UInt32Type>().iter().zip(&dynamic).enumerate().map(text).collect()
    }

    fn rows_as_json(&self, exists: &ArrayRef, values: &[ArrayRef]) -> Result<ArrayRef> {
        let columns = || self.table.visible_columns();
        let ty = Type::record(columns().map(|column| (&column.label, column.ty.clone())));
        let fields = columns().map(|column| column.ty.field(&column.label)).collect();
        let nulls = NullBuffer::new(exists.as_boolean().values().clone());
        let rows = StructArray::try_new_with_length(fields, values.to_vec(), Some(nulls), exists.len())?;
        bennu_pg::json::to_jsonb(&ty, &(Arc::new(rows) as ArrayRef), &self.session)
    }
}

/// The columns that have cells: all but the key's.
fn cell_columns(table: &Table) -> impl Iterator<Item = &Column> {
    table.columns.iter().filter(|column| !table.is_key(column.id))
}

fn families(table: &Table) -> impl Iterator<Item = FamilyId> + use<> {
    (0..table.families.len() as u32).map(FamilyId)
}

/// Spans that hold the name of every cell that passes all the filters.
fn name_spans(filters: &[Condition], columns: &[SourceColumn]) -> Vec<Span> {
    let bound = |cut: &Cut| match cut {
        Cut::Start => Some(Vec::new()),
        Cut::Before(Datum::Bytes(name)) => Some(name.clone()),
        Cut::After(Datum::Bytes(name)) => CellSet::only(name).end,
        Cut::Before(_) | Cut::After(_) => None,
    };
    let spans_of = |filter: &Condition| match filter {
        Condition::In { column, values } if columns[*column].origin == Origin::CellName => values
            .ranges()
            .iter()
            .filter_map(|(start, end)| Some(Span { start: bound(start)?, end: bound(end) }))
            .collect(),
        Condition::All(parts) => name_spans(parts, columns),
        Condition::Any(parts) => parts.chunks(1).flat_map(|part| name_spans(part, columns)).collect(),
        _ => vec![Span::all()],
    };
    filters.iter().map(spans_of).fold(vec![Span::all()], |left: Vec<Span>, right: Vec<Span>| {
        left.iter().flat_map(|one| right.iter().filter_map(|other| one.intersect(other))).collect()
    })
}

/// How to make one column from a batch of fields.
#[derive(Clone)]
pub(super) struct Recipe {
    origin: Origin,
    /// Positions in the batch; at least one.
    inputs: Vec<usize>,
}

impl Recipe {
    /// Adds the `needed` fields to `fields`, unless they are there.
    pub fn new(origin: &Origin, needed: Vec<Field>, fields: &mut Vec<Field>) -> Self {
        let position = |field: Field| {
            fields.iter().position(|known| *known == field).unwrap_or_else(|| {
                fields.push(field);
                fields.len() - 1
            })
        };
        Self { origin: origin.clone(), inputs: needed.into_iter().map(position).collect() }
    }

    /// The batch that `recipes` make of `fields`.
    pub fn make_all(
        recipes: &[Self],
        fields: &RecordBatch,
        schema: &SchemaRef,
        shaper: &Shaper,
    ) -> Result<RecordBatch> {
        let make = |recipe: &Self| {
            let others: Vec<_> = recipe.inputs[1..].iter().map(|input| fields.column(*input).clone()).collect();
            shaper.make(&recipe.origin, fields.column(recipe.inputs[0]), &others)
        };
        let columns = recipes.iter().map(make).collect::<Result<_>>()?;
        let options = arrow::array::RecordBatchOptions::new().with_row_count(Some(fields.num_rows()));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    }
}
