//! Bennu's tables in the caller's own DataFusion context, to be joined with anything else there.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use bennu_sql::EmbeddedRead;
use datafusion::catalog::{MemorySchemaProvider, TableProvider};
use datafusion::common::TableReference;
use datafusion::error::DataFusionError;
use datafusion::prelude::SessionContext;

use crate::{Connection, Error, Result};

/// Which rows and versions of a table to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Read {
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
    /// let versions = connection.table("t", bennu::Read::Versions).await?;
    /// assert_eq!(SessionContext::new().read_table(versions)?.count().await?, 2);
    /// # Ok(()) }
    /// ```
    pub async fn table(&mut self, name: &str, read: Read) -> Result<Arc<dyn TableProvider>> {
        let read = match read {
            Read::Present => EmbeddedRead::Present,
            Read::AsOf(time) => EmbeddedRead::AsOf(micros(time)),
            Read::TimeRange { from, to } => EmbeddedRead::TimeRange(from.map(micros), to.map(micros)),
            Read::Versions => EmbeddedRead::Versions,
        };
        self.inner.provider(name, read).await.map_err(Error)
    }

    /// Registers every table that exists now, under its own schema and name in the context's default catalog.
    ///
    /// Queries there are DataFusion's SQL, not Bennu's. After DDL, register the tables in a new context.
    pub async fn register_tables(&mut self, context: &SessionContext) -> Result<()> {
        let catalog_name = context.copied_config().options().catalog.default_catalog.clone();
        let catalog = context
            .catalog(&catalog_name)
            .ok_or_else(|| DataFusionError::Plan(format!("the context has no catalog \"{catalog_name}\"")))?;

        for (schema, table) in self.inner.table_names().await.map_err(Error)? {
            if catalog.schema(&schema).is_none() {
                catalog.register_schema(&schema, Arc::new(MemorySchemaProvider::new()))?;
            }
            let name = [&schema, &table].map(|part| format!("\"{}\"", part.replace('"', "\"\""))).join(".");
            context.register_table(TableReference::partial(schema, table), self.table(&name, Read::Present).await?)?;
        }
        Ok(())
    }
}

/// Microseconds since 1970. A time that they cannot hold becomes an infinity.
fn micros(time: SystemTime) -> i64 {
    match time.duration_since(UNIX_EPOCH) {
        Ok(after) => i64::try_from(after.as_micros()).unwrap_or(i64::MAX),
        Err(before) => i64::try_from(before.duration().as_micros()).map_or(i64::MIN, |micros| -micros),
    }
}
