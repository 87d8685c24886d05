//! Mail that the release leaves unfinished. The clock is stopped, so no retry or search comes due.

use anyhow::{Context, Result};
use onceword_testkit::fake_provider::Fault;
use onceword_testkit::released::Submit;
use onceword_testkit::{Request, SavedRequest, Service, random_key, wait_until};
use serde_json::json;

use super::database::Recorder;

impl Recorder {
    /// Ends with no sender running.
    pub async fn leave_outcomes_unknown(&mut self) -> Result<()> {
        self.stack.wait_until_settled().await?;
        let (api, sender) = (self.stack.api().clone(), self.stack.replica(Service::Sender));
        // With a choice, the sender would avoid a provider after its first unknown outcome.
        sender.set("apps.default.providers", "searchable").restart().await?;
        for (to, taken) in [("found@example.org", true), ("not-found@example.org", false)] {
            self.lose_answer(to, api.start(to), false, Fault::ServerError { taken }).await?;
        }
        sender.set("apps.default.providers", "deduplicating").restart().await?;
        for (to, request) in self.mail_of_every_kind("unknown").await? {
            self.lose_answer(&to, request, true, Fault::AcceptThenDrop).await?;
        }
        let to = "in-flight@example.org";
        self.lose_answer(to, api.start(to), true, Fault::Hang { taken: true }).await?;
        sender.kill()
    }

    async fn lose_answer(
        &mut self,
        to: &str,
        request: Request,
        deduplicates: bool,
        fault: Fault,
    ) -> Result<()> {
        let state = if matches!(fault, Fault::Hang { .. }) { "submitting" } else { "unknown" };
        self.providers.pick(deduplicates).fail_recipient(to, fault);
        self.send_and_keep_session(to, request).await?;
        let provider = self.providers.pick(deduplicates);
        let last_submit = || provider.submits().pop().filter(|submit| submit.to == to);
        wait_until("the provider to be called", async || Ok(last_submit().is_some())).await?;
        let (submit, seen) = last_submit().zip(provider.last_request()).context("the call is gone")?;
        let is_written =
            format!("SELECT state = '{state}' FROM messages WHERE id = '{}'", submit.attempt.message_id);
        wait_until("the outcome to be written", async || self.stack.database().value(&is_written).await)
            .await?;

        let headers = seen.headers.iter().filter(|(name, _)| *name != "host");
        let headers = headers.map(|(name, value)| Ok((name.to_string(), value.to_str()?.to_owned())));
        let request = SavedRequest {
            method: "POST".into(),
            path: seen.target.clone(),
            headers: headers.collect::<Result<_>>()?,
            body: Some(String::from_utf8(seen.body.to_vec())?),
        };
        self.callers.unknown.push(Submit {
            to: to.to_owned(),
            deduplicates,
            was_taken: submit.taken,
            request,
        });
        Ok(())
    }

    /// Half of the mail is published and sealed with the old keys, and half is neither. Gives its addresses.
    pub async fn queue_mail_and_rotate_keys(&mut self) -> Result<Vec<String>> {
        let mut addresses = self.queue_mail("published").await?;
        let is_published =
            "SELECT count(*) = 0 FROM outbox WHERE published_at IS NULL AND due_at <= onceword_now()";
        wait_until("the relay to publish", async || self.stack.database().value(is_published).await).await?;
        self.stack.replica(Service::Relay).stop().await?;
        for ring in ["code", "payload"] {
            let id = self.cli(&format!("keys add {ring}")).await?;
            self.cli(&format!("keys activate {ring} {}", id.trim())).await?;
        }
        self.stack.replica(Service::Api).restart().await?;
        addresses.extend(self.queue_mail("unpublished").await?);
        Ok(addresses)
    }

    async fn queue_mail(&mut self, name: &str) -> Result<Vec<String>> {
        let (mut addresses, to) = (Vec::new(), format!("{name}-zephyr@example.org"));
        let of_second_app = (to.clone(), self.link_request(&to).bearer(&self.additions.app_key));
        for (to, request) in self.mail_of_every_kind(name).await?.into_iter().chain([of_second_app]) {
            self.send_and_keep_session(&to, request).await?;
            addresses.push(to);
        }
        Ok(addresses)
    }

    async fn send_and_keep_session(&mut self, to: &str, request: Request) -> Result<()> {
        if let Some(session) = self.send_keyed(request).await?["session_token"].as_str() {
            self.callers.waiting_sessions.insert(to.to_owned(), session.to_owned());
        }
        Ok(())
    }

    /// Requests for addresses that start with `name`.
    async fn mail_of_every_kind(&self, name: &str) -> Result<[(String, Request); 6]> {
        let [signup, link, custom, notice, worded, moved] =
            ["signup", "link", "custom", "notice", "worded", "moved"]
                .map(|kind| format!("{name}-{kind}@example.org"));
        let start = self.stack.api().start_with(json!({ "email": signup, "locale": "pt-BR" }));
        let mut command = self.command(&format!("Zoë <{custom}>"), "custom").await?;
        (command["locale"], command["variables"]) = (json!("en"), json!({ "name": "Zoë & <b>" }));
        let completion = json!({ "user_id": name, "to": notice, "locale": "es" });
        let mut in_german = self.command(&worded, "worded").await?;
        (in_german["locale"], in_german["time_zone"]) = (json!("de"), json!("Europe/Berlin"));
        let change = json!({ "user_id": name, "to": moved, "new_email": "new@example.org", "locale": "ar" });
        let change = self.stack.api().post("/v1/email-change/completions").key(&random_key()).json(change);
        let link_request = self.link_request(&link);
        Ok([
            (signup, start),
            (link, link_request),
            (custom, self.reset_request("emails", command)),
            (notice, self.reset_request("completions", completion)),
            (worded, self.reset_request("emails", in_german)),
            (moved, change),
        ])
    }
}
