//! A private CA's certificate for 127.0.0.1, for every local server. Its key was made for these tests and guards nothing.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub const CA: &str = include_str!("../fixtures/providers/fake-ca.pem");
/// Has signed nothing that a test meets.
pub const WRONG_CA: &str = include_str!("../fixtures/providers/wrong-ca.pem");
pub const CERTIFICATE: &str = include_str!("../fixtures/providers/fake-tls-certificate.pem");
const KEY: &[u8] = include_bytes!("../fixtures/providers/fake-tls-key.der");

pub fn key_pem() -> String {
    let lines: String = KEY.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN PRIVATE KEY-----\n{lines}-----END PRIVATE KEY-----\n")
}

pub fn config() -> ServerConfig {
    onceword_providers::http_client::install_tls();
    let ring = CryptoProvider::get_default().expect("just installed").clone();
    let chain =
        vec![CertificateDer::from_pem_slice(CERTIFICATE.as_bytes()).expect("the fixture is a certificate")];
    let config = ServerConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()
        .expect("ring speaks TLS")
        .with_no_client_auth()
        .with_single_cert(chain, PrivateKeyDer::Pkcs8(KEY.into()));
    config.expect("the key fits the certificate")
}
