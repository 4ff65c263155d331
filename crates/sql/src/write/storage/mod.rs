//! One of the store's tables, as [`Rows`] are locked, read and written in it. It is a user's table or an index.
//!
//! It applies no rule: what it is given, it stores.

mod isolation;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use bennu_pg::Result;
use bennu_store::rowkey::{KeySpec, Rowkeys};
use bennu_store::{DynamicPut, FamilyId, Field, Isolation, LockedRows, Put, RowLock, TableLock, Wait};
use datafusion::execution::SendableRecordBatchStream;

pub use self::isolation::{concurrent_change, require_all_unchanged, require_taken_in_snapshot, require_unchanged};
use super::batch::{Rows, take_all};
use crate::catalog::{Lifetime, Table};
use crate::error::IntoSql;
use crate::execute::{Execution, Query};
use crate::scan::{Read, Source};

pub(super) struct Storage {
    pub table: Arc<Table>,
    /// Where the key's columns are in a row, in key order.
    pub key: Vec<usize>,
    key_spec: KeySpec,
    /// A whole row.
    pub fields: Vec<Field>,
    /// A family has a TTL, so even a new row may not read as it was written.
    pub cells_expire: bool,
}

/// The columns that a put gives a version. None is in the key.
#[derive(Clone, Copy)]
pub(super) struct Cells<'a> {
    pub always: &'a [usize],
    /// Written only where the put creates the row.
    pub on_creation: &'a [usize],
    /// The families of dynamic cells. Each has two riders: the cells' names, and their stored values.
    pub dynamic: &'a [FamilyId],
}

impl<'a> Cells<'a> {
    pub fn always(columns: &'a [usize]) -> Self {
        Self { always: columns, on_creation: &[], dynamic: &[] }
    }
}

impl Storage {
    pub fn new(table: Arc<Table>) -> Result<Self> {
        let key = table.key.iter().filter_map(|part| table.position(part.column)).collect();
        let fields = table.columns.iter().map(|column| Field::Column(column.id)).chain([Field::Stamp]).collect();
        let cells_expire = table.families.iter().any(|family| family.ttl != Lifetime::Forever);
        Ok(Self { key, key_spec: table.key_spec()?, fields, cells_expire, table })
    }

    /// Where `_ts` is in a row.
    pub fn stamp_column(&self) -> usize {
        self.table.columns.len()
    }

    /// The number of columns in a row, `_ts` included.
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    pub fn outside_key(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        columns.into_iter().filter(|column| *column < self.stamp_column() && !self.key.contains(column)).collect()
    }

    /// Every column outside the key.
    pub fn all_cells(&self) -> Vec<usize> {
        self.outside_key(0..self.stamp_column())
    }

    pub fn rowkeys(&self, keys: &[ArrayRef]) -> Result<Rowkeys> {
        self.key_spec.encode(keys).map_err(bennu_store::Error::from).sql()
    }

    pub async fn lock_table(&self, execution: &Execution) -> Result<()> {
        execution.transaction.lock_table(self.table.storage, TableLock::Write, lock_wait(execution)).await.sql()
    }

    /// Locks the rows' keys, and renumbers the rows' positions to match.
    pub async fn lock(&self, rows: &mut Rows, mode: RowLock, execution: &Execution) -> Result<LockedRows> {
        let keys = rows.pick(&self.key);
        rows.positions = (0..rows.len()).collect();
        self.lock_keys(&keys, mode, execution).await
    }

    pub async fn lock_keys(&self, keys: &[ArrayRef], mode: RowLock, execution: &Execution) -> Result<LockedRows> {
        execution.transaction.lock_rows(self.table.storage, keys, mode, lock_wait(execution)).await.sql()
    }

    /// The newest rows at the positions of `like`, without its riders.
    pub fn newest(&self, locked: &LockedRows, like: &Rows) -> Result<Rows> {
        let (_, all, count) = locked.rows(&self.fields).sql()?.into_parts();
        Ok(like.with(if like.len() == count { all } else { take_all(&all, &like.positions)? }))
    }

    /// The rows, with the `_ts` that they now have in the store.
    pub fn stamped(&self, locked: &LockedRows, mut rows: Rows) -> Result<Rows> {
        let (_, all, count) = locked.rows(&[Field::Stamp]).sql()?.into_parts();
        let stamps = if rows.len() == count { all } else { take_all(&all, &rows.positions)? };
        rows.columns[self.stamp_column()] = stamps[0].clone();
        Ok(rows)
    }

    /// The rows of these keys that the transaction's queries see, which need not be the newest.
    pub async fn visible(&self, keys: &[ArrayRef], execution: &Execution) -> Result<Rows> {
        let (view, rowkeys) = (execution.transaction.view().untracked(), self.rowkeys(keys)?);
        let rowkeys: Vec<_> = rowkeys.iter().flatten().collect();
        Ok(Rows::of(view.get(self.table.storage, &rowkeys, &self.fields).await.sql()?))
    }

    /// Of locked rows, those that are gone but that a snapshot older than the statement may still show.
    pub fn vanished(&self, locked: &LockedRows, rows: &Rows, execution: &Execution) -> Result<Option<Rows>> {
        if execution.transaction.isolation() == Isolation::ReadCommitted {
            return Ok(None);
        }
        let vanished = rows.filter(|row| {
            let state = locked.state(rows.positions[row]);
            !state.present && (state.changed || self.table.options.ttl != Lifetime::Forever)
        })?;
        Ok(Some(vanished).filter(|vanished| !vanished.is_empty()))
    }

    /// Of rows read from the store, those that are there.
    pub fn present(&self, rows: &Rows) -> Result<Rows> {
        match rows.columns[self.stamp_column()].nulls() {
            Some(stamped) => rows.filter(|row| stamped.is_valid(row)),
            None => Ok(rows.clone()),
        }
    }

    /// Writes cells, stamped with `stamps` where that is not NULL.
    pub async fn put(
        &self,
        locked: &mut LockedRows,
        rows: &Rows,
        cells: Cells<'_>,
        stamps: &ArrayRef,
        execution: &Execution,
    ) -> Result<()> {
        let by_id = |columns: &[usize]| {
            columns.iter().map(|&column| (self.table.columns[column].id, rows.columns[column].clone())).collect()
        };
        let dynamic = |(family, riders): (&FamilyId, &[ArrayRef])| DynamicPut {
            family: *family,
            names: riders[0].as_string_view().clone(),
            values: riders[1].as_binary_view().clone(),
        };
        let put = Put {
            dynamic: cells
                .dynamic
                .iter()
                .zip(rows.columns.get(self.width()..).unwrap_or_default().chunks(2))
                .map(dynamic)
                .collect(),
            positions: positions(locked, rows).map(<[_]>::to_vec),
            columns: by_id(cells.always),
            defaults: by_id(cells.on_creation),
            stamps: (stamps.null_count() < stamps.len())
                .then(|| stamps.as_primitive::<TimestampMicrosecondType>().clone()),
        };
        execution.transaction.put(locked, put).await.sql()
    }

    /// Writes `values` to `columns` at the positions of `like`, with automatic stamps.
    pub async fn assign(
        &self,
        locked: &mut LockedRows,
        like: &Rows,
        columns: &[usize],
        values: &[ArrayRef],
        execution: &Execution,
    ) -> Result<()> {
        let columns = columns.iter().map(|&column| self.table.columns[column].id).zip(values.iter().cloned()).collect();
        let put = Put { positions: positions(locked, like).map(<[_]>::to_vec), columns, ..Put::default() };
        execution.transaction.put(locked, put).await.sql()
    }

    pub async fn delete(&self, locked: &mut LockedRows, rows: &Rows, execution: &Execution) -> Result<()> {
        let positions = positions(locked, rows);
        execution.transaction.delete(locked, positions).await.sql()
    }

    pub async fn delete_covered(&self, rows: &Rows, execution: &Execution) -> Result<()> {
        execution.transaction.delete_covered(self.table.storage, &rows.pick(&self.key)).await.sql()
    }
}

/// `None` if the rows are all that are locked.
fn positions<'a>(locked: &LockedRows, rows: &'a Rows) -> Option<&'a [usize]> {
    (rows.len() != locked.len()).then_some(&rows.positions)
}

fn lock_wait(execution: &Execution) -> Wait {
    execution.session.settings().lock_wait()
}

/// Every present row, whatever time the connection's settings would have it read at.
pub(super) async fn all_rows(table: &Arc<Table>, execution: &Execution) -> Result<SendableRecordBatchStream> {
    let plan = Source::new(table.clone(), Read::Present).ignoring_settings().plan(table.name())?;
    Query::new(plan).run(execution).await
}
