//! The filters that a scan hands to the store: one over blocks' summaries, and one over rows.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use bennu_pg::{ConstantList, Error, Operand, Result};
use bennu_store::column::Summary;
use bennu_store::{BlockFilter, ColumnId, Field, RowFilter};
use datafusion::common::DFSchema;
use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Expr, Operator};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr_common::utils::scatter;

use super::SourceColumn;
use super::dynamic::DynamicFilters;
use super::pushdown::{Condition, ValueSet};
use super::shape::{Recipe, Shaper, schema_of};
use crate::execute::{Compiled, Execution};

/// With fewer than one row in this many left, it is cheaper to copy those out than to compare the others too.
const SPARSE: usize = 64;

/// An expression, ready to run.
pub(super) enum Evaluator {
    /// For one execution.
    Physical(Arc<dyn PhysicalExpr>),
    /// For many, each with its own parameters.
    Compiled(Compiled),
}

impl Evaluator {
    fn evaluate(&self, batch: &RecordBatch, execution: Option<&Execution>) -> Result<ArrayRef> {
        match (self, execution) {
            (Self::Physical(expr), _) => Ok(expr.evaluate(batch)?.into_array(batch.num_rows())?),
            (Self::Compiled(expr), Some(execution)) => expr.evaluate(batch, execution),
            (Self::Compiled(_), None) => Err(Error::internal("a filter was evaluated outside its statement")),
        }
    }
}

/// One filter, to be evaluated on the columns that it names.
pub(super) struct Check {
    pub expr: Expr,
    pub columns: Vec<usize>,
    schema: SchemaRef,
    evaluator: Evaluator,
    /// It only compares, so it is cheap and cannot fail.
    is_plain: bool,
}

impl Check {
    pub fn new(
        expr: Expr,
        columns: &[SourceColumn],
        compile: impl Fn(Expr, &DFSchema) -> Result<Evaluator>,
    ) -> Result<Arc<Self>> {
        let named = expr.column_refs();
        let is_named =
            |at: &usize| !columns[*at].is_term() && named.iter().any(|column| column.name == columns[*at].name);
        let positions: Vec<usize> = (0..columns.len()).filter(is_named).collect();
        let schema = schema_of(positions.iter().map(|at| &columns[*at]));
        let evaluator = compile(expr.clone(), &schema.clone().try_into()?)?;
        // Reading a dynamic column is a cast.
        let is_cast = |at: &usize| columns[*at].dynamic().is_some();
        let is_plain = !expr.exists(|node| Ok(!only_compares(node)))? && !positions.iter().any(is_cast);
        Ok(Arc::new(Self { expr, columns: positions, schema, evaluator, is_plain }))
    }
}

fn only_compares(node: &Expr) -> bool {
    match node {
        Expr::BinaryExpr(binary) => {
            use Operator::{And, Eq, Gt, GtEq, Lt, LtEq, NotEq, Or};
            matches!(binary.op, And | Or | Eq | NotEq | Lt | LtEq | Gt | GtEq)
        }
        Expr::Column(_) | Expr::Literal(..) | Expr::Placeholder(_) | Expr::InList(_) => true,
        Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::Between(_) => true,
        _ if ConstantList::of(node).is_some() => true,
        Expr::ScalarFunction(_) => {
            let operand = Operand::of(node);
            operand.is_comparable_only() && operand.expr.try_as_col().is_some()
        }
        _ => false,
    }
}

/// The checks that are left after the keys. Plain ones run first, and each other one sees only the rows that have
/// passed so far: so `n <> 0 AND 1 / n > 0` does not fail, and costly functions run seldom.
pub(super) struct Leftover {
    checks: Vec<(Arc<Check>, Vec<Recipe>)>,
    fields: Vec<Field>,
    shaper: Arc<Shaper>,
    execution: Option<Execution>,
}

impl Leftover {
    /// `recipe` says how to make a column, and adds what that needs to `fields`.
    pub fn new<'a>(
        checks: impl Iterator<Item = &'a Arc<Check>>,
        mut fields: Vec<Field>,
        recipe: impl Fn(usize, &mut Vec<Field>) -> Recipe,
        shaper: Arc<Shaper>,
        execution: Option<Execution>,
    ) -> Self {
        let with_recipes =
            |check: &Arc<Check>| (check.clone(), check.columns.iter().map(|it| recipe(*it, &mut fields)).collect());
        let mut checks: Vec<_> = checks.map(with_recipes).collect();
        checks.sort_by_key(|(check, _)| !check.is_plain);
        Self { checks, fields, shaper, execution }
    }

    pub fn is_empty(&self) -> bool {
        self.checks.is_empty()
    }

    pub fn passing(&self, fields: &RecordBatch) -> Result<BooleanArray> {
        let mut passing = BooleanBuffer::new_set(fields.num_rows());
        for (check, recipes) in &self.checks {
            let evaluate = |fields: &RecordBatch| {
                let columns = Recipe::make_all(recipes, fields, &check.schema, &self.shaper)?;
                check.evaluator.evaluate(&columns, self.execution.as_ref())
            };
            let outcome = match passing.count_set_bits() {
                0 => break,
                count if count == passing.len() || check.is_plain && count * SPARSE > passing.len() => {
                    evaluate(fields)?
                }
                _ => {
                    let so_far = BooleanArray::new(passing.clone(), None);
                    scatter(&so_far, &evaluate(&filter_record_batch(fields, &so_far)?)?)?
                }
            };
            if let Some(nulls) = outcome.logical_nulls() {
                passing = &passing & nulls.inner();
            }
            if let Some(outcome) = outcome.as_boolean_opt() {
                passing = &passing & outcome.values();
            }
        }
        Ok(BooleanArray::new(passing, None))
    }
}

impl RowFilter for Leftover {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn evaluate(&self, batch: &RecordBatch) -> bennu_store::Result<BooleanArray> {
        self.passing(batch).map_err(|error| bennu_store::Error::Filter(Arc::new(error)))
    }

    fn is_infallible(&self) -> bool {
        self.checks.iter().all(|(check, _)| check.is_plain)
    }
}

/// Rules out the blocks in which no row can meet the conditions.
pub(super) struct Pruning {
    pub conditions: Arc<[Condition]>,
    pub dynamic: Option<Arc<DynamicFilters>>,
    /// For each column of the source, the stored column whose summaries describe it.
    pub summarized: Vec<Option<ColumnId>>,
}

impl BlockFilter for Pruning {
    fn may_match<'a>(&self, _rows: usize, summary: &dyn Fn(ColumnId) -> Option<&'a Summary>) -> bool {
        let may_be_in = |column: usize, values: &ValueSet| {
            self.summarized[column].and_then(summary).is_none_or(|summary| values.may_be_in(summary))
        };
        let may_hold = |conditions: &[Condition]| conditions.iter().all(|condition| condition.may_hold(&may_be_in));
        may_hold(&self.conditions) && self.dynamic.as_ref().is_none_or(|dynamic| may_hold(&dynamic.conditions()))
    }
}
