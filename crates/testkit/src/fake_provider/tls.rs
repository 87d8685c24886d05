//! The fake's certificate for 127.0.0.1. Its key was made for these tests and guards nothing.

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub const CA: &str = include_str!("../../fixtures/providers/fake-ca.pem");
const CERTIFICATE: &[u8] = include_bytes!("../../fixtures/providers/fake-tls-certificate.pem");
const KEY: &[u8] = include_bytes!("../../fixtures/providers/fake-tls-key.der");

pub fn config() -> ServerConfig {
    onceword_providers::install_tls();
    let ring = CryptoProvider::get_default().expect("just installed").clone();
    let chain = vec![CertificateDer::from_pem_slice(CERTIFICATE).expect("the fixture is a certificate")];
    let config = ServerConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()
        .expect("ring speaks TLS")
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(KEY.into()));
    config.expect("the key fits the certificate")
}
