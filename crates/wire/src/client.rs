//! The protocol from the other side, for the commands that work through a server: text queries and COPY, no more.
//!
//! Replies are read one at a time, so a result of any size streams. Once a method has given an error, a client is
//! only good to close.

use std::path::Path;
use std::time::Duration;

use bennu_sql::pg::{Error, Result, SqlState, Type, bail, error, utf8};
use bennu_sql::{Connection, ESTIMATE_LABEL, OutputColumn};
use bytes::{Buf, Bytes};
use futures::FutureExt;
use percent_encoding::percent_decode_str;
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::copy::{CopyData, CopyDone};
use pgwire::messages::data::{DataRow, RowDescription};
use pgwire::messages::extendedquery::{Describe, Parse, Sync, TARGET_TYPE_BYTE_STATEMENT};
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{Authentication, SASLInitialResponse, SASLResponse, SslRequest, Startup};
use pgwire::messages::terminate::Terminate;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use url::Url;

use crate::login::encrypt_as_client;
use crate::query::Conversation;
use crate::socket::Socket;

const DEFAULT_PORT: u16 = 5433;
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

    /// Logs in at `postgres://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE][?NAME=VALUE&...]`. `password` serves if the URL
    /// has none. With `trusted`, a PEM file, it uses TLS and requires a certificate signed by one of those.
    pub async fn connect(url: &str, password: Option<&str>, trusted: Option<&Path>) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| ["postgres", "postgresql"].contains(&url.scheme()));
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?.trim_matches(['[', ']']))))
        else {
            bail!(InvalidParameterValue, "the URL must be of the form postgres://bennu@127.0.0.1:5433/bennu");
        };
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let mut startup = Startup::new();
        for (name, part) in [("user", url.username()), ("database", url.path().trim_start_matches('/'))] {
            startup.parameters.insert(name.to_owned(), decoded(if part.is_empty() { "bennu" } else { part }));
        }
        for (name, value) in url.query_pairs() {
            if name != "sslmode" {
                startup.parameters.insert(name.into_owned(), value.into_owned());
            } else if trusted.is_none() && !["disable", "allow", "prefer"].contains(&&*value) {
                bail!(InvalidParameterValue, "the URL asks for TLS, but no certificate to trust is given");
            }
        }

        let port = url.port().unwrap_or(DEFAULT_PORT);
        let stream = TcpStream::connect((host, port)).await;
        let mut stream =
            stream.map_err(|cause| error!(ConnectionFailure, "cannot connect to {host}:{port}: {cause}"))?;
        stream.set_nodelay(true)?;
        let socket = match trusted {
            None => Socket::new(stream),
            Some(trusted) => {
                let request = [SslRequest::BODY_SIZE as i32, SslRequest::BODY_MAGIC_NUMBER].map(i32::to_be_bytes);
                stream.write_all(request.as_flattened()).await?;
                if stream.read_u8().await? != b'S' {
                    bail!(ConnectionFailure, "the server at {host}:{port} does not offer TLS");
                }
                Socket::new(encrypt_as_client(stream, host, trusted).await?)
            }
        };
        let mut client = Self { socket, server: None };
        client.socket.send(startup)?;
        client.authenticate(url.password().map(decoded).as_deref().or(password)).await?;
        client.finish().await.map(|_| client)
    }

    async fn authenticate(&mut self, password: Option<&str>) -> Result<()> {
        let password = match (self.next().await?, password) {
            (Reply::Authentication(Authentication::Ok), _) => return Ok(()),
            (Reply::Authentication(Authentication::SASL(_)), Some(password)) => password,
            (Reply::Authentication(Authentication::SASL(_)), None) => {
                bail!(InvalidPassword, "the server asks for a password")
            }
            _ => return Err(unexpected()),
        };
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        self.socket.send(SASLInitialResponse::new(SCRAM_SHA_256.to_owned(), Some(scram.message().to_vec().into())))?;
        let Reply::Authentication(Authentication::SASLContinue(challenge)) = self.next().await? else {
            return Err(unexpected());
        };
        scram.update(&challenge)?;
        self.socket.send(SASLResponse::new(scram.message().to_vec().into()))?;
        let Reply::Authentication(Authentication::SASLFinal(signature)) = self.next().await? else {
            return Err(unexpected());
        };
        Ok(scram.finish(&signature)?)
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

    /// About how many rows one statement would give, if the planner can say. It is not run.
    pub async fn estimate(&mut self, sql: &str) -> Result<Option<u64>> {
        match self.ask(&format!("EXPLAIN (VERBOSE) {sql}")).await {
            Ok(last_line) => Ok(last_line.and_then(|line| line.strip_prefix(ESTIMATE_LABEL)?.parse().ok())),
            // It has no plan, or it is wrong, and running it says best how.
            Err(_) => self.finish().await.map(|_| None),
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

    async fn finish(&mut self) -> Result<Option<String>> {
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
            Reply::ErrorResponse(response) => Err(reported(response.fields)),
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

fn reported(fields: Vec<(u8, String)>) -> Error {
    let mut error = Error::internal("");
    for (code, text) in fields {
        match code {
            b'C' => error.state = SqlState::from_code(&text).unwrap_or(SqlState::InternalError),
            b'M' => error.message = text,
            b'D' => error.detail = Some(text),
            b'H' => error.hint = Some(text),
            b'W' => error.context = Some(text),
            b'P' => error.position = text.parse().ok(),
            _ => {}
        }
    }
    error
}
