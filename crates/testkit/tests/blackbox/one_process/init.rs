//! What `onceword init` writes, and what it refuses.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use onceword_settings::{SecretSetting, Settings, SettingsFile};
use onceword_testkit::Installation;

use super::*;

/// `init` connects to nothing.
const DATABASE: &str = "postgres://acme:s3cret@db.invalid/acme";

fn settings(at: &Installation) -> Result<Settings> {
    SettingsFile { config: Some(at.folder().join("onceword.toml")) }.load()
}

/// The text of a secret, which must be in a file that only its owner can read.
fn in_file(secret: &Option<SecretSetting>) -> Result<String> {
    let Some(SecretSetting::File { file }) = secret else { panic!("{secret:?} is not a file") };
    assert_eq!(file.metadata()?.permissions().mode() & 0o777, 0o600);
    Ok(SecretSetting::require(secret, "it")?.expose().to_owned())
}

#[tokio::test]
async fn each_flag_becomes_a_setting_and_each_credential_a_file() -> Result<()> {
    let (at, name) = (Installation::new().await?, r#"Açaí "[x]" \ # Co"#);
    let from = format!("{name} <No-Reply@Bücher.example>");
    let mut init = at.command("onceword");
    init.args(["init", "--database-url", DATABASE, "--broker-url", "amqp://acme:s3cret@mq.invalid/acme"]);
    init.args(["--from", &from, "--reset-url", "https://app.example.com/#/reset/{token}"]);
    init.args(["--provider", "postmark", "--webhook-secret", "hook:s3cret"])
        .env("ONCEWORD_INIT_API_KEY", "s3cret");
    let output = onceword_testkit::CliOutput::of(&mut init.into()).await?;
    assert_says(&output.stderr, &["keys/database-url", "Next: onceword serve --migrate\n"]);
    assert!(!(output.stderr + &fs::read_to_string(at.folder().join("onceword.toml"))?).contains("s3cret"));

    let settings = settings(&at)?;
    assert_eq!(in_file(&settings.database.url)?, DATABASE);
    assert_says(&in_file(&settings.broker.url)?, &["mq.invalid"]);
    let main = &settings.providers["main"];
    assert_eq!([in_file(&main.api_key)?, in_file(&main.webhook_secret)?], ["s3cret", "hook:s3cret"]);
    let settings = settings.apps.default_app();
    assert_eq!(settings.sender()?.address.expose(), "No-Reply@xn--bcher-kva.example");
    assert_eq!(settings.brand.name, name);
    assert_eq!(settings.identity.link_origins[0].as_str(), "https://app.example.com");
    at.run(&["serve", "--check"]).await?.success().map(drop)
}

#[tokio::test]
async fn the_login_moves_out_of_the_smtp_url() -> Result<()> {
    for (typed, url, username, password) in [
        (
            "smtps://ana%40example.com:a%2Fb+c%20%C3%B6%25@mail.invalid",
            "smtps://mail.invalid",
            "ana@example.com",
            "a/b+c ö%",
        ),
        (
            "smtp://ana@example.com:p@ss:w%rd@mail.invalid:2525\r\n",
            "smtp://mail.invalid:2525",
            "ana@example.com",
            "p@ss:w%rd",
        ),
    ] {
        let at = Installation::new().await?;
        at.run(&["init", "--smtp-url", typed]).await?.success()?;
        let main = &settings(&at)?.providers["main"];
        let onceword_settings::BackEnd::Smtp(smtp) = &main.back_end else { panic!("{main:?}") };
        assert_eq!((main.url.as_ref().unwrap().as_str(), &in_file(&smtp.password)?[..]), (url, password));
        assert_says(
            &fs::read_to_string(at.folder().join("onceword.toml"))?,
            &[&format!("username = \"{username}\"")],
        );
    }
    Ok(())
}

#[tokio::test]
async fn without_flags_it_says_what_is_left_to_set() -> Result<()> {
    let at = Installation::new().await?;
    assert_says(&at.run(&["serve"]).await?.stderr, &["run `onceword init`"]);
    let said = at.run(&["init", "--config", "etc/acme.toml"]).await?.stderr;
    assert_says(
        &said,
        &["database.url", "mail.from", "providers.NAME", "serve --migrate --config etc/acme.toml"],
    );

    let said =
        at.run(&["init", "--provider", "ses", "--region", "eu-west-1", "--from", "a@example.net"]).await?;
    assert_says(&said.stderr, &["Next: set database.url in that file"]);
    assert_eq!(settings(&at)?.apps.default_app().brand.name, "example.net");
    Ok(())
}

#[tokio::test]
async fn a_wrong_flag_is_named_and_nothing_is_written() -> Result<()> {
    let at = Installation::new().await?;
    for (flags, phrase) in [
        ("--database-url mysql://acme:s3cret@db.invalid/acme", "database.url must look like"),
        ("--database-url postgres://acme:s3cret@s3cret@db.invalid/acme", "write / as %2F, @ as %40"),
        ("--database-url postgres://acme:1/s3cret@db.invalid/acme", "--database-url has an @ after its host"),
        ("--broker-url amqp://acme:1/s3cret@mq.invalid/acme", "--broker-url has an @ after its host"),
        ("--broker-url mq.invalid:5672", "broker.url must look like"),
        ("--from Acme", "--from is not an e-mail address"),
        ("--reset-url http://app.example.com/reset", "--reset-url is invalid"),
        ("--provider resend", "providers.main.api_key is required"),
        ("--provider resend --api-key s3cret --region eu-west-1", "providers.main.region does not apply"),
        ("--provider resend --api-key s3cret --ca-cert absent.pem", "cannot read --ca-cert absent.pem"),
        ("--api-key s3cret", "--provider"),
        ("--smtp-url mail.invalid:587", "--smtp-url must look like"),
        ("--smtp-url https://mail.invalid", "--smtp-url must look like"),
        ("--smtp-url smtps://ana:1/s3cret@mail.invalid", "write / as %2F"),
        ("--smtp-url smtps://ana:s3cret#@mail.invalid", "# as %23"),
        ("--smtp-url smtps://ana:s3cret%20@mail.invalid", "white space"),
        ("--smtp-url smtps://ana@mail.invalid", "providers.main.password"),
        ("--smtp-url smtps://mail.invalid --smtp-tls none", "providers.main.tls"),
        ("--smtp-url smtps://mail.invalid --provider resend", "cannot be used with"),
    ] {
        let output = at.run(&Vec::from_iter(["init"].into_iter().chain(flags.split(' ')))).await?;
        assert_says(&output.stderr, &[phrase]);
        assert!(!output.status.success() && !output.stderr.contains("s3cret"), "{}", output.stderr);
        assert_eq!(at.folder().read_dir()?.count(), 0, "{flags}");
    }
    Ok(())
}

#[tokio::test]
async fn it_overwrites_nothing_and_keeps_keys_that_are_there() -> Result<()> {
    let (at, init) = (Installation::new().await?, ["init", "--database-url", DATABASE]);
    let remove = |file| fs::remove_file(at.folder().join(file));
    at.run(&init).await?.success()?;
    let key = in_file(&settings(&at)?.keys.payload)?;
    for file in ["onceword.toml", "keys/database-url"] {
        assert_says(&at.run(&init).await?.stderr, &[&format!("{file} exists already; nothing was written")]);
        remove(file)?;
    }
    assert_says(&at.run(&init).await?.stderr, &["uses the three keys that were already in keys"]);
    assert_eq!(in_file(&settings(&at)?.keys.payload)?, key);

    // A key that is missing beside the others was lost, and a new one would hide that.
    ["onceword.toml", "keys/index"].into_iter().try_for_each(remove)?;
    assert_says(&at.run(&["init"]).await?.stderr, &["keys/code exists already"]);
    Ok(())
}

#[tokio::test]
async fn in_the_wrong_folder_a_command_says_that_the_settings_are_missing() -> Result<()> {
    let at = Installation::new().await?;
    for command in [&["api-keys", "list"][..], &["doctor"]] {
        assert_says(&at.run(command).await?.stderr, &["There is no onceword.toml here"]);
    }
    Ok(())
}
