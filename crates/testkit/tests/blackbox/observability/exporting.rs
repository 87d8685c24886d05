//! The `OTEL_*` variables: each way to a collector, and values that cannot be used.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use onceword_testkit::{Collector, Proxy, Replica, Service, Stack, http, tls, wait_until};

use super::{Caller, log_lines};

async fn without_services() -> Result<Stack> {
    Stack::builder().without_mailpit().replicas(0).start().await
}

/// A name that does not begin with `OTEL_` follows `OTEL_EXPORTER_OTLP_`.
async fn start_api(stack: &Stack, variables: &[(&str, &str)]) -> Result<Arc<Replica>> {
    let api = stack.prepare(Service::Api).await?;
    for (name, value) in variables {
        let prefix = if name.starts_with("OTEL_") { "" } else { "OTEL_EXPORTER_OTLP_" };
        api.env(&format!("{prefix}{name}"), value);
    }
    api.env("OTEL_BSP_SCHEDULE_DELAY", 100).start().await?;
    Ok(api)
}

async fn make_a_span(api: &Replica) -> Result<Caller> {
    let caller = Caller::new();
    let request = http().get(format!("{}/v1/messages/1", api.url()));
    request.header("traceparent", caller.header(true)).send().await?;
    Ok(caller)
}

async fn wait_for_span(collector: &Collector, caller: &Caller) -> Result<()> {
    wait_until("the span", async || Ok(collector.spans()?.iter().any(|it| it.trace_id == caller.trace_id)))
        .await
}

/// Metrics leave once a minute, so those that arrive here were flushed at the exit.
async fn assert_exports(api: &Replica, spans: &Collector, metrics: &Collector) -> Result<()> {
    wait_for_span(spans, &make_a_span(api).await?).await?;
    assert!(api.stop().await?.success());
    let is_counted =
        async || Ok(metrics.counts()?.iter().any(|it| it.name == "onceword_requests" && it.value > 0));
    wait_until("the metrics", is_counted).await
}

fn write_file(stack: &Stack, name: &str, text: &str) -> Result<String> {
    let path = stack.folder().join(name);
    std::fs::write(&path, text)?;
    Ok(path.display().to_string())
}

#[tokio::test]
async fn spans_and_metrics_leave_by_grpc_and_under_a_private_ca() -> Result<()> {
    let stack = without_services().await?;
    let ca = write_file(&stack, "ca.pem", tls::CA)?;
    for (protocol, collector, scheme, is_insecure) in [
        ("grpc", Collector::start_grpc(false)?, "http://", "false"),
        ("GRPC", Collector::start_grpc(false)?, "", "true"),
        ("grpc", Collector::start_grpc(true)?, "https://", "true"),
        ("grpc", Collector::start_grpc(true)?, "", "false"),
        ("http/protobuf", Collector::start_http(true)?, "https://", "false"),
    ] {
        let endpoint = format!("{scheme}{}", collector.address());
        let variables = [
            ("PROTOCOL", protocol),
            ("ENDPOINT", &endpoint),
            ("INSECURE", is_insecure),
            ("CERTIFICATE", &ca),
            ("HEADERS", "x-tenant=a%20b"),
            ("COMPRESSION", "gzip"),
        ];
        let api = start_api(&stack, &variables).await?;
        assert_exports(&api, &collector, &collector).await?;
        let encoding = if protocol.starts_with("http") { "content-encoding" } else { "grpc-encoding" };
        assert!(collector.always_got_header(encoding, "gzip"), "{variables:?}");
        assert!(collector.always_got_header("x-tenant", "a b"), "{variables:?}");
        assert!(log_lines(&api)?.iter().all(|line| line["variable"].is_null()), "{}", api.log()?);
    }
    Ok(())
}

#[tokio::test]
async fn a_signals_own_variables_win_and_another_ca_is_not_trusted() -> Result<()> {
    let stack = without_services().await?;
    let (ca, wrong_ca) =
        (write_file(&stack, "ca.pem", tls::CA)?, write_file(&stack, "wrong.pem", tls::WRONG_CA)?);
    let (by_grpc, by_http) = (Collector::start_grpc(true)?, Collector::start_http(true)?);
    let [grpc_url, http_url] = [&by_grpc, &by_http].map(|it| format!("https://{}", it.address()));
    for (protocol, url, collector) in [("grpc", &grpc_url, &by_grpc), ("http/protobuf", &http_url, &by_http)]
    {
        let api = start_api(&stack, &[("PROTOCOL", protocol), ("ENDPOINT", url), ("CERTIFICATE", &wrong_ca)])
            .await?;
        make_a_span(&api).await?;
        let line = api.logged("BatchSpanProcessor.ExportError").await?;
        assert!(serde_json::from_str::<serde_json::Value>(&line)?["message"].is_string(), "{line}");
        api.kill()?;
        assert!(collector.bodies("traces").is_empty());
    }
    let variables = [
        ("ENDPOINT", &*http_url),
        ("CERTIFICATE", &wrong_ca),
        ("TRACES_PROTOCOL", "grpc"),
        ("TRACES_ENDPOINT", &grpc_url),
        ("TRACES_CERTIFICATE", &ca),
        ("METRICS_CERTIFICATE", &ca),
    ];
    assert_exports(&*start_api(&stack, &variables).await?, &by_grpc, &by_http).await
}

#[tokio::test]
async fn a_grpc_collector_may_come_late_and_may_hang() -> Result<()> {
    let (stack, collector) = (without_services().await?, Collector::start_grpc(false)?);
    let link = Proxy::start(collector.address()).await?;
    link.cut().await;
    let endpoint = format!("http://{}", link.address());
    // An exit that waited for an export would outlast this test's deadline.
    let api =
        start_api(&stack, &[("PROTOCOL", "grpc"), ("ENDPOINT", &endpoint), ("TIMEOUT", "3600000")]).await?;
    make_a_span(&api).await?;
    api.logged("BatchSpanProcessor.ExportError").await?;
    link.restore().await?;
    wait_for_span(&collector, &make_a_span(&api).await?).await?;
    link.stall();
    make_a_span(&api).await?;
    assert!(api.stop().await?.success());
    Ok(())
}

#[tokio::test]
async fn a_value_that_cannot_be_used_gets_a_warning_and_the_service_goes_on() -> Result<()> {
    let (stack, collector) = (without_services().await?, Collector::start()?);
    let unusable = [
        ("OTEL_SDK_DISABLED", "yes"),
        ("OTEL_TRACES_EXPORTER", "console"),
        ("OTEL_METRICS_EXPORTER", "console, OTLP"),
        ("OTEL_LOGS_EXPORTER", "otlp"),
        ("OTEL_PROPAGATORS", "b3,tracecontext"),
        ("OTEL_TRACES_SAMPLER", "xray"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "thrift"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "zstd"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s"),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/no/such/file"),
        ("OTEL_EXPORTER_OTLP_CLIENT_KEY", "/no/such/file"),
        ("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "sometimes"),
    ];
    let endpoint = format!("http://{}", collector.address());
    let api = start_api(&stack, &[&unusable[..], &[("ENDPOINT", &endpoint)]].concat()).await?;
    assert_exports(&api, &collector, &collector).await?;
    let warnings = log_lines(&api)?.into_iter().filter(|line| line["level"] == "WARN");
    let warnings = BTreeSet::from_iter(warnings.map(|line| line.to_string()));
    for (name, _) in unusable {
        assert!(warnings.iter().any(|line| line.contains(name)), "no {name} in {warnings:#?}");
    }

    for protocol in ["grpc", "http/protobuf"] {
        let endpoint = format!("http://user:s3cret word@{}", collector.address());
        let api = start_api(&stack, &[("PROTOCOL", protocol), ("ENDPOINT", &endpoint)]).await?;
        api.logged("not exporting").await?;
        assert!(api.stop().await?.success());
        assert!(!api.log()?.contains("s3cret"), "{}", api.log()?);
    }
    Ok(())
}
