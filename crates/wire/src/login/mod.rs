//! From a new socket to a connection: encryption, the start-up packet, and the password.
//!
//! Invariant: a [`Connection`] exists only after its client has proved who it is, and any error ends the socket. So no
//! statement can run unauthenticated.

mod options;
mod scram;

use std::sync::Arc;

use bennu_sql::pg::{Result, bail, error, utf8};
use bennu_sql::{Connection, Engine};
use pgwire::messages::Message;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, GssEncRequest, NegotiateProtocolVersion, SecretKey, SslRequest, Startup,
};

use crate::admissions::{Admission, Admissions, CancelKey};
use crate::socket::{Socket, decode_context, malformed};
use crate::tls::Tls;

const SUPERUSER: &str = "bennu";

pub async fn superuser_has_password(engine: &Engine) -> Result<bool> {
    Ok(engine.role(SUPERUSER).await?.is_some_and(|role| role.password.is_some()))
}

/// What every login to one server passes through.
pub struct Gate {
    engine: Engine,
    admissions: Arc<Admissions>,
    tls: Option<Tls>,
    /// Whether only loopback is served. Otherwise nobody gets in without a password, even if the superuser loses its own.
    is_local: bool,
    /// Makes the salt offered for an unknown role as steady, and as unguessable, as a real one.
    decoy_seed: [u8; 32],
}

impl Gate {
    pub fn new(engine: Engine, admissions: Arc<Admissions>, tls: Option<Tls>, is_local: bool) -> Self {
        Self { engine, admissions, tls, is_local, decoy_seed: rand::random() }
    }

    /// `None` if the socket came only to cancel another's statement.
    pub async fn log_in(&self, socket: &mut Socket) -> Result<Option<(Connection, Admission)>> {
        let Some((startup, tls)) = self.greet(socket).await? else { return Ok(None) };
        if tls.is_none() && self.tls.as_ref().is_some_and(|tls| tls.required) {
            return Err(error!(InvalidAuthorizationSpecification, "this server accepts only encrypted connections")
                .with_hint("Connect with sslmode=require, or better, sslmode=verify-full."));
        }

        let (extensions, parameters): (Vec<_>, Vec<_>) =
            startup.parameters.into_iter().partition(|(name, _)| name.starts_with("_pq_."));
        if startup.protocol_number_minor > 0 || !extensions.is_empty() {
            let unknown = extensions.into_iter().map(|(name, _)| name).collect();
            socket.send(NegotiateProtocolVersion::new(Startup::PROTOCOL_VERSION_3_0, unknown))?;
        }
        let login = options::login(parameters)?;

        let verifier = self.engine.role(&login.user).await?.and_then(|role| role.password.clone());
        if verifier.is_some() || login.user != SUPERUSER || !self.is_local {
            let secret = verifier.as_deref().and_then(scram::secret);
            let secret = secret.unwrap_or_else(|| scram::decoy(&self.decoy_seed, &login.user));
            scram::authenticate(socket, &login.user, secret, tls).await?;
        }
        socket.send(Authentication::Ok)?;

        let connection = self.engine.connect(login).await?;
        let admission = self.admissions.admit(&connection)?;
        socket.send(BackendKeyData::new(admission.key.process_id, SecretKey::I32(admission.key.secret)))?;
        Ok(Some((connection, admission)))
    }

    /// Reads up to the start-up packet, and gives it with the encryption that the client chose on the way.
    async fn greet(&self, socket: &mut Socket) -> Result<Option<(Startup, Option<&Tls>)>> {
        let mut encryption = None;
        loop {
            let mut packet = socket.receive_greeting().await?;
            if SslRequest::is_ssl_request_packet(&packet) && encryption.is_none() {
                encryption = self.tls.as_ref();
                socket.send(if encryption.is_some() { SslResponse::Accept } else { SslResponse::Refuse })?;
                socket.flush().await?;
                if let Some(tls) = encryption {
                    socket.encrypt(&tls.acceptor).await?;
                }
            } else if GssEncRequest::is_gss_enc_request_packet(&packet) {
                socket.send(GssEncResponse::Refuse)?;
                socket.flush().await?;
            } else if CancelRequest::is_cancel_request_packet(&packet) {
                if let Ok(Some(request)) = CancelRequest::decode(&mut packet, &decode_context())
                    && let Some(secret) = request.secret_key.as_i32()
                {
                    self.admissions.cancel(CancelKey { process_id: request.pid, secret });
                }
                return Ok(None);
            } else {
                let [_, _, _, _, 0, 3, _, _, ref parameters @ ..] = packet[..] else {
                    bail!(FeatureNotSupported, "unsupported frontend protocol: the server speaks version 3.0");
                };
                parameters.split(|&byte| byte == 0).try_for_each(|string| utf8(string).map(drop))?;
                if !parameters.ends_with(b"\0\0") {
                    bail!(ProtocolViolation, "invalid startup packet layout: expected terminator as last byte");
                }
                let startup = Startup::decode(&mut packet, &decode_context()).map_err(malformed)?;
                return Ok(startup.map(|startup| (startup, encryption)));
            }
        }
    }
}
