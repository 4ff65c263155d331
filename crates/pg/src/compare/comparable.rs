//! Comparable forms: for each type, values whose Arrow equality, hash and order are PostgreSQL's.
//!
//! | Type | Comparable form |
//! |---|---|
//! | floats | -0 made 0, and every NaN the one that sorts last |
//! | bare numeric | without its display scale |
//! | char(n) | without its padding |
//! | interval | microseconds, at 30 days a month and 24 hours a day |
//! | jsonb, arrays, records | bytes that sort as the values do |
//! | any other | the value itself |

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, StringViewArray, StructArray};
use arrow::compute::SortOptions;
use arrow::datatypes::{ArrowPrimitiveType, Decimal128Type, Field, Float32Type, Float64Type, IntervalMonthDayNanoType};
use arrow::row::{RowConverter, SortField};
use datafusion::logical_expr::Expr;
use num_traits::{Float, Zero};

use crate::cast::map_elements;
use crate::datetime::Interval;
use crate::numeric::SCALE_BYTES;
use crate::routine::{Function, Role, columns_kernel};
use crate::{Modifier, Result, Type, Typed, Typing, bail, json};

impl Type {
    /// Whether values of this type are their own comparable form.
    pub fn is_own_comparable(&self) -> bool {
        self.comparable_form().is_none()
    }

    /// A type with the Arrow form of this type's comparable form, if that is not the value itself.
    fn comparable_form(&self) -> Option<Self> {
        match self.base() {
            Self::Float4 | Self::Float8 => Some(self.plain()),
            Self::Numeric if self.decimal().is_none() => Some(Self::Bytea),
            Self::Bpchar => Some(Self::Text),
            Self::Interval => Some(Self::known_scale(38, 0)),
            Self::Json | Self::Jsonb | Self::Array(_) | Self::Int2Vector | Self::OidVector | Self::Record(_) => {
                Some(Self::Bytea)
            }
            _ => None,
        }
    }

    fn check_comparable(&self) -> Result<()> {
        match self {
            Self::Json | Self::JsonPath => {
                bail!(UndefinedFunction, "could not identify an equality operator for type {self}")
            }
            Self::Array(element) => element.check_comparable(),
            Self::Record(fields) => fields.iter().try_for_each(|(_, ty)| ty.check_comparable()),
            _ => Ok(()),
        }
    }
}

impl Typing {
    /// What to group, sort or join by in place of `value`.
    pub fn comparable(&mut self, value: Typed) -> Result<Expr> {
        Ok(self.comparable_typed(value)?.expr)
    }

    /// What to group by in place of `value`, where order does not matter. Values of one `char(n)` are padded alike.
    pub fn groupable(&mut self, value: Typed) -> Result<Expr> {
        match value.ty.modifier() {
            Some(Modifier::Length(_)) => Ok(value.expr),
            _ => self.comparable(value),
        }
    }

    /// The comparable form, with a type that has its Arrow form.
    pub(crate) fn comparable_typed(&mut self, value: Typed) -> Result<Typed> {
        let value = self.known(value)?;
        value.ty.check_comparable()?;
        let Some(form) = value.ty.comparable_form() else { return Ok(value) };
        let kernel = columns_kernel(|call| comparable_array(&call.argument_types()[0], &call.arguments()[0]));
        // Modifiers that leave the Arrow form alone must not make two calls differ.
        let from = if value.ty.is_string() { value.ty } else { value.ty.computed() };
        let function = Function::new("comparable", vec![from], form, self.session(), kernel);
        Ok(function.with_role(Role::Comparable).call_or_fold(vec![value.expr]))
    }
}

/// The comparable form of a column, computed now.
pub fn comparable_array(ty: &Type, array: &ArrayRef) -> Result<ArrayRef> {
    ty.check_comparable()?;
    Ok(match ty.base() {
        _ if ty.is_own_comparable() => array.clone(),
        Type::Float4 => canonical_floats::<Float32Type>(array),
        Type::Float8 => canonical_floats::<Float64Type>(array),
        Type::Numeric => {
            let values = array.as_binary_view().iter();
            Arc::new(BinaryViewArray::from_iter(
                values.map(|bytes| bytes.map(|bytes| &bytes[..bytes.len().saturating_sub(SCALE_BYTES)])),
            ))
        }
        Type::Bpchar => unpadded(array),
        Type::Interval => {
            let intervals = array.as_primitive::<IntervalMonthDayNanoType>();
            let spans = intervals.unary::<_, Decimal128Type>(|value| Interval::from_arrow(value).span());
            Arc::new(spans.with_precision_and_scale(38, 0)?)
        }
        Type::Jsonb => {
            let (mut keys, mut key) = (BinaryViewBuilder::with_capacity(array.len()), Vec::new());
            for text in array.as_string_view() {
                key.clear();
                keys.append_option(text.map(|text| json::comparable_key(text, &mut key)).transpose()?.and(Some(&key)));
            }
            Arc::new(keys.finish())
        }
        Type::Record(fields) => {
            let records = array.as_struct();
            let columns = fields.iter().zip(records.columns()).map(|((_, ty), column)| comparable_array(ty, column));
            let columns = columns.collect::<Result<Vec<_>>>()?;
            let fields = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
            sort_keys(Arc::new(StructArray::try_new_with_length(
                fields,
                columns,
                records.nulls().cloned(),
                records.len(),
            )?))?
        }
        _ => sort_keys(map_elements(array, |elements| comparable_array(ty.element().unwrap_or(ty), elements))?)?,
    })
}

fn unpadded(array: &ArrayRef) -> ArrayRef {
    let texts = array.as_string_view();
    if texts.bytes_iter().all(|bytes| bytes.last() != Some(&b' ')) {
        return array.clone();
    }
    let trim = |text: &str| text.bytes().rposition(|byte| byte != b' ').map_or(0, |last| last + 1);
    Arc::new(StringViewArray::from_iter(texts.iter().map(|text| text.map(|text| &text[..trim(text)]))))
}

fn canonical_floats<T: ArrowPrimitiveType<Native: Float>>(array: &ArrayRef) -> ArrayRef {
    let floats = array.as_primitive::<T>();
    let is_odd = |value: &T::Native| value.is_nan() | (value.is_zero() & value.is_sign_negative());
    // Folding rather than stopping early lets this pass be vectorised. It seldom finds anything.
    if !floats.values().iter().fold(false, |found, value| found | is_odd(value)) {
        return array.clone();
    }
    Arc::new(floats.unary::<_, T>(|value| if value.is_nan() { T::Native::nan() } else { value + T::Native::zero() }))
}

/// Inside an array or record, NULLs are equal to each other and sort last. These bytes are never stored.
fn sort_keys(array: ArrayRef) -> Result<ArrayRef> {
    let options = SortOptions { descending: false, nulls_first: false };
    let converter = RowConverter::new(vec![SortField::new_with_options(array.data_type().clone(), options)])?;
    let rows = converter.convert_columns(std::slice::from_ref(&array))?;
    Ok(Arc::new(BinaryViewArray::from_iter(
        (0..array.len()).map(|row| array.is_valid(row).then(|| rows.row(row).data())),
    )))
}
