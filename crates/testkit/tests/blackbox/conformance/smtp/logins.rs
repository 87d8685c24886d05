//! Encryption and logging in, against Postfix.

use super::*;

#[tokio::test]
async fn it_logs_in_with_whatever_is_offered_after_starttls() -> Result<()> {
    for mechanism in ["PLAIN", "LOGIN"] {
        let postfix = Postfix::start(mechanism, &["smtpd_sasl_authenticated_header = yes"]).await?;
        let provider = client_of(&postfix, json!({})).await?;
        assert_eq!(provider.probe(&mail().from).await.result, Ok(()));
        let mail = std::fs::read_to_string(deliver(&postfix, &provider, &mail_to(ANA)).await?)?;
        assert!(mail.contains("with ESMTPSA") && mail.contains("Authenticated sender: app"), "{mail}");
    }
    Ok(())
}

#[tokio::test]
async fn tls_from_the_start_works_and_the_wrong_scheme_is_pointed_out() -> Result<()> {
    let (implicit, explicit) = (postfix(&["smtpd_tls_wrappermode = yes"]).await?, postfix(&[]).await?);
    let smtps = |postfix: &Postfix| json!({ "url": format!("smtps://{}", postfix.address()) });
    deliver(&implicit, &client_of(&implicit, smtps(&implicit)).await?, &mail_to(ANA)).await?;

    let waits_for_a_greeting = client_of(&implicit, json!({ "timeout": "2s" })).await?;
    assert_fails(&waits_for_a_greeting, not_taken(Reason::Timeout), "providers.main.url with smtps://").await;
    let expects_tls = client_of(&explicit, smtps(&explicit)).await?;
    assert_fails(&expects_tls, not_taken(Reason::ConnectionFailed), "providers.main.url with smtp://").await;
    Ok(())
}

#[tokio::test]
async fn a_wrong_password_port_or_certificate_is_named() -> Result<()> {
    let (postfix, closed) = (postfix(&[]).await?, onceword_testkit::Port::reserve()?);
    let (refused, unreached) =
        (AccountRefused(Reason::CredentialsRefused), not_taken(Reason::ConnectionFailed));
    let misconfigured = AccountRefused(Reason::ProviderMisconfigured);
    for (changes, outcome, words) in [
        (json!({ "password": "wrong" }), &refused, "providers.main.password"),
        (json!({ "username": null, "password": null }), &misconfigured, "needs a login"),
        (json!({ "tls": "none" }), &misconfigured, "only after STARTTLS: set providers.main.tls"),
        (json!({ "url": format!("smtp://{}", closed.address()) }), &unreached, "port in providers.main.url"),
        (json!({ "ca_cert": tls::WRONG_CA }), &unreached, "providers.main.ca_cert"),
        (json!({ "ca_cert": null }), &unreached, "providers.main.ca_cert"),
        (
            json!({ "url": format!("smtp://localhost:{}", postfix.address().port()) }),
            &unreached,
            "one of its names",
        ),
    ] {
        assert_fails(&client_of(&postfix, changes).await?, outcome.clone(), words).await;
    }
    Ok(())
}

#[tokio::test]
async fn a_server_that_stops_offering_starttls_gets_neither_password_nor_mail() -> Result<()> {
    let postfix = postfix(&["smtpd_tls_security_level = none", "smtpd_tls_auth_only = no"]).await?;
    let outcome = AccountRefused(Reason::ProviderMisconfigured);
    assert_fails(&client_of(&postfix, json!({})).await?, outcome.clone(), "does not offer STARTTLS").await;
    let insisting = client_of(&postfix, json!({ "ca_cert": null, "tls": "starttls" })).await?;
    assert_fails(&insisting, outcome, "does not offer STARTTLS").await;
    assert!(!postfix.log()?.contains("auth="));
    deliver(&postfix, &client_of(&postfix, json!({ "tls": "none" })).await?, &mail_to(ANA)).await.map(drop)
}

#[tokio::test]
async fn credentials_are_optional_and_empty_means_none() -> Result<()> {
    let postfix = postfix(&["smtpd_sasl_auth_enable = no", "smtpd_client_restrictions ="]).await?;
    for nothing in [Value::Null, json!("")] {
        let provider = client_of(&postfix, json!({ "username": nothing, "password": nothing })).await?;
        deliver(&postfix, &provider, &mail_to(ANA)).await?;
        assert_fails(&provider, not_taken(Reason::RelayDenied), "does not pass on mail").await;
    }
    Ok(())
}

#[tokio::test]
async fn it_greets_with_a_real_name() -> Result<()> {
    let postfix = postfix(&[]).await?;
    for (hello_name, expected) in
        [(Value::Null, "example.com"), (json!(" App.Example.com "), "app.example.com")]
    {
        let provider = client_of(&postfix, json!({ "hello_name": hello_name })).await?;
        let mail = std::fs::read_to_string(deliver(&postfix, &provider, &mail_to(ANA)).await?)?;
        assert!(mail.contains(&format!("Received: from {expected} ")), "{mail}");
    }
    let unqualified = client_of(&postfix, json!({ "hello_name": "localhost" })).await?;
    assert_fails(&unqualified, AccountRefused(Reason::ProviderMisconfigured), "providers.main.hello_name")
        .await;
    Ok(())
}

#[tokio::test]
async fn a_submission_port_that_refuses_strangers_loses_no_mail_and_fails_the_probe() -> Result<()> {
    let postfix = postfix(&[
        "smtpd_client_restrictions =",
        "smtpd_relay_restrictions = permit_sasl_authenticated, reject",
    ])
    .await?;
    let stranger = client_of(&postfix, json!({ "username": null, "password": null })).await?;
    assert_fails(&stranger, not_taken(Reason::RelayDenied), "providers.main.username").await;
    Ok(())
}

#[tokio::test]
async fn a_self_signed_certificate_works_however_it_was_made() -> Result<()> {
    let (named, no_ca) = ("-addext subjectAltName=IP:127.0.0.1", "-addext basicConstraints=CA:FALSE");
    for extensions in [[named, "-addext basicConstraints=CA:TRUE"], ["", no_ca], [named, no_ca]] {
        let folder = onceword_testkit::Scratch::new()?;
        let make = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem \
             -subj /CN=127.0.0.1 -config /dev/null {}",
            extensions.join(" ")
        );
        let mut openssl = tokio::process::Command::new(onceword_testkit::find_program("openssl")?);
        onceword_testkit::CliOutput::of(openssl.args(make.split_whitespace()).current_dir(folder.path()))
            .await?
            .success()?;
        let [key, certificate] = ["key.pem", "certificate.pem"].map(|name| folder.path().join(name));
        let postfix =
            postfix(&[&format!("smtpd_tls_chain_files = {} {}", key.display(), certificate.display())])
                .await?;
        let provider = client_of(&postfix, json!({ "ca_cert": { "file": certificate } })).await?;
        deliver(&postfix, &provider, &mail_to(ANA)).await?;
        assert_fails(&client_of(&postfix, json!({})).await?, not_taken(Reason::ConnectionFailed), "ca_cert")
            .await;
    }
    Ok(())
}

#[tokio::test]
async fn a_path_given_as_the_certificate_itself_is_pointed_out() -> Result<()> {
    for mut table in [
        json!({ "kind": "smtp", "url": "smtps://127.0.0.1" }),
        json!({ "kind": "resend", "url": "https://127.0.0.1", "api_key": "key" }),
    ] {
        table["ca_cert"] = json!("ca.pem");
        let error = Provider::new("main", &read_table(table)?).await.err().context("no error")?;
        assert!(error.to_string().contains("a path is written { file = "), "{error}");
    }
    Ok(())
}
