//! An expression that is planned once and evaluated many times, with new parameters each time.
//!
//! Parameters are planned as further columns of the input, and evaluating puts their values in those columns' places.
//! The physical expressions are those that DataFusion's own operators would run.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema};
use bennu_pg::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::execution::context::ExecutionProps;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{ColumnarValue, Expr, ExprSchemable};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr, expressions};

use super::Execution;
use super::execution::parameter_index;

/// One row of no columns: what an expression without FROM is evaluated on.
pub(super) static ONE_ROW: LazyLock<RecordBatch> = LazyLock::new(|| {
    let options = RecordBatchOptions::new().with_row_count(Some(1));
    RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options).expect("no columns to disagree")
});

#[derive(Clone, Debug)]
pub struct Compiled(Form);

#[derive(Clone, Debug)]
enum Form {
    Literal(ScalarValue),
    Parameter(usize),
    /// Column `width + i` stands for the parameter at `parameters[i]`.
    Physical {
        expr: Arc<dyn PhysicalExpr>,
        width: usize,
        parameters: Vec<usize>,
    },
}

impl Compiled {
    pub fn new(expr: Expr, input: &DFSchema) -> Result<Self> {
        let expr = match expr.unalias() {
            Expr::Literal(value, _) => return Ok(Self(Form::Literal(value))),
            Expr::Placeholder(placeholder) => return Ok(Self(Form::Parameter(parameter_index(&placeholder.id)?))),
            other => other,
        };
        let (mut parameters, mut fields) = (Vec::new(), Vec::new());
        let expr = expr.transform_up(|part| {
            let Expr::Placeholder(placeholder) = &part else { return Ok(Transformed::no(part)) };
            // No name of a user's has a NUL in it.
            let name = format!("\0{}", parameters.len());
            parameters.push(parameter_index(&placeholder.id)?);
            fields.push(Field::new(&name, part.get_type(input)?, true));
            Ok(Transformed::yes(Expr::Column(Column::new_unqualified(name))))
        })?;
        let widened = expr.transformed.then(|| input.join(&DFSchema::try_from(Schema::new(fields))?)).transpose()?;
        let expr = physical(&expr.data, widened.as_ref().unwrap_or(input))?;
        Ok(Self(Form::Physical { expr, width: input.fields().len(), parameters }))
    }

    /// One value for each row of the batch.
    pub fn evaluate(&self, batch: &RecordBatch, execution: &Execution) -> Result<ArrayRef> {
        Ok(self.columnar(batch, execution)?.into_array(batch.num_rows())?)
    }

    /// The value of an expression that names no column.
    pub fn value(&self, execution: &Execution) -> Result<ScalarValue> {
        only_value(self.columnar(&ONE_ROW, execution)?)
    }

    fn columnar(&self, batch: &RecordBatch, execution: &Execution) -> Result<ColumnarValue> {
        match &self.0 {
            Form::Literal(value) => Ok(ColumnarValue::Scalar(value.clone())),
            Form::Parameter(index) => Ok(ColumnarValue::Scalar(execution.parameter_at(*index)?.clone())),
            Form::Physical { expr, parameters, .. } if parameters.is_empty() => Ok(expr.evaluate(batch)?),
            Form::Physical { expr, width, parameters } => {
                let expr = expr.clone().transform_up(|part| {
                    let place =
                        part.downcast_ref::<expressions::Column>().and_then(|it| it.index().checked_sub(*width));
                    Ok(match place {
                        Some(place) => {
                            Transformed::yes(expressions::lit(execution.parameter_at(parameters[place])?.clone()))
                        }
                        None => Transformed::no(part),
                    })
                })?;
                Ok(expr.data.evaluate(batch)?)
            }
        }
    }
}

/// The value of an expression that names neither a column nor a parameter.
pub fn evaluate_constant(expr: &Expr) -> Result<ScalarValue> {
    only_value(physical(expr, &DFSchema::empty())?.evaluate(&ONE_ROW)?)
}

fn physical(expr: &Expr, input: &DFSchema) -> Result<Arc<dyn PhysicalExpr>> {
    static PROPERTIES: LazyLock<ExecutionProps> =
        LazyLock::new(|| ExecutionProps { config_options: Some(Arc::default()), ..ExecutionProps::new() });
    Ok(create_physical_expr(expr, input, &PROPERTIES, &PhysicalPlanningContext::default())?)
}

fn only_value(one_row: ColumnarValue) -> Result<ScalarValue> {
    Ok(match one_row {
        ColumnarValue::Scalar(value) => value,
        ColumnarValue::Array(array) => ScalarValue::try_from_array(&array, 0)?,
    })
}
