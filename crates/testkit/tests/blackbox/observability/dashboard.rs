//! Every query of the dashboard, on a real Prometheus, after traffic whose outcome is known.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Context, Result};
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::{
    EventReceiver, FakeProvider, Prometheus, ReceiverFault, Service, Stack, code_in, wait_until,
};
use serde_json::{Value, json};

use super::{ALERTS, bounce, log_lines, mail, project_file, start_prometheus, with_provider};
use crate::reset;

/// `rate` and `increase` extrapolate by up to one scrape. That is less than this after 30 scrapes, and
/// one event more or less is more than this.
const TOLERANCE: f64 = 0.04;
const SLOW_ANSWER: Duration = Duration::from_millis(1200);

/// By panel title and legend.
type Panels<T> = BTreeMap<(String, String), T>;

#[tokio::test]
async fn each_query_gives_what_the_traffic_should_show() -> Result<()> {
    let provider = FakeProvider::start(ProviderKind::Postmark).await;
    let builder = with_provider(&provider).with_proxies().set("sender.circuit_cooldown", "1h");
    let receiver = EventReceiver::start()?;
    let builder = receiver.set_in(builder, "events");
    let stack = builder.set("telemetry.environment", "staging").app("idle").start().await?;
    let prometheus = start_prometheus(&stack).await?;
    stack.database().freeze_clock().await?;
    good_times(&stack, &provider, &prometheus).await?;
    prometheus.wait_for_scrape().await?;
    bad_times(&stack, &provider, &receiver).await?;

    let dashboard = fs::read_to_string(project_file("deploy/grafana/dashboard.json"))?;
    let durations = log_lines(&stack.replica(Service::Api))?;
    let slowest_ms = durations.iter().filter_map(|line| line["duration_ms"].as_f64()).fold(0.0, f64::max);
    let dashboard = serde_json::from_str(&dashboard)?;
    prometheus.wait_for("min(count_over_time(onceword_signups_started_total[1h])) > 30").await?;
    let mut wrong = Vec::new();
    let all_agree = wait_until("the dashboard to show the traffic", async || {
        let expected = expected(slowest_ms / 1000.0, &receiver);
        wrong = differences(&read_panels(&dashboard, &prometheus).await?, &expected);
        Ok(wrong.is_empty())
    });
    all_agree.await.with_context(|| wrong.join("\n"))?;

    // The alerts' own tests use made-up series, so this shows that the real ones fit their selectors.
    for selector in selectors(&fs::read_to_string(project_file(ALERTS))?) {
        // This api has no certificate. The test behind nginx reads that series.
        if selector != "onceword_certificate_expiry_timestamp_seconds" {
            prometheus.wait_for(selector).await?;
        }
    }
    prometheus.wait_for(r#"ALERTS{alertname="OncewordDatabaseUnreachable", environment="staging"}"#).await?;
    prometheus.wait_for(r#"ALERTS{alertname="OncewordProviderOutage", environment="staging"}"#).await?;
    Ok(())
}

/// Five signups, four resends, two reset mails, a bounce and five refusals.
async fn good_times(stack: &Stack, provider: &FakeProvider, prometheus: &Prometheus) -> Result<()> {
    let (api, database) = (stack.api(), stack.database());
    let address = |name: &str| format!("{name}@example.net");
    let start =
        async |name| anyhow::Ok(api.start(&address(name)).await?.assert_status(202).string("session_token"));
    let code = async |name, number| code_in(&mail(provider, &address(name), number).await?.text);
    let send_reset = |changes| reset::send(stack, &reset::command(changes));

    // A histogram appears with its first value, which no rate then includes.
    let first = start("first").await?;
    send_reset(json!({})).await?.assert_status(202);
    wait_for_endings(stack, 2).await?;
    prometheus.wait_for_scrape().await?;

    // Five mails wait for 20 s.
    provider.fail_recipient(&address("typo"), Fault::RecipientRefused);
    provider.fail_recipient(reset::ANA, Fault::Delay(SLOW_ANSWER));
    stack.replica(Service::Relay).stop().await?;
    let [ana, bo, cy, typo] =
        [start("ana").await?, start("bo").await?, start("cy").await?, start("typo").await?];
    send_reset(json!({})).await?.assert_status(202);
    database.advance_clock(Duration::from_secs(20)).await?;
    stack.replica(Service::Relay).start().await?;
    wait_for_endings(stack, 7).await?;

    api.resend(&ana).await?.assert_refused(429, "RESEND_LIMITED");
    database.advance_clock(Duration::from_mins(1)).await?;
    for session in [&ana, &bo, &typo] {
        api.resend(session).await?.assert_status(202);
    }
    wait_for_endings(stack, 10).await?;
    api.confirm(&ana, &code("ana", 1).await?).await?.assert_refused(422, "CODE_SUPERSEDED");
    for (session, name, number) in [(&first, "first", 1), (&ana, "ana", 2), (&cy, "cy", 1)] {
        api.confirm(session, &code(name, number).await?).await?.assert_status(200);
    }
    bounce(stack, provider, &mail(provider, &address("bo"), 2).await?).await?;

    api.start("nobody").await?.assert_refused(400, "INVALID_ADDRESS");
    send_reset(json!({ "from": "it@example.net" })).await?.assert_refused(403, "SENDER_DOMAIN_NOT_ALLOWED");
    send_reset(json!({ "variables": { "colour": "red" } }))
        .await?
        .assert_refused(422, "UNKNOWN_TEMPLATE_FIELD");
    Ok(())
}

/// Three signups, whose mails end unresolved, expire and stay held. The webhook refuses their events. Then the
/// database goes.
async fn bad_times(stack: &Stack, provider: &FakeProvider, receiver: &EventReceiver) -> Result<()> {
    let (database, relay) = (stack.database(), stack.replica(Service::Relay));
    let start_and_put_off = async |email, waiting: u32| {
        stack.api().start(email).await?.assert_status(202);
        let put_off = "SELECT count(*) FROM outbox WHERE due_at > onceword_now()";
        wait_until("the mail to be put off", async || Ok(database.value::<u32>(put_off).await? == waiting))
            .await
    };
    provider.set_search_failing(true);
    provider.fail_next(1, Fault::ServerError { taken: false });
    start_and_put_off("unresolved@example.net", 1).await?;
    provider.fail_all(Fault::KeyRefused);
    start_and_put_off("expired@example.net", 2).await?;
    let all_posted = "SELECT NOT EXISTS (SELECT FROM new_events UNION ALL SELECT FROM events WHERE post_due_at IS NOT NULL)";
    wait_until("every event to be posted", async || database.value(all_posted).await).await?;
    receiver.set_fault(Some(ReceiverFault::Status(500)));
    database.advance_clock(Duration::from_hours(2)).await?;
    wait_for_endings(stack, 12).await?;
    let is_failing = "SELECT count(failing_since) = 1 FROM event_feeds";
    wait_until("a post to fail", async || database.value(is_failing).await).await?;

    start_and_put_off("held@example.net", 1).await?;
    database.advance_clock(Duration::from_secs(45)).await?;
    let age = async || relay.metric("onceword_app_oldest_waiting_age_seconds", &[]).await;
    wait_until("the backlog to be measured", async || Ok(age().await? == 45.0)).await?;
    let sender = stack.replica(Service::Sender);
    let delay = async || sender.metric("onceword_event_webhook_delay_seconds", &[]).await;
    wait_until("the webhook's delay to be measured", async || Ok(delay().await? == 45.0)).await?;

    let counted = async || relay.metric("onceword_arrivals_total", &[r#"outcome="sent""#]).await;
    wait_until("the arrivals to be counted", async || Ok(counted().await? == 8.0)).await?;

    stack.database_link().cut().await;
    stack.api().start("refused@example.net").await?.assert_refused(503, "UNAVAILABLE");
    Ok(())
}

async fn wait_for_endings(stack: &Stack, count: u32) -> Result<()> {
    let sender = stack.replica(Service::Sender);
    let ended = async || sender.metric("onceword_messages_finished_total", &[]).await;
    wait_until(&format!("{count} mails to end"), async || Ok(ended().await? == f64::from(count))).await
}

fn expected(slowest_request: f64, receiver: &EventReceiver) -> Panels<RangeInclusive<f64>> {
    let near = |value: f64| value * (1.0 - TOLERANCE)..=value * (1.0 + TOLERANCE);
    // The queries look back for an hour.
    let per_minute = |count: u32| near(f64::from(count) / 60.0);
    // The 95th percentile, of which `waited` fall in the bucket from 10 to 30 s and the rest below it.
    let p95 = |all: f64, waited: f64| near(30.0 - 20.0 * 0.05 * all / waited);
    // A jump of the clock can repeat a post, so these are as the receiver counted them.
    let (posts, arrived) = (receiver.posts().len() as u32, receiver.taken().len() as u32);
    let rows = [
        ("Mails sent", "sent", near(8.0)),
        ("Mail on time", "on time", near(8.0 / 10.0)),
        ("API availability", "available", near(21.0 / 22.0)),
        ("Completion", "verified", near(3.0 / 8.0)),
        ("Resends per signup", "resends", near(3.0 / 8.0)),
        ("Completion after a resend", "verified", near(1.0 / 3.0)),
        ("Send rate", "signup sent", per_minute(6)),
        ("Send rate", "recovery sent", per_minute(2)),
        ("Send rate", "all queued", per_minute(13)),
        ("Queue time, p95", "signup", p95(9.0, 4.0)),
        ("Queue time, p95", "password_reset", p95(1.0, 1.0)),
        ("Request to send, p95", "signup", p95(5.0, 3.0)),
        ("Request to send, p95", "password_reset", p95(1.0, 1.0)),
        ("Waiting mail", "signup waiting", near(1.0)),
        ("Waiting mail", "signup due", near(0.0)),
        ("Waiting mail", "recovery waiting", near(0.0)),
        ("Waiting mail", "recovery due", near(0.0)),
        ("Oldest waiting mail", "signup", near(45.0)),
        ("Oldest waiting mail", "recovery", near(0.0)),
        ("Held mail", "queued: credentials_refused", near(1.0)),
        ("Provider failures", "main rejected: invalid_recipient", per_minute(2)),
        ("Provider failures", "main unknown: server_error", per_minute(1)),
        ("Provider failures", "main account_refused: credentials_refused", per_minute(1)),
        ("Open circuits", "main", near(1.0)),
        // One answer in ten took between `SLOW_ANSWER` and the timeout.
        ("Provider answer time, p95", "main", 1.0..=10.0),
        ("Bounces and complaints", "main hard_bounce", per_minute(1)),
        ("Mail not sent", "undeliverable", per_minute(2)),
        ("Mail not sent", "expired", per_minute(1)),
        ("Mail not sent", "unresolved", per_minute(1)),
        ("Mail by template version", "signup onceword-3: accepted", near(6.0)),
        ("Mail by template version", "signup onceword-3: rejected", near(2.0)),
        ("Mail by template version", "signup onceword-3: expired", near(1.0)),
        ("Mail by template version", "signup onceword-3: unresolved", near(1.0)),
        ("Mail by template version", "password_reset v1: accepted", near(2.0)),
        ("Requests", "signup ok", per_minute(14)),
        ("Requests", "signup refused", per_minute(2)),
        ("Requests", "signup limited", per_minute(1)),
        ("Requests", "signup failed", per_minute(1)),
        ("Requests", "recovery ok", per_minute(2)),
        ("Requests", "recovery refused", per_minute(2)),
        ("Requests", "other ok", per_minute(1)),
        // No bucket ends above five times its beginning.
        ("API answer time, p95", "all routes", f64::MIN_POSITIVE..=slowest_request * 5.0),
        ("Resends", "requested", per_minute(4)),
        ("Resends", "limited", per_minute(1)),
        ("Resends", "queued", per_minute(3)),
        ("Resends", "sent", per_minute(2)),
        ("Resends that failed", "rejected: invalid_recipient", near(1.0)),
        ("Rejections by layer and template version", "request, template none", near(1.0)),
        ("Rejections by layer and template version", "identity, template v1", near(1.0)),
        ("Rejections by layer and template version", "template, template v1", near(1.0)),
        ("Rejections by layer and template version", "policy, template none", near(2.0)),
        ("Rejections by layer and template version", "service, template none", near(1.0)),
        ("Mail requested, by application", "default", per_minute(13)),
        ("Request to send, p95, by application", "default", p95(6.0, 4.0)),
        ("Oldest waiting mail, by application", "default", near(45.0)),
        ("Completion, by application", "default", near(3.0 / 8.0)),
        ("Event posts", "default arrived", per_minute(arrived)),
        ("Event posts", "default failed", per_minute(posts - arrived)),
        ("Event webhook delay", "default", near(45.0)),
        ("Arrival by mailbox host", "other sent", per_minute(8)),
        ("Arrival by mailbox host", "other bounced", per_minute(1)),
        ("Arrival by mailbox host", "other used", per_minute(3)),
        ("Arrival by provider", "main sent", per_minute(8)),
        ("Arrival by provider", "main bounced", per_minute(1)),
        ("Arrival by provider", "main used", per_minute(3)),
        ("Time to use, mean", "main other", near(160.0 / 3.0)),
        ("Mail not arriving", "main all", near(0.0)),
    ];
    let codes = [
        "RESEND_LIMITED",
        "CODE_SUPERSEDED",
        "INVALID_ADDRESS",
        "SENDER_DOMAIN_NOT_ALLOWED",
        "UNKNOWN_TEMPLATE_FIELD",
        "UNAVAILABLE",
    ];
    let rows = rows.into_iter().chain(codes.map(|code| ("Rejections by code", code, near(1.0))));
    rows.map(|(panel, legend, range)| ((panel.to_owned(), legend.to_owned()), range)).collect()
}

/// Fills in variables and legends as Grafana does. A query without a result shows as NaN, which fits nothing.
async fn read_panels(dashboard: &Value, prometheus: &Prometheus) -> Result<Panels<f64>> {
    let text = |value: &Value| value.as_str().map(str::to_owned).context("a text is missing");
    let variables = [
        ("$environment", "staging"),
        ("$version", env!("CARGO_PKG_VERSION")),
        ("$app", ".*"),
        ("$__range", "1h"),
        ("$__rate_interval", "1h"),
    ];
    let mut shown = Panels::new();
    for panel in dashboard["panels"].as_array().context("no panels")? {
        for target in panel["targets"].as_array().into_iter().flatten() {
            let (title, legend) = (text(&panel["title"])?, text(&target["legendFormat"])?);
            let query = variables
                .iter()
                .fold(text(&target["expr"])?, |query, (name, value)| query.replace(name, value));
            let samples = prometheus.query(&query).await?;
            if samples.is_empty() {
                shown.insert((title.clone(), legend.clone()), f64::NAN);
            }
            for sample in samples {
                let fill = |legend: String, (name, value): (_, &String)| {
                    legend.replace(&format!("{{{{{name}}}}}"), value)
                };
                shown.insert((title.clone(), sample.labels.iter().fold(legend.clone(), fill)), sample.value);
            }
        }
    }
    Ok(shown)
}

fn differences(shown: &Panels<f64>, expected: &Panels<RangeInclusive<f64>>) -> Vec<String> {
    let wrong =
        shown.iter().filter(|(key, value)| expected.get(key).is_none_or(|range| !range.contains(value)));
    let wrong = wrong.map(|(key, value)| format!("{key:?} is {value}, not {:?}", expected.get(key)));
    let missing = expected.keys().filter(|key| !shown.contains_key(key));
    wrong.chain(missing.map(|key| format!("{key:?} is missing"))).collect()
}

/// Each `onceword_…` metric in the rules, with its label matchers.
fn selectors(rules: &str) -> impl Iterator<Item = &str> {
    rules.match_indices("onceword_").map(|(start, _)| {
        let rest = &rules[start..];
        let name = rest.find(|c: char| !c.is_ascii_lowercase() && c != '_').unwrap();
        &rest[..if rest[name..].starts_with('{') { rest.find('}').unwrap() + 1 } else { name }]
    })
}
