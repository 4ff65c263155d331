//! The public error: what a PostgreSQL client would be told, and nothing of the layers within.

use std::fmt;

use bennu_sql::pg;
use datafusion::error::DataFusionError;

/// The result of a call to Bennu.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Decide what to do by [`Error::sqlstate`], since messages may change.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let mut connection = bennu::Database::open(&folder).await?.connect().await?;
/// let script = "CREATE TABLE t (k INT PRIMARY KEY); INSERT INTO t VALUES (1), (1)";
/// let error = connection.execute_script(script).await.unwrap_err();
/// assert_eq!((error.sqlstate(), error.constraint()), ("23505", Some("t_pkey")));
///
/// let error = connection.execute_script(&script.replace("(1)", "(NULL)")).await.unwrap_err();
/// assert_eq!((error.sqlstate(), error.table(), error.column()), ("23502", Some("t"), Some("k")));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Error(pub(crate) pg::Error);

impl Error {
    /// PostgreSQL's five-character code, such as `23505` for a duplicate key or `40001` for "try again".
    pub fn sqlstate(&self) -> &str {
        self.0.state.code()
    }

    /// What went wrong, in one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The particulars, such as the key that was there already.
    pub fn detail(&self) -> Option<&str> {
        self.0.detail.as_deref()
    }

    /// What to try instead.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The place in the statement's text, in characters from 1.
    pub fn position(&self) -> Option<usize> {
        self.0.position
    }

    /// The name of the table that refused a write.
    pub fn table(&self) -> Option<&str> {
        self.0.table.as_deref()
    }

    /// The name of the column that refused a value, as a NOT NULL one does.
    pub fn column(&self) -> Option<&str> {
        self.0.column.as_deref()
    }

    /// The name of the constraint that a write would have broken.
    pub fn constraint(&self) -> Option<&str> {
        self.0.constraint.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({})", self.message(), self.sqlstate())?;
        [self.detail(), self.hint()].into_iter().flatten().try_for_each(|more| write!(formatter, "\n{more}"))
    }
}

impl std::error::Error for Error {}

/// Lets `?` pass it on inside a DataFusion plan. Converting it back loses nothing.
impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        error.0.into()
    }
}

/// Finds Bennu's own error, with its SQLSTATE, if that is what stopped a DataFusion plan.
impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self(error.into())
    }
}
