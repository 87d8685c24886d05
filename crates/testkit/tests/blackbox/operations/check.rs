use onceword_testkit::Installation;
use serde_json::Value;

use super::*;

/// None of these files exists, and the database's URL and two providers' secrets would come from variables.
const GOOD: &str = "
    keys = { code.file = 'absent', payload.file = 'absent', index.file = 'absent' }
    mail.from = 'hello@example.com'
    identity.sender_domains = ['example.com']
    events = { enabled = true, webhook_url = 'https://backend.invalid/', webhook_secret.file = 'absent' }
    providers.a = { kind = 'postmark', api_key.file = 'absent', ca_cert.file = 'absent' }
    providers.b = { kind = 'smtp', url = 'smtps://mail.invalid', username = 'ana' }
    providers.c = { kind = 'http', url = 'https://mailer.invalid/' }
";

/// The mistakes, which must be the same as text and as JSON.
async fn check(settings: &str) -> Result<Vec<String>> {
    let at = Installation::new().await?;
    std::fs::write(at.folder().join("onceword.toml"), settings)?;
    let (text, json) = (at.run(&["check"]).await?, at.run(&["check", "--json"]).await?);
    let mistakes: Vec<String> =
        serde_json::from_value(serde_json::from_str::<Value>(&json.stdout)?["mistakes"].take())?;
    assert_eq!([text.status.code(), json.status.code()], [Some(i32::from(!mistakes.is_empty())); 2]);
    assert!(mistakes.iter().all(|mistake| text.stdout.contains(mistake)), "{text:?}");
    assert!(!format!("{text:?}").contains("s3cret"), "{text:?}");
    Ok(mistakes)
}

#[tokio::test]
async fn check_needs_no_secret_and_no_server() -> Result<()> {
    assert_eq!(check(GOOD).await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn check_lists_each_mistake_once() -> Result<()> {
    let wrong = [
        ("colour = 1", "`colour`"),
        ("signup.code_lenght = 6", "`code_lenght`"),
        ("signup.code_ttl = 'soon'", "signup.code_ttl"),
        ("signup.code_length = 5", "setting signup.code_length"),
        ("signup.max_sends = 0", "setting signup.max_sends"),
        ("database.pool_size = 'postgres://ana:s3cret@db/x'", "database.pool_size"),
        ("api.cors_origins = ['*']", "api.cors_origins"),
        ("kinds.sign_in.sends_per_hour = 0", "kinds.sign_in.sends_per_hour"),
        ("console.url = 'http://console.example.com'", "console.url"),
        ("console.access.x = { roles = [], groups = ['staff'] }", "console.access.x.roles"),
        ("console.oidc.issuer = 'https://id.example.com'", "client_id"),
        ("providers.d.kind = 'pigeon'", "providers.d.kind"),
        ("providers.e = { kind = 'ses', priority = 'first' }", "providers.e.priority"),
        ("", "providers.e.region"),
        ("providers.f = { kind = 'http', url = 'no url' }", "providers.f.url"),
        ("providers.g = { kind = 'resend', regoin = 'x' }", "providers.g.regoin"),
        ("apps.Shop.brand.name = 'Shop'", "apps.Shop"),
        ("apps.blog.signup.max_sends = 0", "apps.blog.signup.max_sends"),
        ("", "apps.blog.mail.from is required"),
        // That its sender is then not allowed is no second mistake.
        (
            "apps.wiki = { mail.from = 'a@example.com', identity.sender_domains = ['a b'] }",
            "apps.wiki.identity",
        ),
    ];
    let mistakes = check(&format!("{GOOD}{}", wrong.map(|(line, _)| line).join("\n"))).await?;
    for (_, named) in wrong {
        assert_eq!(mistakes.iter().filter(|it| it.contains(named)).count(), 1, "{named} in {mistakes:#?}");
    }
    assert_eq!(mistakes.len(), wrong.len(), "{mistakes:#?}");
    assert_says(&check("[database]\nurl = s3cret").await?.concat(), &["line 2"]);
    Ok(())
}

#[tokio::test]
async fn check_reads_the_urls_that_need_no_file() -> Result<()> {
    let urls = "database.url = 'mysql://localhost/x'\nbroker.url = 'http://x'\noutbound.proxy = 'socks9://'";
    let found = check(urls).await?.join("\n");
    assert!(["database.url", "broker.url", "outbound.proxy"].iter().all(|it| found.contains(it)), "{found}");
    Ok(())
}
