//! DataFusion as Bennu sets it up, once for an engine: its memory, its optimizer and its planner.
//!
//! The binder has typed every expression and resolved every call. So no function is registered here, and no analyzer runs.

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
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion::prelude::SessionConfig;

use crate::EngineOptions;
use crate::lateral::LateralPlanner;
use crate::optimize::{self, logical, physical};

/// However small the memory, this many sorts of a few rows fit in it.
const SORTS_AT_ONCE: usize = 64;

pub struct Runtime {
    /// Each statement plans in a copy.
    pub(super) state: SessionState,
    /// Holds each long statement's [`Footprint`](super::Footprint).
    pub(super) statement_memory: Arc<dyn MemoryPool>,
    pub(super) statement_bytes_max: usize,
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
        let state = SessionStateBuilder::new()
            .with_config(configuration(options.query_memory_bytes))
            .with_runtime_env(environment)
            .with_analyzer_rules(Vec::new())
            .with_optimizer_rules(logical::standard_rules())
            .with_physical_optimizer_rules(physical::rules())
            .with_query_planner(Arc::new(Planner))
            .build();
        let statement_bytes_max = options.query_memory_bytes;
        let statement_memory = Arc::new(GreedyMemoryPool::new(statement_bytes_max));
        Ok(Self { state, statement_memory, statement_bytes_max, direct_path: options.direct_path })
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
    optimize::configure(&mut options.optimizer);
    options.execution.use_row_number_estimates_to_optimize_partitioning = true;
    // DataFusion's two layers disagree on whether `IS DISTINCT FROM` can be NULL, which changes no result.
    options.execution.skip_physical_aggregate_schema_check = true;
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
        DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(LateralPlanner)])
            .create_physical_plan(plan, session)
            .await
    }
}
