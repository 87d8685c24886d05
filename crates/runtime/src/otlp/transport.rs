//! The way to the collector, over HTTP or gRPC.

use std::num::NonZeroU64;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Context;
use onceword_settings::OutboundSettings;
use opentelemetry_otlp::{OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, Protocol};
use reqwest::blocking::Client;
use tokio::runtime::{Builder, Runtime};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use url::Url;

use super::variables::{Signal, boolean};

const DEFAULT_GRPC_ENDPOINT: &str = "http://localhost:4317";
/// gRPC keeps one connection. If an export finds it silent for this long, it is pinged and then replaced.
const MAX_SILENCE: Duration = Duration::from_secs(30);

/// Carries gRPC. It is not the service's runtime, because the last export comes after that has ended.
static GRPC_RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).thread_name("otlp").enable_all().build());

pub enum Transport {
    Http(Protocol, Client),
    Grpc(Channel),
}

impl Transport {
    /// Makes no connection yet.
    pub fn new(signal: Signal, timeout: Duration, outbound: &OutboundSettings) -> anyhow::Result<Self> {
        for option in ["CLIENT_CERTIFICATE", "CLIENT_KEY"] {
            signal.option(option, "nothing: client certificates are not supported", |_| None::<()>);
        }
        let trusted = signal.option("CERTIFICATE", "a readable file of PEM certificates", |path| {
            let pem = std::fs::read(path).ok()?;
            (!reqwest::Certificate::from_pem_bundle(&pem).ok()?.is_empty()).then_some(pem)
        });
        match protocol(signal) {
            Protocol::Grpc => grpc_channel(signal, timeout, trusted).map(Self::Grpc),
            protocol => Ok(Self::Http(protocol, http_client(timeout, trusted, outbound.proxy_url()?)?)),
        }
    }
}

pub fn timeout(signal: Signal) -> Duration {
    let given = signal.option("TIMEOUT", "milliseconds, above 0", |value| value.parse::<NonZeroU64>().ok());
    given.map_or(OTEL_EXPORTER_OTLP_TIMEOUT_DEFAULT, |milliseconds| Duration::from_millis(milliseconds.get()))
}

/// Left to itself, the SDK would default to JSON.
fn protocol(signal: Signal) -> Protocol {
    let parse = |value: &str| match value.to_ascii_lowercase().as_str() {
        "http/protobuf" => Some(Protocol::HttpBinary),
        "http/json" => Some(Protocol::HttpJson),
        "grpc" => Some(Protocol::Grpc),
        _ => None,
    };
    signal.option("PROTOCOL", "http/protobuf, http/json or grpc", parse).unwrap_or(Protocol::HttpBinary)
}

fn http_client(timeout: Duration, trusted: Option<Vec<u8>>, proxy: Option<Url>) -> reqwest::Result<Client> {
    let mut builder = Client::builder().timeout(timeout);
    if let Some(url) = proxy {
        builder = builder.proxy(reqwest::Proxy::all(url)?);
    }
    match trusted {
        Some(pem) => builder.tls_certs_only(reqwest::Certificate::from_pem_bundle(&pem)?).build(),
        None => builder.build(),
    }
}

/// The SDK's own channel would trust no certificate, and would wait for a connection without a deadline.
fn grpc_channel(signal: Signal, timeout: Duration, trusted: Option<Vec<u8>>) -> anyhow::Result<Channel> {
    let is_insecure = signal.option("INSECURE", "true or false", boolean) == Some(true);
    let url = match signal.endpoint() {
        None => DEFAULT_GRPC_ENDPOINT.to_owned(),
        Some(url) if url.contains("://") => url,
        Some(host) => format!("{}://{host}", if is_insecure { "http" } else { "https" }),
    };
    let mut endpoint = Endpoint::from_shared(url).context("the endpoint is not a URL")?;
    if endpoint.uri().scheme_str() == Some("https") {
        let tls = ClientTlsConfig::new().timeout(timeout);
        endpoint = endpoint.tls_config(match trusted {
            Some(pem) => tls.ca_certificate(Certificate::from_pem(pem)),
            None => tls.with_native_roots(),
        })?;
    }
    let endpoint = endpoint.timeout(timeout).connect_timeout(timeout);
    let _inside = GRPC_RUNTIME.as_ref()?.enter();
    Ok(endpoint.http2_keep_alive_interval(MAX_SILENCE).keep_alive_timeout(timeout).connect_lazy())
}
