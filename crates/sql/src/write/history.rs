//! Writes through `versions()` and `cells()`: erasing versions, and putting cells whose names are data.
//!
//! Constraints are tested only once all of a batch's changes to a row are made, since the steps between need not be
//! sound rows.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use bennu_pg::{ColumnBuilder, Result, Type, bail, error};
use bennu_store::{CellId, Erasure, RowLock, Timestamp};

use super::proposal::Proposal;
use super::rows::{Rows, sameness, take_all};
use super::storage::{Cells, require_unchanged};
use super::writer::RowWriter;
use crate::catalog::{ColumnDefault, DynamicColumn, DynamicValues, Table};
use crate::error::IntoSql;

/// DELETE FROM `versions()` or `cells()`. Its input is sorted by key, and has the key, `_ts`, then for cells `_family`,
/// `_column` and whether it is dynamic, and then what RETURNING gives.
pub(super) struct Erasing {
    pub single_cells: bool,
    pub returns: bool,
}

impl Erasing {
    /// Erases from every row but the last, whose versions may go on in the next batch. Gives those back.
    pub async fn write_whole_rows(&self, writer: &mut RowWriter<'_>, found: Rows) -> Result<Rows> {
        let last = first_of_each_row(&found, writer.storage.key.len())?.pop().unwrap_or(0);
        self.write(writer, found.slice(0..last)).await?;
        Ok(found.slice(last..found.len()))
    }

    pub async fn write(&self, writer: &mut RowWriter<'_>, found: Rows) -> Result<()> {
        if found.is_empty() {
            return Ok(());
        }
        let (storage, execution) = (writer.storage, writer.execution);
        let (keys, rest) = found.columns.split_at(storage.key.len());
        let firsts = first_of_each_row(&found, keys.len())?;
        let mut rows = found.with(keys.to_vec()).take(&firsts)?;
        rows.positions = (0..rows.len()).collect();
        let mut locked = storage.lock_keys(&rows.columns, RowLock::Update, execution).await?;
        (0..rows.len()).try_for_each(|row| require_unchanged(locked.state(row), execution))?;

        let stamps = rest[0].as_primitive::<TimestampMicrosecondType>();
        let (mut erasures, mut erased, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for version in 0..found.len() {
            let position = firsts.partition_point(|&first| first <= version) - 1;
            let is_dynamic = || rest[3].as_boolean().value(version);
            let cell = self.single_cells.then(|| named_cell(&storage.table, &rest[1], &rest[2], version, is_dynamic()));
            let cell = cell.transpose()?;
            if locked.state(position).present && seen.insert((position, stamps.value(version), cell.clone())) {
                erasures.push(Erasure { position, stamp: Timestamp(stamps.value(version)), cell });
                erased.push(version);
            }
        }
        let before = storage.newest(&locked, &rows)?;
        execution.transaction.erase(&mut locked, &erasures).await.sql()?;
        writer.settle(&mut locked, &before, &before).await?;

        writer.outcome.count += erased.len() as u64;
        if self.returns && !erased.is_empty() {
            let returned = &rest[if self.single_cells { 4 } else { 1 }..];
            writer.give(found.with(returned.to_vec()).take(&erased)?)?;
        }
        Ok(())
    }
}

fn first_of_each_row(sorted: &Rows, key_length: usize) -> Result<Vec<usize>> {
    let same_key = sameness(&sorted.columns[..key_length], &sorted.columns[..key_length])?;
    Ok((0..sorted.len()).filter(|&at| at == 0 || !same_key(at - 1, at)).collect())
}

/// UPSERT INTO `cells()`.
pub(super) struct CellPuts {
    /// Takes the key and `_ts`, and throws the three columns below away.
    pub proposal: Proposal,
    pub family: usize,
    pub column: usize,
    pub value: usize,
}

impl CellPuts {
    pub async fn write(&self, writer: &mut RowWriter<'_>, supplied: Rows) -> Result<()> {
        let (storage, execution) = (writer.storage, writer.execution);
        let [families, names, texts] = [self.family, self.column, self.value].map(|at| supplied.columns[at].clone());
        let (mut by_column, mut by_family) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for row in 0..supplied.len() {
            match named_cell(&storage.table, &families, &names, row, false)? {
                CellId::Column(id) => {
                    by_column.entry(storage.table.position(id).unwrap_or_default()).or_default().push(row)
                }
                CellId::Dynamic(family, _) => by_family.entry(family).or_default().push(row),
            }
        }
        let mut rows = self.proposal.complete(writer.rules, supplied, execution)?;
        writer.rules.check_key(&rows, execution)?;
        let mut locked = storage.lock(&mut rows, RowLock::NoKeyUpdate, execution).await?;
        (0..rows.len()).try_for_each(|row| require_unchanged(locked.state(row), execution))?;
        let before = storage.newest(&locked, &rows.filter(|row| !locked.state(row).repeated)?)?;

        for (cell, chosen) in by_column {
            let column = &storage.table.columns[cell];
            if matches!(column.default, Some(ColumnDefault::Generated(_))) {
                bail!(GeneratedAlways, "cannot write the generated column \"{}\"", column.label);
            }
            let mut values = ColumnBuilder::new(&column.ty, &execution.session.as_pg(), chosen.len());
            for &row in &chosen {
                match text_at(&texts, row) {
                    Some(text) => values.append_text(text)?,
                    None => values.append_null(),
                }
            }
            let mut puts = rows.take(&chosen)?;
            puts.columns[cell] = values.finish()?;
            let on_creation: Vec<usize> = self.proposal.written().iter().copied().filter(|&it| it != cell).collect();
            writer.put(&mut locked, &puts, Cells { always: &[cell], on_creation: &on_creation, dynamic: &[] }).await?;
        }
        let riders = [names, Arc::new(DynamicValues::encode(&Type::Text, &texts)?)];
        for (family, chosen) in by_family {
            let puts = rows.take(&chosen)?.beside(&take_all(&riders, &chosen)?);
            writer
                .put(
                    &mut locked,
                    &puts,
                    Cells { always: &[], on_creation: self.proposal.written(), dynamic: &[family] },
                )
                .await?;
        }
        writer.outcome.count += rows.len() as u64;
        writer.settle(&mut locked, &before, &before).await
    }
}

fn text_at(texts: &ArrayRef, row: usize) -> Option<&str> {
    texts.is_valid(row).then(|| texts.as_string_view().value(row))
}

/// The cell that a row names: a column if one is declared, unless it is known to be dynamic.
fn named_cell(table: &Table, families: &ArrayRef, names: &ArrayRef, row: usize, is_dynamic: bool) -> Result<CellId> {
    let (Some(family), Some(name)) = (text_at(families, row), text_at(names, row)) else {
        bail!(NotNullViolation, "a cell's _family and _column cannot be null");
    };
    let family_id = table.dynamic_family(Some(family))?;
    match table.find_column(Some(family), name)?.filter(|_| !is_dynamic) {
        Some(column) if table.is_key(column.id) => {
            Err(error!(InvalidColumnReference, "key column \"{name}\" is not a cell"))
        }
        Some(column) => Ok(CellId::Column(column.id)),
        None => DynamicColumn::check_name(name).map(|()| CellId::Dynamic(family_id, name.into())),
    }
}
