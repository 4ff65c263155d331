//! The shape of filters, worked out once, apart from the values of their constants and parameters.
//!
//! SQL has three truth values, so negation cannot simply flip a set: `NOT (k > 5)` does not hold where `k` is NULL,
//! and `(k > 5) IS NOT TRUE` does. Each test therefore carries the outcomes that are wanted of it.

use std::sync::Arc;

use arrow::array::Array;
use bennu_pg::{ConstantList, Membership, Type};
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::logical_expr::{Between, BinaryExpr, Expr, Like, Operator, lit};

use super::Condition;
use super::subject::Subject;
use crate::scan::SourceColumn;

/// Filters, all of which a row must pass.
#[derive(Debug)]
pub struct Predicates {
    pub(super) filters: Vec<Predicate>,
    constants: Vec<Expr>,
    /// The constants that are the arrays of `= ANY` and `<> ALL`.
    arrays: Vec<Constant>,
}

impl Predicates {
    /// The filters name columns of `columns`; qualifiers are ignored.
    pub fn new(filters: &[Expr], columns: &[SourceColumn]) -> Self {
        let mut analysis = Analysis { columns, constants: Vec::new(), arrays: Vec::new() };
        let filters = filters.iter().map(|filter| analysis.predicate(filter, Wanted::TRUE)).collect();
        Self { filters, constants: analysis.constants, arrays: analysis.arrays }
    }

    /// The expressions that are the same for every row, and that [`Self::conditions`] needs the values of.
    pub fn constants(&self) -> &[Expr] {
        &self.constants
    }

    /// How many values the conditions will hold that the statement does not spell out.
    pub fn array_elements(&self, constants: &[ScalarValue]) -> usize {
        let length = |array: &Constant| match &constants[*array] {
            ScalarValue::List(list) if list.is_valid(0) => list.value_length(0) as usize,
            _ => 0,
        };
        self.arrays.iter().map(length).sum()
    }

    /// One condition for each filter.
    pub fn conditions(&self, constants: &[ScalarValue], columns: &[SourceColumn]) -> Vec<Condition> {
        self.filters.iter().map(|filter| Condition::of(filter, constants, columns)).collect()
    }
}

/// A position in [`Predicates::constants`].
pub(super) type Constant = usize;

#[derive(Debug)]
pub(super) enum Predicate {
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Test(Box<Subject>, Test, Wanted),
    Constant(Constant, Wanted),
    Opaque,
}

#[derive(Debug)]
pub(super) enum Test {
    /// The subject is a boolean, and its own outcome.
    Itself,
    IsNull,
    /// One of `=`, `<`, `>` and `IS NOT DISTINCT FROM`.
    Compare(Operator, Constant),
    InList(Vec<Constant>),
    InArray(Constant),
    Like(Constant),
}

/// `IS TRUE`, `IS FALSE`, `IS NOT TRUE` or `IS NOT FALSE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Wanted {
    pub value: bool,
    pub or_null: bool,
}

impl Wanted {
    pub const TRUE: Self = Self { value: true, or_null: false };

    /// What is wanted of `x`, if this is wanted of `NOT x` and `negated` is set.
    fn negated_if(self, negated: bool) -> Self {
        Self { value: self.value != negated, ..self }
    }

    /// What is wanted of `x`, if this is wanted of `x IS value`, which is never NULL.
    fn of_truth_test(self, value: bool) -> Self {
        Self { value: value == self.value, or_null: !self.value }
    }
}

struct Analysis<'a> {
    columns: &'a [SourceColumn],
    constants: Vec<Expr>,
    arrays: Vec<Constant>,
}

impl Analysis<'_> {
    #[recursive::recursive]
    fn predicate(&mut self, expr: &Expr, wanted: Wanted) -> Predicate {
        match expr {
            Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
                let parts = [left, right].map(|part| self.predicate(part, wanted));
                connect((*op == Operator::And) == wanted.value, parts)
            }
            Expr::Between(Between { expr, negated, low, high }) => {
                let wanted = wanted.negated_if(*negated);
                let ends = [(Operator::GtEq, low), (Operator::LtEq, high)];
                let parts = ends.map(|(op, end)| self.comparison(expr, op, end, wanted).unwrap_or(Predicate::Opaque));
                connect(wanted.value, parts)
            }
            Expr::Alias(alias) => self.predicate(&alias.expr, wanted),
            Expr::Not(inner) => self.predicate(inner, wanted.negated_if(true)),
            Expr::IsTrue(inner) => self.predicate(inner, wanted.of_truth_test(true)),
            Expr::IsFalse(inner) => self.predicate(inner, wanted.of_truth_test(false)),
            Expr::IsNotTrue(inner) => self.predicate(inner, wanted.negated_if(true).of_truth_test(true)),
            Expr::IsNotFalse(inner) => self.predicate(inner, wanted.negated_if(true).of_truth_test(false)),
            _ => self
                .test(expr, wanted)
                .or_else(|| Some(Predicate::Constant(self.constant(expr)?, wanted)))
                .unwrap_or(Predicate::Opaque),
        }
    }

    fn test(&mut self, expr: &Expr, wanted: Wanted) -> Option<Predicate> {
        let columns = self.columns;
        let subject = |expr| Subject::of(expr, columns);
        let (subject, test, negated) = match expr {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                return self
                    .comparison(left, *op, right, wanted)
                    .or_else(|| self.comparison(right, op.swap()?, left, wanted));
            }
            Expr::Column(_) => (subject(expr).filter(|it| columns[it.column].ty == Type::Bool)?, Test::Itself, false),
            Expr::IsNull(inner) | Expr::IsUnknown(inner) => (subject(inner)?, Test::IsNull, false),
            Expr::IsNotNull(inner) | Expr::IsNotUnknown(inner) => (subject(inner)?, Test::IsNull, true),
            Expr::InList(list) => {
                let subject = subject(&list.expr)?;
                let members = list.list.iter().map(|member| self.constant(member)).collect::<Option<_>>()?;
                (subject, Test::InList(members), list.negated)
            }
            Expr::Like(Like { negated, expr, pattern, escape_char: None | Some('\\'), case_insensitive: false }) => {
                (subject(expr).filter(Subject::is_bare)?, Test::Like(self.constant(pattern)?), *negated)
            }
            _ if let Some((value, list)) = ConstantList::of(expr) => {
                let items = SingleRowListArrayBuilder::new(Arc::clone(&list.items)).build_list_scalar();
                let (subject, array) = (subject(value)?, self.constant(&lit(items))?);
                self.arrays.extend(list.is_from_array.then_some(array));
                (subject, Test::InArray(array), list.negated)
            }
            _ => {
                let Membership { value, list, negated, .. } = Membership::of(expr)?;
                let (subject, array) = (subject(value)?, self.constant(list)?);
                self.arrays.push(array);
                (subject, Test::InArray(array), negated)
            }
        };
        Some(Predicate::Test(Box::new(subject), test, wanted.negated_if(negated)))
    }

    fn comparison(&mut self, left: &Expr, op: Operator, right: &Expr, wanted: Wanted) -> Option<Predicate> {
        let (op, negated) = match op {
            Operator::Eq | Operator::Lt | Operator::Gt | Operator::IsNotDistinctFrom => (op, false),
            Operator::NotEq | Operator::GtEq | Operator::LtEq | Operator::IsDistinctFrom => (op.negate()?, true),
            _ => return None,
        };
        let subject = Box::new(Subject::of(left, self.columns)?);
        Some(Predicate::Test(subject, Test::Compare(op, self.constant(right)?), wanted.negated_if(negated)))
    }

    fn constant(&mut self, expr: &Expr) -> Option<Constant> {
        let varies = expr.exists(|node| Ok(matches!(node, Expr::Column(_)) || node.is_volatile_node())).unwrap_or(true);
        (!varies).then(|| {
            self.constants.push(expr.clone());
            self.constants.len() - 1
        })
    }
}

/// Joins two predicates. A chain of one connective becomes one list, so that it is combined in a balanced way.
fn connect(all: bool, parts: [Predicate; 2]) -> Predicate {
    let [mut longer, mut shorter] = parts.map(|part| match (part, all) {
        (Predicate::All(parts), true) | (Predicate::Any(parts), false) => parts,
        (part, _) => vec![part],
    });
    if longer.len() < shorter.len() {
        std::mem::swap(&mut longer, &mut shorter);
    }
    longer.append(&mut shorter);
    if all { Predicate::All(longer) } else { Predicate::Any(longer) }
}
