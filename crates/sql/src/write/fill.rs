//! The work on rows that DDL needs: filling a new table or index, and testing old rows against a new constraint.
//!
//! The caller keeps other writers out, and passes an execution that sees the newest rows and the changed catalog.

use std::sync::Arc;

use arrow::array::AsArray;
use bennu_pg::{Error, Result, SqlState, error};
use bennu_store::ColumnId;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

use super::batch::{Expressions, Rows};
use super::foreign_key::{Duties, Link};
use super::index::{Clash, IndexWriter};
use super::operation::Proposal;
use super::rules::{RowScope, Rules};
use super::storage::all_rows;
use super::writer::RowWriter;
use crate::catalog::{Constraint, Index, Rule, Table};
use crate::execute::Execution;

/// Inserts rows that have `columns`, and then `_ts` if they are `stamped`. Other columns take their defaults. Foreign
/// keys are not tested. Gives the number of rows.
pub async fn fill_table(
    execution: &Execution,
    table: &Arc<Table>,
    columns: &[ColumnId],
    stamped: bool,
    mut rows: SendableRecordBatchStream,
) -> Result<u64> {
    let mut binder = execution.binder();
    let mut rules = Rules::bind(&mut binder, table)?;
    rules.parents.clear();
    let stamp = stamped.then(|| table.row_timestamp().is_none().then(|| rules.storage.stamp_column()));
    let supplied = columns.iter().map(|&id| table.position(id)).chain(stamp).collect();
    let proposal = Proposal::bind(&mut binder, &rules, supplied)?;

    let mut duties = Duties::default();
    let mut writer = RowWriter::new(&rules, &mut duties, execution);
    while let Some(batch) = rows.try_next().await? {
        let rows = proposal.complete(&rules, Rows::of(batch), execution)?;
        writer.insert(rows, proposal.new_cells()).await.map_err(as_of_old_rows)?;
    }
    Ok(writer.finish().await?.count)
}

/// Gives every row of the table its entry in an empty index.
pub async fn fill_index(execution: &Execution, table: &Arc<Table>, index: &Index) -> Result<()> {
    let writer = IndexWriter::alone(table, index, execution)?;
    let mut rows = all_rows(table, execution).await?;
    while let Some(batch) = rows.try_next().await? {
        let entries = writer.entries(&Rows::of(batch), execution)?;
        writer.add(entries, Clash::Fail, execution).await.map_err(as_of_old_rows)?;
    }
    Ok(())
}

/// Tests every row against a CHECK or a foreign key. Keys and unique constraints are tested by filling them.
pub async fn validate(execution: &Execution, table: &Arc<Table>, constraint: &Constraint) -> Result<()> {
    let name = &constraint.name;
    match &constraint.rule {
        Rule::PrimaryKey { .. } | Rule::Unique { .. } => {}
        Rule::Check(condition) => {
            let row = RowScope::new(table)?;
            let check = Expressions::new(&row.schema, [row.condition(&mut execution.binder(), condition)?])?;
            let mut rows = all_rows(table, execution).await?;
            while let Some(batch) = rows.try_next().await? {
                if check.evaluate(&Rows::of(batch), execution)?.iter().any(|it| it.as_boolean().false_count() > 0) {
                    let table = table.name();
                    let error = error!(
                        CheckViolation,
                        "check constraint \"{name}\" of relation \"{table}\" is violated by some row"
                    );
                    return Err(error.with_table(table).with_constraint(name));
                }
            }
        }
        Rule::ForeignKey(key) => Link::new(table, constraint, key, &execution.catalog)?.validate(execution).await?,
    }
    Ok(())
}

/// Rewords a violation, for rows that were there before the constraint.
fn as_of_old_rows(mut error: Error) -> Error {
    let [table, column, constraint] =
        [&error.table, &error.column, &error.constraint].map(|it| it.clone().unwrap_or_default());
    (error.message, error.detail) = match error.state {
        SqlState::UniqueViolation => {
            let key = error.detail.as_deref().and_then(|detail| detail.strip_suffix("already exists."));
            (format!("could not create unique index \"{constraint}\""), key.map(|key| format!("{key}is duplicated.")))
        }
        SqlState::NotNullViolation => {
            (format!("column \"{column}\" of relation \"{table}\" contains null values"), None)
        }
        SqlState::CheckViolation => {
            (format!("check constraint \"{constraint}\" of relation \"{table}\" is violated by some row"), None)
        }
        _ => return error,
    };
    error
}
