//! What a platform team deploys: roles, TLS, a pooler, the Compose file and the Helm chart.

mod backup;
mod compose;
mod container;
mod growing;
mod helm;
mod nginx;
mod one_process;
mod outbound;
mod pooler;
mod privileges;
mod reload;
mod secrets;
mod shared_servers;
mod tls;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use onceword_testkit::{Api, Inbox, Replica, isolated, wait_until};

pub use self::reload::{hang_up, reloads};

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The standard output of a command that must succeed.
async fn run(command: Command) -> Result<String> {
    let program = command.get_program().to_owned();
    let output = tokio::process::Command::from(command).kill_on_drop(true).output().await?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    ensure!(output.status.success(), "{} failed:\n{stdout}{stderr}", program.display());
    Ok(stdout)
}

async fn make_secrets(folder: &Path, database_url: &str, broker_url: &str) -> Result<()> {
    let mut command = isolated(&checkout().join("deploy/make-secrets"));
    command.arg(folder).args([database_url, broker_url]);
    run(command).await.map(drop)
}

pub async fn verify_a_signup(api: &Api, inbox: &Inbox, email: &str) -> Result<()> {
    let session = api.start(email).await?.assert_status(202).string("session_token");
    let code = inbox.wait_for_mail(email, 1).await?.code()?;
    let proof = api.confirm(&session, &code).await?.assert_status(200).string("proof");
    assert_eq!(api.redeem(&proof).await?.assert_status(200)["email"], email);
    Ok(())
}

async fn wait_for_log(replica: &Replica, words: &str) -> Result<()> {
    wait_until(&format!("the log to say {words}"), async || Ok(replica.log()?.contains(words))).await
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let Err(error) = outcome else { panic!("it succeeded, where it should fail with {words}") };
    assert!(format!("{error:#}").contains(words), "no {words} in: {error:#}");
}
