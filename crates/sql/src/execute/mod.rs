//! Running bound plans.
//!
//! A bound plan holds no snapshot and no parameter values, so that it can run many times. An [`Execution`] supplies
//! both. A [`Query`] then runs either through DataFusion's optimizer and planner or, if it is a short read, directly.

mod compiled;
mod direct;
mod execution;
pub(crate) mod explain;
mod footprint;
mod opaque;
mod proof;
mod recursion;
mod runtime;
mod window_memory;
mod yielding;

use std::sync::{LazyLock, OnceLock};

use bennu_pg::{Result, Routines};
pub use compiled::{Compiled, evaluate_constant};
use datafusion::execution::SendableRecordBatchStream;
use datafusion::logical_expr::LogicalPlan;
pub use execution::Execution;
pub(crate) use footprint::Footprint;
pub(crate) use recursion::ROW_IDENTITY;
pub(crate) use runtime::Runtime;

/// Every operator and function: PostgreSQL's own, and those that need a catalog or a connection.
pub fn routines() -> &'static Routines {
    static ROUTINES: LazyLock<Routines> = LazyLock::new(|| {
        let mut routines = Routines::builtin();
        crate::connection::register(&mut routines);
        crate::ddl::register(&mut routines);
        crate::system::register(&mut routines);
        routines
    });
    &ROUTINES
}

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
