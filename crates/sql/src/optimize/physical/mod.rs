//! The rules that rewrite a physical plan, and their order. Each is a function of one node.

mod joins;
mod opaque;
mod proof;
mod recursion;
mod relay;
mod window_memory;

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::coop::CooperativeExec;

pub use recursion::ROW_IDENTITY;

use self::Order::{BottomUp, TopDown};
use crate::scan;

type Node = Arc<dyn ExecutionPlan>;

/// DataFusion's rules, with Bennu's in their places among them.
pub fn rules() -> Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> {
    let rule = |name, order, rewrite| Arc::new(Rule { name, order, rewrite }) as Arc<_>;
    // First, so that DataFusion's rules find the sorts needless.
    let mut rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> =
        vec![rule("use_key_order", TopDown, scan::use_key_order)];
    for standard in PhysicalOptimizer::new().rules {
        match standard.name() {
            // It takes a constant column to have one distinct value, even where it has no rows.
            "aggregate_statistics" => continue,
            "EnsureRequirements" => rules.push(rule("keep_sorts", BottomUp, opaque::keep_sorts)),
            "SanityCheckPlan" => rules.push(rule("sort_where_unproven", BottomUp, proof::sort_where_unproven)),
            _ => {}
        }
        rules.push(standard);
    }
    // Last, since DataFusion's rules know only its own operators.
    rules.extend([
        rule("unite_by_identity", BottomUp, recursion::unite_by_identity),
        rule("group_by_runs", BottomUp, scan::group_by_runs),
        rule("pace_joins", BottomUp, joins::pace_joins),
        rule("count_window_memory", BottomUp, window_memory::count_window_memory),
    ]);
    rules
}

/// Whether the node only keeps accounts for another, so that EXPLAIN leaves it out.
pub fn is_relay(node: &dyn ExecutionPlan) -> bool {
    node.is::<relay::RelayExec>() || node.is::<CooperativeExec>()
}

#[derive(Debug)]
enum Order {
    TopDown,
    BottomUp,
}

#[derive(Debug)]
struct Rule {
    name: &'static str,
    order: Order,
    rewrite: fn(Node) -> Result<Transformed<Node>>,
}

impl PhysicalOptimizerRule for Rule {
    fn optimize(&self, plan: Node, _: &ConfigOptions) -> Result<Node> {
        match self.order {
            TopDown => plan.transform_down(self.rewrite).data(),
            BottomUp => plan.transform_up(self.rewrite).data(),
        }
    }

    fn name(&self) -> &str {
        self.name
    }

    fn schema_check(&self) -> bool {
        true
    }
}
