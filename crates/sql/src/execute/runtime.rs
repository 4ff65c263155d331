//! DataFusion as Bennu sets it up: its memory, its rules, and the planner for Bennu's own operators.
//!
//! The binder has typed every expression and planned every subquery. So no function is registered here, no analyzer
//! runs, and the rules that would do those jobs another way are left out.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bennu_pg::Result;
use datafusion::catalog::Session;
use datafusion::error::Result as PlanResult;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::memory_pool::{GreedyMemoryPool, MemoryConsumer, MemoryPool, MemoryReservation};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::Optimizer;
use datafusion::physical_optimizer::optimizer::PhysicalOptimizer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;

use super::opaque::KeepSorts;
use super::proof::SortWhereUnproven;
use super::recursion::UniteByIdentity;
use super::window_memory::CountWindowMemory;
use super::yielding::YieldAroundJoins;
use crate::{EngineOptions, operators, scan};

const RULES_LEFT_OUT: [&str; 9] = [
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

/// However small the memory, this many sorts of a few rows fit in it.
const SORTS_AT_ONCE: usize = 64;

pub struct Runtime {
    /// Each statement plans in a copy.
    pub(super) state: SessionState,
    /// Holds each long statement's [`Footprint`](super::Footprint).
    pub(super) statement_memory: Arc<dyn MemoryPool>,
    pub(super) direct_path: bool,
}

impl Runtime {
    /// Empties `spill_folder` of what a killed process left there.
    pub fn new(spill_folder: &Path, options: &EngineOptions) -> Result<Self> {
        if spill_folder.exists() {
            std::fs::remove_dir_all(spill_folder)?;
        }
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(GreedyMemoryPool::new(options.query_memory_bytes)))
            .with_temp_file_path(spill_folder)
            .build_arc()?;
        let logical_rules = Optimizer::new().rules.into_iter().filter(|rule| !RULES_LEFT_OUT.contains(&rule.name()));
        let mut physical_rules = vec![scan::physical_rule()];
        // This one takes a constant column to have one distinct value, even where it has no rows.
        let standard = PhysicalOptimizer::new().rules.into_iter().filter(|rule| rule.name() != "aggregate_statistics");
        for rule in standard {
            match rule.name() {
                "EnsureRequirements" => physical_rules.push(Arc::new(KeepSorts)),
                "SanityCheckPlan" => physical_rules.push(Arc::new(SortWhereUnproven)),
                _ => {}
            }
            physical_rules.push(rule);
        }
        physical_rules.push(Arc::new(UniteByIdentity));
        physical_rules.push(scan::grouping_rule());
        physical_rules.push(Arc::new(YieldAroundJoins));
        physical_rules.push(Arc::new(CountWindowMemory));
        let state = SessionStateBuilder::new()
            .with_config(configuration(options.query_memory_bytes))
            .with_runtime_env(environment)
            .with_analyzer_rules(Vec::new())
            .with_optimizer_rules(logical_rules.collect())
            .with_physical_optimizer_rules(physical_rules)
            .with_query_planner(Arc::new(Planner))
            .build();
        let statement_memory = Arc::new(GreedyMemoryPool::new(options.query_memory_bytes));
        Ok(Self { state, statement_memory, direct_path: options.direct_path })
    }

    pub(super) fn reserve_memory(&self, holder: &str) -> MemoryReservation {
        MemoryConsumer::new(holder).register(&self.state.runtime_env().memory_pool)
    }
}

fn configuration(memory_bytes: usize) -> SessionConfig {
    let mut configuration = SessionConfig::new().with_create_default_catalog_and_schema(false);
    let options = configuration.options_mut();
    // Every sort sets this much aside for its merge, however few its rows.
    let reserve = &mut options.execution.sort_spill_reservation_bytes;
    *reserve = (*reserve).min(memory_bytes / SORTS_AT_ONCE);
    // Scans bring their own partitions. All other sources stay in one, and so keep their order.
    options.optimizer.enable_round_robin_repartition = false;
    options.execution.use_row_number_estimates_to_optimize_partitioning = true;
    // DataFusion's two layers disagree on whether `IS DISTINCT FROM` can be NULL, which changes no result.
    options.execution.skip_physical_aggregate_schema_check = true;
    // Both of these hand a LIMIT down past a window function that needs the rows which it cuts off.
    options.optimizer.enable_topk_aggregation = false;
    options.optimizer.enable_window_limits = false;
    // A DISTINCT that was given a limit fails if its input later turns out to be sorted.
    options.optimizer.enable_distinct_aggregation_soft_limit = false;
    // The sides of each join are chosen with its order.
    options.optimizer.join_reordering = false;
    // A join hands up to this many keys to the scan of its other side, which seeks to each.
    options.optimizer.hash_join_inlist_pushdown_max_distinct_values = 2048;
    configuration
}

#[derive(Debug)]
struct Planner;

#[async_trait]
impl QueryPlanner for Planner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> PlanResult<Arc<dyn ExecutionPlan>> {
        DefaultPhysicalPlanner::with_extension_planners(vec![operators::planner()])
            .create_physical_plan(plan, session)
            .await
    }
}
