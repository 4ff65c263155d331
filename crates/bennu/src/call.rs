//! One call of the public API, as a whole statement of the engine's connection.
//!
//! Invariant: a call that fails, or whose future is dropped, leaves nothing for a later call to commit.

use bennu_sql::{Outcome, Severity, pg};

use crate::{ScalarValue, parameters};

/// A call under way. Dropped before [`Call::finish`], it fails its transaction, as an error in the statement would.
pub(crate) struct Call<'a> {
    pub(crate) connection: &'a mut bennu_sql::Connection,
    pub(crate) fails_if_dropped: bool,
}

impl<'a> Call<'a> {
    pub(crate) fn new(connection: &'a mut bennu_sql::Connection) -> Self {
        Self { connection, fails_if_dropped: true }
    }

    pub(crate) async fn start(&mut self, sql: &str, parameters: &[ScalarValue]) -> pg::Result<Outcome> {
        let (statement, values) = parameters::bind(self.connection, sql, parameters).await?;
        self.connection.execute(&statement, values).await
    }

    /// Commits, unless a transaction block is open.
    pub(crate) async fn finish(mut self) -> pg::Result<()> {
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

/// Runs a statement to its end, and gives the number of rows that it wrote or returned.
pub(crate) async fn discard(outcome: Outcome) -> pg::Result<u64> {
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
