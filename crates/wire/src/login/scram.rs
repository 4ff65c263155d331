//! SCRAM-SHA-256, by which a client proves that it knows a password without sending it.
//!
//! Invariant: an unknown role goes through the same exchange as a known one, and fails with the same words.

use base64::prelude::{BASE64_STANDARD, Engine};
use bennu_sql::pg::{Result, bail, error};
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, ScramServerAuth};
use pgwire::error::PgWireError;
use pgwire::messages::PgWireFrontendMessage;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};
use sha2::{Digest, Sha256};

use crate::socket::{LOGIN_MESSAGE_BYTES_MAX, Socket, malformed};
use crate::tls::Tls;

const PLAIN_MECHANISM: &str = "SCRAM-SHA-256";
/// Ties the proof to the server's certificate, so that a machine in between cannot pass it on.
const BOUND_MECHANISM: &str = "SCRAM-SHA-256-PLUS";
const SALT_BYTES: usize = 16;

/// Reads a role's stored verifier: `SCRAM-SHA-256$iterations:salt$stored key:server key`.
pub fn secret(verifier: &str) -> Option<ScramSecret> {
    let [PLAIN_MECHANISM, iterations, salt, stored_key, server_key] =
        verifier.split(['$', ':']).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let [salt, stored_key, server_key] = [salt, stored_key, server_key].map(|part| BASE64_STANDARD.decode(part).ok());
    let iterations = iterations.parse().ok()?;
    Some(ScramSecret::Verifier { salt: salt?, iterations, stored_key: stored_key?, server_key: server_key? })
}

/// A secret that no password matches.
pub fn decoy(seed: &[u8], user: &str) -> ScramSecret {
    let salt = Sha256::new().chain_update(seed).chain_update(user).finalize()[..SALT_BYTES].to_vec();
    ScramSecret::verifier_from_salted_password(salt, rand::random::<[u8; 32]>().to_vec(), SCRAM_ITERATIONS)
}

pub async fn authenticate(socket: &mut Socket, user: &str, secret: ScramSecret, tls: Option<&Tls>) -> Result<()> {
    let scram = tls.map_or_else(ScramServerAuth::new, |tls| tls.scram.clone());
    let mut mechanisms = vec![PLAIN_MECHANISM.to_owned()];
    if scram.supports_channel_binding() {
        mechanisms.insert(0, BOUND_MECHANISM.to_owned());
    }

    let first = challenge(socket, Authentication::SASL(mechanisms.clone())).await?;
    let first = first.into_sasl_initial_response().map_err(malformed)?;
    if !mechanisms.contains(&first.auth_method) {
        bail!(ProtocolViolation, "client selected an invalid SASL authentication mechanism");
    }
    let (salt_and_nonce, scram) =
        scram.on_client_first_message_with_secret(&first.data.unwrap_or_default(), secret).map_err(malformed)?;

    let proof = challenge(socket, Authentication::SASLContinue(salt_and_nonce.into())).await?;
    let proof = proof.into_sasl_response().map_err(malformed)?;
    let signature = scram.on_client_final_message(&proof.data).map_err(|cause| match cause {
        PgWireError::InvalidPassword(_) => {
            error!(InvalidPassword, "password authentication failed for user \"{user}\"")
        }
        cause => malformed(cause),
    })?;
    socket.send(Authentication::SASLFinal(signature.into()))
}

async fn challenge(socket: &mut Socket, request: Authentication) -> Result<PasswordMessageFamily> {
    socket.send(request)?;
    socket.flush().await?;
    match socket.receive(LOGIN_MESSAGE_BYTES_MAX).await?.decode_request()?.0 {
        PgWireFrontendMessage::PasswordMessageFamily(response) => Ok(response),
        _ => bail!(ProtocolViolation, "expected a password response"),
    }
}
