//! Keeping a table's cell tables in step with its rows. The rows' locks cover their cells.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray, TimestampMicrosecondArray};

use super::locked_rows::Batch;
use super::{Erasure, LockedRows, Put, Transaction};
use crate::rowkey::Rowkey;
use crate::table::{CELL_VALUE, DynamicCells};
use crate::{FamilyId, Isolation, Result, RowLock, Timestamp, Wait};

/// One dynamic cell for each position of a put.
#[derive(Clone, Debug)]
pub struct DynamicPut {
    /// It must be listed in the table's spec.
    pub family: FamilyId,
    /// None is NULL.
    pub names: StringViewArray,
    pub values: BinaryViewArray,
}

/// Dynamic cells by family, each as the rowkey and the name that are its key, with whatever goes with it.
pub(super) type Named<T> = BTreeMap<FamilyId, Vec<(Rowkey, Arc<str>, T)>>;

impl Transaction {
    /// Whether any of the rows has a dynamic cell.
    pub async fn has_dynamic_cells(&self, rows: &LockedRows) -> Result<bool> {
        let present: Vec<_> = (0..rows.len()).filter(|position| rows.state(*position).present).collect();
        Ok(!self.dynamic_cells(&rows.batch, &present).await?.is_empty())
    }

    /// `stamps` has the position and the stamp of each write of the put, or no stamp if it left no row.
    pub(super) async fn put_dynamic(
        &self,
        batch: &Batch,
        puts: Vec<DynamicPut>,
        stamps: &[(usize, Option<Timestamp>)],
    ) -> Result<()> {
        let rowkeys: ArrayRef =
            Arc::new(BinaryViewArray::from_iter_values(stamps.iter().map(|(at, _)| batch.keys.value(*at))));
        let written: Vec<_> = (0..stamps.len()).filter(|index| stamps[*index].1.is_some()).collect();
        let times =
            TimestampMicrosecondArray::from_iter_values(stamps.iter().filter_map(|(_, stamp)| Some((*stamp)?.0)));
        for DynamicPut { family, names, values } in puts {
            let keys = [rowkeys.clone(), Arc::new(names)];
            let mut cells =
                self.lock_rows(batch.table.cells_of(family), &keys, RowLock::Covered, Wait::Forever).await?;
            let (positions, values) = match written.len() == stamps.len() {
                true => (None, values),
                false => (
                    Some(written.clone()),
                    values.iter().zip(stamps).filter(|(_, at)| at.1.is_some()).map(|(value, _)| value).collect(),
                ),
            };
            let columns = vec![(CELL_VALUE, Arc::new(values) as ArrayRef)];
            self.put_columns(&mut cells, &Put { positions, columns, stamps: Some(times.clone()), ..Put::default() })?;
        }
        Ok(())
    }

    /// Removes all the dynamic cells under the keys at some positions.
    pub(super) async fn clear_dynamic(&self, batch: &Batch, positions: &[usize]) -> Result<()> {
        let mut found = vec![self.dynamic_cells(batch, positions).await?];
        // A snapshot that lasts may have cells that the present has lost, and these must not show in a new row.
        if self.isolation() != Isolation::ReadCommitted {
            found.push(self.view().dynamic_cells(batch.table, batch.rowkeys(positions)).await?);
        }
        let mut doomed = Named::new();
        for (rowkey, row) in found.into_iter().flatten() {
            for cell in row.cells {
                doomed.entry(cell.family).or_default().push((rowkey.clone(), cell.name, ()));
            }
        }
        for (family, cells) in doomed {
            self.delete_rows(&mut self.lock_cells(batch, family, &cells).await?, None)?;
        }
        Ok(())
    }

    pub(super) async fn erase_dynamic(&self, batch: &Batch, doomed: Named<Timestamp>) -> Result<()> {
        for (family, versions) in doomed {
            let mut cells = self.lock_cells(batch, family, &versions).await?;
            let erasure =
                |(position, (_, _, stamp)): (usize, &(_, _, _))| Erasure { position, stamp: *stamp, cell: None };
            let erasures: Vec<_> = versions.iter().enumerate().map(erasure).collect();
            self.erase_columns(&mut cells, &erasures, &BTreeMap::new())?;
        }
        Ok(())
    }

    pub(super) async fn dynamic_cells(
        &self,
        batch: &Batch,
        positions: &[usize],
    ) -> Result<BTreeMap<Rowkey, DynamicCells>> {
        self.latest_view().dynamic_cells(batch.table, batch.rowkeys(positions)).await
    }

    async fn lock_cells<T>(
        &self,
        batch: &Batch,
        family: FamilyId,
        cells: &[(Rowkey, Arc<str>, T)],
    ) -> Result<LockedRows> {
        let keys: [ArrayRef; 2] = [
            Arc::new(BinaryViewArray::from_iter_values(cells.iter().map(|(rowkey, ..)| &**rowkey))),
            Arc::new(StringViewArray::from_iter_values(cells.iter().map(|(_, name, _)| name))),
        ];
        self.lock_rows(batch.table.cells_of(family), &keys, RowLock::Covered, Wait::Forever).await
    }
}
