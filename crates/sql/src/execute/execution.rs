//! One running statement: its snapshot, its catalog and its parameters.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use bennu_pg::{Result, error};
use bennu_store::{Transaction, View};
use datafusion::catalog::Session as PlanningSession;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use parking_lot::Mutex;

use crate::Engine;
use crate::bind::Binder;
use crate::catalog::{Access, Catalog, oids};
use crate::lateral::SharedRows;
use crate::optimize::{inline_subqueries, logical};
use crate::session::Session;
use crate::system::CatalogRows;

/// A cheap shared handle, which dereferences to its [`Parts`].
#[derive(Clone)]
pub struct Execution(Arc<Parts>);

#[derive(Clone)]
pub struct Parts {
    pub session: Arc<Session>,
    pub engine: Engine,
    pub catalog: Arc<Catalog>,
    pub transaction: Transaction,
    /// What the statement reads: never its own writes.
    pub view: View,
    pub parameters: Arc<[ScalarValue]>,
    pub shared: Arc<SharedRows>,
    pub catalog_rows: Arc<CatalogRows>,
    /// The newest catalog, if the statement had to be authorized by it.
    today: OnceLock<Arc<Catalog>>,
    /// Under EXPLAIN ANALYZE, gathers the plans that run.
    planned: Option<Planned>,
}

pub(super) type Planned = Arc<Mutex<Vec<Arc<dyn ExecutionPlan>>>>;

impl Deref for Execution {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Execution {
    /// Starts a statement in the transaction, and makes it the session's running one.
    pub(crate) async fn begin(
        session: &Arc<Session>,
        transaction: &Transaction,
        parameters: Arc<[ScalarValue]>,
    ) -> Result<Self> {
        let (engine, view) = (session.engine().clone(), transaction.begin_statement());
        let execution = Self(Arc::new(Parts {
            catalog: engine.catalogs().at(&view, session.database()).await?,
            session: session.clone(),
            engine,
            transaction: transaction.clone(),
            view,
            parameters,
            shared: Arc::default(),
            catalog_rows: Arc::default(),
            today: OnceLock::new(),
            planned: None,
        }));
        session.set_execution(Some(execution.clone()));
        Ok(execution)
    }

    /// The same statement, reading the newest commits and all of its own writes, as constraints must.
    pub fn latest(&self) -> Self {
        Self(Arc::new(Parts { view: self.transaction.latest_view(), ..Parts::clone(self) }))
    }

    /// The same statement, under the catalog that its own DDL has made so far.
    pub(crate) fn under(&self, catalog: Arc<Catalog>) -> Self {
        Self(Arc::new(Parts { catalog, catalog_rows: Arc::default(), ..Parts::clone(self) }))
    }

    /// Refuses accesses that the role may not make. Today's grants decide, however old the snapshot is.
    pub async fn authorize(&self, accesses: &[Access]) -> Result<()> {
        let role = self.session.current_role();
        if role == oids::SUPERUSER && accesses.iter().all(|access| access.view.is_none()) {
            return Ok(());
        }
        let today = self.engine.catalogs().at(&self.transaction.latest_view(), self.session.database()).await?;
        let today = self.today.get_or_init(|| today);
        today.authorize(role, accesses, &self.catalog)?;
        today.authorize_tenant(role, || self.session.tenant(), accesses, &self.catalog)
    }

    /// The catalog whose grants decide what is only asked for as the statement runs.
    pub fn grants(&self) -> &Catalog {
        self.today.get().unwrap_or(&self.catalog)
    }

    /// The statement that a table provider is being asked to scan for. `None` in an embedder's own context.
    pub fn of(session: &dyn PlanningSession) -> Option<Self> {
        session.config().get_extension().map(Self)
    }

    pub fn of_task(task: &TaskContext) -> Option<Self> {
        task.session_config().get_extension().map(Self)
    }

    pub fn binder(&self) -> Binder {
        Binder::new(self.session.clone(), self.catalog.clone(), &[])
    }

    /// The value of a placeholder such as `$1`.
    pub fn parameter(&self, id: &str) -> Result<&ScalarValue> {
        self.parameter_at(parameter_index(id)?)
    }

    pub(super) fn parameter_at(&self, index: usize) -> Result<&ScalarValue> {
        self.parameters.get(index).ok_or_else(|| error!(UndefinedParameter, "there is no parameter ${}", index + 1))
    }

    /// Accounts for memory that is held outside DataFusion's operators, against the same limit.
    pub fn reserve_memory(&self, holder: &str) -> MemoryReservation {
        self.engine.runtime().reserve_memory(holder)
    }

    /// Plans and starts a plan.
    pub async fn run(&self, plan: LogicalPlan) -> Result<SendableRecordBatchStream> {
        let (plan, state) = (inline_subqueries(plan, self).await?, self.state());
        Ok(execute_stream(self.lower_in(&state, &self.optimize_in(&state, plan)?).await?, state.task_ctx())?)
    }

    pub async fn physical(&self, plan: LogicalPlan) -> Result<Arc<dyn ExecutionPlan>> {
        let state = self.state();
        self.lower_in(&state, &self.optimize_in(&state, plan)?).await
    }

    pub fn task_context(&self) -> Arc<TaskContext> {
        self.state().task_ctx()
    }

    /// The expression with each parameter's value in its place.
    pub fn substitute(&self, expr: Expr) -> datafusion::error::Result<Transformed<Expr>> {
        expr.transform_up(|expr| match &expr {
            Expr::Placeholder(placeholder) => {
                Ok(Transformed::yes(Expr::Literal(self.parameter(&placeholder.id)?.clone(), None)))
            }
            _ => Ok(Transformed::no(expr)),
        })
    }

    pub(super) fn may_run_directly(&self) -> bool {
        self.engine.runtime().direct_path && self.planned.is_none()
    }

    /// The same statement, keeping each plan that it runs.
    pub(super) fn recording(&self, planned: &Planned) -> Self {
        Self(Arc::new(Parts { planned: Some(planned.clone()), ..Parts::clone(self) }))
    }

    pub(super) fn state(&self) -> SessionState {
        let mut state = self.engine.runtime().state.clone();
        state.config_mut().set_extension(self.0.clone());
        state.mark_start_execution();
        state
    }

    pub(super) async fn lower_in(
        &self,
        state: &SessionState,
        optimized: &LogicalPlan,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let physical = state.query_planner().create_physical_plan(optimized, state).await?;
        if let Some(planned) = &self.planned {
            super::explain::record(planned, &physical);
        }
        Ok(physical)
    }

    pub(super) fn optimize_in(&self, state: &SessionState, mut plan: LogicalPlan) -> Result<LogicalPlan> {
        if !self.parameters.is_empty() {
            let substituted = plan.transform_up(|node| {
                let names = NamePreserver::new(&node);
                node.map_expressions(|expr| {
                    if !expr.exists(|part| Ok(matches!(part, Expr::Placeholder(_))))? {
                        return Ok(Transformed::no(expr));
                    }
                    let name = names.save(&expr);
                    Ok(self.substitute(expr)?.update_data(|expr| name.restore(expr)))
                })
            });
            plan = substituted?.data;
        }
        Ok(logical::optimizer(state.optimizer(), self).optimize(plan, state, |_, _| {})?)
    }
}

/// `$1` is at index 0.
pub(super) fn parameter_index(id: &str) -> Result<usize> {
    let index = id.strip_prefix('$').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
    index.ok_or_else(|| error!(UndefinedParameter, "there is no parameter {id}"))
}
