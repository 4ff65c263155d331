//! The column under one side of a comparison, and where a constant on the other side falls among its values.

use arrow::datatypes::DataType;
use bennu_pg::{Operand, Place, Type};
use bennu_store::rowkey::Collation;
use bennu_store::value::Datum;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;

use super::Cut;
use crate::scan::SourceColumn;
use crate::scan::shape::find_column;

/// A column, perhaps under casts that keep its order and under the form in which its type is compared.
#[derive(Clone, Debug)]
pub(super) struct Subject {
    pub column: usize,
    /// False where an embedder's own SQL compares the Arrow form of, say, an interval, which rowkeys sort otherwise.
    pub has_key_order: bool,
    form: Form,
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a condition has one, and briefly")]
enum Form {
    Bare,
    /// Under Bennu's own functions. Whether they keep the order can depend on the time zone, so the inner
    /// expression is kept too, to be sure of finding it again.
    Wrapped {
        outer: Expr,
        inner: Expr,
    },
    /// An integer under DataFusion's cast to a double, as its SQL reads `n > 7.5`.
    AsDouble,
}

impl Subject {
    pub fn of(expr: &Expr, columns: &[SourceColumn]) -> Option<Self> {
        let (column, form) = match (find_column(columns, expr), expr) {
            (Some(column), _) => (column, Form::Bare),
            (_, Expr::Cast(cast)) if *cast.field.data_type() == DataType::Float64 => {
                (find_column(columns, &cast.expr).filter(|column| columns[*column].ty.is_integer())?, Form::AsDouble)
            }
            _ => {
                let operand = Operand::of(expr);
                let pads_alike =
                    |column: &usize| operand.ignores_padding() == (columns[*column].collation() == Collation::PadSpace);
                let column = find_column(columns, operand.expr).filter(pads_alike)?;
                (column, Form::Wrapped { outer: expr.clone(), inner: operand.expr.clone() })
            }
        };
        let ty = &columns[column].ty;
        let has_key_order = ty.is_own_comparable() || matches!(form, Form::Wrapped { .. });
        let is_ordered = ty.element().is_none() && !matches!(ty.base(), Type::Json | Type::Jsonb);
        is_ordered.then_some(Self { column, has_key_order, form })
    }

    pub fn is_bare(&self) -> bool {
        matches!(self.form, Form::Bare)
    }

    /// The cuts around the column's values that equal `constant`, which is not NULL. They coincide if none does.
    pub fn locate(&self, constant: &ScalarValue, column: &SourceColumn) -> Option<(Cut, Cut)> {
        let datum = |value: &ScalarValue| {
            Some(match to_datum(value)? {
                Datum::Bytes(bytes) if column.collation() == Collation::PadSpace => {
                    Datum::Bytes(Collation::PadSpace.significant(&bytes).to_vec())
                }
                datum => datum,
            })
        };
        let around = |value: Datum| (Cut::Before(value.clone()), Cut::After(value));
        let place = match &self.form {
            Form::Bare => {
                return is_same_form(&constant.data_type(), &column.ty.arrow_type())
                    .then(|| datum(constant))?
                    .map(around);
            }
            Form::Wrapped { outer, inner } => {
                Some(Operand::of(outer)).filter(|it| it.expr == inner)?.place(constant)?
            }
            Form::AsDouble => place_among_integers(constant, &column.ty.arrow_type())?,
        };
        match place {
            Place::At(value) => datum(&value).map(around),
            Place::JustBelow(value) => datum(&value).map(|value| (Cut::Before(value.clone()), Cut::Before(value))),
            Place::JustAbove(value) => datum(&value).map(|value| (Cut::After(value.clone()), Cut::After(value))),
        }
    }
}

/// The column by which `expr` sorts, if it sorts as that column's part of a rowkey does.
pub(in crate::scan) fn sorted_column(expr: &Expr, columns: &[SourceColumn]) -> Option<usize> {
    let subject = Subject::of(expr, columns)?;
    match subject.form {
        Form::Bare => subject.has_key_order,
        Form::Wrapped { .. } => Operand::of(expr).is_comparable_only(),
        Form::AsDouble => false,
    }
    .then_some(subject.column)
}

fn place_among_integers(constant: &ScalarValue, integer: &DataType) -> Option<Place> {
    // Past 2^53, several integers are one double.
    let &ScalarValue::Float64(Some(value @ -9e15..9e15)) = constant else { return None };
    let floor = ScalarValue::from(value.floor() as i64).cast_to(integer).ok()?;
    Some(if value.fract() == 0.0 { Place::At(floor) } else { Place::JustAbove(floor) })
}

fn is_same_form(constant: &DataType, column: &DataType) -> bool {
    constant == column || constant.is_string() && column.is_string()
}

fn to_datum(value: &ScalarValue) -> Option<Datum> {
    match value {
        // The usual keys, spared the allocation of an array.
        ScalarValue::Int32(value) => value.map(|value| Datum::Int(value.into())),
        ScalarValue::Int64(value) => value.map(Datum::Int),
        _ => match value.try_as_str() {
            Some(text) => text.map(|text| Datum::Bytes(text.into())),
            None => Datum::at(&value.to_array().ok()?, 0).ok(),
        },
    }
}
