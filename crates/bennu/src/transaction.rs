//! A transaction block as a value, so that an early return or a panic cannot leave one open.

use std::ops::{Deref, DerefMut};

use bennu_sql::TransactionStatus;
use bennu_sql::pg::error;

use crate::{Connection, Error, Result};

/// An open transaction, used as the [`Connection`] that it borrows. Dropping it rolls it back.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
/// connection.execute_script("CREATE TABLE t (k INT PRIMARY KEY)").await?;
///
/// let mut transaction = connection.transaction().await?;
/// transaction.execute("INSERT INTO t VALUES (1)", &[]).await?;
/// drop(transaction);
///
/// assert_eq!(connection.execute("SELECT * FROM t", &[]).await?, 0);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a transaction that is not committed rolls back"]
pub struct Transaction<'a> {
    connection: &'a mut Connection,
}

impl Connection {
    /// Begins a transaction. For another isolation level, make `SET TRANSACTION` its first statement.
    ///
    /// Transactions do not nest: inside one, use `SAVEPOINT`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
    /// connection.execute_script("CREATE TABLE t (k INT PRIMARY KEY)").await?;
    ///
    /// let mut transaction = connection.transaction().await?;
    /// transaction.execute_script("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE").await?;
    /// transaction.execute("INSERT INTO t SELECT count(*) FROM t", &[]).await?;
    /// transaction.commit().await?;
    /// assert_eq!(connection.execute("SELECT * FROM t", &[]).await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn transaction(&mut self) -> Result<Transaction<'_>> {
        if self.inner.status() != TransactionStatus::Idle {
            return Err(Error(error!(ActiveSqlTransaction, "there is already a transaction in progress")));
        }
        let mut transaction = Transaction { connection: self };
        transaction.execute_script("BEGIN").await?;
        Ok(transaction)
    }
}

impl Transaction<'_> {
    /// Makes the transaction's writes durable and visible. If one of its statements failed, this is an error too.
    pub async fn commit(mut self) -> Result<()> {
        // SQL's COMMIT would roll back and report success.
        if self.inner.status() == TransactionStatus::Failed {
            return Err(Error(error!(InFailedSqlTransaction, "the transaction is rolled back, as a statement failed")));
        }
        self.execute_script("COMMIT").await
    }

    /// Discards the transaction's writes, as dropping it does.
    pub fn rollback(self) {}
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.connection.inner.roll_back();
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl DerefMut for Transaction<'_> {
    fn deref_mut(&mut self) -> &mut Connection {
        self.connection
    }
}
