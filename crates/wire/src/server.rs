//! The listener: one task for each client, from its first byte to its last.
//!
//! Invariant: nothing that one client does, a panic included, ends another's task or the server.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bennu_sql::Engine;
use bennu_sql::pg::{Result, SqlState, error};
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::admissions::Admissions;
use crate::conversation::Conversation;
use crate::login::{self, Gate};
use crate::socket::Socket;
use crate::tls::Tls;

/// PostgreSQL's `authentication_timeout`: silent sockets must not hold their places for ever.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(60);
/// Sockets allowed beyond the connection limit, so that a full server still hears cancels and can say that it is full.
const EXTRA_SOCKETS: usize = 256;
/// How long the last words of a connection may wait for a client that is not reading.
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a shutdown waits for interrupted statements, and commits under way, before it drops their tasks.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
/// A failed accept mostly means that no file descriptor is left, which only time mends.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct ServerOptions {
    pub max_connections: usize,
    pub tls: Option<Tls>,
    /// Statements that take at least this long are logged.
    pub slow_after: Duration,
}

impl ServerOptions {
    /// With `EXTRA_SOCKETS` and the store's files, this fits the usual allowance of 1,024 file descriptors.
    pub const DEFAULT_MAX_CONNECTIONS: usize = 500;
}

impl Default for ServerOptions {
    fn default() -> Self {
        Self { max_connections: Self::DEFAULT_MAX_CONNECTIONS, tls: None, slow_after: Duration::MAX }
    }
}

/// A bound port that serves one engine.
pub struct Server {
    listener: TcpListener,
    sockets_max: usize,
    slow_after: Duration,
    admissions: Arc<Admissions>,
    gate: Arc<Gate>,
}

impl Server {
    /// Binds `HOST:PORT`. While the superuser has no password, only a loopback address is allowed.
    pub async fn bind(engine: Engine, address: &str, options: ServerOptions) -> Result<Self> {
        let cannot_listen = |cause| error!(IoError, "cannot listen on {address}: {cause}");
        let candidates: Vec<SocketAddr> = lookup_host(address).await.map_err(cannot_listen)?.collect();
        let is_local = candidates.iter().all(|candidate| candidate.ip().is_loopback());
        if !is_local && !login::superuser_has_password(&engine).await? {
            return Err(error!(ConfigFileError, "will not listen on {address} while the superuser has no password")
                .with_hint("Set a password in BENNU_PASSWORD, or listen on a loopback address such as 127.0.0.1."));
        }
        let listener = TcpListener::bind(&candidates[..]).await.map_err(cannot_listen)?;
        let sockets_max = options.max_connections.saturating_add(EXTRA_SOCKETS);
        let admissions = Admissions::new(options.max_connections);
        let gate = Gate::new(engine, Arc::clone(&admissions), options.tls, is_local);
        Ok(Self { listener, sockets_max, slow_after: options.slow_after, admissions, gate: Arc::new(gate) })
    }

    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Serves until `shutdown` resolves, then ends every connection, rolling back its open transaction.
    /// The engine is left open.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let mut shutdown = pin!(shutdown);
        let mut tasks = JoinSet::new();
        loop {
            tokio::select! {
                () = &mut shutdown => break,
                Some(_) = tasks.join_next() => {}
                accepted = self.listener.accept(), if tasks.len() < self.sockets_max => match accepted {
                    Ok((stream, peer)) => drop(tasks.spawn(serve(Arc::clone(&self.gate), stream, peer, self.slow_after))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_RETRY_DELAY).await;
                    }
                },
            }
        }
        drop(self.listener);
        self.admissions.terminate_all();
        let all_ended = async { while tasks.join_next().await.is_some() {} };
        if timeout(SHUTDOWN_TIMEOUT, all_ended).await.is_err() {
            tasks.shutdown().await;
        }
    }
}

async fn serve(gate: Arc<Gate>, stream: TcpStream, peer: SocketAddr, slow_after: Duration) {
    // Replies are already gathered into one write, so the kernel's own gathering would only delay them.
    if let Err(error) = stream.set_nodelay(true) {
        tracing::debug!(%peer, %error, "cannot set TCP_NODELAY");
    }
    let mut socket = Socket::new(stream);
    let Err(error) = converse(&gate, &mut socket, slow_after).await else { return };
    match error.state {
        SqlState::ConnectionFailure | SqlState::AdminShutdown => tracing::debug!(%peer, %error, "connection ended"),
        state => tracing::warn!(%peer, %state, error = ?error.message, "connection closed"),
    }
    if socket.send_error("FATAL", &error).is_ok() {
        // The client may be gone, and there is nobody else to tell.
        let _ = timeout(FAREWELL_TIMEOUT, socket.flush()).await;
    }
}

/// Any error ends the connection.
async fn converse(gate: &Gate, socket: &mut Socket, slow_after: Duration) -> Result<()> {
    let login = timeout(LOGIN_TIMEOUT, gate.log_in(socket)).await;
    let Some((mut connection, admission)) = login.map_err(|_| error!(QueryCanceled, "login timed out"))?? else {
        return Ok(());
    };
    let ending = Conversation::new(socket, &mut connection, slow_after).run().await;
    drop(admission);
    connection.close().await;
    ending
}
