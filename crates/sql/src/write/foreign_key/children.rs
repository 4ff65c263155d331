//! Finds the children of parents whose referenced values are gone.
//!
//! They are sought among the newest commits at every isolation level: the parent's lock has already waited for each
//! transaction that was adding one.

use std::collections::HashMap;

use bennu_pg::{Result, Typed};
use bennu_store::rowkey::Rowkeys;
use bennu_store::{LockedRows, RowLock};
use datafusion::common::ScalarValue;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::{Expr, lit};
use futures::TryStreamExt;

use super::link::{Link, equal_values};
use crate::execute::{Execution, Query};
use crate::scan::{Read, Source};
use crate::write::batch::Rows;

/// Up to this many departed parents, children are sought by value, which may use a key or an index. Past it, reading
/// the child table once is about as quick.
const SOUGHT_VALUES_MAX: usize = 4096;

/// The children of some parents, a batch at a time.
pub(super) struct Children<'a> {
    link: &'a Link,
    execution: &'a Execution,
    /// Each parent's index, by its referenced rowkey.
    parents: HashMap<&'a [u8], usize>,
    candidates: SendableRecordBatchStream,
}

pub(super) struct LockedChildren {
    pub locked: LockedRows,
    pub rows: Rows,
    /// The index of each row's parent.
    pub parents: Vec<usize>,
}

impl<'a> Children<'a> {
    /// `rowkeys` are the referenced keys that `values` make.
    pub async fn seek(link: &'a Link, values: &Rows, rowkeys: &'a Rowkeys, execution: &'a Execution) -> Result<Self> {
        let mut binder = execution.binder();
        let mut plan = Source::new(link.child.table.clone(), Read::Present).ignoring_settings().plan("child")?;
        let columns = plan.schema().columns();
        if values.len() <= SOUGHT_VALUES_MAX {
            for (pair, (child, parent)) in link.pairs().enumerate() {
                let sought = equal_values(&values.columns[pair], &parent.ty, &child.ty, execution)?;
                let typed = |expr| Typed { expr, ty: child.ty.clone() };
                let list = (0..sought.len()).map(|row| Ok(typed(lit(ScalarValue::try_from_array(&sought, row)?))));
                let column = typed(Expr::Column(columns[link.child_columns[pair]].clone()));
                let condition = binder.typing.in_list(column, list.collect::<Result<_>>()?, false)?;
                plan = binder.filter(plan, condition.expr)?;
            }
        }
        let parents = (0..values.len()).map(|row| (rowkeys.value(row), row)).collect();
        Ok(Self { link, execution, parents, candidates: Query::new(plan).run(execution).await? })
    }

    /// Locks some children, and gives those that are still children then. The batch is never empty.
    pub async fn next(&mut self, mode: RowLock) -> Result<Option<LockedChildren>> {
        let child = &self.link.child;
        while let Some(batch) = self.candidates.try_next().await? {
            let (mut rows, _) = self.children_among(&Rows::of(batch))?;
            if rows.is_empty() {
                continue;
            }
            let locked = child.lock(&mut rows, mode, self.execution).await?;
            let (rows, parents) = self.children_among(&child.present(&child.newest(&locked, &rows)?)?)?;
            if !rows.is_empty() {
                return Ok(Some(LockedChildren { locked, rows, parents }));
            }
        }
        Ok(None)
    }

    fn children_among(&self, rows: &Rows) -> Result<(Rows, Vec<usize>)> {
        let wanted = self.link.wanted_values(rows, self.execution)?;
        let rowkeys = self.link.referenced.rowkeys(&self.link.referenced_key(&wanted))?;
        let family = |(at, &row): (usize, &usize)| Some((row, *self.parents.get(rowkeys.value(at))?));
        let (children, parents): (Vec<usize>, Vec<usize>) =
            wanted.positions.iter().enumerate().filter_map(family).unzip();
        Ok((rows.take(&children)?, parents))
    }
}

/// Fails if any of the parents with these values has a child.
pub(super) async fn require_childless(link: &Link, values: &Rows, execution: &Execution) -> Result<()> {
    if values.is_empty() {
        return Ok(());
    }
    let rowkeys = link.referenced.rowkeys(&link.referenced_key(values))?;
    // A shared lock waits for a transaction that is deleting the child, or giving it another parent.
    match Children::seek(link, values, &rowkeys, execution).await?.next(RowLock::Share).await? {
        Some(found) => Err(link.still_referenced(values, found.parents[0], execution)),
        None => Ok(()),
    }
}
