//! TLS: the server's certificate and key, ready for handshakes, and the handshake of Bennu's own client.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use bennu_sql::pg::{Error, Result, error};
use pgwire::api::auth::sasl::scram::ScramServerAuth;
use pgwire::tokio::tokio_rustls::client::TlsStream;
use pgwire::tokio::tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use pgwire::tokio::tokio_rustls::rustls::pki_types::pem::PemObject;
use pgwire::tokio::tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use pgwire::tokio::tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use pgwire::tokio::tokio_rustls::{TlsAcceptor, TlsConnector};
use tokio::net::TcpStream;

pub struct Tls {
    pub(crate) acceptor: TlsAcceptor,
    pub(crate) scram: ScramServerAuth,
    pub(crate) required: bool,
}

impl Tls {
    /// Reads a certificate chain and its private key, both in PEM. If `required`, unencrypted logins are refused.
    pub fn load(certificate: &Path, key: &Path, required: bool) -> Result<Self> {
        let chain_pem = std::fs::read(certificate).map_err(|cause| unusable("certificate", certificate, cause))?;
        let chain = CertificateDer::pem_slice_iter(&chain_pem).collect::<Result<Vec<_>, _>>();
        let chain = chain.map_err(|cause| unusable("certificate", certificate, cause))?;
        let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unusable("key", key, cause))?;
        let config = ServerConfig::builder_with_provider(provider())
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

/// Shakes hands with `host`, whose certificate must be signed by one in the PEM file `trusted`.
pub async fn encrypt_as_client(stream: TcpStream, host: &str, trusted: &Path) -> Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    for root in CertificateDer::pem_file_iter(trusted).map_err(|cause| unusable("certificate", trusted, cause))? {
        let root = root.map_err(|cause| unusable("certificate", trusted, cause))?;
        roots.add(root).map_err(|cause| unusable("certificate", trusted, cause))?;
    }
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = builder.map_err(Error::internal)?.with_root_certificates(roots).with_no_client_auth();
    let failed = |cause: &dyn Display| error!(ConnectionFailure, "the TLS handshake with {host} failed: {cause}");
    let name = ServerName::try_from(host.to_owned()).map_err(|cause| failed(&cause))?;
    TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(|cause| failed(&cause))
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but spares every user a long C build")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn unusable(what: &str, file: &Path, cause: impl Display) -> Error {
    error!(ConfigFileError, "cannot use the TLS {what} {}: {cause}", file.display())
}
