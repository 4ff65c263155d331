//! A message as it arrived, and its decoding.
//!
//! Invariant: a request's text is given exactly as the client sent it, or refused.

use bennu_sql::Footprint;
use bennu_sql::pg::{Error, Result, bail, error, utf8};
use bytes::BytesMut;
use pgwire::error::PgWireError;
use pgwire::messages::{DecodeContext, PgWireBackendMessage, PgWireFrontendMessage, ProtocolVersion};

/// One whole message: its kind, its length and its body.
pub struct Frame {
    pub(super) bytes: BytesMut,
    /// An error if there was no memory for the message. Then only its kind was kept.
    pub(super) footprint: Result<Footprint>,
}

impl Frame {
    const HEADER_BYTES: usize = 5;

    pub fn kind(&self) -> u8 {
        self.bytes[0]
    }

    /// An error here leaves the stream in step, so the conversation can go on. The footprint now counts the request.
    pub fn decode_request(self) -> Result<(PgWireFrontendMessage, Footprint)> {
        let (kind, footprint, mut bytes) = (self.kind(), self.footprint?, self.bytes);
        let (skipped_bytes, strings) = match kind {
            b'Q' | b'E' | b'f' => (0, 1),
            b'P' | b'B' => (0, 2),
            b'D' | b'C' => (1, 1),
            _ => (0, 0),
        };
        let mut rest = bytes.get(Self::HEADER_BYTES + skipped_bytes..).unwrap_or_default();
        for _ in 0..strings {
            let Ok(string) = std::ffi::CStr::from_bytes_until_nul(rest) else {
                bail!(ProtocolViolation, "invalid string in message");
            };
            // pgwire would replace invalid bytes silently, and so store text that the client never sent.
            utf8(string.to_bytes())?;
            rest = &rest[string.count_bytes() + 1..];
        }
        // What follows a zero byte in a statement, its WHERE perhaps, must not be dropped unnoticed.
        if kind == b'Q' && !rest.is_empty() {
            bail!(ProtocolViolation, "invalid message format: the query holds a zero byte");
        }
        let request = PgWireFrontendMessage::decode(&mut bytes, &decode_context()).map_err(malformed)?;
        Ok((request.ok_or_else(taken_for_a_part)?, footprint))
    }

    pub fn decode_reply(mut self) -> Result<PgWireBackendMessage> {
        PgWireBackendMessage::decode(&mut self.bytes, &decode_context())
            .map_err(malformed)?
            .ok_or_else(taken_for_a_part)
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
