//! UPSERT INTO `cells()`: putting cells whose names are data.
//!
//! Constraints are tested only once all of a batch's cells of a row are put, since the steps between need not be sound.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use bennu_pg::{ColumnBuilder, Result, Type, bail, error};
use bennu_store::{CellId, RowLock};

use super::proposal::Proposal;
use crate::catalog::{DynamicColumn, DynamicValues, Table};
use crate::write::batch::{Rows, take_all};
use crate::write::storage::{Cells, require_all_unchanged};
use crate::write::writer::RowWriter;

pub struct CellPuts {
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
        require_all_unchanged(&locked, execution)?;
        let before = storage.newest(&locked, &rows.filter(|row| !locked.state(row).repeated)?)?;

        for (cell, chosen) in by_column {
            let column = &storage.table.columns[cell];
            if column.generated().is_some() {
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
        writer.count += rows.len() as u64;
        writer.complete_change(&mut locked, &before, &before).await
    }
}

fn text_at(texts: &ArrayRef, row: usize) -> Option<&str> {
    texts.is_valid(row).then(|| texts.as_string_view().value(row))
}

/// The cell that a row names: a column if one is declared, unless it is known to be dynamic.
pub(super) fn named_cell(
    table: &Table,
    families: &ArrayRef,
    names: &ArrayRef,
    row: usize,
    is_dynamic: bool,
) -> Result<CellId> {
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
