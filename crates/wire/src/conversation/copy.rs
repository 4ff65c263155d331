//! COPY in both directions. The SQL layer reads and writes the data's format; here it is only carried.

use std::pin::pin;

use bennu_sql::pg::{Format, Result, bail};
use bennu_sql::{CopyIn, CopyOut, Tag};
use pgwire::messages::PgWireFrontendMessage as Request;
use pgwire::messages::copy::{CopyDone, CopyInResponse, CopyOutResponse, MESSAGE_TYPE_BYTE_COPY_DATA};

use super::Conversation;
use super::rows::{column_count, format_code};

impl Conversation<'_> {
    pub(super) async fn copy_in(&mut self, mut copy: CopyIn) -> Result<Tag> {
        self.peer.socket.send(announce(CopyInResponse::new, copy.is_binary(), copy.column_count())?)?;
        self.peer.flush().await?;
        loop {
            let (request, _footprint) = self.peer.receive().await?.decode_request()?;
            match request {
                Request::CopyData(data) => self.peer.attend(pin!(copy.write(data.data))).await?,
                Request::CopyDone(_) => return self.peer.attend(pin!(copy.finish())).await,
                Request::CopyFail(failure) => bail!(QueryCanceled, "COPY from stdin failed: {}", failure.message),
                // Clients send these after every Execute, before they learn that it began a COPY.
                Request::Flush(_) | Request::Sync(_) => {}
                _ => {
                    self.peer.out_of_step = true;
                    bail!(ProtocolViolation, "unexpected message during COPY from stdin");
                }
            }
        }
    }

    pub(super) async fn copy_out(&mut self, mut copy: CopyOut) -> Result<Tag> {
        self.peer.socket.send(announce(CopyOutResponse::new, copy.is_binary(), copy.column_count())?)?;
        while let Some(chunk) = self.peer.attend(pin!(copy.next())).await? {
            // The protocol promises one row in each message, and drivers rely on it.
            for row in chunk.messages() {
                self.peer.socket.send_with(MESSAGE_TYPE_BYTE_COPY_DATA, |output| {
                    output.extend_from_slice(&row);
                    Ok(())
                })?;
                if self.peer.socket.is_full() {
                    self.peer.flush().await?;
                }
            }
        }
        self.peer.socket.send(CopyDone::new())?;
        Ok(copy.tag())
    }
}

/// Fills in a response that begins a COPY: its format, and the same again for each column.
fn announce<M>(response: fn(i8, i16, Vec<i16>) -> M, is_binary: bool, columns: usize) -> Result<M> {
    let code = format_code(if is_binary { Format::Binary } else { Format::Text });
    Ok(response(is_binary.into(), column_count(columns)?, vec![code; columns]))
}
