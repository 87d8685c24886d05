//! `docker-compose.yml` without a container engine: the real binaries get the files and variables that
//! `docker compose config` gives each service, and real servers get what `deploy/make-secrets` wrote.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use onceword_testkit::{
    Api, ConsoleUser, Durability, Inbox, Mailpit, Port, Postgres, Process, Role, Scratch, Servers,
    find_program, isolated, variable,
};
use reqwest::Method;
use serde_json::{Value, from_value, json};

use super::container::Container;
use super::{assert_fails, checkout, make_secrets, run, verify_a_signup};

/// Secrets and mounts are looked for in `project`, which links to the checkout's `deploy/`.
async fn config(project: &Path) -> Result<Value> {
    std::os::unix::fs::symlink(checkout().join("deploy"), project.join("deploy"))?;
    config_of("docker-compose.yml", project).await
}

pub async fn config_of(file: &str, project: &Path) -> Result<Value> {
    let mut compose = isolated(&find_program("docker-compose")?);
    compose.env("HOME", project).arg("--file").arg(checkout().join(file));
    compose.arg("--project-directory").arg(project).args(["--profile", "*", "config", "--format", "json"]);
    Ok(serde_json::from_str(&run(compose).await?)?)
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> Result<&str> {
    value.as_str().with_context(|| format!("{value} is not text"))
}

/// The service's secrets: where each is mounted, and the file that it comes from.
fn secrets<'a>(config: &'a Value, service: &str) -> Result<Vec<(String, &'a str)>> {
    let mount = |secret: &Value| {
        let name = text(&secret["source"])?;
        let target = Path::new("/run/secrets").join(secret["target"].as_str().unwrap_or(name));
        Ok((target.display().to_string(), text(&config["secrets"][name]["file"])?))
    };
    list(&config["services"][service]["secrets"]).map(mount).collect()
}

fn container(config: &Value, name: &str) -> Result<Container> {
    let service = &config["services"][name];
    let arguments = list(&service["entrypoint"]).chain(list(&service["command"])).cloned().collect();
    let container = Container::new(from_value(arguments)?, from_value(service["environment"].clone())?)?;
    for volume in list(&service["volumes"]) {
        container.mount(text(&volume["target"])?, &fs::read_to_string(text(&volume["source"])?)?)?;
    }
    for (target, file) in secrets(config, name)? {
        container.mount(&target, &fs::read_to_string(file)?)?;
    }
    Ok(container)
}

/// Runs the service's own health check, whose last argument is its operator port.
pub async fn is_healthy(config: &Value, name: &str, port: &Port) -> Result<bool> {
    let test: Vec<String> = from_value(config["services"][name]["healthcheck"]["test"].clone())?;
    let mut check = isolated(Path::new(&test[1]));
    check.args(test[2..test.len() - 1].iter().map(|word| word.replace("$$", "$")));
    check.arg(port.number().to_string());
    Ok(run(check).await.is_ok())
}

async fn set_up_database(postgres: &Postgres, config: &Value) -> Result<()> {
    let mut psql = isolated(&postgres.program("psql"));
    psql.arg("--dbname").arg(postgres.url(Role::Superuser, postgres.address(), "postgres"));
    psql.args(["--file", text(&config["secrets"]["postgres-setup"]["file"])?]);
    run(psql).await.map(drop)
}

/// Starts the console, and searches for the address with a new personal key.
async fn find_in_the_console(config: &Value, project: &Path, address: &str) -> Result<String> {
    let (console, public, port) = (container(config, "console")?, Port::reserve()?, Port::reserve()?);
    run(console.command(&["--check"]).await?).await?;
    let mut command = console.command(&[]).await?;
    command.env(variable("console.listen"), public.address().to_string());
    command.env(variable("console.operator_listen"), port.address().to_string());
    let mut process = Process::spawn(command, &project.join("console"))?;
    process.wait_until(async || is_healthy(config, "console", &port).await.unwrap()).await?;
    let operator = container(config, "onceword")?;
    let key = run(operator
        .command(&["console", "keys", "create", "sam@example.com", "--roles", "support"])
        .await?)
    .await?;
    let user = ConsoleUser::sign_in(&format!("http://{}", public.address()), key.trim()).await?;
    Ok(user.find(address).await?.assert_status(200).text)
}

/// Replaces the kit's roles and broker users with those of the deployment.
async fn set_up(servers: &Servers, config: &Value) -> Result<()> {
    let Servers { postgres, rabbitmq, .. } = servers;
    postgres.drop_deployed_roles().await?;
    set_up_database(postgres, config).await?;
    let definitions = fs::read(text(&config["secrets"]["rabbitmq-definitions"]["file"])?)?;
    rabbitmq.manage(Method::POST, "definitions", serde_json::from_slice(&definitions)?).await.map(drop)
}

#[tokio::test]
async fn the_compose_files_settings_and_secrets_verify_a_signup() -> Result<()> {
    let (project, servers) = (Scratch::new()?, Servers::start(Durability::Fast).await?);
    let database_url = format!("postgres://{}/onceword", servers.postgres.address());
    let broker_url = format!("amqp://{}/onceword", servers.rabbitmq.address());
    make_secrets(&project.path().join("secrets"), &database_url, &broker_url).await?;
    let config = config(project.path()).await?;
    set_up(&servers, &config).await?;
    run(container(&config, "migrate")?.command(&[]).await?).await?;
    let operator = container(&config, "onceword")?;
    let api_key = run(operator.command(&["api-keys", "create", "app", "--scopes", "signup"]).await?).await?;

    let (mailpit, public) = (Mailpit::start(project.path()).await?, Port::reserve()?);
    let mut running = Vec::new();
    for name in ["api", "relay", "sender"] {
        let (container, port) = (container(&config, name)?, Port::reserve()?);
        run(container.command(&["--check"]).await?).await?;
        assert!(!is_healthy(&config, name, &port).await?);
        let mut command = container.command(&[]).await?;
        command.env(variable("api.listen"), public.address().to_string());
        command.env(variable(&format!("{name}.operator_listen")), port.address().to_string());
        command.env(variable("providers.mailpit.url"), mailpit.url());
        let mut process = Process::spawn(command, &project.path().join(name))?;
        process.wait_until(async || is_healthy(&config, name, &port).await.unwrap()).await?;
        running.push((process, container, port));
    }
    let api = Api::new(vec![format!("http://{}", public.address())], api_key.trim());
    verify_a_signup(&api, &Inbox::new(&mailpit.url()), "ana@example.com").await?;
    let page = find_in_the_console(&config, project.path(), "ana@example.com").await?;
    assert!(page.contains("mailpit"), "the page does not name the mail's provider: {page}");
    Ok(())
}

#[tokio::test]
async fn a_deployment_from_before_the_console_runs_without_its_role_and_can_add_it() -> Result<()> {
    let project = Scratch::new()?;
    let (postgres, folder) =
        (Postgres::create(Durability::Fast, project.path()).await?, project.path().join("secrets"));
    postgres.drop_deployed_roles().await?;
    make_secrets(&folder, &format!("postgres://{}/onceword", postgres.address()), "amqp://rabbitmq/onceword")
        .await?;
    // An `.env` file may set none of these variables.
    let (setup, later) =
        (folder.join("postgres-setup.sql"), [r"\set owner ", r"\set deployment ", r"\set console_password "]);
    let today = fs::read_to_string(&setup)?;
    let kept = today.split_inclusive('\n').filter(|line| !later.iter().any(|it| line.starts_with(it)));
    fs::write(&setup, String::from_iter(kept))?;
    fs::remove_file(folder.join("database-url/console"))?;

    let config = config(project.path()).await?;
    for (name, service) in config["services"].as_object().context("no services")? {
        let lacks_a_file = secrets(&config, name)?.iter().any(|(_, file)| !Path::new(file).exists());
        assert_eq!(lacks_a_file, service["profiles"] == json!(["console"]), "{name}");
    }
    let migrate = container(&config, "migrate")?;
    set_up_database(&postgres, &config).await?;
    assert!(!run(migrate.command(&[]).await?).await?.contains("onceword_console"));

    let add_console = |folder: &Path| {
        let mut command = isolated(&checkout().join("deploy/make-secrets"));
        command.arg("--add-console").arg(folder);
        run(command)
    };
    assert_fails(add_console(project.path()).await, "a folder that this script wrote");
    for _ in 0..2 {
        add_console(&folder).await?;
        set_up_database(&postgres, &config).await?;
    }
    assert!(run(migrate.command(&[]).await?).await?.contains("Granted onceword_console"));
    find_in_the_console(&config, project.path(), "ana@example.com").await.map(drop)
}

#[tokio::test]
async fn each_compose_service_gets_only_its_own_secrets_and_every_mount_exists() -> Result<()> {
    let project = Scratch::new()?;
    let folder = project.path().join("secrets");
    make_secrets(&folder, "postgres://postgres/onceword", "amqp://rabbitmq/onceword").await?;
    let config = config(project.path()).await?;
    for (service, own) in [
        ("api", &["database-url/api", "keys/code", "keys/payload", "keys/index"][..]),
        ("relay", &["database-url/relay", "broker-url/relay"]),
        ("sender", &["database-url/sender", "broker-url/sender", "keys/payload"]),
        ("console", &["database-url/console", "keys/index"]),
        ("migrate", &["database-url/owner"]),
    ] {
        let given: Vec<_> = secrets(&config, service)?.into_iter().map(|(_, file)| Path::new(file)).collect();
        assert_eq!(given, Vec::from_iter(own.iter().map(|file| folder.join(file))));
    }
    for (name, service) in config["services"].as_object().context("no services")? {
        let binds = list(&service["volumes"]).filter(|volume| volume["type"] == "bind");
        let binds = binds.filter_map(|volume| volume["source"].as_str());
        for file in binds.chain(secrets(&config, name)?.into_iter().map(|(_, file)| file)) {
            assert!(Path::new(file).is_file(), "{name} mounts {file}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn make_secrets_replaces_no_key_and_takes_no_password() -> Result<()> {
    let (scratch, database, broker) = (Scratch::new()?, "postgres://db/onceword", "amqps://mq/onceword");
    let folder = scratch.path().join("new secrets");
    assert_fails(make_secrets(&folder, "postgres://me:pw@db/onceword", broker).await, "no user or password");
    assert_fails(make_secrets(&folder, database, "mq:5672").await, "broker URL");
    make_secrets(&folder, database, broker).await?;
    let key = fs::read(folder.join("keys/payload"))?;
    assert_fails(make_secrets(&folder, database, broker).await, "exists already");
    assert_eq!(fs::read(folder.join("keys/payload"))?, key);
    Ok(())
}
