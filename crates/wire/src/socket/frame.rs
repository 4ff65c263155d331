//! A message as it arrived, and its decoding.
//!
//! Invariant: a request's text is given exactly as the client sent it, or refused.

use bennu_sql::pg::{Error, Result, bail, error, utf8};
use bytes::BytesMut;
use pgwire::error::PgWireError;
use pgwire::messages::{DecodeContext, PgWireBackendMessage, PgWireFrontendMessage, ProtocolVersion};

/// One whole message: its kind, its length and its body.
pub struct Frame(pub(super) BytesMut);

impl Frame {
    const HEADER_BYTES: usize = 5;

    pub fn kind(&self) -> u8 {
        self.0[0]
    }

    /// An error here leaves the stream in step, so the conversation can go on.
    pub fn decode_request(mut self) -> Result<PgWireFrontendMessage> {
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

pub fn malformed(cause: PgWireError) -> Error {
    error!(ProtocolViolation, "invalid message format: {cause}")
}

pub fn decode_context() -> DecodeContext {
    let mut context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
    context.awaiting_frontend_ssl = false;
    context.awaiting_frontend_startup = false;
    context
}
