//! Addresses and locales, as people give them.

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::FakeProvider;
use serde_json::json;

use super::*;

#[tokio::test]
async fn mail_goes_to_the_local_part_as_typed_at_the_ascii_domain() -> Result<()> {
    let stack = replicated().start().await?;
    let api = stack.api();
    for (typed, mailed, canonical) in [
        ("Ana@Example.COM", "Ana@example.com", ANA),
        ("ana+shop@example.com", "ana+shop@example.com", "ana+shop@example.com"),
        (" Ana.O'Neil@example.com\r\n", "Ana.O'Neil@example.com", "ana.o'neil@example.com"),
        ("ana@Bücher.example", "ana@xn--bcher-kva.example", "ana@xn--bcher-kva.example"),
    ] {
        let session = api.start(typed).await?.assert_status(202).string("session_token");
        let code = stack.inbox().wait_for_mail(mailed, 1).await?.code()?;
        let proof = api.confirm(&session, &code).await?.assert_status(200).string("proof");
        assert_fields(&api.redeem(&proof).await?, json!({ "email": mailed, "canonical_email": canonical }));
    }
    Ok(())
}

#[tokio::test]
async fn what_is_not_one_address_is_refused() -> Result<()> {
    let stack = Stack::builder().start().await?;
    let too_long = format!("ana@{}example.com", "sub.".repeat(70));
    for typed in
        ["", "ana@", "ana@localhost", "a@example.com, b@example.com", "a@example.com\nBcc: b", &too_long]
    {
        assert_eq!(stack.api().start(typed).await?.assert_refused(400, "INVALID_ADDRESS")["field"], "email");
    }
    assert_eq!(mail_count(&stack).await?, 0);
    Ok(())
}

#[tokio::test]
async fn a_non_ascii_local_part_needs_its_setting() -> Result<()> {
    let (setting, joao) = ("mail.allow_non_ascii_local_part", "joão@example.com");
    let stack = Stack::builder().start().await?;
    let refused = stack.api().start(joao).await?.assert_refused(400, "INVALID_ADDRESS");
    assert!(refused.string("detail").contains(setting), "{}", refused.text);

    // The real Mailpit takes this mail, but files it under no `To`.
    let provider = FakeProvider::start(ProviderKind::Mailpit).await;
    let stack = Stack::builder().provider("main", &provider).set(setting, true).start().await?;
    verify(&stack, &stack.signup(joao).await?).await.map(drop)
}

#[tokio::test]
async fn the_locale_comes_from_the_field_then_the_header_and_a_resend_keeps_it() -> Result<()> {
    let stack = frozen(Stack::builder().set("mail.default_locale", "es")).await?;
    let cases = [
        (Some("pt_br"), "en", "pt-BR"),
        (Some("pt-AO"), "en", "pt-PT"),
        (Some("EN"), "pt", "en"),
        (None, "pt", "pt-BR"),
        (None, "is, pt;q=0.3, en-GB;q=0.8", "en"),
        (None, "*", "es"),
        (Some("xx"), "xx", "es"),
    ];
    for (number, (field, header, expected)) in cases.into_iter().enumerate() {
        let email = format!("user{number}@example.com");
        let start = stack.api().start_with(json!({ "email": email, "locale": field }));
        let session =
            start.header("Accept-Language", header).await?.assert_status(202).string("session_token");
        pass(&stack, COOLDOWN).await?;
        let other = if expected == "en" { "pt" } else { "en" };
        stack.api().resend(&session).header("Accept-Language", other).await?.assert_status(202);

        let opening = match expected {
            "en" => "Your ",
            "es" => "Tu código",
            "pt-PT" => "O seu código",
            _ => "Seu código",
        };
        for mail in
            [stack.inbox().wait_for_mail(&email, 1).await?, stack.inbox().wait_for_mail(&email, 2).await?]
        {
            assert!(mail.subject.starts_with(opening), "{field:?}, {header}: {}", mail.subject);
            assert!(mail.html.contains(&format!("lang=\"{expected}\"")), "{field:?}, {header}");
        }
    }
    Ok(())
}
