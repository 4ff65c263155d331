//! The physical plan of a lateral join: it streams, a batch of its input at a time.

use std::fmt;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array, new_null_array};
use arrow::compute::take_arrays;
use arrow::datatypes::{Field, FieldRef, Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{LogicalPlan, UserDefinedLogicalNode};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use datafusion::physical_planner::{ExtensionPlanner, PhysicalPlanner};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::generator::Generated;
use super::{Generator, Lateral, Unmatched};
use crate::execute::taking_turns;

pub struct LateralPlanner;

#[async_trait]
impl ExtensionPlanner for LateralPlanner {
    async fn plan_extension(
        &self,
        planner: &dyn PhysicalPlanner,
        node: &dyn UserDefinedLogicalNode,
        _logical_inputs: &[&LogicalPlan],
        inputs: &[Arc<dyn ExecutionPlan>],
        session: &dyn Session,
        context: &PhysicalPlanningContext,
    ) -> Result<Option<Arc<dyn ExecutionPlan>>> {
        let Some(node) = node.as_any().downcast_ref::<Lateral>() else { return Ok(None) };
        let compile = |argument| planner.create_physical_expr(argument, node.input.schema(), session, context);
        let join = Join {
            generator: node.generator.clone(),
            arguments: node.arguments.iter().map(compile).collect::<Result<_>>()?,
            outputs: node.outputs.clone(),
            unmatched: node.unmatched,
        };
        Ok(Some(LateralExec::new(inputs[0].clone(), Arc::new(join))))
    }
}

#[derive(Debug)]
struct Join {
    generator: Arc<dyn Generator>,
    arguments: Vec<Arc<dyn PhysicalExpr>>,
    outputs: Vec<FieldRef>,
    unmatched: Unmatched,
}

type Batches = BoxStream<'static, Result<RecordBatch>>;

impl Join {
    fn run(self: Arc<Self>, input: RecordBatch, schema: SchemaRef, task: Arc<TaskContext>) -> Result<Batches> {
        let evaluate = |argument: &Arc<dyn PhysicalExpr>| argument.evaluate(&input)?.into_array(input.num_rows());
        let arguments: Vec<ArrayRef> = self.arguments.iter().map(evaluate).collect::<Result<_>>()?;
        let fields: Vec<_> = arguments.iter().map(|values| Field::new("", values.data_type().clone(), true)).collect();
        let arguments = batch(Arc::new(Schema::new(fields)), arguments, input.num_rows())?;
        let generated = self.generator.clone().generate(arguments, task).map_err(DataFusionError::from);
        // `None` marks the end, where the last unmatched rows come out.
        let generated = generated.map_ok(Some).chain(stream::iter([Ok(None)]));
        let mut next_origin = 0;
        let joined = generated.map(move |generated| {
            let generated = match (generated?, self.unmatched) {
                (Some(generated), Unmatched::Dropped) => generated,
                (Some(generated), Unmatched::Kept) => fill_gaps(generated, &mut next_origin)?,
                (None, Unmatched::Dropped) => return Ok(RecordBatch::new_empty(schema.clone())),
                (None, Unmatched::Kept) => self.unmatched_rows((next_origin..input.num_rows() as u32).collect()),
            };
            let mut columns = take_arrays(input.columns(), &generated.origins, None)?;
            columns.extend(generated.columns.into_iter().take(self.outputs.len()));
            batch(schema.clone(), columns, generated.origins.len())
        });
        Ok(joined.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).boxed())
    }

    fn unmatched_rows(&self, origins: UInt32Array) -> Generated {
        let columns = self.outputs.iter().map(|field| new_null_array(field.data_type(), origins.len())).collect();
        Generated { origins, columns }
    }
}

/// Adds a row of NULLs for each input row that the generator passed over.
fn fill_gaps(generated: Generated, next_origin: &mut u32) -> Result<Generated> {
    let (mut origins, mut rows) = (Vec::new(), Vec::new());
    for (row, &origin) in (0..).zip(generated.origins.values()) {
        origins.extend(*next_origin..origin);
        rows.resize(origins.len(), None);
        origins.push(origin);
        rows.push(Some(row));
        *next_origin = origin + 1;
    }
    Ok(Generated { origins: origins.into(), columns: take_arrays(&generated.columns, &UInt32Array::from(rows), None)? })
}

fn batch(schema: SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

#[derive(Debug)]
struct LateralExec {
    input: Arc<dyn ExecutionPlan>,
    join: Arc<Join>,
    properties: Arc<PlanProperties>,
}

impl LateralExec {
    fn new(input: Arc<dyn ExecutionPlan>, join: Arc<Join>) -> Arc<Self> {
        let fields: Vec<_> = input.schema().fields().iter().chain(&join.outputs).cloned().collect();
        let equivalences = EquivalenceProperties::new(Arc::new(Schema::new(fields)));
        let partitioning = Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        let properties =
            PlanProperties::new(equivalences, partitioning, input.pipeline_behavior(), input.boundedness());
        Arc::new(Self { input, join, properties: Arc::new(properties) })
    }
}

impl DisplayAs for LateralExec {
    fn fmt_as(&self, _format: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "LateralExec: {}", self.join.generator)?;
        self.join.arguments.iter().try_for_each(|argument| write!(formatter, ", {argument}"))
    }
}

impl ExecutionPlan for LateralExec {
    fn name(&self) -> &str {
        "LateralExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        datafusion::common::tree_node::TreeNodeIterator::apply_until_stop(self.join.arguments.iter(), visit)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::new(inputs.swap_remove(0), self.join.clone()))
    }

    fn execute(&self, partition: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (join, schema) = (self.join.clone(), self.schema());
        let input = self.input.execute(partition, task.clone())?;
        let joined = input.map(move |input| join.clone().run(input?, schema.clone(), task.clone())).try_flatten();
        // A generator may go on for ever without waiting for anything, and must still be cancellable.
        Ok(taking_turns(Box::pin(RecordBatchStreamAdapter::new(self.schema(), joined))))
    }
}
