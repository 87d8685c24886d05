//! A wrong setting gets one sentence that names it.

use std::fs;
use std::net::TcpListener;

use onceword_testkit::tls::{CA, WRONG_CA};
use onceword_testkit::{Durability, Installation, Mailpit, Port, Postgres, Role, Servers, random_key};
use serde_json::Value;

use super::*;

async fn empty_database() -> Result<String> {
    Servers::shared().await?.postgres.empty_database(&format!("acme_{}", &random_key()[..8])).await
}

async fn init(at: &Installation, database_url: &str, mailpit: &Mailpit) -> Result<()> {
    at.run(&["init", "--database-url", database_url, "--smtp-url", &mailpit.smtp_url()])
        .await?
        .success()
        .map(drop)
}

fn message(log_line: &str) -> Result<String> {
    Ok(serde_json::from_str::<Value>(log_line)?["message"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn a_wrong_database_url_stops_a_migration_with_the_part_to_change() -> Result<()> {
    let (at, closed) = (Installation::new().await?, Port::reserve()?);
    let (postgres, mailpit) =
        tokio::try_join!(Postgres::create(Durability::Fast, at.folder()), Mailpit::start(at.folder()))?;
    postgres.offer_tls().await?;
    let url = postgres.empty_database("acme").await?;
    init(&at, &url, &mailpit).await?;
    fs::write(at.folder().join("wrong-ca.pem"), WRONG_CA)?;
    let address = postgres.address().to_string();
    for (wrong, advice) in [
        (url.replace("acme:", "acme:s3cret"), "check the user and password in database.url"),
        (url.replace("//acme", "//nobody"), "check the user and password in database.url"),
        (url.replace(&address, &closed.address().to_string()), "check the host and port in database.url"),
        (format!("{url}_typo"), "check the database's name in database.url"),
        (format!("{url}?sslrootcert=wrong-ca.pem"), "CA there with sslrootcert=FILE"),
    ] {
        fs::write(at.folder().join("keys/database-url"), wrong)?;
        let output = at.run(&["serve", "--migrate"]).await?;
        let sentence = message(&output.stderr)?;
        assert_says(&sentence, &[advice]);
        assert!(!output.status.success() && !sentence.contains('\n') && !sentence.contains("s3cret"));
        assert_says(&at.run(&["api-keys", "list"]).await?.stderr, &[advice]);
    }

    // Without --migrate it may start before its database.
    let mut serve = at.spawn(&["serve"])?;
    serve.says("CA there with sslrootcert=FILE").await?;
    serve.ensure_running()?;
    drop(serve);

    // The default from PostgreSQL 15 on.
    let mut psql = onceword_testkit::isolated(&postgres.program("psql"));
    psql.arg(postgres.url(Role::Superuser, postgres.address(), "acme"));
    assert!(psql.args(["-c", "REVOKE CREATE ON SCHEMA public FROM PUBLIC"]).output()?.status.success());
    fs::write(at.folder().join("keys/database-url"), postgres.url(Role::Api, postgres.address(), "acme"))?;
    assert_says(
        &at.run(&["serve", "--migrate"]).await?.stderr,
        &["user in database.url must own the database"],
    );
    Ok(())
}

#[tokio::test]
async fn a_wrong_provider_setting_gets_a_warning_that_names_it_and_stops_nothing() -> Result<()> {
    let postfix = Postfix::start("PLAIN", &[]).await?;
    let closed = Port::reserve()?;
    let (url, resend) = (login_url(&postfix), FakeProvider::start(ProviderKind::Resend).await);
    let smtp = |url: &str, ca: &str| format!("--smtp-url {url} --ca-cert {ca}");
    let hosted = |url: &str| format!("--provider resend --api-key s3cret --provider-url {url}");
    for (flags, advice) in [
        (smtp(&url.replace('@', "s3cret@"), "ca.pem"), "providers.main.password"),
        (smtp(&format!("smtps://{}", closed.address()), "ca.pem"), "port in providers.main.url"),
        (smtp(&url.replace("smtp:", "smtps:"), "ca.pem"), "begin providers.main.url with smtp://"),
        (smtp(&url, "wrong-ca.pem"), "providers.main.ca_cert"),
        (hosted(&resend.url()), "check providers.main.api_key"),
        (hosted(&format!("http://{}", closed.address())), "check providers.main.url"),
    ] {
        let at = Installation::new().await?;
        fs::write(at.folder().join("ca.pem"), CA)?;
        fs::write(at.folder().join("wrong-ca.pem"), WRONG_CA)?;
        let database = empty_database().await?;
        let init = ["init", "--database-url", &database].into_iter().chain(flags.split(' '));
        at.run(&Vec::from_iter(init)).await?.success()?;
        let mut serve = at.serve().await?;
        assert_says(&serve.says(r#""provider":"main""#).await?, &["WARN", advice]);
        assert!(!serve.output()?.contains("s3cret"));
        at.wait_until_ready(&mut serve).await?;
    }
    Ok(())
}

#[tokio::test]
async fn each_step_that_comes_too_early_names_the_one_before_it() -> Result<()> {
    let at = Installation::new().await?;
    let mailpit = Mailpit::start(at.folder()).await?;
    init(&at, &empty_database().await?, &mailpit).await?;
    let create = ["api-keys", "create", "backend", "--scopes", "signup,reset"];
    assert_says(&at.run(&create).await?.stderr, &["onceword serve --migrate"]);
    at.spawn(&["serve"])?.says("the database lacks a migration; run `onceword migrate`").await?;
    let relay = at.command("onceword-relay").output()?;
    assert_says(str::from_utf8(&relay.stderr)?, &["broker.url is required", "onceword serve"]);

    let taken = TcpListener::bind(at.url().trim_start_matches("http://"))?;
    let output = at.run(&["serve", "--migrate"]).await?;
    assert_says(&output.stderr, &["the setting api.listen"]);
    assert!(!output.status.success() && !output.stdout.contains("Serving at"));
    drop(taken);

    at.serve()
        .await?
        .says(&format!("Serving at {}. Next, in another terminal: onceword api-keys", at.url()))
        .await?;
    assert_says(&at.run(&create).await?.stderr, &[&format!("curl {}/v1/signup", at.url())]);
    assert_eq!(message(&at.serve().await?.says("Serving at").await?)?, format!("Serving at {}.", at.url()));
    Ok(())
}

#[tokio::test]
async fn copies_that_start_together_migrate_an_empty_database_once() -> Result<()> {
    let (first, second, url) =
        (Installation::new().await?, Installation::new().await?, empty_database().await?);
    let mailpit = Mailpit::start(first.folder()).await?;
    init(&first, &url, &mailpit).await?;
    for file in ["onceword.toml", "keys"] {
        std::os::unix::fs::symlink(first.folder().join(file), second.folder().join(file))?;
    }
    let (mut one, mut other) = tokio::try_join!(first.serve(), second.serve())?;
    tokio::try_join!(one.says("Serving at"), other.says("Serving at"))?;
    assert_eq!((one.output()? + &other.output()?).matches("Applied migration 20261225000000").count(), 1);
    Ok(())
}
