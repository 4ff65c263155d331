//! Comparisons. Each comes out as a native DataFusion operator over [comparable](comparable) operands of one Arrow
//! type, so joins and pushdown recognise it.
//!
//! Only `=` is in the table of routines: its overloads decide the type in which any two values are compared.
//!
//! Invariant: two operands are equal, and ordered, in Arrow exactly as their values are in PostgreSQL.

mod choice;
mod comparable;
mod constant_list;
mod operand;
mod quantified;

use datafusion::logical_expr::{Expr, Operator, binary_expr};

pub use comparable::comparable_array;
pub use constant_list::ConstantList;
pub use operand::{Operand, Place};
pub use quantified::{Membership, Quantifier};

use crate::typing::{common_type, exactly};
use crate::{CastContext, Numeric, Result, Routines, Type, Typed, Typing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Distinct,
    NotDistinct,
}

impl Comparison {
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        Some(match symbol {
            "=" => Self::Equal,
            "<>" | "!=" => Self::NotEqual,
            "<" => Self::Less,
            "<=" => Self::LessOrEqual,
            ">" => Self::Greater,
            ">=" => Self::GreaterOrEqual,
            _ => return None,
        })
    }

    /// The operator that messages name.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal | Self::Distinct | Self::NotDistinct => "=",
            Self::NotEqual => "<>",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }

    pub fn operator(self) -> Operator {
        match self {
            Self::Equal => Operator::Eq,
            Self::NotEqual => Operator::NotEq,
            Self::Less => Operator::Lt,
            Self::LessOrEqual => Operator::LtEq,
            Self::Greater => Operator::Gt,
            Self::GreaterOrEqual => Operator::GtEq,
            Self::Distinct => Operator::IsDistinctFrom,
            Self::NotDistinct => Operator::IsNotDistinctFrom,
        }
    }
}

pub(crate) fn register(routines: &mut Routines) {
    use Type::*;
    let numbers = [Int2, Int4, Int8, Numeric, Float4, Float8, Oid, Xid];
    let others = [Bool, Text, Bpchar, Name, Char, Bytea, Uuid, Jsonb, AclItem, AnyArray, AnyRecord];
    let alike = numbers.into_iter().chain(others).chain([Date, Time, Timestamp, Timestamptz, Interval]);
    // A real meets any other number as a double, so that the other loses no digits.
    for parameters in alike.map(|ty| [ty.clone(), ty]).chain([[Float4, Float8], [Float8, Float4]]) {
        routines.function("=", parameters, Bool).rewrite(|typing, operands, _| {
            let [left, right] = exactly(operands)?;
            typing.compare(Comparison::Equal, left, right)
        });
    }
    choice::register(routines);
}

impl Typing {
    pub fn compare(&mut self, comparison: Comparison, left: Typed, right: Typed) -> Result<Typed> {
        let (left, right) = self.comparison_operands(comparison, left, right)?;
        Ok(Typed::new(binary_expr(left, comparison.operator(), right), Type::Bool))
    }

    /// The two sides of a comparison, cast to one type and made comparable.
    pub fn comparison_operands(&mut self, comparison: Comparison, left: Typed, right: Typed) -> Result<(Expr, Expr)> {
        let ty = self.comparison_type(comparison, &left.ty, &right.ty)?;
        let [left, right] = exactly(self.comparable_as(&ty, vec![left, right])?)?;
        Ok((left, right))
    }

    /// The type, without modifiers, in which values of these two types are compared.
    pub(crate) fn comparison_type(&self, comparison: Comparison, left: &Type, right: &Type) -> Result<Type> {
        let resolved = self.resolve_operator(comparison.symbol(), &[left.clone(), right.clone()])?;
        let common = self.common_type("compared", &resolved.parameters)?;
        Ok(common.plain())
    }

    fn comparable_as(&mut self, ty: &Type, values: Vec<Typed>) -> Result<Vec<Expr>> {
        let coerce = |value: Typed| match value.ty.digits() {
            Some(_) if *ty == Type::Numeric => Ok(value),
            _ => self.coerce(value, ty),
        };
        let values = values.into_iter().map(coerce).collect::<Result<Vec<_>>>()?;
        let exact = match ty {
            Type::Numeric => shared_decimal(&values).unwrap_or(Type::Numeric),
            _ => ty.clone(),
        };
        let comparable = |value| {
            let value = self.cast(value, &exact, CastContext::Implicit)?;
            self.comparable(value)
        };
        values.into_iter().map(comparable).collect()
    }

    /// `value [NOT] IN (items)`.
    pub fn in_list(&mut self, value: Typed, items: Vec<Typed>, negated: bool) -> Result<Typed> {
        let common = common_type(std::iter::once(&value).chain(&items).map(|item| &item.ty)).ok();
        let converts = |common: &Type| items.iter().all(|item| self.can_cast(&item.ty, common, CastContext::Implicit));
        let Some(common) = common.filter(|common| items.len() > 1 && converts(common)) else {
            let comparison = if negated { Comparison::NotEqual } else { Comparison::Equal };
            let tests = items.into_iter().map(|item| Ok(self.compare(comparison, value.clone(), item)?.expr));
            let connective = if negated { Operator::And } else { Operator::Or };
            let test = balanced(tests.collect::<Result<_>>()?, connective);
            return Ok(test.map_or_else(|| Typed::bool(negated), |test| Typed::new(test, Type::Bool)));
        };
        let ty = self.comparison_type(Comparison::Equal, &value.ty, &common)?;
        // An unknown item is first read as the list's own type, which for a regclass is not the type compared in.
        let listed = common.plain();
        let read = |item: Typed| if item.ty == Type::Unknown { self.coerce(item, &listed) } else { Ok(item) };
        let mut values: Vec<_> = items.into_iter().map(read).collect::<Result<_>>()?;
        values.insert(0, value);
        let mut items = self.comparable_as(&ty, values)?;
        Ok(Typed::new(ConstantList::test(items.remove(0), items, negated)?, Type::Bool))
    }
}

/// Joins conditions into a tree that is no deeper than it must be.
fn balanced(mut conditions: Vec<Expr>, connective: Operator) -> Option<Expr> {
    if conditions.len() <= 1 {
        return conditions.pop();
    }
    let second_half = conditions.split_off(conditions.len() / 2);
    Some(binary_expr(balanced(conditions, connective)?, connective, balanced(second_half, connective)?))
}

/// A decimal type that holds all these values. Constants count by value, so that a column is seldom cast to meet them.
fn shared_decimal(values: &[Typed]) -> Option<Type> {
    let (mut integer_digits, mut scale) = (0, 0);
    for value in values {
        let (precision, own_scale) = match value.as_literal() {
            Some(constant) if constant.is_null() => continue,
            Some(constant) => Numeric::from_scalar(constant)?.trim_scale().as_decimal().map(|(_, p, s)| (p, s))?,
            None => value.ty.digits()?,
        };
        integer_digits = integer_digits.max(precision as i8 - own_scale);
        scale = scale.max(own_scale);
    }
    let precision = (integer_digits + scale).max(1) as u8;
    (precision <= arrow::datatypes::DECIMAL128_MAX_PRECISION).then(|| Type::known_scale(precision, scale))
}
