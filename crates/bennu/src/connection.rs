//! Running SQL. Each method is one [`Call`], and so takes effect whole or not at all.

use std::fmt;

use arrow::array::RecordBatch;
use bennu_sql::Outcome;
use futures::TryStreamExt;

use crate::call::{Call, discard};
use crate::{Error, Result, Rows, ScalarValue};

/// A session with its own settings and transaction. Each task that runs SQL needs its own, and they are cheap.
///
/// Outside a [`Transaction`](crate::Transaction), each call commits, durably, before it returns.
///
/// Parameters `$1`, `$2`, ... take the SQL type that matches their value. Strings and [`ScalarValue::Null`] are read
/// as whatever their place in the statement needs, as quoted literals are: `"2024-02-29"` serves for a date.
/// A list is an array. A time that is not a whole number of microseconds is refused.
///
/// A connection keeps its recent statements prepared. Dropping a call's future cancels its statement, and fails its
/// transaction. Notices and warnings go to the `tracing` crate.
pub struct Connection {
    pub(crate) inner: bennu_sql::Connection,
}

impl Connection {
    pub(crate) fn new(inner: bennu_sql::Connection) -> Self {
        Self { inner }
    }

    /// Runs one statement, and gives the number of rows that it wrote or returned.
    ///
    /// To write many rows at once, pass each column as a list, and `unnest` them.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
    /// use std::sync::Arc;
    /// use bennu::arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
    /// use bennu::datafusion::common::utils::SingleRowListArrayBuilder;
    ///
    /// connection.execute_script("CREATE TABLE t (k INT PRIMARY KEY, v TEXT)").await?;
    /// assert_eq!(connection.execute("UPSERT INTO t VALUES ($1, $2)", &[1.into(), "one".into()]).await?, 1);
    ///
    /// let keys: ArrayRef = Arc::new(Int32Array::from(vec![2, 3]));
    /// let batch = RecordBatch::try_from_iter([("k", keys), ("v", Arc::new(StringArray::from(vec!["two", "three"])))])?;
    /// let as_list = |column: &ArrayRef| SingleRowListArrayBuilder::new(column.clone()).build_list_scalar();
    /// let columns: Vec<_> = batch.columns().iter().map(as_list).collect();
    /// assert_eq!(connection.execute("UPSERT INTO t SELECT * FROM unnest($1, $2)", &columns).await?, 2);
    /// # Ok(()) }
    /// ```
    pub async fn execute(&mut self, sql: &str, parameters: &[ScalarValue]) -> Result<u64> {
        let run = async {
            let mut call = Call::new(&mut self.inner);
            let rows = discard(call.start(sql, parameters).await?).await?;
            call.finish().await.map(|()| rows)
        };
        run.await.map_err(Error)
    }

    /// Runs statements separated by semicolons, as one transaction unless they begin and end their own.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
    /// let script = "CREATE TABLE t (k INT); INSERT INTO t VALUES (1 / 0)";
    /// assert_eq!(connection.execute_script(script).await.unwrap_err().sqlstate(), "22012");
    /// // The table went with the error.
    /// assert_eq!(connection.query("TABLE t", &[]).await.unwrap_err().sqlstate(), "42P01");
    /// # Ok(()) }
    /// ```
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
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
    /// use bennu::arrow::array::AsArray;
    ///
    /// let batches = connection.query("SELECT upper($1) AS loud", &["hello".into()]).await?;
    /// assert_eq!(batches[0]["loud"].as_string_view().value(0), "HELLO");
    /// # Ok(()) }
    /// ```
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
