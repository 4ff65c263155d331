//! The one scalar UDF: a kernel, bound to the types of one call and to a session.
//!
//! Invariant: two of them are equal only if they compute the same thing. The name, role and types decide that.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Datum, Scalar, UInt32Array};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::error::Result as DataFusionResult;
use datafusion::logical_expr::expr::ScalarFunction;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

use super::RowFunction;
use crate::{CastContext, Error, Result, Session, Type, Typed};

pub(crate) type Kernel = Arc<dyn Fn(&Call) -> Result<ArrayRef> + Send + Sync>;

pub(crate) fn rows_kernel<Signature>(function: impl RowFunction<Signature>) -> Kernel {
    Arc::new(move |call| function.apply(call))
}

pub(crate) fn columns_kernel(function: impl Fn(&Call) -> Result<ArrayRef> + Send + Sync + 'static) -> Kernel {
    Arc::new(function)
}

/// A batch of rows for a kernel to work on.
#[derive(Clone)]
pub struct Call {
    binding: Arc<Binding>,
    /// A constant argument has one row, however many the call has.
    arguments: Vec<ArrayRef>,
    rows: usize,
}

struct Binding {
    argument_types: Vec<Type>,
    result_type: Type,
    session: Arc<dyn Session>,
}

impl Call {
    /// One, if every argument is constant and the routine is not volatile.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn argument_types(&self) -> &[Type] {
        &self.binding.argument_types
    }

    pub fn result_type(&self) -> &Type {
        &self.binding.result_type
    }

    pub fn session(&self) -> &Arc<dyn Session> {
        &self.binding.session
    }

    /// The session as its own type, for routines that another crate declares.
    pub fn session_as<S: Session>(&self) -> Result<&S> {
        let session: &dyn Any = self.session().as_ref();
        session.downcast_ref().ok_or_else(|| Error::unsupported("this function outside a connection"))
    }

    /// The arguments as they came: a constant has one row.
    pub fn arguments(&self) -> &[ArrayRef] {
        &self.arguments
    }

    /// An argument's only row, if it is the same for the whole call.
    pub fn constant(&self, index: usize) -> Option<&ArrayRef> {
        Some(&self.arguments[index]).filter(|argument| argument.len() == 1)
    }

    /// An argument with a value for every row, a constant being repeated.
    pub fn column(&self, index: usize) -> Result<ArrayRef> {
        let argument = &self.arguments[index];
        if argument.len() == self.rows {
            return Ok(argument.clone());
        }
        Ok(arrow::compute::take(argument, &UInt32Array::from_value(0, self.rows), None)?)
    }

    /// An argument as Arrow's kernels take it.
    pub fn datum(&self, index: usize) -> Box<dyn Datum> {
        match self.constant(index) {
            Some(constant) => Box::new(Scalar::new(constant.clone())),
            None => Box::new(self.arguments[index].clone()),
        }
    }

    /// Runs a closure over the rows, as [`Declaration::rows`](super::Declaration::rows) would. A batch-wise kernel uses
    /// this after doing once what need not be done for each row.
    pub fn map<Signature>(&self, function: impl super::argument::RowClosure<Signature>) -> Result<ArrayRef> {
        function.map(self)
    }
}

/// What the planner may assume of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Routine,
    Cast(CastContext),
    Comparable,
}

pub(crate) struct Function {
    name: String,
    pub role: Role,
    binding: Arc<Binding>,
    signature: Signature,
    kernel: Kernel,
}

impl Function {
    pub fn new(name: impl Into<String>, from: Vec<Type>, to: Type, session: &Arc<dyn Session>, kernel: Kernel) -> Self {
        let signature = match from.len() {
            0 => Signature::nullary(Volatility::Immutable),
            count => Signature::any(count, Volatility::Immutable),
        };
        let binding = Arc::new(Binding { argument_types: from, result_type: to, session: session.clone() });
        Self { name: name.into(), role: Role::Routine, binding, signature, kernel }
    }

    pub fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn with_volatility(mut self, volatility: Volatility) -> Self {
        self.signature.volatility = volatility;
        self
    }

    /// The function that an expression calls, with its arguments, if it is one of ours.
    pub fn called_by(expr: &Expr) -> Option<(&Self, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let function: &dyn Any = call.func.inner().as_ref();
        Some((function.downcast_ref()?, &call.args))
    }

    pub fn argument_types(&self) -> &[Type] {
        &self.binding.argument_types
    }

    pub fn result_type(&self) -> &Type {
        &self.binding.result_type
    }

    pub fn session(&self) -> &Arc<dyn Session> {
        &self.binding.session
    }

    pub fn call(self, arguments: Vec<Expr>) -> Typed {
        let ty = self.result_type().clone();
        let udf = Arc::new(ScalarUDF::new_from_impl(self));
        Typed::new(Expr::ScalarFunction(ScalarFunction::new_udf(udf, arguments)), ty)
    }

    /// Like [`Function::call`], but computes the value now if it can never differ. A failure is left for execution,
    /// which may never reach it.
    pub fn call_or_fold(self, arguments: Vec<Expr>) -> Typed {
        if self.signature.volatility == Volatility::Immutable
            && let Some(constants) = arguments.iter().map(Expr::as_literal).collect::<Option<Vec<_>>>()
            && let Ok(value) = self.evaluate_constants(&constants)
        {
            return Typed::literal(value, self.result_type().clone());
        }
        self.call(arguments)
    }

    pub fn evaluate_constants(&self, constants: &[&ScalarValue]) -> Result<ScalarValue> {
        let arguments = constants.iter().map(|constant| constant.to_array()).collect::<Result<_, _>>()?;
        Ok(ScalarValue::try_from_array(&self.evaluate(arguments, 1)?, 0)?)
    }

    pub fn evaluate(&self, arguments: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
        (self.kernel)(&Call { binding: self.binding.clone(), arguments, rows })
    }

    fn identity(&self) -> (&str, Role, &[Type], &Type) {
        (&self.name, self.role, self.argument_types(), self.result_type())
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DataFusionResult<DataType> {
        Ok(self.result_type().arrow_type())
    }

    fn is_strict(&self) -> bool {
        self.role != Role::Routine
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DataFusionResult<ColumnarValue> {
        let is_constant = self.signature.volatility != Volatility::Volatile
            && call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_)));
        if call.number_rows == 0 {
            return Ok(ColumnarValue::Array(arrow::array::new_empty_array(call.return_field.data_type())));
        }
        let arguments = call.args.into_iter().map(|argument| argument.into_array(1)).collect::<Result<_, _>>()?;
        Ok(match is_constant {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&self.evaluate(arguments, 1)?, 0)?),
            false => ColumnarValue::Array(self.evaluate(arguments, call.number_rows)?),
        })
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.identity().fmt(formatter)
    }
}
