//! What belongs to one application does not exist for another, on any route.

use std::collections::BTreeSet;

use chrono::Utc;
use onceword_contracts::Feedback;

use super::*;
use crate::send::fake_supabase::{self, FakeSupabase};
use crate::{reset, send, templates};

/// They are the same for everyone, and take no key, token or id.
const DOCUMENTS: [&str; 3] = ["/v1/openapi.json", "/v1/onceword.js", "/v1/languages/{file}"];

struct Caller {
    name: &'static str,
    api: Api,
    origin: String,
    from: String,
}

/// Everything that an application can have and a caller can name.
#[derive(Clone)]
struct Things {
    /// Its quotas are used up, and it is suppressed.
    address: String,
    idempotency_key: String,
    /// The address of `session`, which was started anonymously.
    pending: String,
    /// Its quota of invitations is used up, by a mail under `idempotency_key`.
    invited: String,
    kind: String,
    /// Where the owner's hook is.
    hook_path: String,
    session: String,
    code: String,
    proof: String,
    user_id: String,
    token: String,
    message_id: String,
    command_id: String,
    template_version: String,
    correlation_id: String,
    cursor: String,
}

impl Things {
    /// Well-formed, and nobody's.
    fn made_up(like: &Self) -> Self {
        let altered = |token: &str| {
            let other = if &token[20..21] == "A" { "B" } else { "A" };
            [&token[..20], other, &token[21..]].concat()
        };
        Self {
            address: format!("{}@example.org", random_key()),
            idempotency_key: random_key(),
            pending: format!("{}@example.org", random_key()),
            invited: format!("{}@example.org", random_key()),
            kind: "nobodys".into(),
            hook_path: like.hook_path.clone(),
            session: altered(&like.session),
            code: like.code.clone(),
            proof: altered(&like.proof),
            user_id: random_key(),
            token: altered(&like.token),
            message_id: uuid::Uuid::now_v7().to_string(),
            command_id: random_key(),
            template_version: random_key(),
            correlation_id: random_key(),
            cursor: format!("{}_0", random_key()),
        }
    }

    async fn of(owner: &Caller, hosted: &Hosted) -> Result<Self> {
        let (api, key, user_id) = (&owner.api, random_key(), random_key());
        let [address, verified, pending, invited] = [(); 4].map(|()| format!("{}@example.org", random_key()));
        let (started, mail) = mailed(hosted, &verified, api.start(&verified).key(&key)).await?;
        let confirmed = api.confirm(&started.string("session_token"), &code_in(&mail.text)?).await?;
        let anonymous = api.start_with(json!({ "email": pending, "app": owner.name })).anonymous();
        let (started, mail) = mailed(hosted, &pending, anonymous.key(&key)).await?;
        let (issued, link_mail) = mailed(hosted, &address, issue(api, &user_id, &address).key(&key)).await?;

        let template_version = format!("own-of-{}", owner.name);
        let folder = templates::new_version(&hosted.stack, "password_reset", &template_version).await?;
        let publish = ["templates", "publish", &folder.to_string_lossy(), "--app", owner.name];
        hosted.stack.cli(&publish).await?.success()?;
        let kind = format!("own_of_{}", owner.name);
        let folder = send::write_kind(&hosted.stack, &kind, "secret")?;
        hosted
            .stack
            .cli(&["templates", "publish", &folder.to_string_lossy(), "--app", owner.name])
            .await?
            .success()?;
        let secret = json!({ "to": invited, "code": "owners" });
        send::message(api, "invitation", secret.clone()).key(&key).await?.assert_status(202);
        send::message(api, &kind, secret).await?.assert_status(202);
        let supabase = FakeSupabase::of(owner.name);
        supabase
            .attempt(api, &fake_supabase::body("magiclink", &invited, "123456"), Utc::now())
            .await?
            .assert_status(200);
        let things = Self {
            invited,
            kind,
            hook_path: supabase.path,
            idempotency_key: key,
            session: started.string("session_token"),
            code: code_in(&mail.text)?,
            proof: confirmed.assert_status(200).string("proof"),
            token: token_in(&link_mail)?,
            message_id: issued.string("message_id"),
            command_id: random_key(),
            correlation_id: random_key(),
            cursor: api.get("/v1/events?limit=1").await?.assert_status(200).string("next"),
            address,
            pending,
            user_id,
            template_version,
        };
        mailed(hosted, &things.address, command(owner, &things, &things.template_version)).await?;
        issue(api, &things.user_id, &things.address).await?.assert_refused(429, "RESET_LIMITED");
        hosted.report(&link_mail, Feedback::HardBounce).await?;
        Ok(things)
    }
}

fn command(caller: &Caller, things: &Things, version: &str) -> Request {
    caller.api.post("/v1/password-reset/emails").json(reset::command(json!({
        "command_id": things.command_id,
        "correlation_id": things.correlation_id,
        "idempotency_key": things.idempotency_key,
        "template_version": version,
        "from": caller.from,
        "to": things.address,
        "reset_url": format!("{}/reset?token=its-own", caller.origin),
    })))
}

/// The requests by which `intruder` could reach these things through one operation of the OpenAPI file.
fn attempts(operation: &str, intruder: &Caller, things: &Things) -> Vec<Request> {
    let (api, key) = (&intruder.api, &things.idempotency_key);
    let keyed = |path, body| api.post(path).key(key).json(body);
    // A session is presented from the intruder's page, and relabelled as the intruder's.
    let with_session = |request: fn(&Api, &Things, &str) -> Request| {
        let bare = things.session.split('.').next().unwrap();
        let relabelled = request(api, things, &format!("{bare}.{}", intruder.name));
        vec![request(api, things, &things.session).header("Origin", &intruder.origin), relabelled]
    };
    let of_user = json!({ "user_id": things.user_id, "to": things.address });
    match operation {
        "startSignup" => {
            // The key of an anonymous start recovers its session.
            let anonymous =
                api.start_with(json!({ "email": things.pending, "app": intruder.name })).anonymous();
            vec![api.start(&format!("new-{}", things.address)).key(key), anonymous.key(key)]
        }
        "resendCode" => with_session(|api, _, session| api.resend(session)),
        "confirmCode" => with_session(|api, things, session| api.confirm(session, &things.code)),
        "getSignup" => with_session(|api, _, session| api.status(session)),
        "cancelSignup" => with_session(|api, _, session| api.cancel(session)),
        "redeemProof" => vec![api.redeem(&things.proof)],
        "sendResetEmail" => {
            vec![command(intruder, things, &things.template_version), command(intruder, things, "v1")]
        }
        "issueResetLink" => vec![keyed("/v1/password-reset/links", of_user)],
        "inspectResetLink" => {
            vec![keyed("/v1/password-reset/links/inspect", json!({ "token": things.token }))]
        }
        "redeemResetLink" => vec![keyed("/v1/password-reset/links/redeem", json!({ "token": things.token }))],
        "revokeResetLinks" => {
            vec![keyed("/v1/password-reset/links/revoke", json!({ "user_id": things.user_id }))]
        }
        "completeReset" => vec![keyed("/v1/password-reset/completions", of_user)],
        "completeEmailChange" => {
            let change = json!({ "user_id": things.user_id, "to": things.address, "new_email": ANA });
            vec![keyed("/v1/email-change/completions", change)]
        }
        "sendMessage" => {
            let secret = json!({ "to": things.invited, "code": "intruders" });
            vec![
                send::message(api, &things.kind, secret.clone()),
                send::message(api, "invitation", secret).key(key),
            ]
        }
        "markMessageUsed" => [
            json!({ "message_id": things.message_id }),
            json!({ "kind": "sign_in", "to": things.invited }),
            json!({ "kind": things.kind, "to": things.invited }),
        ]
        .map(|body| send::used(api, body))
        .into(),
        "receiveSupabaseHook" | "receiveSupabaseHookOfApp" => {
            let at_owners_path =
                FakeSupabase { path: things.hook_path.clone(), ..FakeSupabase::of(intruder.name) };
            vec![at_owners_path.attempt(
                api,
                &fake_supabase::body("recovery", &things.invited, "123456"),
                Utc::now(),
            )]
        }
        "getMessage" => vec![api.get(&format!("/v1/messages/{}", things.message_id))],
        "searchMessages" => vec![search(api, &things.address)],
        "explainMessages" => {
            [&things.address, &things.message_id, &things.command_id, &things.correlation_id]
                .map(|subject| api.post("/v1/messages/explain").json(json!({ "subject": subject })))
                .into()
        }
        "listEvents" => vec![api.get(&format!("/v1/events?after={}", things.cursor))],
        // Its caller is a provider, and no application. The owner's bounce below shows whom a report affects.
        "receiveWebhook" => Vec::new(),
        _ => panic!("add to this test how another application could misuse {operation}"),
    }
}

/// Without the values that differ between any two answers.
fn shape(answer: Answer) -> Value {
    let (status, is_replay, mut body) = (answer.status, answer.is_replay(), answer.body);
    let fresh = "trace_id signup_id session_token session_expires_at code_label expires_at retry_after_seconds message_id command_id subject";
    for (_, value) in
        body.as_object_mut().into_iter().flatten().filter(|(name, _)| fresh.split(' ').any(|it| it == *name))
    {
        *value = json!(value.is_null());
    }
    json!([status, is_replay, body])
}

/// Look-ups first, as the others give the intruder things of its own.
fn operations() -> Vec<String> {
    let openapi: Value =
        serde_json::from_str(include_str!("../../../../../proto-schemas/openapi.json")).unwrap();
    let paths = openapi["paths"].as_object().unwrap();
    let routes =
        include_str!("../../../../api/src/http/routes.rs").split('"').filter(|text| text.starts_with("/v1/"));
    let undescribed = BTreeSet::from_iter(routes.filter(|route| !paths.contains_key(*route)));
    assert!(undescribed.is_subset(&DOCUMENTS.into()), "the OpenAPI file lacks some of {undescribed:?}");
    let all = paths.values().flat_map(|methods| methods.as_object().unwrap().values());
    let mut names =
        Vec::from_iter(all.map(|operation| operation["operationId"].as_str().unwrap().to_owned()));
    names.sort_by_key(|name| !name.ends_with("Messages"));
    names
}

#[tokio::test]
async fn every_crossing_is_answered_like_something_that_does_not_exist() -> Result<()> {
    let hosted = start(|builder| {
        let hooks = [("default", "hooks"), ("zephyr", "apps.zephyr.hooks"), ("boreas", "apps.boreas.hooks")];
        hooks
            .into_iter()
            .fold(builder, |builder, (app, table)| FakeSupabase::of(app).set_in(builder, table))
            .set("kinds.invitation.sends_per_hour", 1)
            .app("boreas")
            .set("api.cors_origins", "https://app.example.com")
            .set("reset.address_sends_per_hour", 2)
            .set("signup.address_sends_per_hour", 1)
            .set("events.enabled", true)
            .set("apps.zephyr.events.enabled", true)
            .set("apps.boreas.events.enabled", true)
            .set("signup.allow_anonymous", true)
            .set("apps.zephyr.signup.allow_anonymous", true)
            .set("apps.boreas.signup.allow_anonymous", true)
    })
    .await?;
    let (api, origin) = (crate::events::reader(&hosted.stack).await?, "https://app.example.com".into());
    let mut callers = vec![Caller { name: "default", api, origin, from: "it@example.com".into() }];
    for name in ["zephyr", "boreas"] {
        let (origin, from) = (format!("https://{name}.example"), format!("it@{name}.example"));
        callers.push(Caller { name, api: hosted.stack.api_of(name).await?, origin, from });
    }

    for owner in &callers {
        let things = Things::of(owner, &hosted).await?;
        for intruder in callers.iter().filter(|caller| caller.name != owner.name) {
            let nothing = Things::made_up(&things);
            for operation in operations() {
                let [crossings, misses] =
                    [&things, &nothing].map(|things| attempts(&operation, intruder, things));
                for (crossing, miss) in crossings.into_iter().zip(misses) {
                    let what = format!("{} tries {operation} on {}", intruder.name, owner.name);
                    assert_eq!(shape(crossing.await?), shape(miss.await?), "{what}");
                }
            }
            // The owner's suppression does not hold for the intruder's mail.
            let from_intruder = |mail: &ReceivedMail| mail.from == intruder.from;
            wait_for("the command's mail", async || {
                Ok(hosted.fake.received_by(&things.address).into_iter().find(from_intruder))
            })
            .await?;
        }

        let api = &owner.api;
        api.confirm(&things.session, &things.code).header("Origin", &owner.origin).await?.assert_status(200);
        api.redeem(&things.proof).await?.assert_status(200);
        let redeemed = post(api, "/v1/password-reset/links/redeem", json!({ "token": things.token })).await?;
        assert_eq!(redeemed.assert_status(200).string("user_id"), things.user_id);
        let found = search(api, &things.address).await?;
        let counts = ["messages", "refusals"].map(|list| found[list].as_array().unwrap().len());
        assert_eq!((counts, &found["messages"][0]["command_id"]), ([2, 1], &json!(things.command_id)));
        assert_eq!(found["suppression"]["reason"], "hard_bounce");
        let invited = search(api, &things.invited).await?;
        let unused = invited["messages"].as_array().unwrap().iter().filter(|mail| mail["used_at"].is_null());
        assert_eq!(Vec::from_iter(unused.map(|mail| &mail["kind"])), ["sign_in", &things.kind, "invitation"]);
        let feed = crate::events::all(api).await?;
        assert!(feed.iter().all(|event| event["data"]["app"] == owner.name), "{feed:?}");
        assert!(feed.iter().any(|event| event["data"]["message_id"] == things.message_id), "{feed:?}");
    }
    Ok(())
}
