//! SCRAM-SHA-256, by which a client proves that it knows a password without sending it.
//!
//! Invariant: an unknown role goes through the same exchange as a known one, and fails with the same words.

use bennu_sql::pg::{Result, bail, error};
use pgwire::api::auth::sasl::scram::{SCRAM_ITERATIONS, ScramSecret, ScramServerAuth, gen_salted_password};
use pgwire::error::PgWireError;
use pgwire::messages::PgWireFrontendMessage;
use pgwire::messages::startup::{Authentication, PasswordMessageFamily};
use sha2::{Digest, Sha256};

use super::Tls;
use crate::socket::{LOGIN_MESSAGE_BYTES_MAX, Socket, malformed};

const PLAIN_MECHANISM: &str = "SCRAM-SHA-256";
/// Ties the proof to the server's certificate, so that a machine in between cannot pass it on.
const BOUND_MECHANISM: &str = "SCRAM-SHA-256-PLUS";
const SALT_BYTES: usize = 16;

/// What the server keeps of a password.
#[derive(Clone)]
pub struct Verifier {
    salt: Vec<u8>,
    salted_password: Vec<u8>,
}

impl Verifier {
    pub fn of_password(password: &str) -> Self {
        let salt = rand::random::<[u8; SALT_BYTES]>().to_vec();
        Self { salted_password: gen_salted_password(password, &salt, SCRAM_ITERATIONS), salt }
    }

    /// One that no password matches.
    pub fn decoy(seed: &[u8], user: &str) -> Self {
        let salt = Sha256::new().chain_update(seed).chain_update(user).finalize()[..SALT_BYTES].to_vec();
        Self { salt, salted_password: rand::random::<[u8; 32]>().to_vec() }
    }

    fn into_secret(self) -> ScramSecret {
        ScramSecret::verifier_from_salted_password(self.salt, self.salted_password, SCRAM_ITERATIONS)
    }
}

pub async fn authenticate(socket: &mut Socket, user: &str, verifier: Verifier, tls: Option<&Tls>) -> Result<()> {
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
    let (salt_and_nonce, scram) = scram
        .on_client_first_message_with_secret(&first.data.unwrap_or_default(), verifier.into_secret())
        .map_err(malformed)?;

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
    match socket.receive(LOGIN_MESSAGE_BYTES_MAX).await?.decode()? {
        PgWireFrontendMessage::PasswordMessageFamily(response) => Ok(response),
        _ => bail!(ProtocolViolation, "expected a password response"),
    }
}
