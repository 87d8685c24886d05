//! The HTTP client for every server that an operator has named: providers, webhook receivers, verifiers and issuers.

use std::error::Error;
use std::time::Duration;

use onceword_settings::SecretSetting;
use reqwest::{Certificate, Client, ClientBuilder, Proxy, Response};
use url::Url;

use crate::SetupError;

/// Well under the minute that load balancers allow. A request that races their close ends as unknown.
pub(crate) const MAX_IDLE_TIME: Duration = Duration::from_secs(15);
/// What is wrong with a `ca_cert`. Most often, a path was given as if it were the certificate.
pub(crate) const NOT_PEM: &str = "holds no PEM certificate; a path is written { file = \"path\" }";

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error("the answer is too large")]
    TooLarge,
}

/// Makes ring the process's TLS implementation. Any number of calls is fine.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, which we trade for a simpler build")]
pub fn install_tls() {
    // The only error is that one is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// It makes each request once, follows no redirect, and ignores the environment's proxy. `ca_setting` is the name of
/// `ca_cert`, for errors.
pub fn build(
    needs_tls: bool,
    proxy: Option<Url>,
    ca_cert: &Option<SecretSetting>,
    ca_setting: &str,
    adjust: impl FnOnce(ClientBuilder) -> ClientBuilder,
) -> Result<Client, SetupError> {
    let tls_error = |source| SetupError::Tls { setting: ca_setting.to_owned(), source };
    install_tls();
    let mut builder = Client::builder()
        .user_agent(concat!("onceword/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_proxy()
        .pool_idle_timeout(MAX_IDLE_TIME);
    let needs_tls = needs_tls || proxy.as_ref().is_some_and(|url| url.scheme() == "https");
    if let Some(url) = proxy {
        builder = builder.proxy(Proxy::all(url).map_err(tls_error)?);
    }
    if let Some(pem) = ca_cert {
        let certificates =
            Certificate::from_pem_bundle(pem.read(ca_setting)?.expose().as_bytes()).map_err(tls_error)?;
        if certificates.is_empty() {
            return Err(SetupError::Invalid { setting: ca_setting.to_owned(), problem: NOT_PEM });
        }
        builder = builder.tls_certs_only(certificates);
    } else if !needs_tls {
        // Keeps the client from looking for a CA bundle that it will not need.
        builder = builder.tls_certs_only([]);
    }
    adjust(builder).build().map_err(tls_error)
}

pub async fn read_body(response: &mut Response, max_bytes: usize) -> Result<Vec<u8>, CallError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > max_bytes {
            return Err(CallError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The innermost cause tells a bad certificate from a dead host, and quotes no URL.
pub fn cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
