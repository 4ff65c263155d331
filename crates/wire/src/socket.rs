//! A client's socket, as whole messages in and out.
//!
//! Input is buffered as it arrives, never by the length that a header claims. Output is only buffered, so that a
//! reply of many messages is one write. Invariant: between calls, the output holds whole messages only.

use std::io;

use bennu_sql::pg::{Error, Result, bail, error, utf8};
use bytes::{BufMut, BytesMut};
use pgwire::error::PgWireError;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::messages::{DecodeContext, Message, PgWireBackendMessage, PgWireFrontendMessage, ProtocolVersion};
use pgwire::tokio::tokio_rustls::TlsAcceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// PostgreSQL's bound on a start-up packet. It holds for every message until a login succeeds.
pub const LOGIN_MESSAGE_BYTES_MAX: usize = 10_000;
/// Room for a statement with many values of 10 MB, while one client cannot take the whole machine.
pub const MESSAGE_BYTES_MAX: usize = 256 << 20;
/// The size of a read, and of the output past which a long result is written: enough to make system calls cheap.
const CHUNK_BYTES: usize = 64 << 10;
/// A buffer that one large message grew past this is given back, so that an idle connection stays small.
const KEPT_BYTES_MAX: usize = 1 << 20;

trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

pub struct Socket {
    transport: Box<dyn Transport>,
    input: BytesMut,
    output: Vec<u8>,
    /// How much of `output` an interrupted flush has written.
    written_bytes: usize,
    /// Where pgwire encodes, on the way to `output`.
    scratch: BytesMut,
}

impl Socket {
    pub fn new(transport: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Self {
        let (input, scratch) = (BytesMut::new(), BytesMut::new());
        Self { transport: Box::new(transport), input, output: Vec::new(), written_bytes: 0, scratch }
    }

    /// The first packet of a connection, or of its encrypted part. Unlike later messages it has no kind byte.
    pub async fn receive_greeting(&mut self) -> Result<BytesMut> {
        self.receive_bytes(0, LOGIN_MESSAGE_BYTES_MAX).await
    }

    /// The next message, not yet decoded. After an error the stream is out of step, and must be closed.
    /// Dropping the future loses no input.
    pub async fn receive(&mut self, bytes_max: usize) -> Result<Frame> {
        self.receive_bytes(1, bytes_max).await.map(Frame)
    }

    async fn receive_bytes(&mut self, length_offset: usize, bytes_max: usize) -> Result<BytesMut> {
        loop {
            if let Some(length) = self.input.get(length_offset..).and_then(<[u8]>::first_chunk) {
                let Ok(length @ 4..) = usize::try_from(i32::from_be_bytes(*length)) else {
                    bail!(ProtocolViolation, "invalid message length");
                };
                if length > bytes_max {
                    bail!(ProgramLimitExceeded, "a message of {length} bytes is over the limit of {bytes_max}");
                }
                if self.input.len() >= length_offset + length {
                    let message = self.input.split_to(length_offset + length);
                    if length > KEPT_BYTES_MAX {
                        self.input = BytesMut::from(&self.input[..]);
                    }
                    return Ok(message);
                }
            }
            self.read().await?;
        }
    }

    async fn read(&mut self) -> Result<()> {
        if self.input.capacity() - self.input.len() < CHUNK_BYTES / 8 {
            self.input.reserve(CHUNK_BYTES);
        }
        match self.transport.read_buf(&mut self.input).await.map_err(lost)? {
            0 => Err(lost(io::ErrorKind::UnexpectedEof.into())),
            _ => Ok(()),
        }
    }

    /// Resolves if the client goes away. What it sends meanwhile is kept for [`Socket::receive`].
    pub async fn hung_up(&mut self) {
        while self.input.len() < KEPT_BYTES_MAX {
            if self.read().await.is_err() {
                return;
            }
        }
        std::future::pending().await
    }

    pub fn send(&mut self, message: impl Message) -> Result<()> {
        self.scratch.clear();
        let encoded = message.encode(&mut self.scratch);
        encoded.map_err(|cause| error!(ProgramLimitExceeded, "cannot send a reply: {cause}"))?;
        self.output.extend_from_slice(&self.scratch);
        Ok(())
    }

    /// Sends a message whose body is written in place, which spares each row of a result a copy.
    pub fn send_with(&mut self, kind: u8, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let mut draft = Draft { whole_bytes: self.output.len(), output: &mut self.output };
        draft.output.push(kind);
        put_sized(draft.output, size_of::<i32>(), body)?;
        draft.whole_bytes = draft.output.len();
        Ok(())
    }

    pub fn send_error(&mut self, severity: &str, error: &Error) -> Result<()> {
        self.send(ErrorResponse::new(report_fields(severity, error)))
    }

    pub fn send_notice(&mut self, severity: &str, notice: &Error) -> Result<()> {
        self.send(NoticeResponse::new(report_fields(severity, notice)))
    }

    /// Whether a long result should pause to [`Socket::flush`]. That is all that holds back its query.
    pub fn is_full(&self) -> bool {
        self.output.len() >= CHUNK_BYTES
    }

    /// Dropping the future loses and repeats no output.
    pub async fn flush(&mut self) -> Result<()> {
        while self.written_bytes < self.output.len() {
            match self.transport.write(&self.output[self.written_bytes..]).await.map_err(lost)? {
                0 => return Err(lost(io::ErrorKind::WriteZero.into())),
                written => self.written_bytes += written,
            }
        }
        self.written_bytes = 0;
        self.output.clear();
        if self.output.capacity() > KEPT_BYTES_MAX {
            (self.output, self.scratch) = Default::default();
        }
        self.transport.flush().await.map_err(lost)
    }

    /// Moves to TLS, once the client has been told that it may.
    pub async fn encrypt(&mut self, acceptor: &TlsAcceptor) -> Result<()> {
        // Anyone on the path could have added these bytes, which would then pass for encrypted ones.
        if !self.input.is_empty() {
            bail!(ProtocolViolation, "received unencrypted data after the SSL request");
        }
        let plain = std::mem::replace(&mut self.transport, Box::new(tokio::io::empty()));
        self.transport = Box::new(acceptor.accept(plain).await.map_err(lost)?);
        Ok(())
    }
}

/// Writes what `body` does, preceded by its length in bytes plus `extra`.
pub fn put_sized(output: &mut Vec<u8>, extra: usize, body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
    output.put_i32(0);
    let start = output.len();
    body(output)?;
    let length = i32::try_from(output.len() - start + extra)
        .map_err(|_| error!(ProgramLimitExceeded, "a row of more than 2 GiB cannot be sent"))?;
    output[start - size_of::<i32>()..start].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

fn lost(cause: io::Error) -> Error {
    error!(ConnectionFailure, "connection to client lost: {cause}")
}

pub fn malformed(cause: PgWireError) -> Error {
    error!(ProtocolViolation, "invalid message format: {cause}")
}

pub fn decode_context() -> DecodeContext {
    let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
    context.awaiting_frontend_ssl = false;
    context.awaiting_frontend_startup = false;
    context
}

fn report_fields(severity: &str, report: &Error) -> Vec<(u8, String)> {
    let position = report.position.map(|position| position.to_string());
    let fields = [
        (b'S', Some(severity)),
        (b'V', Some(severity)),
        (b'C', Some(report.state.code())),
        (b'M', Some(report.message.as_str())),
        (b'D', report.detail.as_deref()),
        (b'H', report.hint.as_deref()),
        (b'P', position.as_deref()),
        (b'W', report.context.as_deref()),
        (b's', report.schema.as_deref()),
        (b't', report.table.as_deref()),
        (b'c', report.column.as_deref()),
        (b'n', report.constraint.as_deref()),
        (b'R', report.routine.as_deref()),
    ];
    // A message may quote bad input, in which a zero byte would end the field and begin another.
    fields.into_iter().filter_map(|(code, text)| Some((code, text?.replace('\0', "\\000")))).collect()
}

/// One whole message: its kind, its length and its body.
pub struct Frame(BytesMut);

impl Frame {
    const HEADER_BYTES: usize = 5;

    pub fn kind(&self) -> u8 {
        self.0[0]
    }

    /// An error here leaves the stream in step, so the conversation can go on.
    pub fn decode(mut self) -> Result<PgWireFrontendMessage> {
        let (skipped_bytes, strings) = match self.kind() {
            b'Q' | b'E' | b'f' => (0, 1),
            b'P' | b'B' => (0, 2),
            b'D' | b'C' => (1, 1),
            _ => (0, 0),
        };
        let mut rest = self.0.get(Self::HEADER_BYTES + skipped_bytes..).unwrap_or_default();
        for _ in 0..strings {
            let Ok(string) = std::ffi::CStr::from_bytes_until_nul(rest) else {
                bail!(ProtocolViolation, "invalid string in message");
            };
            // pgwire would replace invalid bytes silently, and so store text that the client never sent.
            utf8(string.to_bytes())?;
            rest = &rest[string.count_bytes() + 1..];
        }
        // What follows a zero byte in a statement, its WHERE perhaps, must not be dropped unnoticed.
        if self.kind() == b'Q' && !rest.is_empty() {
            bail!(ProtocolViolation, "invalid message format: the query holds a zero byte");
        }
        PgWireFrontendMessage::decode(&mut self.0, &decode_context()).map_err(malformed)?.ok_or_else(taken_for_a_part)
    }

    pub fn decode_reply(mut self) -> Result<PgWireBackendMessage> {
        PgWireBackendMessage::decode(&mut self.0, &decode_context()).map_err(malformed)?.ok_or_else(taken_for_a_part)
    }
}

fn taken_for_a_part() -> Error {
    Error::internal("a whole message was taken for part of one")
}

/// A message being written in place. An error or a panic part way takes it out of the output again.
struct Draft<'a> {
    output: &'a mut Vec<u8>,
    whole_bytes: usize,
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.output.truncate(self.whole_bytes);
    }
}
