//! The open folder, from which connections are made.

use std::fmt;
use std::path::Path;

use bennu_sql::{Engine, Login, Outcome, pg};
use tokio::io::{AsyncWrite, AsyncWriteExt};

use crate::{Connection, Error, Options, Result};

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
    /// let options = bennu::Options::default().with_memory_bytes(256 << 20);
    /// let database = bennu::Database::open_with(&folder, options).await?;
    /// # Ok(database.close().await?) }
    /// ```
    pub async fn open_with(folder: impl AsRef<Path>, options: Options) -> Result<Self> {
        let options = options.for_engine()?;
        Ok(Self { engine: Engine::open(folder.as_ref(), options).await.map_err(Error)? })
    }

    /// Connects, as the superuser, to the database `bennu`. `SET ROLE` and `SET bennu.tenant_id` narrow what it may do.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let database = bennu::Database::open(&folder).await?;
    /// let mut connection = database.connect().await?;
    /// connection.execute_script("CREATE ROLE guest; CREATE TABLE secrets (k INT); SET ROLE guest").await?;
    /// assert_eq!(connection.query("TABLE secrets", &[]).await.unwrap_err().sqlstate(), "42501");
    /// # Ok(()) }
    /// ```
    pub async fn connect(&self) -> Result<Connection> {
        self.engine.connect(Login::default()).await.map(Connection::new).map_err(Error)
    }

    /// Connects to another database in the folder, one made by `CREATE DATABASE`.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let database = bennu::Database::open(&folder).await?;
    /// database.connect().await?.execute_script("CREATE DATABASE shop").await?;
    /// let mut shop = database.connect_to("shop").await?;
    /// assert_eq!(shop.execute("SELECT WHERE current_database() = 'shop'", &[]).await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn connect_to(&self, database: &str) -> Result<Connection> {
        let login = Login { database: database.to_owned(), ..Login::default() };
        self.engine.connect(login).await.map(Connection::new).map_err(Error)
    }

    /// Writes a copy of the whole folder as of one moment, while writes go on. `bennu restore` makes a folder of it.
    ///
    /// No other process can open the folder to do this. The copy holds all data, and the verifiers of passwords.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let folder = tempfile::tempdir()?;
    /// # let database = bennu::Database::open(folder.path().join("data")).await?;
    /// # let path = folder.path().join("backup");
    /// let mut file = tokio::fs::File::create(&path).await?;
    /// database.back_up(&mut file).await?;
    /// file.sync_all().await?;
    /// # Ok(()) }
    /// ```
    pub async fn back_up(&self, mut output: impl AsyncWrite + Unpin) -> Result<()> {
        let run = async {
            let mut connection = self.engine.connect(Login::default()).await?;
            let statement = connection.prepare("BACKUP TO STDOUT", &[]).await?;
            let Outcome::CopyOut(mut backup) = connection.execute(&statement, Vec::new()).await? else {
                return Err(pg::Error::internal("BACKUP gave no bytes"));
            };
            while let Some(chunk) = backup.next().await? {
                output.write_all(chunk.bytes()).await?;
            }
            Ok(output.flush().await?)
        };
        run.await.map_err(Error)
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
