//! `value op ANY (array)` and `value op ALL (array)`, for any operator that gives a boolean.
//!
//! The operator is bound once, over two stand-in columns, and run over every pair of a row's value and one of its
//! array's elements. Membership in a constant array becomes an IN list, which is hashed and which pushdown can use.

use std::any::Any;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{
    BinaryExpr, ColumnarValue, Expr, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
    col, lit,
};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use super::ConstantList;
use crate::{Result, Type, Typed, Typing, bail};

/// Pairs are tested in batches of about this many, so that long arrays do not multiply a batch's memory.
const PAIRS_PER_BATCH: usize = 8192;

const VALUE: &str = "value";
const ELEMENT: &str = "element";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantifier {
    Any,
    All,
}

impl Typing {
    pub fn quantified(&mut self, symbol: &str, quantifier: Quantifier, value: Typed, array: Typed) -> Result<Typed> {
        let element = match array.ty.element() {
            Some(element) => element.clone(),
            None if array.ty == Type::Unknown => Type::Unknown,
            None => bail!(WrongObjectType, "op ANY/ALL (array) requires array on right side"),
        };
        let resolved = self.resolve_operator(symbol, &[value.ty.clone(), element.clone()])?;
        if resolved.result != Type::Bool {
            bail!(WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean");
        }
        let value =
            if value.ty == Type::Unknown { self.coerce(value, &resolved.parameters[0].plain())? } else { value };
        let element = if element == Type::Unknown { resolved.parameters[1].plain() } else { element };
        let array = if array.ty == Type::Unknown { self.coerce(array, &element.clone().array())? } else { array };
        let schema = Arc::new(Schema::new(vec![value.ty.field(VALUE), element.field(ELEMENT)]));
        let test = self.operator(symbol, Typed::new(col(VALUE), value.ty), Typed::new(col(ELEMENT), element))?.expr;
        let name = format!("{symbol} {}", if quantifier == Quantifier::Any { "ANY" } else { "ALL" });
        let function = Quantified { name, quantifier, test, schema, signature: Signature::any(2, Volatility::Stable) };
        Ok(Typed::new(ScalarUDF::new_from_impl(function).call(vec![value.expr, array.expr]), Type::Bool))
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Quantified {
    name: String,
    quantifier: Quantifier,
    /// The operator, over the columns of `schema`.
    test: Expr,
    schema: SchemaRef,
    signature: Signature,
}

impl Quantified {
    fn membership<'a>(&'a self, arguments: &'a [Expr]) -> Option<Membership<'a>> {
        let ([value, list], Expr::BinaryExpr(sides)) = (arguments, &self.test) else { return None };
        let negated = self.quantifier == Quantifier::All;
        let tests_membership = sides.op == if negated { Operator::NotEq } else { Operator::Eq };
        tests_membership.then_some(Membership { value, list, negated, function: self, sides })
    }

    fn compile(&self, expr: &Expr) -> DataFusionResult<Arc<dyn PhysicalExpr>> {
        create_physical_expr(
            expr,
            &DFSchema::try_from(self.schema.clone())?,
            &ExecutionProps::new(),
            &Default::default(),
        )
    }

    fn run(&self, expr: &dyn PhysicalExpr, values: ArrayRef, elements: ArrayRef) -> DataFusionResult<ArrayRef> {
        let pairs = RecordBatch::try_new(self.schema.clone(), vec![values, elements])?;
        expr.evaluate(&pairs)?.into_array(pairs.num_rows())
    }
}

impl ScalarUDFImpl for Quantified {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let values = call.args[0].to_array(call.number_rows)?;
        let lists = call.args[1].to_array(1)?;
        let (lists, test) = (lists.as_list::<i32>(), self.compile(&self.test)?);
        let list_of = |row: usize| if lists.len() == 1 { 0 } else { row };
        // One pair that gives this decides its row. Otherwise a NULL among them makes the row NULL.
        let decisive = self.quantifier == Quantifier::Any;
        let mut answers: Vec<_> =
            (0..values.len()).map(|row| lists.is_valid(list_of(row)).then_some(!decisive)).collect();
        let mut pairs = (0..values.len()).filter(|&row| lists.is_valid(list_of(row))).flat_map(|row| {
            let offsets = &lists.value_offsets()[list_of(row)..];
            (offsets[0]..offsets[1]).map(move |element| (row as u32, element as u32))
        });
        loop {
            let (rows, elements): (Vec<u32>, Vec<u32>) = pairs.by_ref().take(PAIRS_PER_BATCH).unzip();
            if rows.is_empty() {
                return Ok(ColumnarValue::Array(Arc::new(BooleanArray::from(answers))));
            }
            let (rows, elements) = (UInt32Array::from(rows), UInt32Array::from(elements));
            let results =
                self.run(test.as_ref(), take(&values, &rows, None)?, take(lists.values(), &elements, None)?)?;
            for (&row, result) in rows.values().iter().zip(results.as_boolean()) {
                if result != Some(!decisive) && answers[row as usize] != Some(decisive) {
                    answers[row as usize] = result;
                }
            }
        }
    }
}

/// `value = ANY (list)`, or if negated `value <> ALL (list)`.
pub struct Membership<'a> {
    pub value: &'a Expr,
    pub list: &'a Expr,
    pub negated: bool,
    function: &'a Quantified,
    /// The two sides of the comparison, over the stand-in columns.
    sides: &'a BinaryExpr,
}

impl<'a> Membership<'a> {
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let function: &dyn Any = call.func.inner().as_ref();
        function.downcast_ref::<Quantified>()?.membership(&call.args)
    }

    /// The same condition as an IN list, given the value of `list`. A NULL or empty list gives a constant.
    pub fn as_in_list(&self, list: &ScalarValue) -> Result<Expr> {
        let elements = match list {
            ScalarValue::List(list) if list.is_valid(0) => list.value(0),
            _ => return Ok(Typed::null(Type::Bool).expr),
        };
        if elements.is_empty() {
            return Ok(lit(self.negated));
        }
        let no_values = arrow::array::new_null_array(self.function.schema.field(0).data_type(), elements.len());
        let keys = self.function.run(self.function.compile(&self.sides.right)?.as_ref(), no_values, elements)?;
        let key = self.sides.left.as_ref().clone().transform_up(|expr| match expr {
            Expr::Column(_) => Ok(Transformed::yes(self.value.clone())),
            _ => Ok(Transformed::no(expr)),
        })?;
        Ok(ConstantList::test_elements(key.data, keys, self.negated)?)
    }
}
