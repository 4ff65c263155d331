//! One of the store's tables, as [`Rows`] are locked, read and written in it. It is a user's table or an index.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use bennu_pg::{Error, Result, error};
use bennu_store::rowkey::{KeySpec, Rowkeys};
use bennu_store::{DynamicPut, FamilyId, Field, Isolation, LockedRows, Put, RowLock, RowState, TableLock, Wait};

use super::rows::{Rows, take_all};
use crate::catalog::{Lifetime, Table};
use crate::error::IntoSql;
use crate::execute::Execution;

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
    pub fn stamp(&self) -> usize {
        self.table.columns.len()
    }

    /// The number of columns in a row, `_ts` included.
    pub fn width(&self) -> usize {
        self.fields.len()
    }

    pub fn outside_key(&self, columns: impl IntoIterator<Item = usize>) -> Vec<usize> {
        columns.into_iter().filter(|column| *column < self.stamp() && !self.key.contains(column)).collect()
    }

    pub fn rowkeys(&self, keys: &[ArrayRef]) -> Result<Rowkeys> {
        self.key_spec.encode(keys).map_err(bennu_store::Error::from).sql()
    }

    pub async fn lock_table(&self, execution: &Execution) -> Result<()> {
        execution.transaction.lock_table(self.table.storage, TableLock::Write, patience(execution)).await.sql()
    }

    /// Locks the rows' keys, and renumbers the rows' positions to match.
    pub async fn lock(&self, rows: &mut Rows, mode: RowLock, execution: &Execution) -> Result<LockedRows> {
        let keys = rows.pick(&self.key);
        rows.positions = (0..rows.len()).collect();
        self.lock_keys(&keys, mode, execution).await
    }

    pub async fn lock_keys(&self, keys: &[ArrayRef], mode: RowLock, execution: &Execution) -> Result<LockedRows> {
        execution.transaction.lock_rows(self.table.storage, keys, mode, patience(execution)).await.sql()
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
        rows.columns[self.stamp()] = stamps[0].clone();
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
        match rows.columns[self.stamp()].nulls() {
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

fn patience(execution: &Execution) -> Wait {
    execution.session.settings().lock_wait()
}

/// Above READ COMMITTED, a transaction may not act on a row that has changed since its snapshot.
pub(super) fn require_unchanged(state: RowState, execution: &Execution) -> Result<()> {
    if !state.changed || execution.transaction.isolation() == Isolation::ReadCommitted {
        return Ok(());
    }
    Err(concurrent(if state.present { "update" } else { "delete" }))
}

pub(super) fn concurrent(change: &str) -> Error {
    error!(SerializationFailure, "could not serialize access due to concurrent {change}")
}

/// A SERIALIZABLE transaction may have seen that a key was free, so it cannot be told that a later commit took it.
pub(super) fn require_taken_in_snapshot(state: RowState, execution: &Execution) -> Result<()> {
    if state.changed && state.present && execution.transaction.isolation() == Isolation::Serializable {
        return Err(bennu_store::Error::NotSerializable).sql();
    }
    Ok(())
}

/// The rowkeys that some of a batch's rows have in one table or index.
pub(super) struct Keyed {
    pub rowkeys: Rowkeys,
    /// The row of each rowkey, ascending.
    pub rows: Vec<usize>,
}

/// Cuts rows into consecutive runs within which no rowkey repeats, so that writing a run at a time writes in order.
pub(super) fn distinct_runs(rows: Rows, keyings: &[Keyed]) -> Vec<Rows> {
    let mut cursors: Vec<_> = keyings.iter().map(|keyed| keyed.rows.iter().zip(&keyed.rowkeys).peekable()).collect();
    let (mut runs, mut start) = (Vec::new(), 0);
    let (mut seen, mut own) = (HashSet::new(), Vec::new());
    for row in 0..rows.len() {
        own.clear();
        for (keying, cursor) in cursors.iter_mut().enumerate() {
            own.extend(cursor.next_if(|(owner, _)| **owner == row).map(|(_, rowkey)| (keying, rowkey)));
        }
        if own.iter().any(|rowkey| seen.contains(rowkey)) {
            runs.push(rows.slice(start..row));
            (start, seen) = (row, HashSet::new());
        }
        seen.extend(own.iter().copied());
    }
    runs.push(if start == 0 { rows } else { rows.slice(start..rows.len()) });
    runs
}
