//! The server's certificate and key, ready for handshakes.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use bennu_sql::pg::{Error, Result, error};
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::tokio::tokio_rustls::TlsAcceptor;
use pgwire::tokio::tokio_rustls::rustls::ServerConfig;
use pgwire::tokio::tokio_rustls::rustls::crypto::ring;
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub struct Tls {
    pub(super) acceptor: TlsAcceptor,
    pub(super) scram: ScramServerAuth,
    pub(super) required: bool,
}

impl Tls {
    /// Reads a certificate chain and its private key, both in PEM. If `required`, unencrypted logins are refused.
    pub fn load(certificate: &Path, key: &Path, required: bool) -> Result<Self> {
        let chain_pem = std::fs::read(certificate).map_err(|cause| unusable("certificate", certificate, cause))?;
        let chain = CertificateDer::pem_slice_iter(&chain_pem).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|cause| unusable("certificate", certificate, cause))?;
        let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable("key", key, cause))?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but spares every user a long C build")]
        let provider = ring::default_provider();
        let config = ServerConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| unusable("certificate", certificate, cause))?;

        let mut scram = ScramServerAuth::new();
        if let Err(error) = scram.configure_certificate(&chain_pem) {
            tracing::warn!(%error, "this kind of certificate allows no channel binding");
        }
        Ok(Self { acceptor: TlsAcceptor::from(Arc::new(config)), scram, required })
    }
}

fn unusable(what: &str, file: &Path, cause: impl Display) -> Error {
    error!(ConfigFileError, "cannot use the TLS {what} {}: {cause}", file.display())
}
