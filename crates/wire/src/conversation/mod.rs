//! The conversation with a logged-in client: each message in turn, and what follows an error.
//!
//! Invariant: a statement's future is never dropped to stop it, since it may be committing. Cancels, shutdowns and
//! vanished clients all interrupt the connection, and the statement then returns an error by itself.

mod copy;
mod extended;
mod peer;
mod rows;

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::{Duration, Instant};

use bennu_sql::pg::{Error, Result, SqlState, bail, error};
use bennu_sql::{Connection, Outcome, Tag, TransactionStatus};
use futures::FutureExt;
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::response::{self, CommandComplete, EmptyQueryResponse, ReadyForQuery};
use pgwire::messages::startup::ParameterStatus;
use tokio::time::timeout;

use self::extended::Portals;
use self::peer::Peer;
use self::rows::{Formats, Unsent, describe_rows};
use crate::socket::{Frame, Socket};

pub struct Conversation<'a> {
    peer: Peer<'a>,
    connection: &'a mut Connection,
    portals: Portals,
    /// After an error in an extended query, its remaining messages are dropped.
    skipping_to_sync: bool,
    /// A message that takes at least this long to answer has its statement logged.
    slow_after: Duration,
}

impl<'a> Conversation<'a> {
    pub fn new(socket: &'a mut Socket, connection: &'a mut Connection, slow_after: Duration) -> Self {
        let peer = Peer::new(socket, connection);
        Self { peer, connection, portals: Portals::default(), skipping_to_sync: false, slow_after }
    }

    /// Answers messages until the client says goodbye. An error is one that ends the connection.
    pub async fn run(mut self) -> Result<()> {
        self.ready().await?;
        loop {
            let frame = match self.connection.idle_timeout() {
                None => self.peer.receive().await?,
                Some(limit) => timeout(limit, self.peer.receive()).await.map_err(|_| self.idled_too_long())??,
            };
            match frame.kind() {
                b'X' => return Ok(()),
                b'H' => self.peer.flush().await?,
                // The rest of a COPY that failed.
                b'd' | b'c' | b'f' => {}
                b'Q' | b'F' | b'P' | b'B' | b'D' | b'E' | b'C' if self.skipping_to_sync => {}
                b'Q' | b'F' | b'S' => {
                    self.skipping_to_sync = false;
                    self.attempt(frame).await?;
                    self.ready().await?;
                }
                b'P' | b'B' | b'D' | b'E' | b'C' => {
                    self.skipping_to_sync = !self.attempt(frame).await?;
                    if self.peer.socket.is_full() {
                        self.peer.flush().await?;
                    }
                }
                kind => bail!(ProtocolViolation, "invalid frontend message type {kind}"),
            }
        }
    }

    fn idled_too_long(&self) -> Error {
        match self.connection.status() {
            TransactionStatus::Idle => error!(IdleSessionTimeout, "terminating connection due to idle-session timeout"),
            _ => error!(IdleInTransactionSessionTimeout, "terminating connection due to idle-in-transaction timeout"),
        }
    }

    /// Answers one message, or reports why it could not. Gives whether it succeeded.
    async fn attempt(&mut self, frame: Frame) -> Result<bool> {
        let (started, runs_statement) = (Instant::now(), matches!(frame.kind(), b'Q' | b'E'));
        // A panic fails the transaction like any error, so nothing that it left half done is seen again.
        let answered = AssertUnwindSafe(pin!(self.answer(frame))).catch_unwind().await;
        let answered =
            answered.unwrap_or_else(|_| Err(Error::internal("internal error; the server's log has details")));
        if runs_statement && started.elapsed() >= self.slow_after {
            self.log_slow_statement(started.elapsed());
        }
        self.send_notices()?;
        let Err(error) = answered else { return Ok(true) };
        self.connection.fail();
        if self.peer.out_of_step || error.state == SqlState::AdminShutdown {
            return Err(error);
        }
        self.peer.socket.send_error("ERROR", &error)?;
        Ok(false)
    }

    fn log_slow_statement(&self, took: Duration) {
        let session = self.connection.session();
        let activity = session.activity();
        let statement = activity.statement_to_show();
        let (pid, user, database) = (session.process_id(), session.user(), session.database_name());
        tracing::warn!(pid, user, database, milliseconds = took.as_millis(), statement, "slow statement");
    }

    async fn answer(&mut self, frame: Frame) -> Result<()> {
        if frame.kind() == b'F' {
            return Err(Error::unsupported("the function call message"));
        }
        self.portals.forget_stale(self.connection);
        let (request, footprint) = frame.decode_request()?;
        // A statement is counted anew as it is parsed. Parameters stay counted in their portal.
        let footprint = matches!(request, Request::Bind(_)).then_some(footprint).unwrap_or_default();
        match request {
            Request::Query(query) => self.simple_query(query.query).await,
            Request::Parse(parse) => self.parse(parse).await,
            Request::Bind(bind) => self.bind(bind, footprint).await,
            Request::Describe(describe) => self.describe(describe),
            Request::Execute(execute) => self.execute(execute).await,
            Request::Close(close) => self.close(close),
            Request::Sync(_) => self.connection.sync().await,
            _ => bail!(ProtocolViolation, "unexpected message"),
        }
    }

    /// Runs the statements of one message, as one transaction unless they say otherwise.
    async fn simple_query(&mut self, sql: String) -> Result<()> {
        self.connection.forget("");
        self.portals.close("");
        let statements = self.connection.parse(&sql)?;
        drop(sql);
        if statements.is_empty() {
            return self.complete(None);
        }
        let last = statements.len() - 1;
        for (index, statement) in statements.into_iter().enumerate() {
            let outcome = self.peer.attend(pin!(self.connection.run(statement))).await?;
            let tag = match outcome {
                Outcome::Empty => None,
                Outcome::Done(tag) => Some(tag),
                Outcome::Rows(rows) => {
                    describe_rows(self.peer.socket, rows.columns(), &Formats::TEXT)?;
                    self.send_rows(&mut Unsent::new(rows), &Formats::TEXT, None).await?
                }
                Outcome::CopyIn(copy) => Some(Box::pin(self.copy_in(copy)).await?),
                Outcome::CopyOut(copy) => Some(self.copy_out(copy).await?),
            };
            // The last tag tells the client that all is committed, so it waits until that is true.
            if index == last {
                self.connection.sync().await?;
            }
            self.complete(tag)?;
        }
        Ok(())
    }

    /// Ends a statement's reply. No tag means that there was no statement.
    fn complete(&mut self, tag: Option<Tag>) -> Result<()> {
        self.send_notices()?;
        match tag {
            Some(tag) => self.peer.socket.send(CommandComplete::new(tag.to_string())),
            None => self.peer.socket.send(EmptyQueryResponse::new()),
        }
    }

    fn send_notices(&mut self) -> Result<()> {
        let mut notices = self.connection.take_notices().into_iter();
        notices.try_for_each(|notice| self.peer.socket.send_notice(notice.severity.as_str(), &notice.report))
    }

    async fn ready(&mut self) -> Result<()> {
        for (name, value) in self.connection.take_setting_changes() {
            self.peer.socket.send(ParameterStatus::new(name.to_owned(), value))?;
        }
        let status = match self.connection.status() {
            TransactionStatus::Idle => response::TransactionStatus::Idle,
            TransactionStatus::InBlock => response::TransactionStatus::Transaction,
            TransactionStatus::Failed => response::TransactionStatus::Error,
        };
        if status == response::TransactionStatus::Idle {
            self.portals = Portals::default();
        }
        self.peer.socket.send(ReadyForQuery::new(status))?;
        self.peer.flush().await
    }
}
