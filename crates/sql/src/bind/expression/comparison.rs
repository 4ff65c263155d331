//! Operators, and the tests that SQL builds from them: BETWEEN, IN, ANY, ALL, LIKE.

use bennu_pg::{Quantifier, Result, Type, Typed, bail};
use datafusion::logical_expr::Expr;
use sqlparser::ast;

use super::{row_items, symbol};
use crate::bind::Binder;
use crate::bind::plan::{conjunction, disjunction};
use crate::syntax::without_parentheses;

impl Binder {
    pub(super) fn binary_operator(&mut self, left: &ast::Expr, symbol: &str, right: &ast::Expr) -> Result<Typed> {
        let (mut left, mut right) = self.operands(left, right)?;
        if left.len() == 1 && right.len() == 1 {
            return self.typing.operator(symbol, left.remove(0), right.remove(0));
        }
        Ok(Typed::new(self.compare_rows(symbol, left, right)?, Type::Bool))
    }

    pub(super) fn between(&mut self, operand: &ast::Expr, bounds: [&ast::Expr; 2], negated: bool) -> Result<Expr> {
        let [operand, low, high] = self.range_operands([operand, bounds[0], bounds[1]])?;
        self.is_within(operand, low, high, negated)
    }

    pub(super) fn between_symmetric(&mut self, operands: [&ast::Expr; 3]) -> Result<Typed> {
        let [operand, low, high] = self.range_operands(operands)?;
        let (again, low_again, high_again) = (self.copies(&operand)?, self.copies(&low)?, self.copies(&high)?);
        let either =
            self.is_within(operand, low, high, false)?.or(self.is_within(again, high_again, low_again, false)?);
        Ok(Typed::new(either, Type::Bool))
    }

    fn range_operands(&mut self, operands: [&ast::Expr; 3]) -> Result<[Vec<Typed>; 3]> {
        let are_rows = operands.iter().all(|operand| row_items(operand).is_some());
        let mut bind = |operand| if are_rows { self.operand_fields(operand) } else { self.values_of([operand]) };
        Ok([bind(operands[0])?, bind(operands[1])?, bind(operands[2])?])
    }

    fn is_within(&mut self, operand: Vec<Typed>, low: Vec<Typed>, high: Vec<Typed>, negated: bool) -> Result<Expr> {
        let again = self.copies(&operand)?;
        Ok(if negated {
            self.compare_rows("<", operand, low)?.or(self.compare_rows(">", again, high)?)
        } else {
            self.compare_rows(">=", operand, low)?.and(self.compare_rows("<=", again, high)?)
        })
    }

    fn copies(&mut self, values: &[Typed]) -> Result<Vec<Typed>> {
        values.iter().map(|value| self.copy(value)).collect()
    }

    pub(super) fn in_list(&mut self, operand: &ast::Expr, list: &[ast::Expr], negated: bool) -> Result<Expr> {
        if row_items(operand).is_none() || list.iter().any(|item| row_items(item).is_none()) {
            let (operand, list) = (self.value(operand)?, self.values_of(list)?);
            let operand = self.copy(&operand)?;
            return Ok(self.typing.in_list(operand, list, negated)?.expr);
        }
        let operand = self.operand_fields(operand)?;
        let mut tests = Vec::with_capacity(list.len());
        for item in list {
            let (operand, item) = (self.copies(&operand)?, self.operand_fields(item)?);
            tests.push(self.compare_rows(if negated { "<>" } else { "=" }, operand, item)?);
        }
        Ok(if negated { conjunction(tests) } else { disjunction(tests) })
    }

    pub(super) fn quantified(
        &mut self,
        left: &ast::Expr,
        op: &ast::BinaryOperator,
        quantifier: Quantifier,
        right: &ast::Expr,
    ) -> Result<Typed> {
        if let ast::Expr::Subquery(query) = without_parentheses(right) {
            let left = self.operand_fields(left)?;
            return self.quantified_subquery(left, &symbol(op), quantifier, query);
        }
        let (left, array) = (self.value(left)?, self.value(right)?);
        self.typing.quantified(&symbol(op), quantifier, left, array)
    }

    /// LIKE (`~~`), ILIKE (`~~*`) and SIMILAR TO (`~`).
    pub(super) fn pattern_match(
        &mut self,
        text: &ast::Expr,
        symbol: &str,
        negated: bool,
        pattern: &ast::Expr,
        escape: Option<&ast::ValueWithSpan>,
    ) -> Result<Typed> {
        let (text, pattern) = (self.value(text)?, self.value(pattern)?);
        let escape = escape.map(|escape| self.literal(&escape.value)).transpose()?;
        let pattern = match (symbol, escape) {
            ("~", escape) => {
                self.typing.function("similar_to_escape", [pattern].into_iter().chain(escape).collect())?
            }
            (_, Some(escape)) => self.typing.function("like_escape", vec![pattern, escape])?,
            (_, None) => pattern,
        };
        self.typing.operator(&format!("{}{symbol}", if negated { "!" } else { "" }), text, pattern)
    }

    pub(super) fn overlaps(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<Typed> {
        let (left, right) = self.operands(left, right)?;
        if (left.len(), right.len()) != (2, 2) {
            bail!(SyntaxError, "wrong number of parameters on a side of OVERLAPS expression");
        }
        self.typing.function("overlaps", [left, right].concat())
    }
}
