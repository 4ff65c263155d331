//! The limits within which a database runs. None changes a result.

use bennu_sql::EngineOptions;
use bennu_sql::pg::error;

use crate::{Error, Result};

/// The stack that each thread of the Tokio runtime needs for the deepest statement that Bennu accepts.
///
/// Plans are walked recursively. Ordinary statements fit in Tokio's default of 2 MiB, but in a debug build a sum of 240
/// terms or a join of 100 tables does not, and an overflow ends the process. So set this if your program runs SQL that
/// others write, and run that SQL in a spawned task. Only the pages that are touched cost memory.
///
/// ```
/// let runtime =
///     tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(bennu::THREAD_STACK_BYTES).build()?;
/// # std::io::Result::Ok(())
/// ```
pub const THREAD_STACK_BYTES: usize = 32 << 20;

/// How a [`Database`](crate::Database) uses its machine, for [`open_with`](crate::Database::open_with).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    memory_bytes: Option<usize>,
    transaction_bytes: Option<usize>,
}

impl Options {
    /// The least that [`Options::with_memory_bytes`] may be given. In less, a query has no room for a batch of wide rows.
    pub const MEMORY_BYTES_MIN: usize = 16 << 20;

    /// Bounds caches, write buffers and running queries together. The default is a quarter of the machine's memory.
    pub fn with_memory_bytes(self, bytes: usize) -> Self {
        Self { memory_bytes: Some(bytes), ..self }
    }

    /// Bounds what one transaction may write, as stored on disk. Past it a write fails with 54000. The default is 64 GiB.
    pub fn with_transaction_bytes(self, bytes: u64) -> Self {
        Self { transaction_bytes: Some(bytes.try_into().unwrap_or(usize::MAX)), ..self }
    }

    pub(crate) fn for_engine(&self) -> Result<EngineOptions> {
        let least = Self::MEMORY_BYTES_MIN;
        if self.memory_bytes.is_some_and(|bytes| bytes < least) {
            return Err(Error(error!(InvalidParameterValue, "Bennu needs at least {least} bytes of memory")));
        }
        Ok(EngineOptions::within(self.memory_bytes, self.transaction_bytes))
    }
}
