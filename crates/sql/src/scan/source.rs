//! A table as DataFusion sees it.
//!
//! Invariant: a source holds no snapshot and no setting, so a bound statement can be cached. Both are looked up when
//! it is scanned.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::{NullArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use bennu_pg::{DetachedSession, Error, Result, Type, bail};
use bennu_store::{Isolation, ReadMode, Store, TimeRange, Timestamp, View};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DFSchema, ScalarValue, TableReference};
use datafusion::datasource::{DefaultTableSource, provider_as_source};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan, TableType, col, lit,
};
use datafusion::physical_plan::{ExecutionPlan, PhysicalExpr};

use super::exec::ScanExec;
use super::filter::{Check, Evaluator};
use super::index::Indexes;
use super::plan::{Inputs, Scan, reserve_for_arrays};
use super::pushdown::Predicates;
use super::shape::{Origin, schema_of};
use super::{Hint, SourceColumn};
use crate::catalog::{DynamicColumn, Table};
use crate::execute::{Compiled, Execution};

/// What one row of a source stands for. The expressions are of type timestamptz, and name no column.
#[derive(Clone, Debug)]
pub enum Read {
    Present,
    /// NULL leaves an end open.
    TimeRange {
        from: Expr,
        to: Expr,
    },
    Versions,
    Cells,
    Changes {
        since: Expr,
    },
}

impl Read {
    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        match self {
            Self::TimeRange { from, to } => vec![from, to],
            Self::Changes { since } => vec![since],
            _ => Vec::new(),
        }
        .into_iter()
    }
}

/// How an embedder's own `SessionContext` reads a table. Times are microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmbeddedRead {
    Present,
    AsOf(i64),
    TimeRange(Option<i64>, Option<i64>),
    Versions,
}

#[derive(Clone)]
pub struct Source {
    pub(super) table: Arc<Table>,
    pub(super) hints: Vec<Hint>,
    read: Read,
    as_of: Option<Expr>,
    obeys_settings: bool,
    /// For an embedder, who has no running statement to take a view from.
    store: Option<Store>,
    columns: Arc<[SourceColumn]>,
    schema: SchemaRef,
    indexes: Arc<OnceLock<Result<Arc<Indexes>>>>,
}

/// What a source reads in one execution.
#[derive(Clone)]
pub(super) struct Reading {
    pub view: View,
    pub session: Arc<dyn bennu_pg::Session>,
    pub indexes: Arc<Indexes>,
    pub mode: ReadMode,
    pub as_of: Option<Timestamp>,
    pub stamps: TimeRange,
    /// A filter that the connection's settings add.
    pub filter: Option<Expr>,
}

impl Source {
    pub fn new(table: Arc<Table>, read: Read) -> Self {
        let columns: Arc<[_]> = SourceColumn::all(&table, &read).into();
        let schema = schema_of(columns.iter());
        Self {
            table,
            hints: Vec::new(),
            read,
            as_of: None,
            obeys_settings: true,
            store: None,
            columns,
            schema,
            indexes: Arc::default(),
        }
    }

    /// A provider for any `SessionContext`. Each scan takes a snapshot of its own, and hidden columns are left out.
    pub fn embedded(store: Store, table: Arc<Table>, read: EmbeddedRead) -> Self {
        let mut source = match read {
            EmbeddedRead::Present => Self::new(table, Read::Present),
            EmbeddedRead::AsOf(time) => Self::new(table, Read::Present).with_as_of(moment(Some(time))),
            EmbeddedRead::TimeRange(from, to) => {
                Self::new(table, Read::TimeRange { from: moment(from), to: moment(to) })
            }
            EmbeddedRead::Versions => Self::new(table, Read::Versions),
        };
        source.columns = source.columns.iter().filter(|column| !column.hidden).cloned().collect();
        Self { schema: schema_of(source.columns.iter()), store: Some(store), ..source }
    }

    /// The source that a plan's scan reads, if it is a table of Bennu's.
    pub fn of(scan: &TableScan) -> Option<&Self> {
        scan.source.downcast_ref::<DefaultTableSource>()?.table_provider.downcast_ref()
    }

    /// Reads the table as it was at a commit time.
    pub fn with_as_of(self, time: Expr) -> Self {
        Self { as_of: Some(time), ..self }
    }

    /// The expressions that it works out when it is scanned.
    pub fn times(&self) -> impl Iterator<Item = &Expr> {
        let of_read = match &self.read {
            Read::TimeRange { from, to } => vec![from, to],
            Read::Changes { since } => vec![since],
            _ => Vec::new(),
        };
        of_read.into_iter().chain(&self.as_of)
    }

    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.read.times_mut().chain(&mut self.as_of)
    }

    /// Adds a dynamic column, after all the others.
    pub fn with_dynamic(self, column: DynamicColumn) -> Self {
        let is_taken = self.columns.iter().any(|other| *other.name == *column.name);
        let family = if is_taken { format!("{}.", self.table.family_name(column.family)) } else { String::new() };
        let added =
            SourceColumn::computed(&format!("{family}{}", column.name), column.ty.clone(), Origin::Dynamic(column));
        let columns: Arc<[_]> = self.columns.iter().cloned().chain([added]).collect();
        Self { schema: schema_of(columns.iter()), columns, ..self }
    }

    pub fn with_hints(self, hints: Vec<Hint>) -> Self {
        Self { hints, ..self }
    }

    /// Reads the present whatever `bennu.as_of` and `bennu.current_scn` say, as the check of a constraint must.
    pub fn ignoring_settings(self) -> Self {
        Self { obeys_settings: false, ..self }
    }

    /// Whether it reads the present rows, as long as the connection's settings do not say otherwise.
    pub(super) fn reads_present(&self) -> bool {
        matches!(self.read, Read::Present) && self.as_of.is_none()
    }

    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// In the order of the schema's fields.
    pub fn columns(&self) -> &[SourceColumn] {
        &self.columns
    }

    /// A scan of every column, hidden ones included.
    pub fn plan(self, qualifier: impl Into<TableReference>) -> Result<LogicalPlan> {
        Ok(LogicalPlanBuilder::scan(qualifier, provider_as_source(Arc::new(self)), None)?.build()?)
    }

    pub(super) fn indexes(&self, execution: Option<&Execution>) -> Result<&Arc<Indexes>> {
        let indexes = if matches!(self.read, Read::Present) { &self.table.indexes[..] } else { &[] };
        let bind = || Indexes::new(&self.table, indexes, &self.columns, execution).map(Arc::new);
        self.indexes.get_or_init(bind).as_ref().map_err(Clone::clone)
    }

    /// `execution` is `None` only for an embedder.
    pub(super) fn reading(&self, execution: Option<&Execution>) -> Result<Reading> {
        let (view, session): (_, Arc<dyn bennu_pg::Session>) = match (execution, &self.store) {
            (_, Some(store)) => {
                (store.begin(Isolation::ReadCommitted).begin_statement(), Arc::new(DetachedSession::default()))
            }
            (Some(execution), None) => (execution.view.clone(), execution.session.clone()),
            (None, None) => return Err(Error::internal("a table was scanned outside any statement")),
        };
        let time = |expr: &Expr| {
            let value = match execution {
                Some(execution) => Compiled::new(expr.clone(), &DFSchema::empty())?.value(execution)?,
                None => expr.as_literal().cloned().ok_or_else(|| Error::internal("a time is not a literal"))?,
            };
            match value {
                ScalarValue::TimestampMicrosecond(micros, _) => Ok(micros.map(Timestamp)),
                other => Err(Error::internal(format!("{other:?} is not a {}", Type::Timestamptz))),
            }
        };
        let known_time = |expr, what| match time(expr)? {
            Some(time) => Result::<_>::Ok(time),
            None => bail!(InvalidParameterValue, "the time given to {what} must not be NULL"),
        };
        let mode = match &self.read {
            Read::Present => ReadMode::Rows,
            Read::TimeRange { from, to } => ReadMode::TimeRange(TimeRange {
                from: time(from)?.unwrap_or(Timestamp::MIN),
                to: time(to)?.unwrap_or(Timestamp::MAX),
            }),
            Read::Versions => ReadMode::Versions,
            Read::Cells => ReadMode::Cells,
            Read::Changes { since } => ReadMode::Changes { since: known_time(since, "changes()")? },
        };
        let as_of = self.as_of.as_ref().map(|time| known_time(time, "FOR SYSTEM_TIME AS OF")).transpose()?;
        let indexes = self.indexes(execution)?.clone();
        let mut reading = Reading { view, session, indexes, mode, as_of, stamps: TimeRange::ALL, filter: None };
        if let Some(execution) = execution.filter(|_| self.obeys_settings) {
            let settings = execution.session.settings();
            reading.obey(settings.as_of.map(Timestamp), settings.current_scn);
        }
        Ok(reading)
    }
}

impl Reading {
    fn obey(&mut self, as_of: Option<Timestamp>, current_scn: Option<i64>) {
        match self.mode {
            ReadMode::Changes { .. } => self.filter = as_of.map(|time| col("_commit_ts").lt_eq(moment(Some(time.0)))),
            _ => self.as_of = self.as_of.or(as_of),
        }
        let Some(milliseconds) = current_scn else { return };
        let before = TimeRange { to: Timestamp(milliseconds.saturating_mul(1_000)), ..TimeRange::ALL };
        match &mut self.mode {
            ReadMode::Rows => self.mode = ReadMode::TimeRange(before),
            ReadMode::TimeRange(range) => *range = range.intersect(before),
            ReadMode::Versions | ReadMode::Cells => self.stamps = before,
            ReadMode::Changes { .. } => {}
        }
    }
}

fn value_of(constant: &dyn PhysicalExpr) -> Result<ScalarValue> {
    let one_row = RecordBatch::try_from_iter([("", Arc::new(NullArray::new(1)) as _)])?;
    Ok(ScalarValue::try_from_array(&constant.evaluate(&one_row)?.into_array(1)?, 0)?)
}

fn moment(micros: Option<i64>) -> Expr {
    lit(ScalarValue::TimestampMicrosecond(micros, Some("UTC".into())))
}

/// Whether a filter can be evaluated on one row of a table alone.
pub(super) fn is_local(filter: &Expr) -> bool {
    let reaches_out = |node: &Expr| {
        use Expr::{Exists, InSubquery, OuterReferenceColumn, ScalarSubquery, SetComparison};
        Ok(matches!(node, Exists(_) | InSubquery(_) | ScalarSubquery(_) | SetComparison(_) | OuterReferenceColumn(..)))
    };
    !filter.exists(reaches_out).unwrap_or(true)
}

impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} of {}", self.read, self.table.name())
    }
}

#[async_trait]
impl TableProvider for Source {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::common::Result<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Exact, Unsupported};
        Ok(filters.iter().map(|filter| if is_local(filter) { Exact } else { Unsupported }).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        let execution = Execution::of(state);
        let reading = self.reading(execution.as_ref())?;
        let filters: Vec<Expr> = filters.iter().chain(&reading.filter).cloned().collect();
        let compile = |expr, schema: &DFSchema| Ok(Evaluator::Physical(state.create_physical_expr(expr, schema)?));

        let predicates = Predicates::new(&filters, &reading.indexes.columns);
        let constants = predicates.constants().iter().map(|constant| match constant.as_literal() {
            Some(value) => Ok(value.clone()),
            None => value_of(&*state.create_physical_expr(constant.clone(), &DFSchema::empty())?),
        });
        let constants = constants.collect::<Result<Vec<_>>>()?;
        let _memory = reserve_for_arrays(predicates.array_elements(&constants), execution.as_ref())?;
        let conditions = predicates.conditions(&constants, &reading.indexes.columns);
        let checks =
            filters.into_iter().map(|filter| Check::new(filter, &self.columns, compile)).collect::<Result<_>>()?;
        let projection: Arc<[usize]> = projection.map_or_else(|| (0..self.columns.len()).collect(), |it| it[..].into());
        let schema = Arc::new(self.schema.project(&projection)?);

        let inputs = Inputs { conditions, checks, projection, schema, _memory };
        let mut scan = Scan::new(self, reading, inputs, execution).await?;
        scan.limit = limit;
        scan.report_hints();
        Ok(Arc::new(ScanExec::new(scan, state.config().target_partitions())?))
    }
}
