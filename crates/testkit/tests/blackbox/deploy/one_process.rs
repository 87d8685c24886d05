//! The systemd unit and the Compose file of `onceword serve`. Neither systemd nor a container engine runs
//! them: each is read by its own tool, and its command is then run as a plain process.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use onceword_testkit::{
    Inbox, Installation, Mailpit, Port, Process, Profile, Servers, find_program, isolated, random_key,
    variable,
};
use serde_json::from_value;

use super::compose::{config_of, is_healthy, text};
use super::{checkout, run, verify_a_signup};

const UNIT: &str = include_str!("../../../../../deploy/one-process/onceword.service");
const CREATE_KEY: [&str; 5] = ["api-keys", "create", "backend", "--scopes", "signup,reset"];

async fn empty_database() -> Result<String> {
    Servers::shared().await?.postgres.empty_database(&format!("acme_{}", &random_key()[..8])).await
}

/// What `systemd-analyze verify` has to say. It reads only the file.
fn complaints(unit: &str, folder: &Path) -> Result<String> {
    let file = folder.join("onceword.service");
    fs::write(&file, unit)?;
    let mut verify = isolated(&find_program("systemd-analyze")?);
    let output = verify.args(["verify", "--man=no", "--recursive-errors=no"]).arg(file).output()?;
    Ok(String::from_utf8([output.stdout, output.stderr].concat())?)
}

#[tokio::test]
async fn the_unit_is_valid_and_its_command_verifies_a_signup_and_drains() -> Result<()> {
    let (at, binaries) = (Installation::new().await?, Profile::default().built_folder().await?);
    let unit = UNIT.replace("/usr/local/bin", &binaries.to_string_lossy());
    let unit = unit.replace("/etc/onceword", &at.folder().to_string_lossy());
    assert_eq!(complaints(&unit, at.folder())?, "");
    assert!(complaints(&unit.replace("RestartSec", "RestartSecs"), at.folder())?.contains("RestartSecs"));

    let (mailpit, url) = (Mailpit::start(at.folder()).await?, empty_database().await?);
    let init = ["init", "--database-url", &url, "--smtp-url", &mailpit.smtp_url()];
    at.run(&init).await?.success()?;
    let value = |key| unit.lines().find_map(|line| line.strip_prefix(key)).context(key);
    let (program, arguments) = value("ExecStart=")?.split_once(" serve ").context("it does not serve")?;
    let mut command = at.command(program);
    command
        .arg("serve")
        .args(arguments.split(' '))
        .envs(value("Environment=")?.split_once('='))
        .current_dir("/");
    let mut serve = Process::spawn(command, &at.folder().join("journal"))?;
    at.wait_until_ready(&mut serve).await?;
    let api = at.api(&at.run(&CREATE_KEY).await?.success()?);
    verify_a_signup(&api, &Inbox::new(&mailpit.url()), "ana@example.org").await?;
    assert!(serve.stop(Signal::SIGTERM).await?.success());
    Ok(())
}

#[tokio::test]
async fn the_small_compose_file_verifies_a_signup() -> Result<()> {
    const FILE: &str = "deploy/one-process/docker-compose.yml";
    let at = Installation::new().await?;
    let project = at.folder().join("deploy/one-process");
    fs::create_dir_all(project.join("settings"))?;
    super::assert_fails(config_of(FILE, &project).await, "in .env");
    fs::write(project.join(".env"), "ONCEWORD_USER=1000:1000\nPOSTGRES_PASSWORD=pw\n")?;
    let config = config_of(FILE, &project).await?;
    let (service, postgres) =
        (&config["services"]["onceword"], &config["services"]["postgres"]["environment"]);
    assert_eq!(Path::new(text(&service["build"]["context"])?), at.folder());
    assert!(checkout().join(text(&service["build"]["dockerfile"])?).is_file());
    assert_eq!(service["volumes"][0]["target"], service["working_dir"]);

    // The image names the database after its user. Only addresses are changed here.
    let mut variables: BTreeMap<String, String> = from_value(service["environment"].clone())?;
    let (user, password) = (text(&postgres["POSTGRES_USER"])?, text(&postgres["POSTGRES_PASSWORD"])?);
    let (operator, mailpit) = (Port::reserve()?, Mailpit::start(at.folder()).await?);
    for (name, in_compose, here) in [
        (
            "ONCEWORD_INIT_DATABASE_URL".into(),
            format!("postgres://{user}:{password}@postgres/{user}?sslmode=disable"),
            empty_database().await?,
        ),
        (
            variable("api.listen"),
            format!("0.0.0.0:{}", service["ports"][0]["target"]),
            at.url().replace("http://", ""),
        ),
        (
            variable("api.operator_listen"),
            format!("0.0.0.0:{}", text(&service["healthcheck"]["test"][4])?),
            operator.address().to_string(),
        ),
    ] {
        assert_eq!(variables.insert(name, here), Some(in_compose));
    }
    let compose_run = |arguments: &[&str]| {
        let mut command = at.command(text(&service["entrypoint"][0])?);
        command.args(arguments).envs(&variables).current_dir(text(&service["volumes"][0]["source"])?);
        anyhow::Ok(command)
    };

    run(compose_run(&["init", "--smtp-url", &mailpit.smtp_url()])?).await?;
    assert!(!is_healthy(&config, "onceword", &operator).await?);
    let arguments = service["command"].as_array().context("no command")?.iter().map(text);
    let mut serve =
        Process::spawn(compose_run(&arguments.collect::<Result<Vec<_>>>()?)?, &project.join("log"))?;
    serve.wait_until(async || is_healthy(&config, "onceword", &operator).await.unwrap()).await?;
    let api = at.api(&run(compose_run(&CREATE_KEY)?).await?);
    verify_a_signup(&api, &Inbox::new(&mailpit.url()), "ana@example.org").await
}
