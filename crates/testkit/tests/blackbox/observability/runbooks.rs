//! Faults, each followed from the alert or the ticket to its cause and its remedy.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::{
    CliOutput, EventReceiver, FakeProvider, Prometheus, ReceiverFault, Service, Stack, variable, wait_for,
    wait_until,
};
use serde_json::Value;

use super::{ALERTS, bounce, log_lines, mail, project_file, start_prometheus, with_provider};

#[test]
fn each_alert_links_to_a_runbook_that_names_it() -> Result<()> {
    let alerts = fs::read_to_string(project_file(ALERTS))?;
    let runbooks = fs::read_to_string(project_file("docs/runbooks.md"))?;
    let rules = Vec::from_iter(alerts.split("- alert: ").skip(1));
    assert!(!rules.is_empty());
    for rule in rules {
        let name = rule.lines().next().unwrap();
        let section = runbooks.split("\n## ").skip(1).find(|section| {
            let anchor = section.lines().next().unwrap().to_lowercase().replace(' ', "-");
            rule.contains(&format!("runbook_url: docs/runbooks.md#{anchor}\n"))
        });
        assert!(section.is_some_and(|section| section.contains(name)), "{name} has no runbook");
    }
    Ok(())
}

/// What `doctor` says of the event webhook, as `status: detail`.
async fn doctor_on_events(stack: &Stack, settings: &[(&str, &str)]) -> Result<String> {
    let mut command = stack.cli_command().await?;
    command.envs(settings.iter().map(|(setting, value)| (variable(setting), value)));
    let report: Value =
        serde_json::from_str(&CliOutput::of(command.args(["doctor", "--json"])).await?.stdout)?;
    let found = report["checks"].as_array().into_iter().flatten().filter(|found| found["check"] == "events");
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    Ok(found.map(|found| format!("{}: {}", text(&found["status"]), text(&found["detail"]))).collect())
}

#[tokio::test]
async fn a_failing_event_webhook_is_named_and_catches_up_by_itself() -> Result<()> {
    const ALERT: &str = r#"ALERTS{alertname="OncewordEventWebhookDelayed", app="default"}"#;
    let receiver = EventReceiver::start()?;
    let builder = receiver.set_in(Stack::builder(), "events").replicas_of(Service::Sender, 0);
    let stack = builder.start().await?;
    let doctor_says = async |words: &str| {
        wait_until(words, async || Ok(doctor_on_events(&stack, &[]).await?.starts_with(words))).await
    };
    doctor_says("warning: no sender knows of the webhook").await?;
    assert_eq!(doctor_on_events(&stack, &[("events.webhook_url", "")]).await?, "");
    let misconfigured = doctor_on_events(&stack, &[("events.webhook_secret", "hunter2")]).await?;
    assert!(
        misconfigured.starts_with("failed") && misconfigured.contains("events.webhook_secret"),
        "{misconfigured}"
    );

    stack.add(Service::Sender).await?;
    let prometheus = start_prometheus(&stack).await?;
    stack.database().freeze_clock().await?;
    receiver.set_fault(Some(ReceiverFault::Status(503)));
    stack.signup("ana@example.org").await?;
    doctor_says("warning: every post to the webhook has failed for 0s: the receiver answers 503").await?;
    stack.database().advance_clock(Duration::from_mins(6)).await?;
    prometheus.wait_for(ALERT).await?;
    doctor_says("failed: every post to the webhook has failed for 6m: the receiver answers 503").await?;

    receiver.set_fault(None);
    stack.database().advance_clock(Duration::from_mins(1)).await?;
    prometheus.wait_for(&format!("absent({ALERT})")).await?;
    assert_eq!(receiver.taken()[0]["type"], "message.accepted");
    doctor_says("ok").await
}

struct Exercise {
    prometheus: Prometheus,
    stack: Stack,
    provider: FakeProvider,
}

#[tokio::test]
async fn a_stopped_relay_a_broken_key_and_a_bounce_are_each_named() -> Result<()> {
    let provider = FakeProvider::start(ProviderKind::Postmark).await;
    let stack = with_provider(&provider).start().await?;
    let exercise = Exercise { prometheus: start_prometheus(&stack).await?, stack, provider };
    exercise.stop_the_relay("ana@example.org").await?;
    exercise.break_the_key("bo@example.org").await?;
    exercise.bounce_an_address("cy@example.org").await
}

impl Exercise {
    async fn stop_the_relay(&self, address: &str) -> Result<()> {
        let relay = self.stack.replica(Service::Relay);
        relay.stop().await?;
        self.stack.api().start(address).await?.assert_status(202);
        self.prometheus.wait_for(r#"ALERTS{alertname="OncewordServiceDown", job="onceword-relay"}"#).await?;
        self.explain_until(address, "relay_stopped").await?;

        relay.start().await?;
        let report = self.explain_until(address, "accepted").await?;
        // Also without a collector, the trace id leads from here to the logs.
        let trace_id = report["messages"][0]["trace_id"].as_str().expect("a message has a trace id");
        for service in [Service::Api, Service::Sender] {
            let replica = self.stack.replica(service);
            let is_logged = async || Ok(log_lines(&replica)?.iter().any(|line| line["trace_id"] == trace_id));
            wait_until("the trace id to be logged", is_logged).await?;
        }
        Ok(())
    }

    async fn break_the_key(&self, address: &str) -> Result<()> {
        const ALERT: &str = r#"ALERTS{alertname="OncewordProviderRefusesAccount", alertstate="firing"}"#;
        let sender = self.stack.replica(Service::Sender);
        sender.set("providers.main.api_key", "a-revoked-key").restart().await?;
        self.stack.api().start(address).await?.assert_status(202);
        let labels = self.prometheus.wait_for(ALERT).await?.labels;
        assert_eq!([&labels["provider"], &labels["reason"]], ["main", "credentials_refused"]);
        self.explain_until(address, "provider_key_refused").await?;
        let doctor = self.stack.cli(&["doctor"]).await?.stdout;
        assert!(doctor.contains("credentials_refused"), "{doctor}");

        let (_, key) = self.provider.settings().into_iter().find(|(name, _)| name == "api_key").unwrap();
        sender.set("providers.main.api_key", key).restart().await?;
        self.explain_until(address, "accepted").await?;
        self.prometheus.wait_for(&format!("absent({ALERT})")).await.map(drop)
    }

    async fn bounce_an_address(&self, address: &str) -> Result<()> {
        self.stack.api().start(address).await?.assert_status(202);
        bounce(&self.stack, &self.provider, &mail(&self.provider, address, 1).await?).await?;
        self.prometheus.wait_for(r#"onceword_provider_feedback_total{reason="hard_bounce"} == 1"#).await?;
        self.explain_until(address, "bounced").await?;
        self.stack.api().start(address).await?.assert_status(202);
        self.explain_until(address, "suppressed").await?;

        self.stack.cli(&["suppressions", "lift", address]).await?.success()?;
        self.stack.api().start(address).await?.assert_status(202);
        self.explain_until(address, "accepted").await.map(drop)
    }

    async fn explain_until(&self, address: &str, cause: &str) -> Result<Value> {
        wait_for(&format!("the verdict {cause}"), async || {
            let report = self.stack.cli(&["explain", address, "--json"]).await?.success()?;
            let report: Value = serde_json::from_str(&report)?;
            Ok((report["verdict"]["cause"] == cause).then_some(report))
        })
        .await
    }
}
