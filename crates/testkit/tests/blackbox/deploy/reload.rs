//! New settings and secrets without a restart.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use nix::sys::signal::Signal;
use onceword_testkit::tls::CA;
use onceword_testkit::{
    CliOutput, ConsoleUser, Postfix, Replica, Service, Shape, Stack, StackBuilder, find_program, isolated,
    variable, wait_until,
};
use toml::{Table, Value};

const ANA: &str = "ana@example.org";
pub const ZEPHYR: &str = "apps.zephyr.mail.from = 'hello@zephyr.example'\n\
                          apps.zephyr.identity.sender_domains = ['zephyr.example']\n";

pub fn settings_file(stack: &Stack) -> PathBuf {
    stack.folder().join("onceword.toml")
}

/// `lines` have whole names, such as `signup.code_length = 9`.
fn merged(text: &str, lines: &str) -> Result<String> {
    fn merge(into: &mut Table, from: Table) {
        for (key, value) in from {
            match (into.get_mut(&key), value) {
                (Some(Value::Table(into)), Value::Table(from)) => merge(into, from),
                (_, value) => _ = into.insert(key, value),
            }
        }
    }
    let mut table = text.parse()?;
    merge(&mut table, lines.parse()?);
    Ok(table.to_string())
}

pub fn add_settings(stack: &Stack, lines: &str) -> Result<()> {
    Ok(fs::write(settings_file(stack), merged(&fs::read_to_string(settings_file(stack))?, lines)?)?)
}

pub async fn reloads(replica: &Replica, outcome: &str) -> Result<f64> {
    replica.metric("onceword_settings_reloads_total", &[outcome]).await
}

pub async fn hang_up(replica: &Replica, outcome: &str) -> Result<()> {
    let before = reloads(replica, outcome).await?;
    replica.signal(Signal::SIGHUP)?;
    wait_until(&format!("a reload to be {outcome}"), async || Ok(reloads(replica, outcome).await? > before))
        .await
}

pub fn sending_through(postfix: &Postfix, password_file: &Path) -> StackBuilder {
    Stack::builder()
        .without_mailpit()
        .set("providers.smtp.kind", "smtp")
        .set("providers.smtp.url", format!("smtp://{}", postfix.address()))
        .set("providers.smtp.ca_cert", CA)
        .set("providers.smtp.username", Postfix::USERNAME)
        .set("providers.smtp.password.file", password_file.display())
}

/// Writes `NAME.pem` and `NAME.key` for 127.0.0.1, and returns the certificate, which vouches for itself.
pub async fn make_certificate(folder: &Path, name: &str, days: u32) -> Result<String> {
    let mut command = isolated(&find_program("openssl")?);
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days {days} -subj /CN={name}{days} \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE -keyout {name}.key -out {name}.pem"
    );
    command.args(arguments.split(' ')).current_dir(folder);
    super::run(command).await?;
    Ok(fs::read_to_string(folder.join(format!("{name}.pem")))?)
}

async fn digest(replica: &Replica) -> Result<Vec<String>> {
    let metrics = replica.metrics().await?;
    let series = metrics.lines().filter(|line| line.starts_with("onceword_settings_in_force{"));
    Ok(series
        .filter_map(|line| Some(line.split("digest=\"").nth(1)?.split('"').next()?.to_owned()))
        .collect())
}

async fn is_stale(replica: &Replica) -> Result<bool> {
    Ok(replica.metric("onceword_settings_stale", &[]).await? > 0.0)
}

#[tokio::test]
async fn each_service_and_the_console_take_a_new_application_on_sighup() -> Result<()> {
    let stack = Stack::builder().shape(Shape::ThreeServices).start().await?;
    let console = stack.add(Service::Console).await?;
    let key = stack.create_console_key("sam@example.com", "editor", &[]).await?;
    let sam = ConsoleUser::sign_in(&console.url(), &key).await?;
    let before = stack.signup(ANA).await?;

    add_settings(&stack, ZEPHYR)?;
    let zephyr = stack.api_of("zephyr").await?;
    assert!(
        zephyr
            .start("bia@example.org")
            .await?
            .assert_refused(503, "UNAVAILABLE")
            .header("Retry-After")
            .is_some()
    );
    let session = stack.api().status(&format!("{}.zephyr", before.session));
    session.await?.assert_refused(503, "UNAVAILABLE");
    assert_ne!(sam.get("/templates/zephyr/signup/v1").await?.status, 200);
    for replica in stack.all_replicas() {
        let old = digest(&replica).await?;
        hang_up(&replica, "applied").await?;
        let new = digest(&replica).await?;
        assert!(new.len() == 1 && new != old, "{old:?} {new:?}");
        replica.logged(&new[0]).await?;
        replica.wait_until_ready().await?;
    }
    super::verify_a_signup(&zephyr, stack.inbox(), "bia@example.org").await?;
    stack.api().confirm(&before.session, &before.code).await?.assert_status(200);
    sam.get("/templates/zephyr/signup/v1").await?.assert_status(200);
    for replica in stack.all_replicas() {
        assert!(replica.stop().await?.success());
    }
    Ok(())
}

#[tokio::test]
async fn a_mistake_leaves_the_old_settings_and_what_needs_a_restart_is_named() -> Result<()> {
    let stack = Stack::builder().shape(Shape::OneProcess).start().await?;
    let serve = stack.replica(Service::Api);
    let without_zephyr = fs::read_to_string(settings_file(&stack))?;
    add_settings(&stack, ZEPHYR)?;
    stack.api_of("zephyr").await?;
    hang_up(&serve, "applied").await?;
    let (good, in_force) = (fs::read_to_string(settings_file(&stack))?, digest(&serve).await?);
    let provider = "providers.new = { kind = 'resend', api_key = { file = 'new-key' }, url = 'http://127.0.0.1:1', priority = 200 }";
    for (text, cause) in [
        (format!("[\n{good}"), "line 1"),
        (merged(&good, "signup.code_lenght = 6")?, "code_lenght"),
        (without_zephyr, "zephyr has API keys"),
        (merged(&good, provider)?, "new-key"),
    ] {
        fs::write(settings_file(&stack), text)?;
        hang_up(&serve, "refused").await?;
        serve.logged(cause).await?;
        assert!(is_stale(&serve).await? && digest(&serve).await? == in_force && serve.is_ready().await);
    }
    super::verify_a_signup(stack.api(), stack.inbox(), ANA).await?;

    // The last file lacked only a secret.
    fs::write(stack.folder().join("new-key"), "re_key")?;
    wait_until("the secret to be noticed", async || Ok(!is_stale(&serve).await?)).await?;
    let has_provider = async || {
        anyhow::Ok(
            serve
                .metrics()
                .await?
                .lines()
                .any(|it| it.starts_with("onceword_circuit_open{") && it.contains("\"new\"")),
        )
    };
    wait_until("the provider's gauge", has_provider).await?;

    fs::write(
        settings_file(&stack),
        merged(&good, "telemetry.log_level = 'debug'\nsignup.code_length = 9")?,
    )?;
    hang_up(&serve, "applied").await?;
    assert!(serve.logged("until a restart").await?.contains("telemetry") && is_stale(&serve).await?);
    assert_eq!(stack.signup("bia@example.org").await?.code.len(), 9);
    wait_until("a removed provider's gauge to go", async || Ok(!has_provider().await?)).await
}

#[tokio::test]
async fn held_mail_leaves_when_the_password_file_is_mended() -> Result<()> {
    let (postfix, folder) = (Postfix::start("PLAIN", &[]).await?, onceword_testkit::Scratch::new()?);
    let password = folder.path().join("password");
    fs::write(&password, "expired")?;
    let stack = sending_through(&postfix, &password).start().await?;
    stack.api().start(ANA).await?.assert_status(202);
    wait_until("a refused login", async || Ok(postfix.log()?.contains("authentication failed"))).await?;
    fs::write(&password, Postfix::PASSWORD)?;
    postfix.wait_for_mail(ANA).await.map(drop)
}

#[tokio::test]
async fn a_key_is_rotated_with_no_signal_and_a_watched_file_needs_none_either() -> Result<()> {
    let stack = Stack::builder().shape(Shape::ThreeServices).start().await?;
    let new = stack.cli(&["keys", "add", "payload"]).await?.success()?;
    stack.cli(&["keys", "activate", "payload", new.trim()]).await?.success()?;
    let api = stack.replica(Service::Api);
    wait_until("the ring to be noticed", async || Ok(reloads(&api, "applied").await? > 0.0)).await?;
    super::verify_a_signup(stack.api(), stack.inbox(), ANA).await?;
    stack.all_replicas().iter().try_for_each(|replica| replica.ensure_running())?;

    api.stop().await?;
    api.env("ONCEWORD_WATCH_CONFIG", true).start().await?;
    add_settings(&stack, "signup.code_length = 9")?;
    wait_until("the file to be noticed", async || Ok(reloads(&api, "applied").await? > 0.0)).await?;
    assert_eq!(stack.signup("bia@example.org").await?.code.len(), 9);
    Ok(())
}

#[tokio::test]
async fn doctor_warns_of_a_certificate_that_expires_soon() -> Result<()> {
    let stack = Stack::builder().replicas(0).start().await?;
    for (days, status) in [(90, "ok"), (3, "warning")] {
        let certificate = make_certificate(stack.folder(), "api", days).await?;
        let mut doctor = stack.cli_command().await?;
        doctor
            .arg("doctor")
            .env(variable("api.tls_cert"), certificate)
            .env(variable("api.tls_key.file"), "api.key");
        let report = CliOutput::of(&mut doctor).await?.stdout;
        assert!(
            report.lines().any(|line| line.starts_with(status) && line.contains("api.tls_cert")),
            "{report}"
        );
    }
    Ok(())
}
