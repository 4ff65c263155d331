//! Reading the dynamic cells of some rows from their table's cell tables.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::TimestampMicrosecondType;

use super::output::Output;
use super::{CellSet, Field, Plan, ReadMode, ScanRequest, View};
use crate::layer::{Layer, Reader, Stack, Window};
use crate::rowkey::{Rowkey, Span};
use crate::table::{CELL_NAME, CELL_ROWKEY, CELL_VALUE, DynamicCell, DynamicCells, Snapshot, Version};
use crate::value::Datum;
use crate::{FamilyId, Result, TableId, Timestamp};

/// The cell tables that a read needs, as it sees them.
pub(super) struct CellTables {
    families: Vec<Family>,
    window: Window,
    /// When expiry is judged.
    time: Timestamp,
}

struct Family {
    id: FamilyId,
    stack: Stack,
    /// Of names as they are in a key.
    names: Vec<Span>,
}

impl View {
    /// Whether a table has dynamic cells. Those of expired rows count until they are compacted away.
    pub async fn has_dynamic_cells(&self, table: TableId) -> Result<bool> {
        let cell_tables: Vec<_> = table.cell_tables(&*self.spec(table)?).map(|(id, _)| id).collect();
        for id in cell_tables {
            if self.collect(ScanRequest { limit: Some(1), ..ScanRequest::new(id, Vec::new()) }).await?.num_rows() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// All the dynamic cells under some rowkeys, orphans too.
    pub(crate) async fn dynamic_cells(
        &self,
        table: TableId,
        rowkeys: Vec<Rowkey>,
    ) -> Result<BTreeMap<Rowkey, DynamicCells>> {
        let everything = ScanRequest { mode: ReadMode::Cells, ..ScanRequest::new(table, Vec::new()) };
        let Some(tables) = self.cell_tables(&everything, &self.snapshot)? else { return Ok(BTreeMap::new()) };
        self.store.read(move |reader| tables.read(rowkeys.iter().map(|key| &**key), reader)).await
    }

    /// `None` if no dynamic cell can matter to the request.
    pub(super) fn cell_tables(&self, request: &ScanRequest, snapshot: &Snapshot) -> Result<Option<CellTables>> {
        let mut families = Vec::new();
        for (table, family) in request.table.cell_tables(&self.own.definition(request.table, snapshot)?.spec) {
            let names = wanted_names(request, family.id);
            if names.is_empty() {
                continue;
            }
            let stack = match request.as_of {
                Some(_) => self.own.committed_stack(table, snapshot)?,
                None => self.own.stack(table, snapshot)?,
            };
            if stack.layers.iter().all(|layer| matches!(layer, Layer::Memory(memstore) if memstore.is_empty())) {
                continue;
            }
            let in_key = |name: &[u8]| key_part(&stack, 1, name);
            let in_keys = |span: &Span| {
                Ok(Span { start: in_key(&span.start)?, end: span.end.as_deref().map(in_key).transpose()? })
            };
            families.push(Family { id: family.id, names: names.iter().map(in_keys).collect::<Result<_>>()?, stack });
        }
        let (window, time) = request.as_of.map_or((Window::Present, self.time), |time| (Window::At(time), time));
        Ok((!families.is_empty()).then_some(CellTables { families, window, time }))
    }
}

/// In the modes that list stamps, every cell counts.
fn wanted_names(request: &ScanRequest, family: FamilyId) -> Vec<Span> {
    let named = |field: &Field| match field {
        Field::Dynamic(of, name) if *of == family => Some(CellSet::only(name.as_bytes())),
        _ => None,
    };
    match (request.mode, &request.cells) {
        (ReadMode::Changes { .. }, _) => Vec::new(),
        (ReadMode::Rows, _) => request
            .fields
            .iter()
            .chain(request.row_filter.iter().flat_map(|filter| filter.fields()))
            .filter_map(named)
            .collect(),
        (ReadMode::Cells, Some(cells)) if cells.families.contains(&family) => cells.names.clone(),
        (ReadMode::Cells, Some(_)) => Vec::new(),
        _ => vec![Span::all()],
    }
}

fn key_part(cell_table: &Stack, column: usize, value: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    cell_table.spec().key.columns[column].append(&Datum::Bytes(value.to_vec()), &mut bytes)?;
    Ok(bytes)
}

impl CellTables {
    /// By rowkey. Rows that have none are left out.
    pub fn read<'a>(
        &self,
        rowkeys: impl Iterator<Item = &'a [u8]> + Clone,
        reader: &Reader,
    ) -> Result<BTreeMap<Rowkey, DynamicCells>> {
        let mut found = BTreeMap::<Rowkey, Vec<DynamicCell>>::new();
        for family in &self.families {
            let mut walk = self.plan(family, rowkeys.clone())?.walk();
            while let Some(chunk) = walk.next(reader)? {
                let [rowkeys, names, stamps, values] = chunk.columns.as_slice() else { continue };
                let (rowkeys, names, values) =
                    (rowkeys.as_binary_view(), names.as_string_view(), values.as_binary_view());
                for (line, (stamp, value)) in
                    stamps.as_primitive::<TimestampMicrosecondType>().values().iter().zip(values).enumerate()
                {
                    let value = value.map_or(Datum::Null, |value| Datum::Bytes(value.to_vec()));
                    let (version, name) = (Version { stamp: Timestamp(*stamp), value }, names.value(line));
                    let cells = found.entry(rowkeys.value(line).into()).or_default();
                    match cells.last_mut() {
                        Some(cell) if cell.family == family.id && *cell.name == *name => cell.versions.push(version),
                        _ => cells.push(DynamicCell { family: family.id, name: name.into(), versions: vec![version] }),
                    }
                }
            }
        }
        Ok(found.into_iter().map(|(rowkey, cells)| (rowkey, DynamicCells::new(cells))).collect())
    }

    fn plan<'a>(&self, Family { stack, names, .. }: &Family, rowkeys: impl Iterator<Item = &'a [u8]>) -> Result<Plan> {
        let mut spans = Vec::new();
        for rowkey in rowkeys {
            let prefix = key_part(stack, 0, rowkey)?;
            spans.extend(names.iter().map(|names| names.after_prefix(&prefix)));
        }
        let fields =
            vec![Field::Column(CELL_ROWKEY), Field::Column(CELL_NAME), Field::Stamp, Field::Column(CELL_VALUE)];
        let request = ScanRequest { mode: ReadMode::Cells, ..ScanRequest::new(stack.table, fields) };
        let versions = Arc::new(Output::new(&request, stack.definition.clone(), None, self.time)?);
        Ok(Plan { spans: Span::normalize(spans).into(), ..Plan::stored_order(stack.clone(), self.window, versions) })
    }
}
