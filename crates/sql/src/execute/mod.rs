//! Running bound plans.
//!
//! A bound plan holds no snapshot and no parameter values, so that it can run many times. An [`Execution`] supplies
//! both. A [`Query`] then runs either through the optimizer and DataFusion's planner or, if it is a short read, directly.

mod compiled;
mod direct;
mod execution;
pub mod explain;
mod footprint;
mod runtime;
mod turns;

use std::sync::OnceLock;

use bennu_pg::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;

pub use compiled::{Compiled, evaluate_constant};
pub use execution::Execution;
pub use footprint::Footprint;
pub use runtime::Runtime;
pub use turns::{Turn, holding_thread, taking_turns};

/// A plan to run any number of times.
pub struct Query {
    plan: LogicalPlan,
    /// Worked out on the first run.
    direct: OnceLock<Option<direct::Pipeline>>,
}

impl Query {
    pub fn new(plan: LogicalPlan) -> Self {
        Self { plan, direct: OnceLock::new() }
    }

    pub fn plan(&self) -> &LogicalPlan {
        &self.plan
    }

    pub async fn run(&self, execution: &Execution) -> Result<SendableRecordBatchStream> {
        if execution.may_run_directly()
            && let Some(pipeline) = self.direct.get_or_init(|| direct::Pipeline::of(&self.plan))
            && let Some(stream) = pipeline.run(execution).await?
        {
            return Ok(stream);
        }
        Box::pin(execution.run(self.plan.clone())).await
    }
}
