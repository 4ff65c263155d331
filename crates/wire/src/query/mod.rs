//! The conversation with a logged-in client: each message in turn, and what follows an error.
//!
//! Invariant: a statement's future is never dropped to stop it, since it may be committing. Cancels, shutdowns and
//! vanished clients all interrupt the connection, and the statement then returns an error by itself.

mod copy;
mod extended;
mod rows;

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::{Duration, Instant};

use bennu_sql::pg::{Error, Result, SqlState, bail, error};
use bennu_sql::{Connection, Interrupt, Outcome, Tag, TransactionStatus};
use futures::FutureExt;
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::response::{self, CommandComplete, EmptyQueryResponse, ReadyForQuery};
use pgwire::messages::startup::ParameterStatus;
use tokio::time::{sleep, timeout};

use self::extended::Portals;
use self::rows::{Formats, Unsent, describe_rows};
use crate::socket::{Frame, MESSAGE_BYTES_MAX, Socket};

/// Work that has run this long is given up if its client goes. Shorter work is finished, as PostgreSQL would.
const WATCH_CLIENT_AFTER: Duration = Duration::from_secs(1);

pub struct Conversation<'a> {
    client: Client<'a>,
    connection: &'a mut Connection,
    portals: Portals,
    /// After an error in an extended query, its remaining messages are dropped.
    skipping_to_sync: bool,
    /// A message that takes at least this long to answer has its statement logged.
    slow: Duration,
}

impl<'a> Conversation<'a> {
    pub fn new(socket: &'a mut Socket, connection: &'a mut Connection, slow: Duration) -> Self {
        let client = Client { socket, interrupt: connection.interrupt(), out_of_step: false };
        Self { client, connection, portals: Portals::default(), skipping_to_sync: false, slow }
    }

    /// Answers messages until the client says goodbye. An error is one that ends the connection.
    pub async fn run(mut self) -> Result<()> {
        self.ready().await?;
        loop {
            let frame = match self.connection.idle_timeout() {
                None => self.client.receive().await?,
                Some(limit) => timeout(limit, self.client.receive()).await.map_err(|_| self.idled_too_long())??,
            };
            match frame.kind() {
                b'X' => return Ok(()),
                b'H' => self.client.flush().await?,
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
                    if self.client.socket.is_full() {
                        self.client.flush().await?;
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
        if runs_statement && started.elapsed() >= self.slow {
            self.log_slow_statement(started.elapsed());
        }
        self.send_notices()?;
        let Err(error) = answered else { return Ok(true) };
        self.connection.fail();
        if self.client.out_of_step || error.state == SqlState::AdminShutdown {
            return Err(error);
        }
        self.client.socket.send_error("ERROR", &error)?;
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
        match frame.decode()? {
            Request::Query(query) => self.simple_query(&query.query).await,
            Request::Parse(parse) => self.parse(parse).await,
            Request::Bind(bind) => self.bind(bind).await,
            Request::Describe(describe) => self.describe(describe),
            Request::Execute(execute) => self.execute(execute).await,
            Request::Close(close) => self.close(close),
            Request::Sync(_) => self.connection.sync().await,
            _ => bail!(ProtocolViolation, "unexpected message"),
        }
    }

    /// Runs the statements of one message, as one transaction unless they say otherwise.
    async fn simple_query(&mut self, sql: &str) -> Result<()> {
        self.connection.forget("");
        self.portals.close("");
        let statements = self.connection.parse(sql)?;
        if statements.is_empty() {
            return self.complete(None);
        }
        let last = statements.len() - 1;
        for (index, statement) in statements.into_iter().enumerate() {
            let outcome = self.client.attend(pin!(self.connection.run(statement))).await?;
            let tag = match outcome {
                Outcome::Empty => None,
                Outcome::Done(tag) => Some(tag),
                Outcome::Rows(rows) => {
                    describe_rows(self.client.socket, rows.columns(), &Formats::TEXT)?;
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
            Some(tag) => self.client.socket.send(CommandComplete::new(tag.to_string())),
            None => self.client.socket.send(EmptyQueryResponse::new()),
        }
    }

    fn send_notices(&mut self) -> Result<()> {
        let mut notices = self.connection.take_notices().into_iter();
        notices.try_for_each(|notice| self.client.socket.send_notice(notice.severity.as_str(), &notice.report))
    }

    async fn ready(&mut self) -> Result<()> {
        for (name, value) in self.connection.take_setting_changes() {
            self.client.socket.send(ParameterStatus::new(name.to_owned(), value))?;
        }
        let status = match self.connection.status() {
            TransactionStatus::Idle => response::TransactionStatus::Idle,
            TransactionStatus::InBlock => response::TransactionStatus::Transaction,
            TransactionStatus::Failed => response::TransactionStatus::Error,
        };
        if status == response::TransactionStatus::Idle {
            self.portals = Portals::default();
        }
        self.client.socket.send(ReadyForQuery::new(status))?;
        self.client.flush().await
    }
}

/// The socket, with every wait on it cut short when the connection is terminated.
struct Client<'a> {
    socket: &'a mut Socket,
    interrupt: Interrupt,
    /// Set once a read or write has failed, after which no message can be trusted to start where it should.
    out_of_step: bool,
}

impl Client<'_> {
    async fn receive(&mut self) -> Result<Frame> {
        let frame = tokio::select! {
            biased;
            () = self.interrupt.terminated() => Err(terminated()),
            frame = self.socket.receive(MESSAGE_BYTES_MAX) => frame,
        };
        frame.inspect_err(|_| self.out_of_step = true)
    }

    async fn flush(&mut self) -> Result<()> {
        let flushed = tokio::select! {
            biased;
            flushed = self.socket.flush() => flushed,
            () = self.interrupt.terminated() => Err(terminated()),
        };
        flushed.inspect_err(|_| self.out_of_step = true)
    }

    /// Awaits `work`, and interrupts it if the client goes away, so that its locks and its CPU are freed.
    async fn attend<T>(&mut self, mut work: impl Future<Output = T> + Unpin) -> T {
        let abandoned = async {
            sleep(WATCH_CLIENT_AFTER).await;
            self.socket.hung_up().await;
        };
        tokio::select! {
            biased;
            output = &mut work => return output,
            () = abandoned => self.interrupt.terminate(),
        }
        work.await
    }
}

fn terminated() -> Error {
    error!(AdminShutdown, "terminating connection due to administrator command")
}
