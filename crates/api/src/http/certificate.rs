//! The api's own certificate.

use std::sync::Arc;

use anyhow::Context;
use onceword_contracts::Timestamp;
use onceword_settings::ApiSettings;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

#[derive(Clone)]
pub struct Certificate {
    pub(super) key: Arc<CertifiedKey>,
    pub expires_at: Timestamp,
}

impl Certificate {
    /// `None` if the api speaks plain HTTP.
    pub fn read(settings: &ApiSettings) -> anyhow::Result<Option<Self>> {
        let (Some(chain), Some(key)) = (&settings.tls_cert, &settings.tls_key) else { return Ok(None) };
        let chain = chain.read("api.tls_cert")?;
        let key = key.read("api.tls_key")?;
        let chain = CertificateDer::pem_slice_iter(chain.expose().as_bytes()).collect::<Result<Vec<_>, _>>();
        let chain = chain.unwrap_or_default();
        let own = chain.first().and_then(|own| x509_parser::parse_x509_certificate(own).ok());
        let expires_at =
            own.and_then(|(_, own)| Timestamp::from_timestamp(own.validity().not_after.timestamp(), 0));
        let expires_at = expires_at.context("the setting api.tls_cert is not PEM certificates")?;
        let key = PrivateKeyDer::from_pem_slice(key.expose().as_bytes()).ok();
        let key = key.context("the setting api.tls_key is not a PEM private key")?;
        let provider = CryptoProvider::get_default().context("no TLS implementation is installed")?;
        let key = CertifiedKey::from_der(chain, key, provider);
        let key = key.context("the settings api.tls_cert and api.tls_key do not fit together")?;
        Ok(Some(Self { key: Arc::new(key), expires_at }))
    }
}
