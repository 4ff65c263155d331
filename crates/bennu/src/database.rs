//! The open folder, from which connections are made.

use std::fmt;
use std::path::Path;

use bennu_sql::{Engine, EngineOptions, Login};

use crate::{Connection, Error, Result};

/// How a [`Database`] uses its machine. Start from [`Options::default`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The bound on caches, write buffers and running queries together. `None` is a quarter of the machine's memory.
    pub memory_bytes: Option<usize>,
    /// The most that one transaction may write, as stored on disk. Past it a write fails with 54000. `None` is 64 GiB.
    pub transaction_bytes: Option<usize>,
}

/// An open database folder, which only one process may have at a time. Clones are cheap and share it.
#[derive(Clone)]
pub struct Database {
    engine: Engine,
}

impl Database {
    /// Opens a folder, creating it if need be. After a crash, this also recovers every acknowledged commit.
    pub async fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder, Options::default()).await
    }

    /// As [`Database::open`], with options.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// let mut options = bennu::Options::default();
    /// options.memory_bytes = Some(256 << 20);
    /// let database = bennu::Database::open_with(&folder, options).await?;
    /// # Ok(database.close().await?) }
    /// ```
    pub async fn open_with(folder: impl AsRef<Path>, options: Options) -> Result<Self> {
        let options = EngineOptions::within(options.memory_bytes, options.transaction_bytes);
        Ok(Self { engine: Engine::open(folder.as_ref(), options).await.map_err(Error)? })
    }

    /// Connects, as the superuser, to the database `bennu`.
    pub async fn connect(&self) -> Result<Connection> {
        self.engine.connect(Login::default()).await.map(Connection::new).map_err(Error)
    }

    /// Connects to another database in the folder, one made by `CREATE DATABASE`.
    pub async fn connect_to(&self, database: &str) -> Result<Connection> {
        let login = Login { database: database.to_owned(), ..Login::default() };
        self.engine.connect(login).await.map(Connection::new).map_err(Error)
    }

    /// Releases the folder now, for all clones and connections. Transactions still open can no longer commit.
    ///
    /// Commits are durable without this. The folder is also released when its last user is dropped.
    pub async fn close(self) -> Result<()> {
        self.engine.close().await.map_err(Error)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Database").finish_non_exhaustive()
    }
}
