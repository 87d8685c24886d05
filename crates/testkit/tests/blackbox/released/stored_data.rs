//! Databases that commit 1bd3d96 and the last release filled, each migrated by today's `onceword migrate`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use onceword_testkit::fake_provider::Answered;
use onceword_testkit::released::{
    Additions, Callers, DEPLOYMENT_FILES, Exchange, Mail, Providers, fixture, read_json, read_text,
};
use onceword_testkit::{Answer, Api, ConsoleUser, Service, Stack, code_in, random_key};
use serde_json::{Value, json};

/// They differ from request to request, or are prose for people.
const FREE_FIELDS: [&str; 6] = ["trace_id", "detail", "title", "summary", "remedy", "timeline"];

/// The fixtures' folders. `record-release` writes only the second.
const FIRST: &str = "first-database";
const LAST: &str = "database";

/// Makes two tests of each function, one for each database.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[tokio::test]
            async fn first_release() -> anyhow::Result<()> {
                super::$name(super::Upgraded::start(super::FIRST).await?).await
            }

            #[tokio::test]
            async fn last_release() -> anyhow::Result<()> {
                super::$name(super::Upgraded::start(super::LAST).await?).await
            }
        }
    )*};
}

on_both_databases!(
    every_stored_key_replays_and_every_record_reads_as_it_did,
    stored_codes_confirm_and_stored_proofs_and_links_redeem_once,
    stored_switches_quotas_and_rollouts_are_in_force,
    waiting_mail_leaves_once_and_a_repeat_has_the_bytes_that_the_release_sent,
);

struct Upgraded {
    stack: Stack,
    providers: Providers,
    api: Api,
    held: Callers,
}

impl Upgraded {
    /// With an api, and the clock stopped at the moment of the dump.
    async fn start(folder: &'static str) -> Result<Self> {
        let held: Callers = read_json(&format!("{folder}/callers.json"))?;
        let providers = Providers::start().await;
        let stack = providers.stack(&held.settings).provision().await?;
        fs::create_dir(stack.folder().join("keys"))?;
        for file in DEPLOYMENT_FILES {
            fs::copy(fixture(folder).join(file), stack.folder().join(file))?;
        }
        stack.database().execute(&read_text(&format!("{folder}/dump.sql"))?).await?;
        stack.database().freeze_clock_at(held.dumped_at).await?;
        let migrated = stack.cli(&["migrate"]).await?.success()?;
        assert!(migrated.contains("Applied"), "{migrated}");
        let api = Api::new(vec![stack.add(Service::Api).await?.url()], &held.api_key);
        Ok(Self { stack, providers, api, held })
    }

    /// Sends each request, and expects all that the release answered.
    async fn repeat(&self, exchanges: &[Exchange]) -> Result<Vec<Answer>> {
        assert!(!exchanges.is_empty());
        let mut answers = Vec::new();
        for Exchange { request, status, answer: released } in exchanges {
            let request = self.api.restore(request)?;
            let answer = request.clone().await?;
            let mut body = answer.body.clone();
            // A reset may be asked for sooner than the release said: as soon as the last link has expired.
            let wait = |answer: &Value| answer["retry_after_seconds"].as_u64();
            if body["code"] == "RESET_LIMITED" && wait(&body) < wait(released) {
                body["retry_after_seconds"] = released["retry_after_seconds"].clone();
            }
            let is_same = answer.status == *status && includes(&body, released);
            assert!(
                is_same,
                "{request} got {} {}, and from the release {status} {released}",
                answer.status, answer.text
            );
            answers.push(answer);
        }
        Ok(answers)
    }

    async fn finish(&self) -> Result<()> {
        let said = self.stack.cli(&["migrate", "--finish"]).await?.success()?;
        assert!(said.contains("upgrade is finished"), "{said}");
        Ok(())
    }

    fn additions(&self) -> Result<&Additions> {
        self.held.additions.as_ref().context("the fixture has no additions")
    }

    async fn expect_released_answers(&self) -> Result<()> {
        let messages = self.count_messages().await?;
        for answer in self.repeat(&self.held.repeats).await? {
            assert!(answer.is_replay(), "{}", answer.text);
        }
        assert_eq!(self.count_messages().await?, messages);
        self.repeat(&self.held.questions).await?;
        for report in &self.held.reports {
            let arguments = Vec::from_iter(report.arguments.iter().map(String::as_str));
            let today: Value = serde_json::from_str(&self.stack.cli(&arguments).await?.success()?)?;
            assert!(includes(&today, &report.json), "{today:#}\nand from the release\n{:#}", report.json);
        }
        Ok(())
    }

    async fn lift_switches(&self) -> Result<()> {
        self.stack.cli(&["switches", "admit", "100"]).await?.success()?;
        self.stack.cli(&["switches", "resume", "resends"]).await?.success().map(drop)
    }

    async fn reset(&self, route: &str, body: Value) -> Result<Answer> {
        self.api.post(&format!("/v1/password-reset/{route}")).key(&random_key()).json(body).await
    }

    async fn redeem_once(&self, proof: &str, email: &str) -> Result<Answer> {
        let redeemed = self.api.redeem(proof).await?.assert_status(200);
        assert_eq!(redeemed["email"], email);
        self.api.redeem(proof).await?.assert_refused(410, "PROOF_INVALID");
        Ok(redeemed)
    }

    async fn verify(&self, session: &str, code: &str, email: &str) -> Result<Answer> {
        let proof = self.api.confirm(session, code).await?.assert_status(200).string("proof");
        self.redeem_once(&proof, email).await
    }

    async fn count_messages(&self) -> Result<usize> {
        self.stack.database().value("SELECT count(*) FROM messages").await
    }
}

/// Today's answer may have more fields than the release's.
fn includes(today: &Value, released: &Value) -> bool {
    match (today, released) {
        (Value::Object(today), Value::Object(released)) => released.iter().all(|(name, old)| {
            today.get(name).is_some_and(|new| FREE_FIELDS.contains(&name.as_str()) || includes(new, old))
        }),
        (Value::Array(today), Value::Array(released)) => {
            today.len() == released.len() && today.iter().zip(released).all(|(new, old)| includes(new, old))
        }
        _ => today == released,
    }
}

async fn every_stored_key_replays_and_every_record_reads_as_it_did(upgraded: Upgraded) -> Result<()> {
    upgraded.expect_released_answers().await?;
    upgraded.finish().await?;
    upgraded.expect_released_answers().await
}

async fn stored_codes_confirm_and_stored_proofs_and_links_redeem_once(upgraded: Upgraded) -> Result<()> {
    let replaced = upgraded.api.confirm(&upgraded.held.codes[0].session, &upgraded.held.replaced_code);
    replaced.await?.assert_refused(422, "CODE_SUPERSEDED");
    for pending in &upgraded.held.codes {
        let redeemed = upgraded.verify(&pending.session, &pending.code, &pending.email).await?;
        assert_eq!(redeemed["reference"], json!(pending.reference));
    }
    for (email, proof) in &upgraded.held.proofs {
        upgraded.redeem_once(proof, email).await?;
    }
    for (user_id, token) in &upgraded.held.tokens {
        let redeem = async || upgraded.reset("links/redeem", json!({ "token": token })).await;
        assert_eq!(redeem().await?.assert_status(200)["user_id"], *user_id);
        redeem().await?.assert_refused(410, "TOKEN_INVALID");
    }
    Ok(())
}

async fn stored_switches_quotas_and_rollouts_are_in_force(upgraded: Upgraded) -> Result<()> {
    upgraded.finish().await?;
    upgraded.repeat(&upgraded.held.switched_off).await?;
    upgraded.lift_switches().await?;
    upgraded.repeat(&upgraded.held.limited).await?;
    for (to, version) in &upgraded.held.rollout {
        let issued = upgraded.reset("links", json!({ "user_id": to, "to": to })).await?.assert_status(202);
        let message = upgraded.api.get(&format!("/v1/messages/{}", issued.string("message_id"))).await?;
        assert_eq!(message["template_version"], *version, "{to}");
    }
    // The user's stored link is still found by the user's id.
    let (user_id, token) = upgraded.held.tokens.first_key_value().context("no link")?;
    upgraded.reset("links/revoke", json!({ "user_id": user_id })).await?.assert_status(204);
    upgraded.reset("links/inspect", json!({ "token": token })).await?.assert_refused(410, "TOKEN_INVALID");
    Ok(())
}

#[tokio::test]
async fn the_newer_built_in_mail_waits_for_a_rollout_and_for_nothing_else() -> Result<()> {
    let upgraded = Upgraded::start(FIRST).await?;
    let Upgraded { stack, api, .. } = &upgraded;
    upgraded.lift_switches().await?;
    let version_for = async |email| {
        api.start(email).await?.assert_status(202);
        let found = api.post("/v1/messages/search").json(json!({ "email": email })).await?;
        anyhow::Ok(found["messages"][0]["template_version"].clone())
    };
    let roll_out = ["templates", "rollout", "signup", "onceword-2", "--percent", "100"];
    assert_eq!(version_for("upgraded@example.org").await?, "v1");
    stack.cli(&roll_out).await?.success()?;
    assert_eq!(version_for("rolled-out@example.org").await?, "onceword-2");
    Ok(())
}

async fn waiting_mail_leaves_once_and_a_repeat_has_the_bytes_that_the_release_sent(
    upgraded: Upgraded,
) -> Result<()> {
    let Upgraded { stack, providers, api, held, .. } = &upgraded;
    // The providers get what they got from the release's sender.
    for submit in held.unknown.iter().filter(|submit| submit.was_taken) {
        let provider = Api::new(vec![providers.pick(submit.deduplicates).url()], "");
        provider.restore(&submit.request)?.await?.assert_status(200);
    }
    upgraded.lift_switches().await?;
    // Past the lease of the sender that was killed, and the cooldown of resends.
    stack.database().advance_clock(Duration::from_secs(70)).await?;
    stack.database().thaw_clock().await?;
    api.start(&held.suppressed).await?.assert_status(202);
    let resent = &held.codes[0];
    api.resend(&resent.session).await?.assert_status(202);
    tokio::try_join!(stack.add(Service::Relay), stack.add(Service::Sender))?;
    stack.wait_until_settled().await?;

    let only_mail = |to: &str| match &providers.received_by(to)[..] {
        [mail] => Mail::from(mail.clone()),
        mails => panic!("{to} got {} mails", mails.len()),
    };
    for mail in &held.queued {
        assert_eq!(only_mail(&mail.to), *mail);
    }
    if let Some(Additions { own_sentence, .. }) = &held.additions {
        assert!(only_mail("published-worded@example.org").text.contains(own_sentence));
        let search = api.post("/v1/messages/search").json(json!({ "email": "published-signup@example.org" }));
        assert_eq!(search.await?["messages"][0]["template_version"], "onceword-2");
    }
    for unknown in &held.unknown {
        only_mail(&unknown.to);
        let search = api.post("/v1/messages/search").json(json!({ "email": unknown.to })).await?;
        assert_eq!(search["messages"][0]["state"], "accepted", "{}", search.text);
        let mut submits = providers.pick(unknown.deduplicates).submits();
        submits.retain(|submit| submit.to == unknown.to);
        if unknown.deduplicates {
            let [released, today] = &submits[..] else { panic!("not one repeat: {submits:#?}") };
            assert_eq!((today.body_hash, &today.answered), (released.body_hash, &Answered::Deduplicated));
        }
    }
    assert_eq!(providers.received_by(&held.suppressed), []);
    for (email, session) in held.waiting_sessions.iter().chain([(&resent.email, &resent.session)]) {
        upgraded.verify(session, &code_in(&only_mail(email).text)?, email).await?;
    }
    stack.cli(&["doctor"]).await?.success().map(drop)
}

#[tokio::test]
async fn a_second_application_keeps_its_code_link_and_command_id_to_itself() -> Result<()> {
    let mut upgraded = Upgraded::start(LAST).await?;
    let Additions { app_key, app_code, app_link: (user_id, token), app_command, .. } =
        upgraded.held.additions.take().context("the fixture has no additions")?;
    let (token, mut command) = (json!({ "token": token }), app_command);
    command["idempotency_key"] = json!(random_key());
    let send_command = async |api: &Api| api.post("/v1/password-reset/emails").json(command.clone()).await;
    upgraded.reset("links/redeem", token.clone()).await?.assert_refused(410, "TOKEN_INVALID");
    assert!(!send_command(&upgraded.api).await?.assert_status(202).is_replay());

    upgraded.api = upgraded.api.with_key(&app_key);
    upgraded.verify(&app_code.session, &app_code.code, &app_code.email).await?;
    assert_eq!(upgraded.reset("links/redeem", token.clone()).await?.assert_status(200)["user_id"], user_id);
    upgraded.reset("links/redeem", token).await?.assert_refused(410, "TOKEN_INVALID");
    send_command(&upgraded.api).await?.assert_refused(409, "COMMAND_ID_REUSED");
    Ok(())
}

#[tokio::test]
async fn a_stored_change_of_address_redeems_only_for_its_purpose_and_user() -> Result<()> {
    let upgraded = Upgraded::start(LAST).await?;
    let (api, change) = (&upgraded.api, &upgraded.additions()?.change);
    let proof = api.confirm(&change.session, &change.code).await?.assert_status(200).string("proof");
    let redeem_for = |user: Value| {
        api.redeem(&proof).json(json!({ "proof": proof, "purpose": "change_email", "reference": user }))
    };
    api.redeem(&proof).await?.assert_refused(410, "PROOF_INVALID");
    redeem_for(json!("another user")).await?.assert_refused(410, "PROOF_INVALID");
    assert_eq!(redeem_for(json!(change.reference)).await?.assert_status(200)["email"], change.email);
    Ok(())
}

#[tokio::test]
async fn a_stored_cursor_goes_on_without_skipping_or_repeating_an_event() -> Result<()> {
    let upgraded = Upgraded::start(LAST).await?;
    let Additions { feed_key, events, cursor, events_read, change, .. } = upgraded.additions()?;
    assert!((1..events.len()).contains(events_read));
    let follow = async |mut cursor: String| {
        let mut read = Vec::new();
        loop {
            let page = upgraded.api.get(&format!("/v1/events?after={cursor}&limit=5")).bearer(feed_key);
            let page = page.await?.assert_status(200);
            cursor = page.string("next");
            match page["events"].as_array().context("no events")?.as_slice() {
                [] => return anyhow::Ok((json!(read), cursor)),
                more => read.extend_from_slice(more),
            }
            assert!(read.len() <= events.len(), "{read:#?}");
        }
    };
    let (rest, end) = follow(cursor.clone()).await?;
    assert!(includes(&rest, &json!(events[*events_read..])), "{rest:#}");
    let (all, _) = follow(String::new()).await?;
    assert!(includes(&all, &json!(events)), "{all:#}");

    upgraded.api.confirm(&change.session, &change.code).await?.assert_status(200);
    let (new, _) = follow(end).await?;
    let verified = json!([{ "type": "signup.verified", "data": { "correlation_id": "ticket-4711" } }]);
    assert!(includes(&new, &verified), "{new:#}");
    Ok(())
}

#[tokio::test]
async fn a_stored_console_key_signs_in_and_an_approved_draft_is_published_unchanged() -> Result<()> {
    let upgraded = Upgraded::start(LAST).await?;
    let Additions { console_key, draft, draft_digest, .. } = upgraded.additions()?;
    let author =
        ConsoleUser::sign_in(&upgraded.stack.add(Service::Console).await?.url(), console_key).await?;
    let review = author.get(&format!("{draft}/review")).await?;
    assert_eq!(ConsoleUser::field_in(&review, "digest")?, *draft_digest);
    author.post(&format!("{draft}/publish"), &[("digest", draft_digest)]).await?.assert_status(303);
    let versions = upgraded.stack.cli(&["templates", "list"]).await?.success()?;
    assert!(
        versions.lines().any(|it| it.contains("drafted") && it.contains(&draft_digest[..12])),
        "{versions}"
    );
    let log = author.get("/log").await?.text;
    assert!(log.contains("written by author@example.com, approved by second@example.com"), "{log}");
    Ok(())
}

/// The last release's `doctor` compiles every stored version of the kinds that it knows, and fails on a newer form.
#[tokio::test]
async fn an_upgrade_stores_a_newer_built_in_version_only_for_a_rollout() -> Result<()> {
    let Upgraded { stack, .. } = &Upgraded::start(LAST).await?;
    let stored =
        "SELECT coalesce(string_agg(kind, ' '), '') FROM template_versions WHERE version = 'onceword-3'
        AND kind IN (SELECT kind FROM template_versions WHERE version = 'onceword-2')";
    assert_eq!(stack.database().value::<String>(stored).await?, "");

    let listed = stack.cli(&["templates", "list"]).await?.success()?;
    assert_eq!(listed.lines().filter(|row| row.contains("onceword-3")).count(), 13, "{listed}");
    let versions =
        listed.lines().filter_map(|row| row.strip_prefix("change_email")?.split_whitespace().next());
    assert_eq!(Vec::from_iter(versions), ["onceword-2", "onceword-3"]);
    let roll_out = ["templates", "rollout", "change_email", "onceword-3", "--percent", "100"];
    assert!(stack.cli(&roll_out).await?.success()?.contains("100% get onceword-3"));
    assert_eq!(stack.database().value::<String>(stored).await?, "change_email");
    Ok(())
}
