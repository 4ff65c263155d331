//! Expressions: each kind of syntax becomes the calls of [`Typing`](bennu_pg::Typing) that PostgreSQL would make of it.

mod call;
mod comparison;
mod label;
mod literal;
mod names;
mod row;
mod window;

use bennu_pg::{CastContext, Comparison, Error, Quantifier, Result, Type, Typed, Typing, bail, error};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::Case;
use recursive::recursive;
use sqlparser::ast::{self, AccessExpr, BinaryOperator, Subscript, UnaryOperator};

pub(super) use call::{Call, function_name};
pub(super) use label::label;
pub(super) use row::row_items;

use super::marker::is_set_function;
use super::plan::contains;
use super::{Binder, at, type_of};
use crate::syntax::QualifiedName;
use crate::syntax::words::fold;

impl Binder {
    /// Binds an expression of the current clause.
    #[recursive]
    pub(super) fn value(&mut self, expr: &ast::Expr) -> Result<Typed> {
        self.dispatch(expr).map_err(|error| at(error, expr))
    }

    pub(super) fn values_of<'a>(&mut self, exprs: impl IntoIterator<Item = &'a ast::Expr>) -> Result<Vec<Typed>> {
        let exprs = exprs.into_iter();
        // Collecting results would forget their number, and grow a long list by doubling. IN adds its operand.
        let mut values = Vec::with_capacity(exprs.size_hint().0 + 1);
        for expr in exprs {
            values.push(self.value(expr)?);
        }
        Ok(values)
    }

    pub(super) fn boolean(&mut self, expr: &ast::Expr, construct: &str) -> Result<Expr> {
        let value = self.value(expr)?;
        self.argument_of(construct, value, &Type::Bool).map_err(|error| at(error, expr))
    }

    /// The operand of a construct that takes one type only, such as WHERE or LIMIT.
    pub(super) fn argument_of(&mut self, construct: &str, value: Typed, ty: &Type) -> Result<Expr> {
        if !self.typing.can_cast(&value.ty, ty, CastContext::Assignment) {
            bail!(DatatypeMismatch, "argument of {construct} must be type {ty}, not type {}", value.ty.plain());
        }
        Ok(self.typing.cast(value, ty, CastContext::Assignment)?.expr)
    }

    fn dispatch(&mut self, expr: &ast::Expr) -> Result<Typed> {
        use ast::Expr::*;
        let truth = match expr {
            Identifier(name) => return self.reference(std::slice::from_ref(name)).map(|target| target.value),
            CompoundIdentifier(parts) => return self.reference(parts).map(|target| target.value),
            QualifiedWildcard(name, _) => return self.whole_row_named(name),
            Value(value) => return self.literal(&value.value),
            TypedString(typed) => return self.typed_literal(typed),
            Nested(inner) => return self.value(inner),
            Cast { expr, data_type, .. } => return self.explicit_cast(expr, data_type),
            Function(function) => return self.call(function),
            Tuple(items) => return self.row_constructor(items.iter().collect()),
            Array(array) => return self.array(array, None),
            Case { operand, conditions, else_result, .. } => {
                return self.case(operand.as_deref(), conditions, else_result.as_deref());
            }
            CompoundFieldAccess { root, access_chain } => return self.access(root, access_chain),
            Collate { expr, collation } => return self.collate(expr, collation),
            Subquery(query) => return self.scalar_subquery(query),
            Exists { subquery, negated: false } => return self.exists(subquery),
            AtTimeZone { timestamp, time_zone } => return self.function_of("timezone", [time_zone, timestamp]),
            Position { expr, r#in } => return self.function_of("position", [r#in, expr]),
            Extract { field: ast::DateTimeField::Custom(field), expr, .. } => {
                let arguments = vec![Typed::text(field.value.to_ascii_lowercase()), self.value(expr)?];
                return self.typing.function("extract", arguments);
            }
            UnaryOp { op: UnaryOperator::Not, expr } => !self.boolean(expr, "NOT")?,
            UnaryOp { op, expr } => return self.prefix_operator(*op, expr),
            BinaryOp { left, op: BinaryOperator::And, right } => {
                Typing::and(self.boolean(left, "AND")?, self.boolean(right, "AND")?)
            }
            BinaryOp { left, op: BinaryOperator::Or, right } => {
                Typing::or(self.boolean(left, "OR")?, self.boolean(right, "OR")?)
            }
            BinaryOp { left, op: BinaryOperator::Overlaps, right } => return self.overlaps(left, right),
            BinaryOp { left, op, right } => return self.binary_operator(left, &symbol(op), right),
            IsTrue(operand) => self.boolean(operand, "IS TRUE")?.is_true(),
            IsNotTrue(operand) => self.boolean(operand, "IS NOT TRUE")?.is_not_true(),
            IsFalse(operand) => self.boolean(operand, "IS FALSE")?.is_false(),
            IsNotFalse(operand) => self.boolean(operand, "IS NOT FALSE")?.is_not_false(),
            IsUnknown(operand) => self.boolean(operand, "IS UNKNOWN")?.is_null(),
            IsNotUnknown(operand) => self.boolean(operand, "IS NOT UNKNOWN")?.is_not_null(),
            IsNull(operand) => self.null_test(operand, Expr::is_null)?,
            IsNotNull(operand) => self.null_test(operand, Expr::is_not_null)?,
            IsDistinctFrom(left, right) => self.distinctness(left, Comparison::Distinct, right)?,
            IsNotDistinctFrom(left, right) => self.distinctness(left, Comparison::NotDistinct, right)?,
            Between { expr, negated, low, high } => self.between(expr, [low, high], *negated)?,
            InList { expr, list, negated } => self.in_list(expr, list, *negated)?,
            InSubquery { expr, subquery, negated } => {
                let (symbol, quantifier) = if *negated { ("<>", Quantifier::All) } else { ("=", Quantifier::Any) };
                let left = self.operand_fields(expr)?;
                return self.quantified_subquery(left, symbol, quantifier, subquery);
            }
            AnyOp { left, compare_op, right, .. } => return self.quantified(left, compare_op, Quantifier::Any, right),
            AllOp { left, compare_op, right } => return self.quantified(left, compare_op, Quantifier::All, right),
            Like { negated, expr, pattern, escape_char, .. } => {
                return self.pattern_match(expr, "~~", *negated, pattern, escape_char.as_ref());
            }
            ILike { negated, expr, pattern, escape_char, .. } => {
                return self.pattern_match(expr, "~~*", *negated, pattern, escape_char.as_ref());
            }
            SimilarTo { negated, expr, pattern, escape_char } => {
                return self.pattern_match(expr, "~", *negated, pattern, escape_char.as_ref());
            }
            Interval(interval) if interval.leading_field.is_none() => return self.value(&interval.value),
            _ => return Err(Error::unsupported(format_args!("the expression {expr}"))),
        };
        Ok(Typed::new(truth, Type::Bool))
    }

    fn function_of<const N: usize>(&mut self, name: &str, arguments: [&ast::Expr; N]) -> Result<Typed> {
        let arguments = self.values_of(arguments)?;
        self.typing.function(name, arguments)
    }

    fn prefix_operator(&mut self, op: UnaryOperator, operand: &ast::Expr) -> Result<Typed> {
        if let (UnaryOperator::Minus, ast::Expr::Value(value)) = (op, operand)
            && let ast::Value::Number(digits, _) = &value.value
        {
            return Typed::number(&format!("-{digits}"));
        }
        let operand = self.value(operand)?;
        self.typing.prefix_operator(&op.to_string(), operand)
    }

    fn explicit_cast(&mut self, expr: &ast::Expr, name: &ast::DataType) -> Result<Typed> {
        if let ast::DataType::Interval { fields: Some(fields), precision } = name {
            let value = self.value(expr)?;
            return self.interval_with_fields(value, fields, *precision);
        }
        let ty = type_of(name)?;
        let value = match expr {
            ast::Expr::Array(array) => self.array(array, ty.element())?,
            _ => self.value(expr)?,
        };
        self.typing.cast(value, &ty, CastContext::Explicit)
    }

    fn array(&mut self, array: &ast::Array, element: Option<&Type>) -> Result<Typed> {
        let elements = self.values_of(&array.elem)?;
        self.typing.array(elements, element)
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let conditions = branches.iter().map(|branch| &branch.condition);
        let (operand, conditions) = match operand {
            Some(operand) => self.case_comparisons(operand, conditions)?,
            None => (None, conditions.map(|condition| self.boolean(condition, "CASE/WHEN")).collect::<Result<_>>()?),
        };
        // As in PostgreSQL, ELSE has the first say in the result's type.
        let mut results = vec![otherwise.map_or(Ok(Typed::null(Type::Unknown)), |otherwise| self.value(otherwise))?];
        results.extend(self.values_of(branches.iter().map(|branch| &branch.result))?);
        let (mut results, ty) = self.typing.unify("CASE", results)?;
        if conditions.iter().chain(&results).any(|part| contains(part, is_set_function)) {
            bail!(FeatureNotSupported, "set-returning functions are not allowed in CASE");
        }
        let otherwise = otherwise.and(Some(Box::new(results.remove(0))));
        let branches = conditions.into_iter().map(Box::new).zip(results.into_iter().map(Box::new)).collect();
        Ok(Typed::new(Expr::Case(Case::new(operand.map(Box::new), branches, otherwise)), ty))
    }

    /// The operand stays apart, to be evaluated once, if every branch compares it in the same form.
    fn case_comparisons<'a>(
        &mut self,
        operand: &ast::Expr,
        candidates: impl Iterator<Item = &'a ast::Expr>,
    ) -> Result<(Option<Expr>, Vec<Expr>)> {
        let operand = self.value(operand)?;
        let operand = self.typing.known(operand)?;
        let mut pairs = Vec::new();
        for candidate in candidates {
            let (operand, candidate) = (self.copy(&operand)?, self.value(candidate)?);
            pairs.push(self.typing.comparison_operands(Comparison::Equal, operand, candidate)?);
        }
        if pairs.windows(2).all(|pair| pair[0].0 == pair[1].0) {
            let (mut operands, candidates): (Vec<_>, _) = pairs.into_iter().unzip();
            return Ok((operands.pop(), candidates));
        }
        Ok((None, pairs.into_iter().map(|(operand, candidate)| operand.eq(candidate)).collect()))
    }

    /// Fields and subscripts after a value.
    pub(super) fn access(&mut self, root: &ast::Expr, chain: &[AccessExpr]) -> Result<Typed> {
        let mut value = self.value(root)?;
        for access in chain {
            value = match access {
                AccessExpr::Dot(ast::Expr::Identifier(field)) => self.typing.field(value, &fold(field))?,
                AccessExpr::Dot(_) => bail!(FeatureNotSupported, "row expansion via \"*\" is not supported here"),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    let index = self.value(index)?;
                    self.typing.subscript(value, index)?
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, .. }) => {
                    let mut bound =
                        |bound: &Option<ast::Expr>| bound.as_ref().map(|bound| self.value(bound)).transpose();
                    let (lower, upper) = (bound(lower_bound)?, bound(upper_bound)?);
                    self.typing.slice(value, lower, upper)?
                }
            };
        }
        Ok(value)
    }

    /// Text sorts by its bytes, which is what each of these collations asks for.
    fn collate(&mut self, expr: &ast::Expr, collation: &ast::ObjectName) -> Result<Typed> {
        let name = QualifiedName::from_ast(collation)?.name;
        if !["default", "C", "POSIX", "ucs_basic"].contains(&name.as_str()) {
            return Err(error!(UndefinedObject, "collation \"{name}\" for encoding \"UTF8\" does not exist")
                .with_hint("Text sorts by its bytes, as in the collation \"C\"."));
        }
        let value = self.value(expr)?;
        let element = value.ty.element().unwrap_or(&value.ty);
        if !element.is_string() && *element != Type::Unknown {
            bail!(DatatypeMismatch, "collations are not supported by type {}", value.ty.plain());
        }
        Ok(value)
    }
}

fn symbol(op: &BinaryOperator) -> String {
    match op {
        BinaryOperator::PGCustomBinaryOperator(parts) => parts.concat(),
        _ => op.to_string(),
    }
}
