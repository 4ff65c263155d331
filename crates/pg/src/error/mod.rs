//! The one error type of every layer that speaks SQL: the fields of PostgreSQL's ErrorResponse.
//!
//! An error raised inside a plan travels through DataFusion as an external error and comes out unchanged.

mod state;

use std::fmt;
use std::ops::{Deref, DerefMut};

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

pub use state::SqlState;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An [`Error`] from the name of a [`SqlState`] and a format string.
#[macro_export]
macro_rules! error {
    ($state:ident, $($message:tt)+) => {
        $crate::Error::new($crate::SqlState::$state, format!($($message)+))
    };
}

/// Returns early with an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+).into())
    };
}

/// Boxed, so that a `Result` stays small in loops over rows. It dereferences to its [`ErrorFields`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<ErrorFields>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorFields {
    pub state: SqlState,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// The place in the statement's text, in characters from 1.
    pub position: Option<usize>,
    /// What was being done, such as the line of a COPY.
    pub context: Option<String>,
    pub schema: Option<String>,
    pub table: Option<String>,
    pub column: Option<String>,
    pub constraint: Option<String>,
    /// The name of the function in PostgreSQL that raises this error, where drivers act on that.
    pub routine: Option<String>,
}

macro_rules! setters {
    ($($method:ident $field:ident,)*) => {$(
        pub fn $method(mut self, $field: impl Into<String>) -> Self {
            self.0.$field = Some($field.into());
            self
        }
    )*};
}

impl Error {
    #[cold]
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self(Box::new(ErrorFields {
            state,
            message: message.into(),
            detail: None,
            hint: None,
            position: None,
            context: None,
            schema: None,
            table: None,
            column: None,
            constraint: None,
            routine: None,
        }))
    }

    /// "`feature` is not supported".
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        error!(FeatureNotSupported, "{feature} is not supported")
    }

    /// A state that only a bug in Bennu can produce.
    pub fn internal(message: impl fmt::Display) -> Self {
        error!(InternalError, "{message}")
    }

    /// Text that is not a value of the named type.
    pub(crate) fn invalid_text(type_name: impl fmt::Display, text: &str) -> Self {
        error!(InvalidTextRepresentation, "invalid input syntax for type {type_name}: \"{text}\"")
    }

    /// A result that the named numeric type cannot hold.
    pub(crate) fn out_of_range(type_name: impl fmt::Display) -> Self {
        error!(NumericValueOutOfRange, "{type_name} out of range")
    }

    pub(crate) fn multidimensional() -> Self {
        Self::unsupported("an array of more than one dimension")
    }

    pub(crate) fn division_by_zero() -> Self {
        error!(DivisionByZero, "division by zero")
    }

    setters! {
        with_detail detail,
        with_hint hint,
        with_context context,
        with_schema schema,
        with_table table,
        with_column column,
        with_constraint constraint,
        with_routine routine,
    }

    /// Sets the position unless one is known already: the innermost is the most exact.
    pub fn with_position(mut self, position: usize) -> Self {
        self.0.position.get_or_insert(position);
        self
    }

    /// Finds our own error in a chain of sources, or else classifies the innermost cause.
    fn recover(outermost: &(dyn std::error::Error + 'static)) -> Self {
        let mut cause = outermost;
        let mut state = SqlState::InternalError;
        loop {
            if let Some(ours) = cause.downcast_ref::<Self>() {
                return ours.clone();
            }
            match (cause.downcast_ref(), cause.downcast_ref()) {
                (Some(DataFusionError::ResourcesExhausted(what)), _) => {
                    return Self::new(SqlState::OutOfMemory, "out of memory".to_owned())
                        .with_detail(what.clone())
                        .with_hint("All running queries and open cursors share the memory that --memory sets.");
                }
                (Some(DataFusionError::NotImplemented(_)), _) => state = SqlState::FeatureNotSupported,
                (Some(DataFusionError::IoError(_)), _) => state = SqlState::IoError,
                (_, Some(ArrowError::DivideByZero)) => return Self::division_by_zero(),
                (_, Some(ArrowError::ArithmeticOverflow(_))) => state = SqlState::NumericValueOutOfRange,
                (_, Some(ArrowError::OffsetOverflowError(_))) => state = SqlState::ProgramLimitExceeded,
                _ => {}
            }
            match cause.source() {
                Some(source) => cause = source,
                None => return Self::new(state, cause.to_string()),
            }
        }
    }
}

impl Deref for Error {
    type Target = ErrorFields;

    fn deref(&self) -> &ErrorFields {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut ErrorFields {
        &mut self.0
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::recover(&error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::recover(&error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::StorageFull => error!(DiskFull, "{error}"),
            _ => error!(IoError, "{error}"),
        }
    }
}
