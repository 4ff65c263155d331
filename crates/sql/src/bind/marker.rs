//! Calls that stand in an expression for work that takes a plan node, until the binder builds that node.
//!
//! A marker's arguments are ordinary expressions of the query that it stands in. So grouping, and every other rewrite,
//! treats the outer values of a subquery as it treats any function's arguments.
//!
//! Invariant: no marker is left in a plan.

use std::hash::{Hash, Hasher};

use arrow::datatypes::DataType;
use bennu_pg::{Type, Typed};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature, Volatility,
};

use super::plan::contains;
use super::subquery::Subplan;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) enum Marker {
    /// Takes a value for each of the subplan's parameters.
    Subquery(Box<Subplan>),
    /// Takes the array of a set-returning function's rows, and is each of them in turn.
    Elements,
    /// Takes the bigint start, stop and step of `generate_series`, and is each value in turn.
    Series,
    /// `GROUPING(..)`.
    Grouping,
}

impl Marker {
    pub fn call(self, arguments: Vec<Expr>, ty: Type) -> Typed {
        let volatile = matches!(&self, Self::Subquery(subplan) if subplan.is_volatile());
        let volatility = if volatile { Volatility::Volatile } else { Volatility::Stable };
        let signature = Signature::one_of(vec![TypeSignature::VariadicAny, TypeSignature::Nullary], volatility);
        Typed::new(ScalarUDF::from(Function { marker: self, ty: ty.clone(), signature }).call(arguments), ty)
    }

    /// The marker that an expression is, with its arguments and type.
    pub fn of(expr: &Expr) -> Option<(&Self, &[Expr], &Type)> {
        let Expr::ScalarFunction(call) = expr else { return None };
        let function = call.func.inner().downcast_ref::<Function>()?;
        Some((&function.marker, &call.args, &function.ty))
    }
}

pub fn has_subquery(expr: &Expr) -> bool {
    contains(expr, |expr| matches!(Marker::of(expr), Some((Marker::Subquery(_), ..))))
}

pub(super) fn is_set_function(expr: &Expr) -> bool {
    matches!(Marker::of(expr), Some((Marker::Elements | Marker::Series, ..)))
}

pub(super) fn is_aggregate(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_)) || matches!(Marker::of(expr), Some((Marker::Grouping, ..)))
}

pub(super) fn is_window(expr: &Expr) -> bool {
    matches!(expr, Expr::WindowFunction(_))
}

#[derive(Debug, PartialEq, Eq)]
struct Function {
    marker: Marker,
    ty: Type,
    signature: Signature,
}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ty.hash(state);
    }
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        "marker"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _arguments: &[DataType]) -> Result<DataType> {
        Ok(self.ty.arrow_type())
    }

    fn invoke_with_args(&self, _arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("a subquery or set-returning function was left in an expression")
    }
}
