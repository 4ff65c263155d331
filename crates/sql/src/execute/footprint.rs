//! The memory that a long statement takes: its message, counted as it arrives, and then its text, tokens, tree and plan,
//! counted while it is parsed.
//!
//! Long statements together may take as much as queries may, and queries have that much less, so they spill. It does
//! not hold the other way round: a sort that has filled the memory keeps no statement from being read.

use std::sync::Arc;

use bennu_pg::{Error, Result, error};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use sqlparser::tokenizer::TokenWithSpan;

use super::Runtime;
use crate::{Engine, syntax};

/// A token, and its part of the tree and the plan. An IN list of 100,000 items must pass in 256 MB.
const BYTES_PER_TOKEN: usize = 256;
/// A long literal is held in the text, the tree and the plan.
const BYTES_PER_TEXT_BYTE: usize = 3;
/// A message is held in a buffer that grows by doubling, and then beside what it is decoded to.
const BYTES_PER_MESSAGE_BYTE: usize = 2;
/// Smaller statements are not counted, which spares them two shared counters.
const COUNTED_BYTES_MIN: usize = 1 << 20;

/// The memory is given back when the last clone is dropped.
#[derive(Clone, Default)]
pub struct Footprint(Option<Arc<Reserved>>);

struct Reserved {
    among_statements: MemoryReservation,
    among_queries: MemoryReservation,
}

impl Runtime {
    /// Stops with 53200 as soon as the statement proves too long for the memory that is left.
    pub fn tokenize(&self, text: &str) -> Result<(Vec<TokenWithSpan>, Footprint)> {
        let mut footprint = Footprint::default();
        let tokens = syntax::tokenize_watched(text, |count| {
            footprint.grow_to(text.len() * BYTES_PER_TEXT_BYTE + count * BYTES_PER_TOKEN, self)
        })?;
        Ok((tokens, footprint))
    }

    /// Refuses a text that [`Self::tokenize`] would for its length alone, rather than copy it.
    pub fn copy_text(&self, text: &str) -> Result<Arc<str>> {
        syntax::check_length(text)?;
        Footprint::default().grow_to(text.len() * BYTES_PER_TEXT_BYTE, self).map(|()| text.into())
    }
}

impl Footprint {
    pub(crate) fn is_counted(&self) -> bool {
        self.0.is_some()
    }

    /// Counts the part of a message that has arrived. One that could never fit is refused at its first byte.
    pub fn count_message(&mut self, arrived_bytes: usize, whole_bytes: usize, engine: &Engine) -> Result<()> {
        let runtime = engine.runtime();
        if whole_bytes * BYTES_PER_MESSAGE_BYTE > runtime.statement_bytes_max.max(COUNTED_BYTES_MIN) {
            return Err(too_long());
        }
        self.grow_to(arrived_bytes * BYTES_PER_MESSAGE_BYTE, runtime)
    }

    /// The count for a statement of which only the text is kept. It replaces a larger one, so it is never refused.
    pub(crate) fn of_text(text: &str, runtime: &Runtime) -> Self {
        Self((text.len() >= COUNTED_BYTES_MIN).then(|| {
            let reserved = Reserved::new(runtime);
            reserved.among_statements.resize(text.len());
            reserved.among_queries.resize(text.len());
            reserved
        }))
    }

    fn grow_to(&mut self, bytes: usize, runtime: &Runtime) -> Result<()> {
        if bytes < COUNTED_BYTES_MIN {
            return Ok(());
        }
        let reserved = self.0.get_or_insert_with(|| Reserved::new(runtime));
        reserved.among_statements.try_resize(bytes).map_err(|_| too_long())?;
        reserved.among_queries.resize(bytes);
        Ok(())
    }
}

impl Reserved {
    fn new(runtime: &Runtime) -> Arc<Self> {
        Arc::new(Self {
            among_statements: MemoryConsumer::new("statement").register(&runtime.statement_memory),
            among_queries: runtime.reserve_memory("statement"),
        })
    }
}

fn too_long() -> Error {
    error!(OutOfMemory, "out of memory: the statement or its data is too long for what is left of the memory limit")
        .with_hint("Send many rows by COPY and a long list as one array parameter, or raise --memory.")
}
