//! The memory that a long statement takes for its text, tokens, tree and plan, counted while it is parsed.
//!
//! Long statements together may take as much as queries may, and queries have that much less, so they spill. It does
//! not hold the other way round: a sort that has filled the memory keeps no statement from being read.

use std::sync::Arc;

use bennu_pg::{Result, error};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use sqlparser::tokenizer::TokenWithSpan;

use super::Runtime;
use crate::syntax;

/// A token and its part of the tree. An IN list takes a few times more while it is planned, but one of 100,000 items
/// must pass in 256 MB.
const BYTES_PER_TOKEN: usize = 256;
/// A long literal is held in the text, the tree and the plan.
const BYTES_PER_TEXT_BYTE: usize = 3;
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
}

impl Footprint {
    pub fn is_counted(&self) -> bool {
        self.0.is_some()
    }

    fn grow_to(&mut self, bytes: usize, runtime: &Runtime) -> Result<()> {
        if bytes < COUNTED_BYTES_MIN {
            return Ok(());
        }
        let reserved = self.0.get_or_insert_with(|| {
            Arc::new(Reserved {
                among_statements: MemoryConsumer::new("statement").register(&runtime.statement_memory),
                among_queries: runtime.reserve_memory("statement"),
            })
        });
        reserved.among_statements.try_resize(bytes).map_err(|_| {
            error!(OutOfMemory, "out of memory: the statement is too long for what is left of the memory limit")
                .with_hint("Send many rows by COPY and a long list as one array parameter, or raise --memory.")
        })?;
        reserved.among_queries.resize(bytes);
        Ok(())
    }
}
