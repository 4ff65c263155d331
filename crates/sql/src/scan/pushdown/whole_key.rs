//! The commonest filters of all, one equality for each column of the key, which need no tree to give their rowkey.

use bennu_store::rowkey::KeySpec;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Operator;

use super::Predicates;
use super::predicate::{Constant, Predicate, Test, Wanted};
use super::selection::append;
use super::subject::Subject;
use crate::scan::SourceColumn;

/// For each part of the key, in order, what it is to equal.
pub struct WholeKey(Vec<(Subject, Constant)>);

impl WholeKey {
    /// `key` has the column that each part of the key holds. `None` if the filters ask for anything else.
    pub fn of(predicates: &Predicates, key: &[usize]) -> Option<Self> {
        let equality = |column: &usize| {
            predicates.filters.iter().find_map(|filter| match filter {
                Predicate::Test(subject, Test::Compare(Operator::Eq, constant), Wanted::TRUE)
                    if subject.column == *column && subject.has_key_order =>
                {
                    Some((Subject::clone(subject), *constant))
                }
                _ => None,
            })
        };
        key.iter().map(equality).collect::<Option<_>>().map(Self).filter(|_| predicates.filters.len() == key.len())
    }

    /// The rowkey, with its salt. `None` if a constant is not plainly one value of its column.
    pub fn rowkey(&self, constants: &[ScalarValue], columns: &[SourceColumn], spec: &KeySpec) -> Option<Vec<u8>> {
        let mut key = Vec::with_capacity(64);
        for ((subject, constant), encoding) in self.0.iter().zip(&spec.columns) {
            let constant = Some(&constants[*constant]).filter(|constant| !constant.is_null())?;
            let (before, after) = subject.locate(constant, &columns[subject.column])?;
            append(encoding, before.point(&after)?, &mut key).ok()?;
        }
        Some(if spec.salt_buckets.is_some() { spec.salted(&key) } else { key })
    }
}
