//! Who an application is, and who may call it.

use reqwest::Method;

use super::*;
use crate::delivery::upgrade::BACK_TO_FIRST_SCHEMA;
use crate::reset;

fn anonymous(api: &Api, app: &str) -> Request {
    api.start_with(json!({ "email": ANA, "app": app })).anonymous()
}

#[tokio::test]
async fn an_application_mails_as_itself_within_the_limits_that_it_inherits() -> Result<()> {
    let spare = FakeProvider::start(ProviderKind::Mailgun).await;
    let hosted = start(|builder| {
        let builder = builder
            .provider("spare", &spare)
            .set("apps.zephyr.providers", "spare")
            .set("apps.default.providers", "main");
        builder
            .set("signup.code_length", 6)
            .set("mail.reply_to", "help@example.com")
            .set("brand.name", "Top Brand")
    })
    .await?;
    let zephyr = hosted.stack.api_of("zephyr").await?;
    zephyr.start(ANA).await?.assert_status(202);
    issue(&zephyr, "42", ANA).await?.assert_status(202);
    hosted.stack.wait_until_settled().await?;
    let mails = spare.received();
    assert_eq!((mails.len(), hosted.fake.request_count()), (2, 0));
    for mail in &mails {
        assert_eq!((&mail.from[..], &mail.reply_to), ("hello@zephyr.example", &None));
        assert!(mail.subject.contains("ZEPHYR") && !mail.html.contains("Top Brand"), "{}", mail.subject);
    }
    assert!(mails.iter().any(|mail| code_in(&mail.text).is_ok_and(|code| code.len() == 6)));
    assert!(mails.iter().any(|mail| mail.text.contains("https://zephyr.example/reset?token=")));

    let command = |changes| zephyr.post("/v1/password-reset/emails").json(reset::command(changes));
    command(json!({})).await?.assert_refused(403, "SENDER_DOMAIN_NOT_ALLOWED");
    command(json!({ "from": "it@zephyr.example" })).await?.assert_refused(403, "LINK_ORIGIN_NOT_ALLOWED");

    // Its mail waits for its own provider, and does not fail over to one that it may not use.
    spare.refuse_connections().await;
    let id = issue(&zephyr, "42", ANA).await?.string("message_id");
    let report = async || {
        Ok(Some(zephyr.get(&format!("/v1/messages/{id}")).await?).filter(|it| it["attempts"][1].is_object()))
    };
    assert_eq!(wait_for("a second try", report).await?["attempts"][1]["provider"], "spare");
    assert_eq!(hosted.fake.request_count(), 0);
    Ok(())
}

#[tokio::test]
async fn an_anonymous_start_names_its_application_from_that_applications_own_pages() -> Result<()> {
    let hosted = start(|builder| {
        let builder = builder.app("closed").set("api.cors_origins", "https://app.example.com");
        let builder =
            builder.set("signup.allow_anonymous", true).set("apps.zephyr.signup.allow_anonymous", true);
        builder.set("signup.anonymous_sends_per_hour", 2)
    })
    .await?;
    let (api, page) = (hosted.stack.api(), "https://zephyr.example");
    let preflight = api.request(Method::OPTIONS, "/v1/signup").anonymous().header("Origin", page);
    let preflight = preflight.header("Access-Control-Request-Method", "POST").await?.assert_status(200);
    assert_eq!(preflight.header("Access-Control-Allow-Origin"), Some(page));

    let refusal = async |request: Request| {
        anyhow::Ok(request.await?.assert_refused(401, "API_KEY_INVALID").string("detail"))
    };
    let unknown = refusal(anonymous(api, "nobody")).await?;
    for crossing in [
        anonymous(api, "closed"),
        anonymous(api, "no such name!"),
        anonymous(api, "zephyr").header("Origin", "https://app.example.com"),
        api.start(ANA).anonymous().header("Origin", page),
    ] {
        assert_eq!(refusal(crossing).await?, unknown);
    }
    api.start_with(json!({ "email": ANA, "app": "zephyr" })).await?.assert_refused(400, "INVALID_FIELD");
    let misspelt =
        api.start_with(json!({ "emial": ANA, "app": "zephyr" })).anonymous().header("Origin", page);
    misspelt.await?.assert_refused(400, "UNKNOWN_FIELD");

    let (started, mail) = mailed(&hosted, ANA, anonymous(api, " Zephyr ").header("Origin", page)).await?;
    let confirmed =
        api.confirm(&started.string("session_token"), &code_in(&mail.text)?).header("Origin", page);
    let proof = confirmed.await?.assert_status(200).string("proof");
    api.redeem(&proof).await?.assert_refused(410, "PROOF_INVALID");
    hosted.stack.api_of("zephyr").await?.redeem(&proof).await?.assert_status(200);

    // The quota on all anonymous starts is each application's own.
    anonymous(api, "zephyr").await?.assert_status(202);
    anonymous(api, "zephyr").await?.assert_refused(429, "SIGNUP_LIMITED");
    anonymous(api, "default").await?.assert_status(202);
    hosted.stack.cli(&["limits", "clear", "deployment", "--app", "zephyr"]).await?.success()?;
    anonymous(api, "zephyr").await?.assert_status(202);
    Ok(())
}

#[tokio::test]
async fn no_feature_waits_for_the_upgrade_to_be_finished() -> Result<()> {
    let builder = reset::api_only().app("zephyr").set("apps.zephyr.signup.allow_anonymous", true);
    let builder = builder.set("events.enabled", true).set("testing.recipients", "*@e2e.test");
    let stack = builder.set("testing.code", "12345678").start().await?;
    let api = stack.replica(Service::Api);
    api.stop().await?;
    stack.database().execute(BACK_TO_FIRST_SCHEMA).await?;
    assert!(stack.cli(&["migrate"]).await?.success()?.contains("still roll back"));
    api.start().await?;
    anonymous(stack.api(), "zephyr").await?.assert_status(202);
    stack.api_of("zephyr").await?.start(ANA).await?.assert_status(202);
    let change = json!({ "email": "ana@e2e.test", "purpose": "change_email", "reference": "42" });
    stack.api().start_with(change).await?.assert_status(202);
    let reader = stack.api().with_key(&stack.create_api_key("reader", "events").await?);
    reader.get("/v1/events").await?.assert_status(200);
    for command in [
        "switches pause signups",
        "templates new signup v2 --from onceword-2 --out v2",
        "templates publish v2",
        "templates rollout signup v2 --percent 5",
    ] {
        stack
            .cli(&[&Vec::from_iter(command.split(' '))[..], &["--app", "zephyr"]].concat())
            .await?
            .success()?;
    }
    Ok(())
}

#[tokio::test]
async fn the_mail_and_keys_of_an_application_that_the_settings_lack_go_nowhere() -> Result<()> {
    let hosted = start(|builder| builder.replicas_of(Service::Sender, 0)).await?;
    let (stack, zephyr) = (&hosted.stack, hosted.stack.api_of("zephyr").await?);
    let id = issue(&zephyr, "42", ANA).await?.assert_status(202).string("message_id");
    stack
        .database()
        .execute("UPDATE messages SET app = 'gone'; UPDATE api_keys SET app = 'gone' WHERE app = 'zephyr'")
        .await?;
    stack.add(Service::Sender).await?.logged("not in this sender's settings").await?;
    let explained = async || {
        Ok(Some(stack.cli(&["explain", &id]).await?.stdout).filter(|it| it.contains("Verdict: held")))
    };
    assert!(wait_for("the mail to be held", explained).await?.contains("apps.NAME"));
    wait_for("the key to be refused", async || Ok((zephyr.start(ANA).await?.status == 503).then_some(())))
        .await?;
    assert!(stack.cli(&["doctor"]).await?.stdout.contains("the settings lack gone"));
    assert!(hosted.copies(&id).is_empty());
    Ok(())
}

#[tokio::test]
async fn once_one_application_lists_its_providers_start_up_asks_every_other_to() -> Result<()> {
    let stack = onceword_testkit::Stack::builder().replicas(0).app("zephyr").start().await?;
    let check = async |lists: &[(&str, &str)]| {
        let mut command = stack.cli_command().await?;
        command.env("ONCEWORD__PROVIDERS__BREVO__KIND", "mailpit");
        for (app, providers) in lists {
            command.env(onceword_testkit::variable(&format!("apps.{app}.providers")), providers);
        }
        onceword_testkit::CliOutput::of(command.args(["serve", "--check"])).await
    };
    for (listed, other) in [("zephyr", "default"), ("default", "zephyr")] {
        let refused = check(&[(listed, "brevo")]).await?;
        let line = format!(r#"providers = [\"mailpit\"]` under [apps.{other}]"#);
        assert!(!refused.status.success() && refused.stderr.contains(&line), "{refused:?}");
    }
    check(&[("zephyr", "brevo"), ("default", "mailpit")]).await?.success().map(drop)
}

#[tokio::test]
async fn without_a_brand_name_the_mail_has_the_name_of_its_sender() -> Result<()> {
    let stack = crate::reset::builder().replicas_of(Service::Api, 0).start().await?;
    let file = stack.folder().join("onceword.toml");
    std::fs::write(&file, std::fs::read_to_string(&file)?.replace("name = \"Example\"", ""))?;
    for (from, name) in [("Acme <no-reply@example.com>", "Acme"), ("no-reply@example.com", "example.com")] {
        let (replica, to) = (stack.prepare(Service::Api).await?, format!("{}@example.org", random_key()));
        replica.set("mail.from", from).start().await?;
        issue(&Api::new(vec![replica.url()], stack.api_key()), "42", &to).await?.assert_status(202);
        assert_eq!(stack.inbox().wait_for_mail(&to, 1).await?.subject, format!("Reset your {name} password"));
    }
    Ok(())
}
