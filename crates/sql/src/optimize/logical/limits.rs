//! Checks the counts of LIMIT and OFFSET once parameters have values, and keeps DataFusion's sums of them in range.

use bennu_pg::{Error, SqlState};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{Result, ScalarValue};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::OptimizerConfig;

/// No query gives this many rows.
pub(super) const COUNT_MAX: i64 = 1 << 48;

pub(super) fn check_limits(mut plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let LogicalPlan::Limit(limit) = &mut plan else { return Ok(Transformed::no(plan)) };
    let counts = [
        (&mut limit.skip, "OFFSET", SqlState::InvalidRowCountInResultOffsetClause),
        (&mut limit.fetch, "LIMIT", SqlState::InvalidRowCountInLimitClause),
    ];
    for (count, clause, state) in counts {
        match count.as_deref_mut() {
            Some(Expr::Literal(ScalarValue::Int64(Some(..0)), _)) => {
                Err(Error::new(state, format!("{clause} must not be negative")))?
            }
            Some(Expr::Literal(ScalarValue::Int64(Some(count)), _)) => *count = COUNT_MAX.min(*count),
            _ => {}
        }
    }
    Ok(Transformed::yes(plan))
}
