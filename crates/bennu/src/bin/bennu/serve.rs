//! `bennu serve`: the Postgres protocol on a port, until a signal.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use bennu_sql::pg::text::quote_literal;
use bennu_sql::pg::{Result, bail};
use bennu_sql::{Engine, Login};
use bennu_wire::{Server, ServerOptions, Tls};
use tokio::signal::unix::{SignalKind, signal};

use crate::folder::Folder;

/// Serve the Postgres protocol, until SIGINT or SIGTERM
///
/// The superuser `bennu` is given the password in the variable BENNU_PASSWORD, if that is set, and keeps it. Until it
/// has one, it logs in without, and the server listens only on loopback.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    folder: Folder,

    /// The address to listen on. Port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:5433")]
    listen: String,

    /// The most clients that may be connected at once
    #[arg(long, value_name = "N", default_value_t = ServerOptions::DEFAULT_MAX_CONNECTIONS)]
    max_connections: usize,

    /// Log statements that take at least this many milliseconds. 0 logs them all
    #[arg(long, value_name = "N", default_value_t = 1000)]
    slow_ms: u64,

    /// The certificate chain, in PEM, to offer to clients that ask for TLS
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Refuse clients that do not use TLS
    #[arg(long, requires = "tls_cert")]
    require_tls: bool,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    // Before the folder is opened, so that a signal during recovery is also a clean stop.
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let tls = arguments.tls_cert.zip(arguments.tls_key);
    let options = ServerOptions {
        max_connections: arguments.max_connections,
        tls: tls.map(|(certificate, key)| Tls::load(&certificate, &key, arguments.require_tls)).transpose()?,
        slow_after: Duration::from_millis(arguments.slow_ms),
    };
    let password = password()?;

    let serve = async |engine: &Engine| {
        if let Some(password) = &password {
            set_superuser_password(engine, password).await?;
        }
        let server = Server::bind(engine.clone(), &arguments.listen, options).await?;
        announce(server.address()?);
        let signalled = async {
            tokio::select! {
                _ = interrupt.recv() => tracing::info!("stopping on SIGINT"),
                _ = terminate.recv() => tracing::info!("stopping on SIGTERM"),
            }
        };
        server.run(signalled).await;
        Ok(ExitCode::SUCCESS)
    };
    arguments.folder.with_engine(serve).await
}

/// Not a flag, which every user of the machine could read in the list of processes.
fn password() -> Result<Option<String>> {
    match std::env::var("BENNU_PASSWORD") {
        Ok(password) if password.is_empty() => bail!(ConfigFileError, "BENNU_PASSWORD is set, but empty"),
        Ok(password) => Ok(Some(password)),
        Err(std::env::VarError::NotPresent) => Ok(None),
        Err(std::env::VarError::NotUnicode(_)) => bail!(ConfigFileError, "BENNU_PASSWORD is not valid UTF-8"),
    }
}

async fn set_superuser_password(engine: &Engine, password: &str) -> Result<()> {
    // Hashed here, since SQL would take a password that looks like a verifier for one.
    let verifier = quote_literal(&postgres_protocol::password::scram_sha_256(password.as_bytes()));
    let superuser = Login::default();
    let sql = format!("ALTER ROLE {} PASSWORD {verifier}", superuser.user);
    let mut connection = engine.connect(superuser).await?;
    for statement in connection.parse(&sql)? {
        connection.run(statement).await?;
    }
    connection.sync().await
}

fn announce(address: SocketAddr) {
    let host = if address.ip().is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { address.ip() };
    let port = address.port();
    // A server whose output nobody reads still serves.
    let _ = writeln!(io::stdout(), "Listening on {address}. Connect with: psql -h {host} -p {port} -U bennu bennu");
}
