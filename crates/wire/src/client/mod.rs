//! The protocol from the other side, for the commands that work through a server: text queries and COPY, no more.
//!
//! Replies are read one at a time, so a result of any size streams. Once a method has given an error, a client must
//! [`finish`](Client::finish) or close.

mod login;

use std::time::Duration;

use bennu_sql::pg::{Error, Result, Type, error, utf8};
use bennu_sql::{Connection, OutputColumn};
use bytes::{Buf, Bytes};
use futures::FutureExt;
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::copy::{CopyData, CopyDone};
use pgwire::messages::data::{DataRow, RowDescription};
use pgwire::messages::extendedquery::{Describe, Parse, Sync, TARGET_TYPE_BYTE_STATEMENT};
use pgwire::messages::simplequery::Query;
use pgwire::messages::terminate::Terminate;
use tokio::task::JoinHandle;

use crate::conversation::Conversation;
use crate::socket::{Socket, report};

/// As much as a command sends at once, so that it need not wait in the middle of a piece.
const PIPE_BYTES: usize = 256 << 10;

pub struct Client {
    socket: Socket,
    /// The other end, if it is in this process.
    server: Option<JoinHandle<()>>,
}

impl Client {
    /// Talks to a connection in this process as if over a network.
    pub async fn in_process(mut connection: Connection) -> Result<Self> {
        let (ours, theirs) = tokio::io::duplex(PIPE_BYTES);
        let server = tokio::spawn(async move {
            if let Err(error) = Conversation::new(&mut Socket::new(theirs), &mut connection, Duration::MAX).run().await
            {
                tracing::debug!(%error, "connection ended");
            }
            connection.close().await;
        });
        let mut client = Self { socket: Socket::new(ours), server: Some(server) };
        client.finish().await.map(|_| client)
    }

    /// The columns that one statement would give. It is not run.
    pub async fn describe(&mut self, sql: &str) -> Result<Vec<OutputColumn>> {
        self.socket.send(Parse::new(None, sql.to_owned(), Vec::new()))?;
        self.socket.send(Describe::new(TARGET_TYPE_BYTE_STATEMENT, None))?;
        self.socket.send(Sync::new())?;
        let mut columns = Vec::new();
        loop {
            match self.next().await? {
                Reply::RowDescription(description) => columns = described(description),
                Reply::ReadyForQuery(_) => return Ok(columns),
                _ => {}
            }
        }
    }

    /// Runs SQL, and gives the first value of its last row.
    pub async fn ask(&mut self, sql: &str) -> Result<Option<String>> {
        self.start(sql)?;
        self.finish().await
    }

    /// Starts a query, whose replies [`Self::row`] or [`Self::copied`] must then read to their end.
    pub fn start(&mut self, sql: &str) -> Result<()> {
        self.socket.send(Query::new(sql.to_owned()))
    }

    pub async fn row(&mut self) -> Result<Option<Vec<Option<String>>>> {
        loop {
            match self.next().await? {
                Reply::DataRow(row) => return values(row).map(Some),
                Reply::ReadyForQuery(_) => return Ok(None),
                _ => {}
            }
        }
    }

    /// The next piece of a COPY's output.
    pub async fn copied(&mut self) -> Result<Option<Bytes>> {
        loop {
            match self.next().await? {
                Reply::CopyData(piece) => return Ok(Some(piece.data)),
                Reply::ReadyForQuery(_) => return Ok(None),
                _ => {}
            }
        }
    }

    /// Starts a COPY FROM STDIN.
    pub async fn begin_copy(&mut self, sql: &str) -> Result<()> {
        self.start(sql)?;
        while !matches!(self.next().await?, Reply::CopyInResponse(_)) {}
        Ok(())
    }

    /// An error may be about earlier data.
    pub async fn copy(&mut self, data: Vec<u8>) -> Result<()> {
        self.socket.send(CopyData::new(data.into()))?;
        self.socket.flush().await?;
        self.next().now_or_never().transpose().map(drop)
    }

    pub async fn end_copy(&mut self) -> Result<()> {
        self.socket.send(CopyDone::new())?;
        self.finish().await.map(drop)
    }

    /// Says goodbye. Whatever was under way is given up and rolled back.
    pub async fn close(mut self) {
        if self.socket.send(Terminate::new()).is_ok() {
            // A server that is busy sending may not read it, and will then learn from the closed socket.
            let _ = self.socket.flush().now_or_never();
        }
        drop(self.socket);
        if let Some(server) = self.server
            && let Err(error) = server.await
        {
            tracing::error!(%error, "the connection ended abnormally");
        }
    }

    /// Reads the remaining replies to a query, and gives the first value of the last row.
    pub async fn finish(&mut self) -> Result<Option<String>> {
        let mut last = None;
        while let Some(row) = self.row().await? {
            last = row.into_iter().next().flatten();
        }
        Ok(last)
    }

    /// Sends what is waiting, and reads a reply. Dropping the future loses nothing.
    async fn next(&mut self) -> Result<Reply> {
        let frame = async {
            self.socket.flush().await?;
            self.socket.receive(usize::MAX).await
        };
        let frame = frame.await.map_err(|_| error!(ConnectionFailure, "the connection to the server was lost"))?;
        match frame.decode_reply()? {
            Reply::ErrorResponse(response) => Err(report::from_fields(response.fields)),
            reply => Ok(reply),
        }
    }
}

fn unexpected() -> Error {
    error!(ProtocolViolation, "the server sent an unexpected message")
}

fn described(description: RowDescription) -> Vec<OutputColumn> {
    let columns = description.fields.into_iter().map(|field| {
        let ty = Type::from_oid(field.type_id).map_or(Type::Text, |ty| ty.with_typmod(field.type_modifier));
        OutputColumn { name: field.name, ty, origin: None }
    });
    columns.collect()
}

fn values(row: DataRow) -> Result<Vec<Option<String>>> {
    let mut rest = &row.data[..];
    let value = |_| {
        let Ok(length) = usize::try_from(rest.try_get_i32().map_err(|_| unexpected())?) else { return Ok(None) };
        Ok(Some(utf8(rest.split_off(..length).ok_or_else(unexpected)?)?.to_owned()))
    };
    (0..row.field_count).map(value).collect()
}
