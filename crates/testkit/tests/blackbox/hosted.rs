//! A stack that sends through a fake provider, seen from both ends.

use anyhow::{Context, Result};
use chrono::Utc;
use onceword_contracts::Feedback;
use onceword_settings::ProviderKind;
use onceword_testkit::fake_provider::{ReceivedMail, WebhookPost};
use onceword_testkit::{Answer, FakeProvider, Stack, StackBuilder, random_key, wait_for};
use serde_json::{Value, json};

/// A stack whose provider `main` is a fake.
pub struct Hosted {
    pub stack: Stack,
    pub fake: FakeProvider,
}

/// A signup, and the id of its first mail.
pub struct Started {
    pub session: String,
    pub message: String,
}

impl Hosted {
    pub async fn start(kind: ProviderKind) -> Result<Self> {
        Self::start_with(FakeProvider::start(kind).await, |builder| builder).await
    }

    pub async fn start_with(
        fake: FakeProvider,
        adjust: impl FnOnce(StackBuilder) -> StackBuilder,
    ) -> Result<Self> {
        let builder = Stack::builder().provider("main", &fake).set("providers.main.timeout", "2m");
        Ok(Self { stack: adjust(builder).start().await?, fake })
    }

    pub async fn signup(&self, email: &str) -> Result<Started> {
        let session = self.stack.api().start(email).await?.assert_status(202).string("session_token");
        let newest = self.search(email).await?["messages"][0]["message_id"].as_str().map(str::to_owned);
        Ok(Started { session, message: newest.context("the signup has no message")? })
    }

    /// Gives the message's id.
    pub async fn reset(&self, email: &str) -> Result<String> {
        let body =
            json!({ "user_id": random_key(), "to": email, "link_url": "https://app.example.com/reset" });
        let request = self.stack.api().post("/v1/password-reset/links").key(&random_key()).json(body);
        Ok(request.await?.assert_status(202).string("message_id"))
    }

    pub async fn search(&self, email: &str) -> Result<Answer> {
        Ok(self
            .stack
            .api()
            .post("/v1/messages/search")
            .json(json!({ "email": email }))
            .await?
            .assert_status(200))
    }

    pub async fn message(&self, id: &str) -> Result<Answer> {
        Ok(self.stack.api().get(&format!("/v1/messages/{id}")).await?.assert_status(200))
    }

    /// The message once `holds` is true of it.
    pub async fn message_when(&self, id: &str, holds: impl Fn(&Answer) -> bool) -> Result<Answer> {
        wait_for("the message to move on", async || Ok(Some(self.message(id).await?).filter(&holds))).await
    }

    /// The state in which the sender leaves the message.
    pub async fn outcome(&self, id: &str) -> Result<String> {
        let is_open = |message: &Answer| ["queued", "submitting"].contains(&&*message.string("state"));
        Ok(self.message_when(id, |message| !is_open(message)).await?.string("state"))
    }

    pub async fn delivery(&self, signup: &Started) -> Result<String> {
        Ok(self.stack.api().status(&signup.session).await?.assert_status(200).string("delivery"))
    }

    pub fn copies(&self, id: &str) -> Vec<ReceivedMail> {
        self.fake.received().into_iter().filter(|mail| mail.attempt.message_id.to_string() == id).collect()
    }

    /// Waits until the provider has the mail, whether or not the sender knows.
    pub async fn taken(&self, id: &str) -> Result<ReceivedMail> {
        wait_for("the provider to take the mail", async || Ok(self.copies(id).pop())).await
    }

    /// Waits until the sender has recorded that the provider has the mail.
    pub async fn sent(&self, id: &str) -> Result<ReceivedMail> {
        assert_eq!(self.outcome(id).await?, "accepted");
        self.taken(id).await
    }

    pub async fn post_to(&self, provider: &str, post: &WebhookPost) -> Result<Answer> {
        let request =
            self.stack.api().post(&format!("/v1/webhooks/{provider}")).anonymous().body(post.body.clone());
        post.headers.iter().fold(request, |request, (name, value)| request.header(name, value)).await
    }

    pub async fn post(&self, post: &WebhookPost) -> Result<Answer> {
        self.post_to("main", post).await
    }

    /// Gives the webhook that was posted, for a replay.
    pub async fn report(&self, mail: &ReceivedMail, feedback: Feedback) -> Result<WebhookPost> {
        let post = self.fake.webhook(mail, feedback, Utc::now());
        self.post(&post).await?.assert_status(200);
        Ok(post)
    }
}

pub fn state_and_reason(message: &Answer) -> Value {
    json!([message["state"], message["reason"]])
}
