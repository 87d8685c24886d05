//! The span of one request to a provider, in OpenTelemetry's HTTP client conventions.

use reqwest::Request;
use tracing::Span;
use tracing::field::Empty;
use url::{Position, Url};

pub(crate) struct ClientSpan {
    span: Span,
    /// A call that is dropped unfinished ran into its timeout.
    pub failure: Option<&'static str>,
    pub status: Option<u16>,
}

impl ClientSpan {
    pub fn new(request: &Request) -> Self {
        let method = request.method().as_str();
        let url = request.url();
        let span = tracing::info_span!(
            target: "exported",
            "http",
            otel.name = method,
            otel.kind = "client",
            otel.status_code = Empty,
            http.request.method = method,
            server.address = url.host_str(),
            server.port = url.port_or_known_default().map(i64::from),
            url.full = without_query(url),
            http.response.status_code = Empty,
            "error.type" = Empty,
        );
        Self { span, failure: Some("timeout"), status: None }
    }
}

impl Drop for ClientSpan {
    fn drop(&mut self) {
        self.span.record("http.response.status_code", self.status.map(i64::from));
        let refusal = self.status.filter(|&status| status >= 400).map(|status| status.to_string());
        if let Some(error) = self.failure.or(refusal.as_deref()) {
            self.span.record("error.type", error).record("otel.status_code", "error");
        }
    }
}

/// A search names the recipient in its query, and a subscription has its token there.
fn without_query(url: &Url) -> String {
    format!("{}{}", &url[..Position::AfterPath], url.query().map_or("", |_| "?REDACTED"))
}
