//! Passwords in URLs, and tables in a schema of their own. However a URL here is misread, it leads to no
//! server but the test's own.

use onceword_testkit::{Collector, Proxy, Role, Service, http, random_key};

use super::*;

#[track_caller]
fn assert_advises_and_hides(printed: &str) {
    assert!(!printed.contains("s3cret") && !printed.contains("hunter2"), "{printed}");
    assert_says(printed, &["%2F", "%40"]);
}

#[tokio::test]
async fn no_part_of_the_databases_password_is_printed() -> Result<()> {
    let stack = without_services().await?;
    let server = stack.servers().postgres.address();
    let own_url = stack.servers().postgres.url(Role::Owner, server, "hunter2");
    let logins = ["/", "%", "@"].map(|mark| format!("postgres://onceword:s3cret{mark}hunter2"));
    for login in logins.iter().chain([&own_url]) {
        let url = format!("{login}@{server}/onceword");
        assert_advises_and_hides(&complaint(&stack, "migrate", &[("database.url", &url)]).await?);
    }
    Ok(())
}

#[tokio::test]
async fn no_part_of_the_brokers_password_is_printed() -> Result<()> {
    let stack = without_services().await?;
    let server = stack.servers().rabbitmq.address();
    let own_url = format!("{}-s3cret", stack.broker().url());
    for login in
        ["amqp://user:s3cret/hunter2", "amqp://user:s3cret#hunter2", "amqp://user:s3cret?hunter2", &own_url]
    {
        let url = format!("{login}@{server}");
        assert_advises_and_hides(&complaint(&stack, "doctor", &[("broker.url", &url)]).await?);
    }
    Ok(())
}

#[tokio::test]
async fn no_part_of_a_password_in_any_other_setting_is_printed() -> Result<()> {
    let stack = without_services().await?;
    for (setting, url) in [
        ("providers.main.url", "https://user:s3cret/hunter2@mail.example.com"),
        ("providers.main.url", "https://user:12/s3cret@mail.example.com"),
        ("providers.main.sns_url", "https://user:s3cret\"#hunter2@sns.example.com"),
        ("brand.logo_url", "https://user:s3cret?hunter2@example.com/logo.png"),
        ("api.cors_origins", "https://user:s3cret,hunter2@app.example.com"),
        // A URL under the wrong name.
        ("relay", "postgres://user:s3cret@db.example.com/onceword"),
        ("api.listen", "postgres://db.example.com/onceword?password=s3cret"),
    ] {
        let printed = complaint(&stack, "migrate", &[("providers.main.kind", "ses"), (setting, url)]).await?;
        assert!(!printed.contains("s3cret") && !printed.contains("hunter2"), "{printed}");
        assert_says(&printed, &[setting, if setting.ends_with("url") { "%2F" } else { "" }]);
    }
    Ok(())
}

#[tokio::test]
async fn no_part_of_the_collectors_password_is_logged() -> Result<()> {
    let (stack, collector) = (without_services().await?, Collector::start()?);
    let link = Proxy::start(collector.address()).await?;
    link.cut().await;
    let server = link.address();
    for protocol in ["http/protobuf", "grpc"] {
        for (login, words) in [(format!("{server}/s3cret"), "%2F"), ("user:s3cret".into(), "ExportError")] {
            let api = stack.prepare(Service::Api).await?;
            api.env("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{login}@{server}"));
            api.env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol).env("OTEL_BSP_SCHEDULE_DELAY", 100);
            api.set("telemetry.log_level", "debug").start().await?;
            http().get(format!("{}/v1/messages/1", api.url())).send().await?;
            api.logged("xport").await?;
            api.stop().await?;
            assert!(!api.log()?.contains("s3cret"), "{}", api.log()?);
            assert_says(&api.log()?, &[words]);
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_url_that_psql_takes_connects_even_in_a_panels_quotes() -> Result<()> {
    let stack = without_services().await?;
    let (role, own_url) = (format!("role_{}", &random_key()[..8]), stack.database().url(Role::Owner));
    let create = format!("CREATE ROLE {role} LOGIN PASSWORD 'a?b#c&d=e:f,g' IN ROLE onceword");
    stack.database().execute_as(Role::Superuser, &create).await?;
    let url = format!("postgres://{role}:a?b#c&d=e:f,g@{}", own_url.rsplit('@').next().unwrap_or_default());
    for url in [url.clone(), format!("{url}?application_name=ana@desk"), format!("\"{url}\"\r\n")] {
        let mut command = stack.cli_command().await?;
        let output = command.env(variable("database.url"), &url).args(["api-keys", "list"]).output().await?;
        assert!(output.status.success(), "{url}: {}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}

#[tokio::test]
async fn the_tables_may_live_in_their_own_schema_with_the_split_roles() -> Result<()> {
    let stack = Stack::builder().replicas(0).start().await?;
    let (database, schema) = (stack.database(), "\"Once Word\"");
    let name: String = database.value("SELECT current_database()").await?;
    let set_up = format!(
        "DROP SCHEMA public CASCADE; CREATE SCHEMA {schema}; GRANT ALL ON SCHEMA {schema} TO onceword;
         ALTER DATABASE {name} SET search_path = {schema}"
    );
    database.execute_as(Role::Superuser, &set_up).await?;
    assert_says(&complaint(&stack, "migrate", &[]).await?, &[&format!("GRANT USAGE ON SCHEMA {schema}")]);

    database.execute_as(Role::Superuser, &format!("ALTER SCHEMA {schema} OWNER TO onceword")).await?;
    stack.cli(&["migrate"]).await?.success()?;
    database.execute_as(Role::Publisher, "SELECT FROM template_versions").await?;
    let key = stack.create_api_key("backend", "signup").await?;
    for service in Service::ALL {
        stack.add(service).await?;
    }
    stack.api().start("ana@example.org").bearer(&key).await?.assert_status(202);
    stack.inbox().wait_for_mail("ana@example.org", 1).await?;

    let as_prisma_has_it = format!("{}?schema=onceword", database.url(Role::Owner));
    assert_says(
        &complaint(&stack, "migrate", &[("database.url", &as_prisma_has_it)]).await?,
        &["search_path"],
    );
    Ok(())
}

#[tokio::test]
async fn another_drivers_scheme_connects() -> Result<()> {
    let stack = without_services().await?;
    let own_url = stack.database().url(Role::Owner);
    for scheme in ["postgresql+psycopg2", "jdbc:postgresql", "POSTGRES", "postgis"] {
        let url = format!("{scheme}{}", &own_url[own_url.find("://").unwrap_or_default()..]);
        let mut command = stack.cli_command().await?;
        let output = command.env(variable("database.url"), &url).args(["api-keys", "list"]).output().await?;
        assert!(output.status.success(), "{scheme}: {}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(())
}

#[tokio::test]
async fn another_drivers_parameter_is_named_with_what_takes_its_place() -> Result<()> {
    let stack = without_services().await?;
    let with = async |parameters: &str| {
        let url = format!("{}?{parameters}", stack.database().url(Role::Owner));
        complaint(&stack, "migrate", &[("database.url", &url)]).await
    };
    for (parameters, words) in [
        ("pgbouncer=true", &["pgbouncer", "database.transaction_pooler"][..]),
        ("prepareThreshold=0", &["prepareThreshold", "database.transaction_pooler"]),
        (
            "connection_limit=1&pool_timeout=9",
            &["connection_limit", "database.pool_size", "database.timeout"],
        ),
        ("ssl=require", &["ssl", "sslmode"]),
        ("supa=base-pooler.x", &["supa", "remove"]),
        ("reWriteBatchedInserts=true", &["reWriteBatchedInserts", "remove"]),
    ] {
        let printed = with(parameters).await?;
        assert_says(&printed, words);
        assert!(!printed.contains("password"), "{printed}");
    }
    assert_advises_and_hides(&with("password=s3cret&hunter2=x").await?);
    Ok(())
}

#[tokio::test]
async fn a_slash_at_the_end_of_the_brokers_url_is_named() -> Result<()> {
    let stack = without_services().await?;
    let own_url = stack.broker().url();
    let (server, _) = own_url.rsplit_once('/').unwrap_or_default();
    for (url, advice) in [
        (format!("{server}/"), "selects an empty virtual host"),
        (format!("{own_url}/"), "part of the virtual host's name"),
    ] {
        let printed = complaint(&stack, "doctor", &[("broker.url", &url)]).await?;
        assert_says(&printed, &[advice]);
        assert!(printed.matches("NOT_ALLOWED - ").count() <= 1, "{printed}");
    }
    Ok(())
}
