//! TLS for a mail server, whose certificate is often self-signed.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;

use super::failure::{Failure, SmtpStage};
use super::link::{Link, Stream, within};
use crate::http_client::{NOT_PEM, install_tls};
use crate::setup::{Setup, SetupError};

pub struct Tls {
    connector: TlsConnector,
    name: ServerName<'static>,
}

#[expect(deprecated, reason = "`install_tls` has chosen the implementation")]
impl Tls {
    pub fn new(setup: &Setup, host: String) -> Result<Self, SetupError> {
        install_tls();
        let config = if setup.settings.ca_cert.is_some() {
            let pem = setup.secret("ca_cert", &setup.settings.ca_cert)?;
            let trust =
                GivenCertificates::new(pem.expose()).ok_or_else(|| setup.invalid("ca_cert", NOT_PEM))?;
            ClientConfig::builder()
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(trust))
                .with_no_client_auth()
        } else {
            let problem = "must hold a valid certificate, unless the system's CA bundle is installed";
            ClientConfig::with_platform_verifier().map_err(|_| setup.invalid("ca_cert", problem))?
        };
        let name =
            host.try_into().map_err(|_| setup.invalid("url", "must have a host name or IP address"))?;
        Ok(Self { connector: Arc::new(config).into(), name })
    }

    pub async fn encrypt(&self, stream: impl Stream + 'static, by: Instant) -> Result<Link, Failure> {
        within(by, SmtpStage::StartTls, self.connector.connect(self.name.clone(), stream))
            .await
            .map(Link::new)
    }
}

/// Trusts what these certificates have issued, and a server that shows one of them as its own.
#[derive(Debug)]
struct GivenCertificates {
    all: Vec<CertificateDer<'static>>,
    as_issuers: Arc<WebPkiServerVerifier>,
}

#[expect(deprecated, reason = "`install_tls` has chosen the implementation")]
impl GivenCertificates {
    fn new(pem: &str) -> Option<Self> {
        let all = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok()?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(all.iter().cloned());
        Some(Self { all, as_issuers: WebPkiServerVerifier::builder(roots.into()).build().ok()? })
    }
}

impl ServerCertVerifier for GivenCertificates {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // The handshake's signature still has to prove that the server holds its key.
        if self.all.iter().any(|given| given == shown) {
            return Ok(ServerCertVerified::assertion());
        }
        self.as_issuers.verify_server_cert(shown, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.as_issuers.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.as_issuers.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.as_issuers.supported_verify_schemes()
    }
}
