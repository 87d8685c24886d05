//! The HTTP client of one provider. A request is made once, to the configured origin and no other.

use std::time::Duration;

use http::header::ACCEPT;
use http::{HeaderMap, HeaderName, HeaderValue};
use onceword_contracts::Reason;
use onceword_settings::ProviderKind;
use reqwest::{Client, Request, RequestBuilder};
use url::Url;

use crate::answer::Answer;
use crate::client_span::ClientSpan;
use crate::http_client::{self, CallError};
use crate::setup::{Setup, SetupError, is_loopback};

/// Far above any answer that we ask for.
const MAX_ANSWER_BYTES: usize = 4 << 20;
pub(crate) const MAX_CONNECT_TIME: Duration = Duration::from_secs(3);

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
        let proxy = setup.proxy()?;
        let needs_tls = proxy.iter().chain([&base]).any(|url| url.scheme() == "https");
        // Ends before the whole call does, so that a dead host is known not to have the mail.
        let connect_time = MAX_CONNECT_TIME.min(setup.settings.timeout / 2);
        let ca_cert = setup.settings.ca_cert.clone().filter(|_| needs_tls);
        let client =
            http_client::build(needs_tls, proxy, &ca_cert, &setup.full_name("ca_cert"), |builder| {
                builder.default_headers(headers).connect_timeout(connect_time)
            })?;
        Ok(Self { client, base })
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
        let host = error.url().and_then(Url::host_str);
        tracing::warn!(host, error = http_client::cause(&error), "cannot connect to a provider");
        Reason::ConnectionFailed
    })?;
    let body =
        http_client::read_body(&mut response, MAX_ANSWER_BYTES).await.map_err(|error| match error {
            CallError::Http(_) => Reason::ConnectionLost,
            CallError::TooLarge => Reason::UnreadableAnswer,
        })?;
    Ok(Answer::new(response.status().as_u16(), std::mem::take(response.headers_mut()), body))
}
