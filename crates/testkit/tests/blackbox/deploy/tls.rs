//! TLS on every link, under a private CA.

use std::fs;
use std::sync::Arc;

use anyhow::Result;
use onceword_settings::ProviderKind;
use onceword_testkit::tls::{CA, CERTIFICATE, WRONG_CA, key_pem};
use onceword_testkit::{
    Api, Durability, FakeProvider, Installation, Postgres, RabbitMq, Replica, Role, Servers, Service, Stack,
    code_in, variable, wait_for,
};
use url::Url;

use super::{assert_fails, wait_for_log};

const ANA: &str = "ana@example.org";

/// It names a CA and no `sslmode`.
fn database_url(stack: &Stack, role: Role, ca_file: &str) -> String {
    format!("{}?sslrootcert={}", stack.database().url(role), stack.folder().join(ca_file).display())
}

fn broker_url(stack: &Stack, service: Service) -> Result<String> {
    let mut url = Url::parse(&stack.broker().url().replace("amqp:", "amqps:"))?;
    let user = if service == Service::Relay { RabbitMq::RELAY } else { RabbitMq::SENDER };
    let port = stack.servers().rabbitmq.tls_address().port();
    url.set_username(user).and(url.set_port(Some(port))).expect("the URL has a host");
    Ok(url.into())
}

/// A replica that trusts the right CA everywhere, not yet started.
async fn prepare(stack: &Stack, service: Service) -> Result<Arc<Replica>> {
    let replica = stack.prepare(service).await?;
    replica.set("database.url", database_url(stack, service.role(), "ca.pem"));
    match service {
        Service::Api => replica.set("api.tls_cert", CERTIFICATE).set("api.tls_key", key_pem()),
        _ => replica.set("broker.url", broker_url(stack, service)?).set("broker.ca_cert", CA),
    };
    Ok(replica)
}

async fn stays_unready(replica: &Replica, cause: &str) -> Result<()> {
    replica.launch().await?;
    wait_for_log(replica, cause).await?;
    assert!(!replica.is_ready().await);
    replica.kill()
}

#[tokio::test]
async fn every_link_takes_its_private_ca_and_refuses_another() -> Result<()> {
    let servers = Servers::start(Durability::Fast).await?;
    servers.postgres.offer_tls().await?;
    let provider = FakeProvider::start_with_tls(ProviderKind::Resend).await;
    let stack = Stack::builder().servers(servers).provider("main", &provider).replicas(0).start().await?;
    fs::write(stack.folder().join("ca.pem"), CA)?;
    fs::write(stack.folder().join("wrong-ca.pem"), WRONG_CA)?;
    the_database_is_verified(&stack).await?;
    the_broker_is_verified(&stack).await?;

    let replica = prepare(&stack, Service::Api).await?;
    replica.start().await?;
    let client = |scheme| Api::new(vec![replica.url().replace("http", scheme)], stack.api_key());
    assert!(client("http").start(ANA).await.is_err());
    assert_fails(client("https").trusting(WRONG_CA)?.start(ANA).await, "invalid peer certificate");
    let api = client("https").trusting(CA)?;
    let session = api.start(ANA).await?.assert_status(202).string("session_token");

    prepare(&stack, Service::Relay).await?.start().await?;
    let sender = prepare(&stack, Service::Sender).await?;
    sender.set("providers.main.ca_cert", WRONG_CA).start().await?;
    wait_for_log(&sender, "invalid peer certificate").await?;
    sender.stop().await?;
    assert_eq!(provider.request_count(), 0);
    sender.set("providers.main.ca_cert", CA).start().await?;
    let mail = wait_for("the mail", async || Ok(provider.received_by(ANA).pop())).await?;
    api.confirm(&session, &code_in(&mail.text)?).await?.assert_status(200);

    let links = "SELECT DISTINCT usename, ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) \
                 WHERE usename IN ('onceword_api', 'onceword_relay', 'onceword_sender')";
    let links = stack.database().rows_as(Role::Superuser, links).await?;
    assert!(links.len() == 3 && links.iter().all(|link| link["ssl"] == true), "{links:?}");
    Ok(())
}

#[tokio::test]
async fn a_database_on_another_host_must_prove_itself_unless_the_url_sets_sslmode() -> Result<()> {
    let at = Installation::new().await?;
    let postgres = Postgres::create(Durability::Fast, at.folder()).await?;
    let near = postgres.empty_database("acme").await?;
    // The resolver takes this spelling for 127.0.0.1, and Onceword for the name of another host.
    let far = near.replace("127.0.0.1", "127.1");
    fs::write(at.folder().join("ca.pem"), CA)?;
    let migrate = async |url: &str, variables: &[(&str, &str)]| {
        let mut command = at.command("onceword");
        command.arg("migrate").env(variable("database.url"), url).envs(variables.iter().copied());
        super::run(command).await
    };
    let (login, port) = (near.split_once('@').unwrap().0, postgres.address().port());
    let no_host = format!("{login}@/acme?port={port}");
    for url in [&far, &format!("{no_host}&host=127.1"), &format!("{far}?ssl=true"), &no_host] {
        assert_fails(migrate(url, &[("PGHOST", "127.1"), ("PGSSLMODE", "prefer")]).await, "sslmode=disable");
    }
    for url in [near.clone(), near.replace("127.0.0.1", "localhost"), format!("{far}?sslmode=disable")] {
        migrate(&url, &[]).await?;
    }

    postgres.offer_tls().await?;
    assert_fails(migrate(&far, &[]).await, "sslrootcert");
    migrate(&far, &[("SSL_CERT_FILE", "ca.pem")]).await?;
    migrate(&far, &[("PGSSLROOTCERT", "ca.pem")]).await?;
    migrate(&format!("{far}?sslrootcert=ca.pem"), &[]).await?;
    migrate(&format!("{far}?sslmode=require"), &[]).await.map(drop)
}

async fn the_database_is_verified(stack: &Stack) -> Result<()> {
    let migrate = async |url: String| {
        let mut command = stack.cli_command().await?;
        command.arg("migrate").env(variable("database.url"), url);
        super::run(command.into_std()).await
    };
    let trusting = database_url(stack, Role::Owner, "ca.pem");
    migrate(trusting.clone()).await?;
    assert_fails(migrate(database_url(stack, Role::Owner, "wrong-ca.pem")).await, "SSL error");
    let other_name = trusting.replace("127.0.0.1", "localhost");
    assert_fails(migrate(other_name.clone()).await, "does not match host name");
    migrate(other_name + "&sslmode=verify-ca").await?;

    let relay = prepare(stack, Service::Relay).await?;
    relay.set("database.url", database_url(stack, Role::Relay, "wrong-ca.pem"));
    stays_unready(&relay, "SSL error").await
}

async fn the_broker_is_verified(stack: &Stack) -> Result<()> {
    for service in [Service::Relay, Service::Sender] {
        let replica = prepare(stack, service).await?;
        stays_unready(replica.set("broker.ca_cert", WRONG_CA), "invalid peer certificate").await?;
    }
    let relay = prepare(stack, Service::Relay).await?;
    relay.set("broker.url", broker_url(stack, Service::Relay)?.replace("127.0.0.1", "localhost"));
    stays_unready(&relay, "not valid for name").await?;
    assert_fails(relay.set("broker.ca_cert", "ca.pem").start().await, "holds no PEM certificate");
    relay.set("broker.ca_cert", CA).set("broker.url", stack.broker().url());
    assert_fails(relay.start().await, "does not begin with amqps://");
    Ok(())
}
