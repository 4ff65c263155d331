//! From a URL to a client that is logged in.
//!
//! Invariant: where TLS is asked for, nothing is sent until the server's certificate has been verified.

use std::path::Path;

use bennu_sql::Login;
use bennu_sql::pg::{Result, bail, error};
use percent_encoding::percent_decode_str;
use pgwire::messages::PgWireBackendMessage as Reply;
use pgwire::messages::startup::{Authentication, SASLInitialResponse, SASLResponse, SslRequest, Startup};
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use super::{Client, unexpected};
use crate::socket::Socket;
use crate::tls::encrypt_as_client;

const DEFAULT_PORT: u16 = 5433;

impl Client {
    /// Logs in at `postgres://[USER[:PASSWORD]@]HOST[:PORT][/DATABASE][?NAME=VALUE&...]`. `password` serves if the URL
    /// has none. With `trusted`, a PEM file, it uses TLS and requires a certificate signed by one of those.
    pub async fn connect(url: &str, password: Option<&str>, trusted: Option<&Path>) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| ["postgres", "postgresql"].contains(&url.scheme()));
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?.trim_matches(['[', ']']))))
        else {
            bail!(InvalidParameterValue, "the URL must be of the form postgres://bennu@127.0.0.1:5433/bennu");
        };
        let startup = startup(url, trusted.is_some())?;
        let socket = dial(host, url.port().unwrap_or(DEFAULT_PORT), trusted).await?;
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
}

fn startup(url: &Url, is_encrypted: bool) -> Result<Startup> {
    let (mut startup, Login { user, database, .. }) = (Startup::new(), Login::default());
    let parts = [("user", url.username(), user), ("database", url.path().trim_start_matches('/'), database)];
    for (name, part, default) in parts {
        startup.parameters.insert(name.to_owned(), if part.is_empty() { default } else { decoded(part) });
    }
    for (name, value) in url.query_pairs() {
        if name != "sslmode" {
            startup.parameters.insert(name.into_owned(), value.into_owned());
        } else if !is_encrypted && !["disable", "allow", "prefer"].contains(&&*value) {
            bail!(InvalidParameterValue, "the URL asks for TLS, but no certificate to trust is given");
        }
    }
    Ok(startup)
}

fn decoded(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

async fn dial(host: &str, port: u16, trusted: Option<&Path>) -> Result<Socket> {
    let stream = TcpStream::connect((host, port)).await;
    let mut stream = stream.map_err(|cause| error!(ConnectionFailure, "cannot connect to {host}:{port}: {cause}"))?;
    stream.set_nodelay(true)?;
    let Some(trusted) = trusted else { return Ok(Socket::new(stream)) };
    let request = [SslRequest::BODY_SIZE as i32, SslRequest::BODY_MAGIC_NUMBER].map(i32::to_be_bytes);
    stream.write_all(request.as_flattened()).await?;
    if stream.read_u8().await? != b'S' {
        bail!(ConnectionFailure, "the server at {host}:{port} does not offer TLS");
    }
    Ok(Socket::new(encrypt_as_client(stream, host, trusted).await?))
}
