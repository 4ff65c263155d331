//! Bennu's tables in the caller's own DataFusion context, to be joined with anything else there.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bennu_sql::EmbeddedRead;
use bennu_sql::pg::text::quote_identifier;
use datafusion::catalog::{MemorySchemaProvider, TableProvider};
use datafusion::common::TableReference;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;

use crate::{Connection, Error, Result};

/// Which rows and versions of a table to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TableRead {
    /// The rows that are committed when each scan begins.
    Present,
    /// The table as it was at a commit time: SQL's `FOR SYSTEM_TIME AS OF`.
    AsOf(SystemTime),
    /// Each cell's newest version within a range of cell time: SQL's `time_range()`.
    TimeRange {
        /// The first time in the range. `None` leaves it open.
        from: Option<SystemTime>,
        /// The first time after the range. `None` leaves it open.
        to: Option<SystemTime>,
    },
    /// A row for each key and cell time: SQL's `versions()`.
    Versions,
}

impl Connection {
    /// One table, named as in SQL, as a read-only DataFusion table. Filters, columns, order and limits are pushed down.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
    /// use bennu::datafusion::prelude::SessionContext;
    ///
    /// connection.execute_script("CREATE TABLE t (k INT PRIMARY KEY, v INT) VERSIONS = 5").await?;
    /// for value in [10, 20] {
    ///     connection.execute("UPSERT INTO t VALUES (1, $1)", &[value.into()]).await?;
    /// }
    /// let versions = connection.table("t", bennu::TableRead::Versions).await?;
    /// assert_eq!(SessionContext::new().read_table(versions)?.count().await?, 2);
    /// # Ok(()) }
    /// ```
    pub async fn table(&mut self, name: &str, read: TableRead) -> Result<Arc<dyn TableProvider>> {
        // Each bound is moved to the microsecond that selects the same stored times.
        let floor = |time| saturated(nanoseconds(time).div_euclid(1000));
        let ceiling = |time| saturated((nanoseconds(time) + 999).div_euclid(1000));
        let read = match read {
            TableRead::Present => EmbeddedRead::Present,
            TableRead::AsOf(time) => EmbeddedRead::AsOf(floor(time)),
            TableRead::TimeRange { from, to } => EmbeddedRead::TimeRange(from.map(ceiling), to.map(ceiling)),
            TableRead::Versions => EmbeddedRead::Versions,
        };
        self.inner.provider(name, read).await.map_err(Error)
    }

    /// Registers every table that exists now, under its own schema and name in the context's default catalog.
    ///
    /// Queries there are DataFusion's SQL, not Bennu's. After DDL, register the tables in a new context.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
    /// use bennu::datafusion::prelude::SessionContext;
    ///
    /// connection.execute_script("CREATE TABLE t AS SELECT generate_series(1, 10) AS k").await?;
    /// let context = SessionContext::new();
    /// connection.register_tables(&context).await?;
    /// assert_eq!(context.sql("SELECT * FROM t WHERE k > 7").await?.count().await?, 3);
    /// # Ok(()) }
    /// ```
    pub async fn register_tables(&mut self, context: &SessionContext) -> Result<()> {
        let catalog_name = context.copied_config().options().catalog.default_catalog.clone();
        let catalog = context
            .catalog(&catalog_name)
            .ok_or_else(|| DataFusionError::Plan(format!("the context has no catalog \"{catalog_name}\"")))?;

        for (schema, table) in self.inner.table_names().await.map_err(Error)? {
            if catalog.schema(&schema).is_none() {
                catalog.register_schema(&schema, Arc::new(MemorySchemaProvider::new()))?;
            }
            let name = [&schema, &table].map(|part| quote_identifier(part)).join(".");
            context
                .register_table(TableReference::partial(schema, table), self.table(&name, TableRead::Present).await?)?;
        }
        Ok(())
    }
}

/// Since 1970.
fn nanoseconds(time: SystemTime) -> i128 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    }
}

/// A time that 64 bits cannot hold becomes an infinity.
fn saturated(microseconds: i128) -> i64 {
    microseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
