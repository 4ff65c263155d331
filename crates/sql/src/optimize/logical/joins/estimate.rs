//! About how many rows a plan gives. Each scan knows its own; the rest is rules of thumb.

use std::sync::Arc;

use bennu_pg::ConstantList;
use datafusion::common::{Column, JoinType, Result, ScalarValue};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{BinaryExpr, Expr, FetchType, Join, LogicalPlan, Operator, TableScan};
use recursive::recursive;

use super::Planner;
use crate::lateral::{Lateral, Series, Shared, Subquery};
use crate::scan::Source;

/// For a catalog, a round of a recursive query or a set-returning function.
const UNKNOWN_ROWS: f64 = 100.0;

/// The shares of rows that an equality, and any other condition, is taken to keep.
const EQUAL_SHARE: f64 = 0.1;
const OTHER_SHARE: f64 = 0.4;

const ROWS_PER_GROUP: f64 = 4.0;

/// How many distinct values a column is drawn from.
#[derive(Clone, Copy)]
pub(super) struct Domain {
    at_most: f64,
    table_rows: f64,
    /// It is the whole key of its table, so that is just how many.
    is_key: bool,
}

impl Domain {
    /// The size of the set that equated columns are drawn from. With no key among them, the smallest side is taken for one.
    pub fn shared(domains: impl Iterator<Item = Self> + Clone) -> f64 {
        let of_keys = domains.clone().filter(|domain| domain.is_key).map(|domain| domain.at_most).reduce(f64::max);
        of_keys.or_else(|| domains.map(|domain| domain.at_most).reduce(f64::min)).unwrap_or(1.0).max(1.0)
    }

    /// The distinct values of several equalities between two inputs, each given with the size of its set.
    pub fn combinations(keys: &[(f64, [Self; 2])]) -> f64 {
        let most = keys
            .iter()
            .map(|(size, [left, right])| size.max(left.table_rows.min(right.table_rows)))
            .fold(1.0, f64::max);
        keys.iter().map(|(size, _)| size).product::<f64>().min(most)
    }
}

impl Planner<'_> {
    /// Of an expression over an input of this many rows.
    pub(super) fn domain_of(&self, value: &Expr, rows: f64) -> Domain {
        let columns = value.column_refs();
        let known = columns.iter().next().filter(|_| columns.len() == 1).and_then(|column| self.domains.get(column));
        known.copied().unwrap_or(Domain { at_most: rows, table_rows: rows, is_key: false })
    }

    /// Of any node but a join, given the rows of its inputs.
    pub(super) fn rows_of(&mut self, plan: &LogicalPlan, inputs: &[f64]) -> Result<f64> {
        let input: f64 = inputs.iter().sum();
        Ok(match plan {
            LogicalPlan::TableScan(scan) => self.rows_of_scan(scan)?,
            LogicalPlan::Values(values) => values.values.len() as f64,
            LogicalPlan::Filter(filter) => input * selectivity(&filter.predicate),
            LogicalPlan::Projection(projection) => {
                for (value, name) in projection.expr.iter().zip(projection.schema.columns()) {
                    self.domains.insert(name, self.domain_of(value, input));
                }
                input
            }
            LogicalPlan::Aggregate(aggregate) => {
                let keys = aggregate.group_expr.iter().map(|key| self.domain_of(key, input).at_most);
                keys.product::<f64>().min(input / ROWS_PER_GROUP)
            }
            LogicalPlan::Limit(limit) => match limit.get_fetch_type()? {
                FetchType::Literal(Some(count)) => input.min(count as f64),
                _ => input,
            },
            LogicalPlan::RecursiveQuery(_) => input * UNKNOWN_ROWS,
            _ => input * Lateral::of(plan).map_or(Ok(1.0), |lateral| self.rows_generated(lateral))?,
        })
    }

    fn rows_of_scan(&mut self, scan: &TableScan) -> Result<f64> {
        let Some(source) = Source::of(scan) else {
            let statistics = source_as_provider(&scan.source)?.statistics();
            return Ok(statistics
                .and_then(|it| it.num_rows.get_value().copied())
                .map_or(UNKNOWN_ROWS, |rows| rows as f64));
        };
        let estimate = source.estimate(&scan.filters, self.execution)?;
        let mut key = source.table().key_columns().map(|(_, column)| &column.label);
        let only_key = key.next().filter(|_| key.next().is_none());
        for (column, distinct) in source.columns().iter().zip(estimate.distinct_values) {
            let (at_most, table_rows) =
                (distinct.unwrap_or(u64::MAX).min(estimate.table_rows) as f64, estimate.table_rows as f64);
            let domain = Domain { at_most, table_rows, is_key: only_key == Some(&column.name) };
            self.domains.insert(Column::new(Some(scan.table_name.clone()), &column.name), domain);
        }
        Ok(estimate.rows as f64)
    }

    /// For each row of its input.
    fn rows_generated(&mut self, lateral: &Lateral) -> Result<f64> {
        if let Some(shared) = lateral.generator_as::<Shared>() {
            let address = Arc::as_ptr(&lateral.generator).addr();
            if !self.shared_rows.contains_key(&address) {
                let rows = self.plan(shared.plan.clone())?.rows;
                self.shared_rows.insert(address, rows);
            }
            return Ok(self.shared_rows[&address]);
        }
        let number = |argument: &Expr| match argument.as_literal() {
            Some(ScalarValue::Int64(Some(number))) => Some(*number as f64),
            _ => None,
        };
        Ok(match lateral.arguments.iter().map(number).collect::<Vec<_>>()[..] {
            _ if lateral.generator_as::<Subquery>().is_some() => 1.0,
            [Some(start), Some(stop), Some(step)] if lateral.generator_as::<Series>().is_some() => {
                (stop - start) / step + 1.0
            }
            _ => UNKNOWN_ROWS,
        })
    }

    pub(super) fn rows_of_join(&self, join: &Join, left: f64, right: f64) -> f64 {
        let domains =
            join.on.iter().map(|(of_left, of_right)| [self.domain_of(of_left, left), self.domain_of(of_right, right)]);
        let keys: Vec<_> = domains.map(|domains| (Domain::shared(domains.into_iter()), domains)).collect();
        let matches = left * right / Domain::combinations(&keys) * join.filter.as_ref().map_or(1.0, selectivity);
        match join.join_type {
            JoinType::Inner => matches,
            JoinType::Left => matches.max(left),
            JoinType::Right => matches.max(right),
            JoinType::Full => matches.max(left + right),
            JoinType::LeftSemi => matches.min(left),
            JoinType::RightSemi => matches.min(right),
            JoinType::LeftAnti => left * OTHER_SHARE,
            JoinType::RightAnti => right * OTHER_SHARE,
            JoinType::LeftMark => left,
            JoinType::RightMark => right,
        }
    }
}

/// The share of rows for which a condition holds.
#[recursive]
pub(super) fn selectivity(condition: &Expr) -> f64 {
    let either = |left: f64, right: f64| left + right - left * right;
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match op {
            Operator::And => selectivity(left) * selectivity(right),
            Operator::Or => either(selectivity(left), selectivity(right)),
            Operator::Eq | Operator::IsNotDistinctFrom => EQUAL_SHARE,
            Operator::NotEq | Operator::IsDistinctFrom => 1.0 - EQUAL_SHARE,
            _ => OTHER_SHARE,
        },
        Expr::InList(list) if !list.negated => (EQUAL_SHARE * list.list.len() as f64).min(OTHER_SHARE),
        Expr::Like(like) if !like.negated => EQUAL_SHARE,
        Expr::IsNull(_) => EQUAL_SHARE,
        Expr::InList(_) | Expr::Like(_) | Expr::IsNotNull(_) => 1.0 - EQUAL_SHARE,
        Expr::Not(inner) => 1.0 - selectivity(inner),
        _ if ConstantList::of(condition).is_some_and(|(_, list)| list.negated) => 1.0 - EQUAL_SHARE,
        _ => OTHER_SHARE,
    }
}
