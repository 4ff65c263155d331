//! The client's end of a conversation: its socket, tied to the connection's interrupt.
//!
//! Invariant: neither outwaits the other. Terminating the connection ends a wait on the socket, and a socket that
//! closes interrupts long work.

use std::time::Duration;

use bennu_sql::pg::{Error, Result, error};
use bennu_sql::{Connection, Engine, Interrupt};
use tokio::time::sleep;

use crate::socket::{Frame, MESSAGE_BYTES_MAX, Socket};

/// Work that has run this long is given up if its client goes. Shorter work is finished, as PostgreSQL would.
const WATCH_CLIENT_AFTER: Duration = Duration::from_secs(1);

pub struct Peer<'a> {
    pub socket: &'a mut Socket,
    interrupt: Interrupt,
    engine: Engine,
    /// Set once a read or write has failed, after which no message can be trusted to start where it should.
    pub out_of_step: bool,
}

impl<'a> Peer<'a> {
    pub fn new(socket: &'a mut Socket, connection: &Connection) -> Self {
        Self { socket, interrupt: connection.interrupt(), engine: connection.engine().clone(), out_of_step: false }
    }

    pub async fn receive(&mut self) -> Result<Frame> {
        let frame = tokio::select! {
            biased;
            () = self.interrupt.terminated() => Err(terminated()),
            frame = self.socket.receive_counted(MESSAGE_BYTES_MAX, &self.engine) => frame,
        };
        frame.inspect_err(|_| self.out_of_step = true)
    }

    pub async fn flush(&mut self) -> Result<()> {
        let flushed = tokio::select! {
            biased;
            flushed = self.socket.flush() => flushed,
            () = self.interrupt.terminated() => Err(terminated()),
        };
        flushed.inspect_err(|_| self.out_of_step = true)
    }

    /// Awaits `work`, and interrupts it if the client goes away, so that its locks and its CPU are freed.
    pub async fn attend<T>(&mut self, mut work: impl Future<Output = T> + Unpin) -> T {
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
