//! Running SQL: the engine's connection, with each call made a whole statement.
//!
//! Invariant: a call that fails, or whose future is dropped, leaves nothing for a later call to commit.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use bennu_sql::pg::{self, Type, bail};
use bennu_sql::{Outcome, Severity};
use futures::TryStreamExt;

use crate::{Error, Result, Rows, ScalarValue};

/// A session with its own settings and transaction. Each task that runs SQL needs its own, and they are cheap.
///
/// Outside a [`Transaction`](crate::Transaction), each call commits, durably, before it returns.
///
/// Parameters `$1`, `$2`, ... take the SQL type that matches their value. Strings and [`ScalarValue::Null`] are read
/// as whatever their place in the statement needs, as quoted literals are: `"2024-02-29"` serves for a date.
/// Notices and warnings go to the `tracing` crate.
pub struct Connection {
    pub(crate) inner: bennu_sql::Connection,
}

impl Connection {
    pub(crate) fn new(inner: bennu_sql::Connection) -> Self {
        Self { inner }
    }

    /// Runs one statement, and gives the number of rows that it wrote or returned.
    pub async fn execute(&mut self, sql: &str, parameters: &[ScalarValue]) -> Result<u64> {
        let run = async {
            let mut call = Call::new(&mut self.inner);
            let rows = discard(call.start(sql, parameters).await?).await?;
            call.finish().await.map(|()| rows)
        };
        run.await.map_err(Error)
    }

    /// Runs statements separated by semicolons, as one transaction unless they begin and end their own.
    pub async fn execute_script(&mut self, sql: &str) -> Result<()> {
        let run = async {
            let call = Call::new(&mut self.inner);
            for statement in call.connection.parse(sql)? {
                discard(call.connection.run(statement).await?).await?;
            }
            call.finish().await
        };
        run.await.map_err(Error)
    }

    /// Runs one statement and collects its rows. If there are none, there is one empty batch, which has the schema.
    pub async fn query(&mut self, sql: &str, parameters: &[ScalarValue]) -> Result<Vec<RecordBatch>> {
        let rows = self.stream(sql, parameters).await?;
        let schema = rows.schema();
        let batches: Vec<_> = rows.try_filter(|batch| std::future::ready(batch.num_rows() > 0)).try_collect().await?;
        Ok(if batches.is_empty() { vec![RecordBatch::new_empty(schema)] } else { batches })
    }

    /// Runs one statement and gives its rows as they are made, for results that need not fit in memory.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
    /// use futures::TryStreamExt;
    ///
    /// let mut rows = connection.stream("SELECT * FROM generate_series(1, $1)", &[50_000.into()]).await?;
    /// let mut count = 0;
    /// while let Some(batch) = rows.try_next().await? {
    ///     count += batch.num_rows();
    /// }
    /// assert_eq!(count, 50_000);
    /// # Ok(()) }
    /// ```
    pub async fn stream(&mut self, sql: &str, parameters: &[ScalarValue]) -> Result<Rows<'_>> {
        let mut call = Call::new(&mut self.inner);
        match call.start(sql, parameters).await.map_err(Error)? {
            Outcome::Rows(rows) => Ok(Rows::new(call, rows)),
            other => {
                discard(other).await.map_err(Error)?;
                call.finish().await.map_err(Error)?;
                Ok(Rows::none())
            }
        }
    }

    /// Ends the session and drops its temporary tables. Merely dropping it rolls back, and leaves those for later.
    pub async fn close(self) {
        self.inner.close().await;
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Connection").finish_non_exhaustive()
    }
}

/// A call under way. Dropped before [`Call::finish`], it fails its transaction, as an error in the statement would.
pub(crate) struct Call<'a> {
    pub connection: &'a mut bennu_sql::Connection,
    pub fails_if_dropped: bool,
}

impl<'a> Call<'a> {
    pub fn new(connection: &'a mut bennu_sql::Connection) -> Self {
        Self { connection, fails_if_dropped: true }
    }

    async fn start(&mut self, sql: &str, parameters: &[ScalarValue]) -> pg::Result<Outcome> {
        let offered = parameters.iter().map(offered_type).collect::<pg::Result<Vec<_>>>()?;
        let mut statement = self.connection.prepare(sql, &offered).await?;
        if statement.awaits_tables() {
            let text = |index: usize| Some(parameters.get(index)?.try_as_str()??.as_bytes());
            statement = self.connection.name_tables(&statement, text).await?;
        }
        let types = statement.parameter_types();
        if types.len() != parameters.len() {
            bail!(UndefinedParameter, "the statement takes {} parameters, but got {}", types.len(), parameters.len());
        }
        let session: Arc<dyn pg::Session> = self.connection.session().clone();
        let values = parameters.iter().zip(types).map(|(value, ty)| match value.try_as_str() {
            _ if value.is_null() => Ok(ty.null()),
            Some(Some(text)) => ty.read_text(pg::utf8(text.as_bytes())?, &session),
            _ => Ok(value.cast_to(&ty.arrow_type())?),
        });
        self.connection.execute(&statement, values.collect::<pg::Result<_>>()?).await
    }

    /// Commits, unless a transaction block is open.
    pub async fn finish(mut self) -> pg::Result<()> {
        self.connection.sync().await?;
        self.fails_if_dropped = false;
        Ok(())
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if self.fails_if_dropped {
            self.connection.fail();
        }
        for notice in self.connection.take_notices() {
            match notice.severity {
                Severity::Warning => tracing::warn!("{}", notice.report),
                _ => tracing::info!("{}", notice.report),
            }
        }
    }
}

fn offered_type(value: &ScalarValue) -> pg::Result<Type> {
    match value.data_type() {
        DataType::Null | DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => Ok(Type::Unknown),
        other => Type::from_arrow(&other)
            .ok_or_else(|| pg::Error::unsupported(format_args!("a parameter of Arrow type {other}"))),
    }
}

/// Runs a statement to its end, and gives the number of rows that it wrote or returned.
async fn discard(outcome: Outcome) -> pg::Result<u64> {
    match outcome {
        Outcome::Empty => Ok(0),
        Outcome::Done(tag) => Ok(tag.rows().unwrap_or(0)),
        Outcome::Rows(mut rows) => {
            let mut count = 0;
            while let Some(batch) = rows.next().await? {
                count += batch.num_rows() as u64;
            }
            Ok(count)
        }
        Outcome::CopyIn(_) | Outcome::CopyOut(_) => Err(pg::Error::unsupported("COPY in the embedded API")
            .with_hint("Pass arrays as parameters, as in UPSERT INTO t SELECT * FROM unnest($1, $2).")),
    }
}
