//! Sends statements over a socket, to Bennu or to PostgreSQL.
//!
//! tokio-postgres hides the types, tags and COPY data of a simple query, so this speaks in bare messages.

use std::io;

use bytes::BytesMut;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::backend::{ErrorFields, Message};
use postgres_protocol::message::frontend;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres::fallible_iterator::FallibleIterator;

use super::reply::{Column, Reply, Report};

pub struct Remote {
    stream: TcpStream,
    input: BytesMut,
    output: BytesMut,
}

impl Remote {
    pub async fn connect(config: &Config) -> Result<Self, Report> {
        let ([Host::Tcp(host)], Some(user)) = (config.get_hosts(), config.get_user()) else {
            return Err(Report::of_harness("the URL must name a user and one TCP host"));
        };
        let stream = TcpStream::connect((host.as_str(), config.get_ports().first().copied().unwrap_or(5432))).await?;
        stream.set_nodelay(true)?;
        let mut remote = Self { stream, input: BytesMut::new(), output: BytesMut::new() };
        let parameters = [("user", user), ("database", config.get_dbname().unwrap_or(user)), ("TimeZone", "UTC")];
        frontend::startup_message(parameters, &mut remote.output)?;

        let mut scram = None;
        loop {
            match (remote.exchange().await?, &mut scram) {
                (Message::AuthenticationSasl(_), scram) => {
                    let password = config.get_password().unwrap_or_default();
                    let scram = scram.insert(ScramSha256::new(password, ChannelBinding::unsupported()));
                    frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), &mut remote.output)?;
                }
                (Message::AuthenticationSaslContinue(body), Some(scram)) => {
                    scram.update(body.data())?;
                    frontend::sasl_response(scram.message(), &mut remote.output)?;
                }
                (Message::AuthenticationCleartextPassword | Message::AuthenticationMd5Password(_), _) => {
                    return Err(Report::of_harness("the server must use trust or SCRAM authentication"));
                }
                (Message::ErrorResponse(body), _) => return Err(report(body.fields())?.1),
                (Message::ReadyForQuery(_), _) => return Ok(remote),
                _ => {}
            }
        }
    }

    pub async fn send(&mut self, sql: &str, copy_data: &str) -> Reply {
        let mut reply = Reply::default();
        if let Err(error) = self.run(sql, copy_data, &mut reply).await {
            // After a fatal error the socket closes, and the error says more than that.
            reply.error.get_or_insert(error.into());
        }
        reply
    }

    async fn run(&mut self, sql: &str, copy_data: &str, reply: &mut Reply) -> io::Result<()> {
        frontend::query(sql, &mut self.output)?;
        loop {
            match self.exchange().await? {
                Message::RowDescription(body) => {
                    let columns = body.fields().map(|field| {
                        let name = field.name().to_owned();
                        Ok(Column { name, type_oid: field.type_oid(), typmod: field.type_modifier() })
                    });
                    reply.begin_rows(columns.collect()?);
                }
                Message::DataRow(body) => {
                    let text = |range| String::from_utf8_lossy(&body.buffer()[range]).into_owned();
                    reply.rows.push(body.ranges().map(|range| Ok(range.map(text))).collect()?);
                }
                Message::CopyInResponse(_) => {
                    frontend::CopyData::new(copy_data.as_bytes())?.write(&mut self.output);
                    frontend::copy_done(&mut self.output);
                }
                Message::CopyOutResponse(_) => reply.begin_copy(),
                Message::CopyData(body) => reply.push_copy_row(body.data()),
                Message::CommandComplete(body) => body.tag()?.clone_into(&mut reply.tag),
                Message::NoticeResponse(body) => reply.notices.push(report(body.fields())?),
                Message::ErrorResponse(body) => reply.error = Some(report(body.fields())?.1),
                Message::ReadyForQuery(_) => return Ok(()),
                _ => {}
            }
        }
    }

    /// Says goodbye, and waits until the server has ended the session.
    pub async fn close(mut self) {
        frontend::terminate(&mut self.output);
        while self.exchange().await.is_ok() {}
    }

    /// Writes what is waiting, and reads the next message.
    async fn exchange(&mut self) -> io::Result<Message> {
        self.stream.write_all_buf(&mut self.output).await?;
        loop {
            if let Some(message) = Message::parse(&mut self.input)? {
                return Ok(message);
            }
            self.input.reserve(8 << 10);
            if self.stream.read_buf(&mut self.input).await? == 0 {
                return Err(io::Error::other("the server closed the connection"));
            }
        }
    }
}

/// The severity, and the rest.
fn report(mut fields: ErrorFields) -> io::Result<(String, Report)> {
    let (mut severity, mut report) = (String::new(), Report::default());
    while let Some(field) = fields.next()? {
        let text = String::from_utf8_lossy(field.value_bytes()).into_owned();
        match field.type_() {
            b'V' => severity = text,
            b'C' => report.state = text,
            b'M' => report.message = text,
            b'D' => report.detail = Some(text),
            b'H' => report.hint = Some(text),
            b'W' => report.context = Some(text),
            _ => {}
        }
    }
    Ok((severity, report))
}
