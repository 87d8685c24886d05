//! Use of what came after commit 1bd3d96: applications, purposes, events, catalogues and the console.

use std::fs;

use anyhow::{Context, Result, ensure};
use onceword_testkit::{Answer, ConsoleUser, Service};
use serde_json::json;

use super::database::Recorder;

const OWN_SENTENCE: &str = "Dieser Satz steht nur im eigenen Katalog.";

impl Recorder {
    pub async fn use_a_second_application(&mut self) -> Result<()> {
        let key = self.cli("api-keys create backend --scopes signup,reset,messages --app zephyr").await?;
        let (key, to) = (key.trim(), "zephyr-link@example.org");
        self.additions.app_code =
            self.start(self.stack.api().start("zephyr@example.org").bearer(key)).await?;

        // The default application has a link for this user id too.
        let link = self.reset_request("links", json!({ "user_id": "live", "to": to }));
        self.send_keyed(link.bearer(key)).await?;
        self.additions.app_link = ("live".into(), self.token_mailed_to(to).await?);

        let command = self.command("zephyr-command@example.org", "onceword-2").await?;
        self.explained.extend(command["command_id"].as_str().map(str::to_owned));
        self.send_keyed(self.reset_request("emails", command.clone()).bearer(key)).await?;
        (self.additions.app_command, self.additions.app_key) = (command, key.to_owned());
        Ok(())
    }

    pub async fn begin_to_change_an_address(&mut self) -> Result<()> {
        let body = json!({
            "email": "changing@example.org", "purpose": "change_email", "reference": "user-42",
            "variables": { "name": "Zoë" }, "time_zone": "Asia/Kathmandu", "correlation_id": "ticket-4711",
        });
        self.additions.change = self.start(self.stack.api().start_with(body)).await?;
        self.explained.push("ticket-4711".into());
        Ok(())
    }

    pub async fn feed(&self) -> Result<Answer> {
        let page = self.stack.api().get("/v1/events?limit=1000").bearer(&self.additions.feed_key);
        Ok(page.await?.assert_status(200))
    }

    pub async fn read_some_events(&mut self) -> Result<()> {
        self.additions.feed_key = self.stack.create_api_key("reader", "events").await?;
        let page = self.feed().await?;
        self.additions.events_read = page["events"].as_array().context("no events")?.len();
        self.additions.cursor = page.string("next");
        Ok(())
    }

    /// No sender runs, so the event has no position until the feed is read.
    pub async fn leave_an_event_outside_the_feed(&mut self) -> Result<()> {
        let signup = self.callers.codes.pop().context("no code is pending")?;
        let confirmed = self.stack.api().confirm(&signup.session, &signup.code).await?.assert_status(200);
        self.callers.proofs.insert(signup.email, confirmed.string("proof"));
        Ok(())
    }

    pub async fn publish_a_catalogue(&mut self) -> Result<()> {
        self.cli("templates new password_reset worded --from onceword-2").await?;
        let catalogue = self.stack.folder().join("templates/password_reset/worded/languages/de.toml");
        fs::write(catalogue, format!("[password_reset]\nintro = \"{OWN_SENTENCE}\"\n"))?;
        self.additions.own_sentence = OWN_SENTENCE.into();
        self.cli("templates publish templates/password_reset/worded").await.map(drop)
    }

    pub async fn approve_a_draft(&mut self) -> Result<()> {
        let console = self.stack.add(Service::Console).await?;
        let key = self.stack.create_console_key("author@example.com", "editor", &[]).await?;
        let author = ConsoleUser::sign_in(&console.url(), &key).await?;
        let copied = author.post("/templates/default/password_reset/v1/copy", &[("name", "drafted")]).await?;
        let draft = copied.header("location").and_then(|it| it.split('?').next()).context("no draft")?;
        let change = [("revision", "1"), ("locale", "en"), ("file.en/subject.txt", "From a draft")];
        author.post(&format!("{draft}/save"), &change).await?.assert_status(303);

        let second = self.stack.create_console_key("second@example.com", "editor", &[]).await?;
        let second = ConsoleUser::sign_in(&console.url(), &second).await?;
        let digest = ConsoleUser::field_in(&second.get(&format!("{draft}/review")).await?, "digest")?;
        second.post(&format!("{draft}/approve"), &[("digest", &digest)]).await?.assert_status(303);
        ensure!(console.stop().await?.success(), "the console did not stop cleanly");
        let held = &mut self.additions;
        (held.console_key, held.draft, held.draft_digest) = (key, draft.to_owned(), digest);
        Ok(())
    }
}
