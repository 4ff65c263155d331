//! What a connection is doing, for `pg_stat_activity` and the log.

use std::sync::Arc;

const SHOWN_BYTES_MAX: usize = 1_024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStatus {
    /// Outside any block, though perhaps in an implicit transaction.
    Idle,
    InBlock,
    Failed,
}

/// Times are in microseconds since 1970.
#[derive(Clone, Debug)]
pub struct Activity {
    pub connected: i64,
    /// Of the open transaction, or else of the last.
    pub transaction_started: i64,
    pub statement_started: i64,
    /// The text of the running statement, or else the start of the last.
    pub statement: Arc<str>,
    /// `None` while a statement runs.
    pub idle: Option<TransactionStatus>,
}

impl Activity {
    /// The start of the statement, for a log or for other connections to see.
    pub fn statement_to_show(&self) -> &str {
        let start = self.start_of_statement();
        if crate::syntax::may_hold_password(start) { "(left out, as it may hold a password)" } else { start }
    }

    pub(crate) fn go_idle(&mut self, status: TransactionStatus) {
        self.idle = Some(status);
        if self.statement.len() > SHOWN_BYTES_MAX {
            self.statement = self.start_of_statement().into();
        }
    }

    fn start_of_statement(&self) -> &str {
        &self.statement[..self.statement.floor_char_boundary(SHOWN_BYTES_MAX)]
    }
}
