//! The direct path: short reads that skip DataFusion's optimizer and planner, which cost far more than they do.
//!
//! A plan qualifies if it folds into one source under one filter, order, limit and projection. The source is a table,
//! VALUES, or the one row of a SELECT without FROM. Whether a table's read is short depends on the parameters, so the
//! scan decides that at each run.
//!
//! Invariant: the expressions and the scan are the general path's own, so the two paths cannot disagree on a value.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Schema, SchemaRef};
use bennu_pg::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::utils::split_conjunction_owned;
use datafusion::logical_expr::{Expr, LogicalPlan, SortExpr, TableScan};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::{Stream, StreamExt, stream};

use super::compiled::ONE_ROW;
use super::{Compiled, Execution};
use crate::scan::{DirectScan, Source};

pub struct Pipeline {
    input: Input,
    projection: Arc<Projection>,
}

enum Input {
    Values(SchemaRef, Vec<ValuesColumn>),
    OneRow,
    Table { scan: Box<DirectScan>, limit: Option<Compiled> },
}

/// One column of VALUES, from the first row to the last.
enum ValuesColumn {
    Constant(ArrayRef),
    Computed(Vec<Compiled>),
}

struct Projection {
    columns: Vec<Compiled>,
    schema: SchemaRef,
}

impl Pipeline {
    /// `None` leaves the plan to the planner, which also reports whatever is wrong with it.
    pub fn of(plan: &LogicalPlan) -> Option<Self> {
        let folded = Folded::of(plan)?;
        let is_plain = folded.filters.is_empty() && folded.order.is_empty() && folded.limit.is_none();
        let (input, schema) = match folded.source {
            LogicalPlan::TableScan(scan) => table_input(scan, &folded)?,
            LogicalPlan::EmptyRelation(empty) if is_plain && empty.produce_one_row => {
                (Input::OneRow, DFSchema::empty())
            }
            LogicalPlan::Values(values) if is_plain => {
                let column = |at: usize| ValuesColumn::new(values.values.iter().map(|row| &row[at])).ok();
                let columns = (0..values.schema.fields().len()).map(column).collect::<Option<_>>()?;
                (Input::Values(nullable(values.schema.as_arrow()), columns), DFSchema::clone(&values.schema))
            }
            _ => return None,
        };
        let columns =
            folded.outputs.into_iter().map(|output| Compiled::new(output, &schema).ok()).collect::<Option<_>>()?;
        Some(Self { input, projection: Arc::new(Projection { columns, schema: nullable(plan.schema().as_arrow()) }) })
    }

    /// `None` if, with these parameters, the read is not short.
    pub async fn run(&self, execution: &Execution) -> Result<Option<SendableRecordBatchStream>> {
        let rows = match &self.input {
            Input::OneRow => ONE_ROW.clone(),
            Input::Values(schema, columns) => {
                let arrays = columns.iter().map(|column| column.evaluate(execution)).collect::<Result<_>>()?;
                RecordBatch::try_new(schema.clone(), arrays)?
            }
            Input::Table { scan, limit } => {
                let limit = match limit.as_ref().map(|limit| limit.value(execution)).transpose()? {
                    None | Some(ScalarValue::Int64(None)) => None,
                    Some(ScalarValue::Int64(Some(rows))) if rows > 0 => usize::try_from(rows).ok(),
                    Some(_) => return Ok(None),
                };
                let Some(row) = scan.look_up(execution).await? else {
                    let batches = Box::pin(scan.run(execution, limit)).await?;
                    return Ok(batches.map(|batches| self.projected(batches, execution)));
                };
                row
            }
        };
        Ok(Some(self.projected(stream::iter([Ok(rows)]), execution)))
    }

    fn projected(
        &self,
        input: impl Stream<Item = datafusion::error::Result<RecordBatch>> + Send + 'static,
        execution: &Execution,
    ) -> SendableRecordBatchStream {
        let (projection, execution) = (self.projection.clone(), execution.clone());
        let output = input.map(move |batch| Ok(projection.apply(&batch?, &execution)?));
        Box::pin(RecordBatchStreamAdapter::new(self.projection.schema.clone(), output))
    }
}

impl Projection {
    fn apply(&self, batch: &RecordBatch, execution: &Execution) -> Result<RecordBatch> {
        let arrays = self.columns.iter().map(|column| column.evaluate(batch, execution)).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?)
    }
}

fn nullable(schema: &Schema) -> SchemaRef {
    Arc::new(Schema::new(
        schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect::<Vec<_>>(),
    ))
}

impl ValuesColumn {
    fn new<'a>(cells: impl Iterator<Item = &'a Expr> + Clone) -> Result<Self> {
        if cells.clone().all(|cell| cell.as_literal().is_some()) {
            return Ok(Self::Constant(ScalarValue::iter_to_array(cells.filter_map(Expr::as_literal).cloned())?));
        }
        let none = DFSchema::empty();
        cells.map(|cell| Compiled::new(cell.clone(), &none)).collect::<Result<_>>().map(Self::Computed)
    }

    fn evaluate(&self, execution: &Execution) -> Result<ArrayRef> {
        match self {
            Self::Constant(array) => Ok(array.clone()),
            Self::Computed(cells) if cells.len() == 1 => cells[0].evaluate(&ONE_ROW, execution),
            Self::Computed(cells) => {
                let values = cells.iter().map(|cell| cell.value(execution)).collect::<Result<Vec<_>>>()?;
                Ok(ScalarValue::iter_to_array(values)?)
            }
        }
    }
}

/// A scan of just the columns that the outputs name, and the schema of its batches.
fn table_input(scan: &TableScan, folded: &Folded) -> Option<(Input, DFSchema)> {
    if scan.projection.is_some() || !scan.filters.is_empty() || scan.fetch.is_some() {
        return None;
    }
    let schema = &scan.projected_schema;
    let named = folded.outputs.iter().flat_map(Expr::column_refs).map(|column| schema.maybe_index_of_column(column));
    let mut projection = named.collect::<Option<Vec<_>>>()?;
    projection.sort_unstable();
    projection.dedup();
    let direct = DirectScan::new(Source::of(scan)?, &projection, &folded.filters, &folded.order).ok()??;
    let limit = folded.limit.clone().map(|limit| Compiled::new(limit, &DFSchema::empty())).transpose().ok()?;
    let fields =
        projection.iter().map(|&at| schema.qualified_field(at)).map(|(table, field)| (table.cloned(), field.clone()));
    let projected = DFSchema::new_with_metadata(fields.collect(), Default::default()).ok()?;
    Some((Input::Table { scan: Box::new(direct), limit }, projected))
}

/// A chain of nodes, with every expression written in terms of the columns of the node at the bottom.
struct Folded<'a> {
    source: &'a LogicalPlan,
    filters: Vec<Expr>,
    order: Vec<SortExpr>,
    limit: Option<Expr>,
    outputs: Vec<Expr>,
    /// Which outputs the node being folded has used. One that computes something must not be computed twice.
    used: Vec<bool>,
}

impl<'a> Folded<'a> {
    fn of(plan: &'a LogicalPlan) -> Option<Self> {
        let mut chain = vec![plan];
        while let [input] = chain.last()?.inputs()[..] {
            chain.push(input);
        }
        let source = chain.pop()?;
        let outputs: Vec<_> = source.schema().columns().into_iter().map(Expr::Column).collect();
        let used = vec![false; outputs.len()];
        let bottom = Self { source, filters: Vec::new(), order: Vec::new(), limit: None, outputs, used };
        chain.into_iter().rev().try_fold(bottom, Self::under)
    }

    fn under(mut self, node: &LogicalPlan) -> Option<Self> {
        match node {
            LogicalPlan::SubqueryAlias(_) => {}
            LogicalPlan::Projection(projection) => {
                let outputs = projection.expr.iter().map(|expr| self.inline(expr, projection.input.schema()));
                self.outputs = outputs.collect::<Option<_>>()?;
                self.used = vec![false; self.outputs.len()];
            }
            LogicalPlan::Filter(filter) if self.limit.is_none() => {
                let predicate = self.inline(&filter.predicate, filter.input.schema())?;
                self.filters.extend(split_conjunction_owned(predicate));
            }
            LogicalPlan::Sort(sort) if self.limit.is_none() && self.order.is_empty() && sort.fetch.is_none() => {
                let keys =
                    sort.expr.iter().map(|key| Some(key.with_expr(self.inline(&key.expr, sort.input.schema())?)));
                self.order = keys.collect::<Option<_>>()?;
            }
            LogicalPlan::Limit(limit) if self.limit.is_none() && limit.skip.is_none() => {
                self.limit = limit.fetch.as_deref().cloned();
            }
            _ => return None,
        }
        Some(self)
    }

    /// `expr`, which names the columns of `input`, with the outputs so far in their places.
    fn inline(&mut self, expr: &Expr, input: &DFSchema) -> Option<Expr> {
        let mut computed_twice = false;
        let inlined = expr.clone().unalias().transform_up(|part| {
            let Expr::Column(column) = &part else { return Ok(Transformed::no(part)) };
            let at = input.index_of_column(column)?;
            let is_free = matches!(self.outputs[at], Expr::Column(_) | Expr::Literal(..) | Expr::Placeholder(_));
            computed_twice |= std::mem::replace(&mut self.used[at], true) && !is_free;
            Ok(Transformed::yes(self.outputs[at].clone()))
        });
        inlined.ok().filter(|_| !computed_twice).map(|inlined| inlined.data)
    }
}
