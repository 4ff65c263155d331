//! COALESCE, NULLIF, GREATEST and LEAST: expressions that choose among their arguments.

use arrow::array::{Array, ArrayRef, BooleanArray, Datum};
use arrow::compute::kernels::{cmp, zip::zip};
use arrow::compute::{is_not_null, is_null, or_kleene};
use arrow::error::ArrowError;
use datafusion::logical_expr::{Case, Expr};

use super::{Comparison, comparable_array};
use crate::Type::{Any, Int4};
use crate::typing::{can_repeat, common_type, exactly};
use crate::{Call, CastContext, Result, Routines, Type, Typed, Typing, cast_array};

type Beats = fn(&dyn Datum, &dyn Datum) -> Result<BooleanArray, ArrowError>;

pub(super) fn register(routines: &mut Routines) {
    routines.function("coalesce", [Any], Any).variadic().rewrite(|typing, values, _| coalesce(typing, values));
    routines.function("nullif", [Any, Any], Any).rewrite(|typing, values, _| nullif(typing, exactly(values)?));
    for (name, beats) in [("greatest", cmp::gt as Beats), ("least", cmp::lt)] {
        routines.function(name, [Any], Any).variadic().rewrite(move |typing, values, _| {
            let (values, ty) = unified(typing, &name.to_uppercase(), values)?;
            typing.comparison_type(Comparison::Less, &ty, &ty)?;
            Ok(typing.kernel(name, values, ty, move |call| extreme(call, beats)))
        });
    }
    for (name, counts_nulls) in [("num_nulls", true), ("num_nonnulls", false)] {
        routines.function(name, [Any], Int4).variadic().columns(move |call| {
            let columns = (0..call.arguments().len()).map(|index| call.column(index)).collect::<Result<Vec<_>>>()?;
            let count = |row| columns.iter().filter(|column| column.is_null(row) == counts_nulls).count() as i32;
            Ok(std::sync::Arc::new(arrow::array::Int32Array::from_iter_values((0..call.rows()).map(count))))
        });
    }
}

fn unified(typing: &mut Typing, construct: &str, values: Vec<Typed>) -> Result<(Vec<Typed>, Type)> {
    let (values, ty) = typing.unify(construct, values)?;
    Ok((values.into_iter().map(|value| Typed::new(value, ty.clone())).collect(), ty))
}

fn coalesce(typing: &mut Typing, values: Vec<Typed>) -> Result<Typed> {
    let (mut values, ty) = unified(typing, "COALESCE", values)?;
    let cannot_fail = |value: &Typed| matches!(value.expr, Expr::Literal(..) | Expr::Column(_) | Expr::Placeholder(_));
    // The CASE below names each argument but the last twice.
    if values.iter().skip(1).all(cannot_fail) || !values.iter().rev().skip(1).all(|value| can_repeat(&value.expr)) {
        return Ok(typing.kernel("first_not_null", values, ty, |call| {
            (1..call.arguments().len()).try_fold(call.column(0)?, |chosen, index| match chosen.null_count() {
                0 => Ok(chosen),
                _ => Ok(zip(&is_not_null(&chosen)?, &chosen, call.datum(index).as_ref())?),
            })
        }));
    }
    // Later arguments must not be evaluated for rows that do not need them, which only CASE can promise.
    let last = values.pop().map(|value| Box::new(value.expr));
    let branch = |value: Typed| (Box::new(value.expr.clone().is_not_null()), Box::new(value.expr));
    Ok(Typed::new(Expr::Case(Case::new(None, values.into_iter().map(branch).collect(), last)), ty))
}

fn nullif(typing: &mut Typing, [value, other]: [Typed; 2]) -> Result<Typed> {
    let compared = typing.comparison_type(Comparison::Equal, &value.ty, &other.ty)?;
    // PostgreSQL has operators between these types, so the first argument is not promoted.
    let keeps_type = value.ty.is_integer() && compared.is_integer()
        || matches!(value.ty.base(), Type::Float4 | Type::Name)
        || matches!(value.ty.base(), Type::Date | Type::Timestamp);
    let value = if keeps_type { value } else { typing.coerce(value, &compared)? };
    let other = typing.coerce(other, &compared)?;
    let values = vec![value, other];
    let common = match compared {
        Type::Numeric => super::shared_decimal(&values),
        _ => common_type([&compared]).ok(),
    };
    let (common, result) = (common.unwrap_or(compared), values[0].ty.clone());
    Ok(typing.kernel(format!("null_if_equal_{}", common.name()), values, result, move |call| {
        let key = |index: usize| {
            let (column, from) = (call.column(index)?, &call.argument_types()[index]);
            comparable_array(&common, &cast_array(&column, from, &common, CastContext::Implicit, call.session())?)
        };
        Ok(arrow::compute::nullif(&call.column(0)?, &cmp::eq(&key(0)?, &key(1)?)?)?)
    }))
}

/// NULLs are passed over, and of equal values the first is kept.
fn extreme(call: &Call, beats: Beats) -> Result<ArrayRef> {
    let key = |column: &ArrayRef| comparable_array(call.result_type(), column);
    (1..call.arguments().len()).try_fold(call.column(0)?, |best, index| {
        let rival = call.column(index)?;
        let is_better = or_kleene(&is_null(&best)?, &beats(&key(&rival)?, &key(&best)?)?)?;
        Ok(zip(&is_better, &rival, &best)?)
    })
}
