//! What an OTLP receiver gets.

use std::time::Duration;

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{
    Attributes, Collector, ExportedSpan, FakeProvider, Proxy, Service, Stack, code_in, wait_for, wait_until,
};

use super::{Caller, exporting, log_lines, mail, with_provider};

const ANA: &str = "ana@example.org";

/// The span and its ancestors, up to the caller's span. `None` while one is missing.
fn ancestry<'a>(trace: &'a [ExportedSpan], span: &'a ExportedSpan) -> Option<Vec<&'a ExportedSpan>> {
    let parent = |child: &&ExportedSpan| trace.iter().find(|parent| parent.id == child.parent_id);
    let line = Vec::from_iter(std::iter::successors(Some(span), parent));
    (line.last()?.parent_id == Caller::SPAN_ID).then_some(line)
}

/// Waits until the trace has a span of this name, and every span hangs under the caller's.
async fn trace_with(collector: &Collector, caller: &Caller, name: &str) -> Result<Vec<ExportedSpan>> {
    wait_for(&format!("a whole trace with {name}"), async || {
        let mut trace = collector.spans()?;
        trace.retain(|span| span.trace_id == caller.trace_id);
        let is_whole = trace.iter().all(|span| ancestry(&trace, span).is_some());
        Ok((is_whole && trace.iter().any(|span| span.name == name)).then_some(trace))
    })
    .await
}

fn describe(span: &ExportedSpan) -> String {
    format!("{} {} {}", span.attributes["service.name"], span.kind, span.name)
}

fn has(attributes: &Attributes, expected: &[(&str, &str)]) -> bool {
    expected.iter().all(|&(name, value)| attributes.get(name).is_some_and(|given| given == value))
}

#[track_caller]
fn assert_has(span: &ExportedSpan, expected: &[(&str, &str)]) {
    assert!(has(&span.attributes, expected), "expected {expected:?} in {span:#?}");
}

#[tokio::test]
async fn one_trace_follows_a_mail_through_three_services_a_retry_and_a_search() -> Result<()> {
    let (collector, provider) = (Collector::start()?, FakeProvider::start(ProviderKind::Mailpit).await);
    let stack = exporting(with_provider(&provider), collector.address())
        .env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=platform")
        .env("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        .env("OTEL_RESOURCE_ATTRIBUTES", "cloud.region=north")
        .set("telemetry.environment", "staging")
        .set("telemetry.log_level", "debug")
        .start()
        .await?;
    let (unsampled, caller) = (Caller::new(), Caller::new());
    stack
        .api()
        .start("bo@example.org")
        .header("traceparent", &unsampled.header(false))
        .await?
        .assert_status(202);
    stack.wait_until_settled().await?;

    provider.fail_next(1, Fault::Throttle(Duration::from_secs(1)));
    provider.fail_next(1, Fault::AcceptThenDrop);
    let started =
        stack.api().start(ANA).header("traceparent", &caller.header(true)).await?.assert_status(202);
    let received = mail(&provider, ANA, 1).await?;
    let trace = trace_with(&collector, &caller, "look up main").await?;

    assert_calls_hang_under_the_request(&trace, &received.attempt.message_id.to_string());
    for (name, parent) in [("start signup", "POST /v1/signup"), ("save message", "process onceword.signup")] {
        let span = trace.iter().find(|span| span.name == name).expect(name);
        assert_eq!((span.kind, &ancestry(&trace, span).unwrap()[1].name[..]), ("CLIENT", parent));
        assert_has(span, &[("db.system.name", "postgresql"), ("db.operation.name", name)]);
    }
    let resource = [
        ("service.version", env!("CARGO_PKG_VERSION")),
        ("deployment.environment.name", "staging"),
        ("cloud.region", "north"),
    ];
    trace.iter().for_each(|span| assert_has(span, &resource));
    assert!(collector.spans()?.iter().all(|span| span.trace_id != unsampled.trace_id));
    assert!(collector.always_got_header("x-tenant", "platform"));
    assert!(collector.always_got_header("content-encoding", "gzip"));

    for replica in stack.all_replicas() {
        let lines = log_lines(&replica)?;
        let logged = |span: &&ExportedSpan| {
            lines.iter().any(|line| line["trace_id"] == span.trace_id && line["span_id"] == span.id)
        };
        let span = trace.iter().find(logged).expect("a log line names a span of the trace");
        assert_has(span, &[("service.name", &format!("onceword-{}", replica.service().name()))]);
    }

    let confirm = stack.api().confirm(&started.string("session_token"), &code_in(&received.text)?);
    confirm.clone().header("traceparent", "00-not-a-trace").await?.assert_status(200);
    let refused = confirm.header("traceparent", &caller.header(true)).await?.assert_status(409);
    assert_eq!(refused["trace_id"], caller.trace_id);

    for (name, value, label) in [
        ("onceword_verification_succeeded", 1, ("after_resend", "false")),
        ("onceword_provider_submits", 1, ("reason", "rate_limited")),
        ("onceword_outbox_rescued", 0, ("queue", "recovery")),
    ] {
        wait_until(&format!("{name} to be exported"), async || {
            Ok(collector.counts()?.iter().any(|count| {
                (&count.name[..], count.value) == (name, value)
                    && has(&count.attributes, &[label])
                    && has(&count.attributes, &resource)
            }))
        })
        .await?;
    }
    Ok(())
}

fn assert_calls_hang_under_the_request(trace: &[ExportedSpan], message_id: &str) {
    let mut calls = Vec::new();
    for call in trace.iter().filter(|span| span.attributes.contains_key("url.full")) {
        let line = ancestry(trace, call).unwrap();
        let [_, attempt, process, send, request] = line[..] else { panic!("{line:#?}") };
        assert_eq!(
            [process, send, request].map(describe),
            [
                "onceword-sender CONSUMER process onceword.signup",
                "onceword-relay PRODUCER send onceword.signup",
                "onceword-api SERVER POST /v1/signup",
            ]
        );
        assert_has(request, &[("http.route", "/v1/signup"), ("http.response.status_code", "202")]);
        for (span, operation) in [(send, "send"), (process, "process")] {
            assert_has(span, &[("messaging.system", "rabbitmq"), ("messaging.operation.type", operation)]);
            assert_has(span, &[("messaging.message.id", message_id)]);
        }
        [request, send, process]
            .into_iter()
            .for_each(|span| assert_has(span, &[("onceword.app", "default")]));
        assert_has(call, &[("server.address", "127.0.0.1"), ("http.request.method", &call.name)]);
        let error = call.attributes.get("error.type").map_or("no error", String::as_str);
        assert_eq!([call.has_failed, attempt.has_failed], [error != "no error"; 2]);
        calls.push(format!(
            "{}: {}, {}, {error}",
            attempt.name,
            attempt.attributes["onceword.outcome"],
            describe(call)
        ));
    }
    let expected = [
        "submit main: not_taken, onceword-sender CLIENT POST, 429",
        "submit main: unknown, onceword-sender CLIENT POST, connection_lost",
        "look up main: found, onceword-sender CLIENT GET, no error",
    ];
    assert_eq!(calls, expected);
}

#[tokio::test]
async fn a_dead_collector_costs_nothing_but_spans() -> Result<()> {
    let collector = Collector::start()?;
    let link = Proxy::start(collector.address()).await?;
    link.cut().await;
    // A service that waited for an export would outlast this test's deadline.
    let builder = exporting(Stack::builder(), link.address()).env("OTEL_EXPORTER_OTLP_TIMEOUT", 3_600_000);
    let stack = builder.start().await?;
    let verify = async |email| {
        let signup = stack.signup(email).await?;
        anyhow::Ok(stack.api().confirm(&signup.session, &signup.code).await?.assert_status(200))
    };
    verify("refused@example.org").await?;
    let api = stack.replica(Service::Api);
    let is_logged =
        async || Ok(log_lines(&api)?.iter().any(|line| line["name"] == "BatchSpanProcessor.ExportError"));
    wait_until("the lost export to be logged", is_logged).await?;

    link.restore().await?;
    let caller = Caller::new();
    stack.api().start(ANA).header("traceparent", &caller.header(true)).await?.assert_status(202);
    trace_with(&collector, &caller, "submit mailpit").await?;

    link.stall();
    verify("stalled@example.org").await?;
    for replica in stack.all_replicas() {
        assert!(replica.is_ready().await);
        assert!(replica.stop().await?.success());
    }
    Ok(())
}
