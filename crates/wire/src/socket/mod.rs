//! A socket, as whole messages in and out.
//!
//! Input is buffered as it arrives, never by the length that a header claims. Output is only buffered, so that a
//! reply of many messages is one write. Invariant: between calls, the output holds whole messages only.

mod frame;
pub mod report;

use std::io;

use bennu_sql::pg::{Error, Result, bail, error};
use bennu_sql::{Engine, Footprint};
use bytes::{BufMut, BytesMut};
use pgwire::messages::Message;
use pgwire::messages::response::{ErrorResponse, NoticeResponse};
use pgwire::tokio::tokio_rustls::TlsAcceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub use self::frame::{Frame, decode_context, malformed};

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
        Ok(Frame { bytes: self.receive_bytes(1, bytes_max).await?, footprint: Ok(Footprint::default()) })
    }

    /// The next message, counted against the engine's memory as it arrives. One that does not fit is read and thrown
    /// away, so the stream stays in step. After dropping the future it may not be.
    pub async fn receive_counted(&mut self, bytes_max: usize, engine: &Engine) -> Result<Frame> {
        let (whole_bytes, mut footprint) = (self.next_length(1, bytes_max).await?, Footprint::default());
        let refusal = loop {
            match footprint.count_message(self.input.len().min(whole_bytes), whole_bytes, engine) {
                Ok(()) if self.input.len() < whole_bytes => self.read().await?,
                Ok(()) => return Ok(Frame { bytes: self.take(whole_bytes), footprint: Ok(footprint) }),
                Err(refusal) => break refusal,
            }
        };
        drop(footprint);
        let kind = BytesMut::from(&self.input[..1]);
        self.discard(whole_bytes).await?;
        Ok(Frame { bytes: kind, footprint: Err(refusal) })
    }

    async fn receive_bytes(&mut self, length_offset: usize, bytes_max: usize) -> Result<BytesMut> {
        let whole_bytes = self.next_length(length_offset, bytes_max).await?;
        while self.input.len() < whole_bytes {
            self.read().await?;
        }
        Ok(self.take(whole_bytes))
    }

    /// Waits for a header, and gives the length of its message with all of that header.
    async fn next_length(&mut self, length_offset: usize, bytes_max: usize) -> Result<usize> {
        loop {
            if let Some(length) = self.input.get(length_offset..).and_then(<[u8]>::first_chunk) {
                let Ok(length @ 4..) = usize::try_from(i32::from_be_bytes(*length)) else {
                    bail!(ProtocolViolation, "invalid message length");
                };
                if length > bytes_max {
                    bail!(ProgramLimitExceeded, "a message of {length} bytes is over the limit of {bytes_max}");
                }
                return Ok(length_offset + length);
            }
            self.read().await?;
        }
    }

    fn take(&mut self, bytes: usize) -> BytesMut {
        let taken = self.input.split_to(bytes);
        if bytes > KEPT_BYTES_MAX {
            self.input = BytesMut::from(&self.input[..]);
        }
        taken
    }

    async fn discard(&mut self, mut bytes: usize) -> Result<()> {
        loop {
            bytes -= self.take(bytes.min(self.input.len())).len();
            if bytes == 0 {
                return Ok(());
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
        self.send(ErrorResponse::new(report::to_fields(severity, error)))
    }

    pub fn send_notice(&mut self, severity: &str, notice: &Error) -> Result<()> {
        self.send(NoticeResponse::new(report::to_fields(severity, notice)))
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
