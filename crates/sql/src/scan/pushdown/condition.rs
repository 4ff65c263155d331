//! Conditions: filters with their constants known, as sets of values under plain two-valued AND and OR.

use std::borrow::Borrow;

use arrow::array::Array;
use bennu_pg::Type;
use bennu_store::rowkey::Collation;
use bennu_store::value::Datum;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::like::{Prefix, Rest};
use super::predicate::{Predicate, Test, Wanted};
use super::subject::Subject;
use super::{Cut, ValueSet};
use crate::scan::SourceColumn;

#[derive(Clone, Debug)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    In {
        column: usize,
        values: ValueSet,
    },
    /// Holds for some rows, and only the filter itself can say which.
    Unknown,
}

impl Condition {
    #[recursive::recursive]
    pub(super) fn of(predicate: &Predicate, constants: &[ScalarValue], columns: &[SourceColumn]) -> Self {
        let each = |parts: &[Predicate]| parts.iter().map(|part| Self::of(part, constants, columns)).collect();
        match predicate {
            Predicate::All(parts) => Self::All(each(parts)),
            Predicate::Any(parts) => Self::Any(each(parts)),
            Predicate::Constant(constant, wanted) => match &constants[*constant] {
                ScalarValue::Boolean(Some(value)) => Self::always(*value == wanted.value),
                value if value.is_null() => Self::always(wanted.or_null),
                _ => Self::Unknown,
            },
            Predicate::Test(subject, test, wanted) => {
                let tested = Tested { subject, column: &columns[subject.column], constants };
                tested.condition(test, *wanted).unwrap_or(Self::Unknown)
            }
            Predicate::Opaque => Self::Unknown,
        }
    }

    fn always(holds: bool) -> Self {
        if holds { Self::All(Vec::new()) } else { Self::Any(Vec::new()) }
    }

    /// False only if the condition holds for none of some rows, given whether a column of theirs may be in a set.
    #[recursive::recursive]
    pub fn may_hold(&self, may_be_in: &dyn Fn(usize, &ValueSet) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.may_hold(may_be_in)),
            Self::Any(parts) => parts.iter().any(|part| part.may_hold(may_be_in)),
            Self::In { column, values } => may_be_in(*column, values),
            Self::Unknown => true,
        }
    }
}

/// Where a test is true and where it is false. It is NULL for the other values.
struct Truth {
    holds: ValueSet,
    /// `None` stands for every other value but NULL.
    fails: Option<ValueSet>,
    /// If not, `holds` is too wide and `fails` says nothing.
    exact: bool,
}

impl Truth {
    /// A test that is NULL only for NULL.
    fn strict(holds: ValueSet) -> Self {
        Self { holds, fails: None, exact: true }
    }

    /// A test that is never NULL.
    fn total(holds: ValueSet) -> Self {
        Self { fails: Some(holds.clone().complement()), ..Self::strict(holds) }
    }

    /// A test against NULL, or against a list with NULL in it.
    fn never_false(holds: ValueSet) -> Self {
        Self { fails: Some(ValueSet::default()), ..Self::strict(holds) }
    }

    fn where_it_is(self, value: bool) -> ValueSet {
        if value { self.holds } else { self.fails.unwrap_or_else(|| self.holds.union(ValueSet::null()).complement()) }
    }
}

struct Tested<'a> {
    subject: &'a Subject,
    column: &'a SourceColumn,
    constants: &'a [ScalarValue],
}

impl Tested<'_> {
    fn condition(&self, test: &Test, wanted: Wanted) -> Option<Condition> {
        let truth = self.truth(test)?;
        let exact = truth.exact && (self.subject.has_key_order || matches!(test, Test::IsNull));
        if !exact && !self.may_widen(test, wanted) {
            return None;
        }
        let mut values = match wanted.or_null {
            false => truth.where_it_is(wanted.value),
            true => truth.where_it_is(!wanted.value).complement(),
        };
        if !self.column.nullable {
            values = values.without_null();
        }
        if self.column.ty == Type::Bool {
            // As points, `NOT flag` leads on to the next key column just as `flag = false` does.
            let all = [Datum::Boolean(false), Datum::Boolean(true)].into_iter();
            let all = all.chain(self.column.nullable.then_some(Datum::Null));
            values = ValueSet::points(all.filter(|value| values.contains(value)));
        }
        let within = Condition::In { column: self.subject.column, values };
        Some(if exact { within } else { Condition::All(vec![within, Condition::Unknown]) })
    }

    /// Whether an inexact [`Truth`] still covers the wanted rows. Values with equal Arrow forms are equal as keys too.
    fn may_widen(&self, test: &Test, wanted: Wanted) -> bool {
        wanted == Wanted::TRUE && matches!(test, Test::Like(_) | Test::InList(_) | Test::Compare(Operator::Eq, _))
    }

    fn truth(&self, test: &Test) -> Option<Truth> {
        match test {
            Test::Itself => Some(Truth::strict(ValueSet::points([Datum::Boolean(true)]))),
            Test::IsNull => Some(Truth::total(ValueSet::null())),
            Test::Compare(op, constant) => self.comparison(*op, &self.constants[*constant]),
            Test::InList(members) => self.membership(members.iter().map(|member| Some(&self.constants[*member]))),
            Test::InArray(array) => match &self.constants[*array] {
                array if array.is_null() => Some(Truth::never_false(ValueSet::default())),
                ScalarValue::List(list) => {
                    let elements = list.value(0);
                    self.membership((0..elements.len()).map(|at| ScalarValue::try_from_array(&elements, at).ok()))
                }
                _ => None,
            },
            Test::Like(pattern) => match self.constants[*pattern].try_as_str()? {
                Some(pattern) => self.like(pattern),
                None => Some(Truth::never_false(ValueSet::default())),
            },
        }
    }

    fn comparison(&self, op: Operator, constant: &ScalarValue) -> Option<Truth> {
        if constant.is_null() {
            let is_null_test = op == Operator::IsNotDistinctFrom;
            return Some(if is_null_test {
                Truth::total(ValueSet::null())
            } else {
                Truth::never_false(ValueSet::default())
            });
        }
        let (before, after) = self.subject.locate(constant, self.column)?;
        Some(match op {
            Operator::Lt => Truth::strict(ValueSet::range(Cut::Start, before)),
            Operator::Gt => Truth::strict(ValueSet::range(after, Cut::BEFORE_NULL)),
            Operator::Eq => Truth::strict(ValueSet::range(before, after)),
            _ => Truth::total(ValueSet::range(before, after)),
        })
    }

    fn membership(&self, members: impl ExactSizeIterator<Item = Option<impl Borrow<ScalarValue>>>) -> Option<Truth> {
        let count = members.len();
        let mut ranges = Vec::with_capacity(count);
        for member in members {
            match member?.borrow() {
                member if member.is_null() => {}
                member => ranges.push(self.subject.locate(member, self.column)?),
            }
        }
        let (has_null, values) = (ranges.len() < count, ValueSet::new(ranges));
        Some(match (has_null, count) {
            (true, _) => Truth::never_false(values),
            (false, 0) => Truth::total(values),
            (false, _) => Truth::strict(values),
        })
    }

    fn like(&self, pattern: &str) -> Option<Truth> {
        let mut prefix = Prefix::of(pattern)?;
        if self.column.collation() == Collation::PadSpace {
            // LIKE sees a char(n)'s padding, and its key does not.
            prefix = Prefix { text: prefix.text.trim_end_matches(' ').to_owned(), rest: Rest::Something };
        }
        Some(Truth { exact: prefix.rest != Rest::Something, ..Truth::strict(prefix.values()) })
    }
}
