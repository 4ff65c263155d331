//! Row values. Comparisons of rows are spelt out field by field, which gives them SQL's NULLs and lets scans use them.

use bennu_pg::{Comparison, Result, Type, Typed, bail};
use datafusion::logical_expr::Expr;
use sqlparser::ast::{self, AccessExpr};

use super::Call;
use crate::bind::plan::{conjunction, disjunction};
use crate::bind::{Binder, Target};
use crate::syntax::without_parentheses;

/// PostgreSQL's limit. An ordering of rows nests as deep as they are long.
const FIELDS_MAX: usize = 1_664;

/// The items of `(a, b)` or `ROW(a, b)`.
pub(in crate::bind) fn row_items(expr: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    match without_parentheses(expr) {
        ast::Expr::Tuple(items) => Some(items.iter().collect()),
        ast::Expr::Function(function) => {
            Call::of(function).ok().filter(|call| call.name == "row").map(|call| call.positional)
        }
        _ => None,
    }
}

impl Binder {
    pub(super) fn row_constructor(&mut self, items: Vec<&ast::Expr>) -> Result<Typed> {
        let fields = self.row_fields(items)?;
        self.row(fields)
    }

    pub(in crate::bind) fn row(&mut self, fields: Vec<Typed>) -> Result<Typed> {
        self.typing.record((1..).zip(fields).map(|(number, field)| (format!("f{number}"), field)).collect())
    }

    pub(super) fn row_fields(&mut self, items: Vec<&ast::Expr>) -> Result<Vec<Typed>> {
        let mut fields = Vec::new();
        for item in items {
            match self.expansion(item)? {
                Some(targets) => fields.extend(targets.into_iter().map(|target| target.value)),
                None => fields.push(self.value(item)?),
            }
        }
        if fields.len() > FIELDS_MAX {
            bail!(TooManyColumns, "ROW expressions can have at most {FIELDS_MAX} entries");
        }
        Ok(fields)
    }

    /// The fields of a row constructor, or else the one value.
    pub(super) fn operand_fields(&mut self, expr: &ast::Expr) -> Result<Vec<Typed>> {
        match row_items(expr) {
            Some(items) => self.row_fields(items),
            None => Ok(vec![self.value(expr)?]),
        }
    }

    /// What `t.*` or `(record).*` stands for in a list.
    pub(in crate::bind) fn expansion(&mut self, expr: &ast::Expr) -> Result<Option<Vec<Target>>> {
        match expr {
            ast::Expr::QualifiedWildcard(prefix, _) => self.wildcard(Some(prefix)).map(Some),
            ast::Expr::CompoundFieldAccess { root, access_chain } => {
                let Some((AccessExpr::Dot(ast::Expr::Wildcard(_)), path)) = access_chain.split_last() else {
                    return Ok(None);
                };
                let record = self.access(root, path)?;
                self.fields(record).map(Some)
            }
            _ => Ok(None),
        }
    }

    pub(in crate::bind) fn fields(&mut self, record: Typed) -> Result<Vec<Target>> {
        let Type::Record(fields) = &record.ty else {
            bail!(WrongObjectType, "type {} is not composite", record.ty.plain())
        };
        let field = |(name, _): &(String, Type)| {
            let record = self.copy(&record)?;
            Ok(Target { name: name.clone(), value: self.typing.field(record, name)?, origin: None })
        };
        fields.iter().map(field).collect()
    }

    /// A row IS NULL if all its fields are, and IS NOT NULL if none is.
    pub(super) fn null_test(&mut self, operand: &ast::Expr, test: fn(Expr) -> Expr) -> Result<Expr> {
        let mut fields = self.operand_fields(operand)?;
        if let ([only], None) = (fields.as_slice(), row_items(operand))
            && matches!(only.ty, Type::Record(_))
        {
            fields = self.fields(fields.remove(0))?.into_iter().map(|field| field.value).collect();
        }
        let tests = fields.into_iter().map(|field| Ok(test(self.typing.known(field)?.expr)));
        tests.collect::<Result<_>>().map(conjunction)
    }

    pub(super) fn distinctness(&mut self, left: &ast::Expr, comparison: Comparison, right: &ast::Expr) -> Result<Expr> {
        let (left, right) = self.operands(left, right)?;
        let tests = pairs(left, right)?.map(|(left, right)| Ok(self.typing.compare(comparison, left, right)?.expr));
        let tests = tests.collect::<Result<_>>()?;
        Ok(if comparison == Comparison::Distinct { disjunction(tests) } else { conjunction(tests) })
    }

    /// Two operands: their fields if both are written as rows, and otherwise one value each.
    pub(super) fn operands(&mut self, left: &ast::Expr, right: &ast::Expr) -> Result<(Vec<Typed>, Vec<Typed>)> {
        match (row_items(left), row_items(right), without_parentheses(right)) {
            (Some(left), Some(right), _) => Ok((self.row_fields(left)?, self.row_fields(right)?)),
            (Some(left), _, ast::Expr::Subquery(query)) => Ok((self.row_fields(left)?, self.row_subquery(query)?)),
            _ => Ok((vec![self.value(left)?], vec![self.value(right)?])),
        }
    }

    /// Applies an operator that gives a boolean to two rows, or to two single values.
    pub(in crate::bind) fn compare_rows(&mut self, symbol: &str, left: Vec<Typed>, right: Vec<Typed>) -> Result<Expr> {
        let mut pairs: Vec<_> = pairs(left, right)?.collect();
        if matches!(symbol, "=" | "<>") {
            let tests = pairs.into_iter().map(|(left, right)| self.test(symbol, left, right)).collect::<Result<_>>()?;
            return Ok(if symbol == "=" { conjunction(tests) } else { disjunction(tests) });
        }
        let Some((left, right)) = pairs.pop() else { bail!(FeatureNotSupported, "cannot compare rows of zero length") };
        if !pairs.is_empty() && !matches!(symbol, "<" | "<=" | ">" | ">=") {
            bail!(FeatureNotSupported, "could not determine interpretation of row comparison operator {symbol}");
        }
        let mut ordered = self.test(symbol, left, right)?;
        for (left, right) in pairs.into_iter().rev() {
            let (left_again, right_again) = (self.copy(&left)?, self.copy(&right)?);
            ordered = self.test(&symbol[..1], left, right)?.or(self.test("=", left_again, right_again)?.and(ordered));
        }
        Ok(ordered)
    }

    fn test(&mut self, symbol: &str, left: Typed, right: Typed) -> Result<Expr> {
        let result = self.typing.operator(symbol, left, right)?;
        if result.ty != Type::Bool {
            bail!(DatatypeMismatch, "row comparison operator must yield type boolean, not type {}", result.ty.plain());
        }
        Ok(result.expr)
    }
}

fn pairs(left: Vec<Typed>, right: Vec<Typed>) -> Result<impl Iterator<Item = (Typed, Typed)>> {
    if left.len() != right.len() {
        bail!(SyntaxError, "unequal number of entries in row expressions");
    }
    Ok(left.into_iter().zip(right))
}
