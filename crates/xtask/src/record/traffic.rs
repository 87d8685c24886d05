//! Ordinary use of the release, which leaves codes, proofs, links, keys, quotas and refusals behind.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use onceword_contracts::Feedback;
use onceword_testkit::fake_provider::ReceivedMail;
use onceword_testkit::released::PendingCode;
use onceword_testkit::{Answer, Request, code_in, link_in, random_key, wait_for};
use serde_json::{Value, json};

use super::database::{RESET_PAGE, Recorder, exchange};

impl Recorder {
    /// Sends a request that must succeed, and whose idempotency key must be replayed later.
    pub async fn send_keyed(&mut self, request: Request) -> Result<Answer> {
        let answer = request.clone().await?;
        ensure!(matches!(answer.status, 200 | 202), "{request} was refused: {}", answer.text);
        self.keyed_requests.push(request);
        Ok(answer)
    }

    pub fn reset_request(&self, route: &str, body: Value) -> Request {
        self.stack.api().post(&format!("/v1/password-reset/{route}")).key(&random_key()).json(body)
    }

    pub fn link_request(&self, to: &str) -> Request {
        self.reset_request("links", json!({ "user_id": format!("user of {to}"), "to": to }))
    }

    pub async fn command(&self, to: &str, version: &str) -> Result<Value> {
        Ok(json!({
            "command_id": random_key(),
            "idempotency_key": random_key(),
            "template_version": version,
            "from": "Security <security@example.com>",
            "to": to,
            "reset_url": format!("{RESET_PAGE}?token={}", random_key()),
            "expires_at": self.stack.database().now().await? + Duration::from_mins(30),
        }))
    }

    /// The mail with this number, counted from 1, to the address.
    pub async fn mail(&self, to: &str, number: usize) -> Result<ReceivedMail> {
        let find = async || Ok(self.providers.received_by(to).into_iter().nth(number - 1));
        wait_for(&format!("mail {number} to {to}"), find).await
    }

    pub async fn token_mailed_to(&self, to: &str) -> Result<String> {
        let link = link_in(&self.mail(to, 1).await?.text, RESET_PAGE)?;
        Ok(link.split_once("token=").context("the link has no token")?.1.to_owned())
    }

    /// Half of all addresses get a custom reset mail.
    pub async fn roll_out_a_template(&mut self) -> Result<()> {
        self.cli("templates new password_reset custom").await?;
        let folder = self.stack.folder().join("templates/password_reset/custom");
        fs::write(folder.join("en/subject.txt"), "A new password for {{ brand.name }}?\n")?;
        self.cli("templates publish templates/password_reset/custom").await?;
        self.cli("templates rollout password_reset custom --percent 50").await?;
        for number in 0.. {
            let to = format!("cohort-{number}@example.org");
            let id = self.link_request(&to).await?.assert_status(202).string("message_id");
            let message = self.stack.api().get(&format!("/v1/messages/{id}")).await?;
            let rollout = &mut self.callers.rollout;
            rollout.insert(to, message.string("template_version"));
            if ["onceword-2", "custom"]
                .iter()
                .all(|version| rollout.values().filter(|it| it == version).count() >= 2)
            {
                break;
            }
        }
        Ok(())
    }

    pub async fn sign_up(&mut self) -> Result<()> {
        let api = self.stack.api().clone();
        let replaced = self.start(api.start("replaced@example.org")).await?;
        self.stack.database().advance_clock(Duration::from_mins(1)).await?;
        self.send_keyed(api.resend(&replaced.session)).await?;
        self.callers.replaced_code = replaced.code;
        let code = code_in(&self.mail(&replaced.email, 2).await?.text)?;
        self.callers.codes.push(PendingCode { code, ..replaced });

        let expires_at = self.stack.database().now().await? + Duration::from_mins(10);
        let existing_code = json!({ "code": "042517", "expires_at": expires_at });
        for request in [
            api.start("pending@example.org"),
            api.start("anonymous@example.org").anonymous().header("Accept-Language", "es"),
            api.start_with(json!({
                "email": "Every.Field+tag@example.org", "locale": "pt-BR", "reference": "nº 1842", "client_ip": "192.0.2.1",
            })),
            api.start_with(json!({ "email": "handed-over@example.org", "existing_code": existing_code })),
        ] {
            let pending = self.start(request).await?;
            self.callers.codes.push(pending);
        }
        api.confirm(&self.callers.codes[1].session, "00000000").await?.assert_refused(422, "CODE_INVALID");

        for email in ["verified@example.org", "redeemed@example.org"] {
            let signup = self.start(api.start(email)).await?;
            let proof = api.confirm(&signup.session, &signup.code).await?.assert_status(200).string("proof");
            if email.starts_with("redeemed") {
                self.send_keyed(api.redeem(&proof).key(&random_key())).await?;
                self.questions.push(api.redeem(&proof));
            } else {
                self.callers.proofs.insert(signup.email, proof);
            }
        }
        let cancelled = self.start(api.start("cancelled@example.org")).await?;
        self.keyed_requests.pop();
        api.cancel(&cancelled.session).await?.assert_status(204);
        self.questions.push(api.confirm(&cancelled.session, &cancelled.code));

        let bounced = self.start(api.start("bounced@example.org")).await?.email;
        self.stack.wait_until_settled().await?;
        let mail = self.mail(&bounced, 1).await?;
        let bounce = self.providers.searchable.webhook(&mail, Feedback::HardBounce, Utc::now());
        api.webhook("searchable", &bounce).await?.assert_status(200);
        self.questions.push(api.get(&format!("/v1/messages/{}", mail.attempt.message_id)));
        self.explained.extend([bounced.clone(), "pending@example.org".into()]);
        self.callers.suppressed = bounced;
        Ok(())
    }

    pub async fn start(&mut self, request: Request) -> Result<PendingCode> {
        let body: Value = serde_json::from_str(&request.save().body.unwrap_or_default())?;
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let session = self.send_keyed(request).await?.string("session_token");
        let email = text(&body["email"]).context("a start needs an address")?;
        let code = match text(&body["existing_code"]["code"]) {
            Some(code) => code,
            None => code_in(&self.mail(&email, 1).await?.text)?,
        };
        self.questions.push(self.stack.api().status(&session));
        Ok(PendingCode { email, reference: text(&body["reference"]), session, code })
    }

    pub async fn reset_passwords(&mut self) -> Result<()> {
        let every_field =
            json!({ "link_url": RESET_PAGE, "locale": "es", "variables": { "name": "Zoë <b>" } });
        for (user, mut body) in
            [("live", json!({})), ("ünusual", every_field), ("used", json!({})), ("changed", json!({}))]
        {
            let to = format!("link-{}@example.org", self.keyed_requests.len());
            (body["user_id"], body["to"]) = (json!(user), json!(to));
            self.send_keyed(self.reset_request("links", body)).await?;
            let token = self.token_mailed_to(&to).await?;
            self.questions.push(self.reset_request("links/inspect", json!({ "token": token })));
            let end = match user {
                "used" => self.reset_request("links/redeem", json!({ "token": token })),
                "changed" => self.reset_request("completions", json!({ "user_id": user, "to": to })),
                _ => {
                    self.callers.tokens.insert(user.to_owned(), token);
                    continue;
                }
            };
            self.send_keyed(end).await?;
        }
        let command = self.command("command@example.org", "v1").await?;
        self.explained.extend(command["command_id"].as_str().map(str::to_owned));
        self.send_keyed(self.reset_request("emails", command)).await.map(drop)
    }

    pub async fn use_up_quotas(&mut self) -> Result<()> {
        let api = self.stack.api();
        for request in [
            api.start("limited@example.org"),
            api.start_with(json!({ "email": "same-ip@example.org", "client_ip": "192.0.2.1" })),
            self.link_request("limited@example.org"),
        ] {
            loop {
                let request = request.clone().key(&random_key());
                let answer = request.clone().await?;
                if answer.status != 202 {
                    self.callers.limited.push(exchange(&request, answer.assert_status(429)));
                    break;
                }
                self.stack.wait_until_settled().await?;
            }
        }
        self.explained.push("limited@example.org".into());
        Ok(())
    }

    pub async fn be_refused(&mut self) -> Result<()> {
        let (api, to) = (self.stack.api(), "refused@example.org");
        self.reset_request("emails", self.command(to, "missing").await?).await?.assert_status(422);
        let search = api.post("/v1/messages/search").json(json!({ "email": to }));
        let narrow = self.stack.create_api_key("narrow", "signup").await?;
        let revoked = self.stack.create_api_key("revoked", "messages").await?;
        self.cli("api-keys revoke revoked").await?;
        self.questions.extend([search.clone().bearer(&narrow), search.clone().bearer(&revoked), search]);
        self.explained.push(to.into());
        Ok(())
    }

    /// Resends are paused, and half of all addresses may sign up.
    pub async fn set_switches(&mut self) -> Result<()> {
        self.cli("switches pause resends").await?;
        self.cli("switches admit 50").await?;
        let api = self.stack.api();
        let resend = api.resend(&self.callers.codes[1].session);
        let paused = resend.clone().await?.assert_refused(503, "RESEND_PAUSED");
        self.callers.switched_off.push(exchange(&resend, paused));
        for number in 0.. {
            // The used quota of this IP address stops those that are admitted, so that no mail is queued.
            let body = json!({ "email": format!("share-{number}@example.org"), "client_ip": "192.0.2.1" });
            let start = api.start_with(body);
            let answer = start.clone().await?;
            let is_left_out = answer["code"] == "SIGNUP_NOT_ADMITTED";
            ensure!(is_left_out || answer.status == 429, "{start} was answered with {}", answer.text);
            self.callers.switched_off.push(exchange(&start, answer));
            if is_left_out && number >= 3 {
                break;
            }
        }
        Ok(())
    }
}
