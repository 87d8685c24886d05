//! The HTTP client of one provider. A request is made once, to the configured origin and no other.

use std::error::Error;
use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, HeaderName, HeaderValue};
use onceword_contracts::Reason;
use onceword_settings::ProviderKind;
use reqwest::{Certificate, Client, Proxy, Request, RequestBuilder};
use url::Url;

use crate::answer::Answer;
use crate::client_span::ClientSpan;
use crate::setup::{Setup, SetupError, is_loopback};

/// Far above any answer that we ask for.
const MAX_ANSWER_BYTES: usize = 4 << 20;
pub(crate) const MAX_CONNECT_TIME: Duration = Duration::from_secs(3);
/// Well under the minute that load balancers allow. A request that races their close ends as unknown.
pub(crate) const MAX_IDLE_TIME: Duration = Duration::from_secs(15);
/// What is wrong with a `ca_cert`. Most often, a path was given as if it were the certificate.
pub(crate) const NOT_PEM: &str = "holds no PEM certificate; a path is written { file = \"path\" }";

/// Makes ring the process's TLS implementation. Any number of calls is fine.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, which we trade for a simpler build")]
pub fn install_tls() {
    // The only error is that one is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub(crate) struct Transport {
    client: Client,
    base: Url,
}

impl Transport {
    /// For the provider's API, at the setting `url` or else at `default_url`.
    pub fn to_api(
        setup: &Setup,
        default_url: &str,
        credential: Option<(HeaderName, HeaderValue)>,
    ) -> Result<Self, SetupError> {
        let mut headers = HeaderMap::from_iter(credential);
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        Self::new(setup, "url", setup.settings.url.as_ref().map_or(default_url, Url::as_str), headers)
    }

    /// `key` is the setting that `base` came from.
    pub fn new(setup: &Setup, key: &str, base: &str, headers: HeaderMap) -> Result<Self, SetupError> {
        let base = check_base(base, setup.settings.kind).map_err(|problem| setup.invalid(key, problem))?;
        let tls_error = |source| SetupError::Tls { setting: setup.full_name("ca_cert"), source };
        install_tls();
        let mut builder = Client::builder()
            .user_agent(concat!("onceword/", env!("CARGO_PKG_VERSION")))
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            // Ends before the whole call does, so that a dead host is known not to have the mail.
            .connect_timeout(MAX_CONNECT_TIME.min(setup.settings.timeout / 2))
            .pool_idle_timeout(MAX_IDLE_TIME);
        let proxy = setup.proxy()?;
        if let Some(proxy) = &proxy {
            builder =
                builder.proxy(Proxy::all(proxy.clone()).map_err(|_| setup.invalid("proxy", "is not a URL"))?);
        }
        if base.scheme() == "http" && proxy.is_none_or(|proxy| proxy.scheme() == "http") {
            // Keeps the client from looking for a CA bundle that it will not need.
            builder = builder.tls_certs_only([]);
        } else if setup.settings.ca_cert.is_some() {
            let pem = setup.secret("ca_cert", &setup.settings.ca_cert)?;
            let certificates = Certificate::from_pem_bundle(pem.expose().as_bytes()).map_err(tls_error)?;
            if certificates.is_empty() {
                return Err(setup.invalid("ca_cert", NOT_PEM));
            }
            builder = builder.tls_certs_only(certificates);
        }
        Ok(Self { client: builder.build().map_err(tls_error)?, base })
    }

    /// Each segment is escaped, so one that came from a provider cannot change the route.
    fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        url
    }

    pub fn get(&self, segments: &[&str]) -> RequestBuilder {
        self.client.get(self.url(segments))
    }

    /// For a URL that came from outside. `None` unless it is at this transport's origin.
    pub fn get_own(&self, url: &Url) -> Option<RequestBuilder> {
        let is_own = url.scheme() == self.base.scheme() && url.origin() == self.base.origin();
        (is_own && url.username().is_empty() && url.password().is_none())
            .then(|| self.client.get(url.clone()))
    }

    pub fn post(&self, segments: &[&str]) -> RequestBuilder {
        self.client.post(self.url(segments))
    }

    /// To the configured URL exactly as it was given.
    pub fn post_to_base(&self) -> RequestBuilder {
        self.client.post(self.base.clone())
    }
}

fn check_base(base: &str, kind: ProviderKind) -> Result<Url, &'static str> {
    let url = Url::parse(base).map_err(|_| "is not a URL")?;
    let allows_plain = is_loopback(&url) || kind == ProviderKind::Mailpit;
    if url.scheme() != "https" && !(url.scheme() == "http" && allows_plain) {
        return Err("must begin with https:// (http:// is only for loopback and for Mailpit)");
    }
    // An operator's own endpoint may need a query, as for the key of a cloud function.
    let stray_query = url.query().filter(|_| kind != ProviderKind::Http);
    if !url.username().is_empty() || url.password().is_some() || stray_query.or(url.fragment()).is_some() {
        return Err("must have no user name, password, query or fragment");
    }
    Ok(url)
}

/// Only `Reason::ConnectionFailed` proves that the provider did not see the request.
pub(crate) async fn exchange(request: RequestBuilder) -> Result<Answer, Reason> {
    let (client, request) = request.build_split();
    let request = request.map_err(|_| Reason::ConnectionFailed)?;
    let mut span = ClientSpan::new(&request);
    // The copy shares the body.
    let copy = request.try_clone();
    let answer = read_answer(&client, request).await.map(|answer| Answer { request: copy, ..answer });
    span.status = answer.as_ref().ok().map(|answer| answer.status);
    span.failure = answer.as_ref().err().map(|reason| reason.as_str());
    answer
}

async fn read_answer(client: &Client, request: Request) -> Result<Answer, Reason> {
    let mut response = client.execute(request).await.map_err(|error| {
        if !error.is_connect() {
            return Reason::ConnectionLost;
        }
        // The innermost cause tells a bad certificate from a dead host, and quotes no URL.
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        let host = error.url().and_then(Url::host_str);
        tracing::warn!(host, error = causes.last().map(ToString::to_string), "cannot connect to a provider");
        Reason::ConnectionFailed
    })?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| Reason::ConnectionLost)? {
        if body.len() + chunk.len() > MAX_ANSWER_BYTES {
            return Err(Reason::UnreadableAnswer);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Answer::new(response.status().as_u16(), std::mem::take(response.headers_mut()), body))
}
