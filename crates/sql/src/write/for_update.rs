//! SELECT .. FOR UPDATE and its weaker forms: lock the rows that a query finds, and give their newest versions.
//!
//! The locking runs its input as a query of its own, behind a table that the optimizer cannot see into. So no filter
//! or limit is moved across it, and it locks exactly the rows that it hands on.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array};
use arrow::compute::kernels::zip::zip;
use arrow::datatypes::{Int64Type, SchemaRef};
use bennu_pg::{Error, Result, error};
use bennu_store::{RowLock, Wait};
use datafusion::common::{Column, DataFusionError};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::{TryStreamExt, stream};
use sqlparser::ast::NonBlock;

use super::batch::{Expressions, Formula, Rows, anonymous, numbered, read_as};
use super::storage::{Storage, require_all_unchanged};
use crate::bind::Binder;
use crate::catalog::Table;
use crate::error::IntoSql;
use crate::execute::{Execution, Query};

/// A query's locking clauses.
pub struct Locking {
    pub tables: Vec<LockedTable>,
    /// The condition that a row must still meet if another transaction has changed it.
    pub recheck: Option<Expr>,
    /// The query's own, as bigints. They are not applied here, and only tell when enough rows are locked.
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

pub struct LockedTable {
    pub table: Arc<Table>,
    /// Where the input has the table's columns, in table order, and then `_ts`.
    pub columns: Vec<Column>,
    pub strength: RowLock,
    pub wait: Option<NonBlock>,
}

/// A plan with the columns and the order of `input`.
pub fn lock_rows(binder: &mut Binder, input: LogicalPlan, locking: Locking) -> Result<LogicalPlan> {
    let schema = input.schema().clone();
    let table = |it: LockedTable| {
        let columns = it.columns.iter().map(|column| schema.index_of_column(column)).collect::<Result<_, _>>()?;
        Ok(TableLocker { storage: Storage::new(it.table)?, columns, strength: it.strength, wait: it.wait })
    };
    let (output, order) = numbered(binder, &schema)?;
    let locker = Locker {
        schema: anonymous(output.as_arrow()),
        tables: locking.tables.into_iter().map(table).collect::<Result<_>>()?,
        recheck: Formula::new(binder, &schema, locking.recheck, Vec::new())?,
        bounds: Expressions::constant(
            locking.limit.into_iter().flat_map(|it| [Some(it), locking.offset.clone()]).flatten(),
        )?,
        input: Query::new(input),
    };
    let locked = LogicalPlanBuilder::from(read_as(Arc::new(LockedStream(Arc::new(locker))), &output)?);
    let in_order = locked.sort([Expr::Column(order).sort(true, false)])?;
    Ok(in_order.project(schema.columns().into_iter().map(Expr::Column))?.build()?)
}

struct Locker {
    input: Query,
    schema: SchemaRef,
    tables: Vec<TableLocker>,
    recheck: Formula,
    /// The limit, if there is one, and then the offset, if there is one.
    bounds: Expressions,
}

struct TableLocker {
    storage: Storage,
    columns: Vec<usize>,
    strength: RowLock,
    wait: Option<NonBlock>,
}

impl Locker {
    async fn run(&self, execution: &Execution) -> Result<Vec<RecordBatch>> {
        let wanted = self.rows_wanted(execution)?;
        let mut input = self.input.run(execution).await?;
        let (mut batches, mut count) = (Vec::new(), 0);
        while count < wanted
            && let Some(batch) = input.try_next().await?
        {
            let (found, mut next) = (Rows::of(batch), 0);
            while next < found.len() && count < wanted {
                let end = found.len().min(next.saturating_add(wanted - count));
                let rows = self.lock(found.slice(next..end), execution).await?;
                let order: ArrayRef = Arc::new(UInt64Array::from_iter_values((count as u64..).take(rows.len())));
                (next, count) = (end, count + rows.len());
                batches.push(rows.beside(&[order]).batch(&self.schema)?);
            }
        }
        Ok(batches)
    }

    fn rows_wanted(&self, execution: &Execution) -> Result<usize> {
        let bounds = self.bounds.evaluate(&Rows::new(Vec::new(), vec![0]), execution)?;
        let count = |at: usize| {
            let bound = bounds.get(at).filter(|bound| bound.is_valid(0))?;
            Some(usize::try_from(bound.as_primitive_opt::<Int64Type>()?.value(0)).unwrap_or(0))
        };
        Ok(count(0).map_or(usize::MAX, |limit| limit.saturating_add(count(1).unwrap_or(0))))
    }

    async fn lock(&self, mut rows: Rows, execution: &Execution) -> Result<Rows> {
        let mut any_changed = false;
        for table in &self.tables {
            any_changed |= table.lock(&mut rows, execution).await?;
        }
        if any_changed { Ok(self.recheck.evaluate(&rows, execution).await?.0) } else { Ok(rows) }
    }
}

impl TableLocker {
    /// Drops the rows that are skipped or gone, and refreshes those that changed. Says whether any did.
    async fn lock(&self, rows: &mut Rows, execution: &Execution) -> Result<bool> {
        let wait = match self.wait {
            Some(NonBlock::Nowait) => Wait::Never,
            Some(NonBlock::SkipLocked) => Wait::Skip,
            None => execution.session.settings().lock_wait(),
        };
        self.storage.lock_table(execution).await?;
        let keys: Vec<ArrayRef> = self.storage.key.iter().map(|&at| rows.columns[self.columns[at]].clone()).collect();
        let locked = match execution.transaction.lock_rows(self.storage.table.storage, &keys, self.strength, wait).await
        {
            Err(bennu_store::Error::LockNotAvailable { .. }) => {
                let table = self.storage.table.name();
                return Err(error!(LockNotAvailable, "could not obtain lock on row in relation \"{table}\""));
            }
            other => other.sql()?,
        };
        require_all_unchanged(&locked, execution)?;

        let changed: BooleanArray = (0..rows.len()).map(|row| Some(locked.state(row).changed)).collect();
        let any_changed = changed.true_count() > 0;
        if any_changed {
            for (&column, newest) in self.columns.iter().zip(locked.rows(&self.storage.fields).sql()?.columns()) {
                rows.columns[column] = zip(&changed, newest, &rows.columns[column])?;
            }
        }
        *rows = rows.filter(|row| locked.state(row).present && !locked.state(row).skipped)?;
        Ok(any_changed)
    }
}

struct LockedStream(Arc<Locker>);

impl PartitionStream for LockedStream {
    fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let locker = self.0.clone();
        let batches = async move {
            let execution =
                Execution::of_task(&context).ok_or_else(|| Error::internal("rows locked outside a statement"))?;
            Ok::<_, DataFusionError>(stream::iter(locker.run(&execution).await?.into_iter().map(Ok)))
        };
        Box::pin(RecordBatchStreamAdapter::new(self.0.schema.clone(), stream::once(batches).try_flatten()))
    }
}

impl fmt::Debug for LockedStream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("LockedStream")
    }
}
