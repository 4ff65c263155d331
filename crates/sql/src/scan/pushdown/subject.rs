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
    expr: Expr,
}

impl Subject {
    pub fn of(expr: &Expr, columns: &[SourceColumn]) -> Option<Self> {
        let column = find_column(columns, Operand::of(expr).expr)?;
        let ty = &columns[column].ty;
        let has_key_order = ty.is_own_comparable() || matches!(expr, Expr::ScalarFunction(_));
        let is_ordered = ty.element().is_none() && !matches!(ty.base(), Type::Json | Type::Jsonb);
        is_ordered.then(|| Self { column, has_key_order, expr: expr.clone() })
    }

    pub fn is_bare(&self) -> bool {
        matches!(self.expr, Expr::Column(_))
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
        if self.is_bare() {
            return is_same_form(&constant.data_type(), &column.ty.arrow_type()).then(|| datum(constant))?.map(around);
        }
        // Whether a cast keeps the order may depend on the time zone, and so may have changed.
        let operand = Operand::of(&self.expr);
        operand.expr.try_as_col()?;
        match operand.place(constant)? {
            Place::At(value) => datum(&value).map(around),
            Place::JustBelow(value) => datum(&value).map(|value| (Cut::Before(value.clone()), Cut::Before(value))),
            Place::JustAbove(value) => datum(&value).map(|value| (Cut::After(value.clone()), Cut::After(value))),
        }
    }
}

/// The column by which `expr` sorts, if it sorts as that column's part of a rowkey does.
pub(in crate::scan) fn sorted_column(expr: &Expr, columns: &[SourceColumn]) -> Option<usize> {
    let subject = Subject::of(expr, columns)?;
    (subject.has_key_order && Operand::of(expr).is_comparable_only()).then_some(subject.column)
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
