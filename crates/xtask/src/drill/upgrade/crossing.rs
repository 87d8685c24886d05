//! Whole journeys whose steps take turns between an api of each release.

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};
use onceword_testkit::{Answer, Api, Replica, Request, code_in, link_in, random_key, wait_for};
use serde_json::{Value, json};

use super::Rollout;
use crate::drill::clients::{RESET_PAGE, Subject};

impl Rollout<'_> {
    pub(super) async fn cross_releases(&self, replicas: [&Replica; 2]) -> Result<()> {
        let [one, other] = replicas.map(|replica| Api::new(vec![replica.url()], self.drill.stack.api_key()));
        for apis in [[&one, &other], [&other, &one]] {
            self.sign_up(apis).await.context("in a signup across releases")?;
            self.reset(apis).await.context("in a reset across releases")?;
        }
        self.tell("signups and resets crossed between the releases, both ways");
        Ok(())
    }

    /// The text of the mail with this number, counted from 1, to the address.
    pub(super) async fn mail(&self, to: &str, number: usize) -> Result<String> {
        wait_for(&format!("mail {number} to {to}"), async || {
            let mut mails = Vec::from_iter(self.drill.providers().iter().flat_map(|it| it.received_by(to)));
            mails.sort_by_key(|mail| mail.at);
            Ok(mails.into_iter().nth(number - 1).map(|mail| mail.text))
        })
        .await
    }

    async fn sign_up(&self, [here, there]: [&Api; 2]) -> Result<()> {
        let (clients, asked_at) = (&self.drill.clients, Utc::now());
        let email = clients.new_address("crossing");
        let start = here.start_with(json!({ "email": email, "locale": "es", "reference": "1842" }));
        let started = self.repeat_at(there, start, 202).await?;
        let (session, signup_id) = (started.string("session_token"), started.string("signup_id").parse()?);
        let replaced = code_in(&self.mail(&email, 1).await?)?;
        self.repeat_at(here, there.resend(&session), 202).await?;
        for generation in [1, 2] {
            clients.expect_mail(&email, Subject::Code { signup_id, generation }, asked_at);
        }
        let code = code_in(&self.mail(&email, 2).await?)?;
        self.expect(here.confirm(&session, &replaced), 422).await?;
        let proof = self.expect(here.confirm(&session, &code), 200).await?.string("proof");
        self.backend.expect_verified(signup_id);
        let redeemed = self.repeat_at(here, there.redeem(&proof).key(&random_key()), 200).await?;
        ensure!(redeemed["email"] == email && redeemed["reference"] == "1842", "{}", redeemed.text);
        self.expect(here.redeem(&proof), 410).await.map(drop)
    }

    async fn reset(&self, [here, there]: [&Api; 2]) -> Result<()> {
        let (clients, asked_at) = (&self.drill.clients, Utc::now());
        let to = clients.new_address("crossing");
        let post = |api: &Api, route: &str, body: &Value| {
            api.post(&format!("/v1/password-reset/{route}")).key(&random_key()).json(body.clone())
        };
        let ask_for_mail = async |request: Request| {
            let message_id = self.repeat_at(there, request, 202).await?.string("message_id").parse()?;
            clients.expect_mail(&to, Subject::Reset { message_id }, asked_at);
            anyhow::Ok(())
        };
        let user = json!({ "user_id": to, "to": to });
        ask_for_mail(post(here, "links", &user)).await?;
        let link = link_in(&self.mail(&to, 1).await?, RESET_PAGE)?;
        let token = json!({ "token": link.split_once("token=").context("the link has no token")?.1 });
        self.expect(post(there, "links/inspect", &token), 200).await?;
        let redeemed = self.repeat_at(here, post(there, "links/redeem", &token), 200).await?;
        ensure!(redeemed["user_id"] == to, "{}", redeemed.text);
        self.expect(post(here, "links/redeem", &token), 410).await?;
        ask_for_mail(post(here, "completions", &user)).await?;
        ask_for_mail(here.restore(&clients.command(&to, asked_at + TimeDelta::minutes(30)).save())?).await
    }

    /// Sends the request, and then again to the other api, which must replay the answer.
    async fn repeat_at(&self, other: &Api, request: Request, status: u16) -> Result<Answer> {
        let repeat = other.restore(&request.save())?;
        let (first, second) = (self.expect(request, status).await?, self.expect(repeat, status).await?);
        let ids = ["signup_id", "session_token", "message_id", "user_id"];
        let is_same = second.is_replay() && ids.iter().all(|id| first[id] == second[id]);
        ensure!(is_same, "{} was not replayed: {}", first.text, second.text);
        Ok(first)
    }

    async fn expect(&self, request: Request, status: u16) -> Result<Answer> {
        let answer = self.drill.clients.insist(request.clone()).await?;
        ensure!(answer.status == status, "{request} got {}, not {status}: {}", answer.status, answer.text);
        Ok(answer)
    }
}
