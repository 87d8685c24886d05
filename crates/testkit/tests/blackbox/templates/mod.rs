//! `onceword templates`, alone and against a running stack.

mod authoring;
mod compare;
mod kinds;
mod publishing;
mod rollout;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use onceword_testkit::{CliOutput, Profile, Role, Scratch, Stack, variable};
use tokio::process::Command;

/// Runs `onceword templates` in a folder, with these variables and no others. Words are split at spaces.
async fn run(folder: &Path, variables: &[(String, String)], words: &str) -> Result<CliOutput> {
    let mut command = Command::new(Profile::default().binary("onceword").await?);
    command.env_clear().envs(variables.iter().cloned()).current_dir(folder);
    let output = command.arg("templates").args(words.split(' ')).output().await?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    Ok(CliOutput { status: output.status, stdout, stderr })
}

/// As an author who has no database, settings or keys.
async fn offline(desk: &Scratch, words: &str) -> Result<CliOutput> {
    run(desk.path(), &[], words).await
}

/// As someone who has the publisher's database role, and no settings file or keys.
pub async fn as_publisher(stack: &Stack, words: &str) -> Result<CliOutput> {
    let desk = stack.folder().join("desk");
    fs::create_dir_all(&desk)?;
    run(&desk, &[(variable("database.url"), stack.database().url(Role::Publisher))], words).await
}

pub async fn new_version(stack: &Stack, kind: &str, version: &str) -> Result<PathBuf> {
    as_publisher(stack, &format!("new {kind} {version}")).await?.success()?;
    Ok(stack.folder().join("desk/templates").join(kind).join(version))
}

pub async fn publish(stack: &Stack, folder: &Path) -> Result<String> {
    let folder = folder.strip_prefix(stack.folder().join("desk"))?;
    as_publisher(stack, &format!("publish {}", folder.display())).await?.success()
}

pub fn edit(folder: &Path, file: &str, from: &str, to: &str) -> Result<()> {
    let text = fs::read_to_string(folder.join(file))?;
    ensure!(text.contains(from), "{file} has no {from}");
    Ok(fs::write(folder.join(file), text.replacen(from, to, 1))?)
}

#[track_caller]
fn assert_fails(output: &CliOutput, cause: &str) {
    assert!(!output.status.success() && output.stderr.contains(cause), "expected {cause}, got {output:#?}");
}
