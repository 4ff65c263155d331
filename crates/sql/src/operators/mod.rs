//! The plan nodes and the optimizer rules that DataFusion lacks.
//!
//! All the nodes are one idea, the [`Lateral`] join: for each row of its input it evaluates some arguments, asks a
//! [`Generator`] for the rows that they give, and puts each of those beside the input row. Only the generator varies:
//!
//! | Generator | Gives | For |
//! |---|---|---|
//! | [`Subquery`] | a plan's rows, with the arguments as its outer values | subqueries that cannot become joins |
//! | [`Unnest`] | the elements of lists, in step | set-returning functions |
//! | [`Series`] | integers, without ever holding them all | `generate_series` |
//! | [`Shared`] | a plan's rows, computed once for the statement | a CTE that is read twice |

mod constants;
mod dependencies;
mod exclusion;
mod execution;
mod fence;
mod filters;
mod generator;
mod joins;
mod lateral;
mod limits;
mod series;
mod shared;
mod simplify;
mod subquery;
mod unnest;

use std::sync::Arc;

use datafusion::optimizer::{Optimizer, OptimizerRule};
use datafusion::physical_planner::ExtensionPlanner;

pub(crate) use constants::inline_subqueries;
pub(crate) use exclusion::Exclusion;
pub(crate) use generator::Generator;
pub(crate) use joins::estimated_rows;
pub(crate) use lateral::{Lateral, Unmatched};
pub(crate) use series::Series;
pub(crate) use shared::Shared;
pub use shared::SharedRows;
pub(crate) use simplify::simplify;
pub(crate) use subquery::Subquery;
pub(crate) use unnest::Unnest;

use self::dependencies::{BELIEVERS, ForgetDependencies};
use self::fence::FenceAggregates;
use self::filters::SinkFilters;
use self::joins::OrderJoins;
use self::limits::CheckLimits;
use self::simplify::Simplify;
use crate::execute::Execution;

/// DataFusion's rules, with this module's in their places among them.
pub fn optimizer(standard: &Optimizer, execution: &Execution) -> Optimizer {
    let mut rules: Vec<Arc<dyn OptimizerRule + Send + Sync>> = Vec::new();
    for rule in &standard.rules {
        match rule.name() {
            "simplify_expressions" => rules.extend([Arc::new(Simplify) as _, Arc::new(CheckLimits) as _]),
            "push_down_filter" => {
                let order_joins = Arc::new(OrderJoins::new(execution.clone()));
                rules.extend([Arc::new(FenceAggregates) as _, Arc::new(SinkFilters) as _, order_joins as _])
            }
            name if BELIEVERS.contains(&name) => rules.extend([Arc::new(ForgetDependencies) as _, rule.clone()]),
            _ => rules.push(rule.clone()),
        }
    }
    Optimizer::with_rules(rules)
}

/// Turns this module's nodes into DataFusion's physical plans.
pub fn planner() -> Arc<dyn ExtensionPlanner + Send + Sync> {
    Arc::new(execution::Planner)
}
