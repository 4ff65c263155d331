//! The rules that rewrite a logical plan, and their order.

mod dependencies;
mod fence;
mod filters;
mod joins;
mod limits;
mod simplify;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::ApplyOrder::{self, BottomUp, TopDown};
use datafusion::optimizer::{Optimizer, OptimizerConfig, OptimizerRule};

pub use joins::estimated_rows;
pub use simplify::simplify;

use crate::execute::Execution;

/// The binder has planned every subquery and DISTINCT ON, and `joins` orders the joins. These would do it another way.
const LEFT_OUT: [&str; 9] = [
    "eliminate_cross_join",
    "rewrite_set_comparison",
    "decorrelate_predicate_subquery",
    "scalar_subquery_to_join",
    "decorrelate_lateral_join",
    "replace_distinct_aggregate",
    "unions_to_filter",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
];

type Rules = Vec<Arc<dyn OptimizerRule + Send + Sync>>;

/// Those of DataFusion's rules that Bennu keeps, or puts its own in the place of.
pub fn standard_rules() -> Rules {
    Optimizer::new().rules.into_iter().filter(|rule| !LEFT_OUT.contains(&rule.name())).collect()
}

/// The optimizer for one plan: the [`standard_rules`], with this module's in their places among them.
pub fn optimizer(standard: &Optimizer, execution: &Execution) -> Optimizer {
    let mut rules = Rules::new();
    for standard in &standard.rules {
        match standard.name() {
            "simplify_expressions" => rules.extend([
                rule("simplify", Some(BottomUp), simplify::simplify_node),
                rule("check_limits", Some(TopDown), limits::check_limits),
            ]),
            "push_down_filter" => rules.extend([
                rule("fence_aggregates", None, fence::fence_aggregates),
                rule("sink_filters", Some(TopDown), filters::sink_filters),
                Arc::new(joins::OrderJoins::new(execution.clone())),
            ]),
            name if dependencies::BELIEVERS.contains(&name) => rules.extend([
                rule("forget_dependencies", Some(BottomUp), dependencies::forget_dependencies),
                standard.clone(),
            ]),
            _ => rules.push(standard.clone()),
        }
    }
    Optimizer::with_rules(rules)
}

type Rewrite = fn(LogicalPlan, &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>>;

/// With an `order`, `rewrite` is given each node. With none, it is given the whole plan.
fn rule(name: &'static str, order: Option<ApplyOrder>, rewrite: Rewrite) -> Arc<dyn OptimizerRule + Send + Sync> {
    Arc::new(Rule { name, order, rewrite })
}

#[derive(Debug)]
struct Rule {
    name: &'static str,
    order: Option<ApplyOrder>,
    rewrite: Rewrite,
}

impl OptimizerRule for Rule {
    fn name(&self) -> &str {
        self.name
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.order
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        (self.rewrite)(plan, config)
    }
}
