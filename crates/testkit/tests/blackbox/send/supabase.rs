//! Supabase's Send Email Hook, against a fake of its caller.

use onceword_testkit::Mail;

use super::fake_supabase::{FakeSupabase, REDIRECT_TO, Told, VERIFY_URL, body, change, hash};
use super::*;

/// The mail's code and link both finish the flow for this address.
#[track_caller]
fn assert_opens(mail: &Mail, action: &str, address: &str, code: &str) {
    let link = url::Url::parse(&mail.link(VERIFY_URL).unwrap()).unwrap();
    let query = Vec::from_iter(link.query_pairs().map(|(name, value)| format!("{name}={value}")));
    assert_eq!(
        query,
        [
            format!("token={}", hash(address, code)),
            format!("type={action}"),
            format!("redirect_to={REDIRECT_TO}")
        ]
    );
    assert!(mail.text.contains(code), "{}", mail.text);
}

async fn kinds_to(stack: &Stack, address: &str) -> Result<Vec<Value>> {
    let found = explain(stack, address).await?;
    Ok(found["messages"].as_array().unwrap().iter().map(|message| message["kind"].clone()).collect())
}

#[tokio::test]
async fn each_action_reaches_the_right_address_with_the_right_secrets() -> Result<()> {
    let supabase = FakeSupabase::of("default");
    let stack = supabase.set_in(builder(), "hooks").set("hooks.supabase.otp_expiry", "1h").start().await?;
    let inbox = stack.inbox();
    let call = async |body: &Value| {
        supabase.call(stack.api(), body).await.map(|told| assert_eq!(told, Told::Success, "{body}"))
    };

    for (action, kind) in [
        ("signup", "verify_address"),
        ("invite", "invitation"),
        ("magiclink", "sign_in"),
        ("recovery", "password_reset"),
    ] {
        let to = format!("{action}@example.org");
        let mut body = body(action, &to, "012345");
        let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
        body["user"]["user_metadata"] = json!({ "locale": "de", "notes": "x".repeat(100_000), "deep": deep });
        call(&body).await?;
        let mail = inbox.wait_for_mail(&to, 1).await?;
        assert_opens(&mail, action, &to, "012345");
        let in_german = if action == "invite" { "Einladung" } else { "Stunde" };
        assert!(mail.text.contains(in_german), "{}", mail.text);
        assert_eq!(kinds_to(&stack, &to).await?, [kind]);
    }
    call(&body("reauthentication", ANA, "654321")).await?;
    let mail = inbox.wait_for_mail(ANA, 1).await?;
    assert!(mail.text.contains("654321") && !mail.text.contains(VERIFY_URL), "{}", mail.text);

    let (old, new) = ("old@example.org", "new@example.org");
    call(&change((old, Some("111111")), (new, "222222"))).await?;
    for (to, code, others) in [(old, "111111", "222222"), (new, "222222", "111111")] {
        let mail = inbox.wait_for_mail(to, 1).await?;
        assert_opens(&mail, "email_change", to, code);
        assert!(!mail.text.contains(others));
    }
    call(&change((old, None), (new, "333333"))).await?;
    assert_opens(&inbox.wait_for_mail(new, 2).await?, "email_change", new, "333333");

    let mut changed = body("email_changed_notification", new, "");
    changed["email_data"]["old_email"] = json!(old);
    call(&changed).await?;
    assert!(inbox.wait_for_mail(old, 2).await?.text.contains("n***@example.org"));
    assert_eq!(kinds_to(&stack, old).await?, ["email_changed", "confirm_action"]);

    let events = "password_changed phone_changed identity_linked identity_unlinked mfa_factor_enrolled mfa_factor_unenrolled later";
    let mut texts = std::collections::BTreeSet::new();
    for event in events.split(' ') {
        let to = format!("{event}@example.org");
        call(&body(&format!("{event}_notification"), &to, "")).await?;
        let text = inbox.wait_for_mail(&to, 1).await?.text.replace(&to, "");
        assert!(texts.insert(text.replace(char::is_numeric, "")), "{event} says what another says");
    }
    // An account that has only a phone number.
    call(&body("phone_changed_notification", "", "")).await
}

#[tokio::test]
async fn only_a_signed_call_sends_and_a_retry_sends_nothing_more() -> Result<()> {
    let supabase = FakeSupabase::of("default");
    let stack = supabase.set_in(api_only(), "hooks").start().await?;
    let api = stack.api();
    let unknown_key = "a key that Onceword does not have".to_owned();
    let stranger = FakeSupabase { keys: vec![unknown_key.clone()], ..supabase.clone() };
    let recovery = body("recovery", ANA, "123456");
    for forged in [
        stranger.attempt(api, &recovery, Utc::now()),
        supabase.attempt(api, &recovery, Utc::now() - TimeDelta::minutes(6)),
        supabase.attempt(api, &recovery, Utc::now()).body(body("recovery", ANA, "654321").to_string()),
        api.post(&supabase.path).json(recovery.clone()),
    ] {
        forged.await?.assert_refused(401, "WEBHOOK_INVALID");
    }
    FakeSupabase::of("zephyr").attempt(api, &recovery, Utc::now()).await?.assert_refused(404, "NOT_FOUND");
    assert_eq!(stack.database().value::<u32>("SELECT count(*) FROM refusals").await?, 0);

    // Ours is the first of two signatures, and so ends in a comma.
    let rotating = FakeSupabase { keys: vec![supabase.keys[0].clone(), unknown_key], ..supabase.clone() };
    let mut of_older_release = body("magiclink", ANA, "123456");
    of_older_release.as_object_mut().unwrap().remove("metadata");
    let changed = change((ANA, Some("111111")), ("new@example.org", "222222"));
    for body in [&recovery, &of_older_release, &changed].repeat(2) {
        assert_eq!(rotating.call(api, body).await?, Told::Success);
    }
    assert_eq!(kinds_to(&stack, ANA).await?, ["confirm_action", "sign_in", "password_reset"]);
    assert_eq!(kinds_to(&stack, "new@example.org").await?, ["verify_address"]);
    Ok(())
}

#[tokio::test]
async fn a_refusal_reaches_the_person_as_an_error_and_the_operator_in_full() -> Result<()> {
    let supabase = FakeSupabase::of("default");
    let builder = supabase.set_in(builder(), "hooks").set("hooks.supabase.show_only", "code");
    let stack = builder.set("kinds.sign_in.sends_per_hour", 1).start().await?;
    let api = stack.api();
    let mut first = body("magiclink", ANA, "123456");
    first["user"]["user_metadata"] = json!({ "locale": ["not", "a", "tag"] });
    assert_eq!(supabase.call(api, &first).await?, Told::Success);
    let mail = stack.inbox().wait_for_mail(ANA, 1).await?;
    assert!(mail.text.contains("123456") && !mail.text.contains(VERIFY_URL), "{}", mail.text);

    // Past the mailbox's quota, the caller's network has one more.
    assert_eq!(supabase.call(api, &body("magiclink", ANA, "345678")).await?, Told::Success);

    for (body, status, words) in [
        (change((ANA, Some("111111")), ("no address", "222222")), 400, "cannot be used"),
        (body("a_later_action", ANA, "123456"), 500, "UNKNOWN_KIND"),
        (json!({ "user": ANA }), 500, "MALFORMED_JSON"),
        (body("magiclink", ANA, "234567"), 429, "Too many emails"),
    ] {
        let told = supabase.call(api, &body).await?;
        assert!(
            matches!(&told, Told::Error(code, text) if *code == status && text.contains(words)),
            "{told:?}"
        );
    }
    let explained = explain(&stack, ANA).await?;
    assert_has(
        &explained["refusals"][0],
        json!({ "route": "POST /v1/hooks/supabase", "limit": "kinds.sign_in.sends_per_hour" }),
    );
    assert_eq!(kinds_to(&stack, ANA).await?, ["sign_in"; 2]);
    let counted =
        stack.replica(Service::Api).metric("onceword_rejections_total", &[r#"code="SEND_LIMITED""#]).await?;
    assert_eq!(counted, 1.0);

    stack.database().set_read_only(true).await?;
    assert_eq!(
        supabase.call(api, &body("recovery", ANA, "123456")).await?,
        Told::Error(500, "unavailable".into())
    );
    Ok(())
}
