//! Prepared statements, and the cache that gives statements sent as text the same savings.
//!
//! Invariant: a bound plan runs only under the catalog version and the settings that it was bound under. Otherwise the
//! statement is bound again, to the same parameter types, and must give the column types that its client was told of.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bennu_pg::{Error, Result, SqlState, Type, bail, error};
use datafusion::common::ScalarValue;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::unsync::Cache;
use sqlparser::tokenizer::TokenWithSpan;

use super::outcome::text_columns;
use super::{Connection, Outcome, Settings};
use crate::bind::{Binder, OutputColumn};
use crate::catalog::{Access, CatalogVersion};
use crate::execute::{Execution, Footprint, Query};
use crate::syntax::cursor::CursorCommand;
use crate::syntax::setting::Setting;
use crate::syntax::shape::{Shape, shape};
use crate::syntax::{self, Plannable, Statement, table_parameters};
use crate::write::{self, BoundWrite};

/// A bound statement takes some hundreds of bytes for each byte of its text, so this keeps a connection's cache to a
/// few megabytes: room for hundreds of short statements, or a few that write a hundred rows.
const CACHED_TEXT_BYTES: u64 = 64 << 10;

/// One statement of a simple query.
pub struct Parsed {
    text: Arc<str>,
    footprint: Footprint,
    form: Form,
}

enum Form {
    Tree(Arc<Statement>),
    /// Not parsed at all, since its shape is likely to be cached.
    Shaped {
        shape: Shape,
        literals: Vec<String>,
        tokens: Vec<TokenWithSpan>,
    },
}

pub struct Prepared {
    pub(super) text: Arc<str>,
    footprint: Footprint,
    /// `None` if the text is empty, or the statement is shelved.
    pub(super) statement: Option<Arc<Statement>>,
    parameter_types: Vec<Type>,
    columns: Option<Arc<[OutputColumn]>>,
    preparer: Preparer,
    /// See [`Connection::shelve_unnamed`].
    is_shelved: bool,
    bound: Mutex<Option<Arc<Bound>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Preparer {
    /// It knows the columns, and would misread others.
    Client,
    /// A parameter names one of its tables, so it serves only for [`Connection::name_tables`].
    AwaitingTables,
    /// To run a simple query, whose columns are described with its rows.
    Connection,
}

pub(super) struct Bound {
    pub plan: Plan,
    pub accesses: Vec<Access>,
    parameter_types: Vec<Type>,
    catalog: CatalogVersion,
    settings: Arc<Settings>,
    /// False if it holds the time, as `'now'::timestamp` does, or if binding it raises a notice.
    repeatable: bool,
}

pub(super) enum Plan {
    Query { query: Box<Query>, columns: Arc<[OutputColumn]>, locks_rows: bool },
    Write(BoundWrite),
}

pub(super) struct Statements {
    pub named: HashMap<String, Arc<Prepared>>,
    pub recent: Cache<Recent, Arc<Prepared>, ByTextLength>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Recent {
    Text(Arc<str>, Vec<Type>),
    Shape(Shape),
}

#[derive(Clone)]
pub(super) struct ByTextLength;

impl Weighter<Recent, Arc<Prepared>> for ByTextLength {
    fn weight(&self, _: &Recent, prepared: &Arc<Prepared>) -> u64 {
        prepared.text.len() as u64 + 1
    }
}

impl Default for Statements {
    fn default() -> Self {
        Self { named: HashMap::new(), recent: Cache::with_weighter(256, CACHED_TEXT_BYTES, ByTextLength) }
    }
}

impl Prepared {
    pub fn parameter_types(&self) -> &[Type] {
        &self.parameter_types
    }

    /// `None` if it gives no rows.
    pub fn columns(&self) -> Option<&Arc<[OutputColumn]>> {
        self.columns.as_ref()
    }

    /// Whether a parameter names a table. Its types and columns are then unknown until [`Connection::name_tables`].
    pub fn awaits_tables(&self) -> bool {
        self.preparer == Preparer::AwaitingTables
    }

    pub(super) fn footprint(&self) -> Footprint {
        self.footprint.clone()
    }

    /// The plan for this execution: the one kept, if it is still good.
    pub(super) fn bound(&self, plannable: &Plannable, execution: &Execution) -> Result<Arc<Bound>> {
        let mut kept = self.bound.lock();
        if let Some(bound) = kept.as_ref().filter(|bound| bound.is_good_for(execution)) {
            return Ok(bound.clone());
        }
        let bound = Arc::new(Bound::new(plannable, &self.parameter_types, execution)?);
        let is_retyped = |before: &Arc<Bound>| !types_of(before.plan.columns()).eq(types_of(bound.plan.columns()));
        if self.preparer == Preparer::Client && kept.as_ref().is_some_and(is_retyped) {
            return Err(retyped());
        }
        *kept = Some(bound.clone());
        Ok(bound)
    }

    fn is_good_for(&self, execution: &Execution) -> bool {
        self.bound.lock().as_ref().is_some_and(|bound| bound.is_good_for(execution))
    }
}

impl Bound {
    fn new(plannable: &Plannable, parameter_types: &[Type], execution: &Execution) -> Result<Self> {
        let session = &execution.session;
        session.did_unrepeatable.store(false, Ordering::Relaxed);
        let mut binder = Binder::new(session.clone(), execution.catalog.clone(), parameter_types);
        let (plan, bindings) = match plannable {
            Plannable::Query(query) => {
                let (bound, bindings) = (binder.query(query)?, binder.finish()?);
                let (query, columns) = (Box::new(Query::new(bound.plan)), bound.columns.into());
                (Plan::Query { query, columns, locks_rows: bindings.locks_rows }, bindings)
            }
            Plannable::Write(statement) => (Plan::Write(write::bind(&mut binder, statement)?), binder.finish()?),
        };
        Ok(Self {
            plan,
            accesses: bindings.accesses,
            parameter_types: bindings.parameter_types,
            catalog: execution.catalog.version(),
            settings: session.settings(),
            repeatable: !session.did_unrepeatable.load(Ordering::Relaxed),
        })
    }

    fn is_good_for(&self, execution: &Execution) -> bool {
        let settings = execution.session.settings();
        self.repeatable
            && self.catalog == execution.catalog.version()
            && (Arc::ptr_eq(&self.settings, &settings) || self.settings.binds_like(&settings))
    }
}

impl Plan {
    pub fn columns(&self) -> Option<&Arc<[OutputColumn]>> {
        match self {
            Self::Query { columns, .. } => Some(columns),
            Self::Write(write) => write.columns(),
        }
    }
}

fn types_of(columns: Option<&Arc<[OutputColumn]>>) -> impl Iterator<Item = &Type> {
    columns.into_iter().flat_map(|columns| columns.iter().map(|column| &column.ty))
}

/// asyncpg and JDBC know this error by its routine, and then prepare the statement again.
fn retyped() -> Error {
    error!(FeatureNotSupported, "cached plan must not change result type").with_routine("RevalidateCachedQuery")
}

impl Connection {
    /// Splits a simple query into its statements. [`run`](Self::run) each and read its rows, then [`sync`](Self::sync).
    pub fn parse(&mut self, sql: &str) -> Result<Vec<Parsed>> {
        let parsed = self.split(sql);
        self.failing_on_error(parsed)
    }

    pub async fn run(&mut self, parsed: Parsed) -> Result<Outcome> {
        let outcome = self.run_parsed(parsed).await;
        self.failing_on_error(outcome)
    }

    /// Prepares one statement, or none. A type that is missing or `Unknown` is inferred.
    pub async fn prepare(&mut self, sql: &str, parameter_types: &[Type]) -> Result<Arc<Prepared>> {
        let prepared = match self.prepare_text(sql, parameter_types).await {
            Err(error) if error.state == SqlState::FeatureNotSupported => {
                self.awaiting_tables(sql, parameter_types).ok_or(error)
            }
            prepared => prepared,
        };
        self.failing_on_error(prepared)
    }

    /// Prepares a statement that [awaits tables](Prepared::awaits_tables), given the text of each parameter by its index.
    pub async fn name_tables<'a>(
        &mut self,
        awaiting: &Prepared,
        value: impl Fn(usize) -> Option<&'a [u8]>,
    ) -> Result<Arc<Prepared>> {
        let prepare = async {
            let ((mut tokens, footprint), mut types) =
                (self.tokenize(&awaiting.text)?, awaiting.parameter_types.clone());
            for index in table_parameters::fill(&mut tokens, value)? {
                types.resize(types.len().max(index + 1), Type::Unknown);
                types[index] = Type::Text;
            }
            self.prepare_tree(awaiting.text.clone(), footprint, only_statement(tokens)?, &types, Preparer::Client).await
        };
        let prepared = Box::pin(prepare).await;
        self.failing_on_error(prepared)
    }

    /// `parameters` have the Arrow forms of [`Prepared::parameter_types`].
    pub async fn execute(&mut self, prepared: &Prepared, parameters: Vec<ScalarValue>) -> Result<Outcome> {
        self.start_statement(&prepared.text);
        let outcome = match prepared.is_shelved {
            false => self.dispatch(prepared, parameters).await,
            true => Box::pin(self.execute_shelved(prepared, parameters)).await,
        };
        self.failing_on_error(outcome)
    }

    /// Drivers leave their last statement behind. Of a long one only the text is kept, to be prepared anew if it is
    /// run again, so that idle connections do not crowd out the others.
    pub(super) fn shelve_unnamed(&mut self) {
        let is_long = |unnamed: &&mut Arc<Prepared>| unnamed.footprint.is_counted() && !unnamed.is_shelved;
        let Some(unnamed) = self.statements.named.get_mut("").filter(is_long) else { return };
        *unnamed = Arc::new(Prepared {
            text: unnamed.text.clone(),
            footprint: Footprint::of_text(&unnamed.text, self.session.engine().runtime()),
            statement: None,
            parameter_types: unnamed.parameter_types.clone(),
            columns: unnamed.columns.clone(),
            preparer: unnamed.preparer,
            is_shelved: true,
            bound: Mutex::new(None),
        });
    }

    async fn execute_shelved(&mut self, shelved: &Prepared, parameters: Vec<ScalarValue>) -> Result<Outcome> {
        let (tokens, footprint) = self.tokenize(&shelved.text)?;
        let (text, types) = (shelved.text.clone(), &shelved.parameter_types);
        let prepared = self.prepare_tree(text, footprint, only_statement(tokens)?, types, shelved.preparer).await?;
        if !types_of(prepared.columns()).eq(types_of(shelved.columns())) {
            return Err(retyped());
        }
        self.dispatch(&prepared, parameters).await
    }

    /// Names a statement, as SQL's PREPARE does. Only the empty name can be given twice.
    pub fn remember(&mut self, name: &str, prepared: Arc<Prepared>) -> Result<()> {
        if !name.is_empty() && self.statements.named.contains_key(name) {
            bail!(DuplicatePreparedStatement, "prepared statement \"{name}\" already exists");
        }
        self.statements.named.insert(name.to_owned(), prepared);
        Ok(())
    }

    pub fn recall(&self, name: &str) -> Result<Arc<Prepared>> {
        let named = self.statements.named.get(name).cloned();
        named.ok_or_else(|| error!(InvalidSqlStatementName, "prepared statement \"{name}\" does not exist"))
    }

    pub fn forget(&mut self, name: &str) {
        self.statements.named.remove(name);
    }

    fn failing_on_error<T>(&mut self, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.fail())
    }

    fn tokenize(&self, text: &str) -> Result<(Vec<TokenWithSpan>, Footprint)> {
        self.session.engine().runtime().tokenize(text)
    }

    fn split(&mut self, sql: &str) -> Result<Vec<Parsed>> {
        let ((tokens, footprint), text) = (self.tokenize(sql)?, Arc::<str>::from(sql));
        if let Some((shape, literals)) = shape(&tokens) {
            return Ok(vec![Parsed { text, footprint, form: Form::Shaped { shape, literals, tokens } }]);
        }
        let statements = syntax::parse(tokens)?;
        self.in_batch = statements.len() > 1;
        let parsed =
            |tree| Parsed { text: text.clone(), footprint: footprint.clone(), form: Form::Tree(Arc::new(tree)) };
        Ok(statements.into_iter().map(parsed).collect())
    }

    async fn run_parsed(&mut self, Parsed { text, footprint, form }: Parsed) -> Result<Outcome> {
        self.start_statement(&text);
        let statement = match form {
            Form::Tree(statement) => Some(statement),
            Form::Shaped { shape, literals, tokens } => match self.prepare_shape(&text, shape, &literals).await {
                Ok((prepared, parameters)) => return self.dispatch(&prepared, parameters).await,
                // Either the statement needs its literals in place, or it is wrong, and its own text says best how.
                Err(_) => only_statement(tokens)?,
            },
        };
        let prepared = Box::pin(self.prepare_tree(text, footprint, statement, &[], Preparer::Connection)).await?;
        if !prepared.parameter_types.is_empty() {
            bail!(UndefinedParameter, "there is no parameter $1");
        }
        self.dispatch(&prepared, Vec::new()).await
    }

    async fn prepare_shape(
        &mut self,
        text: &Arc<str>,
        shape: Shape,
        literals: &[String],
    ) -> Result<(Arc<Prepared>, Vec<ScalarValue>)> {
        let prepared = self.recently_prepared(Recent::Shape(shape), text).await?;
        let session = self.session.as_pg();
        let values = prepared.parameter_types.iter().zip(literals).map(|(ty, text)| {
            // A write to a DATE key refuses a time of day, so it must see the literal before that is cut off.
            if *ty == Type::Date && text.len() > "YYYY-MM-DD".len() {
                bail!(InvalidDatetimeFormat, "not plainly a date");
            }
            ty.read_text(text, &session)
        });
        let values = values.collect::<Result<_>>()?;
        Ok((prepared, values))
    }

    async fn prepare_text(&mut self, sql: &str, parameter_types: &[Type]) -> Result<Arc<Prepared>> {
        let text = self.session.engine().runtime().copy_text(sql)?;
        self.start_statement(&text);
        self.recently_prepared(Recent::Text(text.clone(), parameter_types.to_vec()), &text).await
    }

    /// A cached statement is used only as it was bound: to the client it is new, so its types must be inferred anew.
    async fn recently_prepared(&mut self, key: Recent, text: &Arc<str>) -> Result<Arc<Prepared>> {
        if let Some(prepared) = self.statements.recent.get(&key).cloned() {
            self.refuse_if_failed(prepared.statement.as_deref())?;
            if prepared.is_good_for(&self.begin_execution(Arc::default()).await?) {
                return Ok(prepared);
            }
        }
        let ((tokens, footprint), types, preparer) = match &key {
            Recent::Text(text, types) => (self.tokenize(text)?, types, Preparer::Client),
            Recent::Shape(shape) => {
                let tokens = shape.tokens.iter().cloned().map(TokenWithSpan::wrap).collect();
                ((tokens, Footprint::default()), &shape.parameter_types, Preparer::Connection)
            }
        };
        let statement = only_statement(tokens)?;
        let prepared = Box::pin(self.prepare_tree(text.clone(), footprint, statement, types, preparer)).await?;
        if prepared.bound.lock().is_some() && !prepared.footprint.is_counted() {
            self.statements.recent.insert(key, prepared.clone());
        }
        Ok(prepared)
    }

    pub(super) async fn prepare_tree(
        &mut self,
        text: Arc<str>,
        footprint: Footprint,
        statement: Option<Arc<Statement>>,
        parameter_types: &[Type],
        preparer: Preparer,
    ) -> Result<Arc<Prepared>> {
        self.refuse_if_failed(statement.as_deref())?;
        let bound = match statement.as_deref().and_then(Statement::plannable) {
            Some(plannable) => {
                Some(Bound::new(plannable, parameter_types, &self.begin_execution(Arc::default()).await?)?)
            }
            None => None,
        };
        let columns = match statement.as_deref() {
            Some(Statement::Plannable(_)) => bound.as_ref().and_then(|bound| bound.plan.columns().cloned()),
            Some(Statement::Explain(_)) => Some(text_columns(&["QUERY PLAN"])),
            Some(Statement::Execute(execute)) => self.recall(&execute.name)?.columns.clone(),
            Some(Statement::Cursor(CursorCommand::Fetch { name, .. })) => self.cursor_columns(name),
            Some(Statement::Setting(Setting::Show(name))) => Some(text_columns(&[Settings::label(name)])),
            Some(Statement::Setting(Setting::ShowAll)) => Some(text_columns(&["name", "setting", "description"])),
            _ => None,
        };
        let parameter_types = bound.as_ref().map_or(parameter_types, |bound| &bound.parameter_types).to_vec();
        Ok(Arc::new(Prepared {
            text,
            footprint,
            statement,
            parameter_types,
            columns,
            preparer,
            is_shelved: false,
            bound: Mutex::new(bound.map(Arc::new)),
        }))
    }

    /// `None` unless a parameter names a table.
    fn awaiting_tables(&self, sql: &str, parameter_types: &[Type]) -> Option<Arc<Prepared>> {
        let (tokens, footprint) =
            self.tokenize(sql).ok().filter(|(tokens, _)| !table_parameters::find(tokens).is_empty())?;
        Some(Arc::new(Prepared {
            text: sql.into(),
            footprint,
            statement: only_statement(tokens).ok()?,
            parameter_types: parameter_types.to_vec(),
            columns: None,
            preparer: Preparer::AwaitingTables,
            is_shelved: false,
            bound: Mutex::new(None),
        }))
    }
}

fn only_statement(tokens: Vec<TokenWithSpan>) -> Result<Option<Arc<Statement>>> {
    let mut statements = syntax::parse(tokens)?;
    if statements.len() > 1 {
        bail!(SyntaxError, "cannot insert multiple commands into a prepared statement");
    }
    Ok(statements.pop().map(Arc::new))
}
